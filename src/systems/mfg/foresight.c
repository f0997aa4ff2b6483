/* On several ranks, the sums that a learner will need after an update are taken before it, and ride
 * on the reduction that tests for divergence. Most iterations then make no other. The bits are
 * those of the sums that they stand in for. */
#include "systems/mfg/learner.h"

enum { SQUARE, MASSES }; /* among the riders; the masses are [layer][population] */

/* The masses of the next point, before its projection, if the look-ahead stays as it is. */
AMSA_VECTORISED(static, add_masses, (const amsa_learner *self, double lambda, amsa_sum *sums),
                (self, lambda, sums)) {
  const amsa_space *space = &self->model->space;
  const amsa_level *level = self->density;
  for (int64_t at = 0; at < level->size; sums += space->populations)
    for (int64_t tile = 0; tile < space->tiles; tile++, at += AMSA_LANES) {
      double mass[AMSA_LANES];
      for (int l = 0; l < AMSA_LANES; l++) {
        double next = amsa_entry_foresee(level, lambda, at + l);
        mass[l] = next > 0 ? next : 0;
      }
      amsa_sum_add(&sums[amsa_tile_population(space, tile)], amsa_lanes_sum(mass));
    }
}

void amsa_learner_foresee(amsa_learner *self, const amsa_sa *sa) {
  amsa_riders *riders = self->riders;
  int64_t masses = amsa_flow_layers(self->model->game) * self->model->space.populations;
  if (!amsa_level_arrives_ahead(self->density, sa->plain) || MASSES + masses > AMSA_MOST_RIDERS)
    return;
  amsa_riders_clear(riders, MASSES + (int)masses);
  self->foreseen_lookahead = self->density->lookahead;
  add_masses(self, sa->lambda, riders->sum + MASSES);
  if (amsa_learner_will_measure(self)) amsa_add_operator_squares(self, riders->sum + SQUARE);
}

static bool has_foreseen(const amsa_learner *self) { return self->riders && self->riders->count; }

const double *amsa_foreseen_squares(const amsa_learner *self) {
  return has_foreseen(self) ? self->riders->total + SQUARE : NULL;
}

const double *amsa_foreseen_masses(const amsa_learner *self) {
  bool right = has_foreseen(self) && self->density->lookahead == self->foreseen_lookahead;
  return right ? self->riders->total + MASSES : NULL;
}
