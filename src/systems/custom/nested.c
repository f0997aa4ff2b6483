/* N scalar levels with the root theta_i = -1. With x = theta + 1,
 *
 *   F_i = x_i + 0.5 / (N - 1) sum_{j != i} |x_j| + X_i,
 *
 * where each X_i is a sign that flips with probability 1/4. The operators are strongly monotone but
 * not smooth at the root, and the noise is Markovian: the setting of the paper's theorem. */
#include "systems/custom/custom.h"

#include <math.h>

typedef struct {
  int64_t levels;
} parameters;

static const amsa_option options[] = {
    {"levels", AMSA_INTEGER, offsetof(parameters, levels), "3", "[1,256]", "Number of levels"},
    {0}};

static int setup(void *system, amsa_system_info *info, amsa_error *error) {
  (void)error;
  static const char *const metrics[] = {"squared_error", NULL};
  const parameters *nested = system;
  info->levels = (int)nested->levels;
  info->agent_size = (size_t)nested->levels * sizeof(int8_t);
  info->metrics = metrics;
  info->estimate = (amsa_step_rule){0.25, 200, 1};
  return AMSA_OK;
}

/* Each step is 1.5 times the last, but the fastest stays where that puts the sixth. */
static void level(const void *system, int index, amsa_level_info *info) {
  const parameters *nested = system;
  double rung = nested->levels > 6 ? 5.0 * index / (double)(nested->levels - 1) : index;
  info->step = (amsa_step_rule){0.02 * amsa_pow(1.5, rung), 200, 1};
}

static void start_agents(const void *system, const amsa_batch *batch) {
  int64_t levels = ((const parameters *)system)->levels;
  int8_t *sign = batch->agents;
  for (int agent = 0; agent < batch->count; agent++)
    for (int64_t i = 0; i < levels; i++)
      *sign++ = amsa_random_uniform(&batch->random[agent]) < 0.5 ? -1 : 1;
}

static void sample(const void *system, const amsa_batch *batch, double *const *sum) {
  int64_t levels = ((const parameters *)system)->levels;
  const int8_t *sign = batch->agents;
  double coupling = levels > 1 ? 0.5 / (double)(levels - 1) : 0, distance = 0;
  for (int64_t i = 0; i < levels; i++) distance += fabs(batch->theta[i][0] + 1);
  for (int64_t i = 0; i < levels; i++) {
    double x = batch->theta[i][0] + 1;
    int noise = 0;
    for (int agent = 0; agent < batch->count; agent++) noise += sign[agent * levels + i];
    sum[i][0] += batch->count * (x + coupling * (distance - fabs(x))) + noise;
  }
}

/* Two bits decide a flip, so one uniform number serves sixteen levels. */
static void step(const void *system, const amsa_batch *batch) {
  int64_t levels = ((const parameters *)system)->levels;
  int8_t *sign = batch->agents;
  uint32_t bits = 0;
  for (int agent = 0; agent < batch->count; agent++)
    for (int64_t i = 0; i < levels; i++, sign++, bits >>= 2) {
      if (i % 16 == 0) bits = (uint32_t)(amsa_random_uniform(&batch->random[agent]) * 0x1p32);
      *sign = (int8_t)(*sign * (1 - 2 * (bits % 4 == 0)));
    }
}

static void metrics(const void *system, const double *const *theta, double *squared_error) {
  *squared_error = 0;
  for (int64_t i = 0; i < ((const parameters *)system)->levels; i++)
    *squared_error += (theta[i][0] + 1) * (theta[i][0] + 1);
}

static const amsa_system calls = {AMSA_SYSTEM_HEADER,
                                  .name = "nested",
                                  .options = options,
                                  .data_size = sizeof(parameters),
                                  .setup = setup,
                                  .level = level,
                                  .start_agents = start_agents,
                                  .sample = sample,
                                  .step = step,
                                  .metrics = metrics};

const amsa_system_type amsa_nested_system =
    AMSA_CUSTOM_KIND(&calls, "nested", "A test problem with any number of levels and a known root",
                     options, sizeof(parameters));
