#include "systems/batches.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

enum {
  FIRST_PER_ROW = 16, /* samples in the first batch */
  LEAST_PER_ROW = 8   /* and in a later one */
};

/* A batch is at least the first of these shares of all samples so far. Where renewing costs more
 * than sampling, it grows towards the second. */
static const double least_growth = 0.05, most_growth = 0.2;

/* A batch is drawn in one go, which a time limit must leave room for. */
static const double most_simulated = 1e9;

/* Of the agents, or of the states sampler's draws; as many again explore. */
static double samples_per_iteration(const amsa_problem *problem) {
  const amsa_game_info *info = &problem->game->info;
  const amsa_sampling *sampling = &problem->sampling;
  double each = sampling->type->has_agents ? (double)sampling->agents
                                           : amsa_game_rows(info) * (double)sampling->draws;
  return each * fmax(1, (double)info->horizon);
}

int amsa_batches_check(const amsa_problem *problem, const char *method, amsa_error *error) {
  if (!problem->sampling.type->exact)
    return amsa_tallies_check(&problem->game->info, "method", error);
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "method: %s needs samples; set sampler.name=agents or states", method);
}

int64_t amsa_batches_iterations_within(const amsa_problem *problem, double most) {
  double wanted = fmin(fmax(8e7, 1e5 * amsa_tally_rows(&problem->game->info)), 1e9);
  double iterations = wanted / (2 * samples_per_iteration(problem));
  return 1000 * (int64_t)fmin(ceil(iterations / 1000), most / 1000);
}

int64_t amsa_batches_iterations(const amsa_problem *problem) {
  return amsa_batches_iterations_within(problem, 1e5);
}

double amsa_batches_bytes(const amsa_problem *problem, int ranks) {
  const amsa_sampling *sampling = &problem->sampling;
  return amsa_tallies_bytes(problem->game) / (amsa_problem_is_in_blocks(problem) ? ranks : 1) +
         (sampling->type->has_agents ? sampling->type->bytes(sampling, problem->game, 1, ranks)
                                     : 0);
}

/* ---- Saving ---- */

static bool is_own(const amsa_batches *self, const double *entry) {
  const amsa_model *model = self->trial->model;
  double pair = entry[AMSA_TALLY_ROW] / (double)amsa_tally_layers(model->info) -
                (double)(model->space.first_tile * AMSA_LANES * model->actions);
  bool padding = entry[AMSA_TALLY_SUMS] == 0 && entry[AMSA_TALLY_NEXT] < AMSA_MOMENT;
  return !padding && pair >= 0 && pair < (double)model->table;
}

static int show_average(void *context, amsa_array *array, amsa_error *error) {
  (void)error;
  const amsa_batches *self = context;
  array->data = self->average.entry;
  array->count = self->average.length;
  return AMSA_OK;
}

static int take_average(void *context, const double *entry, amsa_error *error) {
  amsa_batches *self = context;
  return is_own(self, entry) ? amsa_tallies_append(&self->average, 1, entry, error) : AMSA_OK;
}

static int show_moves(void *context, amsa_array *array, amsa_error *error) {
  amsa_batches *self = context;
  amsa_arena scratch = {0};
  amsa_counts counts = {0};
  const amsa_comm *replicas = amsa_replicas(self->trial->model, self->trial->comm);
  amsa_row_counter_flush(&self->recent, &self->moves);
  int code = amsa_counter_reduce(&self->moves, replicas, &scratch, &counts, error);
  self->shown.length = 0;
  for (const amsa_count *at = counts.entry; !code && at < counts.entry + counts.length; at++)
    code = amsa_tallies_append(&self->shown, 1, (double[]){at->row, at->next, (double)at->count},
                               error);
  amsa_arena_release(&scratch);
  array->data = self->shown.entry;
  array->count = self->shown.length;
  return code;
}

static int take_moves(void *context, const double *entry, amsa_error *error) {
  amsa_batches *self = context;
  if (is_own(self, entry) && amsa_replicas(self->trial->model, self->trial->comm)->rank == 0)
    amsa_counter_add(&self->moves, 1, &(uint32_t){(uint32_t)entry[AMSA_TALLY_ROW]},
                     &(uint32_t){(uint32_t)entry[AMSA_TALLY_NEXT]},
                     &(int64_t){(int64_t)entry[AMSA_TALLY_SUMS]});
  return amsa_arena_check(&self->moves.arena, error);
}

static void keep_list(amsa_batches *self, const char *name, const char *axis, const char *columns,
                      const amsa_tallies *shape, const amsa_list_calls *calls) {
  amsa_trial *trial = self->trial;
  amsa_array list = amsa_array_block(name, AMSA_FLOAT64, NULL, axis, 1, trial->model->space.comm);
  list = amsa_array_widen(list, columns, amsa_tallies_width(shape));
  list.list = calls;
  list.context = self;
  amsa_arrays_add(&trial->state, &trial->arena, list);
}

int amsa_batches_open(amsa_batches *self, amsa_trial *trial, amsa_error *error) {
  static const amsa_list_calls average = {show_average, take_average},
                               moves = {show_moves, take_moves};
  *self = (amsa_batches){trial, .average = {.features = amsa_count_features(trial->model->info)}};
  keep_list(self, "tallies", "tally", "tally_column", &self->average, &average);
  keep_list(self, "moves", "move", "move_column", &self->shown, &moves);
  amsa_trial_keep(trial, "last_batch", AMSA_INT64, &self->last);
  amsa_trial_keep(trial, "next_batch", AMSA_INT64, &self->due);
  amsa_trial_keep(trial, "batch_samples", AMSA_FLOAT64, &self->drawn);
  amsa_trial_keep(trial, "batch_weight", AMSA_FLOAT64, &self->weight);
  const amsa_model *model = trial->model;
  int64_t layers = amsa_tally_layers(model->info);
  if (trial->sampling.type->has_agents)
    self->recent =
        amsa_row_counter_open(model->space.first_tile * AMSA_LANES * model->actions * layers,
                              model->table * layers, &trial->arena);
  AMSA_TRY(amsa_comm_agree(trial->comm, amsa_arena_check(&trial->arena, error), error));
  if (!trial->sampling.type->has_agents) return AMSA_OK;
  return amsa_sampler_open(&self->sampler, &trial->sampling, trial->model, trial->comm, 1,
                           &trial->arena, &trial->state, error);
}

void amsa_batches_close(amsa_batches *self) {
  amsa_tallies_clear(&self->average);
  amsa_tallies_clear(&self->shown);
  amsa_counter_clear(&self->moves);
}

/* ---- Sampling ---- */

static void record(void *context, int64_t layer, int count, const uint32_t *row,
                   const uint32_t *next, const int64_t *agents) {
  amsa_batches *self = context;
  uint32_t layers = (uint32_t)amsa_tally_layers(self->trial->model->info), timed[AMSA_BATCH];
  if (layers == 1) amsa_row_counter_add(&self->recent, &self->moves, count, row, next, agents);
  for (int first = 0; layers > 1 && first < count; first += AMSA_BATCH) {
    int some = count - first < AMSA_BATCH ? count - first : AMSA_BATCH;
    for (int i = 0; i < some; i++) timed[i] = row[first + i] * layers + (uint32_t)layer;
    amsa_row_counter_add(&self->recent, &self->moves, some, timed, next + first,
                         agents ? agents + first : NULL);
  }
}

void amsa_batches_step(amsa_batches *self, const double *policy, const amsa_flow *crowd,
                       double restart) {
  amsa_trial *trial = self->trial;
  if (!trial->sampling.type->has_agents) return;
  amsa_sampler_backup(&self->sampler,
                      &(amsa_request){.iteration = trial->iteration,
                                      .policy = policy,
                                      .restart = restart,
                                      .density = crowd ? crowd->density : NULL,
                                      .aggregates = crowd ? crowd->aggregates : NULL,
                                      .record = record,
                                      .record_context = self,
                                      .unchanged = self->unchanged});
  self->unchanged = true;
  trial->samples += self->sampler.samples;
}

/* Agents stand in for the crowd, so their explorers go mostly where nobody does. Returns how many
 * moves the agents have made. */
static double size_batch(const amsa_batches *self, amsa_placement *where) {
  const amsa_trial *trial = self->trial;
  double rows = amsa_tally_rows(trial->model->info), each = samples_per_iteration(trial->problem);
  double own = each * (double)(trial->iteration - self->last);
  bool agents = trial->sampling.type->has_agents;
  where->even = self->drawn == 0 ? fmax(FIRST_PER_ROW * rows, each) : agents ? 0.75 * own : own;
  where->weighted = agents ? 0.25 * own : own;
  /* The error of a linear fit must fall with the noise. */
  where->dither = fmin(0.3, 6 / sqrt(sqrt(self->drawn / rows + 1)));
  return agents ? own : 0;
}

static int add_batch(amsa_batches *self, amsa_placement *where, amsa_renewal *renewal,
                     amsa_exploration *batch, amsa_error *error) {
  amsa_trial *trial = self->trial;
  amsa_model *model = trial->model;
  const amsa_sampling *sampling = &trial->sampling;
  double moved = size_batch(self, where);
  amsa_explorer explorer = {
      model, trial->comm,
      amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_EXPLORING, 0), &renewal->budget};
  AMSA_TRY(amsa_explore(&explorer, (uint64_t)trial->iteration, where, batch, error));
  renewal->explored = batch->samples;
  renewal->samples = batch->samples + moved;

  /* What was drawn in earlier crowds fades, as the linear fit does not reach there. */
  double kept = self->drawn / (self->drawn + renewal->samples);
  kept = !amsa_transitions_see_crowd(model->info) ? 1
         : self->average.features                 ? kept
                                                  : kept * kept * kept;
  renewal->weight = kept * self->weight + renewal->samples;
  renewal->lambda = renewal->samples / renewal->weight;
  amsa_draw *moves = &batch->draw[batch->draws++];
  if (where->crowd) moves->crowd = *where->crowd;
  amsa_tallies *sum = &renewal->average;
  amsa_row_counter_flush(&self->recent, &self->moves);
  int code = amsa_counter_reduce(&self->moves, amsa_replicas(model, trial->comm), &batch->arena,
                                 &moves->counts, error);
  if (!code)
    code = amsa_tallies_add(sum, kept, &self->average, model, batch->draws, batch->draw, error);
  AMSA_TRY(amsa_comm_agree(trial->comm, code, error));
  return amsa_estimate_open(&renewal->estimate, model, sum, error);
}

bool amsa_renewal_open(amsa_batches *self, amsa_placement where, amsa_renewal *renewal) {
  amsa_trial *trial = self->trial;
  *renewal = (amsa_renewal){.budget = {.passes = amsa_budget_default(trial->model->info),
                                       .should_stop = trial->should_stop,
                                       .context = trial->stop_context}};
  amsa_exploration batch;
  amsa_error error = {0};
  int code = amsa_comm_agree(trial->comm, add_batch(self, &where, renewal, &batch, &error), &error);
  amsa_arena_release(&batch.arena);
  if (code && !renewal->budget.interrupted) amsa_error_copy(&trial->fault, &error);
  return !code;
}

static void schedule(amsa_batches *self, const amsa_renewal *renewal) {
  const amsa_trial *trial = self->trial;
  const amsa_model *estimate = &renewal->estimate.model;
  const amsa_game_info *info = estimate->info;
  double passes = (double)(estimate->passes - trial->model->passes);
  double work = passes * amsa_game_rows(info) * info->mean_successors / 10; /* in samples */
  if (renewal->settled && !trial->model->simulator) work = INFINITY; /* counts are nearly free */
  double size = fmin(fmax(least_growth * self->drawn, work), most_growth * self->drawn);
  if (trial->model->simulator) size = fmin(size, most_simulated);
  size = fmax(size, LEAST_PER_ROW * amsa_tally_rows(info));
  self->last = trial->iteration;
  self->due = self->last + (int64_t)ceil(size / (2 * samples_per_iteration(trial->problem)));
}

bool amsa_renewal_accept(amsa_batches *self, amsa_renewal *renewal) {
  amsa_trial *trial = self->trial;
  trial->interrupted = amsa_comm_any(trial->comm, renewal->budget.interrupted);
  if (trial->interrupted || amsa_comm_any(trial->comm, trial->fault.code != AMSA_OK)) return false;
  amsa_tallies old = self->average;
  self->average = renewal->average;
  renewal->average = old;
  amsa_counter_empty(&self->moves);
  self->drawn += renewal->samples;
  self->weight = renewal->weight;
  self->unchanged = false;
  trial->samples += renewal->explored;
  schedule(self, renewal);
  return true;
}

void amsa_renewal_close(amsa_renewal *renewal) {
  amsa_estimate_close(&renewal->estimate);
  amsa_tallies_clear(&renewal->average);
}
