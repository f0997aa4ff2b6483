#include "simulate/simulate.h"

#include "dp/dp.h"
#include "model/policy.h"

#include <math.h>

int amsa_limit_open(amsa_limit *limit, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  int64_t tables = model->layers * model->table;
  *limit = (amsa_limit){.model = model, .earned = NAN, .exploitability = NAN, .settled_gap = NAN};
  limit->flow = amsa_flow_allocate(model, arena);
  limit->policy = AMSA_NEW(arena, double, tables);
  limit->value = AMSA_NEW(arena, double, (model->layers + 1) * model->space.nodes);
  limit->luck = AMSA_NEW(arena, double, tables);
  limit->start = AMSA_NEW(arena, double, model->space.nodes);
  limit->choice = AMSA_NEW(arena, double, tables);
  limit->response = AMSA_NEW(arena, double, tables);
  return amsa_arena_check(arena, error);
}

double amsa_limit_bytes(const amsa_game_instance *game) {
  const amsa_game_info *info = &game->info;
  double layers = info->horizon ? (double)info->horizon : 1;
  double vectors = layers * (4.0 * info->actions + 2) + 3;
  return 8 * vectors * amsa_space_largest_block(info->states, info->populations, 1) +
         amsa_dp_bytes(game, 1);
}

/* Turns the tables of all layers into running sums, [layer][node][action]. */
static void accumulate(const amsa_model *model, const double *tables, double *sums) {
  for (int64_t node = 0; node < model->layers * model->space.nodes; node++) {
    const double *entry = tables + amsa_table_at(node, model->actions);
    double sum = 0;
    for (int64_t a = 0; a < model->actions; a++) *sums++ = sum += entry[a * AMSA_LANES];
  }
}

static void accumulate_start(const amsa_limit *limit) {
  const amsa_model *model = limit->model;
  const double *density = model->info->horizon ? model->initial : limit->flow.density;
  double *sums = limit->start;
  for (int p = 0; p < model->space.populations; p++) {
    double sum = 0;
    for (int64_t s = 0; s < model->space.states; s++)
      *sums++ = sum += density[amsa_space_node(&model->space, s, p)];
  }
}

static void centre_luck(const amsa_limit *limit) {
  const amsa_model *model = limit->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double mean[AMSA_LANES];
  for (int64_t at = 0; at < model->layers * model->table; at += rows) {
    amsa_tile_average(model->actions, limit->policy + at, limit->luck + at, mean);
    for (int64_t row = 0; row < rows; row++) limit->luck[at + row] -= mean[row % AMSA_LANES];
  }
}

/* The best response's own appraisal gives its values. `choice` holds it meanwhile. */
static bool respond(amsa_limit *limit, amsa_dp *dp) {
  amsa_model *model = limit->model;
  amsa_evaluation played = {.best = true, .response = limit->choice};
  if (!amsa_dp_evaluate(dp, limit->policy, &limit->flow, &played)) return false;
  limit->earned = played.own_return;
  limit->exploitability = played.exploitability;
  limit->settled_gap = played.settled_gap;

  amsa_evaluation best = {.value = limit->value, .advantage = limit->luck};
  if (!amsa_dp_evaluate(dp, limit->choice, &limit->flow, &best)) return false;
  if (amsa_flow_layers(model->game) > model->layers) {
    amsa_crowd last = amsa_flow_crowd(model, &limit->flow, model->layers);
    amsa_model_terminal_rewards(model, &last, limit->value + model->layers * model->space.nodes);
  }
  centre_luck(limit);
  accumulate(model, limit->choice, limit->response);
  return true;
}

static int evaluate_policy(amsa_limit *limit, int64_t passes, amsa_arena *scratch,
                           amsa_error *error) {
  amsa_dp dp;
  AMSA_TRY(amsa_dp_open(&dp, limit->model, scratch, error));
  /* The sweeps of a finite horizon always end. */
  amsa_budget budget = {.passes = limit->model->info->horizon ? INT64_MAX : passes};
  dp.budget = &budget;
  if (!amsa_dp_mean_field(&dp, limit->policy, NULL, &limit->flow))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "metrics.passes: the policy's mean field did not settle within the budget, so "
                     "the players have no distribution to start from; raise it");
  if (!respond(limit, &dp))
    limit->missing = "its solvers did not converge within the budget; raise metrics.passes";
  return AMSA_OK;
}

int amsa_limit_complete(amsa_limit *limit, int64_t passes, amsa_error *error) {
  amsa_model *model = limit->model;
  if (model->simulator) limit->missing = "the game is only a simulator";
  amsa_arena scratch = {0};
  int code = model->simulator ? AMSA_OK : evaluate_policy(limit, passes, &scratch, error);
  amsa_arena_release(&scratch);
  if (model->fault.code) return amsa_error_copy(error, &model->fault);
  if (code) return code;
  accumulate(model, limit->policy, limit->choice);
  accumulate_start(limit);
  return AMSA_OK;
}
