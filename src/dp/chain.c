#include "dp/chain.h"

#include "dp/range.h"

/* The most that a residual may be, beside the terms of its equation. A row may miss 1 by 1e-9. */
static const double loosest = 1e-8;

/* A visit to the transitions of a tile. */
typedef struct {
  amsa_chain *chain;
  int64_t first_node;    /* global */
  const double *policy;  /* the tile's, for add_transition */
  double caution, *mean; /* for add_contrast */
} tile_visit;

static int64_t first_node(const amsa_chain *chain, int64_t tile) {
  return (chain->model->space.first_tile + tile) * AMSA_LANES;
}

static void allow_transition(void *context, int64_t row, int64_t slot, double probability) {
  (void)probability;
  const tile_visit *visit = context;
  amsa_elimination_allow(&visit->chain->direct, visit->first_node + row % AMSA_LANES,
                         amsa_model_slot_node(visit->chain->model, slot));
}

static void add_transition(void *context, int64_t row, int64_t slot, double probability) {
  const tile_visit *visit = context;
  if (visit->policy[row] == 0) return;
  int64_t to = amsa_model_slot_node(visit->chain->model, slot);
  amsa_elimination_add(&visit->chain->direct, visit->first_node + (row & (AMSA_LANES - 1)), to,
                       visit->policy[row], probability);
}

static void list_possible(void *context) {
  amsa_chain *chain = context;
  for (int64_t tile = 0; tile < chain->model->space.tiles; tile++) {
    tile_visit visit = {chain, .first_node = first_node(chain, tile)};
    amsa_model_visit_possible(chain->model, tile, allow_transition, &visit);
    if (amsa_elimination_is_too_wide(&chain->direct)) return;
  }
}

static void list_present(void *context) {
  amsa_chain *chain = context;
  for (int64_t tile = 0; tile < chain->model->space.tiles; tile++) {
    tile_visit visit = {chain, first_node(chain, tile),
                        .policy = chain->policy + tile * chain->model->actions * AMSA_LANES};
    amsa_model_visit(chain->model, tile, add_transition, &visit);
  }
  chain->model->passes++;
}

int amsa_chain_open(amsa_chain *chain, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  const amsa_space *space = &model->space;
  *chain = (amsa_chain){.model = model};
  amsa_bicgstab_open(&chain->krylov, space, arena);
  double **vectors[] = {&chain->row_sum, &chain->start, &chain->core,
                        &chain->reached, &chain->high,  &chain->low};
  for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
    *vectors[i] = AMSA_NEW(arena, double, space->nodes);
  chain->tile = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  AMSA_TRY(amsa_comm_agree(space->comm, amsa_arena_check(arena, error), error));
  amsa_elimination *direct = &chain->direct;
  amsa_transitions transitions = {list_possible, list_present, chain};
  AMSA_TRY(amsa_elimination_open(direct, space, transitions, arena, error));
  chain->direct_first = direct->possible && direct->work <= fmax(2e6, 50 * direct->entries);
  return AMSA_OK;
}

void amsa_chain_set(amsa_chain *chain, const double *policy, amsa_budget *budget) {
  chain->policy = policy;
  chain->budget = budget;
  chain->direct.holds = AMSA_NO_FACTORS;
  chain->huge_bias = chain->summed = chain->has_wells = chain->several_gains = false;
}

AMSA_VECTORISED(, amsa_chain_expect, (amsa_chain * chain, const double *x, double *y),
                (chain, x, y)) {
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
    amsa_chain_expect(chain, x, y);
}

/* x = b + discount x P (or P x) */
typedef struct {
  amsa_chain *chain;
  amsa_side side;
  double discount;
  const double *b;      /* NULL for the limit of chain->start */
  double within;        /* unless 0, a residual of this size will do */
  bool several_classes; /* the start leads to several closed ones */
} problem;

AMSA_VECTORISED(static, subtract_from_stay,
                (const problem *a, const double *restrict x, double *restrict y), (a, x, y)) {
  const double *restrict row_sum = a->chain->row_sum, discount = a->discount;
  for (int64_t i = 0, nodes = a->chain->model->space.nodes; i < nodes; i++)
    y[i] = (1 - discount) * x[i] + discount * (row_sum[i] * x[i] - y[i]);
}

static bool apply(void *context, const double *x, double *y) {
  const problem *a = context;
  amsa_chain *chain = a->chain;
  if (--chain->products < 0 || !amsa_chain_spend(chain)) return false;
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

/* Whether a small residual means a small error. */
static bool is_trusted(problem *a, const double *x) {
  amsa_chain *chain = a->chain;
  const amsa_space *space = &chain->model->space;
  /* The residual is small beside x, and must be so beside the rewards too. */
  if (a->b) return amsa_space_largest(space, space->nodes, x) <= 1e-140 + 1e9 * reward_size(a);
  if (is_law(a)) return amsa_wells_trust_density(chain, x, &a->several_classes);
  /* Half the range of the rewards whose gain this is, as far as they are ordinary. */
  double range = amsa_span(chain->model, chain->start) / 2;
  if (chain->ordinary > 0) range = fmin(range, 10 * chain->ordinary);
  return amsa_wells_trust_gain(chain, x, 1e-7 * range);
}

static const char *const stalled =
    "iteration did not solve the policy's Markov chain accurately, and the chain is too large for "
    "elimination";
static const char *const untrusted =
    "the policy's Markov chain has sets of states that it hardly ever leaves, which iteration "
    "cannot weigh, and the chain is too large for elimination";
static const char *const inexact = "elimination did not solve the policy's Markov chain accurately";

/* The products that iteration may take before elimination is the cheaper way. Where the actions'
 * rows alone outnumber the factors, as when a household may save any amount, a product is dear. */
static double products_allowed(const amsa_elimination *direct) {
  if (!direct->possible) return 0x1p53;
  double ratio = direct->work / direct->entries;
  if ((double)direct->size > direct->entries) return 200 + 2 * ratio;
  return ratio < 200 ? 0 : ratio / 4;
}

/* This and the next return NULL, or why they failed. */
static const char *iterate(problem *a, double *x) {
  amsa_chain *chain = a->chain;
  const amsa_elimination *direct = &chain->direct;
  double allowed = products_allowed(direct);
  if (allowed == 0) return stalled;
  if (!chain->summed) {
    for (int64_t i = 0; i < chain->model->space.nodes; i++) chain->row_sum[i] = 1;
    amsa_chain_expect(chain, chain->row_sum, chain->row_sum);
    chain->summed = true;
  }
  chain->products = allowed;
  amsa_equation equation = {.matrix = {apply, a},
                            .b = a->b,
                            .damping = a->discount < 1 ? 1 : 0.8,
                            .entrywise = is_law(a),
                            .within = a->within,
                            .ordinary = a->side == AMSA_VALUES ? chain->ordinary : 0};
  bool wide = !direct->possible && 1 - a->discount <= AMSA_SLOW_LEAK &&
              (a->side == AMSA_VALUES ? !chain->several_gains : is_law(a) && !a->several_classes);
  chain->assumes_one_class = false;
  if (wide ? !amsa_multilevel_solve(chain, &equation, a->discount, chain->unfinished, x)
           : !amsa_bicgstab_solve(&chain->krylov, &equation, x))
    return stalled;
  if (a->within > 0) return NULL;
  /* Iteration that converged to a law with negative entries has misjudged wells. */
  if (!finish(a, equation.ordinary, x)) return is_law(a) ? untrusted : stalled;
  chain->products = fmin(allowed, 1e4 + 4 * (allowed - chain->products));
  if (is_trusted(a, x)) return NULL;
  return a->discount < 1 ? stalled : untrusted;
}

static const char *eliminate(const problem *a, double *x) {
  amsa_chain *chain = a->chain;
  double leak = 1 - a->discount;
  bool left = a->side == AMSA_DENSITIES;
  if (a->b)
    amsa_elimination_solve(&chain->direct, left, leak, a->b, chain->ordinary, x);
  else
    amsa_elimination_limit(&chain->direct, left, chain->start, x);
  const amsa_space *space = &chain->model->space;
  chain->huge_bias =
      a->b && leak == 0 && amsa_space_largest(space, space->nodes, x) > 1e5 * reward_size(a);
  return finish(a, 0, x) ? NULL : inexact;
}

static bool solve(problem *a, double *x) {
  amsa_chain *chain = a->chain;
  bool possible = chain->direct.possible, undiscounted = a->discount == 1;
  const char *failure = stalled;
  chain->huge_bias = false;
  if (!chain->direct_first && !(possible && undiscounted && chain->has_wells))
    failure = iterate(a, x);
  if (failure && a->several_classes && chain->assumes_one_class) {
    memcpy(x, chain->start, (size_t)chain->model->space.nodes * sizeof(double));
    failure = iterate(a, x);
  }
  if (!failure) return true;
  chain->has_wells |= undiscounted;
  bool spent = !amsa_chain_spend(chain);
  if (!spent && possible) failure = eliminate(a, x);
  if (failure) chain->budget->failure = spent ? NULL : failure;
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
  problem a = {.chain = chain, .side = side, .discount = discount, .b = b};
  if (chain->precision > 0) a.within = chain->precision * largest_given(&a);
  return solve(&a, x);
}

/* Sweeps for as long as the chain mixes well, with the bounds of MacQueen (1966). */
bool amsa_chain_approach(amsa_chain *chain, double discount, const double *b, double slack,
                         double *x) {
  const amsa_space *space = &chain->model->space;
  double *next = chain->high, *change = chain->low, ahead = discount / (1 - discount);
  for (double last = INFINITY; slack > 0 && amsa_chain_spend(chain);) {
    amsa_chain_expect(chain, x, next);
    amsa_combine(space->nodes, 1, b, discount, next, next);
    amsa_combine(space->nodes, 1, next, -1, x, change);
    amsa_range range = amsa_vector_range(chain->model, change);
    double width = amsa_range_width(range), rest = ahead * (range.least + range.most) / 2;
    for (int64_t i = 0; i < space->nodes; i++) x[i] = next[i] + rest;
    amsa_space_clear_padding(space, 1, x);
    if (ahead * width <= 2 * slack) return true;
    if (!(width < 0.7 * last)) break;
    last = width;
  }
  return solve(&(problem){chain, AMSA_VALUES, discount, b, .within = slack * (1 - discount)}, x);
}

static void add_contrast(void *context, int64_t row, int64_t slot, double probability) {
  const tile_visit *visit = context;
  int64_t from = visit->first_node + row % AMSA_LANES;
  int64_t to = amsa_model_slot_node(visit->chain->model, slot);
  visit->mean[row] +=
      probability * amsa_elimination_contrast(&visit->chain->direct, from, to, visit->caution);
}

bool amsa_chain_contrast(amsa_chain *chain, int64_t tile, double caution, double *mean) {
  if (!chain->huge_bias) return false;
  memset(mean, 0, (size_t)chain->model->actions * AMSA_LANES * sizeof(double));
  tile_visit visit = {chain, first_node(chain, tile), .caution = caution, .mean = mean};
  amsa_model_visit(chain->model, tile, add_contrast, &visit);
  return true;
}
