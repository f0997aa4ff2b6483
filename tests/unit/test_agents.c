/* However agents are held and drawn, they are independent walkers on the exact chain. The seed is
 * fixed. */
#include "wanderers.h"

enum { MOST_CELLS = MOST_LAYERS * ROWS * SUCCESSORS };

/* A move that can happen. In an episode, the counts of one layer's and population's cells are
 * multinomial. */
typedef struct {
  double *seen;
  double chance, agents, total;
} cell;

/* Lists the cells of a layer and population, and advances the population's distribution. */
static int list_cells(bench *self, int layer, int population, double agents, double *mass,
                      cell *cells) {
  const amsa_space *space = &self->model.space;
  double arrived[STATES] = {0};
  int count = 0;
  for (int64_t state = 0; state < STATES; state++)
    for (int a = 0; a < ACTIONS; a++) {
      int64_t next[SUCCESSORS], row = amsa_space_node(space, state, population) * ACTIONS + a;
      double probability[SUCCESSORS], chance[STATES] = {0};
      double flow = mass[state] * policy_at(&self->data, layer, population, state, a);
      int length = row_of(self->data.kind, layer + density_at(state), state, a, next, probability);
      for (int i = 0; i < length; i++) chance[next[i]] += flow * probability[i];
      for (int s = 0; s < STATES; s++) {
        double *seen = &(*self->moves)[layer][row][amsa_space_node(space, s, population)];
        if (chance[s] > 0) cells[count++] = (cell){seen, chance[s], agents, 0};
        arrived[s] += chance[s];
      }
    }
  double restart = self->request.restart;
  for (int s = 0; s < STATES; s++) mass[s] = (1 - restart) * arrived[s] + restart / STATES;
  return count;
}

/* Pearson's statistic for the cells' totals over some episodes: its excess over its mean is added
 * to sums[0], and its exact variance to sums[1]. Cells that expect under one agent are pooled. */
static void add_pearson(int count, const cell *cells, int episodes, bool totals, double sums[2]) {
  double n = cells->agents * episodes, rare[2] = {0}, kinds = 0, inverses = 0, square = 0;
  for (int i = 0; i <= count; i++) {
    double chance = i < count ? cells[i].chance : rare[0];
    double seen = i == count ? rare[1] : totals ? cells[i].total : *cells[i].seen;
    if (i < count && n * chance < 1)
      rare[0] += chance, rare[1] += seen;
    else if (chance > 0)
      kinds++, inverses += 1 / chance, square += pow(seen - n * chance, 2) / (n * chance);
  }
  sums[0] += square - (kinds - 1);
  sums[1] += 2 * (kinds - 1) + (inverses - kinds * kinds - 2 * kinds + 2) / n;
}

/* Single episodes show whether the noise has the right size, and their totals show a bias. */
static void check_law(wandering kind, int64_t agents, double restart, int episodes) {
  enum { GROUPS = MOST_LAYERS * POPULATIONS };
  bench self;
  open_bench(&self, (wanderers){kind, MOST_LAYERS, NULL}, agents, 1, amsa_comm_alone(),
             amsa_comm_alone());
  self.request.restart = restart;
  cell *cells = AMSA_NEW(&self.arena, cell, MOST_CELLS);
  int start[GROUPS + 1] = {0};
  for (int p = 0, g = 0; p < POPULATIONS; p++) {
    double mass[STATES];
    int64_t members = (agents + !p) / 2;
    initial(NULL, p, 0, STATES, mass);
    for (int t = 0; t < MOST_LAYERS; t++, g++)
      start[g + 1] = start[g] + list_cells(&self, t, p, (double)members, mass, cells + start[g]);
  }
  double noise[2] = {0}, bias[2] = {0};
  for (; self.request.iteration < episodes; self.request.iteration++) {
    amsa_sampler_backup(&self.sampler, &self.request);
    self.request.unchanged = true;
    for (int g = 0; g < GROUPS; g++) {
      add_pearson(start[g + 1] - start[g], cells + start[g], 1, false, noise);
      double moved = 0;
      for (cell *c = cells + start[g]; c < cells + start[g + 1]; *c++->seen = 0)
        c->total += *c->seen, moved += *c->seen;
      assert_true(moved == cells[start[g]].agents); /* so none made an impossible move */
    }
  }
  for (int g = 0; g < GROUPS; g++)
    add_pearson(start[g + 1] - start[g], cells + start[g], episodes, true, bias);
  /* A population's layers are somewhat correlated, which widens both by a little. */
  if (!(fabs(noise[0]) <= 4.5 * sqrt(fabs(noise[1])) + 1e-6 &&
        fabs(bias[0]) <= 4.5 * sqrt(bias[1])))
    fail_msg("kind %d, %g agents: the noise is %g deviations off, and the mean %g", kind,
             (double)agents, noise[0] / sqrt(noise[1]), bias[0] / sqrt(bias[1]));
  close_bench(&self);
}

/* From listed agents, through single draws and a mixture, to binomials alone. */
static void episodes_follow_the_exact_chain(void **unused) {
  (void)unused;
  const int64_t agents[] = {41, 601, 4001, 30001, 1000001, 1000000000000};
  for (wandering kind = RING; kind < KINDS; kind++)
    for (int i = 0; i < (kind == SIMULATED ? 3 : 6); i++)
      check_law(kind, agents[i], (i + kind) % 2 ? 0.3 : 0, i < 2 ? 400 : 100);
}

/* With one stream for all layers, an agent who restarted once would do so every time. */
static void restarts_are_independent_in_time(void **unused) {
  (void)unused;
  bench self;
  open_bench(&self, (wanderers){RING, MOST_LAYERS, NULL}, 2, 1, amsa_comm_alone(),
             amsa_comm_alone());
  self.request.restart = 1;
  int repeats = 0;
  for (; self.request.iteration < 10; self.request.iteration++) {
    memset(self.moves, 0, sizeof *self.moves);
    amsa_sampler_backup(&self.sampler, &self.request);
    double left[MOST_LAYERS][NODES] = {{0}};
    for (int t = 1; t < MOST_LAYERS; t++)
      for (int row = 0; row < ROWS; row++)
        for (int next = 0; next < NODES; next++)
          left[t][row / ACTIONS] += (*self.moves)[t][row][next];
    for (int node = 0; node < NODES; node++) repeats += left[1][node] * left[2][node] > 0;
  }
  assert_in_range(repeats, 0, 3); /* of 20, each with the chance 1/70 */
  close_bench(&self);
}

static void rows_are_read_again_only_after_a_change(void **unused) {
  (void)unused;
  for (int64_t horizon = 0; horizon <= MOST_LAYERS; horizon += MOST_LAYERS) {
    bench self;
    open_bench(&self, (wanderers){MOVING, horizon, NULL}, 100000, 1, amsa_comm_alone(),
               amsa_comm_alone());
    for (int i = 0; i < 4; i++) {
      self.calls = 0;
      self.request.unchanged = i != 2; /* the first request has nothing to keep */
      amsa_sampler_backup(&self.sampler, &self.request);
      assert_int_equal(self.calls > 0, i % 2 == 0);
    }
    close_bench(&self);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(episodes_follow_the_exact_chain),
                                     cmocka_unit_test(restarts_are_independent_in_time),
                                     cmocka_unit_test(rows_are_read_again_only_after_a_change)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
