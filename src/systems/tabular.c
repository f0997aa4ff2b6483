#include "systems/tabular.h"

#include "base/elementary.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

const amsa_crowd amsa_no_crowd = {0};

int amsa_tabular_describe(amsa_problem *problem, const char *const *levels,
                          const char *const *metrics, amsa_error *error) {
  if (problem->game->info.criterion != AMSA_DISCOUNTED)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.criterion: the system %s solves discounted games only; set "
                     "game.criterion=discounted%s",
                     problem->system->name,
                     problem->game->info.kind == AMSA_MDP ? ", or system.name=mdp" : "");
  amsa_problem_name(problem, levels, metrics);
  return AMSA_OK;
}

int amsa_tabular_needs_exact(const amsa_problem *problem, amsa_error *error) {
  if (problem->sampling.type->exact) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "method: this one needs sampler.name=exact");
}

int64_t amsa_tabular_iterations(const amsa_problem *problem, double row_work, double least) {
  const amsa_game_info *info = &problem->game->info;
  const amsa_sampling *sampling = &problem->sampling;
  double rows = amsa_tabular_states(problem, 1) * amsa_game_width(info);
  double samples = sampling->type->has_agents ? (double)sampling->agents
                   : sampling->type->draws    ? amsa_game_rows(info) * (double)sampling->draws
                                              : amsa_game_rows(info) * info->mean_successors / 8;
  double iterations = 5e9 / (2000 + row_work * rows + 15 * samples);
  return 1000 * (int64_t)(fmin(fmax(iterations, least), 1e6) / 1000);
}

double amsa_tabular_states(const amsa_problem *problem, int ranks) {
  double blocks = problem->sampling.type->has_agents ? 1 : ranks;
  return ceil((double)problem->game->info.states / AMSA_LANES / blocks) * AMSA_LANES;
}

static amsa_range range_of(const amsa_space *space, int width, const double *barred,
                           const double *x) {
  double top[2] = {-INFINITY, -INFINITY}; /* of -x and of x */
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    int lanes = amsa_tile_lanes(space, tile);
    for (int64_t row = tile * width; row < (tile + 1) * width; row++)
      for (int64_t at = row * AMSA_LANES; at < row * AMSA_LANES + lanes; at++) {
        double legal = barred ? barred[at] : 0, down = legal - x[at], up = legal + x[at];
        top[0] = down > top[0] ? down : top[0];
        top[1] = up > top[1] ? up : top[1];
      }
  }
  amsa_comm_max(space->comm, 2, top);
  return (amsa_range){0 - top[0], top[1]};
}

amsa_range amsa_vector_range(const amsa_model *model, const double *vector) {
  return range_of(&model->space, 1, NULL, vector);
}

amsa_range amsa_table_range(const amsa_model *model, const double *table) {
  return range_of(&model->space, model->actions, model->barred, table);
}

/* A hundred times the size below which a tenth of the rewards that are not 0 lie. */
static double ordinary_size(const amsa_model *model, const double *reward) {
  enum { EXPONENTS = 2048 };
  int64_t count[EXPONENTS] = {0}, all = 0, exponent = 0;
  for (int64_t i = 0; i < model->table; i++)
    count[amsa_bits_of(reward[i]) >> 52 & (EXPONENTS - 1)]++;
  if (model->space.comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, count, EXPONENTS, MPI_INT64_T, MPI_SUM, model->space.comm->mpi);
  for (int i = 1; i < EXPONENTS; i++) all += count[i];
  for (int64_t below = 0; 10 * below < all;) below += count[++exponent];
  return 100 * amsa_from_bits((uint64_t)exponent << 52);
}

int amsa_tabular_connect(amsa_trial *trial, int code, const amsa_operators *operators,
                         int functions, amsa_error *error) {
  amsa_model *model = trial->model;
  double *reward = AMSA_NEW(&trial->arena, double, model->table);
  AMSA_TRY(
      amsa_comm_agree(trial->comm, code ? code : amsa_arena_check(&trial->arena, error), error));
  amsa_model_rewards(model, &amsa_no_crowd, reward);
  amsa_tabular *base = trial->self;
  *base = (amsa_tabular){.model = model,
                         .discount = model->info->discount,
                         .reward = reward,
                         .rewards = amsa_table_range(model, reward),
                         .ordinary = ordinary_size(model, reward)};
  /* Squares of values must stay far from overflow and underflow. */
  double unit = amsa_tabular_unit(base);
  if (unit > 1e50 || (unit > 0 && unit < 1e-50))
    return amsa_fail(
        error, AMSA_BAD_INPUT,
        "game: its largest reward has the size %g; rescale the rewards to between 1e-50 and 1e50",
        unit);
  if (trial->sa) trial->sa->operators = operators;
  return amsa_sampler_open(&base->sampler, &trial->sampling, model, trial->comm, functions,
                           &trial->arena, &trial->state, error);
}

bool amsa_tabular_can_score(amsa_trial *trial, const amsa_budget *budget, amsa_score *score) {
  if (trial->model->simulator) score->missing = "the game is only a simulator";
  if (trial->model->simulator || budget->passes == 0) return false;
  amsa_model_freeze(trial->model, &amsa_no_crowd, NULL);
  return true;
}

const char *amsa_tabular_failure(const amsa_budget *budget) {
  return budget->failure ? budget->failure
                         : "an inner solve did not converge within its passes over the model";
}

bool amsa_tabular_spend(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  if (amsa_budget_spend(budget, trial->comm)) return true;
  score->missing = amsa_tabular_failure(budget);
  return false;
}

bool amsa_tabular_settle(const amsa_tabular *base, double entropy, const double *change,
                         double *value) {
  const amsa_space *space = &base->model->space;
  double largest =
      fmax(amsa_tabular_unit(base) + entropy, amsa_space_largest(space, space->nodes, value));
  double common = fmin(largest, (base->ordinary + entropy) / (1 - base->discount));
  /* The shifts that are within each state's own rounding of its change: from the first, to minus
   * the second. */
  double shift[2] = {-INFINITY, -INFINITY};
  for (int64_t node = 0; node < space->local_states; node++) {
    double size = fabs(value[node]) > common ? fabs(value[node]) : common,
           rounding = 32 * DBL_EPSILON * size;
    shift[0] = change[node] - rounding > shift[0] ? change[node] - rounding : shift[0];
    shift[1] = -change[node] - rounding > shift[1] ? -change[node] - rounding : shift[1];
  }
  amsa_comm_max(space->comm, 2, shift);
  if (shift[0] > -shift[1]) return false;
  double rest = base->discount / (1 - base->discount) * (shift[0] - shift[1]) / 2;
  for (int64_t node = 0; node < space->local_states; node++) value[node] += rest;
  return true;
}
