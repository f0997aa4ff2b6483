/* The stage of damped best responses, pi <- pi + step (best - pi), for a horizon with transitions
 * that see the crowd. An epidemic's equilibrium is often a pure pattern in time, which descent and
 * implicit steps circle. Here it forms at the start, and a *front* carries it to the horizon. */
#include "systems/mfg/portfolio/stage.h"

static const double first_step = 0.3;
/* The step is halved if the front stands still while the steps add up to this. */
static const double longest_halt = 9;

typedef struct {
  amsa_referee *referee;
  double *policy; /* saved: the next candidate */

  /* All doubles, saved as one list. */
  struct {
    double step;
    double front;      /* its time, averaged over the last iterations */
    double mark, halt; /* where it last advanced to, and the sum of the steps since */
  } state;
} responses;

static bool suits(const amsa_game_instance *game) {
  return game->info.horizon && game->info.transition_sees & ~(unsigned)AMSA_SEES_TIME;
}

static double bytes(const amsa_game_instance *game, double nodes) {
  return 8 * nodes * (double)amsa_flow_layers(game) * game->info.actions;
}

static double patience(const amsa_game_instance *game, double round) {
  (void)game;
  return longest_halt / first_step * (1 + fmin(round, 10));
}

static void *open_stage(amsa_referee *referee, amsa_trial *trial) {
  responses *self = AMSA_NEW(&trial->arena, responses, 1);
  if (!self) return NULL;
  self->referee = referee;
  self->policy = amsa_trial_add_state(trial, amsa_model_tables(trial->model, "responses", NULL));
  amsa_arrays_add(&trial->state, &trial->arena, AMSA_SAVED_NUMBERS("front", self->state));
  return self;
}

static void begin(void *context) {
  responses *self = context;
  const amsa_referee *referee = self->referee;
  memcpy(self->policy, referee->candidate.policy, (size_t)referee->base.size * sizeof(double));
  self->state.step = first_step;
  self->state.front = self->state.mark = self->state.halt = 0;
}

/* The first time at which someone's likeliest action is not a best one. */
static double find_front(const responses *self, const double *best) {
  const amsa_model *model = self->referee->base.model;
  const double *density = self->referee->candidate.flow.density;
  double minus_time = -(double)model->layers;
  for (int64_t node = model->layers * model->space.nodes - 1; node >= 0; node--) {
    double share = 0;
    for (int64_t a = 0, at = amsa_table_at(node, model->actions); a < model->actions; a++)
      share += best[at + a * AMSA_LANES] > 0 ? self->policy[at + a * AMSA_LANES] : 0;
    int64_t time = node / model->space.nodes;
    if (density[node] > 0 && share <= 0.5) minus_time = -(double)time;
  }
  amsa_comm_max(model->space.comm, 1, &minus_time);
  return -minus_time;
}

static void follow_front(responses *self, double time) {
  self->state.front += self->state.step / 2 * (time - self->state.front);
  self->state.halt += self->state.step;
  bool halts = self->state.halt >= longest_halt;
  if (halts) self->state.step /= 2;
  if (!halts && self->state.front < self->state.mark + 1) return;
  self->state.mark = self->state.front;
  self->state.halt = halts ? self->state.step : 0;
}

/* The referee has moved on by now, so this pass must not be interrupted. */
static void respond(responses *self, double *best) {
  amsa_model_based *base = &self->referee->base;
  amsa_budget whole = {.passes = base->model->layers + 1};
  base->dp.budget = &whole;
  amsa_dp_evaluate(&base->dp, self->policy, &self->referee->candidate.flow,
                   &(amsa_evaluation){.best = true, .response = best});
  base->dp.budget = &base->budget;
}

static bool iterate(void *context) {
  responses *self = context;
  amsa_referee *referee = self->referee;
  if (!amsa_referee_recall(referee, self->policy)) return true;
  if (!referee->state.found) return false;
  double *best = referee->candidate.policy, step = self->state.step;
  respond(self, best);
  follow_front(self, find_front(self, best));
  amsa_combine(referee->base.size, 1 - step, self->policy, step, best, self->policy);
  return true;
}

static bool has_advanced(const void *context) {
  return ((const responses *)context)->state.halt == 0;
}

const amsa_stage amsa_responses_stage = {.suits = suits,
                                         .bytes = bytes,
                                         .patience = patience,
                                         .open = open_stage,
                                         .begin = begin,
                                         .iterate = iterate,
                                         .has_advanced = has_advanced};
