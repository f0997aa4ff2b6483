/* The sums that ride on A-MSA's test for divergence save reductions, and change no bit. */
#include <amsa/amsa.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static int64_t reductions;

/* NOLINTNEXTLINE(readability-*): MPI's profiling interface fixes the declaration */
int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  /* The run loop's own is longer than any other maximum, and the clock decides how often it comes.
   */
  reductions += op != MPI_MAX || count < 14;
  return PMPI_Allreduce(from, to, count, type, op, comm);
}

static amsa_run *solve(MPI_Comm comm, const char *settings) {
  amsa_run *run = NULL;
  amsa_error error = {0};
  const char *game = "{game: {name: grid_crowd, width: 13, height: 11}, method: amsa,"
                     " metrics: {exploitability: false}, output: {metrics_every: 1000}}";
  if (amsa_run_create(&run, comm, &error) || amsa_run_read_text(run, game, &error) ||
      amsa_run_read_text(run, settings, &error) || amsa_run_solve(run, AMSA_UNSAVED, &error))
    fail_msg("%s", error.message);
  return run;
}

static int64_t count_reductions(const char *settings) {
  reductions = 0;
  amsa_run_destroy(solve(MPI_COMM_WORLD, settings));
  return reductions;
}

/* Each on its own, they would be 2.5 an iteration. */
static void most_iterations_make_one_reduction(void **unused) {
  (void)unused;
  int64_t more = count_reductions("stop: {iterations: 900}");
  assert_in_range(more - count_reductions("stop: {iterations: 500}"), 400, 700);
}

static void assert_as_on_one_rank(const char *settings, amsa_status status) {
  amsa_run *runs[2] = {solve(MPI_COMM_WORLD, settings), solve(MPI_COMM_SELF, settings)};
  const amsa_solution *crowd[2];
  for (int i = 0; i < 2; i++) {
    assert_int_equal(amsa_run_status(runs[i]), status);
    assert_int_equal(amsa_run_solution(runs[i], "mean_field", 0, &crowd[i], &(amsa_error){0}), 0);
  }
  assert_int_equal(amsa_run_iteration(runs[0]), amsa_run_iteration(runs[1]));
  assert_memory_equal(crowd[0]->values, crowd[1]->values, (size_t)crowd[0]->count * sizeof(double));
  amsa_run_destroy(runs[0]);
  amsa_run_destroy(runs[1]);
}

static void masses_are_foreseen_when_they_are_clipped_or_averaged(void **unused) {
  (void)unused;
  assert_as_on_one_rank("{stop: {iterations: 30}, steps: {estimate: {initial: 0.7},"
                        " mean_field: {initial: 3, lookahead: 3}}}",
                        AMSA_FINISHED);
  assert_as_on_one_rank("{stop: {iterations: 30}, game: {criterion: finite, horizon: 2}}",
                        AMSA_FINISHED);
}

/* From about iteration 930, the steps of this sampler fall. */
static void masses_are_summed_anew_when_the_lookahead_changes(void **unused) {
  (void)unused;
  assert_as_on_one_rank("{stop: {iterations: 1500}, sampler: {name: states, draws: 1}}",
                        AMSA_FINISHED);
}

static void all_ranks_learn_of_divergence(void **unused) {
  (void)unused;
  assert_as_on_one_rank("{stop: {iterations: 900}, steps: {value: {initial: 1e4}}}", AMSA_DIVERGED);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(most_iterations_make_one_reduction),
      cmocka_unit_test(masses_are_foreseen_when_they_are_clipped_or_averaged),
      cmocka_unit_test(masses_are_summed_anew_when_the_lookahead_changes),
      cmocka_unit_test(all_ranks_learn_of_divergence)};
  MPI_Init(NULL, NULL);
  setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for one that failed */
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  MPI_Finalize();
  return failed;
}
