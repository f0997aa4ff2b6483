/* Learning the Nash equilibrium. A critic averages discount V(s') - V(s) for each pair of actions
 * over the latest part of the run. With the rewards that gives each state a matrix game q with
 * little noise, so the players can take large steps in it while the entropy weight w(t) falls:
 *
 *   F_1(s,a) = -(q phi - pi' q phi)_a / u(s) + w(t) (log pi(a|s) + H(pi_s))
 *   F_2(s,b) = +(q' pi - pi' q phi)_b / u(s) + w(t) (log phi(b|s) + H(phi_s))
 *   F_3(s)   = -E_{a ~ pi, b ~ phi} [r - g + discount V(s') - V(s)]
 *
 * The unit u(s) follows q's deviation under the pair and their gap in q, so neither the game's own
 * units nor a shunned penalty matter.
 * g is a mean of V, as in relative value iteration: it only shifts the root by g / (1 - discount),
 * and spares V the slow climb to that level. */
#include "systems/markov_game/learner.h"

enum { LANES = AMSA_LANES };

/* w(t) = min(first_entropy, entropy_scale / t). The entropy draws the players in at about its own
 * rate, so it cannot fall much faster than 1 / t, and it must outweigh the critic's noise. */
static const double first_entropy = 0.05, entropy_scale = 20, exact_entropy_scale = 5;

/* The critic's memory and the units fade like t to the minus this power. */
static const double forgetting = 3;

/* The critic, all of which is saved. */
typedef struct {
  amsa_zero_sum_learner learner;
  double *difference; /* a table: the recent mean of discount V(s') - V(s) */
  double *weight;     /* a table: how many samples that mean stands for */
  double *unit;       /* a vector: the recent deviation of each state's payoffs */
} annealing;

/* What an iteration's states share. */
typedef struct {
  double entropy;      /* w(t) */
  double fading, kept; /* the shares of a unit and of the critic's weight that outlast it */
  amsa_range clip;     /* of the rewards; it widens, so a penalty is huge only once shunned */
  double gain;         /* g */
  double per_iteration;
} schedule;

/* What is taken off the rewards, so that adding a constant to them changes nothing. */
static double origin_of(const amsa_zero_sum *self) {
  return self->base.discount == 1 ? 0 : self->ordinary.low / 2 + self->ordinary.high / 2;
}

/* Values beyond the rewards' range, as those of pits, count as if they were at its edge. */
static double find_gain(amsa_zero_sum *self, const double *value) {
  const amsa_space *space = &self->base.model->space;
  if (self->base.discount == 1) return 0;
  double edge = 4 * amsa_zero_sum_width(self), total = 0;
  for (int64_t node = 0; node < space->nodes; node++)
    self->change[node] = value[node] > edge ? edge : value[node] < -edge ? -edge : value[node];
  amsa_space_totals(space, self->change, &total);
  return total / (double)space->states;
}

static schedule schedule_at(amsa_zero_sum *self, const amsa_sa *sa, bool exact) {
  double t = (double)sa->iteration + 1, margin = amsa_zero_sum_width(self) * t;
  return (schedule){.entropy =
                        fmin(first_entropy, (exact ? exact_entropy_scale : entropy_scale) / t),
                    .fading = t / (t + forgetting),
                    .kept = exact ? 0 : t / (t + forgetting),
                    .clip = {self->ordinary.low - margin, self->ordinary.high + margin},
                    .gain = find_gain(self, sa->level[AMSA_ZERO_SUM_VALUE].point),
                    .per_iteration = 1 / t};
}

/* Updates a tile's critic, and leaves q in self->tile. `surprise` is how far the samples exceed the
 * critic's forecast under the pair, and `visits` how many they are. */
AMSA_INLINE void criticise(annealing *critic, const schedule *now, const double *restrict value,
                           int64_t tile, double *restrict surprise, double *restrict visits) {
  const amsa_zero_sum_learner *learner = &critic->learner;
  const amsa_zero_sum *self = &learner->game;
  const amsa_play *one = &learner->play[0], *two = &learner->play[1];
  int64_t size1 = self->player[0].rows, size2 = self->player[1].rows;
  int64_t row = tile * self->base.model->actions * LANES;
  const double *restrict count = learner->sampler.weight;
  const double *restrict next = learner->sampler.mean;
  double *restrict difference = critic->difference, *restrict weight = critic->weight;
  double *restrict q = self->tile, discount = self->base.discount, offset = origin_of(self);
  schedule at = *now;
  bool agents = learner->visits;
  for (int64_t a = tile * size1; a < (tile + 1) * size1; a += LANES)
    for (int64_t b = tile * size2; b < (tile + 1) * size2; b += LANES, row += LANES, q += LANES) {
      AMSA_INDEPENDENT
      for (int l = 0; l < LANES; l++) {
        double n = count[row + l], reward = self->base.reward[row + l];
        double error = discount * next[row + l] - value[l] - at.gain - difference[row + l];
        double total = weight[row + l] = at.kept * weight[row + l] + n;
        double chance = agents && n > 0 ? self->joint[row + l] : 1;
        reward = reward < at.clip.least ? at.clip.least : reward;
        reward = reward > at.clip.most ? at.clip.most : reward;
        q[l] = reward - offset + difference[row + l];
        surprise[l] += n / chance * one->policy[a + l] * two->policy[b + l] * error;
        visits[l] += n;
        difference[row + l] += n / (n > 0 ? total : 1) * error;
      }
    }
}

/* Leaves q phi and -q' pi in the players' samples, and finds q's mean and variance. */
AMSA_INLINE void weigh_actions(const amsa_zero_sum_learner *self, const amsa_level *level,
                               int64_t tile, double *restrict mean, double *restrict variance) {
  int64_t size1 = self->game.player[0].rows, size2 = self->game.player[1].rows;
  const double *restrict pi = self->play[0].policy + tile * size1;
  const double *restrict phi = self->play[1].policy + tile * size2, *restrict q = self->game.tile;
  double *restrict f1 = level[0].sample + tile * size1;
  double *restrict f2 = level[1].sample + tile * size2;
  for (int64_t a = 0, row = 0; a < size1; a += LANES)
    for (int64_t b = 0; b < size2; b += LANES, row += LANES) {
      AMSA_INDEPENDENT
      for (int l = 0; l < LANES; l++) {
        f1[a + l] += phi[b + l] * q[row + l];
        f2[b + l] -= pi[a + l] * q[row + l];
        mean[l] += pi[a + l] * phi[b + l] * q[row + l];
      }
    }
  for (int64_t a = 0, row = 0; a < size1; a += LANES)
    for (int64_t b = 0; b < size2; b += LANES, row += LANES)
      for (int l = 0; l < LANES; l++)
        variance[l] += pi[a + l] * phi[b + l] * (q[row + l] - mean[l]) * (q[row + l] - mean[l]);
}

/* Turns a player's payoffs into the operator. An advantage counts for one unit at most, which moves
 * the root only for actions that are all but never taken. */
AMSA_INLINE void finish_operator(const amsa_player *player, const amsa_play *play, int64_t tile,
                                 double entropy, double sign, const double *restrict mean,
                                 const double *restrict per_unit, double *restrict f) {
  int64_t size = player->rows;
  const double *restrict own_entropy = player->entropy + tile * LANES;
  for (int64_t row = tile * size; row < (tile + 1) * size; row += LANES) {
    AMSA_INDEPENDENT
    for (int l = 0; l < LANES; l++) {
      double advantage = (f[row + l] - sign * mean[l]) * per_unit[l];
      advantage = advantage > 1 ? 1 : advantage < -1 ? -1 : advantage;
      double pull = entropy * (play->log_policy[row + l] + own_entropy[l]) - advantage;
      f[row + l] = play->uniform[row + l] > 0 ? pull : 0;
    }
  }
}

AMSA_VECTORISED(static, operators,
                (annealing * critic, const amsa_level *level, const schedule *now, int64_t tile),
                (critic, level, now, tile)) {
  const amsa_zero_sum_learner *learner = &critic->learner;
  const amsa_zero_sum *self = &learner->game;
  int64_t first = tile * LANES;
  double surprise[LANES] = {0}, visits[LANES] = {0}, mean[LANES] = {0}, variance[LANES] = {0};
  criticise(critic, now, level[AMSA_ZERO_SUM_VALUE].point + first, tile, surprise, visits);
  weigh_actions(learner, level, tile, mean, variance);

  double best[2][LANES], per_unit[LANES], *restrict unit = critic->unit + first;
  for (int i = 0; i < 2; i++) {
    const amsa_model *view = &self->player[i].view;
    amsa_tile_best(view->actions, amsa_tile_barred(view, tile),
                   level[i].sample + first * view->actions, best[i]);
  }
  double least = 1e-12 * amsa_zero_sum_width(self);
  for (int l = 0; l < LANES; l++) {
    double gap = best[0][l] + best[1][l];
    double wanted = 4 * sqrt(variance[l]) + 2 * (gap > 0 ? gap : 0) + least;
    unit[l] = wanted > now->fading * unit[l] ? wanted : now->fading * unit[l];
    per_unit[l] = least > 0 ? 1 / unit[l] : 0;
  }
  for (int i = 0; i < 2; i++)
    finish_operator(&self->player[i], &learner->play[i], tile, now->entropy, i == 0 ? 1 : -1, mean,
                    per_unit, level[i].sample);

  double *restrict f3 = level[AMSA_ZERO_SUM_VALUE].sample + first;
  for (int l = 0; !learner->visits && l < LANES; l++)
    f3[l] = visits[l] > 0 ? -(mean[l] + surprise[l]) : 0;
  for (int l = 0; learner->visits && l < LANES; l++) {
    double rate = (learner->visits[first + l] += visits[l]) * now->per_iteration;
    f3[l] = -(visits[l] * mean[l] + surprise[l]) / (rate + 1);
  }
}

static double sample(void *system, amsa_sa *sa) {
  amsa_zero_sum_learner *self = system;
  amsa_zero_sum_play(self, sa);
  schedule now = schedule_at(&self->game, sa, self->sampler.sampling.type->exact);
  for (int64_t tile = 0; tile < self->game.base.model->space.tiles; tile++)
    operators(system, sa->level, &now, tile);
  return self->sampler.samples;
}

/* Looking ahead by twice the step damps the players' circling. Only the values see the noise. */
static void default_steps(void *system, amsa_sa *sa) {
  const amsa_zero_sum_learner *self = system;
  amsa_level *level = sa->level;
  sa->lambda = 1;
  for (int i = 0; i < 2; i++) level[i].step = 0.5, level[i].lookahead = 1;
  bool exact = self->sampler.sampling.type->exact;
  double hold = exact ? INFINITY : 64 / (1 - self->game.base.discount);
  level[AMSA_ZERO_SUM_VALUE].step = level[AMSA_ZERO_SUM_VALUE].lookahead =
      amsa_tabular_decay(sa->iteration, hold) / 4;
}

static int check(const amsa_problem *problem, amsa_error *error) {
  return amsa_zero_sum_learner_check(problem, false, error);
}

static double bytes(const amsa_problem *problem, int ranks) {
  return amsa_zero_sum_learner_bytes(problem, ranks, 2);
}

static int create(amsa_trial *trial, amsa_error *error) {
  static const amsa_operators learning = {.sample = sample, .default_steps = default_steps};
  AMSA_TRY(amsa_zero_sum_learner_create(trial, sizeof(annealing), error));
  annealing *self = trial->self;
  const amsa_model *model = trial->model;
  trial->sa->operators = &learning;
  self->difference = amsa_trial_add_state(trial, amsa_model_tables(model, "critic", NULL));
  self->weight = amsa_trial_add_state(trial, amsa_model_tables(model, "critic_weight", NULL));
  self->unit = amsa_trial_add_state(trial, amsa_model_vectors(model, "payoff_unit", NULL));
  return AMSA_OK;
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  amsa_sampler_start(&((amsa_zero_sum_learner *)trial->self)->sampler, true);
  return AMSA_OK;
}

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  double gain = find_gain(trial->self, amsa_trial_point(trial, AMSA_ZERO_SUM_VALUE));
  amsa_zero_sum_score(trial, gain + origin_of(trial->self), budget, score);
}

const amsa_method amsa_annealing_method = {.name = "amsa",
                                           .stochastic = true,
                                           .check = check,
                                           .iterations = amsa_zero_sum_learner_iterations,
                                           .bytes = bytes,
                                           .create = create,
                                           .start = start,
                                           .adopt_policy = amsa_zero_sum_adopt_policy,
                                           .score = score};
