/* A system of two levels: a high quantile of the waiting time in an M/M/1 queue, and the mean of
 * the waits beyond it. Each agent is one queue. docs/library.md says how to build and run it. */
#include <amsa/system.h>

#include <math.h>
#include <stdio.h>

typedef struct queue {
  double load, tail;
} queue;

enum { SHORTFALL, QUANTILE, LEVELS };

static const amsa_option options[] = {
    {"load", AMSA_REAL, offsetof(queue, load), "0.5", "(0,1)", "Arrivals in one mean service time"},
    {"tail", AMSA_REAL, offsetof(queue, tail), "0.1", "(0,1)", "Share of waits above the quantile"},
    {0}};

static int setup(void *system, amsa_system_info *info, amsa_error *error) {
  static const char *const metrics[] = {"error", NULL};
  const queue *self = system;
  if (self->tail >= self->load)
    return amsa_fail(error, AMSA_BAD_INPUT, "system.tail: only %g of the customers wait at all",
                     self->load);
  info->levels = LEVELS;
  info->agent_size = sizeof(double); /* the last customer's wait */
  info->metrics = metrics;
  return AMSA_OK;
}

static void level(const void *system, int index, amsa_level_info *info) {
  (void)system;
  snprintf(info->name, sizeof info->name, "%s", index == SHORTFALL ? "shortfall" : "quantile");
  info->step.delay = 100;
}

static void sample(const void *system, const amsa_batch *batch, double *const *sum) {
  const queue *self = system;
  const double *wait = batch->agents;
  double shortfall = batch->theta[SHORTFALL][0], quantile = batch->theta[QUANTILE][0];
  for (int i = 0; i < batch->count; i++) {
    sum[SHORTFALL][0] += shortfall - quantile - fmax(wait[i] - quantile, 0) / self->tail;
    sum[QUANTILE][0] += 1 - (wait[i] > quantile) / self->tail;
  }
}

/* Lindley's recursion. */
static void step(const void *system, const amsa_batch *batch) {
  const queue *self = system;
  double *wait = batch->agents;
  for (int i = 0; i < batch->count; i++) {
    double service = -amsa_log(amsa_random_uniform(&batch->random[i]));
    double pause = -amsa_log(amsa_random_uniform(&batch->random[i])) / self->load;
    wait[i] = fmax(wait[i] + service - pause, 0);
  }
}

static void project(const void *system, int index, double *theta) {
  (void)system, (void)index;
  theta[0] = fmax(theta[0], 0);
}

/* In the long run P(wait > x) = load exp(-(1 - load) x). */
static void metrics(const void *system, const double *const *theta, double *error) {
  const queue *self = system;
  double quantile = amsa_log(self->load / self->tail) / (1 - self->load);
  double shortfall = quantile + 1 / (1 - self->load);
  *error = fmax(fabs(theta[QUANTILE][0] - quantile), fabs(theta[SHORTFALL][0] - shortfall));
}

AMSA_SYSTEM(queue) = {
    AMSA_SYSTEM_HEADER,
    .name = "queue",
    .summary = "The tail of the waiting time in a queue",
    .options = options,
    .data_size = sizeof(queue),
    .setup = setup,
    .level = level,
    .sample = sample,
    .step = step,
    .project = project,
    .metrics = metrics,
};
