#include "systems/general_sum/focus.h"

enum { MOST_HOT = 24, MOST_ROUNDS = 6 };

static double *anchor_of(const amsa_focus *self, int64_t state) {
  return self->anchor + state * self->game->profiles.players;
}

static bool is_hot(const amsa_focus *self, int64_t state) {
  return !isnan(*anchor_of(self, state));
}

static void use_own_priors(const amsa_focus *self, bool own) {
  amsa_markov_choose(self->equations, own ? self->prior : self->game->uniform,
                     own ? self->anchor : NULL, NULL);
}

/* A hot state's prior is nearly its policy, and it starts with the values that it has. */
static void prepare_state(amsa_focus *self, int64_t state, int64_t draw) {
  const amsa_profiles *profiles = &self->game->profiles;
  int64_t actions = profiles->actions;
  const double *uniform = self->game->uniform + state * actions;
  double *x = self->path.point + state * profiles->unknowns, *prior = self->prior + state * actions;
  if (!is_hot(self, state)) {
    for (int64_t a = 0; a < actions; a++) prior[a] = x[a] > 0 && uniform[a] > 0 ? AMSA_HELD : 0;
    return;
  }
  amsa_profiles_draw(profiles, uniform, 1, amsa_general_sum_word(self->game, draw, state), prior);
  amsa_profiles_normalise(profiles, uniform, x);
  for (int64_t a = 0; a < actions; a++) {
    prior[a] = 0.9 * x[a] + 0.1 * prior[a];
    x[a] = prior[a] > 0 ? prior[a] - 1 : 0;
  }
  memcpy(anchor_of(self, state), x + actions, (size_t)profiles->players * sizeof *x);
}

static amsa_attempt begin_round(amsa_focus *self, int64_t draw) {
  const amsa_space *space = self->equations->space;
  amsa_sum count = {0};
  double hot = 0;
  for (int64_t s = 0; s < space->local_states; s++)
    if (is_hot(self, s)) amsa_sum_add(&count, 1);
  amsa_comm_sum(space->comm, 1, &count, &hot);
  if (hot == 0 || hot > MOST_HOT || ++self->progress->rounds > MOST_ROUNDS) return AMSA_GIVEN_UP;
  for (int64_t s = 0; s < space->local_states; s++) prepare_state(self, s, draw);
  self->progress->steps_left = 100 + 15 * hot;
  use_own_priors(self, true);
  amsa_tracer_begin(&self->equations->tracer, &self->path, 0.1);
  return amsa_markov_settle(self->equations, self->path.point) ? AMSA_GOES_ON : AMSA_GIVEN_UP;
}

amsa_attempt amsa_focus_begin(amsa_focus *self, const double *point, const double *jumps,
                              int64_t draw) {
  int64_t states = self->equations->space->local_states;
  memcpy(self->path.point, point, (size_t)(states * self->game->profiles.unknowns) * sizeof *point);
  for (int64_t s = 0; s < states; s++) *anchor_of(self, s) = jumps[s] > 1 ? 0 : NAN;
  self->progress->rounds = 0;
  return begin_round(self, draw);
}

static void heat_violators(amsa_focus *self) {
  const amsa_profiles *profiles = &self->game->profiles;
  for (int64_t s = 0; s < self->equations->space->local_states; s++)
    for (int64_t a = 0, at = s * profiles->actions; !is_hot(self, s) && a < profiles->actions;
         a++) {
      double y = self->path.point[s * profiles->unknowns + a];
      bool held = self->prior[at + a] == AMSA_HELD;
      if (held ? y < -1e-12 : y > 1e-12 && self->game->uniform[at + a] > 0) *anchor_of(self, s) = 0;
    }
}

amsa_attempt amsa_focus_step(amsa_focus *self, int64_t draw) {
  amsa_tracer *tracer = &self->equations->tracer;
  use_own_priors(self, true);
  amsa_trail_outcome outcome = amsa_tracer_step(tracer, &self->path);
  if (outcome == AMSA_TRAIL_GOES_ON && --self->progress->steps_left > 0) return AMSA_GOES_ON;
  if (outcome != AMSA_TRAIL_FINISHED) return AMSA_GIVEN_UP;
  memcpy(self->path.point, tracer->trial,
         (size_t)(tracer->states * tracer->unknowns) * sizeof(double));
  heat_violators(self);
  use_own_priors(self, false);
  if (amsa_markov_settle(self->equations, tracer->trial)) return AMSA_SOLVED;
  return begin_round(self, draw);
}
