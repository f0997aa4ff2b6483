/* A uniform choice is no measure here: where utility has a pole, its value is -infinity. The
 * yardstick is what the rewards of one step differ by at the start, between states and between
 * choices, times the steps that count. It leaves out what a state's best choices avoid. */
#include "systems/mfg/choice/yardstick.h"

#include <math.h>
#include <stdlib.h>

enum { STATES = 63, POINTS = 9, TIMES = 3 };

/* The mean distance from the mean, in the initial crowd. */
static double deviation(const amsa_model *model, const double *x) {
  double origin = NAN, mean = 0, sum = 0;
  for (int64_t s = 0; s < model->space.states; s++) {
    if (!model->initial[s] || x[s] == -INFINITY) continue;
    if (isnan(origin)) origin = x[s];
    mean += model->initial[s] * (x[s] - origin);
  }
  for (int64_t s = 0; s < model->space.states; s++)
    if (model->initial[s] && x[s] > -INFINITY)
      sum += model->initial[s] * fabs(x[s] - origin - mean);
  return sum;
}

static int ascending(const void *x, const void *y) {
  return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

/* In the median state: the best reward of some evenly spaced choices, less the next best. */
static double spread(const amsa_choices *choices) {
  int64_t state[STATES * POINTS];
  double choice[STATES * POINTS], reward[STATES * POINTS], gaps[STATES];
  for (int i = 0; i < STATES * POINTS; i++) {
    int64_t s = state[i] = i / POINTS * (choices->states - 1) / (STATES - 1);
    double low = choices->low[s], high = choices->high[s];
    choice[i] = fmin(low + (high - low) * (i % POINTS) / (POINTS - 1), high);
  }
  amsa_choices_pay(choices, (int64_t)STATES * POINTS, state, choice, reward);
  int count = 0;
  for (double *paid = reward; paid < reward + sizeof reward / sizeof *reward; paid += POINTS) {
    qsort(paid, POINTS, sizeof *paid, ascending);
    int next = POINTS - 2;
    while (next > 0 && paid[POINTS - 1] - paid[next] <= 1e-13 * fabs(paid[next])) next--;
    double gap = paid[POINTS - 1] - paid[next];
    if (gap > 1e-13 * fabs(paid[next]) && gap < INFINITY) gaps[count++] = gap;
  }
  qsort(gaps, (size_t)count, sizeof *gaps, ascending);
  return count ? gaps[(count - 1) / 2] : 0;
}

double amsa_choice_yardstick(amsa_response *response) {
  amsa_model *model = response->model;
  amsa_choices *choices = &response->choices;
  amsa_arena arena = {0};
  double *start = AMSA_NEW(&arena, double, model->info->aggregates);
  if (arena.refused) return NAN;
  amsa_model_aggregates(model, model->initial, NULL, start);
  memset(response->ahead, 0, (size_t)response->nodes * sizeof(double));
  double step = 0, discount = model->info->discount, steps = 0, terminal = 0;
  for (int turn = 0; turn < (model->layers > 1 ? TIMES : 1); turn++) {
    amsa_choices_face(choices, (model->layers - 1) * turn / (TIMES - 1), start);
    amsa_search_best(&response->search, response->ahead, choices->low, false,
                     (amsa_peaks){response->choice, response->reward});
    step = fmax(step, deviation(model, response->reward) + spread(choices));
  }
  for (int64_t t = 0; t < response->horizon; t++) steps = 1 + discount * steps;
  if (step == 0 && response->horizon) {
    amsa_response_terminal(response, start, response->last);
    for (int64_t s = 0; s < choices->states; s++)
      terminal = fmax(terminal, fabs(response->last[s] - response->last[0]));
  }
  amsa_arena_release(&arena);
  return step * (response->horizon ? steps : 1 / (1 - discount)) + terminal;
}
