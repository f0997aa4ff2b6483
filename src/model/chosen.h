/* The transitions of one action in each node, copied together, so that a sweep over them reads
 * nothing of the other actions. They are kept in single precision, and so serve for corrections. */
#ifndef AMSA_MODEL_CHOSEN_H
#define AMSA_MODEL_CHOSEN_H

#include "model/model.h"

typedef struct amsa_chosen {
  amsa_model *model;
  struct amsa_chosen_tile *tile;
} amsa_chosen;

/* Local. A failure is left in the arena. */
void amsa_chosen_open(amsa_chosen *self, amsa_model *model, amsa_arena *arena);

/* About the bytes that this takes for each node. */
static inline double amsa_chosen_bytes(const amsa_game_info *info) {
  return 5 + 12 * info->mean_successors;
}

/* Local. Copies the frozen rows of action[lane] for a tile. `changed` has a bit for each lane whose
 * row is not there yet. */
void amsa_chosen_set(amsa_chosen *self, int64_t tile, const double *action, uint64_t changed);

/* Collective. x <- b + discount P x. The change of x goes to `change`, unless that is NULL. It is
 * for the caller to count a share of a pass. */
void amsa_chosen_sweep(const amsa_chosen *self, double discount, const double *b, double *x,
                       double *change);

#endif
