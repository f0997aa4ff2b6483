/* Whether a limit that iteration found can be trusted.
 *
 * The error is the residual times the time that the chain takes to mix, so a small residual proves
 * nothing if the chain has *wells*: sets of states that it leaves, but hardly ever. These tests
 * find a *core* on which the limit is sound, and prove that all other states soon drain into it. */
#include "dp/chain.h"

/* A set is a vector of 0 and this, which no policy and probability can make underflow. */
static const double member = 1e300;
static const double strong_flow = 1e-3;  /* in a step, as a share of a state's mean density */
static const double longest_drain = 1e7; /* steps */
enum { FLOOD_PASSES = 4 };

static bool is_everything(const amsa_chain *chain, const double *set) {
  bool lacks = false;
  for (int64_t i = 0; i < chain->model->space.nodes; i++) lacks |= set[i] == 0;
  return !amsa_comm_any(chain->model->space.comm, lacks);
}

/* One sweep, in which a tile sees what earlier ones have gained. `set` is on the shelf `shared`. */
AMSA_VECTORISED(static, add_feeders,
                (amsa_chain * chain, const double *density, const double *shared, double *set,
                 bool backwards, bool *grew),
                (chain, density, shared, set, backwards, grew)) {
  const amsa_space *space = &chain->model->space;
  int actions = chain->model->actions;
  double least = density ? member * strong_flow / (double)space->states : 0, flow[AMSA_LANES];
  for (int64_t done = 0; done < space->tiles; done++) {
    int64_t tile = backwards ? space->tiles - 1 - done : done, before = -1, after = 0;
    double *inside = set + tile * AMSA_LANES;
    for (int l = 0; l < AMSA_LANES; l++) after += inside[l] != 0;
    while (after > before && after < AMSA_LANES) {
      before = after;
      amsa_model_backup(chain->model, tile, shared, chain->tile);
      amsa_tile_average(actions, chain->policy + tile * actions * AMSA_LANES, chain->tile, flow);
      if (density)
        for (int l = 0; l < AMSA_LANES; l++) flow[l] *= density[tile * AMSA_LANES + l];
      for (int l = 0; l < AMSA_LANES; l++) inside[l] = flow[l] > least ? member : inside[l];
      after = 0;
      for (int l = 0; l < AMSA_LANES; l++) after += inside[l] != 0;
      *grew |= after > before;
    }
  }
}

/* Adds to a set the states that lead to it: by strong flows of a density, or without one at all.
 * The sweeps differ with the ranks, though their outcome does not, so they count as a few. */
static bool flood(amsa_chain *chain, const double *density, double *set) {
  amsa_model *model = chain->model;
  amsa_budget *budget = chain->budget, polling = *budget;
  int64_t passes = model->passes;
  polling.passes = INT64_MAX;
  for (bool grew = true, backwards = false;
       amsa_comm_any(model->space.comm, grew) && amsa_budget_spend(&polling, model->space.comm);
       backwards = !backwards) {
    const double *shared = amsa_model_share(model, set, 0);
    double *own = amsa_model_own_shelf(model, 0);
    grew = false;
    add_feeders(chain, density, shared, own, backwards, &grew);
    memcpy(set, own, (size_t)model->space.nodes * sizeof(double));
  }
  model->passes = passes + FLOOD_PASSES;
  budget->interrupted = polling.interrupted;
  return amsa_chain_spend(chain);
}

bool amsa_wells_find_reached(amsa_chain *chain, const double *density) {
  const amsa_space *space = &chain->model->space;
  for (int64_t i = 0; i < space->nodes; i++)
    chain->reached[i] = chain->start[i] > 0 || density[i] > 0 ? member : 0;
  for (bool grew = !is_everything(chain, chain->reached); amsa_comm_any(space->comm, grew);) {
    if (!amsa_chain_spend(chain)) return false;
    grew = false;
    amsa_model_push(chain->model, chain->reached, chain->policy, chain->high);
    for (int64_t i = 0; i < space->nodes; i++) {
      if (chain->reached[i] != 0 || chain->high[i] == 0) continue;
      chain->reached[i] = member;
      grew = true;
    }
  }
  return true;
}

typedef struct {
  const double *policy, *shared;
  double *x; /* the tile's, as the policy is */
  bool rose;
} rise;

static void rise_to_successor(void *context, int64_t row, int64_t slot, double probability) {
  (void)probability;
  rise *visit = context;
  if (visit->policy[row] == 0 || !(visit->shared[slot] > visit->x[row % AMSA_LANES])) return;
  visit->x[row % AMSA_LANES] = visit->shared[slot];
  visit->rose = true;
}

/* Replaces each entry by the largest of those at the states that it can reach. */
static bool spread_largest(amsa_chain *chain, double *x) {
  amsa_model *model = chain->model;
  for (rise visit = {.rose = true}; amsa_comm_any(model->space.comm, visit.rose);) {
    if (!amsa_chain_spend(chain)) return false;
    visit = (rise){.shared = amsa_model_share(model, x, 0)};
    for (int64_t tile = 0; tile < model->space.tiles; tile++) {
      visit.policy = chain->policy + tile * model->actions * AMSA_LANES;
      visit.x = x + tile * AMSA_LANES;
      amsa_model_visit(model, tile, rise_to_successor, &visit);
    }
  }
  return true;
}

static bool apply_outside_core(void *context, const double *x, double *y) {
  amsa_chain *chain = context;
  if (--chain->products < 0 || !amsa_chain_spend(chain)) return false;
  amsa_chain_expect(chain, x, y);
  for (int64_t i = 0; i < chain->model->space.nodes; i++) y[i] = x[i] - chain->low[i] * y[i];
  return true;
}

/* The mean time to the core solves t = 1 + P t outside it. A residual of at most 1/2 proves that
 * the true times are at most twice those found. */
static bool drains(amsa_chain *chain) {
  const amsa_space *space = &chain->model->space;
  if (is_everything(chain, chain->core)) return true;
  double *outside = chain->low, *time = chain->high;
  for (int64_t i = 0; i < space->nodes; i++) time[i] = outside[i] = chain->core[i] == 0;
  amsa_equation equation = {
      .matrix = {apply_outside_core, chain}, .b = outside, .damping = 1, .within = 0.5};
  bool found = chain->direct.possible ? amsa_bicgstab_solve(&chain->krylov, &equation, time)
                                      : amsa_multilevel_solve(chain, &equation, 1, outside, time);
  return found && amsa_space_largest(space, space->nodes, time) <= longest_drain;
}

/* Different for all nodes, and higher for a density that is twice as high. */
static double height(const amsa_space *space, const double *density, int64_t i) {
  int exponent = 0;
  frexp(density[i] + 1e-300, &exponent);
  return 0x1p40 * exponent + (double)(space->first_tile * AMSA_LANES + i);
}

/* Writes the highest entry of each node's population. */
static void find_tops(const amsa_space *space, const double *x, double *top) {
  double of_population[AMSA_MAX_POPULATIONS];
  for (int p = 0; p < AMSA_MAX_POPULATIONS; p++) of_population[p] = -INFINITY;
  for (int64_t tile = 0; tile < space->tiles; tile++) {
    double *most = &of_population[amsa_tile_population(space, tile)];
    for (int l = 0, lanes = amsa_tile_lanes(space, tile); l < lanes; l++)
      if (x[tile * AMSA_LANES + l] > *most) *most = x[tile * AMSA_LANES + l];
  }
  amsa_comm_max(space->comm, space->populations, of_population);
  for (int64_t i = 0; i < space->nodes; i++)
    top[i] = of_population[amsa_tile_population(space, i / AMSA_LANES)];
}

/* The core starts from the highest state of each closed class, and strong flows join others to it.
 * States that the start never leads to count as core. */
bool amsa_wells_trust_density(amsa_chain *chain, const double *density, bool *several_classes) {
  const amsa_space *space = &chain->model->space;
  double *core = chain->core, *high = chain->high, *low = chain->low;
  if (!amsa_wells_find_reached(chain, density)) return false;

  /* Mostly, a population has one class. */
  for (int64_t i = 0; i < space->nodes; i++) high[i] = height(space, density, i);
  find_tops(space, high, low);
  for (int64_t i = 0; i < space->nodes; i++)
    core[i] = chain->reached[i] == 0 || high[i] == low[i] ? member : 0;
  if (!flood(chain, density, core)) return false;
  if (is_everything(chain, core)) return true;
  memcpy(low, core, (size_t)space->nodes * sizeof(double));
  if (!flood(chain, NULL, low)) return false;
  if (is_everything(chain, low)) return drains(chain);
  *several_classes = true;
  if (chain->assumes_one_class) return false;

  /* The highest state of a closed class is the highest in reach of all that it reaches. */
  if (!spread_largest(chain, high)) return false;
  for (int64_t i = 0; i < space->nodes; i++) low[i] = -high[i];
  if (!spread_largest(chain, low)) return false;
  for (int64_t i = 0; i < space->nodes; i++) {
    bool highest = high[i] == height(space, density, i) && high[i] == -low[i];
    core[i] = chain->reached[i] == 0 || highest ? member : 0;
  }
  return flood(chain, density, core) && drains(chain);
}

/* `high` and `low` hold the largest gain and the largest negated one that each state may reach. */
static void mark_level_core(amsa_chain *chain, const double *gain, double slack) {
  const amsa_space *space = &chain->model->space;
  for (int64_t i = 0; i < space->nodes; i++) {
    bool level = chain->high[i] + chain->low[i] <= slack + 1e-11 * fabs(gain[i]);
    chain->core[i] = level || amsa_node_state(space, i) >= space->states ? member : 0;
  }
}

/* Iteration keeps the true gain a mean of the gains found at the states in reach. The core is where
 * those are all the same. */
bool amsa_wells_trust_gain(amsa_chain *chain, const double *gain, double slack) {
  const amsa_space *space = &chain->model->space;
  for (int64_t i = 0; i < space->nodes; i++) chain->low[i] = -gain[i];
  find_tops(space, gain, chain->high);
  find_tops(space, chain->low, chain->low);
  mark_level_core(chain, gain, slack);
  if (is_everything(chain, chain->core)) return true;

  chain->several_gains = true;
  memcpy(chain->high, gain, (size_t)space->nodes * sizeof(double));
  for (int64_t i = 0; i < space->nodes; i++) chain->low[i] = -gain[i];
  if (!spread_largest(chain, chain->high) || !spread_largest(chain, chain->low)) return false;
  mark_level_core(chain, gain, slack);
  return drains(chain);
}
