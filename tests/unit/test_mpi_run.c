/* The public API, on communicators of the caller's own. */
#ifndef _GNU_SOURCE /* for feenableexcept */
#define _GNU_SOURCE
#endif
#include <amsa/amsa.h>
#include <amsa/result.h>
#include <amsa/system.h>

#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static const char *const sampled = "{game: {name: random_mfg, states: 9, actions: 3},"
                                   " sampler: {agents: 50}, stop: {iterations: 40}, trials: 2}";

static int world_rank(void) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

static amsa_run *create(MPI_Comm comm, const char *settings) {
  amsa_run *run = NULL;
  amsa_error error;
  assert_int_equal(amsa_run_create(&run, comm, &error), AMSA_OK);
  assert_int_equal(amsa_run_read_text(run, settings, &error), AMSA_OK);
  return run;
}

static void solve(amsa_run *run) {
  amsa_error error = {0};
  if (amsa_run_solve(run, AMSA_UNSAVED, &error)) fail_msg("%s", error.message);
}

static const amsa_solution *solution_of(amsa_run *run, const char *name, int64_t trial) {
  amsa_error error = {0};
  const amsa_solution *solution = NULL;
  if (amsa_run_solution(run, name, trial, &solution, &error)) fail_msg("%s", error.message);
  return solution;
}

static void assert_same_policy(MPI_Comm comm, const char *settings, int64_t trial) {
  amsa_run *together = create(comm, settings), *alone = create(MPI_COMM_SELF, settings);
  solve(together);
  solve(alone);
  const amsa_solution *one = solution_of(together, "policy", trial);
  const amsa_solution *other = solution_of(alone, "policy", trial);
  assert_int_equal(one->count, other->count);
  assert_memory_equal(one->values, other->values, (size_t)one->count * sizeof(double));
  assert_true(amsa_run_metric(together, "exploitability", trial) ==
              amsa_run_metric(alone, "exploitability", trial));
  amsa_run_destroy(together);
  amsa_run_destroy(alone);
}

/* Two groups solve different things at once, and a receive of the caller's meets no message. */
static void any_communicator_gives_the_same_bits(void **unused) {
  (void)unused;
  MPI_Comm group;
  MPI_Request request;
  bool first = world_rank() == 0;
  MPI_Comm_split(MPI_COMM_WORLD, first, 0, &group);
  MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, group, &request);
  assert_same_policy(group, first ? "game: {name: left_right}\nstop: {iterations: 5}" : sampled, 0);
  int received = 0;
  MPI_Test(&request, &received, MPI_STATUS_IGNORE);
  assert_false(received);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&group);
  assert_same_policy(MPI_COMM_WORLD, sampled, 1);
  assert_same_policy(MPI_COMM_WORLD, "{game: {name: beach_bar, n: 70}, stop: {iterations: 5}}", 0);
}

/* One state, and two routes that cost their share of the traffic; the second also has a toll of
 * 0.2. Costs are equal when 0.6 take the first. */
static int routes_setup(void *data, amsa_game_info *info, amsa_error *error) {
  (void)data, (void)error;
  info->states = 1;
  info->actions = info->aggregates = 2;
  info->aggregation = AMSA_BY_ACTION;
  info->reward_sees = AMSA_SEES_AGGREGATES;
  return AMSA_OK;
}

static void routes_reward(const void *data, const amsa_field *field, int64_t first, int count,
                          double *reward) {
  (void)data, (void)first, (void)count;
  reward[0] = -field->aggregates[0];
  reward[1] = -field->aggregates[1] - 0.2;
}

static int routes_transition(const void *data, const amsa_field *field, int64_t state, int action,
                             int64_t *next, double *probability) {
  (void)data, (void)field, (void)action;
  *next = state, *probability = 1;
  return 1;
}

static int routes_aggregate(const void *data, int64_t state, int population, int action, int *index,
                            double *weight) {
  (void)data, (void)state, (void)population;
  *index = action, *weight = 1;
  return 1;
}

static const amsa_game routes = {AMSA_GAME_HEADER,
                                 .name = "routes",
                                 .criterion = AMSA_FINITE,
                                 .horizon = 1,
                                 .setup = routes_setup,
                                 .reward = routes_reward,
                                 .transition = routes_transition,
                                 .aggregate = routes_aggregate};

static void a_game_of_the_programs_own_reaches_its_equilibrium(void **unused) {
  (void)unused;
  amsa_run *run = create(MPI_COMM_WORLD, "stop: {tolerance: 1e-8}");
  amsa_run_use_game(run, &routes);
  solve(run);
  assert_int_equal(amsa_run_status(run), AMSA_CONVERGED);
  assert_string_equal(amsa_run_metric_name(run, 0), "exploitability");
  assert_true(fabs(amsa_run_metric(run, "return", 0) + 0.6) < 1e-6);
  const amsa_solution *policy = solution_of(run, "policy", 0);
  assert_int_equal(policy->axes, 3);
  assert_string_equal(policy->axis[2], "action");
  assert_true(fabs(policy->values[0] - 0.6) < 1e-6);
  amsa_run_destroy(run);
}

static int one_level(void *system, amsa_system_info *info, amsa_error *error) {
  (void)system, (void)error;
  info->levels = 1;
  return AMSA_OK;
}

static void distance_to_a_square(const void *system, const amsa_batch *batch, double *const *sum) {
  (void)system;
  for (int i = 0; i < batch->count; i++) {
    double x = amsa_random_uniform(&batch->random[i]);
    sum[0][0] += batch->theta[0][0] - x * x;
  }
}

static void a_system_of_the_programs_own_finds_its_root(void **unused) {
  (void)unused;
  static const amsa_system mean = {AMSA_SYSTEM_HEADER, .setup = one_level,
                                   .sample = distance_to_a_square};
  double root[2];
  for (int i = 0; i < 2; i++) {
    amsa_run *run = create(i ? MPI_COMM_SELF : MPI_COMM_WORLD,
                           "{sampler: {agents: 1000}, stop: {iterations: 300}}");
    amsa_run_use_system(run, &mean);
    solve(run);
    root[i] = solution_of(run, "level1", 0)->values[0];
    amsa_run_destroy(run);
  }
  assert_true(fabs(root[0] - 1.0 / 3) < 0.01);
  assert_true(root[0] == root[1]);
}

static void failures_are_returned_and_leave_the_handle_usable(void **unused) {
  (void)unused;
  amsa_run *run = NULL;
  amsa_error error;
  const amsa_solution *solution = NULL;
  assert_int_equal(amsa_run_create(&run, MPI_COMM_NULL, &error), AMSA_BAD_INPUT);
  assert_null(run);
  run = create(MPI_COMM_WORLD, sampled);
  assert_int_equal(amsa_run_solution(run, "policy", 0, &solution, &error), AMSA_BAD_INPUT);
  assert_int_equal(amsa_run_set(run, world_rank() == 1 ? "seed" : "seed=1", &error),
                   AMSA_BAD_INPUT);
  assert_int_equal(amsa_run_set(run, "seed=-1", &error), AMSA_OK);
  assert_int_equal(amsa_run_solve(run, AMSA_UNSAVED, &error), AMSA_BAD_INPUT);
  assert_non_null(strstr(error.message, "seed"));
  assert_true(isnan(amsa_run_metric(run, "exploitability", 0)));
  assert_int_equal(amsa_run_set(run, "seed=1", &error), AMSA_OK);
  solve(run);
  assert_int_equal(amsa_run_trials(run), 2);
  assert_int_equal(amsa_run_iteration(run), 40);
  assert_int_equal(amsa_run_solution(run, "polcy", 1, &solution, &error), AMSA_BAD_INPUT);
  assert_int_equal(amsa_run_solution(run, "policy", 2, &solution, &error), AMSA_BAD_INPUT);
  amsa_run_destroy(run);
}

static void entries_hold_every_trials_policy_on_rank_0(void **unused) {
  (void)unused;
  amsa_run *together = create(MPI_COMM_WORLD, sampled), *alone = create(MPI_COMM_SELF, sampled);
  amsa_error error = {0};
  const amsa_result_entry *entries = NULL;
  int64_t count = 0, found = 0;
  assert_int_equal(amsa_run_entries(together, &entries, &count, &error), AMSA_BAD_INPUT);
  solve(together);
  solve(alone);
  assert_int_equal(amsa_run_entries(together, &entries, &count, &error), AMSA_OK);
  for (int64_t i = 0; i < count; i++) {
    if (entries[i].attribute || strcmp(entries[i].path, "/solution/policy") != 0) continue;
    for (int64_t trial = 0; trial < entries[i].shape[0]; trial++, found++) {
      const amsa_solution *policy = solution_of(alone, "policy", trial);
      assert_memory_equal((const double *)entries[i].values + trial * policy->count, policy->values,
                          (size_t)policy->count * sizeof(double));
    }
  }
  assert_int_equal(found, world_rank() == 0 ? 2 : 0);
  amsa_run_destroy(together);
  amsa_run_destroy(alone);
}

static void remember(void *context, const amsa_progress *progress) {
  *(int64_t *)context = progress->iteration;
}

static int stop_after_ten(void *context) {
  return *(const int64_t *)context >= 10 ? AMSA_STOP_SOON : AMSA_GO_ON;
}

static void one_rank_stops_all(void **unused) {
  (void)unused;
  amsa_run *run = create(MPI_COMM_WORLD, sampled);
  amsa_error error = {0};
  int64_t seen = 0;
  assert_int_equal(amsa_run_set(run, "stop.iterations=1e12", &error), AMSA_OK);
  if (world_rank() == 1) {
    amsa_run_on_progress(run, remember, &seen);
    amsa_run_on_stop(run, stop_after_ten, &seen);
  }
  solve(run);
  assert_int_equal(amsa_run_status(run), AMSA_STOPPED);
  assert_true(amsa_run_iteration(run) >= 10);
  amsa_run_destroy(run);
}

static void expect_policy(amsa_run *run, amsa_run *expected) {
  const amsa_solution *one = solution_of(run, "policy", 1);
  const amsa_solution *other = solution_of(expected, "policy", 1);
  assert_int_equal(amsa_run_status(run), AMSA_FINISHED);
  assert_memory_equal(one->values, other->values, (size_t)other->count * sizeof(double));
  assert_true(amsa_run_metric(run, "return", 1) == amsa_run_metric(expected, "return", 1));
}

/* Each launch runs one round. The world begins, and a group without its rank 0 finishes. */
static void a_run_goes_on_in_slices_and_on_another_communicator(void **unused) {
  (void)unused;
  char setting[] = "output.file=run-XXXXXX", *path = strchr(setting, '=') + 1;
  if (world_rank() == 0) assert_int_equal(close(mkstemp(path)), 0);
  MPI_Bcast(setting, sizeof setting, MPI_CHAR, 0, MPI_COMM_WORLD);
  amsa_error error = {0};
  amsa_run *run = create(MPI_COMM_WORLD, sampled);
  assert_int_equal(amsa_run_set(run, setting, &error), AMSA_OK);
  assert_int_equal(amsa_run_set(run, "stop.seconds=0", &error), AMSA_OK);
  assert_int_equal(amsa_run_solve(run, AMSA_CREATE, &error), AMSA_BAD_INPUT);
  assert_int_equal(amsa_run_solve(run, AMSA_REPLACE, &error), AMSA_OK);
  assert_int_equal(amsa_run_solve(run, AMSA_CONTINUE, &error), AMSA_OK);
  assert_int_equal(amsa_run_status(run), AMSA_STOPPED);
  assert_int_equal(amsa_run_iteration(run), 1);
  amsa_run_destroy(run);

  MPI_Comm group;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() ? 0 : MPI_UNDEFINED, -world_rank(), &group);
  if (group != MPI_COMM_NULL) {
    amsa_run *whole = create(group, sampled);
    solve(whole);
    run = create(group, "stop: {seconds: auto}");
    for (int again = 0; again < 2; again++) { /* the second time there is nothing left to do */
      assert_int_equal(amsa_run_resume(run, path, &error), AMSA_OK);
      expect_policy(run, whole);
    }
    amsa_run_destroy(run);
    amsa_run_destroy(whole);
    MPI_Comm_free(&group);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank() == 0) assert_int_equal(unlink(path), 0);
}

static amsa_run *solve_with_decimals(void) {
  amsa_run *run = create(MPI_COMM_WORLD, "{game: {name: beach_bar}, stop: {iterations: 5}}");
  amsa_error error = {0};
  assert_int_equal(amsa_run_set(run, "steps.policy.initial=0.3", &error), AMSA_OK);
  solve(run);
  return run;
}

static void the_callers_rounding_and_traps_change_nothing_and_are_kept(void **unused) {
  (void)unused;
  amsa_run *plain = solve_with_decimals();
  const amsa_solution *expected = solution_of(plain, "policy", 0);
  feclearexcept(FE_ALL_EXCEPT);
  fesetround(FE_UPWARD);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
  int traps = fegetexcept(); /* none, on a processor that cannot trap */
  amsa_run *run = solve_with_decimals();
  const amsa_solution *found = solution_of(run, "policy", 0);
  int after[] = {fegetround(), fegetexcept(), fetestexcept(FE_ALL_EXCEPT)};
  fesetenv(FE_DFL_ENV);
  assert_memory_equal(after, ((int[]){FE_UPWARD, traps, 0}), sizeof after);
  assert_memory_equal(found->values, expected->values, (size_t)found->count * sizeof(double));
  amsa_run_destroy(run);
  amsa_run_destroy(plain);
}

static const char locked[] = "{game: {name: beach_bar}, stop: {iterations: 5},"
                             " output: {file: test_mpi_run_locked.h5}}";

/* Twice, since closing a file would end a lock that belonged to the process. */
static void try_a_second_run(void *context, const amsa_progress *progress) {
  (void)progress;
  for (int again = 0; again < 2; again++, ++*(int *)context) {
    amsa_run *second = create(MPI_COMM_SELF, locked);
    amsa_error error = {0};
    assert_int_equal(amsa_run_solve(second, AMSA_REPLACE, &error), AMSA_BAD_INPUT);
    assert_non_null(strstr(error.message, "another run is writing"));
    amsa_run_destroy(second);
  }
}

static void a_second_run_in_the_same_process_is_locked_out(void **unused) {
  (void)unused;
  if (world_rank() != 0) return;
  amsa_run *run = create(MPI_COMM_SELF, locked);
  amsa_error error = {0};
  int tries = 0;
  amsa_run_on_progress(run, try_a_second_run, &tries);
  assert_int_equal(amsa_run_solve(run, AMSA_REPLACE, &error), AMSA_OK);
  assert_true(tries >= 2);
  amsa_run_destroy(run);
  assert_int_equal(unlink("test_mpi_run_locked.h5"), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_communicator_gives_the_same_bits),
      cmocka_unit_test(a_game_of_the_programs_own_reaches_its_equilibrium),
      cmocka_unit_test(a_system_of_the_programs_own_finds_its_root),
      cmocka_unit_test(failures_are_returned_and_leave_the_handle_usable),
      cmocka_unit_test(a_run_goes_on_in_slices_and_on_another_communicator),
      cmocka_unit_test(the_callers_rounding_and_traps_change_nothing_and_are_kept),
      cmocka_unit_test(a_second_run_in_the_same_process_is_locked_out),
      cmocka_unit_test(entries_hold_every_trials_policy_on_rank_0),
      cmocka_unit_test(one_rank_stops_all)};
  MPI_Init(NULL, NULL);
  setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for one that failed */
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  MPI_Finalize();
  return failed;
}
