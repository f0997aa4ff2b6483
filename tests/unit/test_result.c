/* Reading a result as a user's program does: by the public header, and without MPI_Init. */
#include <amsa/result.h>

#include <limits.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static amsa_error error;

static const char *sample(const char *name) {
  static char path[PATH_MAX];
  int folder = (int)(strrchr(__FILE__, '/') - __FILE__);
  snprintf(path, sizeof path, "%.*s/../data/%s", folder, __FILE__, name);
  return path;
}

/* Two trials of 23 iterations, in a game of four states and two actions. */
static int load(void **state) {
  amsa_result *result = NULL;
  int code = amsa_result_load(&result, sample("result_v1_agents.h5"), &error);
  *state = result;
  return code;
}

static int release(void **state) {
  amsa_result_free(*state);
  return 0;
}

static void gives_the_status_the_settings_and_the_metrics(void **state) {
  const amsa_result_header *header = amsa_result_attributes(*state);
  assert_true(header->status == AMSA_FINISHED && header->iteration == 23 && header->trials == 2);
  assert_non_null(strstr(header->config, "name: random_mfg"));
  amsa_summary summary;
  assert_int_equal(amsa_summary_read(*state, &summary, &error), AMSA_OK);
  assert_true(summary.status[1] == AMSA_FINISHED && summary.iteration[1] == 23);
  const amsa_result_metric *gap = summary.metric;
  assert_string_equal(gap->name, "exploitability");
  double a = gap->values[0], b = gap->values[1];
  assert_true(a != b && gap->count == 2 && gap->least == fmin(a, b) && gap->most == fmax(a, b));
  assert_true(fabs(gap->mean - (a + b) / 2) < 1e-12);
  assert_true(fabs(gap->margin / (fabs(a - b) / 2) - 12.706) < 1e-3); /* Student's t */
}

static void gives_arrays_with_their_axes(void **state) {
  const amsa_result_array *policy = amsa_result_find(*state, "/solution/policy");
  assert_true(policy->axes == 3 && policy->shape[1] == 4 && policy->count == 16);
  assert_string_equal(policy->axis[2], "action");
  assert_true(!policy->is_labels && amsa_result_find(*state, "/solution/action")->is_labels);
  double row[2];
  assert_int_equal(amsa_result_numbers(*state, policy->path, 14, 2, row, &error), AMSA_OK);
  assert_true(row[0] != row[1] && fabs(row[0] + row[1] - 1) < 1e-12);
  const char **statuses = NULL;
  assert_int_equal(amsa_result_texts(*state, "/trials/status", &statuses, &error), AMSA_OK);
  assert_string_equal(statuses[1], "finished");
}

static void refuses_what_is_not_there(void **state) {
  double row[2];
  assert_null(amsa_result_find(*state, "/solution/q"));
  assert_null(amsa_result_array_at(*state, -1));
  assert_int_equal(amsa_result_numbers(*state, "/solution/q", 0, 1, row, &error), AMSA_BAD_INPUT);
  assert_int_equal(amsa_result_numbers(*state, "/solution/policy", 15, 2, row, &error),
                   AMSA_BAD_INPUT);
  assert_non_null(strstr(error.message, "has 16 elements"));
  assert_int_equal(amsa_result_numbers(*state, "/trials/status", 0, 2, row, &error),
                   AMSA_BAD_INPUT);
  amsa_result *game = *state;
  assert_int_equal(amsa_result_load(&game, sample("tdc.h5"), &error), AMSA_BAD_INPUT);
  assert_true(!game && strstr(error.message, "a game, not a result"));
}

static void count_and_remove(void *policy_rows, const char *path, int64_t rows) {
  if (strstr(path, "/policy.csv")) *(int64_t *)policy_rows = rows;
  assert_int_equal(unlink(path), 0);
}

static void exports_tables(void **state) {
  char folder[] = "/tmp/amsa-tables-XXXXXX";
  int64_t rows = 0;
  assert_non_null(mkdtemp(folder));
  assert_int_equal(amsa_result_export(*state, folder, 0, count_and_remove, &rows, &error), AMSA_OK);
  assert_int_equal(rows, 16);
  rmdir(folder);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gives_the_status_the_settings_and_the_metrics),
      cmocka_unit_test(gives_arrays_with_their_axes), cmocka_unit_test(refuses_what_is_not_there),
      cmocka_unit_test(exports_tables)};
  return cmocka_run_group_tests(tests, load, release);
}
