/* The exact metrics for a given entropy: each best response solves a Markov decision process. */
#include "systems/markov_game/zero_sum.h"

#include "base/elementary.h"
#include "model/policy.h"

#include <float.h>

enum { LANES = AMSA_LANES, NOBODY = -1 };

typedef struct {
  int responder;  /* the player who deviates, or NOBODY */
  double entropy; /* its weight */
} contest;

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

AMSA_VECTORISED(static, improve_tile,
                (amsa_zero_sum * self, contest game, int64_t tile, const double *shared),
                (self, game, tile, shared)) {
  int me = game.responder == 1;
  const amsa_player *player = &self->player[me];
  double *next = self->tile, *own = next + (int64_t)self->base.model->actions * LANES, best[LANES];
  amsa_model_backup(self->base.model, tile, shared, next);
  own_payoffs(self, me, tile, next, own);
  int64_t first = tile * LANES;
  if (game.responder == NOBODY) {
    amsa_tile_average(player->view.actions, player->solution + first * player->view.actions, own,
                      best);
    for (int l = 0; l < LANES; l++) best[l] += game.entropy * player->entropy[first + l];
  } else {
    soft_best(&player->view, tile, game.entropy, own, best);
  }
  for (int l = 0; l < LANES; l++) {
    double value =
        (me == 0 ? 1 : -1) * (best[l] - game.entropy * self->player[!me].entropy[first + l]);
    self->change[first + l] = value - self->iterate[first + l];
    self->iterate[first + l] = value;
  }
}

/* Value iteration into self->iterate. Returns its mean at the start, or NaN if it did not end. */
static double solve(amsa_trial *trial, contest game, amsa_budget *budget, amsa_score *score) {
  amsa_zero_sum *self = trial->self;
  const amsa_space *space = &self->base.model->space;
  memset(self->iterate, 0, (size_t)space->nodes * sizeof(double));
  while (amsa_tabular_spend(trial, budget, score)) {
    const double *shared = amsa_model_share(self->base.model, self->iterate, 0);
    for (int64_t tile = 0; tile < space->tiles; tile++) improve_tile(self, game, tile, shared);
    amsa_space_clear_padding(space, 1, self->iterate);
    if (amsa_tabular_settle(&self->base, game.entropy, self->change, self->iterate))
      return amsa_space_dot(space, space->nodes, self->base.model->initial, self->iterate);
  }
  return NAN;
}

static double gap(amsa_trial *trial, double entropy, amsa_budget *budget, amsa_score *score) {
  double upper = solve(trial, (contest){0, entropy}, budget, score);
  double lower = solve(trial, (contest){1, entropy}, budget, score);
  return upper - lower;
}

void amsa_zero_sum_measure_regularized(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_zero_sum *self = trial->self;
  size_t bytes = (size_t)self->base.model->space.nodes * sizeof(double);
  score->estimated = true;
  if (!amsa_tabular_can_score(trial, budget, score)) return;
  for (int i = 0; i < 2; i++) find_entropies(&self->player[i]);
  score->metric[0] = gap(trial, self->entropy, budget, score);
  score->metric[1] = gap(trial, 0, budget, score);
  if (isnan(solve(trial, (contest){NOBODY, self->entropy}, budget, score))) return;
  memcpy(self->regularized_value, self->iterate, bytes);
  if (isnan(solve(trial, (contest){NOBODY, 0}, budget, score))) return;
  memcpy(self->value, self->iterate, bytes);
  score->estimated = false;
  /* What amsa_tabular_settle lets pass in a step, over the whole play. */
  double horizon = 1 / (1 - self->base.discount);
  double size = fmax(-self->ordinary.low, self->ordinary.high) + self->entropy;
  score->rounding = 64 * DBL_EPSILON * size * horizon * horizon;
}
