#include "systems/general_sum/sweeps.h"

#include "base/random.h"

static const double stage_u = 1e-5;
static const double jump = 0.2; /* in a probability */

void amsa_sweeper_open(amsa_sweeper *self, const amsa_general_sum *game,
                       amsa_markov_equations *equations, amsa_arena *arena) {
  *self = (amsa_sweeper){.game = game, .equations = equations};
  amsa_stage_solver_open(&self->solver, &game->profiles, arena);
  self->change = AMSA_NEW(arena, double, equations->space->local_states * game->profiles.players);
}

static void centre_changes(amsa_sweeper *self) {
  const amsa_space *space = self->equations->space;
  int64_t players = self->game->profiles.players;
  amsa_sum sums[AMSA_MAX_PLAYERS] = {{0}};
  for (int64_t s = 0; s < space->local_states; s++)
    for (int64_t i = 0; i < players; i++) amsa_sum_add(&sums[i], self->change[s * players + i]);
  amsa_comm_sum(space->comm, (int)players, sums, self->mean_change);
  for (int64_t i = 0; i < players; i++) {
    self->mean_change[i] /= (double)space->states;
    for (int64_t s = 0; s < space->local_states; s++)
      self->change[s * players + i] -= self->mean_change[i];
  }
}

void amsa_sweep_move_values(const amsa_sweeper *self, double share, double *point) {
  const amsa_profiles *profiles = &self->game->profiles;
  for (int64_t i = 0; i < profiles->players; i++) {
    double shift = self->mean_change[i] / (1 - self->equations->discount[i]);
    for (int64_t s = 0; s < self->equations->space->local_states; s++)
      point[s * profiles->unknowns + profiles->actions + i] +=
          share * self->change[s * profiles->players + i] + shift;
  }
}

/* ---- Best replies ---- */

/* Returns the mean loss of the policy as it was. */
static double reply(amsa_sweeper *self, int64_t state, double *x, double *guess) {
  const amsa_profiles *profiles = &self->game->profiles;
  int64_t actions = profiles->actions;
  const double *uniform = self->game->uniform + state * actions;
  double mean[actions], best[actions], loss = 0, moved = 0;
  amsa_markov_payoffs(self->equations, state);
  amsa_profiles_expect(profiles, self->equations->payoff, x, mean);
  amsa_stage_game_guess(profiles, uniform, mean, x, guess);
  for (int64_t a = 0; a < actions; a++) {
    loss += x[a] * (x[a] - guess[a]);
    best[a] = x[a] - guess[a] < 1e-13;
  }
  amsa_profiles_normalise(profiles, uniform, best);
  for (int64_t a = 0; a < actions; a++) {
    double step = (best[a] - x[a]) / 2;
    moved = fabs(step) > moved ? fabs(step) : moved;
    x[a] += step;
  }
  self->jumps[state] += moved > jump;
  for (int64_t i = 0; i < profiles->players; i++)
    self->change[state * profiles->players + i] = guess[actions + i] - x[actions + i];
  return loss;
}

double amsa_sweep_replies(amsa_sweeper *self, double *point, double *guess) {
  const amsa_space *space = self->equations->space;
  const amsa_profiles *profiles = &self->game->profiles;
  int64_t n = profiles->unknowns, players = profiles->players;
  amsa_sum sum = {0};
  amsa_markov_share_values(self->equations, point);
  for (int64_t s = 0; s < space->local_states; s++)
    amsa_sum_add(&sum, reply(self, s, point + s * n, guess + s * n));
  centre_changes(self);
  amsa_sweep_move_values(self, 1, point);
  for (int64_t s = 0; s < space->local_states; s++) {
    double error = 0;
    for (int64_t i = 0; i < players; i++) {
      error += fabs(self->change[s * players + i]);
      guess[(s + 1) * n - players + i] = point[(s + 1) * n - players + i];
    }
    amsa_sum_add(&sum, error);
  }
  double total = 0;
  amsa_comm_sum(space->comm, 1, &sum, &total);
  return total / (double)space->states;
}

/* ---- Stage games ---- */

/* The search of one state's equilibria. Its payoffs are less the players' values so far. */
typedef struct {
  amsa_stage_solver *solver;
  const double *before; /* the policy */
  double *best;         /* a root */
  double *prior;        /* work */
  double least, moved;  /* its values' squares, and how far its policy is from that before */
} search;

static void consider(search *self, bool found) {
  const amsa_stage_solver *solver = self->solver;
  const amsa_profiles *profiles = solver->profiles;
  double squares = 0;
  for (int64_t a = profiles->actions; a < profiles->unknowns; a++)
    squares += solver->x[a] * solver->x[a];
  if (!found || !(squares < self->least)) return;
  self->least = squares;
  self->moved = 0;
  for (int64_t a = 0; a < profiles->actions; a++)
    self->moved = fmax(self->moved, fabs(solver->terms.policy[a] - self->before[a]));
  memcpy(self->best, solver->x, (size_t)profiles->unknowns * sizeof(double));
}

static void look_further(search *self, uint64_t word) {
  amsa_stage_solver *solver = self->solver;
  const amsa_profiles *profiles = solver->profiles;
  const double *uniform = solver->goal.prior;
  double *prior = self->prior;
  for (int64_t j = 0; j < profiles->count; j++) consider(self, amsa_stage_settle_pure(solver, j));
  for (int64_t a = 0; a < profiles->actions; a++) prior[a] = self->before[a] + uniform[a];
  amsa_profiles_normalise(profiles, uniform, prior);
  consider(self, amsa_stage_trace(solver, prior, AMSA_BARRIER));
  for (uint64_t k = 0; k < 3 && self->least == INFINITY; k++) {
    amsa_profiles_draw(profiles, uniform, 2, amsa_random_after(word, k), prior);
    consider(self, amsa_stage_trace(solver, prior, AMSA_BARRIER));
  }
}

/* Returns whether the policy jumped. */
static bool solve_stage(amsa_sweeper *self, int64_t state, int64_t draw, double *x) {
  const amsa_profiles *profiles = &self->game->profiles;
  int64_t actions = profiles->actions, players = profiles->players;
  amsa_stage_solver *solver = &self->solver;
  double before[actions], prior[actions], best[profiles->unknowns],
      *payoff = self->equations->payoff;
  amsa_markov_payoffs(self->equations, state);
  for (int64_t at = 0; at < profiles->count * players; at += players)
    for (int64_t i = 0; i < players; i++) payoff[at + i] -= x[actions + i];
  solver->goal = (amsa_stage_game){payoff, .prior = self->game->uniform + state * actions,
                                   .u = stage_u, .ridge = 1e-10};
  amsa_stage_game_policy(profiles, &solver->goal, x, before);
  for (int64_t a = 0; a < profiles->unknowns; a++) best[a] = solver->x[a] = a < actions ? x[a] : 0;
  search found = {solver, before, best, prior, .least = INFINITY};
  consider(&found, amsa_stage_settle(solver));
  if (found.least == INFINITY || found.moved > jump)
    look_further(&found, amsa_general_sum_word(self->game, draw, state));
  memcpy(x, best, (size_t)actions * sizeof *x);
  memcpy(self->change + state * players, best + actions, (size_t)players * sizeof *x);
  return found.least == INFINITY || found.moved > jump;
}

amsa_sweep_report amsa_sweep_stages(amsa_sweeper *self, double *point, int64_t draw) {
  enum { JUMPS, SQUARES, EVALUATIONS, SUMS };
  const amsa_space *space = self->equations->space;
  const amsa_profiles *profiles = &self->game->profiles;
  int64_t n = profiles->unknowns, changes = space->local_states * profiles->players;
  amsa_sum sums[SUMS] = {{0}};
  amsa_markov_share_values(self->equations, point);
  self->solver.evaluations = 0;
  for (int64_t s = 0; s < space->local_states; s++) {
    if (!solve_stage(self, s, draw, point + s * n)) continue;
    self->jumps[s]++;
    amsa_sum_add(&sums[JUMPS], 1);
  }
  centre_changes(self);
  for (int64_t i = 0; i < changes; i++)
    amsa_sum_add(&sums[SQUARES], self->change[i] * self->change[i]);
  amsa_sum_add(&sums[EVALUATIONS], self->solver.evaluations);
  double totals[SUMS];
  amsa_comm_sum(space->comm, SUMS, sums, totals);
  self->equations->work += totals[EVALUATIONS] *
                           (double)(20 * profiles->count * profiles->players + n * n * (n + 20)) /
                           2;
  return (amsa_sweep_report){totals[JUMPS], amsa_space_largest(space, changes, self->change),
                             sqrt(totals[SQUARES] / (double)(space->states * profiles->players))};
}
