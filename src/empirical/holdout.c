#include "empirical/holdout.h"

#include "base/binomial.h"

enum {
  LEAST_PER_ROW = 80, /* so that no half of the samples misses a row */
  LEAST_SAMPLES = 1 << 17,
  MOST_ROUNDS = 80,    /* of the pilot */
  MOST_UNSETTLED = 3,  /* of those */
  STILL_ROUNDS = 3,    /* in which its crowd must stay near */
  MOST_STEPS = 256,    /* that the crowd is followed before it may jump to its limit */
  MOST_PASSES = 30000, /* to find that limit */
  PIECE = 256
};

static const double pilot_dither = 0.3;
static const char *const unsettled = "the crowd did not settle in the simulator's samples";

static bool fail(const amsa_holdout *self, int code) {
  if (code != AMSA_ABANDONED) self->explorer.budget->failure = "there was not enough memory";
  return false;
}

static bool fit(amsa_holdout *self, const amsa_tallies *tallies, int code, amsa_fitted *fitted) {
  amsa_model *truth = self->explorer.model, *model = &fitted->estimate.model;
  amsa_error error = {0};
  *fitted = (amsa_fitted){.budget = *self->explorer.budget};
  code = amsa_comm_agree(truth->space.comm, code, &error);
  if (!code) code = amsa_estimate_open(&fitted->estimate, truth, tallies, &error);
  if (!code) fitted->crowd = amsa_flow_allocate(model, &model->arena);
  if (!code) code = amsa_dp_open(&fitted->dp, model, &model->arena, &error);
  fitted->dp.budget = &fitted->budget;
  return !code || fail(self, code);
}

void amsa_fitted_close(amsa_holdout *holdout, amsa_fitted *fitted) {
  amsa_budget *budget = holdout->explorer.budget;
  budget->interrupted |= fitted->budget.interrupted;
  if (!budget->failure) budget->failure = fitted->budget.failure;
  amsa_estimate_close(&fitted->estimate);
}

static void copy_flow(const amsa_model *model, const amsa_flow *to, const amsa_flow *from) {
  size_t bytes = (size_t)amsa_flow_layers(model->game) * sizeof(double);
  memcpy(to->density, from->density, bytes * (size_t)model->space.nodes);
  memcpy(to->aggregates, from->aggregates, bytes * (size_t)model->info->aggregates);
}

static bool is_local(const amsa_model *model) {
  return amsa_transitions_see_crowd(model->info) && !model->info->horizon;
}

bool amsa_holdout_settle(amsa_holdout *self, const double *policy, amsa_fitted *fitted) {
  amsa_model *model = &fitted->estimate.model;
  if (!is_local(model)) return amsa_dp_mean_field(&fitted->dp, policy, NULL, &fitted->crowd);
  /* Noisy slopes can keep a crowd swinging for ever, and a score fits many models. */
  int64_t spared = fitted->budget.passes > MOST_PASSES ? fitted->budget.passes - MOST_PASSES : 0;
  fitted->budget.passes -= spared;
  model->initial = self->crowd.density;
  bool found = amsa_dp_mean_field(&fitted->dp, policy, NULL, &fitted->crowd);
  model->initial = self->explorer.model->initial;
  if (!found && spared && !fitted->budget.interrupted) fitted->budget.failure = unsettled;
  fitted->budget.passes += spared;
  return found;
}

/* ---- The pilot ---- */

/* Whether what was sampled in the pilot's crowd also holds in another. */
static bool is_near(const amsa_holdout *self, const amsa_flow *other, double *vector) {
  const amsa_model *model = self->explorer.model;
  const amsa_space *space = &model->space;
  if (!amsa_transitions_see_crowd(model->info)) return true;
  double most = model->info->transition_sees & AMSA_SEES_DENSITY ? 0.3 : 0.6;
  for (int64_t t = 0; t < model->layers; t++) {
    amsa_crowd a = amsa_flow_crowd(model, &self->crowd, t), b = amsa_flow_crowd(model, other, t);
    for (int64_t i = 0; i < space->nodes; i++) vector[i] = fabs(a.density[i] - b.density[i]);
    double moved = amsa_space_dot(space, space->nodes, vector, NULL) / space->populations;
    if (moved > most) return false;
    for (int k = 0; moved > 0.02 && k < amsa_aggregate_features(model->info); k++)
      if (fabs(a.aggregates[k] - b.aggregates[k]) >
          0.25 * (fabs(a.aggregates[k]) + fabs(b.aggregates[k])))
        return false;
  }
  return true;
}

/* Follows u <- (u + u P(u)) / 2 from the pilot's crowd. Returns whether it stayed near that. */
static bool follow(amsa_holdout *self, const double *policy, amsa_fitted *fitted) {
  amsa_model *model = &fitted->estimate.model;
  const amsa_flow *flow = &fitted->crowd;
  double *next = fitted->dp.spare;
  copy_flow(model, flow, &self->crowd);
  for (int step = 0; step < MOST_STEPS && amsa_dp_spend(&fitted->dp); step++) {
    amsa_crowd now = amsa_flow_crowd(model, flow, 0);
    amsa_model_freeze(model, &now, NULL);
    amsa_model_push(model, flow->density, policy, next);
    amsa_combine(model->space.nodes, 0.5, flow->density, 0.5, next, flow->density);
    amsa_flow_aggregate(model, flow, policy, 0);
    if (!is_near(self, flow, next)) return false;
  }
  return true;
}

/* Where the two gaps are earned: the mean of the crowd and the discounted visits from the start. */
static void find_occupancy(amsa_fitted *fitted, const double *policy, double *occupancy) {
  amsa_model *model = &fitted->estimate.model;
  const amsa_space *space = &model->space;
  memcpy(occupancy, fitted->crowd.density, (size_t)(model->layers * space->nodes) * sizeof(double));
  if (model->info->horizon) return;
  double *visits = fitted->dp.spare, discount = fmin(model->info->discount, 0.999);
  amsa_dp_copy(&fitted->dp, visits, model->initial);
  amsa_chain_set(&fitted->dp.chain, policy, &fitted->budget);
  if (!amsa_chain_solve(&fitted->dp.chain, AMSA_DENSITIES, discount, model->initial, visits))
    return;
  amsa_space_normalise(space, 1, visits);
  amsa_combine(space->nodes, 0.5, occupancy, 0.5, visits, occupancy);
}

/* Moves the pilot's crowd on by a model of these tallies, and counts the rounds that it has stayed
 * near. A crowd that was not found is still a guess at it. */
static bool move_on(amsa_holdout *self, const amsa_tallies *tallies, int code, const double *policy,
                    double *occupancy, int *still) {
  amsa_fitted fitted;
  bool ready = fit(self, tallies, code, &fitted);
  if (ready) {
    bool near = !is_local(self->explorer.model) || follow(self, policy, &fitted);
    if (near) amsa_holdout_settle(self, policy, &fitted);
    *still = near && is_near(self, &fitted.crowd, fitted.dp.spare) ? *still + 1 : 0;
    copy_flow(self->explorer.model, &self->crowd, &fitted.crowd);
    find_occupancy(&fitted, policy, occupancy);
    self->unsettled += fitted.budget.failure == unsettled;
    fitted.budget.failure = NULL;
  }
  amsa_fitted_close(self, &fitted);
  return !amsa_comm_any(self->explorer.comm, !ready);
}

static bool run_pilot(amsa_holdout *self, amsa_placement where, double *occupancy, double samples) {
  amsa_model *model = self->explorer.model;
  const amsa_game_info *info = model->info;
  amsa_tallies tallies = {.features = amsa_count_features(info)};
  bool sees = amsa_transitions_see_crowd(info), going = true;
  /* Without slopes, nothing corrects the error of the pilot's crowd. */
  double share = sees && !tallies.features ? 1.0 / 8 : 1.0 / 32;
  double least = 16 * amsa_tally_rows(info);
  int still = 0, needed = sees ? STILL_ROUNDS : 1;
  for (int round = 0;
       going && still < needed && round < MOST_ROUNDS && self->unsettled < MOST_UNSETTLED;
       round++) {
    double size = samples * share * (still || !sees ? 1 : (double)(round + 16) / 128);
    where.even = fmax(size, least) / (round ? 2 : 1);
    where.weighted = round ? where.even : 0;
    amsa_exploration batch;
    amsa_error error = {0};
    int code = amsa_explore(&self->explorer, (uint64_t)round + 1, &where, &batch, &error);
    going = !code || fail(self, code);
    if (going) {
      code = amsa_tallies_add(&tallies, still ? 0.5 : 0, &tallies, model, batch.draws, batch.draw,
                              &error);
      going = move_on(self, &tallies, code, where.policy, occupancy, &still);
    }
    amsa_arena_release(&batch.arena);
  }
  amsa_tallies_clear(&tallies);
  if (going && still < needed) self->explorer.budget->failure = unsettled;
  return going && still >= needed;
}

double amsa_holdout_least(const amsa_game_info *info) {
  return fmax(LEAST_SAMPLES, LEAST_PER_ROW * amsa_tally_rows(info));
}

bool amsa_holdout_draw(amsa_holdout *self, const double *policy, double samples) {
  amsa_model *model = self->explorer.model;
  int64_t nodes = model->space.nodes;
  amsa_error error = {0};
  self->crowd = amsa_flow_allocate(model, &self->arena);
  double *occupancy = AMSA_NEW(&self->arena, double, model->layers *nodes);
  int code = amsa_comm_agree(self->explorer.comm, amsa_arena_check(&self->arena, &error), &error);
  if (code) return fail(self, code);
  for (int64_t t = 0; t < amsa_flow_layers(model->game); t++) {
    memcpy(self->crowd.density + t * nodes, model->initial, (size_t)nodes * sizeof(double));
    amsa_flow_aggregate(model, &self->crowd, policy, t);
  }
  samples = fmax(samples, amsa_holdout_least(model->info));
  amsa_placement where = {0.45 * samples,
                          0.45 * samples,
                          occupancy,
                          policy,
                          model->info->kind == AMSA_MFG ? &self->crowd : NULL,
                          pilot_dither};
  if (!run_pilot(self, where, occupancy, samples)) return false;
  /* The error of a linear fit must fall with the noise. */
  where.dither = fmin(pilot_dither, 2 / sqrt(sqrt(samples / amsa_tally_rows(model->info))));
  code = amsa_explore(&self->explorer, 0, &where, &self->batch, &error);
  return !code || fail(self, code);
}

void amsa_holdout_close(amsa_holdout *self) {
  amsa_arena_release(&self->batch.arena);
  amsa_arena_release(&self->arena);
}

/* ---- Halves ---- */

/* Each sample falls into a half by the toss of a coin. */
static amsa_counts halve(amsa_counts whole, uint64_t stream, int half, amsa_count *room) {
  amsa_counts part = {room, 0};
  for (int64_t first = 0; first < whole.length; first += PIECE) {
    const amsa_count *move = whole.entry + first;
    int64_t count = whole.length - first < PIECE ? whole.length - first : PIECE;
    double all[PIECE], chance[PIECE], heads[PIECE];
    uint64_t word[PIECE];
    for (int64_t i = 0; i < count; i++) {
      all[i] = (double)move[i].count, chance[i] = 0.5;
      word[i] = amsa_random_word(stream, move[i].row, move[i].next);
    }
    amsa_binomials(count, all, chance, word, heads);
    for (int64_t i = 0; i < count; i++) {
      int64_t taken = (int64_t)(half ? all[i] - heads[i] : heads[i]);
      if (taken) room[part.length++] = (amsa_count){move[i].row, move[i].next, taken};
    }
  }
  return part;
}

bool amsa_holdout_fit(amsa_holdout *self, int split, int half, amsa_fitted *fitted) {
  const amsa_model *model = self->explorer.model;
  amsa_tallies tallies = {.features = amsa_count_features(model->info)};
  amsa_error error = {0};
  amsa_arena scratch = {0};
  amsa_draw draw[AMSA_MOST_DRAWS];
  for (int i = 0; i < self->batch.draws; i++) {
    draw[i] = self->batch.draw[i];
    amsa_count *room = split ? AMSA_NEW(&scratch, amsa_count, draw[i].counts.length) : NULL;
    uint64_t stream = amsa_random_word(~self->explorer.stream, (uint64_t)split, (uint64_t)i);
    if (room) draw[i].counts = halve(draw[i].counts, stream, half, room);
  }
  int code = amsa_arena_check(&scratch, &error);
  if (!code) code = amsa_tallies_add(&tallies, 0, &tallies, model, self->batch.draws, draw, &error);
  amsa_arena_release(&scratch);
  bool ready = fit(self, &tallies, code, fitted);
  amsa_tallies_clear(&tallies);
  return ready;
}
