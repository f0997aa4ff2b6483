/* Q-learning as A-MSA's one level. With V(s) = max_a Q(s,a),
 *
 *   F = Q - r - discount V(s') + gain
 *
 * where the gain is the largest V under the average reward, and else 0. Looking ahead by one
 * step with lambda = 1 makes A-MSA's points those of the classic method.
 *
 * Agents act uniformly. A row's n-th sample has the step h / (h + n), where h is the least of 200,
 * 4 / (1 - discount) and the horizon. */
#include "systems/mdp/mdp.h"

/* How often an agent jumps to a uniform state, so that absorbing states do not take all samples. */
static const double restart = 0.5;

typedef struct {
  amsa_mdp base;
  amsa_sampler sampler;
  double *value;   /* with one more layer, the terminal rewards, in a finite game */
  double *reward;  /* of one layer */
  double *uniform; /* agents alone: their policy */
  double *visits;  /* agents alone, saved: in how many iterations each row was sampled */
} learner;

/* Sets V, and returns the gain. */
static double find_values(learner *self, const double *q) {
  amsa_model *model = self->base.model;
  int64_t nodes = model->space.nodes;
  for (int64_t t = 0; t < model->layers; t++)
    amsa_table_best(model, q + t * model->table, self->value + t * nodes);
  if (model->info->horizon)
    amsa_model_terminal_rewards(model, &(amsa_crowd){.time = model->layers},
                                self->value + model->layers * nodes);
  return model->info->criterion == AMSA_AVERAGE ? amsa_vector_range(model, self->value).most : 0;
}

/* Agents sum values in fixed point, where a penalty of -1e20 would leave the others no digit. */
static void raise_penalties(const amsa_space *space, int64_t count, double *value) {
  double floor = -0x1p30 * amsa_ordinary_size(space->comm, count, value);
  for (int64_t i = 0; i < count; i++) value[i] = value[i] < floor ? floor : value[i];
}

/* The step of a row that has been sampled so often. It must stay large for as long as rewards take
 * to travel. */
static double step_after(const learner *self, double samples) {
  const amsa_game_info *info = self->base.model->info;
  double hold = fmin(200, 4 / (1 - info->discount));
  if (info->horizon) hold = fmin(hold, (double)info->horizon);
  return hold / (hold + samples);
}

static void default_steps(void *system, amsa_sa *sa) {
  const learner *self = system;
  bool exact = self->sampler.sampling.type->exact;
  double step = exact ? 1 : step_after(self, (double)sa->iteration);
  if (self->base.model->info->criterion == AMSA_AVERAGE) step *= 0.8; /* for periodic chains */
  sa->lambda = 1;
  sa->level->step = step;
  sa->level->lookahead = sa->plain ? 0 : step;
}

/* F of one layer, given the means of V(s'), which may lie in F itself. */
static void apply(learner *self, amsa_sa *sa, int64_t t, const double *mean, double gain) {
  amsa_model *model = self->base.model;
  int64_t first = t * model->table;
  const double *q = sa->level->point + first, discount = model->info->discount;
  double *f = sa->level->sample + first;
  amsa_model_rewards(model, &(amsa_crowd){.time = t}, self->reward);
  for (int64_t i = 0; i < model->table; i++)
    f[i] = q[i] - self->reward[i] - discount * mean[i] + gain;
  for (int64_t i = 0; model->barred && i < model->table; i++)
    if (model->barred[i] != 0) f[i] = 0;
  amsa_space_clear_padding(&model->space, model->actions, f);
  if (!self->visits) return;
  /* A row that agents seldom take keeps the step of its own age. */
  double common = step_after(self, (double)sa->iteration + 1), *visits = self->visits + first;
  for (int64_t i = 0; i < model->table; i++)
    f[i] *= self->sampler.weight[first + i] > 0 ? step_after(self, ++visits[i]) / common : 0;
}

static double sample(void *system, amsa_sa *sa) {
  learner *self = system;
  amsa_model *model = self->base.model;
  int64_t nodes = model->space.nodes, later = model->info->horizon ? nodes : 0;
  self->base.decided = false;
  double gain = find_values(self, sa->level->point);
  if (self->visits) {
    raise_penalties(&model->space, later + model->layers * nodes, self->value);
    amsa_sampler_backup(&self->sampler, &(amsa_request){.iteration = sa->iteration,
                                                        .value = self->value,
                                                        .policy = self->uniform,
                                                        .restart = restart});
    for (int64_t t = 0; t < model->layers; t++)
      apply(self, sa, t, self->sampler.mean + t * model->table, gain);
    return self->sampler.samples;
  }
  for (int64_t t = 0; t < model->layers; t++) {
    amsa_sampler_freeze(&self->sampler, &(amsa_crowd){.time = t}, sa->iteration);
    amsa_model_backup_all(model, self->value + later + t * nodes, self->sampler.mean);
    apply(self, sa, t, self->sampler.mean, gain);
  }
  return self->sampler.samples * (double)model->layers;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  learner *self = trial->self;
  amsa_mdp_score(trial, budget, score);
  if (!score->estimated || !self->base.reported.gain) return;
  double gain = find_values(self, amsa_trial_point(trial, 0));
  for (int64_t i = 0; i < trial->model->space.local_states; i++) self->base.reported.gain[i] = gain;
}

static int64_t iterations(const amsa_problem *problem) {
  double layers = fmax(1, (double)problem->game->info.horizon);
  return 1000 * (int64_t)fmax(1, (double)amsa_tabular_iterations(problem, 6, 0) / layers / 1125);
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_mdp_bytes(problem, ranks, 10, 1);
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators operators = {.sample = sample, .default_steps = default_steps};
  AMSA_TRY(amsa_mdp_create(trial, sizeof(learner), error));
  learner *self = trial->self;
  const amsa_model *model = trial->model;
  trial->sa->operators = &operators;
  self->value = AMSA_NEW(&trial->arena, double, (model->layers + 1) * model->space.nodes);
  self->reward = AMSA_NEW(&trial->arena, double, model->table);
  self->uniform = amsa_tabular_uniform(trial);
  self->visits = amsa_tabular_visits(trial, amsa_model_tables(model, "visits", NULL));
  return amsa_tabular_open_sampler(trial, &self->sampler, 1, error);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_sampler_start(&((learner *)trial->self)->sampler, true);
  return AMSA_OK;
}

const amsa_method amsa_q_learning_method = {.name = "amsa",
                                            .stochastic = true,
                                            .iterations = iterations,
                                            .bytes = bytes,
                                            .create = create,
                                            .start = start,
                                            .adopt_policy = amsa_mdp_adopt_policy,
                                            .score = score};
