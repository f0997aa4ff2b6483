/* Playing a mean-field policy in the N-player game, with episodes spread over the ranks.
 * docs/simulate.md defines what is measured. */
#ifndef AMSA_SIMULATE_SIMULATE_H
#define AMSA_SIMULATE_SIMULATE_H

#include "base/interval.h"
#include "simulate/players.h"

typedef struct amsa_simulation_settings {
  int64_t players, episodes, steps, seed, trajectories;
} amsa_simulation_settings;

extern const amsa_option amsa_simulation_options[];

/* Local. Checks the settings against the game, and fills in what was left out. Trajectories are
 * kept only if they are to be saved. */
int amsa_simulation_resolve(amsa_simulation_settings *settings, const amsa_game_info *info,
                            bool saved, amsa_error *error);

/* About what this rank allocates for its players and their record. */
double amsa_simulation_bytes(const amsa_simulation_settings *settings, const amsa_game_info *info,
                             const amsa_comm *comm);

typedef enum { AMSA_PLAYERS_RETURN, AMSA_DISTANCE, AMSA_GAIN, AMSA_MEASURES } amsa_measure;
extern const char *const amsa_measure_names[AMSA_MEASURES];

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

/* Local. Fills the samples and trajectories of one of this rank's episodes, counted from 0. */
void amsa_simulate_episode(amsa_simulation *simulation, int64_t episode);

/* On the first rank. A measure over the episodes, for one population; or with -1 for all, as the
 * mean of their distances and the sum of their returns or gains. */
amsa_moments amsa_simulation_moments(const amsa_simulation *simulation, amsa_measure measure,
                                     int population);

#endif
