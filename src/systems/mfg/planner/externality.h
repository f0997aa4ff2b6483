/* What one more agent in a state and action does to all others in one step, through what they see:
 *
 *   e_p(s,a) = d/dm_p(s,a) sum_q share_q sum_{s,a} m_q(s,a) (r + discount P V) / share_p
 *
 * where the masses m = u policy count only within r and P. The game's derivatives are forward
 * differences of the second order, which never show it a negative mass. */
#ifndef AMSA_SYSTEMS_MFG_PLANNER_EXTERNALITY_H
#define AMSA_SYSTEMS_MFG_PLANNER_EXTERNALITY_H

#include "model/flow.h"

typedef struct amsa_step {
  amsa_crowd crowd;
  const double *policy;
  enum { AMSA_NO_REWARDS, AMSA_REWARDS, AMSA_TERMINAL_REWARDS } rewards;
  const double *later; /* V; NULL leaves the transitions out */
  double discount;
} amsa_step;

typedef struct amsa_externality {
  amsa_model *model;
  double *aggregates, *price;         /* by aggregate */
  double *density, *nudge, *vector;   /* vectors */
  double *mass, *base, *near, *slope; /* tables */
  double *whole_value;                /* V on all ranks */
} amsa_externality;

/* Local. A failure is left in the arena. */
void amsa_externality_open(amsa_externality *self, amsa_model *model, amsa_arena *arena);

/* Collective. Adds e to a table. */
void amsa_externality_add(amsa_externality *self, const amsa_step *step, double *table);

/* Of the people, the share in a local node's population. */
static inline double amsa_node_share(const amsa_model *model, int64_t node) {
  const double *shares = model->info->shares;
  return shares ? shares[amsa_node_population(&model->space, node)]
                : 1.0 / model->space.populations;
}

/* The node of a table's entry. */
static inline int64_t amsa_entry_node(const amsa_model *model, int64_t entry) {
  return entry / ((int64_t)model->actions * AMSA_LANES) * AMSA_LANES + entry % AMSA_LANES;
}

#endif
