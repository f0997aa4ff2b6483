/* A-MSA on a mean-field game: setting up, starting and scoring a trial. */
#include "systems/mfg/learner.h"
#include "model/policy.h"

#include <math.h>
#include <string.h>

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_info *info = &problem->game->info;
  int holders = amsa_mfg_is_in_blocks(problem) ? ranks : 1;
  double layers = info->horizon ? (double)info->horizon : 1;
  double vectors =
      layers * ((4 + amsa_learner_step_tables(problem)) * (double)info->actions + 8) + 2;
  bool agents = problem->sampling.type->has_agents; /* else the sampler's tables stay unused */
  return 8 * vectors * amsa_space_largest_block(info->states, info->populations, holders) +
         16 * layers * info->aggregates +
         (agents ? problem->sampling.type->bytes(&problem->sampling, problem->game, 1, ranks) : 0) +
         (problem->game->calls.transition ? amsa_dp_bytes(problem->game, holders) : 0);
}

static void project(void *system, int level, double *x) {
  const amsa_model *model = ((const amsa_learner *)system)->model;
  const double *masses = level == AMSA_DENSITY_LEVEL ? amsa_foreseen_masses(system) : NULL;
  if (masses)
    amsa_space_normalise_by(&model->space, amsa_flow_layers(model->game), masses, x);
  else if (level == AMSA_DENSITY_LEVEL)
    amsa_space_normalise(&model->space, amsa_flow_layers(model->game), x);
  if (level == AMSA_VALUE_LEVEL && model->info->criterion == AMSA_AVERAGE)
    amsa_space_centre(&model->space, x);
}

/* The mean field starts at the initial distribution. In a finite game with a model, that is carried
 * forward by the uniform policy. */
static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_learner *self = trial->self;
  amsa_model *model = self->model;
  amsa_flow flow = {self->density->theta, self->aggregates};
  for (int64_t layer = 0; layer < amsa_flow_layers(model->game); layer++)
    memcpy(flow.density + layer * model->space.nodes, model->initial,
           (size_t)model->space.nodes * sizeof(double));
  if (model->info->horizon && !model->simulator) {
    amsa_policy_softmax_all(model, self->logits->theta, self->solution.policy);
    amsa_dp forward = {.model = model, .budget = &(amsa_budget){.passes = INT64_MAX}};
    amsa_dp_mean_field(&forward, self->solution.policy, NULL, &flow);
  }
  amsa_sampler_start(&self->sampler, false);
  return AMSA_OK;
}

/* ---- Beginning from a policy ---- */

/* Agents learn nothing of an action that they never take, so a pure policy would never change.
 * An action that would hardly ever be taken gets to be taken about every tenth iteration. The other
 * samplers only need the logits within reach. */
static void keep_exploring(const amsa_learner *self, double *policy) {
  const amsa_model *model = self->model;
  double least = self->sampler.agents ? 0.1 / fmax(self->steps.per_state, model->actions) : 1e-16;
  for (int64_t i = 0; i < model->layers * model->table; i++)
    policy[i] = policy[i] < least / 1000 ? least : policy[i];
  amsa_policy_logits(model, policy, policy);
  amsa_policy_softmax_all(model, policy, policy);
}

static void estimate_gains(amsa_learner *self, const double *policy, const amsa_flow *flow) {
  amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  amsa_crowd crowd = amsa_flow_crowd(model, flow, 0);
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double *earned = self->swept + tile * AMSA_LANES;
    amsa_model_tile_rewards(model, &crowd, tile, self->reward);
    amsa_tile_average(model->actions, policy + tile * AMSA_LANES * model->actions, self->reward,
                      earned);
    for (int l = 0; l < AMSA_LANES; l++) earned[l] *= crowd.density[tile * AMSA_LANES + l];
  }
  amsa_space_totals(space, self->swept, self->value->theta + space->nodes);
}

/* Its passes are few on a large game. A mean field that has not quite settled is still a good
 * start; values that were not found stay 0. */
static int follow_policy(amsa_learner *self, amsa_dp *dp, const double *policy, amsa_error *error) {
  const amsa_model *model = self->model;
  amsa_flow flow = {self->density->theta, self->aggregates};
  amsa_budget budget = {.passes = amsa_budget_brief(model->info),
                        .should_stop = model->game->abandons,
                        .context = model->game->context};
  dp->budget = &budget;
  amsa_dp_mean_field(dp, policy, NULL, &flow);
  budget.passes = amsa_budget_brief(model->info);
  amsa_dp_evaluate(dp, policy, &flow, &(amsa_evaluation){.value = self->value->theta});
  dp->budget = NULL;
  if (budget.interrupted) return amsa_fail(error, AMSA_ABANDONED, "the set-up was given up");
  if (model->info->criterion == AMSA_AVERAGE) estimate_gains(self, policy, &flow);
  return AMSA_OK;
}

/* The faster levels start where the policy would take them; else they would first drag it away. */
static int adopt_policy(amsa_trial *trial, amsa_error *error) {
  amsa_learner *self = trial->self;
  amsa_model *model = self->model;
  double *policy = self->solution.policy;
  AMSA_TRY(amsa_policy_check(model, policy, error));
  if (self->steps.controlled) keep_exploring(self, policy);
  amsa_policy_logits(model, policy, self->logits->theta);
  if (model->simulator) return AMSA_OK;

  amsa_arena scratch = {0};
  amsa_dp dp;
  int code = amsa_comm_agree(trial->comm, amsa_dp_open(&dp, model, &scratch, error), error);
  if (!code) code = amsa_comm_agree(trial->comm, follow_policy(self, &dp, policy, error), error);
  amsa_arena_release(&scratch);
  return code ? code : amsa_sampler_start_from(&self->sampler, self->density->theta, error);
}

/* ---- Scoring ---- */

static double find_coverage(const amsa_learner *self) {
  const amsa_model *model = self->model;
  if (!self->sampler.agents || self->sampler.samples == 0) return NAN;
  amsa_sum sums[2] = {{0}};
  for (int64_t node = 0; node < model->space.nodes; node++) {
    int64_t legal = 0, sampled = 0;
    for (int a = 0;
         a < model->actions && amsa_node_state(&model->space, node) < model->space.states; a++) {
      legal += model->layers * amsa_model_legal(model, node, a);
      const double *weight =
          self->sampler.weight + amsa_table_at(node, model->actions) + (int64_t)a * AMSA_LANES;
      for (int64_t layer = 0; layer < model->layers; layer++)
        sampled += weight[layer * model->table] > 0;
    }
    amsa_sum_add(&sums[0], (double)sampled);
    amsa_sum_add(&sums[1], (double)legal);
  }
  double counts[2];
  amsa_comm_sum(model->space.comm, 2, sums, counts);
  return counts[0] / counts[1];
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_learner *self = trial->self;
  amsa_model *model = self->model;
  const amsa_mfg_solution *solution = &self->solution;
  self->logits->support.clean = false;
  amsa_policy_softmax_all(model, self->logits->point, self->solution.policy);
  amsa_flow learner = amsa_learner_flow(self, solution->policy);
  score->coverage = find_coverage(self);
  amsa_mfg_score_learner(trial, solution, &learner, self->value->point, budget, score);
}

/* ---- Memory ---- */

static void allocate_levels(amsa_learner *self, amsa_arena *arena) {
  const amsa_model *model = self->model;
  const amsa_space *space = &model->space;
  int64_t vectors = model->layers * space->nodes,
          gains = model->info->criterion == AMSA_AVERAGE ? space->populations : 0;
  amsa_level_allocate(self->logits, arena, model->layers * model->table);
  amsa_level_allocate(self->density, arena, amsa_flow_layers(model->game) * space->nodes);
  amsa_level_allocate(self->value, arena, vectors + (model->info->horizon ? space->nodes : gains));
  self->value->size = vectors + gains;
  if (arena->refused) return;

  self->logits->part[self->logits->parts++] =
      amsa_model_tables(model, "policy", self->logits->theta);
  self->density->part[self->density->parts++] =
      amsa_model_vectors(model, "mean_field", self->density->theta);
  self->value->part[self->value->parts++] = amsa_model_vectors(model, "value", self->value->theta);
  if (amsa_flow_layers(model->game) > model->layers)
    self->density->part[self->density->parts++] =
        amsa_array_tiled("final_mean_field", self->density->theta + vectors, space, 0);
  if (gains)
    self->value->part[self->value->parts++] = amsa_array_plain(
        "gain", AMSA_FLOAT64, self->value->theta + vectors, gains > 1 ? "population" : NULL, gains);
}

static int allocate(amsa_trial *trial, amsa_error *error) {
  amsa_arena *arena = &trial->arena;
  amsa_model *model = trial->model;
  amsa_level *level = trial->sa->level;
  amsa_learner *self = trial->self = AMSA_NEW(arena, amsa_learner, 1);
  AMSA_TRY(amsa_arena_check(arena, error));
  int64_t aggregates = amsa_flow_layers(model->game) * model->info->aggregates,
          rows = (int64_t)model->actions * AMSA_LANES;
  *self = (amsa_learner){.model = model,
                         .options = *(const amsa_mfg_options *)trial->problem->options,
                         .logits = &level[AMSA_POLICY_LEVEL],
                         .density = &level[AMSA_DENSITY_LEVEL],
                         .value = &level[AMSA_VALUE_LEVEL],
                         .few = trial->sampling.type->has_agents &&
                                amsa_agents_are_few(&trial->sampling, model->info),
                         .aggregates = AMSA_NEW(arena, double, aggregates),
                         .share = AMSA_NEW(arena, double, model->space.populations),
                         .reward = AMSA_NEW(arena, double, rows),
                         .next = AMSA_NEW(arena, double, rows),
                         .swept = AMSA_NEW(arena, double, model->space.nodes)};
  allocate_levels(self, arena);
  if (model->space.comm->size > 1)
    trial->sa->riders = self->riders = AMSA_NEW(arena, amsa_riders, 1);
  self->logits->overwritten = self->value->overwritten = !self->few;
  self->density->overwritten = self->density->keeps_ahead = true;
  self->value->keeps_ahead = model->info->criterion == AMSA_AVERAGE;
  /* Aggregates of actions need the whole policy, which takes the place of the look-ahead point. */
  if (self->few && model->info->aggregation != AMSA_BY_ACTION &&
      4 * trial->sampling.agents < model->space.nodes)
    amsa_level_list_entries(self->logits, arena,
                            trial->sampling.agents * model->layers * model->actions);
  self->solution = (amsa_mfg_solution){self->logits->sample,
                                       {self->density->sample, AMSA_NEW(arena, double, aggregates)},
                                       self->value->sample,
                                       NULL};
  amsa_mfg_solution_list(trial, &self->solution);
  return amsa_arena_check(arena, error);
}

/* Collective. Such a run also looks good beside the uniform policy, which pays the penalty. */
static void warn_of_penalties(const amsa_model *model, amsa_error *error) {
  double size[2] = {model->largest_reward, model->largest_best_reward};
  amsa_comm_max(model->space.comm, 2, size);
  if (size[1] > 0 && size[0] > 1e5 * size[1])
    amsa_note(error,
              "game: a reward of %.3g dwarfs those of the best actions, and the run may learn "
              "little but to avoid it; make such actions illegal, or the penalty smaller",
              -size[0]);
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators operators = {amsa_learner_sample, project, amsa_learner_set_steps,
                                           amsa_learner_observe};
  trial->sa->operators = &operators;
  AMSA_TRY(amsa_comm_agree(trial->comm, allocate(trial, error), error));
  amsa_learner *self = trial->self;
  AMSA_TRY(amsa_sampler_open(&self->sampler, &trial->sampling, trial->model, trial->comm, 1,
                             &trial->arena, &trial->state, error));
  int64_t agents = trial->sampling.agents, populations = trial->model->space.populations;
  for (int64_t p = 0; self->sampler.agents && p < populations; p++)
    self->share[p] = 1 / (double)(amsa_block_start(agents, populations, p + 1) -
                                  amsa_block_start(agents, populations, p));
  warn_of_penalties(trial->model, error);
  amsa_learner_open_steps(trial);
  return amsa_arena_check(&trial->arena, error);
}

const amsa_method amsa_learner_method = {.name = "amsa",
                                         .stochastic = true,
                                         .bytes = bytes,
                                         .create = create,
                                         .start = start,
                                         .adopt_policy = adopt_policy,
                                         .score = score};
