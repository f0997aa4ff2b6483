/* A-MSA with averaged tallies for f (systems/batches.h), and a matrix gain for each level. */
#include "systems/mfg/matrix_gain/wells.h"
#include "systems/mfg/solution.h"

typedef struct {
  amsa_batches batches;
  amsa_mfg_solution solution; /* the agents play its policy */

  /* Saved. */
  amsa_levels levels; /* its value is the whole one, and its q is the policy's f: V - Q */
  amsa_gain_control control;
  double *exact_policy; /* a stationary game's, as in wells.h */
  struct {
    double strays, solved; /* whether the crowd does, and whether there is such a policy */
    double drawn;          /* the samples at the last attempt; the next waits for twice as many */
  } wells;
} matrix_gain;

static double entropy_of(const amsa_trial *trial) {
  return ((const amsa_mfg_options *)trial->problem->options)->entropy;
}

static void copy(double *to, const double *from, int64_t count) {
  memcpy(to, from, (size_t)count * sizeof(double));
}

static void restore(amsa_trial *trial) {
  matrix_gain *self = trial->self;
  amsa_model *model = trial->model;
  amsa_policy_softmax_all(model, self->levels.logits, self->levels.policy);
  for (int64_t t = 0; t < model->layers; t++)
    amsa_flow_aggregate(model, &self->levels.flow, self->levels.policy, t);
  if (self->control.renewals > 0) trial->step[AMSA_POLICY_LEVEL] = self->control.step;
}

static void keep(amsa_trial *trial, const amsa_levels *found) {
  const amsa_model *model = trial->model;
  const amsa_levels *kept = &((matrix_gain *)trial->self)->levels;
  int64_t nodes = model->space.nodes, size = model->layers * model->table;
  copy(kept->logits, found->logits, size);
  amsa_combine(size, -1, found->q, 0, found->q, kept->q);
  amsa_centre(model, found->policy, kept->q);
  for (int64_t i = 0; model->barred && i < size; i++)
    if (model->barred[i % model->table] != 0) kept->q[i] = 0;
  copy(kept->flow.density, found->flow.density, model->layers * nodes);
  copy(kept->value, found->value, model->layers * nodes);
  if (model->info->horizon) return;
  copy(kept->visits, found->visits, nodes);
  for (int64_t i = 0; model->info->criterion == AMSA_DISCOUNTED && i < nodes; i++)
    kept->value[i] +=
        found->gain[amsa_node_population(&model->space, i)] / (1 - model->info->discount);
  amsa_space_clear_padding(&model->space, 1, kept->value);
  if (model->info->criterion == AMSA_AVERAGE) amsa_space_centre(&model->space, kept->value);
}

/* Returns whether the policy level holds new levels. Where a solve fails on a rough estimate, the
 * old ones stand until the next batch. */
static bool step_levels(amsa_trial *trial, amsa_renewal *renewal, amsa_policy_level *level) {
  const matrix_gain *self = trial->self;
  const amsa_model *model = trial->model;
  if (amsa_fast_levels_open(&level->fast, &renewal->estimate, &renewal->average, entropy_of(trial),
                            &renewal->budget, &trial->fault) ||
      amsa_policy_level_open(level, &trial->fault))
    return false;
  copy(level->here.logits, self->levels.logits, model->layers * model->table);
  copy(level->here.policy, self->levels.policy, model->layers * model->table);
  copy(level->here.flow.density, self->levels.flow.density, model->space.nodes);
  return amsa_policy_level_renew(level, self->levels.q, renewal->lambda);
}

static bool renew(amsa_trial *trial) {
  matrix_gain *self = trial->self;
  const amsa_model *model = trial->model;
  const amsa_levels *kept = &self->levels;
  /* Agents stand for the settled crowd. Explorers then follow the way from the start. */
  double *occupancy = model->info->horizon ? kept->flow.density : self->solution.value;
  double settled = trial->sampling.type->has_agents ? 0 : 0.5;
  if (!model->info->horizon)
    amsa_combine(model->space.nodes, settled, kept->flow.density, 1 - settled, kept->visits,
                 occupancy);
  amsa_placement where = {.occupancy = occupancy, .policy = kept->policy, .crowd = &kept->flow};
  amsa_renewal renewal;
  amsa_policy_level level = {.control = self->control};
  bool stepped =
      amsa_renewal_open(&self->batches, where, &renewal) && step_levels(trial, &renewal, &level);
  bool strays = stepped && amsa_crowd_strays(&level);
  bool tries = strays && self->batches.drawn >= 2 * self->wells.drawn;
  bool solved = tries && amsa_solve_estimate(trial, &renewal, level.work);
  amsa_fast_levels_close(&level.fast);
  renewal.settled = stepped && level.at_floor;
  bool accepted = amsa_renewal_accept(&self->batches, &renewal);
  if (accepted && stepped) {
    self->control = level.control;
    self->wells.strays = strays;
    if (tries) self->wells.solved = solved, self->wells.drawn = self->batches.drawn;
    if (solved) copy(self->exact_policy, level.work, model->table);
    keep(trial, &level.here);
    restore(trial);
  }
  amsa_renewal_close(&renewal);
  return accepted;
}

static bool iterate(amsa_trial *trial) {
  matrix_gain *self = trial->self;
  if (amsa_batches_are_due(&self->batches) && !renew(trial)) return false;
  amsa_batches_step(&self->batches, self->levels.policy, &self->levels.flow, 0);
  return true;
}

/* The first samples are drawn in a crowd that is everywhere, since a dither moves no mass of 0. */
static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  matrix_gain *self = trial->self;
  const amsa_model *model = trial->model;
  const amsa_space *space = &model->space;
  for (int64_t t = 0; t < model->layers; t++) {
    double *density = self->levels.flow.density + t * space->nodes;
    for (int64_t i = 0; i < space->nodes; i++)
      density[i] = (model->initial[i] + 1 / (double)space->states) / 2;
    amsa_space_clear_padding(space, 1, density);
  }
  copy(self->levels.visits, model->initial, space->nodes);
  amsa_sampler_start(&self->batches.sampler, false);
  return AMSA_OK;
}

static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  matrix_gain *self = trial->self;
  const amsa_model *model = trial->model;
  AMSA_TRY(amsa_policy_check(model, self->solution.policy, error));
  amsa_policy_logits(model, self->solution.policy, self->levels.logits);
  self->control.given = 1;
  return AMSA_OK;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  matrix_gain *self = trial->self;
  const amsa_model *model = trial->model;
  if (self->wells.strays != 0 && self->wells.solved != 0)
    copy(self->solution.policy, self->exact_policy, model->table);
  else
    amsa_drop_rare_moves(model, self->control.given != 0, self->levels.policy,
                         self->solution.policy);
  amsa_mfg_score_learner(trial, &self->solution, &self->levels.flow, self->levels.value, budget,
                         score);
}

static int check(const amsa_problem *problem, amsa_error *error) {
  if (((const amsa_mfg_options *)problem->options)->vanilla)
    return amsa_fail(error, AMSA_BAD_INPUT, "system.gradient: vanilla needs method=amsa or msa");
  return amsa_batches_check(problem, "matrix_gain", error);
}

/* A renewal solves the crowd's chain many times, which on a wider game takes minutes. */
static bool suits(const amsa_problem *problem) {
  const amsa_game_info *info = &problem->game->info;
  return info->horizon || (double)info->states * info->populations <= 2.5e5;
}

static int count_holders(const amsa_problem *problem, int ranks) {
  return amsa_problem_is_in_blocks(problem) ? ranks : 1;
}

/* Of a vector in each layer. */
static double vector_bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  return 8 * fmax(1, (double)info->horizon) *
         amsa_space_largest_block(info->states, info->populations, count_holders(problem, ranks));
}

static double renewal_bytes(const amsa_problem *problem, int ranks) {
  return AMSA_GAIN_TABLES * (double)problem->game->info.actions * vector_bytes(problem, ranks) +
         2 * amsa_dp_bytes(problem->game, count_holders(problem, ranks));
}

static double bytes(const amsa_problem *problem, int ranks) {
  return (5.0 * problem->game->info.actions + 10) * vector_bytes(problem, ranks) +
         renewal_bytes(problem, ranks) + amsa_batches_bytes(problem, ranks);
}

static void allocate(amsa_trial *trial, matrix_gain *self) {
  const amsa_model *model = trial->model;
  amsa_arena *arena = &trial->arena;
  amsa_levels *levels = &self->levels;
  *levels = amsa_levels_allocate(model, arena);
  /* The faster levels' Newton steps leave their f at 0. */
  double *solved = AMSA_NEW(arena, double, model->layers * model->space.nodes);
  amsa_array saved[] = {amsa_model_tables(model, "theta/policy", levels->logits),
                        amsa_model_vectors(model, "theta/mean_field", levels->flow.density),
                        amsa_model_vectors(model, "theta/value", levels->value),
                        amsa_model_tables(model, "f/policy", levels->q),
                        amsa_model_vectors(model, "f/mean_field", solved),
                        amsa_model_vectors(model, "f/value", solved),
                        amsa_array_tiled("visits", levels->visits, &model->space, 0),
                        AMSA_SAVED_NUMBERS("gain_control", self->control),
                        AMSA_SAVED_NUMBERS("wells", self->wells)};
  for (size_t i = 0; i < sizeof saved / sizeof *saved; i++)
    amsa_arrays_add(&trial->state, arena, saved[i]);
  if (!model->info->horizon)
    self->exact_policy =
        amsa_trial_add_state(trial, amsa_model_tables(model, "exact_policy", NULL));
  self->solution = (amsa_mfg_solution){
      AMSA_NEW(arena, double, model->layers * model->table), amsa_flow_allocate(model, arena),
      AMSA_NEW(arena, double, model->layers * model->space.nodes), NULL};
  amsa_mfg_solution_list(trial, &self->solution);
}

static int create(amsa_trial *trial, amsa_error *error) {
  matrix_gain *self = trial->self = AMSA_NEW(&trial->arena, matrix_gain, 1);
  if (self) allocate(trial, self);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(&trial->arena, error), error));
  return amsa_batches_open(&self->batches, trial, error);
}

static void release(amsa_trial *trial) {
  amsa_batches_close(&((matrix_gain *)trial->self)->batches);
}

const amsa_method amsa_matrix_gain_method = {.name = "matrix_gain",
                                             .draws_rows = true,
                                             .check = check,
                                             .suits = suits,
                                             .iterations = amsa_batches_iterations,
                                             .bytes = bytes,
                                             .passing_bytes = renewal_bytes,
                                             .create = create,
                                             .release = release,
                                             .start = start,
                                             .adopt_policy = adopt_policy,
                                             .restore = restore,
                                             .iterate = iterate,
                                             .score = score};
