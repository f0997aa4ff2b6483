/* Playing a mean-field policy in the N-player game, with episodes spread over the ranks. */
#ifndef AMSA_SIMULATE_SIMULATE_H
#define AMSA_SIMULATE_SIMULATE_H

#include "base/interval.h"
#include "model/flow.h"

#include <amsa/amsa.h>

/* ---- A policy's mean-field limit: what the N-player game is compared with, and what a deviating
 * player responds to. The model is a whole replica, so all this is local. ---- */

typedef struct amsa_limit {
  amsa_model *model;
  double *policy; /* the caller fills it */
  amsa_flow flow; /* for a simulator, the caller fills the densities with an estimate */

  double earned, exploitability, settled_gap; /* NaN if they were not found */
  const char *missing;                        /* why there is no best response, or NULL */
  double *value; /* the best response's; a finite horizon adds a last layer */
  double *luck;  /* its Q(s,a), less the mean of Q(s,.) under the policy */

  /* Running sums to draw from. */
  double *start;             /* [population][state] */
  double *choice, *response; /* [layer][node][action]: the policy and the best response */
} amsa_limit;

int amsa_limit_open(amsa_limit *limit, amsa_model *model, amsa_arena *arena, amsa_error *error);

/* About what that and amsa_limit_complete take. */
double amsa_limit_bytes(const amsa_game_instance *game);

/* Derives the rest, in about `passes` passes over the model. */
int amsa_limit_complete(amsa_limit *limit, int64_t passes, amsa_error *error);

/* The layer that applies at a step of an episode. */
static inline int64_t amsa_limit_layer(const amsa_limit *limit, int64_t step) {
  return limit->model->info->horizon ? step : 0;
}

/* Where a node's action is in one layer of a table. */
static inline int64_t amsa_limit_row(const amsa_limit *limit, int64_t node, int action) {
  return amsa_table_at(node, limit->model->actions) + (int64_t)action * AMSA_LANES;
}

/* ---- The N-player game: every population has N players, and the mean field is their histogram.
 * A step is choose, pay, move. Its cost grows with the players and the rows that they occupy, and
 * with the size of the game only through its aggregates. All this is local. ---- */

/* The players who take one action in one state. */
typedef struct amsa_cohort {
  uint32_t node;
  int action;
  int32_t count, end; /* they are members[end - count .. end) while they move */
  double reward;
} amsa_cohort;

typedef struct amsa_players {
  const amsa_limit *limit;
  int64_t each, all; /* player i of population p is p * each + i */
  uint64_t action_stream, move_stream;
  int64_t deviator; /* the player who takes the best response, or -1 */

  uint32_t *node; /* [player] */
  int32_t *cohort_of, *members;
  uint64_t *words;

  /* Of the current step, after `choose`. */
  int64_t step, cohorts, places;
  amsa_cohort *cohort;
  uint32_t *place;    /* the nodes that hold a player */
  int32_t *cohort_at; /* a table: 1 + the row's cohort, or 0 */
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
/* Sets each cohort's reward; at the horizon, to the terminal one. */
void amsa_players_pay(amsa_players *players);
void amsa_players_move(amsa_players *players);

/* ---- Episodes ---- */

typedef struct amsa_simulation_settings {
  int64_t players, episodes, steps, seed, trajectories;
} amsa_simulation_settings;

/* Local. Checks the settings against the game, and fills in what was left out. Trajectories are
 * kept only if they are to be saved. */
int amsa_simulation_resolve(amsa_simulation_settings *settings, const amsa_game_info *info,
                            bool saved, amsa_error *error);

/* About what this rank allocates for its players and their record. */
double amsa_simulation_bytes(const amsa_simulation_settings *settings, const amsa_game_info *info,
                             const amsa_comm *comm);

typedef struct amsa_simulation {
  amsa_simulation_settings settings;
  const amsa_comm *comm;
  int populations;
  amsa_players players;
  int64_t first, count;          /* the episodes that this rank plays */
  double *sample[AMSA_MEASURES]; /* [episode][population] */
  uint32_t *states, *actions;    /* [episode][step][population][player], of the first players */
  double *rewards;
  amsa_arrays record; /* all of these; in the end the first rank holds every episode */
} amsa_simulation;

/* Collective. Plays all episodes; every rank of the communicator has its own complete limit. */
int amsa_simulate(amsa_simulation *simulation, const amsa_simulation_settings *settings,
                  const amsa_limit *limit, const amsa_comm *comm, amsa_arena *arena,
                  amsa_error *error);

/* Collective. The measures over the episodes, for one population or with -1 for all. */
amsa_measures amsa_simulation_measures(const amsa_simulation *simulation, int population);

/* ---- What match.h shares. All but the last are local. ---- */

int amsa_simulation_resolve_steps(amsa_simulation_settings *settings, const amsa_game_info *info,
                                  amsa_error *error);
void amsa_simulation_open(amsa_simulation *simulation, const amsa_simulation_settings *settings,
                          const amsa_comm *comm, int populations);
/* Adds an array whose first axis is the episode to the record. A failure is left in the arena. */
void *amsa_simulation_add(amsa_simulation *simulation, const char *name, amsa_element element,
                          amsa_array shape, amsa_arena *arena);
/* Brings all episodes to the first rank. */
void amsa_simulation_collect(const amsa_simulation *simulation);

#endif
