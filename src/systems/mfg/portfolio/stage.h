/* One of the methods between which the portfolio goes. Only one runs at a time. */
#ifndef AMSA_SYSTEMS_MFG_PORTFOLIO_STAGE_H
#define AMSA_SYSTEMS_MFG_PORTFOLIO_STAGE_H

#include "systems/mfg/portfolio/referee.h"

typedef struct amsa_stage {
  /* Optional. Whether it can take the game. */
  bool (*suits)(const amsa_game_instance *game);
  /* About what `open` allocates on a rank that holds so many nodes. */
  double (*bytes)(const amsa_game_instance *game, double nodes);
  /* The iterations within which it is expected to halve its exploitability. Rounds count from 0. */
  double (*patience)(const amsa_game_instance *game, double round);
  bool starts_afresh; /* it makes no use of the best policy */

  /* Local. Returns its `self`, and adds what a resume needs to the trial's state. A failure is left
   * in the arena. */
  void *(*open)(amsa_referee *referee, amsa_trial *trial);

  /* Collective. The referee has just scored, as its candidate, the policy to go on from. */
  void (*begin)(void *self);
  /* Collective. One iteration, or false if the stage can go no further. If the referee's budget is
   * interrupted, the state stays as it was. */
  bool (*iterate)(void *self);
  /* Optional. Whether that iteration made headway which the exploitability does not show yet. */
  bool (*has_advanced)(const void *self);
  /* Optional. The length of the coming step of mirror descent. */
  double (*step)(const void *self);
} amsa_stage;

extern const amsa_stage amsa_descent_stage, amsa_responses_stage, amsa_implicit_stage,
    amsa_oracle_stage, amsa_homotopy_stage;

#endif
