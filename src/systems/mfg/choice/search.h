/* The best choice of every state, given what each level is worth afterwards. */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_SEARCH_H
#define AMSA_SYSTEMS_MFG_CHOICE_SEARCH_H

#include "systems/mfg/choice/glide.h"

typedef struct amsa_search {
  const amsa_choices *choices;
  amsa_climbs climbs;
  amsa_glide glide;
  double *hull, *slope; /* the least concave function above `ahead` in each row, and its slopes */
  int32_t *from, *to;   /* the levels at which it meets `ahead` again, around each interval */
  double *low, *high;   /* where a state's best choice is yet to be looked for; NaN if nowhere */

  int64_t points, room; /* of a scan */
  int64_t *state;
  double *point, *value;
} amsa_search;

/* It leaves a failure in the arena. */
void amsa_search_open(amsa_search *self, const amsa_choices *choices, amsa_arena *arena);

/* Maximises reward + ahead in the crowd that the choices face, starting from `guess`, which may be
 * peaks.choice. A state without an allowed choice gets the value -infinity.
 *
 * A `rough` search of a concave reward takes the hull for `ahead` in choosing, though not for the
 * values. It returns whether its choices are the best all the same. */
bool amsa_search_best(amsa_search *self, const double *ahead, const double *guess, bool rough,
                      amsa_peaks peaks);

#endif
