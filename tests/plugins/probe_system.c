/* A system without randomness, which test_engine.py transcribes: three coupled levels, a chain that
 * depends on theta, and two projections. `flaw` spoils its description in one way. */
#include <amsa/system.h>

#include <math.h>
#include <stdio.h>

typedef struct probe {
  int flaw;
} probe;

enum { NONE, LEVELS, TWINS, RESERVED, SLASH, SIZE, STEP, METRICS, SILENT, NOT_FINITE };

static const amsa_option options[] = {
    {"flaw", AMSA_CHOICE, offsetof(probe, flaw), "none",
     "none|levels|twins|reserved|slash|size|step|metrics|silent|not_finite", "What to get wrong"},
    {0}};

static const int sizes[] = {1, 3, 37};

static int flaw_of(const void *system) { return ((const probe *)system)->flaw; }

static int setup(void *system, amsa_system_info *info, amsa_error *error) {
  (void)error;
  static const char *const metrics[] = {"without_callback", NULL};
  info->levels = flaw_of(system) == LEVELS ? 0 : 3;
  info->agent_size = sizeof(double);
  info->batch = 2;
  info->estimate = (amsa_step_rule){0.6, 30, 0.5};
  if (flaw_of(system) == METRICS) info->metrics = metrics;
  return flaw_of(system) == SILENT ? AMSA_BAD_INPUT : AMSA_OK;
}

static void level(const void *system, int index, amsa_level_info *info) {
  const char *names[] = {"slow", "box", "ball"};
  int flaw = flaw_of(system);
  names[1] = flaw == TWINS ? "slow" : flaw == RESERVED ? "estimate" : flaw == SLASH ? "a/b" : "box";
  snprintf(info->name, sizeof info->name, "%s", names[index]);
  info->size = flaw == SIZE ? -1 : sizes[index];
  info->step = (amsa_step_rule){flaw == STEP ? NAN : 0.05 * (index + 1), 20, 1};
  info->lookahead = index == 1 ? 0.3 : 0;
}

static void start(const void *system, int index, uint64_t *random, double *theta) {
  (void)system;
  for (int k = 0; k < sizes[index]; k++) theta[k] = amsa_random_uniform(random) - 0.5;
}

static void start_agents(const void *system, const amsa_batch *batch) {
  (void)system;
  double *x = batch->agents;
  for (int i = 0; i < batch->count; i++) x[i] = (double)(batch->first + i);
}

static void sample(const void *system, const amsa_batch *batch, double *const *sum) {
  const double *x = batch->agents;
  for (int i = 0; i < batch->count; i++)
    for (int index = 0; index < 3; index++)
      for (int k = 0; k < sizes[index]; k++)
        sum[index][k] +=
            batch->theta[index][k] + fabs(batch->theta[(index + 1) % 3][0]) - x[i] * (k % 3 - 0.5);
  if (flaw_of(system) == NOT_FINITE && batch->iteration == 7 && batch->first == 2) sum[2][5] = NAN;
}

static void step(const void *system, const amsa_batch *batch) {
  (void)system;
  double *x = batch->agents;
  for (int i = 0; i < batch->count; i++)
    x[i] = -0.9 * x[i] + batch->theta[0][0] + (double)(batch->iteration % 4);
}

static void project(const void *system, int index, double *theta) {
  (void)system;
  double squares = 0;
  for (int k = 0; k < sizes[index]; k++) squares += theta[k] * theta[k];
  for (int k = 0; k < sizes[index]; k++) {
    if (index == 1) theta[k] = fmin(fmax(theta[k], -0.4), 0.4);
    if (index == 2) theta[k] /= fmax(1, sqrt(squares) / 2);
  }
}

AMSA_SYSTEM(probe) = {
    AMSA_SYSTEM_HEADER, .name = "probe", .options = options, .data_size = sizeof(probe),
    .setup = setup,     .level = level,  .start = start,     .start_agents = start_agents,
    .sample = sample,   .step = step,    .project = project,
};
