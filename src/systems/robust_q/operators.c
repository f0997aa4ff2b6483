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

#include "model/policy.h"

#include <math.h>

AMSA_VECTORISED(, amsa_robust_q_values, (amsa_robust_q * self, const double *q), (self, q)) {
  const amsa_model *model = self->base.model;
  for (int64_t tile = 0; tile < model->space.tiles; tile++)
    amsa_tile_best(model->actions, amsa_tile_barred(model, tile),
                   q + tile * model->actions * AMSA_LANES, self->value + tile * AMSA_LANES);
  amsa_space_clear_padding(&model->space, 1, self->value);
}

static double decay_at(const amsa_robust_q *self, int64_t iteration) {
  return amsa_tabular_decay(iteration, 128 / (1 - self->base.discount));
}

/* In units of eta's range, so that one bound serves all three. */
static void shortfall(const void *context, int64_t row, int64_t next, double value,
                      double *results) {
  (void)next;
  const amsa_robust_q *self = context;
  double gap = (self->eta[row] - value) * self->per_unit, u = gap > 0 ? gap : 0;
  results[0] = u, results[1] = u * u, results[2] = fabs(gap);
}

AMSA_INLINE void robust_rows(const amsa_robust_q *self, const amsa_sa *sa, bool agents,
                             double decay) {
  const amsa_level *level = sa->level;
  int64_t table = self->base.model->table;
  const double *q = level[AMSA_ROBUST_Q].point, *eta = self->eta, *reward = self->base.reward;
  const double *z = level[AMSA_ROBUST_MOMENTS].point;
  const double *weight = self->base.sampler.weight, *mean = self->base.sampler.mean;
  double *f_q = level[AMSA_ROBUST_Q].sample, *f_eta = level[AMSA_ROBUST_ETA].sample;
  double *f_z = level[AMSA_ROBUST_MOMENTS].sample, *visits = self->visits;
  double c = sqrt(1 + self->radius), unit = 1 / self->per_unit, discount = self->base.discount;
  /* A small radius flattens the dual. Making up for that would magnify the noise of samples. */
  bool exact = self->base.sampler.sampling.type->exact;
  double gain = exact ? fmax(1, 0.1 / self->radius) : 1,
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

AMSA_INLINE void plain_rows(const amsa_robust_q *self, const amsa_sa *sa, bool agents,
                            double decay) {
  const amsa_level *q = &sa->level[AMSA_ROBUST_Q];
  const double *weight = self->base.sampler.weight, *mean = self->base.sampler.mean;
  double discount = self->base.discount, per_iteration = 1 / (double)(sa->iteration + 1);
  AMSA_INDEPENDENT
  for (int64_t i = 0; i < q->size; i++) {
    double rate = agents ? (self->visits[i] += weight[i]) * per_iteration + decay : 1;
    q->sample[i] = weight[i] / rate * (q->point[i] - self->base.reward[i] - discount * mean[i]);
  }
}

AMSA_VECTORISED(static, apply, (const amsa_robust_q *self, const amsa_sa *sa, double decay),
                (self, sa, decay)) {
  if (self->radius > 0 && self->visits) robust_rows(self, sa, true, decay);
  if (self->radius > 0 && !self->visits) robust_rows(self, sa, false, decay);
  if (self->radius == 0 && self->visits) plain_rows(self, sa, true, decay);
  if (self->radius == 0 && !self->visits) plain_rows(self, sa, false, decay);
}

static double sample(void *system, amsa_sa *sa) {
  amsa_robust_q *self = system;
  amsa_robust_q_values(self, sa->level[AMSA_ROBUST_Q].point);
  self->eta = sa->level[AMSA_ROBUST_ETA].point;
  amsa_sampler_backup(&self->base.sampler,
                      &(amsa_request){.iteration = sa->iteration,
                                      .value = self->value,
                                      .integrand = self->radius > 0 ? shortfall : NULL,
                                      .context = self,
                                      .bound = 2,
                                      .policy = self->uniform,
                                      .restart = amsa_tabular_restart(self->base.discount)});
  apply(self, sa, decay_at(self, sa->iteration));
  return self->base.sampler.samples;
}

AMSA_VECTORISED(static, clip, (int64_t count, double least, double most, double *x),
                (count, least, most, x)) {
  for (int64_t i = 0; i < count; i++) x[i] = x[i] < least ? least : x[i] > most ? most : x[i];
}

static void project(void *system, int level, double *x) {
  const amsa_robust_q *self = system;
  int64_t table = self->base.model->table;
  if (level == AMSA_ROBUST_Q) clip(table, self->values.least, self->values.most, x);
  if (level == AMSA_ROBUST_ETA) clip(table, self->values.least, self->highest_eta, x);
  if (level == AMSA_ROBUST_MOMENTS) clip(2 * table, 0, INFINITY, x);
}

static void default_steps(void *system, amsa_sa *sa) {
  const amsa_robust_q *self = system;
  double decay = decay_at(self, sa->iteration);
  bool exact = self->base.sampler.sampling.type->exact;
  sa->lambda = exact ? 1 : decay / 2;
  for (int i = 0; i < sa->levels; i++) {
    sa->level[i].step = decay * (1 << i) / (exact ? 8 : 32);
    sa->level[i].lookahead = 0;
  }
}

const amsa_operators amsa_robust_q_operators = {sample, project, default_steps, NULL};
