/* Chooses the states and the crowds in which probes.h questions a game. */
#include "model/conformance.h"

#include "model/parts.h"
#include "model/policy.h"
#include "model/probes.h"

#include <math.h>
#include <string.h>

/* Work is counted in numbers that the game reads or writes. */
static const double most_work_whole = 8e6; /* of one pass over a game that is tested whole */
static const double most_work = 2e7, most_work_in_block = 1e6, most_draws = 1e6;

enum { STATIONARY_STEPS = 20, POLICIES = 3 };

typedef struct {
  amsa_model model;
  amsa_arena arena;
  double *density, *policy, *aggregates, *rewards, *tallies;
  amsa_conformance *report;
} examination;

static double work_of(const amsa_game_info *info, int64_t states) {
  double row = 4.0 + info->mean_successors + info->aggregates;
  return (double)states * info->populations * amsa_game_width(info) * row;
}

static int verdict(const examination *exam, amsa_error *error) {
  const amsa_error *fault = &exam->model.fault;
  return fault->code ? amsa_error_copy(error, fault) : AMSA_OK;
}

static int prepare(examination *exam, amsa_error *error) {
  amsa_model *model = &exam->model;
  exam->density = AMSA_NEW(&exam->arena, double, model->space.nodes);
  exam->policy = AMSA_NEW(&exam->arena, double, model->table);
  exam->aggregates = AMSA_NEW(&exam->arena, double, model->info->aggregates);
  exam->rewards = AMSA_NEW(&exam->arena, double, model->actions *AMSA_LANES);
  exam->tallies =
      AMSA_NEW(&exam->arena, double, model->game->calls.step ? 2 * model->space.states : 0);
  AMSA_TRY(amsa_arena_check(&exam->arena, error));
  amsa_probe_initial(model);
  AMSA_TRY(verdict(exam, error));
  exam->report->states += model->space.local_states;
  return amsa_probe_labels(model, error);
}

static void finish(examination *exam) {
  amsa_arena_release(&exam->arena);
  amsa_model_close(&exam->model);
}

static int draws_for(double rows) { return (int)fmin(fmax(most_draws / rows, 2), 4096); }

/* ---- A small game: the crowds that three policies lead to ---- */

/* The uniform policy, and those that all but always take the first or the last legal action. */
static void choose_policy(examination *exam, int which) {
  const amsa_model *model = &exam->model;
  double slope = which == 0 ? 0 : which == 1 ? -8 : 8;
  for (int64_t i = 0; i < model->table; i++)
    exam->policy[i] = slope * (int)(i / AMSA_LANES % model->actions);
  amsa_policy_softmax(model, exam->policy, exam->policy);
}

static int push(examination *exam, const amsa_crowd *crowd, amsa_error *error) {
  amsa_model *model = &exam->model;
  double before[AMSA_MAX_POPULATIONS], after[AMSA_MAX_POPULATIONS];
  amsa_draws draws = {.count = 2, .step = (uint64_t)model->passes};
  amsa_space_totals(&model->space, exam->density, before);
  amsa_model_freeze(model, crowd, model->simulator ? &draws : NULL);
  amsa_model_push(model, exam->density, exam->policy, exam->density);
  AMSA_TRY(verdict(exam, error));
  amsa_space_totals(&model->space, exam->density, after);
  for (int p = 0; p < model->space.populations; p++)
    if (!(fabs(after[p] - before[p]) <= 1e-8))
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "game %s: one step takes the mass of population %d from %.12g to %.12g",
                       model->game->calls.name, p, before[p], after[p]);
  return AMSA_OK;
}

static void probe_sampling(examination *exam, const amsa_crowd *crowd) {
  amsa_model *model = &exam->model;
  int draws = draws_for((double)model->table);
  exam->report->rows = amsa_probe_rows(model, crowd, draws, exam->tallies);
  exam->report->draws += exam->report->rows * draws;
  if (!model->game->calls.step) amsa_probe_draws(model, crowd, draws / 8 + 1);
}

static int follow_policy(examination *exam, int64_t steps, amsa_error *error) {
  amsa_model *model = &exam->model;
  int64_t horizon = model->info->horizon;
  amsa_crowd crowd = {.density = exam->density, .aggregates = exam->aggregates};
  memcpy(exam->density, model->initial, (size_t)model->space.nodes * sizeof(double));
  for (int64_t step = 0; step<steps; step++, crowd.time += horizon> 0) {
    amsa_model_aggregates(model, exam->density, exam->policy, exam->aggregates);
    amsa_probe_callbacks(model, &crowd, exam->rewards);
    for (int64_t tile = 0; tile < model->space.tiles; tile++)
      amsa_model_tile_rewards(model, &crowd, tile, exam->rewards);
    if (step == steps - 1) probe_sampling(exam, &crowd);
    AMSA_TRY(push(exam, &crowd, error));
    exam->report->fields++;
  }
  if (steps != horizon) return AMSA_OK;
  amsa_model_aggregates(model, exam->density, exam->policy, exam->aggregates);
  amsa_model_terminal_rewards(model, &crowd, exam->policy);
  return verdict(exam, error);
}

static int test_whole(examination *exam, const amsa_game_instance *game, amsa_error *error) {
  const amsa_game_info *info = &game->info;
  AMSA_TRY(amsa_model_open(&exam->model, game, amsa_comm_alone(), AMSA_TO_SWEEP, error));
  AMSA_TRY(prepare(exam, error));
  double affordable = fmax(most_work / POLICIES / work_of(info, info->states), 2);
  int64_t steps =
      (int64_t)fmin(info->horizon ? (double)info->horizon : STATIONARY_STEPS, affordable);
  for (int which = 0; which < POLICIES; which++) {
    choose_policy(exam, which);
    AMSA_TRY(follow_policy(exam, steps, error));
  }
  exam->report->pushed = true;
  return AMSA_OK;
}

/* ---- A large game: blocks of states, each with the whole population spread evenly over it ---- */

static void gather_crowd(examination *exam) {
  amsa_model *model = &exam->model;
  const amsa_space *space = &model->space;
  bool whole = model->info->aggregation == AMSA_WHOLE_DISTRIBUTION;
  for (int64_t node = 0; node < space->nodes; node++) {
    int64_t state = amsa_node_state(space, node);
    if (state >= space->states) continue;
    exam->density[node] = 1 / (double)space->local_states;
    if (whole)
      exam->aggregates[amsa_tile_population(space, node / AMSA_LANES) * space->states + state] =
          exam->density[node];
  }
  amsa_policy_uniform(model, exam->policy);
  if (!whole) amsa_model_aggregates(model, exam->density, exam->policy, exam->aggregates);
}

static int test_block(examination *exam, const amsa_game_instance *game, amsa_space block,
                      int64_t blocks, amsa_error *error) {
  amsa_model *model = &exam->model;
  const amsa_game_info *info = &game->info;
  AMSA_TRY(amsa_model_open_block(model, game, block, error));
  AMSA_TRY(prepare(exam, error));
  gather_crowd(exam);
  amsa_crowd crowd = {info->horizon ? info->horizon - 1 : 0, exam->density, exam->aggregates};
  amsa_probe_callbacks(model, &crowd, exam->rewards);
  /* A reward such as log z may be infinite in this crowd, which no run need reach. */
  if (!((info->reward_sees | info->state_reward_sees) & AMSA_SEES_AGGREGATES))
    AMSA_TRY(amsa_rewards_open(model, &crowd, error));
  int draws = game->calls.step ? draws_for((double)model->table * (double)blocks) : 0;
  int64_t rows = amsa_probe_rows(model, &crowd, draws, exam->tallies);
  exam->report->rows += rows;
  exam->report->draws += rows * draws;
  exam->report->fields = 1;
  return verdict(exam, error);
}

/* The blocks are those of as many ranks; the first, the last and some evenly between are tested. */
static int test_blocks(examination *exam, const amsa_game_instance *game, amsa_error *error) {
  const amsa_game_info *info = &game->info;
  double work = work_of(info, info->states), tiles = ceil((double)info->states / AMSA_LANES);
  amsa_comm ranks = {.size = (int)fmin(ceil(work / most_work_in_block), tiles)};
  int64_t blocks = (int64_t)fmin(fmax(most_work / work * ranks.size, 2), ranks.size);
  for (int64_t i = 0; i < blocks; i++) {
    int rank = i ? (int)(i * (ranks.size - 1) / (blocks - 1)) : 0;
    amsa_space block = amsa_space_of_rank(&ranks, rank, info->states, info->populations);
    block.comm = amsa_comm_alone();
    AMSA_TRY(test_block(exam, game, block, blocks, error));
    finish(exam);
  }
  return AMSA_OK;
}

int amsa_conformance_test(const amsa_game_instance *game, amsa_conformance *report,
                          amsa_error *error) {
  *report = (amsa_conformance){0};
  examination exam = {.report = report};
  bool small = work_of(&game->info, game->info.states) <= most_work_whole;
  int code = small ? test_whole(&exam, game, error) : test_blocks(&exam, game, error);
  finish(&exam);
  return code;
}
