/* Running a user's system. Batches are cut from the agents alone, a batch adds up its own samples,
 * and amsa_sum adds the batches, so the bits do not depend on which rank holds which. */
#include "systems/custom/custom.h"

#include "base/random.h"

#include <string.h>

typedef struct {
  const amsa_system *calls;
  const void *data;
  const amsa_system_info *info;
  const amsa_comm *comm;
  amsa_level_info *levels;

  int64_t agents, first, count; /* all, and this rank's */
  char *states;
  uint64_t stream, *random;

  const double **point; /* [level] */
  double **sample;      /* [level] */
  amsa_sum *sums;       /* of all entries; NULL if this rank's one batch is all there is */
  int64_t entries;
} custom;

static void look_at_points(custom *self, const amsa_sa *sa) {
  for (int i = 0; i < sa->levels; i++) self->point[i] = sa->level[i].point;
}

/* The batch that begins at this rank's agent `offset`, with fresh random words. */
static amsa_batch batch_at(custom *self, uint64_t stream, int64_t iteration, int64_t offset) {
  int64_t left = self->count - offset;
  amsa_batch batch = {.iteration = iteration,
                      .theta = self->point,
                      .first = self->first + offset,
                      .count = left < self->info->batch ? (int)left : self->info->batch,
                      .agents = self->states + (size_t)offset * self->info->agent_size,
                      .random = self->random};
  amsa_random_fill(stream, (uint64_t)iteration, batch.first, batch.count, self->random);
  return batch;
}

static void bank_samples(custom *self, const amsa_sa *sa) {
  amsa_sum *sum = self->sums;
  for (int i = 0; i < sa->levels; i++)
    for (int64_t k = 0; k < sa->level[i].size; k++) {
      amsa_sum_add(sum++, self->sample[i][k]);
      self->sample[i][k] = 0;
    }
}

static void total_samples(custom *self, const amsa_sa *sa) {
  amsa_sum *sum = self->sums;
  amsa_comm_merge(self->comm, (int)self->entries, sum);
  for (int i = 0; i < sa->levels; i++)
    for (int64_t k = 0; k < sa->level[i].size; k++) self->sample[i][k] = amsa_sum_value(sum++);
  memset(self->sums, 0, (size_t)self->entries * sizeof *sum);
}

static double sample(void *system, amsa_sa *sa) {
  custom *self = system;
  look_at_points(self, sa);
  for (int i = 0; i < sa->levels; i++) self->sample[i] = sa->level[i].sample;
  for (int64_t offset = 0; offset < self->count; offset += self->info->batch) {
    amsa_batch batch = batch_at(self, self->stream, sa->iteration, offset);
    self->calls->sample(self->data, &batch, self->sample);
    if (self->calls->step) self->calls->step(self->data, &batch);
    if (self->sums) bank_samples(self, sa);
  }
  if (self->sums) total_samples(self, sa);
  double agents = (double)self->agents;
  for (int i = 0; self->agents > 1 && i < sa->levels; i++)
    for (int64_t k = 0; k < sa->level[i].size; k++) self->sample[i][k] /= agents;
  return agents;
}

static void project(void *system, int level, double *x) {
  const custom *self = system;
  self->calls->project(self->data, level, x);
}

/* Levels mostly share one decay, which is then computed once. */
static void default_steps(void *system, amsa_sa *sa) {
  const custom *self = system;
  const amsa_step_rule *last = &self->info->estimate;
  double decay = amsa_decay(sa->iteration, last->delay, last->power);
  sa->lambda = last->initial * decay;
  for (int i = 0; i < sa->levels; i++) {
    const amsa_step_rule *rule = &self->levels[i].step;
    if (rule->delay != last->delay || rule->power != last->power)
      decay = amsa_decay(sa->iteration, rule->delay, rule->power);
    last = rule;
    sa->level[i].step = rule->initial * decay;
    sa->level[i].lookahead = self->levels[i].lookahead;
  }
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  custom *self = trial->self;
  const amsa_sampling *sampling = &trial->sampling;
  uint64_t stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_PILOT, 0);
  for (int i = 0; i < trial->sa->levels; i++) {
    double *theta = trial->sa->level[i].theta;
    uint64_t word = amsa_random_word(stream, 0, (uint64_t)i);
    if (self->calls->start) self->calls->start(self->data, i, &word, theta);
    if (self->calls->project) self->calls->project(self->data, i, theta);
    self->point[i] = theta;
  }
  if (!self->calls->start_agents) return AMSA_OK;
  stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_START, 0);
  for (int64_t offset = 0; offset < self->count; offset += self->info->batch) {
    amsa_batch batch = batch_at(self, stream, 0, offset);
    self->calls->start_agents(self->data, &batch);
  }
  return AMSA_OK;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *result) {
  custom *self = trial->self;
  look_at_points(self, trial->sa);
  for (int i = 0; i < trial->sa->levels; i++)
    memcpy(trial->solution.item[i].data, self->point[i],
           (size_t)trial->sa->level[i].size * sizeof(double));
  if (self->calls->metrics && amsa_budget_spend(budget, trial->comm))
    self->calls->metrics(self->data, self->point, result->metric);
}

static void open_levels(amsa_trial *trial, custom *self) {
  for (int i = 0; i < trial->sa->levels; i++) {
    self->levels[i] = amsa_custom_level(trial->problem, i);
    const char *name = trial->problem->outline.level[i];
    const char *axis = amsa_arena_print(&trial->arena, "%s_entry", name);
    amsa_array shape = amsa_array_plain(name, AMSA_FLOAT64, NULL, axis, self->levels[i].size);
    amsa_trial_add_level(trial, i, shape);
    amsa_trial_add_solution(trial, shape);
    self->entries += self->levels[i].size;
  }
}

static void open_agents(amsa_trial *trial, custom *self) {
  const amsa_comm *comm = trial->comm;
  int64_t batch = self->info->batch, batches = (self->agents + batch - 1) / batch;
  int64_t first = batch * amsa_block_start(batches, comm->size, comm->rank);
  int64_t end = batch * amsa_block_start(batches, comm->size, comm->rank + 1);
  self->first = first < self->agents ? first : self->agents;
  self->count = (end < self->agents ? end : self->agents) - self->first;
  self->states = amsa_arena_take(&trial->arena, self->count, self->info->agent_size);
  self->random = AMSA_NEW(&trial->arena, uint64_t, batch);
  if (batches > 1 || comm->size > 1) self->sums = AMSA_NEW(&trial->arena, amsa_sum, self->entries);
  if (self->info->agent_size == 0) return;
  amsa_array states =
      amsa_array_block("agents", AMSA_BYTE, self->states, "agent", self->agents, comm);
  states.first = self->first, states.count = self->count;
  amsa_arrays_add(&trial->state, &trial->arena,
                  amsa_array_widen(states, "agent_byte", (int64_t)self->info->agent_size));
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators unconstrained = {sample, NULL, default_steps, NULL};
  static const amsa_operators projected = {sample, project, default_steps, NULL};
  amsa_arena *arena = &trial->arena;
  const amsa_problem *problem = trial->problem;
  const amsa_sampling *sampling = &trial->sampling;
  int levels = trial->sa->levels;
  custom *self = AMSA_NEW(arena, custom, 1);
  AMSA_TRY(amsa_arena_check(arena, error));
  *self =
      (custom){.calls = problem->system->context,
               .data = problem->options,
               .info = amsa_custom_info(problem),
               .comm = trial->comm,
               .levels = AMSA_NEW(arena, amsa_level_info, levels),
               .agents = sampling->agents,
               .stream = amsa_random_stream(sampling->seed, sampling->trial, AMSA_FOR_SIMULATOR, 0),
               .point = AMSA_NEW(arena, const double *, levels),
               .sample = AMSA_NEW(arena, double *, levels)};
  AMSA_TRY(amsa_arena_check(arena, error));
  open_levels(trial, self);
  open_agents(trial, self);
  trial->self = self;
  trial->sa->operators = self->calls->project ? &projected : &unconstrained;
  return amsa_arena_check(arena, error);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_system_info *info = amsa_custom_info(problem);
  double entries = 0;
  for (int i = 0; i < info->levels; i++) entries += (double)amsa_custom_level(problem, i).size;
  return entries * (5 * sizeof(double) + sizeof(amsa_sum)) +
         ((double)problem->sampling.agents / ranks + info->batch) * (double)info->agent_size;
}

static const amsa_method learner = {.name = "amsa",
                                    .stochastic = true,
                                    .bytes = bytes,
                                    .create = create,
                                    .start = start,
                                    .score = score};
const amsa_method *const amsa_custom_methods[] = {&learner, NULL};
