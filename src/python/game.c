/* A game of Python functions behind the callbacks of amsa/game.h. Each function answers for all
 * states at once, and is asked again only when the time or the crowd has changed. */
#include "bridge.h"

#include <fenv.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
  double parameters[AMSA_PYTHON_PARAMETERS];
  const char *fingerprint; /* a setting, so that a resume refuses another game */

  const amsa_python_game *game;
  int64_t aggregates;
  struct memory { /* which callbacks change, although their game is const */
    amsa_python_arrays arrays;
    bool failed; /* Python keeps the exception, and the library is shown what it refuses */
    amsa_field last[AMSA_PYTHON_FUNCTIONS];
  } own, *memory;
} instance;

/* `setup` has no argument that could carry it. */
static const amsa_python_game *described;

static int64_t row_start(const instance *self, int64_t row) {
  const int64_t *start = self->own.arrays.row_start;
  return start ? start[row] : row * self->game->states;
}

/* NumPy and the user expect subnormal numbers, which the library's iterations flush. */
static bool ask(const instance *self, int function, int64_t slot, int count, uint64_t seed) {
  struct memory *memory = self->memory;
  if (memory->failed) return false;
  fenv_t library;
  fegetenv(&library);
  fesetenv(FE_DFL_ENV);
  memory->arrays.answered = false;
  self->game->ask(memory->arrays.handle, function, slot, count, seed);
  fesetenv(&library);
  memory->failed = !memory->arrays.answered;
  return !memory->failed;
}

/* Rows from single precision miss 1 by more than the library allows. */
static void rescale_rows(const instance *self, double *values) {
  for (int64_t row = 0; row < self->game->states * self->game->actions; row++) {
    int64_t first = row_start(self, row), end = row_start(self, row + 1);
    double sum = 0;
    for (int64_t i = first; i < end; i++) sum += values[i];
    if (fabs(sum - 1) > 1e-12 && fabs(sum - 1) <= 1e-5)
      for (int64_t i = first; i < end; i++) values[i] /= sum;
  }
}

/* Writes the question into its slot. Returns whether that had it already. */
static bool pose(const instance *self, amsa_python_function function, const amsa_field *field,
                 int64_t slot) {
  const amsa_python_answers *answers = &self->own.arrays.answers[function];
  amsa_field *last = &self->memory->last[function];
  if (field->unchanged && field->aggregates == last->aggregates && field->time == last->time)
    return true;
  *last = *field;
  int64_t time = answers->sees & AMSA_SEES_TIME ? field->time : 0;
  int64_t seen = answers->sees & AMSA_SEES_AGGREGATES ? self->aggregates : 0;
  double *crowd = answers->crowds + slot * seen;
  size_t bytes = (size_t)seen * sizeof *crowd;
  if (answers->times[slot] == time && memcmp(crowd, field->aggregates, bytes) == 0) return true;
  answers->times[slot] = time;
  memcpy(crowd, field->aggregates, bytes);
  return false;
}

/* A function's answer in this field, or NULL once any has failed. */
static const double *answer(const instance *self, amsa_python_function function,
                            const amsa_field *field) {
  const amsa_python_answers *answers = &self->own.arrays.answers[function];
  int64_t slot = answers->slots > 1 ? field->time % answers->slots : 0;
  double *values = answers->values + slot * answers->width;
  if (!pose(self, function, field, slot) && ask(self, function, slot, 0, 0) &&
      function == AMSA_PYTHON_TRANSITION)
    rescale_rows(self, values);
  return self->own.failed ? NULL : values;
}

static void copy_part(const double *values, int64_t first, int64_t count, double *part) {
  if (values) memcpy(part, values + first, (size_t)count * sizeof *part);
  for (int64_t i = 0; !values && i < count; i++) part[i] = NAN;
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *paid) {
  const instance *self = data;
  int64_t actions = self->game->actions;
  first += field->player * self->game->states;
  copy_part(answer(self, AMSA_PYTHON_REWARD, field), first * actions, count * actions, paid);
}

static void terminal_reward(const void *data, const amsa_field *field, int64_t first, int count,
                            double *paid) {
  first += field->player * ((const instance *)data)->game->states;
  copy_part(answer(data, AMSA_PYTHON_TERMINAL_REWARD, field), first, count, paid);
}

static void outputs(const void *data, const amsa_field *field, double *found) {
  copy_part(answer(data, AMSA_PYTHON_OUTPUTS, field), 0, ((const instance *)data)->game->outputs,
            found);
}

static int successors(const void *data, int64_t state, int population, int action, int64_t *next) {
  (void)population;
  const instance *self = data;
  int64_t row = state * self->game->actions + action, first = row_start(self, row);
  int count = (int)(row_start(self, row + 1) - first);
  const int32_t *listed = self->own.arrays.successor;
  for (int i = 0; i < count; i++) next[i] = listed ? listed[first + i] : i;
  return count;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const instance *self = data;
  int count = successors(self, state, 0, action, next);
  copy_part(answer(self, AMSA_PYTHON_TRANSITION, field),
            row_start(self, state * self->game->actions + action), count, probability);
  return count;
}

static void step(const void *data, const amsa_field *field, int count, const int64_t *state,
                 const int *action, uint64_t *random, int64_t *next) {
  const instance *self = data;
  const amsa_python_arrays *arrays = &self->own.arrays;
  for (int i = 0; i < count; i++) arrays->state[i] = state[i], arrays->action[i] = action[i];
  pose(self, AMSA_PYTHON_STEP, field, 0);
  bool drawn = ask(self, AMSA_PYTHON_STEP, 0, count, random[0]);
  for (int i = 0; i < count; i++) next[i] = drawn ? arrays->next[i] : -1;
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)population;
  copy_part(((const instance *)data)->game->initial, first, count, mass);
}

static int legal(const void *data, int64_t state, int population, int action) {
  (void)population;
  const amsa_python_game *game = ((const instance *)data)->game;
  return game->legal[state * game->actions + action];
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const amsa_python_game *game = ((const instance *)data)->game;
  if (!game->labels[axis]) return AMSA_NO_LABEL;
  snprintf(text, size, "%s", game->labels[axis][index]);
  return (amsa_label_type)game->label_types[axis];
}

/* ---- A continuous choice ---- */

static void put(const instance *self, int function, const amsa_field *field, int64_t first,
                int count, amsa_python_question question) {
  question.time = field->time;
  question.aggregates = field->aggregates;
  self->memory->arrays.question = question;
  if (!ask(self, function, first, count, 0)) copy_part(NULL, 0, count, question.answers[0]);
}

static void choice_reward(const void *data, const amsa_field *field, int count,
                          const int64_t *state, const double *choice, double *paid) {
  put(data, AMSA_PYTHON_CHOICE_REWARD, field, 0, count,
      (amsa_python_question){.state = state, .choice = choice, .answers = {paid}});
}

static void choice_bounds(const void *data, const amsa_field *field, int64_t first, int count,
                          double *low, double *high) {
  put(data, AMSA_PYTHON_CHOICE_BOUNDS, field, first, count,
      (amsa_python_question){.answers = {low, high}});
}

static void choice_terminal_reward(const void *data, const amsa_field *field, int64_t first,
                                   int count, double *paid) {
  put(data, AMSA_PYTHON_CHOICE_TERMINAL_REWARD, field, first, count,
      (amsa_python_question){.answers = {paid}});
}

static void choice_outputs(const void *data, const amsa_field *field, double *found) {
  put(data, AMSA_PYTHON_CHOICE_OUTPUTS, field, 0, (int)((const instance *)data)->game->outputs,
      (amsa_python_question){.answers = {found}});
}

static int choice_aggregate(const void *data, int64_t state, int population, int action, int *index,
                            double *weight) {
  (void)population, (void)action;
  const amsa_python_game *game = ((const instance *)data)->game;
  for (int k = 0; k < game->choice->aggregates; k++) {
    index[k] = k;
    weight[k] = game->choice->weights[k * game->states + state];
  }
  return (int)game->choice->aggregates;
}

static void declare_choice(const amsa_python_choice *choice, amsa_game_info *info) {
  info->choice = AMSA_CONTINUOUS | (unsigned)choice->promises;
  info->reward_sees = choice->sees_aggregates ? AMSA_SEES_AGGREGATES : 0;
  info->aggregates = (int)choice->aggregates;
}

static void describe_choice(const amsa_python_game *game, amsa_game *calls) {
  calls->choice_reward = choice_reward;
  calls->choice_bounds = game->choice->has_bounds ? choice_bounds : NULL;
  calls->terminal_reward = game->has_terminal_reward ? choice_terminal_reward : NULL;
  calls->aggregate = choice_aggregate;
  calls->outputs = choice_outputs;
}

/* ---- The descriptor ---- */

static void declare_sight(instance *self, amsa_game_info *info) {
  const amsa_python_game *game = self->game;
  const amsa_python_answers *answers = self->own.arrays.answers;
  info->reward_sees = (unsigned)answers[AMSA_PYTHON_REWARD].sees;
  info->transition_sees =
      (unsigned)answers[game->is_simulator ? AMSA_PYTHON_STEP : AMSA_PYTHON_TRANSITION].sees;
  int64_t sees = info->reward_sees | info->transition_sees |
                 answers[AMSA_PYTHON_TERMINAL_REWARD].sees | answers[AMSA_PYTHON_OUTPUTS].sees;
  if (!(sees & AMSA_SEES_AGGREGATES)) return;
  self->aggregates = game->states * (game->sees_actions ? game->actions : 1);
  info->aggregation = game->sees_actions ? AMSA_BY_ACTION : AMSA_WHOLE_DISTRIBUTION;
}

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  instance *self = data;
  const amsa_python_game *game = self->game = described;
  self->memory = &self->own;
  game->open(&self->own.arrays, self->parameters,
             info->criterion == AMSA_FINITE ? info->horizon : 0);
  if (!self->own.arrays.answered)
    return amsa_fail(error, AMSA_BAD_INPUT, "game: one of its functions failed");
  if (isnan(info->discount) && info->criterion == game->criterion) info->discount = game->discount;
  info->states = game->states;
  info->actions = (int)game->actions;
  info->players = (int)game->players;
  for (int i = 0; i < info->players; i++) info->player_actions[i] = (int)game->player_actions[i];
  if (info->criterion == game->criterion) info->discounts = game->discounts;
  memcpy(info->grid, game->grid, sizeof info->grid);
  memcpy(info->grid_axes, game->grid_axes, sizeof info->grid_axes);
  info->outputs = (int)game->outputs;
  info->output_names = game->output_names;
  info->whole_arrays = true;
  declare_sight(self, info);
  if (game->choice) declare_choice(game->choice, info);
  int64_t rows = game->states * game->actions;
  for (int64_t row = 0; row < rows; row++) {
    int64_t length = row_start(self, row + 1) - row_start(self, row);
    if (length > info->successors) info->successors = length;
  }
  info->mean_successors = (double)row_start(self, rows) / (double)rows;
  return AMSA_OK;
}

static void release(void *data) {
  const instance *self = data;
  if (self->own.arrays.handle) self->game->close(self->own.arrays.handle);
}

void amsa_python_describe(amsa_python_descriptor *descriptor, const amsa_python_game *game) {
  *descriptor = (amsa_python_descriptor){
      .calls = {AMSA_GAME_HEADER, .name = "python", .options = descriptor->options,
                .data_size = sizeof(instance), .kind = (amsa_game_kind)game->kind,
                .criterion = (amsa_criterion)game->criterion, .horizon = game->horizon,
                .setup = setup, .release = release, .initial = game->initial ? initial : NULL,
                .legal = game->legal ? legal : NULL, .reward = reward,
                .terminal_reward = game->has_terminal_reward ? terminal_reward : NULL,
                .transition = game->is_simulator ? NULL : transition,
                .step = game->is_simulator ? step : NULL,
                .successors = game->is_simulator && game->lists_successors ? successors : NULL,
                .label = label, .outputs = outputs},
      .options = {{.name = "fingerprint",
                   .type = AMSA_TEXT,
                   .offset = offsetof(instance, fingerprint)}},
      .outer = described};
  if (!isnan(game->discount)) descriptor->calls.discount = game->discount;
  if (game->choice) describe_choice(game, &descriptor->calls);
  for (int64_t i = 0; i < game->parameters; i++)
    descriptor->options[i + 1] =
        (amsa_option){.name = game->parameter_names[i],
                      .type = AMSA_REAL,
                      .offset = offsetof(instance, parameters) + (size_t)i * sizeof(double),
                      .initial = game->parameter_defaults[i]};
  described = game;
}

void amsa_python_withdraw(const amsa_python_descriptor *descriptor) {
  described = descriptor->outer;
}
