/* How often each row has led to each of its possible successors, and the plan that is best if those
 * shares are the truth. No sample is forgotten, and nothing depends on the discount or on the scale
 * of the rewards. */
#include "systems/mdp/mdp.h"

#include <inttypes.h>

/* An agent's sample takes time in proportion to the first, and memory goes with the second. */
enum { WIDEST_COUNTED_ROW = 256, MOST_COUNTS = 1 << 25 };

typedef struct {
  amsa_mdp base;
  amsa_sampler sampler;
  double *uniform;    /* agents alone: their policy */
  int width;          /* the most successors of a row */
  int64_t layers;     /* 1 unless the transitions see the time */
  int32_t *successor; /* [row][width], ending early with -1 */
  double *count;      /* saved: [layer][width] tables */
} counts;

/* ---- Counting ---- */

/* Where a successor is in a row's list. One that is listed twice counts for its first place. */
static int place_of(const counts *self, int64_t row, int64_t next) {
  const int32_t *list = self->successor + row * self->width;
  for (int k = 0; k < self->width; k++)
    if (list[k] == next) return k;
  amsa_model *model = self->base.model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  amsa_model_fault(model, row / rows * AMSA_LANES + row % AMSA_LANES,
                   (int)(row % rows / AMSA_LANES), "it led to state %d, which it does not list",
                   (int)next);
  return 0;
}

static void indicate(const void *context, int64_t row, int64_t next, double value,
                     double *results) {
  (void)value;
  const counts *self = context;
  for (int k = 0; k < self->width; k++) results[k] = 0;
  results[place_of(self, row % self->base.model->table, next)] = 1;
}

static double *table_of(const counts *self, int64_t time, int64_t place) {
  return self->count + (time % self->layers * self->width + place) * self->base.model->table;
}

static void count_agents(counts *self, int64_t iteration) {
  amsa_sampler *sampler = &self->sampler;
  const amsa_model *model = self->base.model;
  amsa_sampler_backup(sampler, &(amsa_request){.iteration = iteration,
                                               .integrand = indicate,
                                               .context = self,
                                               .bound = 1,
                                               .policy = self->uniform,
                                               .restart = AMSA_MDP_RESTART});
  for (int64_t k = 0; k < self->width; k++)
    for (int64_t t = 0; t < model->layers; t++) {
      const double *share = sampler->mean + (k * model->layers + t) * model->table,
                   *agents = sampler->weight + t * model->table;
      double *count = table_of(self, t, k);
      for (int64_t i = 0; i < model->table; i++) count[i] += share[i] * agents[i];
    }
}

typedef struct {
  counts *self;
  int64_t time, first_row;
} tile_visit;

static void count_draw(void *context, int64_t row, int64_t slot, double share) {
  const tile_visit *visit = context;
  row += visit->first_row;
  int place = place_of(visit->self, row, amsa_model_slot_node(visit->self->base.model, slot));
  table_of(visit->self, visit->time, place)[row] += share;
}

/* Returns how many samples the iteration took. */
static double sample(counts *self, int64_t iteration) {
  amsa_model *model = self->base.model;
  if (self->uniform) {
    count_agents(self, iteration);
    return self->sampler.samples;
  }
  for (int64_t t = 0; t < self->layers; t++) {
    amsa_sampler_freeze(&self->sampler, &(amsa_crowd){.time = t}, iteration);
    for (int64_t tile = 0; tile < model->space.tiles; tile++)
      amsa_model_visit(model, tile, count_draw,
                       &(tile_visit){self, t, tile * model->actions * AMSA_LANES});
  }
  return self->sampler.samples * (double)self->layers;
}

/* ---- The counts as a game ---- */

static int legal(const void *game, int64_t state, int population, int action) {
  (void)population;
  const amsa_model *model = ((const counts *)game)->base.model;
  return amsa_model_legal(model, state - model->space.first_state, action);
}

/* A row that has no sample yet leads to all its possible successors alike. */
static int transition(const void *game, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const counts *self = game;
  const amsa_model *model = self->base.model;
  int64_t row = amsa_table_at(state - model->space.first_state, model->actions) +
                (int64_t)action * AMSA_LANES;
  const int32_t *list = self->successor + row * self->width;
  int length = 0;
  double total = 0;
  for (; length < self->width && list[length] >= 0; length++) {
    next[length] = list[length];
    total += probability[length] = table_of(self, field->time, length)[row];
  }
  for (int k = 0; k < length; k++)
    probability[k] = total > 0 ? probability[k] / total : 1.0 / length;
  return length;
}

/* Early counts may make a game without an optimum, such as one that cannot end. The last plan then
 * stands. */
static void plan(counts *self, amsa_error *fault) {
  amsa_model *truth = self->base.model, model;
  amsa_game_instance game = {
      .calls = {.name = truth->game->calls.name, .legal = legal, .transition = transition},
      .data = self,
      .info = *truth->info};
  game.info.successors = self->width;
  game.info.aggregates = 0;
  amsa_budget budget = {.passes = amsa_budget_brief(truth->info)};
  amsa_planner planner;
  if (!amsa_model_open(&model, &game, truth->space.comm, AMSA_TO_SWEEP, fault) &&
      !amsa_planner_open(&planner, &model, truth, &model.arena, fault))
    self->base.decided |= amsa_plan_optimise(&planner, &budget, &self->base.kept);
  amsa_model_close(&model);
}

/* ---- The method ---- */

/* Four times in each doubling of the samples. */
static bool is_time_to_plan(int64_t iterations) {
  while (iterations % 2 == 0) iterations /= 2;
  return iterations < 8;
}

static bool iterate(amsa_trial *trial) {
  trial->samples += sample(trial->self, trial->iteration);
  if (is_time_to_plan(trial->iteration + 1)) plan(trial->self, &trial->fault);
  return true;
}

static int64_t width_of(const amsa_game_instance *game) {
  bool listed = game->calls.transition || game->calls.successors;
  return listed ? game->info.successors : game->info.states;
}

static int functions_of(const amsa_problem *problem) {
  return problem->sampling.type->has_agents ? (int)width_of(problem->game) : 1;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  const amsa_game_info *info = &problem->game->info;
  int64_t width = width_of(problem->game);
  if (problem->sampling.type->exact)
    return amsa_fail(
        error, AMSA_BAD_INPUT,
        "method: certainty_equivalence needs samples; set sampler.name=agents or states");
  if ((double)width * amsa_game_rows(info) * fmax(1, (double)info->horizon) > MOST_COUNTS ||
      functions_of(problem) > WIDEST_COUNTED_ROW)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "method: certainty_equivalence cannot count %" PRId64
                     " successors of each row; use amsa",
                     width);
  return AMSA_OK;
}

static int64_t iterations(const amsa_problem *problem) {
  return amsa_mdp_iterations(problem, functions_of(problem));
}

static double bytes(const amsa_problem *problem, int ranks) {
  double tables = 4 + 3 * (double)width_of(problem->game);
  return amsa_mdp_bytes(problem, ranks, tables, 2, functions_of(problem));
}

static void list_successors(counts *self) {
  amsa_model *model = self->base.model;
  for (int64_t i = 0; i < model->table * self->width; i++) self->successor[i] = -1;
  for (int64_t node = 0; node < model->space.local_states; node++)
    for (int a = 0; a < model->actions; a++) {
      int64_t row = amsa_table_at(node, model->actions) + (int64_t)a * AMSA_LANES;
      int length =
          amsa_model_legal(model, node, a) ? amsa_model_row(model, &(amsa_crowd){0}, node, a) : 0;
      for (int k = 0; k < length; k++)
        self->successor[row * self->width + k] = (int32_t)model->row_next[k];
    }
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_mdp_create(trial, sizeof(counts), error));
  counts *self = trial->self;
  const amsa_model *model = trial->model;
  self->width = (int)width_of(model->game);
  self->layers = model->moving ? model->layers : 1;
  amsa_array shape = amsa_array_tiled("counts", NULL, &model->space, self->layers * self->width);
  shape.axis[0] = "successor";
  self->count = amsa_trial_add_state(trial, amsa_array_widen(shape, "action", model->actions));
  self->successor = AMSA_NEW(&trial->arena, int32_t, model->table * self->width);
  if (self->successor) list_successors(self);
  self->uniform = amsa_tabular_uniform(trial);
  return amsa_tabular_open_sampler(trial, &self->sampler, functions_of(trial->problem), error);
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_sampler_start(&((counts *)trial->self)->sampler, true);
  return AMSA_OK;
}

const amsa_method amsa_certainty_equivalence_method = {.name = "certainty_equivalence",
                                                       .takes_levels = true,
                                                       .check = check,
                                                       .iterations = iterations,
                                                       .bytes = bytes,
                                                       .create = create,
                                                       .start = start,
                                                       .adopt_policy = amsa_mdp_adopt_policy,
                                                       .iterate = iterate,
                                                       .score = amsa_mdp_score};
