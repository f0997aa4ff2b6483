/* On several ranks, agents make the moves that they make on one, and the sampler's sums are those
 * of the moves that it tells a recorder. */
#include "wanderers.h"

#include <stdlib.h>

static amsa_comm world;

static double value_at(int64_t node) { return sin((double)node); }

static void value_and_node(const void *context, int64_t row, int64_t next, double value,
                           double *results) {
  (void)context, (void)row;
  results[0] = value, results[1] = (double)next / NODES;
}

static void check_sums(const bench *summing, const bench *alone, double tolerance) {
  const amsa_model *model = &summing->model;
  const amsa_sampler *sampler = &summing->sampler;
  int64_t visits = 0;
  for (int64_t place = 0; place < model->layers * model->space.nodes; place++) {
    int64_t node = model->space.first_tile * AMSA_LANES + place % model->space.nodes;
    double visitors = 0;
    for (int64_t a = 0; a < ACTIONS; a++) {
      const double *moves = (*alone->moves)[place / model->space.nodes][node * ACTIONS + a];
      double weight = 0, sum[2] = {0};
      for (int next = 0; next < NODES; next++) {
        if (moves[next] == 0) continue;
        weight += moves[next];
        sum[0] += moves[next] * value_at(next), sum[1] += moves[next] * next / NODES;
      }
      int64_t at = amsa_table_at(place, ACTIONS) + a * AMSA_LANES;
      assert_true(sampler->weight[at] == weight);
      for (int k = 0; k < sampler->functions; k++)
        assert_true(fabs(sampler->mean[k * model->layers * model->table + at] -
                         sum[k] / fmax(weight, 1)) < tolerance);
      visitors += weight;
    }
    int listed = 0;
    for (int64_t i = 0; i < sampler->visits; i++) listed += sampler->visited[i] == place;
    assert_int_equal(listed, visitors > 0);
    visits += listed;
  }
  assert_int_equal(sampler->visits, visits);
}

static void check_told_once(bench *shared, const bench *alone) {
  const amsa_space *space = &shared->model.space;
  int layers = (int)shared->model.layers;
  for (int64_t i = 0; i < (int64_t)layers * ROWS * NODES; i++) {
    int64_t row = i / NODES % ROWS, local = row / ACTIONS - space->first_tile * AMSA_LANES;
    if ((*shared->moves)[i / NODES / ROWS][row][i % NODES] != 0)
      assert_true(local >= 0 && local < space->nodes);
  }
  MPI_Allreduce(MPI_IN_PLACE, shared->moves, layers * ROWS * NODES, MPI_DOUBLE, MPI_SUM, world.mpi);
  assert_memory_equal(shared->moves, alone->moves, layers * sizeof **alone->moves);
}

static void check(wanderers data, int64_t agents, int functions, bool in_blocks) {
  const amsa_comm *holders = in_blocks ? &world : amsa_comm_alone();
  bench alone, shared, summing;
  open_bench(&alone, data, agents, 1, amsa_comm_alone(), amsa_comm_alone());
  open_bench(&shared, data, agents, 1, holders, &world);
  open_bench(&summing, data, agents, functions, holders, &world);
  const amsa_space *space = &summing.model.space;
  double *value = AMSA_NEW(&summing.arena, double, (MOST_LAYERS + 1) * space->nodes);
  for (int64_t i = 0; i < (MOST_LAYERS + 1) * space->nodes; i++)
    value[i] = value_at(space->first_tile * AMSA_LANES + i % space->nodes);
  summing.request.record = NULL;
  summing.request.value = value;
  summing.request.integrand = functions > 1 ? value_and_node : NULL;
  summing.request.bound = 1;
  for (int iteration = 0; iteration < 2; iteration++) {
    bench *all[] = {&alone, &shared, &summing};
    for (int i = 0; i < 3; i++) {
      all[i]->request.iteration = iteration;
      all[i]->request.restart = 0.2;
      all[i]->request.unchanged = i == 1;
      if (all[i]->request.record) memset(all[i]->moves, 0, sizeof *all[i]->moves);
      amsa_sampler_backup(&all[i]->sampler, &all[i]->request);
    }
  }
  check_told_once(&shared, &alone);
  check_sums(&summing, &alone, data.kind == SIMULATED ? 1e-12 : 1e-14);
  double whole[NODES], part[NODES], total = 0;
  amsa_sampler_census(&alone.sampler, whole);
  amsa_sampler_census(&shared.sampler, part);
  assert_memory_equal(part, whole + space->first_tile * AMSA_LANES, space->nodes * sizeof *part);
  for (int node = 0; node < NODES; node++) total += whole[node];
  assert_true(total == (double)agents);
  close_bench(&alone), close_bench(&shared), close_bench(&summing);
}

static void listed_agents(void **unused) {
  (void)unused;
  check((wanderers){MOVING, 2, NULL}, 40, 2, false);
}

static void a_simulators_agents(void **unused) {
  (void)unused;
  check((wanderers){SIMULATED, 2, NULL}, 3000, 1, false);
  check((wanderers){SIMULATED, 0, NULL}, 3000, 2, false);
}

static void counts_that_every_rank_moves(void **unused) {
  (void)unused;
  check((wanderers){RAGGED, 0, NULL}, 3000, 1, false);
}

static void counts_that_ranks_share_on_a_replica(void **unused) {
  (void)unused;
  check((wanderers){MOVING, 2, NULL}, 20000, 2, false);
  check((wanderers){RING, 0, NULL}, 1000000000000, 1, false);
}

static void counts_on_a_model_in_blocks(void **unused) {
  (void)unused;
  check((wanderers){RING, 2, NULL}, 3000, 1, true);
  check((wanderers){MOVING, 0, NULL}, 1000000000000, 2, true);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(listed_agents),
                                     cmocka_unit_test(a_simulators_agents),
                                     cmocka_unit_test(counts_that_every_rank_moves),
                                     cmocka_unit_test(counts_that_ranks_share_on_a_replica),
                                     cmocka_unit_test(counts_on_a_model_in_blocks)};
  MPI_Init(NULL, NULL);
  amsa_comm_open(&world, MPI_COMM_WORLD);
  setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for one that failed */
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  amsa_comm_close(&world);
  MPI_Finalize();
  return failed;
}
