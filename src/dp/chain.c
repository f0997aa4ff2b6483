#include "dp/chain.h"

#include "dp/contrast.h"
#include "dp/substitution.h"
#include "model/policy.h"

#include <string.h>

/* The most that a residual may be, beside the terms of its equation. A row may miss 1 by 1e-9. */
static const double loosest = 1e-8;

int amsa_chain_open(amsa_chain *chain, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  *chain = (amsa_chain){.model = model};
  amsa_krylov_open(&chain->krylov, &model->space, arena);
  amsa_wells_open(&chain->wells, model, &chain->krylov, arena);
  chain->row_sum = AMSA_NEW(arena, double, model->space.nodes);
  chain->start = AMSA_NEW(arena, double, model->space.nodes);
  chain->tile = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  AMSA_TRY(amsa_comm_agree(model->space.comm, amsa_arena_check(arena, error), error));
  AMSA_TRY(amsa_elimination_open(&chain->direct, model, arena, error));
  chain->direct_first =
      chain->direct.possible && chain->direct.work <= fmax(2e6, 50 * chain->direct.entries);
  return AMSA_OK;
}

void amsa_chain_set(amsa_chain *chain, const double *policy, amsa_budget *budget) {
  chain->policy = chain->wells.policy = policy;
  chain->budget = chain->wells.budget = budget;
  chain->factored = chain->huge_bias = chain->summed = chain->has_wells = false;
}

/* y = P x. `y` may be `x`. */
AMSA_VECTORISED(static, expect, (amsa_chain * chain, const double *x, double *y), (chain, x, y)) {
  amsa_model *model = chain->model;
  const double *shared = amsa_model_share(model, x, 0);
  for (int64_t tile = 0; tile < model->space.tiles; tile++) {
    amsa_model_backup(model, tile, shared, chain->tile);
    amsa_tile_average(model->actions, chain->policy + tile * model->actions * AMSA_LANES,
                      chain->tile, y + tile * AMSA_LANES);
  }
}

/* y = x P or P x. `y` may be `x`. */
static void move(amsa_chain *chain, amsa_side side, const double *x, double *y) {
  if (side == AMSA_DENSITIES)
    amsa_model_push(chain->model, x, chain->policy, y);
  else
    expect(chain, x, y);
}

/* x = b + discount x P (or P x) */
typedef struct {
  amsa_chain *chain;
  amsa_side side;
  double discount;
  const double *b; /* NULL for the limit of chain->start */
  double products; /* left before elimination takes over */
} problem;

AMSA_VECTORISED(static, subtract_from_stay,
                (const problem *a, const double *restrict x, double *restrict y), (a, x, y)) {
  const double *restrict row_sum = a->chain->row_sum, discount = a->discount;
  for (int64_t i = 0, nodes = a->chain->model->space.nodes; i < nodes; i++)
    y[i] = (1 - discount) * x[i] + discount * (row_sum[i] * x[i] - y[i]);
}

static bool apply(void *context, const double *x, double *y) {
  problem *a = context;
  amsa_chain *chain = a->chain;
  if (--a->products < 0 || !amsa_budget_spend(chain->budget, chain->model->space.comm))
    return false;
  move(chain, a->side, x, y);
  subtract_from_stay(a, x, y);
  return true;
}

static bool is_law(const problem *a) { return a->side == AMSA_DENSITIES && !a->b; }

static double largest_given(const problem *a) {
  const amsa_space *space = &a->chain->model->space;
  return amsa_space_largest(space, space->nodes, a->b ? a->b : a->chain->start);
}

static double reward_size(const problem *a) { return fmax(largest_given(a), a->chain->ordinary); }

/* Whether each entry of the true residual is small beside its equation's terms and `floor`. */
static bool is_solution(const problem *a, const double *x, double floor) {
  amsa_chain *chain = a->chain;
  const amsa_space *space = &chain->model->space;
  double *excess = chain->krylov.residual, *terms = chain->krylov.moved;
  move(chain, a->side, x, excess);
  bool large = false;
  for (int64_t i = 0; i < space->nodes; i++) {
    double b = a->b ? a->b[i] : 0;
    excess[i] = fabs(b + a->discount * excess[i] - x[i]) - loosest * (fabs(b) + fabs(x[i]) + floor);
    large |= !(excess[i] <= 0);
  }
  if (!amsa_comm_any(space->comm, large)) return true;
  for (int64_t i = 0; i < space->nodes; i++) terms[i] = fabs(x[i]);
  move(chain, a->side, terms, terms);
  large = false;
  for (int64_t i = 0; i < space->nodes; i++) large |= !(excess[i] <= loosest * terms[i]);
  return !amsa_comm_any(space->comm, large);
}

/* Makes a law a distribution, and checks x. Entries of size `ordinary`, unless that is 0, must not
 * have drowned in larger ones. */
static bool finish(const problem *a, double ordinary, double *x) {
  const amsa_space *space = &a->chain->model->space;
  if (is_law(a)) {
    amsa_space_normalise(space, 1, x);
    return is_solution(a, x, 1e-20);
  }
  double size = largest_given(a) + amsa_space_largest(space, space->nodes, x);
  double floor = ordinary > 0 ? fmin(size, AMSA_WIDE_RANGE * ordinary) : size;
  return size < INFINITY && is_solution(a, x, 1e-140 + floor);
}

/* Half the range of the rewards whose gain is asked for, as far as they are ordinary. */
static double reward_range(const amsa_chain *chain) {
  const amsa_space *space = &chain->model->space;
  double most[2] = {-INFINITY, -INFINITY};
  for (int64_t i = 0; i < space->nodes; i++) {
    if (amsa_node_state(space, i) >= space->states) continue;
    if (chain->start[i] > most[0]) most[0] = chain->start[i];
    if (-chain->start[i] > most[1]) most[1] = -chain->start[i];
  }
  amsa_comm_max(space->comm, 2, most);
  double range = (most[0] + most[1]) / 2;
  return chain->ordinary > 0 ? fmin(range, 10 * chain->ordinary) : range;
}

/* Whether a small residual means a small error. */
static bool is_trusted(const problem *a, const double *x) {
  amsa_chain *chain = a->chain;
  const amsa_space *space = &chain->model->space;
  if (is_law(a)) return amsa_wells_trust_density(&chain->wells, chain->start, x);
  if (!a->b) return amsa_wells_trust_gain(&chain->wells, x, 1e-7 * reward_range(chain));
  /* The residual is small beside x, and must be so beside the rewards too. */
  return amsa_space_largest(space, space->nodes, x) <= 1e-140 + 1e9 * reward_size(a);
}

static const char *const stalled =
    "iteration did not solve the policy's Markov chain accurately, and the chain is too large for "
    "elimination";
static const char *const untrusted =
    "the policy's Markov chain has sets of states that it hardly ever leaves, which iteration "
    "cannot weigh, and the chain is too large for elimination";
static const char *const inexact = "elimination did not solve the policy's Markov chain accurately";

/* This and the next return NULL, or why they failed. */
static const char *iterate(problem *a, double *x) {
  amsa_chain *chain = a->chain;
  if (!chain->summed) {
    for (int64_t i = 0; i < chain->model->space.nodes; i++) chain->row_sum[i] = 1;
    expect(chain, chain->row_sum, chain->row_sum);
    chain->summed = true;
  }
  const amsa_elimination *direct = &chain->direct;
  double allowed = direct->possible ? 200 + 2 * direct->work / direct->entries : 0x1p53;
  a->products = allowed;
  amsa_equation equation = {apply,
                            a,
                            a->b,
                            .damping = a->discount < 1 ? 1 : 0.8,
                            .entrywise = is_law(a),
                            .ordinary = a->side == AMSA_VALUES ? chain->ordinary : 0};
  if (!amsa_krylov_solve(&chain->krylov, &equation, x)) return stalled;
  bool solved = finish(a, equation.ordinary, x);
  /* Iteration that converged to a law with negative entries has misjudged wells. */
  if (!solved) return is_law(a) ? untrusted : stalled;
  chain->wells.products = fmin(allowed, 1e4 + 4 * (allowed - a->products));
  return is_trusted(a, x) ? NULL : a->discount < 1 ? stalled : untrusted;
}

static const char *eliminate(const problem *a, double *x) {
  amsa_chain *chain = a->chain;
  amsa_elimination *direct = &chain->direct;
  double leak = 1 - a->discount;
  bool left = a->side == AMSA_DENSITIES;
  if (!chain->factored || direct->leak != leak)
    amsa_elimination_factor(direct, chain->policy, leak, false);
  chain->factored = !a->b || leak > 0;
  if (!a->b)
    amsa_substitute_limit(direct, left, chain->start, x);
  else if (leak > 0)
    amsa_substitute(direct, left, a->b, x);
  else
    amsa_substitute_bias(direct, chain->policy, left, a->b, chain->ordinary, x);
  const amsa_space *space = &chain->model->space;
  chain->huge_bias = a->b && leak == 0 && !left &&
                     amsa_space_largest(space, space->nodes, x) > 1e5 * reward_size(a);
  return finish(a, 0, x) ? NULL : inexact;
}

static bool solve(problem *a, double *x) {
  amsa_chain *chain = a->chain;
  amsa_budget *budget = chain->budget;
  bool possible = chain->direct.possible, undiscounted = a->discount == 1;
  const char *failure = stalled;
  chain->huge_bias = chain->contrasted = false;
  if (!chain->direct_first && !(possible && undiscounted && chain->has_wells))
    failure = iterate(a, x);
  if (!failure) return true;
  chain->has_wells |= undiscounted;
  bool spent = !amsa_budget_spend(budget, chain->model->space.comm);
  if (!spent && possible) failure = eliminate(a, x);
  if (failure) budget->failure = spent ? NULL : failure;
  return !failure;
}

bool amsa_chain_limit(amsa_chain *chain, amsa_side side, double *x) {
  const amsa_space *space = &chain->model->space;
  memcpy(chain->start, x, (size_t)space->nodes * sizeof(double));
  bool found = solve(&(problem){.chain = chain, .side = side, .discount = 1}, x);
  if (!found && side == AMSA_DENSITIES) amsa_space_normalise(space, 1, x);
  return found;
}

bool amsa_chain_solve(amsa_chain *chain, amsa_side side, double discount, const double *b,
                      double *x) {
  return solve(&(problem){.chain = chain, .side = side, .discount = discount, .b = b}, x);
}

bool amsa_chain_contrast(amsa_chain *chain, int64_t tile, double caution, double *mean) {
  if (!chain->huge_bias) return false;
  if (!chain->contrasted) amsa_contrast_find(&chain->direct);
  chain->contrasted = true;
  amsa_contrast_backup(&chain->direct, tile, caution, mean);
  return true;
}
