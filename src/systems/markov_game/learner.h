/* What the two learners share. Both are method=amsa: one with an entropy, and one without. */
#ifndef AMSA_SYSTEMS_MARKOV_GAME_LEARNER_H
#define AMSA_SYSTEMS_MARKOV_GAME_LEARNER_H

#include "systems/markov_game/zero_sum.h"

/* A player's tables as played. */
typedef struct amsa_play {
  double *policy, *log_policy, *uniform;
  double *exploring; /* what agents play: half policy, half uniform */
} amsa_play;

typedef struct amsa_zero_sum_learner {
  amsa_zero_sum game;
  amsa_sampler sampler;
  amsa_play play[2];
  double *visits; /* agents alone, saved: how often each state was sampled */
} amsa_zero_sum_learner;

/* As in amsa_method, for a learner that takes an entropy or none, and has so many more tables. */
int amsa_zero_sum_learner_check(const amsa_problem *problem, bool entropy, amsa_error *error);
int64_t amsa_zero_sum_learner_iterations(const amsa_problem *problem);
double amsa_zero_sum_learner_bytes(const amsa_problem *problem, int ranks, int tables);

/* As amsa_tabular_create, for an amsa_zero_sum_learner. */
int amsa_zero_sum_learner_create(amsa_trial *trial, size_t size, amsa_error *error);

/* Collective. Sets the players' policies from the levels' points, and samples the values. */
void amsa_zero_sum_play(amsa_zero_sum_learner *self, const amsa_sa *sa);

#endif
