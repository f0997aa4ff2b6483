/* Running a user's system. Batches are cut from the agents alone, a batch adds up its own samples,
 * and amsa_sum adds the batches, so the bits do not depend on which rank holds which. */
#include "systems/custom/custom.h"

#include "base/random.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* ---- What the system says of itself ---- */

static amsa_system_info *info_of(const amsa_problem *problem) {
  const amsa_system *calls = problem->system->context;
  return (amsa_system_info *)((char *)problem->options + AMSA_CUSTOM_INFO_AT(calls->data_size));
}

enum { MOST_ENTRIES = 100000000, MOST_AGENT_BYTES = 1 << 24, MOST_BATCH = 1 << 20 };

amsa_system_type amsa_custom_kind(const amsa_system *calls) {
  static const amsa_option none[] = {{0}};
  return (amsa_system_type)AMSA_CUSTOM_KIND(
      calls, calls->name ? calls->name : "custom", calls->summary ? calls->summary : "",
      calls->options ? calls->options : none, calls->data_size);
}

static amsa_level_info level_of(const amsa_problem *problem, int level) {
  const amsa_system *calls = problem->system->context;
  int levels = info_of(problem)->levels;
  /* From 1/32 to 1/8: a quarter of the default lambda is the most that does not ring. */
  double slowness = levels > 1 ? (double)(levels - 1 - level) / (levels - 1) : 0;
  amsa_level_info info = {.size = 1, .step = {amsa_pow(0.25, slowness) / 8, 1000, 1}};
  snprintf(info.name, sizeof info.name, "level%d", level + 1);
  if (calls->level) calls->level(problem->options, level, &info);
  return info;
}

/* Names become keys of the settings and paths in the result. */
static int add_name(char (*names)[AMSA_NAME_SIZE], int index, const char *what, const char *name,
                    const char *const *reserved, amsa_error *error) {
  const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  size_t length = strnlen(name, AMSA_NAME_SIZE);
  if (length == 0 || length == AMSA_NAME_SIZE || strspn(name, letters) != length)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the %s name \"%.*s\" must be 1 to %d letters, digits and underscores", what,
                     (int)length, name, AMSA_NAME_SIZE - 1);
  for (; *reserved; reserved++)
    if (strcmp(name, *reserved) == 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "no %s may be named \"%s\"", what, name);
  for (int i = 0; i < index; i++)
    if (strcmp(name, names[i]) == 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "two %ss are named \"%s\"", what, name);
  memcpy(names[index], name, length + 1);
  return AMSA_OK;
}

static int check_step(const char *name, amsa_step_rule rule, double most, amsa_error *error) {
  if (rule.initial >= 0 && rule.initial <= most && rule.delay > 0 && rule.power >= 0 &&
      isfinite(rule.initial + rule.delay + rule.power))
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "the default step of %s is {%g, %g, %g}; it needs a finite initial in [0,%g], "
                   "a positive delay and a power that is not negative",
                   name, rule.initial, rule.delay, rule.power, most);
}

static int check_range(const char *what, double value, double least, double most,
                       amsa_error *error) {
  if (value >= least && value <= most) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s is %.15g; amsa takes from %.15g to %.15g", what,
                   value, least, most);
}

static int outline_levels(amsa_problem *problem, amsa_error *error) {
  static const char *const reserved[] = {"estimate", "trial", "point", NULL};
  amsa_outline *outline = &problem->outline;
  double entries = 0;
  for (int i = 0; i < outline->levels; i++) {
    amsa_level_info level = level_of(problem, i);
    AMSA_TRY(add_name(outline->level, i, "level", level.name, reserved, error));
    AMSA_TRY(check_step(level.name, level.step, INFINITY, error));
    if (check_range("its size", (double)level.size, 1, MOST_ENTRIES, error) ||
        check_range("its lookahead", level.lookahead, 0, 1e300, error))
      return amsa_error_place(error, "level %s", level.name);
    entries += (double)level.size;
  }
  return check_range("the size of all levels together", entries, 1, MOST_ENTRIES, error);
}

static int outline_metrics(amsa_problem *problem, amsa_error *error) {
  static const char *const reserved[] = {"iteration", "seconds", "samples", "step",  "theta",
                                         "f",         "status",  "trial",   "point", "relative_gap",
                                         NULL};
  const amsa_system *calls = problem->system->context;
  const char *const *names = info_of(problem)->metrics;
  amsa_outline *outline = &problem->outline;
  for (outline->metrics = 0; names && names[outline->metrics]; outline->metrics++) {
    int index = outline->metrics;
    if (index == AMSA_MAX_METRICS - 1) /* relative_gap is the last */
      return amsa_fail(error, AMSA_BAD_INPUT, "it names more than %d metrics", index);
    AMSA_TRY(add_name(outline->metric, index, "metric", names[index], reserved, error));
  }
  if (!calls->metrics == !outline->metrics) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "metrics need both their names in `setup` and the `metrics` callback");
}

static int describe(amsa_problem *problem, amsa_error *error) {
  const amsa_system *calls = problem->system->context;
  if (!calls->setup || !calls->sample)
    return amsa_fail(error, AMSA_BAD_INPUT, "its descriptor needs `%s`",
                     calls->setup ? "sample" : "setup");
  amsa_system_info *info = info_of(problem);
  *info = (amsa_system_info){.batch = 64, .estimate = {0.5, 1000, 1}};
  error->message[0] = 0;
  int code = calls->setup(problem->options, info, error);
  if (code)
    return amsa_fail(error, code == AMSA_FAILED ? code : AMSA_BAD_INPUT, "%s",
                     error->message[0] ? error->message : "its `setup` failed");
  AMSA_TRY(check_range("the number of levels", info->levels, 1, AMSA_MAX_LEVELS, error));
  AMSA_TRY(check_range("agent_size", (double)info->agent_size, 0, MOST_AGENT_BYTES, error));
  AMSA_TRY(check_range("batch", info->batch, 1, MOST_BATCH, error));
  AMSA_TRY(check_step("estimate", info->estimate, 1, error));
  /* The limit of amsa_sum. */
  AMSA_TRY(check_range("sampler.agents", (double)problem->sampling.agents, 1, 0x1p31 * info->batch,
                       error));
  problem->outline.levels = info->levels;
  AMSA_TRY(outline_levels(problem, error));
  return outline_metrics(problem, error);
}

int amsa_custom_describe(amsa_problem *problem, amsa_error *error) {
  if (!describe(problem, error)) return AMSA_OK;
  return amsa_error_place(error, "system %s", problem->system->name);
}

void amsa_custom_release(amsa_problem *problem) {
  const amsa_system *calls = problem->system->context;
  if (calls->release && problem->options) calls->release(problem->options);
}

/* ---- A trial ---- */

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
    self->levels[i] = level_of(trial->problem, i);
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
               .info = info_of(problem),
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
  const amsa_system_info *info = info_of(problem);
  double entries = 0;
  for (int i = 0; i < info->levels; i++) entries += (double)level_of(problem, i).size;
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
