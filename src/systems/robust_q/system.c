/* The robust_q system: its methods, the exact backup, and the score that it gives. */
#include "systems/robust_q/robust_q.h"

#include "dp/plan.h"

#include <float.h>

/* Each is amsa_NAME_method, in a file here. */
#define METHODS(X) X(value_iteration) X(robust_q_learning)
METHODS(AMSA_DECLARE_METHOD)
static const amsa_method *const methods[] = {METHODS(AMSA_METHOD_ADDRESS) NULL};

static const amsa_option options[] = {
    {"radius", AMSA_REAL, offsetof(amsa_robust_q_options, radius), "0.1", "[0,1e6]",
     "Chi-square distance by which nature may change each transition row; 0 is plain Q-learning"},
    {0}};

static int describe(amsa_problem *problem, amsa_error *error) {
  static const char *const levels[] = {"q", "eta", "moments", NULL};
  static const char *const metrics[] = {"q_error", NULL};
  amsa_problem_name(problem, levels, metrics);
  /* The dual variable grows as 1 / sqrt(radius), and rounding with it. */
  double radius = ((const amsa_robust_q_options *)problem->options)->radius;
  if (radius > 0 && radius < 1e-8)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "system.radius: %g is too small to resolve; give 0, or at least 1e-8", radius);
  return amsa_tabular_needs_discount(problem, error);
}

/* Nature's exact reply in each row. If it keeps the successors of a set with probability P, whose
 * values have this conditional mean and variance, and e = (1 + radius) P - 1, then its best q is
 * proportional to p (eta - V) with eta = mean + sqrt(variance / e), and gives
 *
 *   E_q[V] = mean - sqrt(variance e).
 *
 * That eta is never below the true one, so successors above it can be dropped for good. Dropping
 * them until none is left takes a few rounds over the row, and neither sorting nor memory. */
typedef struct amsa_worst_row {
  double ceiling; /* successors from here up are dropped */
  double kept, dropped, mean, squares, highest;
} worst_row;

typedef struct {
  worst_row *rows;
  const double *value;
} tally;

/* West's update (1979), since the square root would magnify the rounding of raw moments. */
static void add_successor(void *context, int64_t index, int64_t slot, double probability) {
  const tally *into = context;
  worst_row *row = &into->rows[index];
  double value = into->value[slot], deviation = value - row->mean;
  if (value >= row->ceiling) {
    row->dropped += probability;
    return;
  }
  row->highest = row->kept > 0 && row->highest > value ? row->highest : value;
  row->kept += probability;
  row->mean += deviation * (probability / row->kept);
  row->squares += probability * deviation * (value - row->mean);
}

/* Writes the row's E_q[V], and readies it for another round. Returns whether it needs one. */
static bool conclude(worst_row *row, double radius, double *worst) {
  double excess = fmax(0, radius * row->kept - row->dropped), ceiling = row->ceiling;
  double variance = row->kept > 0 ? fmax(0, row->squares / row->kept) : 0;
  *worst = row->mean - sqrt(variance * excess);
  double eta = variance > 0 && excess > 0 ? row->mean + sqrt(variance / excess) : INFINITY;
  bool again = row->highest > eta && eta > row->mean;
  *row = (worst_row){.ceiling = again ? eta : ceiling};
  return again;
}

void amsa_robust_q_bellman(amsa_robust_q *self, double *q) {
  amsa_model *model = self->base.model;
  int64_t size = (int64_t)model->actions * AMSA_LANES;
  tally into = {self->rows, amsa_model_share(model, self->value, 0)};
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    double *out = q + tile * size;
    for (int64_t i = 0; i < size; i++) self->rows[i] = (worst_row){.ceiling = INFINITY};
    for (bool again = true; again;) {
      amsa_model_visit(model, tile, add_successor, &into);
      again = false;
      for (int64_t i = 0; i < size; i++) again |= conclude(&self->rows[i], self->radius, &out[i]);
    }
    for (int64_t i = 0; i < size; i++)
      out[i] = self->base.reward[tile * size + i] + self->base.discount * out[i];
  }
}

int amsa_robust_q_create(amsa_trial *trial, size_t size, amsa_error *error) {
  AMSA_TRY(amsa_tabular_create(trial, size, error));
  amsa_robust_q *self = trial->self;
  const amsa_model *model = trial->model;
  double leak = 1 - self->base.discount;
  self->radius = ((const amsa_robust_q_options *)trial->problem->options)->radius;
  self->values = (amsa_range){self->base.rewards.least / leak, self->base.rewards.most / leak};
  amsa_trial_add_level(trial, 0, amsa_model_tables(model, "q", NULL));
  self->q = amsa_trial_add_solution(trial, amsa_model_tables(model, "q", NULL));
  self->policy = amsa_trial_add_solution(trial, amsa_model_tables(model, "policy", NULL));
  self->work = AMSA_NEW(&trial->arena, double, model->table);
  self->value = AMSA_NEW(&trial->arena, double, model->space.nodes);
  self->rows = AMSA_NEW(&trial->arena, worst_row, (int64_t)model->actions * AMSA_LANES);
  return AMSA_OK;
}

/* ---- Scoring ---- */

static bool spend(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  if (amsa_budget_spend(budget, trial->comm)) return true;
  score->missing = amsa_tabular_failure(budget);
  return false;
}

/* The residual bounds the distance to the true Q. The rounding of a huge penalty is left out. */
static void measure(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_robust_q *self = trial->self;
  const amsa_model *model = self->base.model;
  if (amsa_tabular_can_score(trial, budget, score) && spend(trial, budget, score)) {
    double *residual = self->work;
    amsa_table_best(model, self->q, self->value);
    amsa_robust_q_bellman(self, residual);
    double leak = 1 - self->base.discount, ordinary = self->base.ordinary / leak;
    for (int64_t i = 0; i < model->table; i++) {
      double size = fabs(self->q[i]), apart = residual[i] - self->q[i];
      residual[i] = size > ordinary && fabs(apart) <= 64 * DBL_EPSILON * size ? 0 : apart;
    }
    score->metric[0] = amsa_range_size(amsa_table_range(model, residual)) / leak;
    double largest = amsa_space_largest(&model->space, model->space.nodes, self->value);
    score->rounding = DBL_EPSILON * fmin(ordinary, largest) / leak;
  }
  for (int64_t i = 0; model->barred && i < model->table; i++) self->q[i] += model->barred[i];
}

void amsa_robust_q_score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_robust_q *self = trial->self;
  memcpy(self->q, amsa_trial_point(trial, 0), (size_t)trial->model->table * sizeof(double));
  amsa_policy_greedy(self->base.model, self->q, self->policy);
  measure(trial, budget, score);
}

/* Sets self->q to the robust Q of self->policy. Returns false if that did not converge. */
static bool evaluate_policy(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_robust_q *self = trial->self;
  const amsa_model *model = self->base.model;
  memset(self->value, 0, (size_t)model->space.nodes * sizeof(double));
  for (bool settled = false; spend(trial, budget, score);) {
    amsa_robust_q_bellman(self, self->q);
    if (settled) return true;
    amsa_plan_values(model, self->policy, self->q, self->work);
    settled = amsa_tabular_settle(&self->base, 0, self->work, self->value);
  }
  return false;
}

static int evaluate(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error) {
  amsa_robust_q *self = trial->self;
  AMSA_TRY(amsa_policy_check(self->base.model, self->policy, error));
  if (amsa_tabular_can_score(trial, budget, score) && evaluate_policy(trial, budget, score))
    measure(trial, budget, score);
  else
    for (int64_t i = 0; i < self->base.model->table; i++) self->q[i] = NAN;
  return AMSA_OK;
}

/* The range of values that the rewards allow, penalties aside. */
static double yardstick(amsa_trial *trial, amsa_budget *budget) {
  (void)budget;
  amsa_robust_q *self = trial->self;
  amsa_flow nobody = {.density = self->value, .aggregates = self->value};
  return amsa_range_from_top(self->base.model, &nobody, self->work).reach /
         (1 - self->base.discount);
}

const amsa_system_type amsa_robust_q_system = {
    .name = "robust_q",
    .summary = "Q-learning that is robust to a chi-square ball around each transition",
    .options = options,
    .options_size = sizeof(amsa_robust_q_options),
    .game_kinds = 1U << AMSA_MDP,
    .describe = describe,
    .methods = methods,
    .evaluate = evaluate,
    .yardstick = yardstick};
