/* Whether a game with a continuous choice is concave or monotone, and sees no more, as it says. */
#include "model/choice.h"

#include <inttypes.h>
#include <math.h>

enum { STATES = 256, POINTS = 65, SAMPLE = STATES * POINTS, TIMES = 4 };

static const double slack = 1e-9; /* of the rewards' sizes, for rounding */

/* Each tested state has POINTS evenly spaced choices. */
typedef struct {
  amsa_choices choices;
  int64_t tested, count;
  int64_t *state;
  double *choice, *reward, *other;
} sample;

static void draw(sample *self, int64_t turn) {
  const amsa_choices *choices = &self->choices;
  int64_t gap = choices->states / self->tested;
  for (int64_t k = 0, i = 0; k < self->tested; k++) {
    int64_t s = k * choices->states / self->tested + (7 * k + turn) % gap;
    double low = choices->low[s], high = choices->high[s];
    for (int p = 0; p < POINTS; p++, i++) {
      self->state[i] = s;
      self->choice[i] = fmin(low + (high - low) * p / (POINTS - 1), high);
    }
  }
  amsa_choices_pay(choices, self->count, self->state, self->choice, self->reward);
}

static void test_concavity(const sample *self) {
  const double *r = self->reward;
  for (int64_t first = 0; first < self->count; first += POINTS) {
    int64_t begin = first, end = first + POINTS - 1;
    while (begin < end && r[begin] == -INFINITY) begin++;
    while (begin < end && r[end] == -INFINITY) end--;
    for (int64_t i = begin + 1; i < end; i++)
      if (r[i] == -INFINITY ||
          r[i - 1] + r[i + 1] - 2 * r[i] > slack * (fabs(r[i - 1]) + fabs(r[i + 1])))
        amsa_model_fault(self->choices.model, self->state[i], -1,
                         "its reward is declared concave, but the choices %.6g, %.6g and %.6g pay "
                         "%.10g, %.10g and %.10g; bound the choice, or leave the declaration out",
                         self->choice[i - 1], self->choice[i], self->choice[i + 1], r[i - 1], r[i],
                         r[i + 1]);
  }
}

static void test_bounds_rise(const amsa_choices *choices) {
  const double *low = choices->low, *high = choices->high;
  for (int64_t s = 1; s < choices->states; s++)
    if (s % choices->levels && (low[s] < low[s - 1] || high[s] < high[s - 1]))
      amsa_model_fault(choices->model, s, -1,
                       "its choice is declared monotone, but its bounds, %.10g and %.10g, lie "
                       "below those of the level before; leave the declaration out",
                       low[s], high[s]);
}

/* Each sampled state is compared with the next level, in the choices that both have. */
static void test_monotonicity(sample *self) {
  const amsa_choices *choices = &self->choices;
  const double *r = self->reward, *above = self->other;
  for (int64_t i = 0; i < self->count; i++) {
    int64_t s = self->state[i] += (self->state[i] + 1) % choices->levels != 0;
    if (self->choice[i] >= choices->low[s]) continue;
    self->choice[i] = choices->low[s];
    self->reward[i] = -INFINITY;
  }
  amsa_choices_pay(choices, self->count, self->state, self->choice, self->other);
  for (int64_t i = 1; i < self->count; i++) {
    double size = fabs(r[i]) + fabs(r[i - 1]) + fabs(above[i]) + fabs(above[i - 1]);
    double gain = r[i] - r[i - 1], gain_above = above[i] - above[i - 1];
    if (i % POINTS && isfinite(size) && gain_above < gain - slack * size)
      amsa_model_fault(choices->model, self->state[i], -1,
                       "its choice is declared monotone, but choosing %.6g for %.6g gains %.10g, "
                       "and %.10g at the level before; leave the declaration out",
                       self->choice[i], self->choice[i - 1], gain_above, gain);
  }
}

/* The sample was drawn with other aggregates than `start`, which the game says it does not read. */
static void test_blindness(sample *self, const double *start) {
  amsa_choices *choices = &self->choices;
  amsa_choices_face(choices, choices->field.time, start);
  int64_t differs = -1;
  for (int64_t i = 0; i < self->count; i += POINTS)
    if (self->choice[i] != choices->low[self->state[i]] ||
        self->choice[i + POINTS - 1] > choices->high[self->state[i]])
      differs = i;
  if (differs < 0) amsa_choices_pay(choices, self->count, self->state, self->choice, self->other);
  for (int64_t i = 0; differs < 0 && i < self->count; i++)
    if (self->reward[i] != self->other[i]) differs = i;
  if (differs >= 0)
    amsa_model_fault(choices->model, self->state[differs], -1,
                     "its choice reads field->aggregates, so `setup` must add AMSA_SEES_AGGREGATES "
                     "to info->reward_sees");
}

int amsa_choice_test(amsa_model *model, const double *aggregates, amsa_error *error) {
  const amsa_game_info *info = model->info;
  amsa_arena arena = {0};
  sample self = {.tested = info->states < STATES ? info->states : STATES,
                 .state = AMSA_NEW(&arena, int64_t, SAMPLE),
                 .choice = AMSA_NEW(&arena, double, SAMPLE),
                 .reward = AMSA_NEW(&arena, double, SAMPLE),
                 .other = AMSA_NEW(&arena, double, SAMPLE)};
  self.count = self.tested * POINTS;
  double *nearby = AMSA_NEW(&arena, double, info->aggregates);
  amsa_choices_open(&self.choices, model, &arena);
  int code = amsa_arena_check(&arena, error);
  for (int k = 0; !code && k < info->aggregates; k++) nearby[k] = 0.9 * aggregates[k];
  for (int64_t turn = 0; !code && turn < TIMES && !model->fault.code; turn++) {
    amsa_choices_face(&self.choices, (model->layers - 1) * turn / (TIMES - 1),
                      turn % 2 ? nearby : aggregates);
    draw(&self, turn);
    if (info->choice & AMSA_CONCAVE) test_concavity(&self);
    if (turn == 1 && info->aggregates && !(info->reward_sees & AMSA_SEES_AGGREGATES))
      test_blindness(&self, aggregates);
    if (info->choice & AMSA_MONOTONE) test_bounds_rise(&self.choices);
    if (info->choice & AMSA_MONOTONE && !model->fault.code) test_monotonicity(&self);
  }
  amsa_arena_release(&arena);
  return code;
}
