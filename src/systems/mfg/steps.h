/* The mfg system's automatic steps (docs/steps.md). The mean field and the value follow schedules
 * that depend on how many samples a state gets; the policy is paced by sa/step_control.h. */
#ifndef AMSA_SYSTEMS_MFG_STEPS_H
#define AMSA_SYSTEMS_MFG_STEPS_H

#include "solver/trial.h"
#include "systems/mfg/measurements.h"

typedef struct amsa_mfg_steps {
  amsa_measurements measurements;
  double entropy;
  bool vanilla;
  bool controlled;  /* the user gave no policy step */
  bool watchful;    /* measuring the operator needs no communication */
  double per_state; /* samples in an iteration; infinite if exact */
  double coverage;

  /* All doubles, saved as one list. */
  struct {
    double seen, window_start, window_end; /* iterations */
    double squares, measured;              /* of the policy's operator, in this window */
    double relaxation[2], relaxation_seen;
    double density_step, value_step, lambda;
    amsa_step_control control;
  } state;
  double *mark, *move; /* the logits when the last epoch ended, and their move in it */
} amsa_mfg_steps;

/* Local. Call it once the sampler is open; A-MSA's levels are the policy, the mean field and
 * the value. A failure is left in the trial's arena. */
void amsa_mfg_steps_open(amsa_mfg_steps *steps, amsa_trial *trial,
                         const amsa_measurements *measurements);

/* How many tables of the policy's size that allocates. */
int amsa_mfg_steps_tables(const amsa_problem *problem);

/* A-MSA's `default_steps` and `observe`. */
void amsa_mfg_steps_set(const amsa_mfg_steps *steps, amsa_sa *sa);
void amsa_mfg_steps_observe(amsa_mfg_steps *steps, const amsa_sa *sa);

#endif
