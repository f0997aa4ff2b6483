#include "metrics/chain.h"

#include "model/policy.h"

#include <string.h>

/* Elimination reaches the undiscounted quantities through a leak. A limit is a sum of terms of one
 * sign, so its leak can be next to nothing. In a bias terms cancel, and the leak bounds the
 * constant that their rounding adds. */
static const double limit_leak = 1e-150, bias_leak = 1e-14;

int amsa_chain_open(amsa_chain *chain, amsa_model *model, amsa_arena *arena, amsa_error *error) {
  *chain = (amsa_chain){.model = model};
  amsa_krylov_open(&chain->krylov, &model->space, arena);
  chain->row_sum = AMSA_NEW(arena, double, model->space.nodes);
  chain->start = AMSA_NEW(arena, double, model->space.nodes);
  chain->tile = AMSA_NEW(arena, double, (int64_t)model->actions *AMSA_LANES);
  AMSA_TRY(amsa_team_agree(model->space.team, amsa_arena_check(arena, error), error));
  AMSA_TRY(amsa_elimination_open(&chain->direct, model, arena, error));
  chain->direct_first =
      chain->direct.possible && chain->direct.work <= fmax(2e6, 50 * chain->direct.entries);
  return AMSA_OK;
}

void amsa_chain_set(amsa_chain *chain, const double *policy, amsa_budget *budget) {
  chain->policy = policy;
  chain->budget = budget;
  chain->factored = 0;
  chain->summed = false;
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

typedef struct {
  amsa_chain *chain;
  amsa_side side;
  double discount;
  double products; /* left before elimination takes over */
} matrix;

AMSA_VECTORISED(static, subtract_from_stay,
                (const matrix *a, const double *restrict x, double *restrict y), (a, x, y)) {
  const double *restrict row_sum = a->chain->row_sum, discount = a->discount;
  for (int64_t i = 0, nodes = a->chain->model->space.nodes; i < nodes; i++)
    y[i] = (1 - discount) * x[i] + discount * (row_sum[i] * x[i] - y[i]);
}

static bool apply(void *context, const double *x, double *y) {
  matrix *a = context;
  amsa_chain *chain = a->chain;
  if (--a->products < 0 || !amsa_budget_spend(chain->budget, chain->model->space.team))
    return false;
  if (a->side == AMSA_DENSITIES)
    amsa_model_push(chain->model, x, chain->policy, y);
  else
    expect(chain, x, y);
  subtract_from_stay(a, x, y);
  return true;
}

static bool iterate(amsa_chain *chain, amsa_side side, double discount, const double *b,
                    double *x) {
  if (chain->direct_first) return false;
  if (!chain->summed) {
    for (int64_t i = 0; i < chain->model->space.nodes; i++) chain->row_sum[i] = 1;
    expect(chain, chain->row_sum, chain->row_sum);
    chain->summed = true;
  }
  const amsa_elimination *direct = &chain->direct;
  matrix a = {chain, side, discount,
              direct->possible ? 200 + 2 * direct->work / direct->entries : INFINITY};
  amsa_equation equation = {apply,
                            &a,
                            b,
                            .damping = discount < 1 ? 1 : 0.8,
                            .entrywise = side == AMSA_DENSITIES && !b,
                            .ordinary = side == AMSA_VALUES ? chain->ordinary : 0};
  return amsa_krylov_solve(&chain->krylov, &equation, x);
}

static bool eliminate(amsa_chain *chain, amsa_side side, double leak, const double *b, double *x) {
  if (!chain->direct.possible || !amsa_budget_spend(chain->budget, chain->model->space.team))
    return false;
  if (chain->factored != leak) amsa_elimination_factor(&chain->direct, chain->policy, leak);
  chain->factored = leak;
  amsa_elimination_solve(&chain->direct, side == AMSA_DENSITIES, b, x);
  return true;
}

bool amsa_chain_limit(amsa_chain *chain, amsa_side side, double *x) {
  const amsa_space *space = &chain->model->space;
  if (chain->direct.possible) memcpy(chain->start, x, (size_t)space->nodes * sizeof(double));
  bool found = iterate(chain, side, 1, NULL, x);
  if (!found && eliminate(chain, side, limit_leak, chain->start, x)) {
    for (int64_t i = 0; i < space->nodes; i++) x[i] *= limit_leak;
    /* The leak leaves a trace of its own size on transient states, which is no mass. */
    for (int64_t i = 0; side == AMSA_DENSITIES && i < space->nodes; i++)
      if (x[i] < 1e20 * limit_leak) x[i] = 0;
    found = true;
  }
  if (side == AMSA_DENSITIES) amsa_space_normalise(space, 1, x);
  return found;
}

bool amsa_chain_solve(amsa_chain *chain, amsa_side side, double discount, const double *b,
                      double *x) {
  return iterate(chain, side, discount, b, x) ||
         eliminate(chain, side, discount < 1 ? 1 - discount : bias_leak, b, x);
}
