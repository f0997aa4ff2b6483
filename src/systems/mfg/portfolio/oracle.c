/* The stage for the average reward: the double oracle method (McMahan, Gordon and Blum, 2003). Like
 * fictitious play it mixes the flows of best responses, but in the shares that are an equilibrium
 * among them. It never looks at advantages, which say little where a choice is for good.
 *
 * A *flow* is the long-run share of each state and action, with a tiny chance of a restart, so that
 * it also weighs the states on the way. The first is the uniform policy's. Its share stays
 * positive, and so joins the cycles of the others into one chain, whose limit is then their
 * mixture. */
#include "linalg/dense.h"
#include "systems/mfg/portfolio/mixture.h"
#include "systems/mfg/portfolio/stage.h"

enum { MOST_NODES = 2048, MOST_ROWS = 16384, HALVINGS = 30 };

static const double restart = 1e-200;
/* A smaller probability comes only from restarts. */
static const double least_probability = 1e-150;
/* Of a difference towards a flow; and the share of the slopes that damps their rounding. */
static const double reach = 1e-4, damping = 1e-5;
/* Each iteration aims to leave this share of the regret among the flows. */
static const double aim = 1e-3;

typedef struct {
  amsa_referee *referee;
  int capacity;
  double *flows, *shares; /* [flow][table] and [flow] */
  int64_t count;          /* saved */

  /* Scratch. The candidate's flow holds the mixture's crowd. */
  double *mixed, *policy, *rewards; /* tables */
  double *slope, *matrix;
} oracle;

static bool suits(const amsa_game_instance *game) {
  const amsa_game_info *info = &game->info;
  return info->criterion == AMSA_AVERAGE && !info->transition_sees &&
         amsa_space_largest_block(info->states, info->populations, 1) <= MOST_NODES &&
         amsa_game_rows(info) <= MOST_ROWS;
}

static int capacity_for(const amsa_game_info *info) {
  return (int)fmin((double)info->states * info->populations + 8, AMSA_MOST_OPTIONS);
}

static double bytes(const amsa_game_instance *game, double nodes) {
  double size = capacity_for(&game->info) + 3;
  return 8 * size * (nodes * game->info.actions + 2 * size);
}

static double patience(const amsa_game_instance *game, double round) {
  return round ? 5 : 20 + capacity_for(&game->info);
}

static void *open_stage(amsa_referee *referee, amsa_trial *trial) {
  amsa_arena *arena = &trial->arena;
  const amsa_model *model = trial->model;
  oracle *self = AMSA_NEW(arena, oracle, 1);
  if (!self) return NULL;
  self->referee = referee;
  int64_t capacity = self->capacity = capacity_for(model->info);
  amsa_array flows = amsa_array_tiled("flows", NULL, &model->space, capacity);
  flows.axis[0] = "flow";
  self->flows = amsa_trial_add_state(trial, amsa_array_widen(flows, "action", model->actions));
  self->shares = amsa_trial_add_state(
      trial, amsa_array_plain("flow_shares", AMSA_FLOAT64, NULL, "flow", capacity));
  amsa_trial_keep(trial, "flow_count", AMSA_INT64, &self->count);
  self->mixed = AMSA_NEW(arena, double, model->table);
  self->policy = AMSA_NEW(arena, double, model->table);
  self->rewards = AMSA_NEW(arena, double, model->table);
  self->slope = AMSA_NEW(arena, double, capacity *capacity);
  self->matrix = AMSA_NEW(arena, double, (capacity + 1) * (capacity + 1));
  return self;
}

static double *flow_at(const oracle *self, int64_t k) {
  return self->flows + k * self->referee->base.model->table;
}

/* The restart is far too rare for iteration. */
static void write_flow(oracle *self, const double *policy, double *flow) {
  amsa_dp *dp = &self->referee->base.dp;
  const amsa_model *model = dp->model;
  amsa_chain_set(&dp->chain, policy, dp->budget);
  amsa_elimination_solve(&dp->chain.direct, true, restart, model->initial, 0, dp->spare);
  amsa_space_normalise(&model->space, 1, dp->spare);
  for (int64_t node = 0; node < model->space.nodes; node++)
    for (int64_t a = 0, at = amsa_table_at(node, model->actions); a < model->actions; a++)
      flow[at + a * AMSA_LANES] = dp->spare[node] * policy[at + a * AMSA_LANES];
}

static void begin(void *context) { ((oracle *)context)->count = 0; }

static void mix(oracle *self, int count, const double *shares) {
  int64_t table = self->referee->base.model->table;
  memset(self->mixed, 0, (size_t)table * sizeof(double));
  for (int k = 0; k < count; k++)
    amsa_combine(table, 1, self->mixed, shares[k], flow_at(self, k), self->mixed);
}

/* Splits a flow, which may be `policy`, into that and the candidate's crowd. Where nobody goes, the
 * best policy so far stays. */
static void split(oracle *self, const double *flow) {
  amsa_model *model = self->referee->base.model;
  const amsa_flow *crowd = &self->referee->candidate.flow;
  for (int64_t node = 0; node < model->space.nodes; node++) {
    int64_t first = amsa_table_at(node, model->actions);
    int64_t end = first + (int64_t)model->actions * AMSA_LANES;
    double mass = 0;
    for (int64_t at = first; at < end; at += AMSA_LANES) mass += flow[at];
    crowd->density[node] = mass;
    for (int64_t at = first; at < end; at += AMSA_LANES) {
      double share = mass > 0 ? flow[at] / mass : self->referee->base.solution.policy[at];
      self->policy[at] = share < least_probability ? 0 : share;
    }
  }
  amsa_flow_aggregate(model, crowd, self->policy, 0);
}

/* What each flow earns in the crowd of another. */
static void find_payoffs(oracle *self, const double *flow, int count, double *payoff) {
  amsa_model *model = self->referee->base.model;
  amsa_sum sums[AMSA_MOST_OPTIONS] = {{0}};
  split(self, flow);
  amsa_crowd crowd = amsa_flow_crowd(model, &self->referee->candidate.flow, 0);
  amsa_model_rewards(model, &crowd, self->rewards);
  for (int k = 0; k < count; k++)
    amsa_sum_products(&sums[k], model->table, flow_at(self, k), self->rewards);
  amsa_comm_sum(model->space.comm, count, sums, payoff);
}

/* Makes the payoffs a linear function of the shares, which is right at these. */
static void linearise(oracle *self, int count, const double *shares, double *payoff) {
  int64_t table = self->referee->base.model->table, n = count;
  double moved[AMSA_MOST_OPTIONS], steepest = 0;
  for (int j = 0; j < n; j++) {
    amsa_combine(table, 1 - reach, self->mixed, reach, flow_at(self, j), self->policy);
    find_payoffs(self, self->policy, count, moved);
    for (int k = 0; k < n; k++) self->slope[k * n + j] = (moved[k] - payoff[k]) / reach;
    if (j > 0) steepest = fmax(steepest, fabs(self->slope[j * n + j]));
  }
  double level = payoff[n - 1];
  for (int k = 0; k < n; k++) {
    self->slope[k * n + k] -= damping * steepest;
    payoff[k] = payoff[k] - level - amsa_dot(n, self->slope + k * n, shares);
  }
}

/* How much more the shares `to` earn than `from`. */
static double gain(int count, const double *from, const double *to, const double *payoff) {
  double sum = 0;
  for (int k = 0; k < count; k++) sum += (to[k] - from[k]) * (payoff[k] - payoff[count - 1]);
  return sum;
}

/* One step of Newton's method on the shares, halved while it overshoots. Leaves their policy. */
static bool improve_shares(oracle *self, int count, double *shares) {
  double payoff[AMSA_MOST_OPTIONS], linear[AMSA_MOST_OPTIONS], next[AMSA_MOST_OPTIONS], regret = 0;
  find_payoffs(self, self->mixed, count, payoff);
  double best = -INFINITY;
  for (int k = 0; k < count; k++) best = fmax(best, linear[k] = payoff[k]);
  for (int k = 0; k < count; k++) regret += shares[k] * (best - payoff[k]);
  linearise(self, count, shares, linear);
  if (!(regret > 0) ||
      !amsa_mixture_solve(count, linear, self->slope, aim * regret, next, self->matrix))
    return false;
  for (int i = 0; i < HALVINGS; i++) {
    mix(self, count, next);
    find_payoffs(self, self->mixed, count, linear);
    if (gain(count, shares, next, linear) >= -0.5 * fabs(gain(count, shares, next, payoff))) break;
    for (int k = 0; k < count; k++) next[k] = (next[k] + shares[k]) / 2;
  }
  memcpy(shares, next, (size_t)count * sizeof *shares);
  return true;
}

static int lightest(const oracle *self) {
  int found = 1;
  for (int k = 2; k < self->count; k++) found = self->shares[k] < self->shares[found] ? k : found;
  return found;
}

/* Merges the two lightest flows but the first, which leaves the mixture as it is. */
static void make_room(oracle *self) {
  int64_t table = self->referee->base.model->table, last = --self->count;
  size_t size = (size_t)table * sizeof(double);
  int other = lightest(self);
  if (self->shares[other] < self->shares[last]) {
    memcpy(self->mixed, flow_at(self, other), size);
    memcpy(flow_at(self, other), flow_at(self, last), size);
    memcpy(flow_at(self, last), self->mixed, size);
    double share = self->shares[other];
    self->shares[other] = self->shares[last];
    self->shares[last] = share;
    other = lightest(self);
  }
  double total = self->shares[other] + self->shares[last];
  amsa_combine(table, self->shares[other] / total, flow_at(self, other), self->shares[last] / total,
               flow_at(self, last), flow_at(self, other));
  self->shares[other] = total;
}

/* The response goes into the first free place, and counts only once the iteration is through. */
static bool iterate(void *context) {
  oracle *self = context;
  amsa_referee *referee = self->referee;
  amsa_dp *dp = &referee->base.dp;
  if (!dp->chain.direct.possible) return false;
  amsa_referee_refill(referee);
  if (self->count == 0) {
    amsa_policy_uniform(dp->model, self->policy);
    write_flow(self, self->policy, self->flows);
    self->shares[0] = 1;
    self->count = 1;
    return true;
  }
  int count = (int)self->count;
  double shares[AMSA_MOST_OPTIONS];
  memcpy(shares, self->shares, (size_t)count * sizeof *shares);
  mix(self, count, shares);
  split(self, self->mixed);
  if (!amsa_dp_evaluate(dp, referee->base.solution.policy, &referee->candidate.flow,
                        &(amsa_evaluation){.best = true}))
    return false;
  write_flow(self, dp->choice, flow_at(self, count));
  shares[count++] = 0;
  if (!improve_shares(self, count, shares)) return false;
  memcpy(referee->candidate.policy, self->policy, (size_t)dp->model->table * sizeof(double));
  if (!amsa_referee_judge(referee, INFINITY)) return true;
  memcpy(self->shares, shares, (size_t)count * sizeof *shares);
  self->count = count;
  if (count == self->capacity) make_room(self);
  return true;
}

const amsa_stage amsa_oracle_stage = {.suits = suits,
                                      .bytes = bytes,
                                      .patience = patience,
                                      .starts_afresh = true,
                                      .open = open_stage,
                                      .begin = begin,
                                      .iterate = iterate};
