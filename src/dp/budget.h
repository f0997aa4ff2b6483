/* A limit on the passes over the model that scoring one iterate may take. */
#ifndef AMSA_DP_BUDGET_H
#define AMSA_DP_BUDGET_H

#include "model/game.h"
#include "parallel/comm.h"

typedef struct amsa_budget {
  int64_t passes; /* left; 0 from the start means that nothing is to be computed */
  /* Optional and local: whether the user wants the run to stop now. */
  bool (*should_stop)(void *context);
  void *context;
  bool interrupted;    /* should_stop said so on some rank of the communicator */
  const char *failure; /* why a solve failed although passes were left, for the user; or NULL */
  double samples;      /* that the score of a simulator is to draw */
} amsa_budget;

/* About twenty seconds of one core. On a large game the default is longer, so as to suffice for a
 * wide grid. `info` may be NULL. */
int64_t amsa_budget_default(const amsa_game_info *info);
int64_t amsa_budget_brief(const amsa_game_info *info);

/* Collective. Takes one pass; false if none is left or the run is to stop. */
bool amsa_budget_spend(amsa_budget *budget, const amsa_comm *comm);

#endif
