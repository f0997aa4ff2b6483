/* The natural-gradient operators for a given entropy. With y = r(s,a,b) + discount V(s') - V(s) and
 * H the entropy,
 *
 *   F_1(s,a) = -E_{b ~ phi}         [y - w log pi(a|s)  - w H(phi_s)]
 *   F_2(s,b) = +E_{a ~ pi}          [y + w log phi(b|s) + w H(pi_s)]
 *   F_3(s)   = -E_{a ~ pi, b ~ phi} [y + w H(pi_s) - w H(phi_s)]
 *
 * Agents estimate each expectation by importance weights, and divide by the visits that the entry
 * has in an average iteration plus g(t). That keeps the root, and bounds the effect of one visit.
 */
#include "systems/markov_game/zero_sum.h"

#include "base/elementary.h"
#include "model/policy.h"

enum { LANES = AMSA_LANES };

/* The logarithms come from the logits, since a probability may underflow. */
AMSA_VECTORISED(static, play, (amsa_player * player, const double *logits, int64_t tile),
                (player, logits, tile)) {
  int64_t size = (int64_t)player->view.actions * LANES, at = tile * size;
  const double *barred = amsa_tile_barred(&player->view, tile);
  const double *restrict uniform = player->uniform + at, *restrict logit = logits + at;
  double *restrict policy = player->policy + at, *restrict log_policy = player->log_policy + at;
  double *restrict exploring = player->exploring + at;
  double top[LANES], total[LANES] = {0}, log_total[LANES], entropy[LANES] = {0};
  amsa_tile_best(player->view.actions, barred, logit, top);
  for (int64_t row = 0; row < size; row += LANES)
    for (int l = 0; l < LANES; l++) {
      double below = logit[row + l] - top[l];
      log_policy[row + l] = below;
      policy[row + l] = amsa_exp_inline(barred ? below + barred[row + l] : below);
      total[l] += policy[row + l];
    }
  for (int l = 0; l < LANES; l++) log_total[l] = amsa_log_inline(total[l]), total[l] = 1 / total[l];
  for (int64_t row = 0; row < size; row += LANES)
    for (int l = 0; l < LANES; l++) {
      policy[row + l] *= total[l];
      log_policy[row + l] -= log_total[l];
      entropy[l] -= policy[row + l] * log_policy[row + l];
      exploring[row + l] = (policy[row + l] + uniform[row + l]) / 2;
    }
  memcpy(player->entropy + tile * LANES, entropy, sizeof entropy);
}

AMSA_VECTORISED(static, explore, (amsa_zero_sum * self, int64_t tile), (self, tile)) {
  int64_t size1 = (int64_t)self->player[0].view.actions * LANES;
  int64_t size2 = (int64_t)self->player[1].view.actions * LANES;
  const double *restrict first = self->player[0].exploring + tile * size1;
  const double *restrict second = self->player[1].exploring + tile * size2;
  double *restrict joint = self->joint + tile * self->base.model->actions * LANES;
  for (int64_t a = 0; a < size1; a += LANES)
    for (int64_t b = 0; b < size2; b += LANES, joint += LANES)
      for (int l = 0; l < LANES; l++) joint[l] = first[a + l] * second[b + l];
}

/* Adds up a tile's rows into the three levels' samples, and counts each state's visits. */
AMSA_INLINE void add_rows(const amsa_zero_sum *self, const amsa_level *level, int64_t tile,
                          bool agents, double *restrict visits) {
  const amsa_player *one = &self->player[0], *two = &self->player[1];
  int64_t size1 = (int64_t)one->view.actions * LANES, size2 = (int64_t)two->view.actions * LANES;
  int64_t row = tile * self->base.model->actions * LANES;
  double w = self->entropy, discount = self->base.discount;
  const double *restrict value = level[AMSA_ZERO_SUM_VALUE].point + tile * LANES;
  const double *restrict h1 = one->entropy + tile * LANES, *restrict h2 =
                                                               two->entropy + tile * LANES;
  const double *restrict weight = self->base.sampler.weight, *restrict next =
                                                                 self->base.sampler.mean;
  double *restrict f1 = level[0].sample, *restrict f2 = level[1].sample;
  double f3[LANES] = {0};
  for (int64_t a = tile * size1; a < (tile + 1) * size1; a += LANES)
    for (int64_t b = tile * size2; b < (tile + 1) * size2; b += LANES, row += LANES) {
      AMSA_INDEPENDENT
      for (int l = 0; l < LANES; l++) {
        double share = weight[row + l], pi = one->policy[a + l], phi = two->policy[b + l];
        visits[l] += share;
        if (agents) share /= share > 0 ? self->joint[row + l] : 1;
        double y = self->base.reward[row + l] + discount * next[row + l] - value[l];
        f1[a + l] -= share * phi * (y - w * (one->log_policy[a + l] + h2[l]));
        f2[b + l] += share * pi * (y + w * (two->log_policy[b + l] + h1[l]));
        f3[l] -= share * pi * phi * (y + w * (h1[l] - h2[l]));
      }
    }
  memcpy(level[AMSA_ZERO_SUM_VALUE].sample + tile * LANES, f3, sizeof f3);
}

AMSA_VECTORISED(static, expected_operators,
                (const amsa_zero_sum *self, const amsa_sa *sa, int64_t tile), (self, sa, tile)) {
  double rows[LANES] = {0};
  add_rows(self, sa->level, tile, false, rows);
}

AMSA_VECTORISED(static, sampled_operators,
                (amsa_zero_sum * self, const amsa_sa *sa, int64_t tile, double decay),
                (self, sa, tile, decay)) {
  double *restrict visits = self->visits + tile * LANES, rate[LANES];
  add_rows(self, sa->level, tile, true, visits);
  double *restrict f3 = sa->level[AMSA_ZERO_SUM_VALUE].sample + tile * LANES;
  double per_iteration = 1 / (double)(sa->iteration + 1);
  for (int l = 0; l < LANES; l++) {
    rate[l] = visits[l] * per_iteration;
    f3[l] /= rate[l] + decay;
  }
  for (int i = 0; i < 2; i++) {
    int64_t size = (int64_t)self->player[i].view.actions * LANES;
    const double *restrict chance = self->player[i].exploring + tile * size;
    double *restrict f = sa->level[i].sample + tile * size;
    for (int64_t row = 0; row < size; row += LANES)
      for (int l = 0; l < LANES; l++)
        f[row + l] *= chance[row + l] / (rate[l] * chance[row + l] + decay);
  }
}

void amsa_zero_sum_play(amsa_zero_sum *self, const amsa_sa *sa) {
  for (int64_t tile = 0; tile < self->base.model->space.tiles; tile++) {
    for (int i = 0; i < 2; i++) play(&self->player[i], sa->level[i].point, tile);
    if (self->visits) explore(self, tile);
  }
  amsa_sampler_backup(&self->base.sampler,
                      &(amsa_request){.iteration = sa->iteration,
                                      .value = sa->level[AMSA_ZERO_SUM_VALUE].point,
                                      .policy = self->joint,
                                      .restart = amsa_tabular_restart(self->base.discount)});
}

double amsa_zero_sum_sample(void *system, amsa_sa *sa) {
  amsa_zero_sum *self = system;
  amsa_zero_sum_play(self, sa);
  double decay = amsa_zero_sum_decay(self, sa);
  for (int64_t tile = 0; tile < self->base.model->space.tiles; tile++) {
    if (self->visits)
      sampled_operators(self, sa, tile, decay);
    else
      expected_operators(self, sa, tile);
  }
  return self->base.sampler.samples;
}
