/* The natural-gradient operators for a given entropy. With y = r(s,a,b) + discount V(s') - V(s) and
 * H the entropy,
 *
 *   F_1(s,a) = -E_{b ~ phi}         [y - w log pi(a|s)  - w H(phi_s)]
 *   F_2(s,b) = +E_{a ~ pi}          [y + w log phi(b|s) + w H(pi_s)]
 *   F_3(s)   = -E_{a ~ pi, b ~ phi} [y + w H(pi_s) - w H(phi_s)]
 *
 * Agents estimate each expectation by importance weights, and divide by the visits that the entry
 * has in an average iteration plus g(t). That keeps the root, and bounds the effect of one visit.
 */
#include "systems/markov_game/learner.h"

enum { LANES = AMSA_LANES, ITERATIONS_BETWEEN_SPREADS = 16 };

typedef struct {
  amsa_zero_sum_learner learner;
  double spread; /* saved: the widest range of payoffs so far */
} regularized;

/* Adds up a tile's rows into the three levels' samples, and counts each state's visits. */
AMSA_INLINE void add_rows(const amsa_zero_sum_learner *self, const amsa_level *level, int64_t tile,
                          bool agents, double *restrict visits) {
  const amsa_player *player = self->game.player;
  const amsa_play *one = &self->play[0], *two = &self->play[1];
  int64_t size1 = player[0].rows, size2 = player[1].rows;
  int64_t row = tile * self->game.base.model->actions * LANES;
  double w = self->game.entropy, discount = self->game.base.discount;
  const double *restrict value = level[AMSA_ZERO_SUM_VALUE].point + tile * LANES;
  const double *restrict h1 = player[0].entropy + tile * LANES;
  const double *restrict h2 = player[1].entropy + tile * LANES;
  const double *restrict weight = self->sampler.weight;
  const double *restrict next = self->sampler.mean;
  double *restrict f1 = level[0].sample, *restrict f2 = level[1].sample;
  double f3[LANES] = {0};
  for (int64_t a = tile * size1; a < (tile + 1) * size1; a += LANES)
    for (int64_t b = tile * size2; b < (tile + 1) * size2; b += LANES, row += LANES) {
      AMSA_INDEPENDENT
      for (int l = 0; l < LANES; l++) {
        double share = weight[row + l], pi = one->policy[a + l], phi = two->policy[b + l];
        visits[l] += share;
        if (agents) share /= share > 0 ? self->game.joint[row + l] : 1;
        double y = self->game.base.reward[row + l] + discount * next[row + l] - value[l];
        f1[a + l] -= share * phi * (y - w * (one->log_policy[a + l] + h2[l]));
        f2[b + l] += share * pi * (y + w * (two->log_policy[b + l] + h1[l]));
        f3[l] -= share * pi * phi * (y + w * (h1[l] - h2[l]));
      }
    }
  memcpy(level[AMSA_ZERO_SUM_VALUE].sample + tile * LANES, f3, sizeof f3);
}

AMSA_VECTORISED(static, expected_operators,
                (const amsa_zero_sum_learner *self, const amsa_sa *sa, int64_t tile),
                (self, sa, tile)) {
  double rows[LANES] = {0};
  add_rows(self, sa->level, tile, false, rows);
}

AMSA_VECTORISED(static, sampled_operators,
                (amsa_zero_sum_learner * self, const amsa_sa *sa, int64_t tile, double decay),
                (self, sa, tile, decay)) {
  double *restrict visits = self->visits + tile * LANES, rate[LANES];
  add_rows(self, sa->level, tile, true, visits);
  double *restrict f3 = sa->level[AMSA_ZERO_SUM_VALUE].sample + tile * LANES;
  double per_iteration = 1 / (double)(sa->iteration + 1);
  for (int l = 0; l < LANES; l++) {
    rate[l] = visits[l] * per_iteration;
    f3[l] /= rate[l] + decay;
  }
  for (int i = 0; i < 2; i++) {
    int64_t size = self->game.player[i].rows;
    const double *restrict chance = self->play[i].exploring + tile * size;
    double *restrict f = sa->level[i].sample + tile * size;
    for (int64_t row = 0; row < size; row += LANES)
      for (int l = 0; l < LANES; l++)
        f[row + l] *= chance[row + l] / (rate[l] * chance[row + l] + decay);
  }
}

/* The default steps. The players circle the equilibrium at a speed that grows with R, the spread of
 * the payoffs, and the entropy draws them in at the rate w. Looking ahead by twice the lag of f
 * damps the circling, so the iterations needed grow with R / w and not with its square. */

/* Of the slowest mode, for a unit step. */
static double rate(const regularized *self) {
  const amsa_zero_sum *game = &self->learner.game;
  return fmin(1 - game->base.discount, 4 * game->entropy / self->spread);
}

/* g(t), by which the default steps have fallen. */
static double decay_at(const regularized *self, int64_t iteration) {
  return amsa_tabular_decay(iteration, 64 / rate(self));
}

/* Without noise the steps need not fall. */
static void default_steps(void *system, amsa_sa *sa) {
  const regularized *self = system;
  const amsa_zero_sum *game = &self->learner.game;
  amsa_level *level = sa->level, *value = &level[AMSA_ZERO_SUM_VALUE];
  if (self->learner.sampler.sampling.type->exact) {
    sa->lambda = 1;
    level[0].lookahead = level[1].lookahead = 1 / (self->spread + 2 * game->entropy);
    level[0].step = level[1].step = level[0].lookahead / 2;
    value->step = value->lookahead = 0.25;
    return;
  }
  double decay = decay_at(self, sa->iteration), speed = decay * rate(self);
  sa->lambda = decay / 2;
  level[0].step = level[1].step = speed / game->entropy / 32;
  level[0].lookahead = level[1].lookahead = 2 * level[0].step / sa->lambda;
  value->step = speed / (1 - game->base.discount) / 8;
  value->lookahead = 0;
}

static void observe(void *system, amsa_sa *sa) {
  regularized *self = system;
  const amsa_tabular *base = &self->learner.game.base;
  if (sa->iteration % ITERATIONS_BETWEEN_SPREADS) return;
  amsa_range values = amsa_vector_range(base->model, sa->level[AMSA_ZERO_SUM_VALUE].theta);
  self->spread = fmax(self->spread, base->discount * (values.most - values.least));
}

static double sample(void *system, amsa_sa *sa) {
  amsa_zero_sum_learner *self = system;
  amsa_zero_sum_play(self, sa);
  double decay = decay_at(system, sa->iteration);
  for (int64_t tile = 0; tile < self->game.base.model->space.tiles; tile++) {
    if (self->visits)
      sampled_operators(self, sa, tile, decay);
    else
      expected_operators(self, sa, tile);
  }
  return self->sampler.samples;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  return amsa_zero_sum_learner_check(problem, true, error);
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_zero_sum_learner_bytes(problem, ranks, 0);
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators operators = {sample, NULL, default_steps, observe};
  AMSA_TRY(amsa_zero_sum_learner_create(trial, sizeof(regularized), error));
  trial->sa->operators = &operators;
  amsa_trial_keep(trial, "payoff_spread", AMSA_FLOAT64, &((regularized *)trial->self)->spread);
  return AMSA_OK;
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  regularized *self = trial->self;
  const amsa_zero_sum *game = &self->learner.game;
  self->spread = fmax(game->base.rewards.most - game->base.rewards.least, game->entropy);
  amsa_zero_sum_start_values(trial);
  amsa_sampler_start(&self->learner.sampler, true);
  return AMSA_OK;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  amsa_zero_sum_score(trial, 0, budget, score);
}

const amsa_method amsa_regularized_method = {.name = "amsa",
                                             .stochastic = true,
                                             .check = check,
                                             .iterations = amsa_zero_sum_learner_iterations,
                                             .bytes = bytes,
                                             .create = create,
                                             .start = start,
                                             .adopt_policy = amsa_zero_sum_adopt_policy,
                                             .score = score};
