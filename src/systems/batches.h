/* The samples of a learner whose f is averaged tallies (docs/methods.md). Each iteration the agents
 * take a step, and their moves are counted. Whenever the samples have grown by a few percent, those
 * moves and as many exploring samples make a *batch*, which is added to the average. The learner
 * then *renews* its levels on the model that the average estimates. */
#ifndef AMSA_SYSTEMS_BATCHES_H
#define AMSA_SYSTEMS_BATCHES_H

#include "empirical/estimate.h"
#include "empirical/explore.h"
#include "solver/trial.h"

typedef struct amsa_batches {
  amsa_trial *trial;
  amsa_sampler sampler; /* if there are agents */
  bool unchanged;       /* as in amsa_request */

  /* Saved. */
  amsa_tallies average;
  amsa_counter moves;   /* the agents', since the last batch */
  int64_t last, due;    /* the iterations that began with the last batch, and will with the next */
  double drawn, weight; /* the samples of all batches, and what they weigh in the average */

  amsa_row_counter recent; /* more of those moves, until they are read */
  amsa_tallies shown;      /* the moves, as they are saved */
} amsa_batches;

/* A batch that is not yet part of the average. */
typedef struct amsa_renewal {
  amsa_estimate estimate; /* with the batch */
  amsa_budget budget;     /* for solves on that */
  double lambda;          /* the batch's weight */
  bool settled;           /* the learner may set it: the levels now wait only for more samples */

  amsa_tallies average;
  double explored, samples, weight;
} amsa_renewal;

/* As in amsa_method, for a method of this name. The bytes are those of the batches alone. */
int amsa_batches_check(const amsa_problem *problem, const char *method, amsa_error *error);
int64_t amsa_batches_iterations(const amsa_problem *problem);
int64_t amsa_batches_iterations_within(const amsa_problem *problem, double most);
double amsa_batches_bytes(const amsa_problem *problem, int ranks);

/* The rest is collective. */

/* Ends a method's `create`, with failures agreed, also those in the trial's arena. The batches must
 * not move in memory, and the method's `release` closes them. */
int amsa_batches_open(amsa_batches *self, amsa_trial *trial, amsa_error *error);
void amsa_batches_close(amsa_batches *self);

static inline bool amsa_batches_are_due(const amsa_batches *self) {
  return self->trial->iteration >= self->due;
}

/* Draws the batch that is due. Of `where`, this sets the sizes and the dither; the first batch
 * needs no occupancy. If it returns true, the learner renews a copy of its levels.
 * amsa_renewal_close follows always. */
bool amsa_renewal_open(amsa_batches *self, amsa_placement where, amsa_renewal *renewal);

/* Returns whether the batch has become part of the average, and the copy is to be kept. If not, the
 * trial has a fault or was interrupted. The more passes the estimate took, the later the next. */
bool amsa_renewal_accept(amsa_batches *self, amsa_renewal *renewal);
void amsa_renewal_close(amsa_renewal *renewal);

/* One step of every agent, if there are any. The policy and the crowd change only by a renewal. */
void amsa_batches_step(amsa_batches *self, const double *policy, const amsa_flow *crowd,
                       double restart);

#endif
