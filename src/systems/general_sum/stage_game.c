#include "systems/general_sum/stage_game.h"

#include "base/elementary.h"

void amsa_profiles_open(amsa_profiles *self, const amsa_game_info *info, amsa_arena *arena) {
  int players = info->players;
  *self = (amsa_profiles){.players = players, .count = amsa_game_width(info)};
  for (int i = 0; i < players; i++) {
    self->first[i + 1] = self->first[i] + info->player_actions[i];
    self->stride[i] = (i ? self->stride[i - 1] : self->count) / info->player_actions[i];
  }
  self->actions = self->first[players];
  self->unknowns = self->actions + players;
  self->owner = AMSA_NEW(arena, int32_t, self->actions);
  self->part = AMSA_NEW(arena, int32_t, self->count * players);
  for (int i = 0; self->owner && self->part && i < players; i++) {
    for (int64_t a = self->first[i]; a < self->first[i + 1]; a++) self->owner[a] = i;
    for (int64_t j = 0; j < self->count; j++)
      self->part[j * players + i] =
          (int32_t)(self->first[i] + j / self->stride[i] % info->player_actions[i]);
  }
}

void amsa_profiles_normalise(const amsa_profiles *self, const double *otherwise, double *policy) {
  for (int64_t i = 0; i < self->players; i++) {
    double total = 0;
    for (int64_t a = self->first[i]; a < self->first[i + 1]; a++)
      total += policy[a] = policy[a] > 0 && otherwise[a] > 0 ? policy[a] : 0;
    for (int64_t a = self->first[i]; a < self->first[i + 1]; a++)
      policy[a] = total > 0 && total < INFINITY ? policy[a] / total : otherwise[a];
  }
}

void amsa_profiles_draw(const amsa_profiles *self, const double *legal, double spread,
                        uint64_t word, double *policy) {
  for (int64_t a = 0; a < self->actions; a++)
    policy[a] = 1e-3 + amsa_pow(-amsa_log(1 - amsa_random_uniform(&word)), spread);
  amsa_profiles_normalise(self, legal, policy);
}

/* Loops over two or three players are worth unrolling. */
#define FOR_ANY_PLAYERS(function, players, ...) \
  ((players) == 2   ? function(2, __VA_ARGS__)  \
   : (players) == 3 ? function(3, __VA_ARGS__)  \
                    : function(players, __VA_ARGS__))

AMSA_INLINE void expect(int64_t players, const amsa_profiles *self, const double *payoff,
                        const double *policy, double *restrict mean) {
  double others[AMSA_MAX_PLAYERS];
  for (int64_t at = 0; at < self->count * players; at += players) {
    const int32_t *part = self->part + at;
    amsa_profile_chances(players, part, policy, others);
    for (int64_t i = 0; i < players; i++) mean[part[i]] += others[i] * payoff[at + i];
  }
}

void amsa_profiles_expect(const amsa_profiles *self, const double *payoff, const double *policy,
                          double *mean) {
  memset(mean, 0, (size_t)self->actions * sizeof *mean);
  FOR_ANY_PLAYERS(expect, self->players, self, payoff, policy, mean);
}

void amsa_profiles_average(const amsa_profiles *self, const double *mean, const double *policy,
                           double *value) {
  memset(value, 0, (size_t)self->players * sizeof *value);
  for (int64_t a = 0; a < self->actions; a++) value[self->owner[a]] += policy[a] * mean[a];
}

/* ---- From y to pi and z ---- */

typedef struct {
  double chance, loss;
  double chance_by_y; /* that of the loss is 1 less */
  double chance_by_u, loss_by_u;
} action_terms;

static action_terms with_barrier(double y, double prior, double u) {
  double weight = u * u, product = weight * prior, root = sqrt(y * y + 4 * product);
  double larger = (fabs(y) + root) / 2, smaller = product / larger, by_u = 2 * u * prior / root;
  double chance = y > 0 ? larger : smaller, loss = y > 0 ? smaller : larger;
  return (action_terms){chance, loss - weight, chance / root, by_u, by_u - 2 * u};
}

/* With pi = u^2 exp(l), Newton's method solves exp(l) + l = y / u^2 + log(prior / u^2). */
static action_terms with_logit(double y, double prior, double u) {
  double weight = u * u, level = amsa_log_inline(prior / weight), goal = y / weight + level;
  double l = goal > 1 ? amsa_log_inline(goal) : goal, step = 1;
  for (int steps = 0; steps < 30 && fabs(step) > 1e-8; steps++) {
    double power = amsa_exp_inline(l);
    l -= step = (power + l - goal) / (power + 1);
  }
  double chance = weight * amsa_exp_inline(l), loss = weight * (level - l);
  double by_y = chance / (chance + weight), by_u = 2 * loss * by_y / u;
  return (action_terms){chance, loss, by_y, by_u, by_u};
}

static action_terms terms_of(const amsa_stage_game *game, double y, double prior) {
  if (prior > 0 && game->u > 0)
    return game->smoothing == AMSA_LOGIT ? with_logit(y, prior, game->u)
                                         : with_barrier(y, prior, game->u);
  bool played = prior == AMSA_HELD || (prior > 0 && y > 0);
  return played ? (action_terms){.chance = y, .chance_by_y = 1} : (action_terms){.loss = -y};
}

void amsa_stage_game_policy(const amsa_profiles *profiles, const amsa_stage_game *game,
                            const double *x, double *policy) {
  for (int64_t a = 0; a < profiles->actions; a++)
    policy[a] = terms_of(game, x[a], game->prior[a]).chance;
}

/* ---- The equations ---- */

/* Adds the expectations, and their derivatives in the other players' probabilities. W is taken off
 * inside them, so that policies whose sums are not yet 1 do not scale the values' level. */
AMSA_INLINE void add_payoffs(int64_t players, const amsa_profiles *profiles,
                             const amsa_stage_game *game, const double *value,
                             const amsa_stage_terms *terms) {
  const double *policy = terms->policy;
  double *restrict residual = terms->residual, *restrict matrix = terms->matrix;
  double chance[AMSA_MAX_PLAYERS], after[AMSA_MAX_PLAYERS], excess[AMSA_MAX_PLAYERS];
  for (int64_t at = 0; at < profiles->count * players; at += players) {
    const int32_t *part = profiles->part + at;
    double before = 1;
    for (int64_t i = players - 1; i >= 0; i--) {
      chance[i] = policy[part[i]];
      after[i] = i + 1 < players ? after[i + 1] * chance[i + 1] : 1;
      excess[i] = game->payoff[at + i] - value[i];
    }
    for (int64_t i = 0; i < players && before != 0; before *= chance[i++]) {
      residual[part[i]] += before * after[i] * excess[i];
      if (game->slope) terms->by_u[part[i]] += before * after[i] * game->slope[at + i];
      double between = before;
      for (int64_t k = i + 1; k < players; between *= chance[k++]) {
        matrix[part[i] * terms->stride + part[k]] += between * after[k] * excess[i];
        matrix[part[k] * terms->stride + part[i]] += between * after[k] * excess[k];
      }
    }
  }
}

void amsa_stage_game_evaluate(const amsa_profiles *profiles, const amsa_stage_game *game,
                              const double *x, const amsa_stage_terms *terms) {
  int64_t actions = profiles->actions, players = profiles->players, stride = terms->stride;
  double by_y[actions], by_u[actions], *sums = terms->residual + actions;
  memset(terms->matrix, 0, (size_t)(profiles->unknowns * stride) * sizeof(double));
  for (int64_t i = 0; i < players; i++) sums[i] = terms->by_u[actions + i] = 0;
  for (int64_t a = 0; a < actions; a++) {
    action_terms own = terms_of(game, x[a], game->prior[a]);
    int64_t owner = profiles->owner[a];
    sums[owner] += terms->policy[a] = own.chance;
    terms->by_u[actions + owner] += by_u[a] = own.chance_by_u;
    terms->matrix[(actions + owner) * stride + a] = by_y[a] = own.chance_by_y;
    terms->residual[a] = own.loss;
    terms->by_u[a] = own.loss_by_u;
  }
  FOR_ANY_PLAYERS(add_payoffs, players, profiles, game, x + actions, terms);
  for (int64_t a = 0; a < actions; a++) {
    double *row = terms->matrix + a * stride, others = 1;
    for (int64_t b = 0; b < actions; b++) {
      terms->by_u[a] += row[b] * by_u[b];
      row[b] *= by_y[b];
    }
    for (int64_t i = 0; i < players; i++) others *= i == profiles->owner[a] ? 1 : sums[i];
    row[a] = by_y[a] - 1 - game->ridge * by_y[a];
    row[actions + profiles->owner[a]] = -others;
  }
  for (int64_t i = 0; i < players; i++) sums[i] -= 1;
}

void amsa_stage_game_origin(const amsa_profiles *profiles, const double *prior,
                            amsa_smoothing smoothing, double *x) {
  for (int64_t a = 0; a < profiles->unknowns; a++)
    x[a] = a < profiles->actions && prior[a] > 0 ? prior[a] - (smoothing == AMSA_BARRIER) : 0;
}

void amsa_stage_game_guess(const amsa_profiles *profiles, const double *legal, const double *mean,
                           const double *policy, double *x) {
  double *best = x + profiles->actions;
  for (int64_t i = 0; i < profiles->players; i++) best[i] = -INFINITY;
  for (int64_t a = 0; a < profiles->actions; a++)
    if (legal[a] > 0 && mean[a] > best[profiles->owner[a]]) best[profiles->owner[a]] = mean[a];
  for (int64_t a = 0; a < profiles->actions; a++)
    x[a] = policy[a] - (best[profiles->owner[a]] - mean[a]);
}
