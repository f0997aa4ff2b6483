/* The exact metrics for a given entropy: each best response solves a Markov decision process. */
#include "systems/markov_game/zero_sum.h"

#include <float.h>

enum { LANES = AMSA_LANES, NOBODY = -1 };

/* Overwrites the players' entropies, which every iteration computes anew. */
static void find_entropies(amsa_player *player) {
  for (int64_t node = 0; node < player->view.space.nodes; node++) {
    const double *policy = player->solution + amsa_table_at(node, player->view.actions);
    double entropy = 0;
    for (int a = 0; a < player->view.actions; a++, policy += LANES)
      if (*policy > 0) entropy -= *policy * amsa_log(*policy);
    player->entropy[node] = entropy;
  }
}

/* own[action][lane] = a player's payoff against the other's policy, signed so that more is better.
 */
AMSA_INLINE void own_payoffs(const amsa_zero_sum *self, int me, int64_t tile,
                             const double *restrict next, double *restrict own) {
  int actions[2] = {self->player[0].view.actions, self->player[1].view.actions};
  const double *restrict other = self->player[!me].solution + tile * actions[!me] * LANES;
  const double *restrict reward = self->base.reward + tile * self->base.model->actions * LANES;
  double sign = me == 0 ? 1 : -1, discount = self->base.discount;
  memset(own, 0, (size_t)actions[me] * LANES * sizeof *own);
  for (int64_t a = 0, row = 0; a < actions[0]; a++)
    for (int64_t b = 0; b < actions[1]; b++, row += LANES) {
      int64_t mine = (me == 0 ? a : b) * LANES, theirs = (me == 0 ? b : a) * LANES;
      for (int l = 0; l < LANES; l++)
        own[mine + l] += sign * other[theirs + l] * (reward[row + l] + discount * next[row + l]);
    }
}

/* best = w log sum_a exp(own_a / w), which is the largest own_a at w = 0. */
AMSA_INLINE void soft_best(const amsa_model *view, int64_t tile, double w,
                           const double *restrict own, double *restrict best) {
  const double *barred = amsa_tile_barred(view, tile);
  amsa_tile_best(view->actions, barred, own, best);
  if (w == 0) return;
  double total[LANES] = {0};
  for (int64_t row = 0; row < (int64_t)view->actions * LANES; row += LANES)
    for (int l = 0; l < LANES; l++)
      total[l] += amsa_exp_inline((own[row + l] + (barred ? barred[row + l] : 0) - best[l]) / w);
  for (int l = 0; l < LANES; l++) best[l] += w * amsa_log_inline(total[l]);
}

/* A backup into self->iterate. `responder` is the player who deviates, or NOBODY. */
AMSA_VECTORISED(static, improve_tile,
                (amsa_zero_sum * self, int responder, double entropy, int64_t tile,
                 const double *shared),
                (self, responder, entropy, tile, shared)) {
  int me = responder == 1;
  const amsa_player *player = &self->player[me];
  double *next = self->tile, *own = next + (int64_t)self->base.model->actions * LANES, best[LANES];
  amsa_model_backup(self->base.model, tile, shared, next);
  own_payoffs(self, me, tile, next, own);
  int64_t first = tile * LANES;
  if (responder == NOBODY) {
    amsa_tile_average(player->view.actions, player->solution + first * player->view.actions, own,
                      best);
    for (int l = 0; l < LANES; l++) best[l] += entropy * player->entropy[first + l];
  } else {
    soft_best(&player->view, tile, entropy, own, best);
  }
  for (int l = 0; l < LANES; l++)
    self->iterate[first + l] =
        (me == 0 ? 1 : -1) * (best[l] - entropy * self->player[!me].entropy[first + l]);
}

/* Value iteration. Returns the mean of the values at the start, or NaN if it did not end. */
static double solve(amsa_zero_sum *self, int responder, double entropy, amsa_budget *budget,
                    double *value) {
  const amsa_space *space = &self->base.model->space;
  memset(value, 0, (size_t)space->nodes * sizeof(double));
  while (amsa_budget_spend(budget, space->comm)) {
    const double *shared = amsa_model_share(self->base.model, value, 0);
    for (int64_t tile = 0; tile < space->tiles; tile++)
      improve_tile(self, responder, entropy, tile, shared);
    amsa_space_clear_padding(space, 1, self->iterate);
    if (amsa_tabular_settle(&self->base, entropy, self->iterate, value))
      return amsa_space_dot(space, space->nodes, self->base.model->initial, value);
  }
  return NAN;
}

bool amsa_zero_sum_duality_gap(amsa_zero_sum *self, amsa_budget *budget, amsa_score *score) {
  size_t bytes = (size_t)self->base.model->space.nodes * sizeof(double);
  for (int i = 0; i < 2; i++) find_entropies(&self->player[i]);
  /* Each is found with the entropy, and then without. */
  const double entropy[] = {self->entropy, 0};
  double *value[] = {self->regularized_value, self->value}, *work = self->change;
  for (int i = 0; i < 2; i++) {
    double upper = solve(self, 0, entropy[i], budget, work);
    score->metric[i] = upper - solve(self, 1, entropy[i], budget, work);
  }
  for (int i = 0; i < 2; i++) {
    if (isnan(solve(self, NOBODY, entropy[i], budget, work))) return false;
    memcpy(value[i], work, bytes);
  }
  /* What amsa_tabular_settle lets pass in a step, over the whole play. */
  double horizon = 1 / (1 - self->base.discount);
  double size = fmax(-self->ordinary.low, self->ordinary.high) + self->entropy;
  score->rounding = 64 * DBL_EPSILON * size * horizon * horizon;
  return true;
}
