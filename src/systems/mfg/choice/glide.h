/* The usual climb, of a smooth reward from a good guess, for many states in step and without
 * branches. What it cannot finish is left to the climbs. */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_GLIDE_H
#define AMSA_SYSTEMS_MFG_CHOICE_GLIDE_H

#include "systems/mfg/choice/climb.h"

typedef struct amsa_glide {
  amsa_climbs *climbs; /* whose `ahead`, which is concave, `slope` and `peaks` it uses */
  int64_t room;
  int64_t *interval;
  double *point[3], *reward[3];
} amsa_glide;

/* It leaves a failure in the arena. */
void amsa_glide_open(amsa_glide *self, amsa_climbs *climbs, amsa_arena *arena);

/* Writes the peak of every state over its whole range. `guess` may be the peaks' choices. */
void amsa_glide_all(amsa_glide *self, const double *guess);

#endif
