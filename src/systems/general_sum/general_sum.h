/* General-sum Markov games of N players: each maximises an own discounted sum of rewards.
 *
 *   system.c                  what every trial holds
 *   certificate.c             each player's gain from a best response, and its yardstick
 *   planner.c                 what the methods with a model share
 *   induction.c               finite games and those of one state, by stage_solver.c
 *   homotopy.c                stationary games, by sweeps.c, focus.c and equations.c
 *   certainty_equivalence.c   those methods on the tallies of samples
 *
 * The levels are the players' policies. Functions are collective unless they take a node. */
#ifndef AMSA_SYSTEMS_GENERAL_SUM_GENERAL_SUM_H
#define AMSA_SYSTEMS_GENERAL_SUM_GENERAL_SUM_H

#include "dp/chain.h"
#include "systems/general_sum/stage_game.h"
#include "systems/simulator_score.h"

typedef struct amsa_general_player {
  amsa_model view; /* of model/players.h */
  double discount;
  amsa_clip all, ordinary; /* the range of the rewards, and that without huge penalties */
  amsa_clip modest;        /* for the yardstick: also without huge bonuses that would hide some */
  double *response;        /* the best one, in all layers, as the certificate leaves it */
} amsa_general_player;

typedef struct amsa_general_sum {
  amsa_trial *trial;
  amsa_model *model;
  amsa_profiles profiles;
  amsa_general_player *player;
  double *uniform; /* [state][action]: over the legal ones */

  double *policy[AMSA_MAX_PLAYERS], *value; /* the solution's; the second is [time][player][node] */
  double *returns;                          /* [player]: the values from the initial distribution */

  /* For the certificate. */
  const amsa_general_player *given; /* if set, these players' responses are scored, not the best */
  amsa_chain chain;
  double *joint, *others, *advantage;   /* two tables, and a player's */
  double *gain, *source, *noise, *tile; /* three vectors, and room for two tiles */
} amsa_general_sum;

/* Rewards are taken from this point, which saves their values digits. */
static inline double amsa_player_middle(const amsa_general_player *player) {
  return player->ordinary.low / 2 + player->ordinary.high / 2;
}

static inline double amsa_clip_width(const amsa_clip *clip) {
  return clip->high - clip->low + (clip->terminal_high - clip->terminal_low);
}

/* What a reward of 1 at each of the steps from `time` on is worth. */
static inline double amsa_player_span(const amsa_general_sum *self, int64_t player, int64_t time) {
  double discount = self->player[player].discount, left = (double)(self->model->layers - time);
  if (!self->model->info->horizon) return 1 / (1 - discount);
  return discount == 1 ? left : (1 - amsa_pow(discount, left)) / (1 - discount);
}

/* ---- system.c ---- */

/* With failures agreed. Sets trial->self to `size` zeroed bytes that begin with the game. */
int amsa_general_sum_create(amsa_trial *trial, size_t size, amsa_error *error);
/* The numbers that this takes for each state. */
double amsa_general_sum_numbers(const amsa_game_info *info);

/* As in amsa_method. */
int amsa_general_sum_start(amsa_trial *trial, amsa_error *error);
int amsa_general_sum_adopt_policy(amsa_trial *trial, amsa_error *error);
void amsa_general_sum_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score);

/* Between a table for each player and a node's list of all actions. */
void amsa_general_sum_get(const amsa_general_sum *self, double *const *tables, int64_t time,
                          int64_t node, double *list);
void amsa_general_sum_put(const amsa_general_sum *self, const double *list, int64_t time,
                          int64_t node, double *const *tables);
void amsa_general_sum_copy(const amsa_general_sum *self, double *const *from, double *const *to);

/* The word for a node's random numbers in one of a trial's draws. Draw 0 is its prior. */
uint64_t amsa_general_sum_word(const amsa_general_sum *self, int64_t draw, int64_t node);

/* Whether the levels are other than the trial's prior. */
bool amsa_general_sum_is_warm(const amsa_general_sum *self);

/* ---- certificate.c ---- */

typedef struct amsa_certificate {
  double exploitability, largest_gap; /* NaN if the budget ran out */
  double rounding;                    /* of the second */
  bool exact; /* each player's gaps are nothing beside their own ordinary rewards */
} amsa_certificate;

/* Of the solution's policies. It fills in their values. */
amsa_certificate amsa_certify(amsa_general_sum *self, amsa_budget *budget);

double amsa_general_sum_yardstick(amsa_trial *trial, amsa_budget *budget);
extern const amsa_response_calls amsa_general_sum_responses;

#endif
