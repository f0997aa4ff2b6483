/* What the promise of equal bits rests on: random numbers, sums, exp and log, and alias tables. */
#include "base/elementary.h"
#include "base/random.h"
#include "base/sum.h"
#include "samplers/alias.h"

#include <float.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

/* The known answers that Random123 publishes for philox4x32 with 10 rounds. */
static void philox_gives_the_known_answers(void **state) {
  (void)state;
  struct {
    uint64_t key;
    uint32_t counter[4], expected[4];
  } known[] = {{0, {0, 0, 0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
               {UINT64_MAX,
                {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX},
                {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
               {0x299f31d0a4093822,
                {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
                {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}};
  for (int i = 0; i < 3; i++) {
    amsa_philox(known[i].key, known[i].counter);
    assert_memory_equal(known[i].counter, known[i].expected, sizeof known[i].expected);
  }
  uint64_t words[128];
  amsa_random_fill(0, 0, 0, 128, words);
  assert_int_equal(words[0], 0xe169c58d6627e8d5);
  assert_int_equal(words[1], 0x9b00dbd8bc57ac4c);
}

static void vector_words_equal_scalar_ones(void **state) {
  (void)state;
  const uint64_t stream = 0xfffffff0fffffff1, step = 0x123456789abc;
  const int64_t starts[] = {0, 1, 77, ((int64_t)1 << 33) - 101}; /* the last carries past 32 bits */
  uint64_t words[300];
  for (int s = 0; s < 4; s++)
    for (int count = 0; count < 300; count += 7) {
      words[count] = 42;
      amsa_random_fill(stream, step, starts[s], count, words);
      for (int i = 0; i < count; i++)
        assert_int_equal(words[i], amsa_random_word(stream, step, (uint64_t)(starts[s] + i)));
      assert_int_equal(words[count], 42);
    }
}

static bool within_two_ulps(double found, long double exact) {
  return fabsl(found - exact) <= 2 * ldexpl(DBL_EPSILON, ilogbl(exact));
}

static void exp_and_log_are_accurate(void **state) {
  (void)state;
  uint64_t random = 1;
  for (int i = 0; i < 200000; i++) {
    double x = (amsa_random_uniform(&random) - 0.5) * (i % 2 ? 1415 : 3), y = exp(x);
    assert_true(within_two_ulps(amsa_exp(x), expl(x)));
    assert_true(within_two_ulps(amsa_log(y), logl(y)));
  }
  assert_true(amsa_exp(0) == 1 && amsa_exp(-INFINITY) == 0 && amsa_exp(800) == INFINITY);
  assert_true(amsa_log(1) == 0 && amsa_log(0) == -INFINITY && amsa_log(INFINITY) == INFINITY);
  assert_true(isnan(amsa_exp(NAN)) && isnan(amsa_log(NAN)) && isnan(amsa_log(-1)));
  assert_true(within_two_ulps(amsa_log(1e-310), logl(1e-310)));
}

static void a_list_of_logs_equals_single_ones(void **state) {
  (void)state;
  double x[100], logs[100];
  for (int i = 0; i < 100; i++) x[i] = exp(7.3 * (i - 50));
  x[3] = 0, x[4] = 1e-310, x[70] = INFINITY;
  amsa_log_array(100, x, 0, logs);
  for (int i = 0; i < 100; i++) assert_true(logs[i] == amsa_log(x[i]));
}

static void sums_ignore_order_and_grouping(void **state) {
  (void)state;
  enum { TERMS = 1000, GROUPS = 7 };
  uint64_t random = 2;
  for (int spread = 1; spread < 1400; spread *= 3) {
    double term[TERMS];
    long double exact = 0, size = 0;
    amsa_sum forward = {0}, merged = {0}, group[GROUPS] = {{0}};
    for (int i = 0; i < TERMS; i++) {
      term[i] = (i % 3 ? 1 : -1) * exp(spread * (amsa_random_uniform(&random) - 0.5));
      amsa_sum_add(&forward, term[i]);
      exact += term[i];
      size += fabs(term[i]);
    }
    for (int i = TERMS - 1; i >= 0; i--) amsa_sum_add(&group[i * i % GROUPS], term[i]);
    for (int g = 0; g < GROUPS; g++) amsa_sum_merge(&merged, &group[g]);
    assert_true(amsa_sum_value(&forward) == amsa_sum_value(&merged));
    assert_true(fabsl(amsa_sum_value(&forward) - exact) <= DBL_EPSILON * size);
  }
}

static void sums_cancel_exactly_and_keep_nan(void **state) {
  (void)state;
  amsa_sum sum = {0};
  assert_true(amsa_sum_value(&sum) == 0);
  amsa_sum_add(&sum, 1e20);
  amsa_sum_add(&sum, 1.5);
  amsa_sum_add(&sum, -1e20);
  assert_true(amsa_sum_value(&sum) == 1.5);
  amsa_sum_add(&sum, INFINITY);
  amsa_sum_add(&sum, 1);
  assert_true(isnan(amsa_sum_value(&sum)));
}

static void alias_tables_hold_their_distribution(void **state) {
  (void)state;
  enum { MOST = 40 };
  uint64_t random = 3;
  for (uint32_t round = 0; round < 4000; round++) {
    uint32_t count = 1 + round % MOST, work[MOST];
    double wanted[MOST], spent[MOST], found[MOST] = {0}, total = 0;
    amsa_alias column[MOST];
    for (uint32_t i = 0; i < count; i++) {
      bool never = i > 0 && amsa_random_uniform(&random) < 0.3;
      total += wanted[i] = never ? 0 : pow(amsa_random_uniform(&random), round % 7 * 3);
      column[i].outcome[0] = i;
    }
    for (uint32_t i = 0; i < count; i++) spent[i] = wanted[i] /= total;
    amsa_alias_build(count, spent, work, column);
    for (uint32_t i = 0; i < count; i++) {
      found[i] += column[i].threshold * 0x1p-32 / count;
      found[column[i].outcome[1]] += (1 - column[i].threshold * 0x1p-32) / count;
    }
    for (uint32_t i = 0; i < count; i++)
      assert_true(fabs(found[i] - wanted[i]) <= (wanted[i] > 0 ? 0x1p-31 : 0));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(philox_gives_the_known_answers),
                                     cmocka_unit_test(vector_words_equal_scalar_ones),
                                     cmocka_unit_test(exp_and_log_are_accurate),
                                     cmocka_unit_test(a_list_of_logs_equals_single_ones),
                                     cmocka_unit_test(sums_ignore_order_and_grouping),
                                     cmocka_unit_test(sums_cancel_exactly_and_keep_nan),
                                     cmocka_unit_test(alias_tables_hold_their_distribution)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
