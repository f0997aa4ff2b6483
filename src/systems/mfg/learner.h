/* One trial of the mfg system under A-MSA: learner.c sets it up, operators.c samples, and
 * steps.c chooses the steps from what measurements.c finds.
 *
 * The density level is a flow. The value level has the gains at its end if the reward is the
 * average; with a finite horizon its arrays have room for the terminal rewards past their end. */
#ifndef AMSA_SYSTEMS_MFG_LEARNER_H
#define AMSA_SYSTEMS_MFG_LEARNER_H

#include "sa/step_control.h"
#include "systems/mfg/solution.h"

/* The automatic steps. The mean field and the value follow schedules that depend on how many
 * samples a state gets; the policy's step is set by sa/step_control.h. */
typedef struct amsa_mfg_steps {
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

typedef struct amsa_learner {
  amsa_model *model;
  amsa_mfg_options options;
  amsa_level *logits, *density, *value;
  amsa_sampler sampler;
  amsa_mfg_steps steps;
  bool few; /* agents, who leave most nodes unvisited */

  double *aggregates;         /* at the density's point */
  double *share;              /* by population: 1 / its agents */
  double *reward, *next;      /* a tile's table each */
  double *swept;              /* a vector */
  amsa_mfg_solution solution; /* in the levels' samples, which are free between iterations */

  amsa_riders *riders; /* if several ranks share the model */
  double foreseen_lookahead;
} amsa_learner;

/* Whether a rank holds a block of the model and the levels, and not all of them. */
static inline bool amsa_mfg_is_in_blocks(const amsa_problem *problem) {
  const amsa_game_instance *game = problem->game;
  return !problem->sampling.type->has_agents ||
         (game->calls.transition && amsa_sampler_wants_blocks(&problem->sampling, &game->info));
}

/* As in amsa_operators. */
double amsa_learner_sample(void *learner, amsa_sa *sa);
void amsa_learner_set_steps(void *learner, amsa_sa *sa);
void amsa_learner_observe(void *learner, amsa_sa *sa);

/* The flow at which the operators are sampled. Collective, since it sets the aggregates. */
amsa_flow amsa_learner_flow(amsa_learner *self, const double *policy);

/* Local, once the sampler is open; and how many tables of the policy's size that allocates. */
void amsa_learner_open_steps(amsa_trial *trial);
int amsa_learner_step_tables(const amsa_problem *problem);

/* Whether step control will measure the operator of the iteration that is under way. */
bool amsa_learner_will_measure(const amsa_learner *self);

/* Local, after sampling: fills the riders. After the update, the others give the total of
 * amsa_add_operator_squares and the masses of the density's new point, or NULL. */
void amsa_learner_foresee(amsa_learner *self, const amsa_sa *sa);
const double *amsa_foreseen_squares(const amsa_learner *self);
const double *amsa_foreseen_masses(const amsa_learner *self);

/* Measurements of the last iteration, collective over the ranks that share the model. Each state
 * counts by its share of the population and each action by its share in the state, so that a norm
 * of logits tells how much the population's behaviour changes. */

/* The mean square of the policy's operator, less its mean in each state. */
double amsa_measure_operator(const amsa_learner *self);
/* Local: this rank's part of the sum behind it. */
void amsa_add_operator_squares(const amsa_learner *self, amsa_sum *sum);

/* The largest share of a population in one state. */
double amsa_measure_largest_share(const amsa_learner *self);

/* For a stationary game, <V, (I - P) V> and <V, V> with V centred. Their quotient is the rate at
 * which the shapes that make up V relax, and the slowest weigh most. */
void amsa_measure_relaxation(const amsa_learner *self, double products[2]);

/* Compares the move of theta - jitter f since the steps' `mark` with their `move`, and updates
 * both. */
amsa_moves amsa_measure_moves(const amsa_learner *self, double jitter);

#endif
