/* Each row has Q, the dual variable eta, and the moments Z1 and Z2 of u = max(eta - V(s'), 0):
 *
 *   F_1 = Q - r - discount (eta - c sqrt(Z2))
 *   F_2 = min(1, c Z1 / sqrt(Z2) - 1) (sqrt(Z2) + sqrt(b) |eta - V(s')|)
 *   F_3 = (Z1 - u, Z2 - u^2)
 *
 * The first factor of F_2 is the dual's slope. Where the worst successor is likely enough, as in a
 * deterministic row, the optimum is a kink with Z = 0: there sqrt(Z2) stops eta from chattering,
 * and the term in b, which falls like the steps, stops it from sticking below. With radius 0 no
 * finite eta exists, and F_1 = Q - r - discount V(s') stands alone.
 *
 * Agents sum these over a row's visits, and divide by its visits in an average iteration plus g(t).
 */
#include "systems/robust_q/robust_q.h"

enum { Q, ETA, MOMENTS };

typedef struct {
  amsa_robust_q game;
  amsa_sampler sampler;
  const double *eta; /* during a backup */
  double highest_eta;
  double per_unit; /* 1 / the range of eta */
  double *uniform; /* agents alone: their policy */
  double *visits;  /* agents alone, saved: how often each row was sampled */
} learner;

static double decay_at(const learner *self, int64_t iteration) {
  return amsa_tabular_decay(iteration, 128 / (1 - self->game.base.discount));
}

/* In units of eta's range, so that one bound serves all three. */
static void shortfall(const void *context, int64_t row, int64_t next, double value,
                      double *results) {
  (void)next;
  const learner *self = context;
  double gap = (self->eta[row] - value) * self->per_unit, u = gap > 0 ? gap : 0;
  results[0] = u, results[1] = u * u, results[2] = fabs(gap);
}

AMSA_INLINE void robust_rows(const learner *self, const amsa_sa *sa, bool agents, double decay) {
  const amsa_level *level = sa->level;
  int64_t table = self->game.base.model->table;
  const double *q = level[Q].point, *eta = self->eta, *reward = self->game.base.reward;
  const double *z = level[MOMENTS].point;
  const double *weight = self->sampler.weight, *mean = self->sampler.mean;
  double *f_q = level[Q].sample, *f_eta = level[ETA].sample;
  double *f_z = level[MOMENTS].sample, *visits = self->visits;
  double c = sqrt(1 + self->game.radius), unit = 1 / self->per_unit,
         discount = self->game.base.discount;
  /* A small radius flattens the dual. Making up for that would magnify the noise of samples. */
  bool exact = self->sampler.sampling.type->exact;
  double gain = exact ? fmax(1, 0.1 / self->game.radius) : 1,
         per_iteration = 1 / (double)(sa->iteration + 1);
  AMSA_INDEPENDENT
  for (int64_t i = 0; i < table; i++) {
    double rate = agents ? (visits[i] += weight[i]) * per_iteration + decay : 1;
    double share = weight[i] / rate, b = rate < 1 ? decay / rate : decay;
    double root = sqrt(z[table + i]), ratio = z[i] < root ? z[i] / root : root > 0;
    double slope = gain * (c * ratio - 1);
    slope = slope > 1 ? 1 : slope < -1 ? -1 : slope;
    f_q[i] = share * (q[i] - reward[i] - discount * (eta[i] - c * root));
    f_eta[i] = share * slope * (root + sqrt(b) * unit * mean[2 * table + i]);
    f_z[i] = share * (z[i] - unit * mean[i]);
    f_z[table + i] = share * (z[table + i] - unit * (unit * mean[table + i]));
  }
}

AMSA_INLINE void plain_rows(const learner *self, const amsa_sa *sa, bool agents, double decay) {
  const amsa_level *q = &sa->level[Q];
  const double *weight = self->sampler.weight, *mean = self->sampler.mean;
  double discount = self->game.base.discount, per_iteration = 1 / (double)(sa->iteration + 1);
  AMSA_INDEPENDENT
  for (int64_t i = 0; i < q->size; i++) {
    double rate = agents ? (self->visits[i] += weight[i]) * per_iteration + decay : 1;
    q->sample[i] =
        weight[i] / rate * (q->point[i] - self->game.base.reward[i] - discount * mean[i]);
  }
}

AMSA_VECTORISED(static, apply, (const learner *self, const amsa_sa *sa, double decay),
                (self, sa, decay)) {
  if (self->game.radius > 0 && self->visits) robust_rows(self, sa, true, decay);
  if (self->game.radius > 0 && !self->visits) robust_rows(self, sa, false, decay);
  if (self->game.radius == 0 && self->visits) plain_rows(self, sa, true, decay);
  if (self->game.radius == 0 && !self->visits) plain_rows(self, sa, false, decay);
}

static double sample(void *system, amsa_sa *sa) {
  learner *self = system;
  amsa_table_best(self->game.base.model, sa->level[Q].point, self->game.value);
  self->eta = sa->level[ETA].point;
  amsa_sampler_backup(&self->sampler,
                      &(amsa_request){.iteration = sa->iteration,
                                      .value = self->game.value,
                                      .integrand = self->game.radius > 0 ? shortfall : NULL,
                                      .context = self,
                                      .bound = 2,
                                      .policy = self->uniform,
                                      .restart = amsa_tabular_restart(self->game.base.discount)});
  apply(self, sa, decay_at(self, sa->iteration));
  return self->sampler.samples;
}

AMSA_VECTORISED(static, project, (void *system, int level, double *x), (system, level, x)) {
  const learner *self = system;
  int64_t table = self->game.base.model->table;
  amsa_range values = self->game.values;
  if (level == Q) amsa_robust_q_clip(table, values.least, values.most, x);
  if (level == ETA) amsa_robust_q_clip(table, values.least, self->highest_eta, x);
  if (level == MOMENTS) amsa_robust_q_clip(2 * table, 0, INFINITY, x);
}

static void default_steps(void *system, amsa_sa *sa) {
  const learner *self = system;
  double decay = decay_at(self, sa->iteration);
  bool exact = self->sampler.sampling.type->exact;
  sa->lambda = exact ? 1 : decay / 2;
  for (int i = 0; i < sa->levels; i++) {
    sa->level[i].step = decay * (1 << i) / (exact ? 8 : 32);
    sa->level[i].lookahead = 0;
  }
}

static int functions_of(const amsa_problem *problem) {
  return ((const amsa_robust_q_options *)problem->options)->radius > 0 ? 3 : 1;
}

static int64_t iterations(const amsa_problem *problem) {
  return amsa_tabular_iterations(problem, 20, 10000);
}

static double bytes(const amsa_problem *problem, int ranks) {
  double numbers = 17.0 * problem->game->info.actions + 2;
  return amsa_tabular_bytes(problem, ranks, numbers, functions_of(problem));
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators operators = {sample, project, default_steps, NULL};
  AMSA_TRY(amsa_robust_q_create(trial, sizeof(learner), error));
  learner *self = trial->self;
  const amsa_model *model = trial->model;
  trial->sa->operators = &operators;
  double least = self->game.values.least, most = self->game.values.most, radius = self->game.radius;
  self->highest_eta = most + (radius > 0 ? (most - least) / (2 * sqrt(radius)) : 0);
  self->per_unit = self->highest_eta > least ? 1 / (self->highest_eta - least) : 1;
  amsa_array moments = amsa_array_tiled("moments", NULL, &model->space, 2);
  moments.axis[0] = "moment";
  amsa_trial_add_level(trial, ETA, amsa_model_tables(model, "eta", NULL));
  amsa_trial_add_level(trial, MOMENTS, amsa_array_widen(moments, "action", model->actions));
  self->uniform = amsa_tabular_uniform(trial);
  self->visits = amsa_tabular_visits(trial, amsa_model_tables(model, "visits", NULL));
  return amsa_tabular_open_sampler(trial, &self->sampler, functions_of(trial->problem), error);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_sampler_start(&((learner *)trial->self)->sampler, true);
  return AMSA_OK;
}

/* The start may lie outside the bounds, on which the sampler relies. */
static void restore(amsa_trial *trial) {
  for (int level = Q; level <= MOMENTS; level++) project(trial->self, level, trial->theta[level]);
}

const amsa_method amsa_robust_q_learning_method = {.name = "amsa",
                                                   .stochastic = true,
                                                   .iterations = iterations,
                                                   .bytes = bytes,
                                                   .create = create,
                                                   .start = start,
                                                   .restore = restore,
                                                   .score = amsa_robust_q_score};
