/* The stage of explicit steps: mirror descent, logits += step advantage, whose step adapts.
 *
 * Where the crowd matters little, a step close to policy iteration's is best. So steps are *bold*
 * for as long as each cuts the exploitability to a fraction. After that they are Barzilai and
 * Borwein's (1988): if a step changed the advantages from g to g', the next one is
 *
 *   step <g, g - g'> / <g - g', g - g'>
 *
 * where a product is the covariance under the policy, summed over the crowd. */
#include "systems/mfg/portfolio/stage.h"

/* A step times the exploitability per unit of time: a bold one, and the first of the others. */
static const double bold_length = 200, first_length = 2;
/* The share of the exploitability that a bold step may leave. */
static const double bold_share = 0.3;
/* Any other is taken back and shortened if it raises the lowest exploitability by this factor. */
static const double most_rise = 4, shortening = 0.3;
static const double most_growth = 8, least_growth = 0.01;
/* Before a step, no logit is further below the top, so that every action can soon return. This
 * floor sinks with the exploitability, and with each step that is taken back. */
static const double first_floor = -6;

enum { ALONG, SQUARE, SUMS };

typedef struct {
  amsa_referee *referee;
  double *advantage; /* at theta */

  /* All doubles, saved as one list. */
  struct {
    double step, bold;
    double adapted; /* the last step that was not bold, or 0 */
    double lowest;  /* exploitability; 0 before the first turn */
    double floor;
  } state;
} descent;

static double bytes(const amsa_game_instance *game, double nodes) {
  return 8 * nodes * (double)amsa_flow_layers(game) * game->info.actions;
}

/* A stationary game's step takes linear solves, and costs as much as an implicit one. With a
 * horizon it is far cheaper, and the more so the larger the game. */
static double patience(const amsa_game_instance *game, double round) {
  (void)round;
  const amsa_game_info *info = &game->info;
  double unknowns = (double)info->states * info->populations * (double)info->horizon;
  return info->horizon ? fmin(fmax(unknowns / 100, 30), 300) : 4;
}

static void *open_stage(amsa_referee *referee, amsa_trial *trial) {
  descent *self = AMSA_NEW(&trial->arena, descent, 1);
  if (!self) return NULL;
  self->referee = referee;
  self->advantage = amsa_trial_add_state(trial, amsa_model_tables(trial->model, "advantage", NULL));
  amsa_arrays_add(&trial->state, &trial->arena, AMSA_SAVED_NUMBERS("descent", self->state));
  return self;
}

static void set_length(descent *self, double length) {
  double time = amsa_steps_ahead(self->referee->base.model->info);
  self->state.step = fmin(length * time / self->state.lowest, 1e150);
}

static void note_gap(descent *self, double gap) {
  if (!(gap < self->state.lowest)) return;
  self->state.floor += amsa_log(fmax(gap / self->state.lowest, 1e-30));
  self->state.lowest = gap;
}

static void begin(void *context) {
  descent *self = context;
  amsa_referee *referee = self->referee;
  amsa_model_based *base = &referee->base;
  if (self->state.lowest > 0) amsa_policy_logits(base->model, base->solution.policy, base->theta);
  if (self->state.lowest > 0 && self->state.lowest < INFINITY)
    note_gap(self, referee->state.gap);
  else
    self->state.floor = first_floor;
  self->state.lowest = referee->state.gap;
  memcpy(self->advantage, referee->advantage, (size_t)base->size * sizeof(double));
  self->state.bold = true;
  set_length(self, bold_length);
}

/* Where the step leads in a tile. `logits` may be theta's own. */
AMSA_INLINE void step_tile(const descent *self, int64_t tile, int64_t at, double *logits) {
  const amsa_model *model = self->referee->base.model;
  const double *theta = self->referee->base.theta + at, *advantage = self->advantage + at;
  double step = self->state.step, floor = self->state.floor, top[AMSA_LANES], from[AMSA_LANES];
  amsa_tile_best(model->actions, amsa_tile_barred(model, tile), theta, top);
  for (int64_t row = 0; row < (int64_t)model->actions * AMSA_LANES; row += AMSA_LANES) {
    for (int l = 0; l < AMSA_LANES; l++) {
      double below = theta[row + l] - top[l];
      from[l] = (below > floor ? below : floor) + step * advantage[row + l];
    }
    amsa_copy_few(AMSA_LANES, from, logits + row);
  }
}

AMSA_VECTORISED(static, propose, (descent * self), (self)) {
  const amsa_model *model = self->referee->base.model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t layer = 0, at = 0; layer < model->layers; layer++)
    for (int64_t tile = 0; tile < model->space.tiles; tile++, at += rows) {
      double *policy = self->referee->candidate.policy + at;
      step_tile(self, tile, at, policy);
      amsa_tile_softmax(model->actions, amsa_tile_barred(model, tile), policy, policy);
    }
}

/* Adds a tile to the two products, which the step makes pure numbers. The new advantages have the
 * mean 0. */
AMSA_INLINE void add_products(int actions, double step, const double *density, const double *policy,
                              const double *before, const double *after, amsa_sum *sums) {
  double along[AMSA_LANES], square[AMSA_LANES], mean[AMSA_LANES];
  amsa_tile_average(actions, policy, before, mean);
  amsa_lanes_clear(along);
  amsa_lanes_clear(square);
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) {
      double old = step * (before[row + l] - mean[l]), change = old - step * after[row + l];
      double weighted = density[l] * policy[row + l] * change;
      along[l] += weighted * old;
      square[l] += weighted * change;
    }
  amsa_sum_add(&sums[ALONG], amsa_lanes_sum(along));
  amsa_sum_add(&sums[SQUARE], amsa_lanes_sum(square));
}

/* Moves to the candidate. */
AMSA_VECTORISED(static, accept, (descent * self, amsa_sum *sums), (self, sums)) {
  const amsa_referee *referee = self->referee;
  const amsa_model *model = referee->base.model;
  const double *density = referee->candidate.flow.density;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  for (int64_t layer = 0, at = 0; layer < model->layers; layer++)
    for (int64_t tile = 0; tile < model->space.tiles; tile++, at += rows, density += AMSA_LANES) {
      step_tile(self, tile, at, referee->base.theta + at);
      if (!self->state.bold)
        add_products(model->actions, self->state.step, density, referee->candidate.policy + at,
                     self->advantage + at, referee->advantage + at, sums);
      for (int64_t row = at; row < at + rows; row += AMSA_LANES)
        amsa_copy_few(AMSA_LANES, referee->advantage + row, self->advantage + row);
    }
}

static void take_back(descent *self) {
  if (self->state.bold) {
    self->state.bold = false;
    set_length(self, first_length);
    if (self->state.adapted > 0) self->state.step = fmin(self->state.step, self->state.adapted);
    return;
  }
  self->state.step *= shortening;
  self->state.floor -= 1;
}

static void adapt(descent *self, amsa_sum *sums) {
  double product[SUMS];
  amsa_comm_sum(self->referee->base.model->space.comm, SUMS, sums, product);
  double growth = product[ALONG] > 0 ? product[ALONG] / product[SQUARE] : most_growth;
  self->state.step = fmin(self->state.step * fmax(fmin(growth, most_growth), least_growth), 1e150);
  self->state.adapted = self->state.step;
}

static bool iterate(void *context) {
  descent *self = context;
  amsa_referee *referee = self->referee;
  if (self->state.lowest == INFINITY) return false;
  propose(self);
  if (!amsa_referee_judge(referee, INFINITY)) return true;
  if (!(referee->state.gap < (self->state.bold ? bold_share : most_rise) * self->state.lowest)) {
    /* A stationary crowd that overshoots so far needs implicit steps. */
    bool stiff = !self->state.bold && !referee->base.model->info->horizon;
    take_back(self);
    return !stiff;
  }
  amsa_sum sums[SUMS] = {{0}};
  accept(self, sums);
  note_gap(self, referee->state.gap);
  if (self->state.bold)
    set_length(self, bold_length);
  else
    adapt(self, sums);
  return true;
}

static double step(const void *context) { return ((const descent *)context)->state.step; }

const amsa_stage amsa_descent_stage = {.bytes = bytes,
                                       .patience = patience,
                                       .open = open_stage,
                                       .begin = begin,
                                       .iterate = iterate,
                                       .step = step};
