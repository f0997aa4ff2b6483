/* Chains that are too wide to eliminate and mix too slowly for BiCGStab, whose products grow with
 * the width. GMRES with a multigrid takes about as many at any width. What it finds is handed back
 * to BiCGStab, whose test of the true residual stays the only one. */
#include "dp/chain.h"
#include "dp/range.h"
#include "linalg/multigrid.h"

enum {
  FIRST_PRODUCTS = 48, /* of BiCGStab, and then twice as many, while each turn gains two digits */
  DEPTH = 12,
  MOST_ROUNDS = 60,
  CYCLE_PASSES = 8, /* what a cycle and a set-up count for */
  SETUP_PASSES = 48,
  MERGER_BITS = 11
};
static const double law_pin = 0.01, value_pin = 1, precision = 1e-14;
static const double longest_sum = 1e7; /* steps, as in wells.c */

/* Entries of one tile that wait for others at the same place. */
typedef struct {
  int64_t slot; /* 0 if the place is free */
  int32_t lane, node;
  double sum;
} waiting;

typedef struct {
  amsa_chain *chain;
  const amsa_equation *equation;
  double discount;
  amsa_arena arena;
  amsa_multigrid grid;
  amsa_gmres gmres;
  double left;            /* the share of the residual that the last step did not remove */
  double *weight;         /* of the nodes that are solved for; for a law, the density */
  double *inverse, *step; /* the first for a law */
  double *pinned; /* the weights that the grid was made with, which sum to 1 in a population */

  /* While a tile is listed. */
  int64_t first;
  const double *policy, *shared;
  waiting *merger;
} solver;

static bool spend(solver *self, int passes) {
  bool left = true;
  for (int i = 0; i < passes && left; i++) left = amsa_chain_spend(self->chain);
  self->chain->model->passes += passes;
  return left;
}

/* ---- The matrix: I - discount P for values, and for a law that of the chain run backwards ---- */

static void release(solver *self, waiting *entry) {
  if (!entry->slot) return;
  int64_t from = self->first + entry->lane;
  int64_t global = from + self->chain->model->space.first_tile * AMSA_LANES;
  if (self->equation->entrywise)
    amsa_multigrid_add(&self->grid, entry->node, global,
                       -entry->sum * self->weight[from] * self->shared[entry->slot]);
  else
    amsa_multigrid_add(&self->grid, global, entry->node, -self->discount * entry->sum);
  entry->slot = 0;
}

/* The actions' rows overlap, and summing them here halves the set-up's memory. */
static void add_transition(void *context, int64_t row, int64_t slot, double probability) {
  solver *self = context;
  int32_t lane = (int32_t)(row & (AMSA_LANES - 1));
  if (self->policy[row] == 0 || self->weight[self->first + lane] == 0) return;
  int32_t node = (int32_t)amsa_model_slot_node(self->chain->model, slot);
  uint64_t hash = (uint64_t)(node - lane) * 0x9e3779b97f4a7c15 >> (64 - MERGER_BITS);
  waiting *entry = &self->merger[hash ^ (uint64_t)lane];
  if (!entry->slot || entry->node != node || entry->lane != lane) {
    release(self, entry);
    *entry = (waiting){slot, lane, node, 0};
  }
  entry->sum += self->policy[row] * probability;
}

static bool prepare(solver *self) {
  amsa_model *model = self->chain->model;
  const amsa_space *space = &model->space;
  if (!spend(self, SETUP_PASSES)) return false;
  amsa_multigrid_begin(&self->grid);
  if (self->equation->entrywise) self->shared = amsa_model_share(model, self->inverse, 0);
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    self->first = tile * AMSA_LANES;
    self->policy = self->chain->policy + self->first * model->actions;
    for (int64_t i = self->first; i < self->first + AMSA_LANES; i++) {
      int64_t global = space->first_tile * AMSA_LANES + i;
      if (self->weight[i] > 0) amsa_multigrid_add(&self->grid, global, global, 1);
    }
    amsa_model_visit(model, tile, add_transition, self);
    for (int i = 0; i < 1 << MERGER_BITS; i++) release(self, &self->merger[i]);
  }
  memcpy(self->pinned, self->weight, (size_t)space->nodes * sizeof(double));
  amsa_space_normalise(space, 1, self->pinned);
  return amsa_multigrid_prepare(&self->grid, self->weight, &(amsa_error){0}) == AMSA_OK;
}

/* y += factor times the weighted mean of x, at the nodes that are solved for. */
static void add_mean(const solver *self, double factor, const double *x, double *y) {
  const amsa_space *space = &self->chain->model->space;
  amsa_sum sums[AMSA_MAX_POPULATIONS] = {{0}};
  double mean[AMSA_MAX_POPULATIONS];
  for (int64_t tile = 0, at = 0; factor != 0 && tile < space->tiles; tile++, at += AMSA_LANES)
    amsa_sum_products(&sums[amsa_tile_population(space, tile)], AMSA_LANES, self->pinned + at,
                      x + at);
  amsa_comm_sum(space->comm, space->populations, sums, mean);
  for (int64_t tile = 0, at = 0; tile < space->tiles; tile++, at += AMSA_LANES) {
    double term = factor * mean[amsa_tile_population(space, tile)];
    for (int64_t i = at; i < at + AMSA_LANES; i++) y[i] = self->weight[i] > 0 ? y[i] + term : 0;
  }
}

static bool multiply(void *context, const double *x, double *y) {
  solver *self = context;
  amsa_chain *chain = self->chain;
  int64_t nodes = chain->model->space.nodes;
  if (!spend(self, CYCLE_PASSES)) return false;
  if (self->equation->entrywise) {
    for (int64_t i = 0; i < nodes; i++) y[i] = self->weight[i] * x[i];
    amsa_model_push(chain->model, y, chain->policy, y);
    for (int64_t i = 0; i < nodes; i++) y[i] = chain->row_sum[i] * x[i] - self->inverse[i] * y[i];
  } else if (!self->equation->matrix.apply(self->equation->matrix.context, x, y)) {
    return false;
  }
  add_mean(self, self->grid.pin[0], x, y);
  return true;
}

/* Solves A step = -r to a share of r, which is at the start of the basis. */
static bool find_step(solver *self, double share) {
  const amsa_space *space = self->gmres.space;
  double norm = sqrt(amsa_space_dot(space, space->nodes, self->gmres.basis, self->gmres.basis));
  if (!(norm > 0 && norm < INFINITY)) return false;
  double left = amsa_gmres_cycle(&self->gmres, norm, share, self->step);
  self->left = left;
  return left < 1 && amsa_space_largest(space, space->nodes, self->step) < INFINITY;
}

/* ---- Values, and gains ---- */

static bool prepare_values(solver *self, const double *open) {
  const amsa_space *space = self->gmres.space;
  for (int64_t i = 0; i < space->nodes; i++) self->weight[i] = !open || open[i] != 0;
  amsa_space_clear_padding(space, 1, self->weight);
  self->grid.pin[0] = self->discount == 1 && !open ? value_pin : 0;
  return prepare(self);
}

static void find_values(solver *self, const double *open, double *x) {
  const amsa_space *space = self->gmres.space;
  const amsa_equation *equation = self->equation;
  double *r = self->gmres.basis, last = INFINITY;
  if (!prepare_values(self, open)) return;
  double given = amsa_space_largest(space, space->nodes, equation->b);
  for (int round = 0; round < MOST_ROUNDS; round++) {
    if (!equation->matrix.apply(equation->matrix.context, x, r)) return;
    amsa_combine(space->nodes, 1, r, -1, equation->b, r);
    add_mean(self, 0, r, r);
    double error = amsa_space_largest(space, space->nodes, r);
    double wanted =
        equation->within + precision * (given + amsa_space_largest(space, space->nodes, x));
    double norm = amsa_space_dot(space, space->nodes, r, r);
    if (error <= wanted || !(norm < 0.8 * last) || !find_step(self, 0.3 * wanted / error)) return;
    /* Between closed classes, the cycles blow rounding up into any constants. */
    if (self->discount == 1 &&
        amsa_space_largest(space, space->nodes, self->step) > longest_sum * given)
      return;
    last = round ? norm : INFINITY;
    amsa_combine(space->nodes, 1, x, 1, self->step, x);
  }
}

/* Adding any vector (I - P) step to x leaves its limit as it is, so once x is level, that level is
 * the gain. Only the rounding of a huge step, as wells or penalties call for, could move it. */
static void find_gain(solver *self, double *x) {
  const amsa_space *space = self->gmres.space;
  const amsa_equation *equation = self->equation;
  double *r = self->gmres.basis, last = INFINITY;
  double size = amsa_space_largest(space, space->nodes, x), wanted = precision * size;
  if (equation->ordinary > 0 && size > AMSA_WIDE_RANGE * equation->ordinary) return;
  if (!prepare_values(self, NULL)) return;
  for (int round = 0; round < MOST_ROUNDS; round++) {
    memcpy(r, x, (size_t)space->nodes * sizeof(double));
    add_mean(self, -1, x, r);
    double uneven = amsa_space_largest(space, space->nodes, r);
    if (uneven <= wanted) {
      amsa_combine(space->nodes, 1, x, -1, r, x);
      return;
    }
    double norm = amsa_space_dot(space, space->nodes, r, r);
    if (!(norm < 0.8 * last) || !find_step(self, 0.3 * wanted / uneven) ||
        amsa_space_largest(space, space->nodes, self->step) > longest_sum * size ||
        !equation->matrix.apply(equation->matrix.context, self->step, r))
      return;
    last = norm;
    amsa_combine(space->nodes, 1, x, 1, r, x);
  }
}

/* ---- A law ---- */

/* Each density is wanted to its own precision, down to the first. A round sees no further below a
 * node's weight than the second. The grid is made anew once a weight is off by the third. */
static const double least_density = 1e-20, deepest_fall = 1e-3, stale_ratio = 8;

/* Leaves u - u P at the start of the basis, and returns the largest beside its entry. */
static double find_imbalance(solver *self, const double *u) {
  const amsa_space *space = self->gmres.space;
  double *r = self->gmres.basis;
  if (!self->equation->matrix.apply(self->equation->matrix.context, u, r)) return NAN;
  for (int64_t i = 0; i < space->nodes; i++) self->step[i] = r[i] / (u[i] + least_density);
  return amsa_space_largest(space, space->nodes, self->step);
}

/* The unknowns are changes relative to the weights, which follow the density. */
static bool follow_density(solver *self, const double *u, bool first) {
  const amsa_space *space = self->gmres.space;
  double *weight = self->weight, *next = self->step;
  bool far = first;
  for (int64_t i = 0; i < space->nodes; i++) {
    next[i] = weight[i] > 0 ? fmax(u[i], deepest_fall * weight[i]) + least_density : 0;
    far |= next[i] > stale_ratio * weight[i] || stale_ratio * next[i] < weight[i];
  }
  if (!amsa_comm_any(space->comm, far)) return true;
  for (int64_t i = 0; i < space->nodes; i++) {
    weight[i] = next[i];
    self->inverse[i] = next[i] > 0 ? 1 / next[i] : 0;
  }
  return prepare(self);
}

/* From `law` if that is `near`, and else from an even one. */
static bool find_law(solver *self, bool near, double *law) {
  amsa_chain *chain = self->chain;
  const amsa_space *space = self->gmres.space;
  double *u = chain->krylov.direction, *r = self->gmres.basis, least = INFINITY;
  if (!amsa_wells_find_reached(chain, chain->start)) return false;
  for (int64_t i = 0; i < space->nodes; i++)
    self->weight[i] = (chain->reached[i] != 0) / (double)space->states;
  amsa_space_clear_padding(space, 1, self->weight);
  for (int64_t i = 0; i < space->nodes; i++) u[i] = self->weight[i] * (near ? law[i] : 1);
  self->grid.pin[0] = law_pin;
  for (int round = 0, idle = 0; round < MOST_ROUNDS && idle < 16; round++, idle++) {
    amsa_space_normalise(space, 1, u);
    double worst = find_imbalance(self, u);
    if (worst <= precision || (worst < 1e-12 && worst > least / 2)) {
      memcpy(law, u, (size_t)space->nodes * sizeof(double));
      return true;
    }
    if (worst < least / 2) least = worst, idle = 0;
    if (isnan(worst) || !follow_density(self, u, round == 0)) return false;
    for (int64_t i = 0; i < space->nodes; i++) r[i] *= self->inverse[i];
    /* A crowd with a strong drift defeats the cycles, and suits BiCGStab. */
    if (!find_step(self, 0.3 * precision / worst) || (worst > 1e-12 && self->left > 0.1))
      return false;
    for (int64_t i = 0; i < space->nodes; i++) u[i] += self->weight[i] * self->step[i];
  }
  return false;
}

/* ---- When to use it ---- */

static void use_multigrid(amsa_chain *chain, const amsa_equation *equation, double discount,
                          const double *open, bool near, double *x) {
  const amsa_space *space = &chain->model->space;
  solver self = {chain, equation, discount, .grid = {.space = space, .fields = 1}};
  self.gmres = (amsa_gmres){.space = space,
                            .size = space->nodes,
                            .depth = DEPTH,
                            .matrix = {multiply, &self},
                            .preconditioner = {amsa_multigrid_apply, &self.grid}};
  amsa_gmres_open(&self.gmres, &self.arena);
  self.merger = AMSA_NEW(&self.arena, waiting, 1 << MERGER_BITS);
  /* BiCGStab's vectors are free meanwhile. */
  self.weight = chain->krylov.weight;
  self.inverse = chain->krylov.shadow;
  self.step = chain->krylov.correction;
  self.pinned = chain->krylov.best;
  if (!amsa_comm_any(space->comm, self.arena.refused != 0)) {
    if (equation->entrywise)
      chain->assumes_one_class |= find_law(&self, near, x);
    else if (equation->b)
      find_values(&self, open, x);
    else
      find_gain(&self, x);
  }
  amsa_multigrid_close(&self.grid);
  amsa_arena_release(&self.arena);
}

/* Its square; or NaN if the budget ran out. */
static double residual_of(amsa_chain *chain, const amsa_equation *equation, const double *x) {
  const amsa_space *space = &chain->model->space;
  double *r = chain->krylov.residual;
  chain->products = 1;
  if (!equation->matrix.apply(equation->matrix.context, x, r)) return NAN;
  if (equation->b) amsa_combine(space->nodes, 1, r, -1, equation->b, r);
  return amsa_space_dot(space, space->nodes, r, r);
}

bool amsa_multilevel_solve(amsa_chain *chain, const amsa_equation *equation, double discount,
                           const double *open, double *x) {
  double allowed = chain->products, before = residual_of(chain, equation, x);
  for (double turn = FIRST_PRODUCTS, next_try = 0; allowed > 0; turn *= 2) {
    chain->products = turn;
    bool solved = amsa_bicgstab_solve(&chain->krylov, equation, x);
    allowed -= turn - chain->products;
    double after = solved ? 0 : residual_of(chain, equation, x);
    chain->products = allowed;
    if (solved || isnan(after)) return solved;
    if (!(after < 1e-4 * before) && turn >= next_try) {
      use_multigrid(chain, equation, discount, open, next_try > 0, x);
      turn = fmax(turn, 4 * FIRST_PRODUCTS);
      next_try = 2 * turn;
    }
    before = after;
  }
  return false;
}

double amsa_multilevel_bytes(const amsa_game_info *info, double nodes) {
  double entries = nodes * (1 + fmin(info->actions, 3) * info->mean_successors);
  return 8 * (2 * DEPTH + 1) * nodes + amsa_multigrid_bytes(nodes, entries, entries);
}
