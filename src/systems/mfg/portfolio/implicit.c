/* The stage of implicit steps, solved by Newton's method (systems/mfg/newton/path.h). An iteration
 * is one correction. */
#include "systems/mfg/newton/path.h"
#include "systems/mfg/portfolio/stage.h"

/* With a horizon, explicit steps do well enough where the Krylov basis would fill the memory. */
static const double most_unknowns = 2e6;

/* Of the path from an equilibrium by its own measures: where it is at one, and where it ends. */
static const double near_distance = 1e-6, final_distance = 1e-13;
/* Of a constant in the rewards that is left in them, over their range. */
static const double most_constant = 100;
/* How often in all the path may go on from the crowd that its policy induces. */
static const double most_reseats = 10;
/* Two crowds that are further apart are not the same. */
static const double least_mismatch = 1e-3;
/* A scoring that is dear waits until the path's own guess is down to this share. */
static const double scored_share = 0.7;

typedef struct {
  amsa_referee *referee;
  amsa_path path;
  amsa_flow crowd; /* the path's own, and its values, in a stationary game */
  double *value;

  /* All doubles, saved as one list. */
  struct {
    double shift;          /* the map's */
    double loss, distance; /* the path's, when its policy was last scored */
    double reseats;
    double unfinished; /* the passes of a correction whose scoring was interrupted, or 0 */
  } state;
} implicit;

static bool suits(const amsa_game_instance *game) {
  const amsa_game_info *info = &game->info;
  double nodes = amsa_space_largest_block(info->states, info->populations, 1);
  return !info->horizon || nodes * (double)amsa_map_vectors(info) <= most_unknowns;
}

static double bytes(const amsa_game_instance *game, double nodes) {
  const amsa_game_info *info = &game->info;
  double vectors = (double)(amsa_newton_points(info) + 1) * (double)amsa_map_vectors(info);
  return 8 * nodes * (vectors + 3 * (double)amsa_flow_layers(game) * info->actions + 2);
}

/* It may wander for long before it finds an equilibrium of a game that is not monotone. */
static double patience(const amsa_game_instance *game, double round) {
  (void)game;
  return 60 * (1 + round) * (1 + round);
}

static void *open_stage(amsa_referee *referee, amsa_trial *trial) {
  amsa_arena *arena = &trial->arena;
  amsa_model *model = trial->model;
  implicit *self = AMSA_NEW(arena, implicit, 1);
  if (!self) return NULL;
  self->referee = referee;
  double *anchor = amsa_trial_add_state(trial, amsa_model_tables(model, "anchor", NULL));
  amsa_path_open(&self->path, model, 0, anchor, &trial->state, arena);
  amsa_arrays_add(&trial->state, arena, AMSA_SAVED_NUMBERS("implicit", self->state));
  if (model->info->horizon) return self;
  self->crowd = amsa_flow_allocate(model, arena);
  self->value = AMSA_NEW(arena, double, model->space.nodes);
  return self;
}

/* The path takes its unit from the rewards' size, so a constant must not dwarf their range. */
static double find_shift(amsa_referee *referee) {
  amsa_dp *dp = &referee->base.dp;
  amsa_reward_range range = amsa_range_from_top(dp->model, &referee->candidate.flow, dp->tile[0]);
  bool dwarfs = range.reach > 0 && fabs(range.anchor) > most_constant * range.reach;
  return dwarfs ? range.anchor - 5 * range.reach : 0;
}

static void begin(void *context) {
  implicit *self = context;
  const amsa_mfg_solution *from = &self->referee->candidate;
  bool known = self->referee->state.found;
  if (known && self->path.state.unit == 0) self->state.shift = find_shift(self->referee);
  self->path.map.shift = self->state.shift;
  amsa_path_begin(&self->path, from->policy,
                  known ? from->flow.density : self->path.map.model->initial,
                  known ? from->value : NULL);
  self->state.loss = INFINITY;
}

/* The path has come to an equilibrium by its own measures, but its policy may induce another crowd.
 * It then goes on from that one, and in the end offers what it has. Returns whether it goes on. */
static bool compare_crowds(implicit *self, bool adopted) {
  amsa_referee *referee = self->referee;
  const amsa_flow *induced = &referee->candidate.flow;
  bool found = referee->state.found;
  amsa_map_estimate(&self->path.map, &self->crowd, self->value);
  if (found && self->state.reseats < most_reseats &&
      amsa_path_verify(&self->path, induced->density)) {
    self->state.reseats++;
    self->state.loss = INFINITY;
    return true;
  }
  bool apart = found
                   ? amsa_flow_distance(referee->base.model, &self->crowd, induced) > least_mismatch
                   : adopted;
  if (apart && referee->base.solution.fixed_point)
    amsa_referee_prefer(referee, self->crowd.density);
  return false;
}

static bool judge(implicit *self) {
  amsa_referee *referee = self->referee;
  const amsa_game_info *info = referee->base.model->info;
  double loss = amsa_path_loss(&self->path), distance = amsa_path_distance(&self->path);
  double guess = loss / (info->discount < 1 ? 1 - info->discount : 1);
  if (!amsa_referee_judge(referee, guess)) return true;
  self->state.loss = loss;
  self->state.distance = distance;
  self->state.unfinished = 0;
  bool by_guess = !referee->state.proven && referee->state.best == guess;
  if (by_guess)
    amsa_map_estimate(&self->path.map, &referee->base.solution.flow, referee->base.solution.value);
  bool reseated = !info->horizon && distance < near_distance && compare_crowds(self, by_guess);
  return reseated || distance > final_distance;
}

static bool is_worth_scoring(const implicit *self) {
  const amsa_dp *dp = &self->referee->base.dp;
  bool cheap = dp->model->info->horizon || (dp->chain.direct_first && !dp->model->moving);
  return cheap || amsa_path_loss(&self->path) < scored_share * self->state.loss ||
         amsa_path_distance(&self->path) < scored_share * self->state.distance;
}

static bool iterate(void *context) {
  implicit *self = context;
  amsa_model_based *base = &self->referee->base;
  self->path.map.shift = self->state.shift;
  if (self->state.unfinished) {
    base->model->passes += (int64_t)self->state.unfinished;
    return judge(self);
  }
  int64_t passes = base->model->passes;
  if (!amsa_path_advance(&self->path, &base->budget)) return true;
  if (!is_worth_scoring(self)) return true;
  memcpy(self->referee->candidate.policy, self->path.map.policy,
         (size_t)base->size * sizeof(double));
  self->state.unfinished = (double)(base->model->passes - passes);
  return judge(self);
}

static double step(const void *context) { return ((const implicit *)context)->path.map.terms.step; }

const amsa_stage amsa_implicit_stage = {.suits = suits,
                                        .bytes = bytes,
                                        .patience = patience,
                                        .open = open_stage,
                                        .begin = begin,
                                        .iterate = iterate,
                                        .step = step};
