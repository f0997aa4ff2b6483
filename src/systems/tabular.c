#include "systems/tabular.h"

#include <float.h>

int amsa_tabular_needs_discount(const amsa_problem *problem, amsa_error *error) {
  if (problem->game->info.criterion == AMSA_DISCOUNTED) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "game.criterion: the system %s solves discounted games only; set "
                   "game.criterion=discounted, or system.name=mdp",
                   problem->system->name);
}

int amsa_tabular_needs_exact(const amsa_problem *problem, const char *method, amsa_error *error) {
  if (problem->sampling.type->exact) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "method: %s needs sampler.name=exact", method);
}

/* The states that each of `ranks` ranks holds, padding included. */
static double states_held(const amsa_problem *problem, int ranks) {
  int blocks = problem->sampling.type->has_agents ? 1 : ranks;
  return amsa_space_largest_block(problem->game->info.states, 1, blocks);
}

int64_t amsa_tabular_iterations(const amsa_problem *problem, double row_work, double least) {
  const amsa_game_info *info = &problem->game->info;
  const amsa_sampling *sampling = &problem->sampling;
  double rows = states_held(problem, 1) * amsa_game_width(info);
  double samples = sampling->type->has_agents ? (double)sampling->agents
                   : sampling->type->draws    ? amsa_game_rows(info) * (double)sampling->draws
                                              : amsa_game_rows(info) * info->mean_successors / 8;
  double iterations = 5e9 / (2000 + row_work * rows + 15 * samples);
  return 1000 * (int64_t)(fmin(fmax(iterations, least), 1e6) / 1000);
}

double amsa_tabular_bytes(const amsa_problem *problem, int ranks, double numbers, int functions) {
  const amsa_sampling *sampling = &problem->sampling;
  double sampler = functions ? sampling->type->bytes(sampling, problem->game, functions, ranks) : 0;
  return numbers * states_held(problem, ranks) * sizeof(double) + sampler;
}

int amsa_tabular_create(amsa_trial *trial, size_t size, amsa_error *error) {
  amsa_model *model = trial->model;
  amsa_tabular *base = trial->self = amsa_arena_take(&trial->arena, 1, size);
  double *reward = AMSA_NEW(&trial->arena, double, model->table);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(&trial->arena, error), error));
  amsa_model_rewards(model, &(amsa_crowd){0}, reward);
  *base = (amsa_tabular){model, model->info->discount, reward, amsa_table_range(model, reward),
                         100 * amsa_ordinary_size(model->space.comm, model->table, reward)};
  /* Squares of values must stay far from overflow and underflow. */
  double unit = amsa_range_size(base->rewards);
  if (unit == 0 || (unit >= 1e-50 && unit <= 1e50)) return AMSA_OK;
  return amsa_fail(
      error, AMSA_BAD_INPUT,
      "game: its largest reward has the size %g; rescale the rewards to between 1e-50 and 1e50",
      unit);
}

int amsa_tabular_open_sampler(amsa_trial *trial, amsa_sampler *sampler, int functions,
                              amsa_error *error) {
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(&trial->arena, error), error));
  return amsa_sampler_open(sampler, &trial->sampling, trial->model, trial->comm, functions,
                           &trial->arena, &trial->state, error);
}

double *amsa_tabular_uniform(amsa_trial *trial) {
  const amsa_model *model = trial->model;
  if (!trial->sampling.type->has_agents) return NULL;
  double *policy = AMSA_NEW(&trial->arena, double, model->layers * model->table);
  if (policy) amsa_policy_softmax_all(model, policy, policy);
  return policy;
}

bool amsa_tabular_can_score(amsa_trial *trial, const amsa_budget *budget, amsa_score *score) {
  if (trial->model->simulator) score->missing = "the game is only a simulator";
  if (trial->model->simulator || budget->passes == 0) return false;
  amsa_model_freeze(trial->model, &(amsa_crowd){0}, NULL);
  return true;
}

const char *amsa_tabular_failure(const amsa_budget *budget) {
  return budget->failure ? budget->failure
                         : "an inner solve did not converge within its passes over the model";
}

bool amsa_tabular_settle(const amsa_tabular *base, double entropy, const double *next,
                         double *value) {
  const amsa_space *space = &base->model->space;
  double largest =
      fmax(amsa_range_size(base->rewards) + entropy, amsa_space_largest(space, space->nodes, next));
  double common = fmin(largest, (base->ordinary + entropy) / (1 - base->discount));
  /* The shifts that are within each state's own rounding of its change: from the first, to minus
   * the second. */
  double shift[2] = {-INFINITY, -INFINITY};
  for (int64_t node = 0; node < space->local_states; node++) {
    double size = fabs(next[node]) > common ? fabs(next[node]) : common;
    double rounding = 32 * DBL_EPSILON * size, change = next[node] - value[node];
    shift[0] = change - rounding > shift[0] ? change - rounding : shift[0];
    shift[1] = -change - rounding > shift[1] ? -change - rounding : shift[1];
    value[node] = next[node];
  }
  amsa_comm_max(space->comm, 2, shift);
  if (shift[0] > -shift[1]) return false;
  double rest = base->discount / (1 - base->discount) * (shift[0] - shift[1]) / 2;
  for (int64_t node = 0; node < space->local_states; node++) value[node] += rest;
  return true;
}
