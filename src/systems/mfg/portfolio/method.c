/* The default method for a mean-field game with a model: a portfolio of stages (docs/methods.md).
 * Each runs until it stalls, and the next goes on from the best policy so far. */
#include "systems/mfg/portfolio/stage.h"

/* In the order of a round. */
enum { DESCENT, RESPONSES, IMPLICIT, ORACLE, HOMOTOPY, STAGES };
static const amsa_stage *const stages[STAGES] = {&amsa_descent_stage, &amsa_responses_stage,
                                                 &amsa_implicit_stage, &amsa_oracle_stage,
                                                 &amsa_homotopy_stage};

/* The method rests within so many times the rounding of the exploitability; and within the second,
 * after a round that did not halve it. */
static const double exact_margin = 50, near_margin = 1e7;
/* It also rests when implicit steps stall at this share of the first exploitability. */
static const double negligible_share = 1e-9;

typedef struct {
  amsa_referee referee;
  void *stage[STAGES]; /* NULL if it does not suit the game */
  /* Saved; NULL unless transitions see the crowd. Descent may then lead into a trap, so implicit
   * steps first set out from this policy, with which the run began. */
  double *first_policy;

  /* All doubles, saved as one list. */
  struct {
    double stage, must_begin; /* whose turn it is */
    double mark, waited;      /* its exploitability when that last halved; the iterations since */
    double known[STAGES];     /* the best exploitability that each has profited from; 0 at first */
    double ended[STAGES];     /* it can go no further without a new beginning */
    double first, round, round_began_at, resting;
  } state;

  /* A scoring of a finite game's start is also the first iteration's, which took these passes. */
  int64_t passes_ahead;
} portfolio;

static bool suits_game(const amsa_stage *stage, const amsa_game_instance *game) {
  return !stage->suits || stage->suits(game);
}

static void show_step(amsa_trial *trial) {
  const portfolio *self = trial->self;
  int now = (int)self->state.stage;
  bool has_step = stages[now]->step && !self->state.must_begin;
  trial->step[AMSA_POLICY_LEVEL] = has_step ? stages[now]->step(self->stage[now]) : 0;
}

static int start(amsa_trial *trial, amsa_error *error) {
  (void)error;
  portfolio *self = trial->self;
  amsa_model_based *base = &self->referee.base;
  amsa_policy_softmax_all(base->model, base->theta, base->solution.policy);
  amsa_mfg_solution_blank(base->model, &base->solution);
  self->referee.state.best = self->state.round_began_at = INFINITY;
  self->state.must_begin = true;
  return AMSA_OK;
}

static void restore(amsa_trial *trial) {
  portfolio *self = trial->self;
  self->referee.knows = AMSA_UNSCORED;
  self->passes_ahead = 0;
  show_step(trial);
}

/* ---- Turns ---- */

static void end_round(portfolio *self) {
  double best = self->referee.state.best;
  bool idle = !(best < self->state.round_began_at / 2);
  self->state.resting = idle && best <= near_margin * self->referee.state.rounding;
  self->state.round_began_at = best;
  self->state.round++;
}

/* From a policy that is hardly better, a stage would only retrace its way. It then goes on from
 * where it stalled. */
static bool should_begin(const portfolio *self, int stage) {
  double known = self->state.known[stage];
  return known == 0 || (!stages[stage]->starts_afresh && self->referee.state.best < known / 2);
}

/* A penalty may have swollen the first exploitability, but not the range of the rewards. */
static bool is_negligible(portfolio *self) {
  amsa_model_based *base = &self->referee.base;
  double enough = self->referee.state.best / negligible_share;
  if (!self->referee.state.proven || enough > self->state.first) return false;
  amsa_reward_range range =
      amsa_range_from_top(base->model, &base->solution.flow, base->dp.tile[0]);
  return enough <= range.reach * amsa_steps_ahead(base->model->info);
}

static void hand_over(portfolio *self) {
  for (int i = 0; i < STAGES; i++) {
    int next = ((int)self->state.stage + 1) % STAGES;
    self->state.stage = next;
    if (next == DESCENT) end_round(self);
    if (!self->stage[next]) continue;
    self->state.must_begin = should_begin(self, next);
    self->state.mark = INFINITY;
    self->state.waited = 0;
    if (self->state.must_begin || !self->state.ended[next]) return;
  }
  self->state.resting = self->state.must_begin = true;
}

static void begin_turn(portfolio *self) {
  amsa_referee *referee = &self->referee;
  int now = (int)self->state.stage;
  referee->base.model->passes += self->passes_ahead;
  const double *policy = referee->base.solution.policy;
  if (self->first_policy && self->state.known[now] == 0) {
    if (now == DESCENT)
      memcpy(self->first_policy, policy, (size_t)referee->base.size * sizeof *policy);
    policy = self->first_policy;
  }
  if (!self->passes_ahead && !amsa_referee_recall(referee, policy)) return;
  self->passes_ahead = 0;
  if (self->state.first == 0) self->state.first = referee->state.best;
  stages[now]->begin(self->stage[now]);
  self->state.must_begin = self->state.ended[now] = false;
  self->state.known[now] = referee->state.best;
  self->state.mark = stages[now]->starts_afresh ? INFINITY : referee->state.gap;
}

static void continue_turn(portfolio *self) {
  amsa_referee *referee = &self->referee;
  int now = (int)self->state.stage;
  double last_gap = referee->state.gap;
  bool goes_on = stages[now]->iterate(self->stage[now]);
  if (referee->base.budget.interrupted) return;
  self->state.ended[now] = !goes_on;
  self->state.waited++;
  if (referee->state.gap != last_gap && referee->state.gap < self->state.mark / 2) {
    self->state.mark = referee->state.gap;
    self->state.waited = 0;
  }
  if (stages[now]->has_advanced && stages[now]->has_advanced(self->stage[now]))
    self->state.waited = 0;
  double patience = stages[now]->patience(referee->base.model->game, self->state.round);
  if (goes_on && self->state.waited < patience) return;
  if (goes_on) self->state.known[now] = referee->state.best;
  if (now == IMPLICIT && is_negligible(self))
    self->state.resting = true;
  else
    hand_over(self);
}

static bool iterate(amsa_trial *trial) {
  portfolio *self = trial->self;
  amsa_referee *referee = &self->referee;
  bool exact = referee->state.best <= exact_margin * referee->state.rounding;
  if (self->state.resting || (exact && trial->iteration > 0)) return true;
  amsa_model_based_refill(trial);
  (self->state.must_begin ? begin_turn : continue_turn)(self);
  show_step(trial);
  trial->interrupted = referee->base.budget.interrupted;
  return !trial->interrupted;
}

/* ---- The method ---- */

static void score(amsa_trial *trial, amsa_budget *budget, amsa_score *score) {
  portfolio *self = trial->self;
  amsa_referee *referee = &self->referee;
  if (trial->iteration == 0 && trial->model->info->horizon && !referee->knows &&
      budget->passes >= 2 * trial->model->layers) {
    int64_t passes = trial->model->passes;
    referee->base.budget = *budget;
    if (amsa_referee_recall(referee, referee->base.solution.policy))
      self->passes_ahead = trial->model->passes - passes;
    budget->interrupted = referee->base.budget.interrupted;
  }
  amsa_referee_score(referee, trial, budget, score);
}

static double bytes(const amsa_problem *problem, int ranks) {
  const amsa_game_instance *game = problem->game;
  double nodes = amsa_space_largest_block(game->info.states, game->info.populations, ranks);
  double total = amsa_referee_bytes(problem, ranks);
  for (int i = 0; i < STAGES; i++)
    if (suits_game(stages[i], game)) total += stages[i]->bytes(game, nodes);
  return total;
}

static int create(amsa_trial *trial, amsa_error *error) {
  AMSA_TRY(amsa_model_based_create(trial, sizeof(portfolio), error));
  portfolio *self = trial->self;
  amsa_referee_open(&self->referee, trial);
  amsa_arrays_add(&trial->state, &trial->arena, AMSA_SAVED_NUMBERS("portfolio", self->state));
  for (int i = 0; i < STAGES; i++)
    if (suits_game(stages[i], trial->model->game))
      self->stage[i] = stages[i]->open(&self->referee, trial);
  if (self->stage[IMPLICIT] && trial->model->moving)
    self->first_policy =
        amsa_trial_add_state(trial, amsa_model_tables(trial->model, "first_policy", NULL));
  return amsa_arena_check(&trial->arena, error);
}

const amsa_method amsa_portfolio_method = {.name = "portfolio",
                                           .keeps_score = true,
                                           .check = amsa_model_based_check,
                                           .suits = amsa_model_based_suits_all,
                                           .iterations = amsa_model_based_iterations,
                                           .bytes = bytes,
                                           .create = create,
                                           .start = start,
                                           .adopt_policy = amsa_model_based_adopt_logits,
                                           .restore = restore,
                                           .iterate = iterate,
                                           .score = score};
