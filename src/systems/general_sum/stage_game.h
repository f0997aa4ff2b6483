/* One state's game in normal form, and the equations of its equilibria.
 *
 * The unknowns are a number y for each action of each player, and then each player's value W. A
 * probability pi and a loss z follow from y = pi - z and a smoothing, whose weight is u^2:
 *
 *   barrier   pi (z + u^2) = u^2 prior
 *   logit     z = -u^2 log(pi / prior)
 *   u = 0     pi = max(y, 0), z = max(-y, 0): the signs of y are the support
 *
 * The equations are  E[payoff | action] + z = W  for each action, and  sum pi = 1  for each player.
 * At u = 1 with payoffs of 0 their root is the prior, and at u = 0 a Nash equilibrium. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_STAGE_GAME_H
#define AMSA_SYSTEMS_GENERAL_SUM_STAGE_GAME_H

#include "base/arena.h"
#include "model/game.h"

/* All players' actions stand in one list. A profile is a joint action, and payoffs are
 * [profile][player]. */
typedef struct amsa_profiles {
  int64_t players, actions, count;
  int64_t unknowns;                    /* actions + players */
  int64_t first[AMSA_MAX_PLAYERS + 1]; /* of each player's actions in the list, and its end */
  int64_t stride[AMSA_MAX_PLAYERS];    /* between profiles that differ by one in that action */
  int32_t *owner;                      /* [action] */
  int32_t *part;                       /* [profile][player]: a place in the list */
} amsa_profiles;

/* A failure is left in the arena. */
void amsa_profiles_open(amsa_profiles *self, const amsa_game_info *info, amsa_arena *arena);

/* Clips weights at 0, and scales each player's to a sum of 1. Those of a player who has none become
 * `otherwise`. */
void amsa_profiles_normalise(const amsa_profiles *self, const double *otherwise, double *policy);

/* A random policy over the actions that `legal` has. At a spread of 1 it is uniform on the simplex.
 */
void amsa_profiles_draw(const amsa_profiles *self, const double *legal, double spread,
                        uint64_t word, double *policy);

/* mean[action]: its player's payoff against the others' policies. */
void amsa_profiles_expect(const amsa_profiles *self, const double *payoff, const double *policy,
                          double *mean);

/* value[player], from those means. */
void amsa_profiles_average(const amsa_profiles *self, const double *mean, const double *policy,
                           double *value);

/* others[player]: the chance that all the other players take their parts of a profile. */
static inline void amsa_profile_chances(int64_t players, const int32_t *part, const double *policy,
                                        double *others) {
  double before = 1, after = 1;
  for (int64_t i = 0; i < players; i++) others[i] = before, before *= policy[part[i]];
  for (int64_t i = players - 1; i >= 0; i--) others[i] *= after, after *= policy[part[i]];
}

typedef enum { AMSA_BARRIER, AMSA_LOGIT } amsa_smoothing;

/* In a prior, 0 keeps an action out of the support, and this keeps it in, whatever its y. */
#define AMSA_HELD (-1.0)

/* On the diagonal of Newton's matrix near u = 0, which ties and unequal supports make singular. */
#define AMSA_RIDGE 1e-8

typedef struct amsa_stage_game {
  const double *payoff, *slope; /* and its derivative in u, or NULL for none */
  const double *prior;
  amsa_smoothing smoothing;
  double u;
  double ridge; /* taken off the derivative of each action's equation in its own probability */
} amsa_stage_game;

/* What the equations give at a point. */
typedef struct amsa_stage_terms {
  double *policy, *residual;
  double *by_u, *matrix; /* the derivatives in u and in the unknowns */
  int64_t stride;        /* of the matrix's rows */
} amsa_stage_terms;

void amsa_stage_game_policy(const amsa_profiles *profiles, const amsa_stage_game *game,
                            const double *x, double *policy);
void amsa_stage_game_evaluate(const amsa_profiles *profiles, const amsa_stage_game *game,
                              const double *x, const amsa_stage_terms *terms);

/* The root at u = 1. */
void amsa_stage_game_origin(const amsa_profiles *profiles, const double *prior,
                            amsa_smoothing smoothing, double *x);

/* The point at u = 0 that stands for a policy whose actions have these means. */
void amsa_stage_game_guess(const amsa_profiles *profiles, const double *legal, const double *mean,
                           const double *policy, double *x);

#endif
