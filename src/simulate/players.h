/* The N-player game: every population has N players, and the mean field is their own histogram.
 *
 * A step is choose, pay, move. Its cost grows with the players and the rows that they occupy, and
 * with the size of the game only through its aggregates. Everything here is local. */
#ifndef AMSA_SIMULATE_PLAYERS_H
#define AMSA_SIMULATE_PLAYERS_H

#include "simulate/limit.h"

/* The players who take one action in one state. */
typedef struct amsa_group {
  uint32_t node;
  int action;
  int32_t count, end; /* they are members[end - count .. end) while they move */
  double reward;
} amsa_group;

typedef struct amsa_players {
  const amsa_limit *limit;
  int64_t each, all; /* player i of population p is p * each + i */
  uint64_t action_stream, move_stream;
  int64_t deviator; /* the player who takes the best response, or -1 */

  uint32_t *node; /* [player] */
  int32_t *group_of, *members;
  uint64_t *words;

  /* Of the current step, after `choose`. */
  int64_t step, groups, places;
  amsa_group *group;
  uint32_t *place;   /* the nodes that hold a player */
  int32_t *group_at; /* a table: 1 + the row's group, or 0 */
  amsa_crowd crowd;
  double *density, *aggregates;
  double
      *shares; /* a table: the policy that the players' actions amount to, if aggregates read it */
  double *rewards, *terminal; /* room for one node's rewards, and for a vector */
} amsa_players;

int amsa_players_open(amsa_players *players, const amsa_limit *limit, int64_t each,
                      amsa_arena *arena, amsa_error *error);

double amsa_players_bytes(const amsa_game_info *info, int64_t each);

/* A player's random numbers depend on the seed, the episode and the step alone, so that an episode
 * can be played again with a deviator and nothing else changed. */
void amsa_players_start(amsa_players *players, uint64_t seed, int64_t episode, int64_t deviator);

/* Draws the actions and forms the crowd. At the horizon the last step's policy stands in. */
void amsa_players_choose(amsa_players *players, int64_t step);
/* Sets each group's reward; at the horizon, to the terminal one. */
void amsa_players_pay(amsa_players *players);
void amsa_players_move(amsa_players *players);

#endif
