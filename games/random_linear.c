/* MFGLib's random linear game. With L the state-action distribution and coefficients uniform on
 * [-m, m):
 *
 *   r(s,a)    = sum_x R1[s,x] L(x,a) + R2[s,a]
 *   P(s'|s,a) = softmax over s' of sum_x P1[s',s,x] L(x,a) + P2[s',s,a] */
#include "common.h"
#include "twister.h"

typedef struct parameters {
  int64_t n, seed;
  double m;
  int64_t first, count; /* the loaded block */
  double *matrices;     /* R1, R2, P1[s'] and P2[s'], each as [s - first][x or a] */
} parameters;

static const amsa_option options[] = {
    {"n", AMSA_INTEGER, offsetof(parameters, n), "5", "[1,1000]",
     "Number of states, and of actions"},
    {"m", AMSA_REAL, offsetof(parameters, m), "10", "[0,1e100]", "Size of the coefficients"},
    {"seed", AMSA_INTEGER, offsetof(parameters, seed), "0", "[0,4294967295]", "Which random game"},
    {0}};

enum { R1, R2, P1 };

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)error;
  parameters *game = data;
  info->states = game->n;
  info->actions = (int)game->n;
  info->aggregates = (int)(game->n * game->n);
  info->aggregation = AMSA_BY_ACTION;
  info->reward_sees = info->transition_sees = AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

/* Draws as PyTorch does in float64: the low 53 bits of two words. */
static int load(void *data, int64_t first, int64_t count, amsa_error *error) {
  parameters *game = data;
  int64_t n = game->n, matrices = P1 + 2 * n;
  if (make_table(&game->matrices, (double)(matrices * count * n), error)) return error->code;
  game->first = first;
  game->count = count;
  twister random = twister_seeded((uint32_t)game->seed);
  double *kept = game->matrices;
  for (int64_t matrix = 0; matrix < matrices; matrix++)
    for (int64_t i = 0; i < n * n; i++) {
      uint64_t bits = (uint64_t)(twister_next(&random) & 0x1fffff) << 32;
      bits |= twister_next(&random);
      if (i >= first * n && i < (first + count) * n)
        *kept++ = 2 * game->m * ((double)bits * 0x1p-53) - game->m;
    }
  return AMSA_OK;
}

static void release(void *data) {
  parameters *game = data;
  free(game->matrices);
}

static int aggregate(const void *data, int64_t state, int population, int action, int *index,
                     double *weight) {
  (void)population;
  const parameters *game = data;
  return joint_weight(state * game->n + action, index, weight);
}

/* sum_x slope[s,x] L(x,a) + offset[s,a], for two of the matrices. */
static double affine(const parameters *game, int64_t slope, int64_t offset, const double *joint,
                     int64_t state, int action) {
  int64_t n = game->n, size = game->count * n;
  const double *row = game->matrices + (state - game->first) * n;
  double sum = 0;
  for (int64_t x = 0; x < n; x++) sum += row[slope * size + x] * joint[x * n + action];
  return sum + row[offset * size + action];
}

static void reward(const void *data, const amsa_field *field, int64_t first, int count,
                   double *out) {
  const parameters *game = data;
  for (int64_t s = first; s < first + count; s++)
    for (int a = 0; a < game->n; a++) *out++ = affine(game, R1, R2, field->aggregates, s, a);
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const parameters *game = data;
  int n = (int)game->n;
  double largest = -INFINITY, total = 0;
  for (int s = 0; s < n; s++) {
    next[s] = s;
    probability[s] = affine(game, P1 + s, P1 + n + s, field->aggregates, state, action);
    largest = fmax(largest, probability[s]);
  }
  for (int s = 0; s < n; s++) {
    probability[s] = amsa_exp(probability[s] - largest);
    total += probability[s];
  }
  for (int s = 0; s < n; s++) probability[s] /= total;
  return n;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const parameters *game = data;
  if (axis != AMSA_AXIS_AGGREGATE) return AMSA_NO_LABEL;
  return pair_label("state", "action", index, game->n, text, size);
}

AMSA_GAME(random_linear) = {
    AMSA_GAME_HEADER,
    .name = "random_linear",
    .summary = "Rewards and transitions are random functions of the crowd (MFGLib)",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_FINITE,
    .horizon = 4,
    .setup = setup,
    .load = load,
    .release = release,
    .reward = reward,
    .transition = transition,
    .aggregate = aggregate,
    .label = label,
};
