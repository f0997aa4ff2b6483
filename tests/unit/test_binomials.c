/* Binomial and multinomial variates against their exact laws. The seeds are fixed. */
#include "base/binomial.h"
#include "base/isa.h"
#include "base/multinomial.h"
#include "base/random.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { DRAWS = 200000, BINS = 400 };

static double trials[DRAWS], chance[DRAWS], drawn[DRAWS];
static uint64_t word[DRAWS];

/* In standard deviations, by Wilson and Hilferty's cube root. */
static double chi_square_score(int bins, const double *seen, const double *expected) {
  double square = 0, excess = 0, mass = 0, freedom = -1, left = 0;
  for (int i = 0; i < bins; i++) left += expected[i];
  for (int i = 0; i < bins; i++) { /* pooled until 10 are expected */
    excess += seen[i] - expected[i], mass += expected[i], left -= expected[i];
    if (i + 1 < bins && (mass < 10 || left < 10)) continue;
    square += excess * excess / mass, freedom++;
    excess = mass = 0;
  }
  return (cbrt(square / freedom) - 1 + 2 / (9 * freedom)) / sqrt(2 / (9 * freedom));
}

static void check_law(double n, double p, uint64_t seed) {
  double deviation = sqrt(n * p * (1 - p)), reach = ceil(6 * deviation + 12);
  double low = fmax(0, floor(n * p) - reach), high = fmin(n, floor(n * p) + reach);
  int64_t values = (int64_t)(high - low) + 1, width = values / BINS + 1;
  double seen[BINS] = {0}, expected[BINS] = {0}, mass = 1e-100, total = 0;
  for (int64_t i = 0; i < values; i++) {
    double k = low + (double)i;
    expected[i / width] += mass, total += mass;
    mass *= (n - k) * p / ((k + 1) * (1 - p));
  }
  for (int i = 0; i < BINS; i++) expected[i] *= DRAWS / total;
  for (int i = 0; i < DRAWS; i++) trials[i] = n, chance[i] = p;
  amsa_random_fill(seed, 0, 0, DRAWS, word);
  amsa_binomials(DRAWS, trials, chance, word, drawn);
  for (int i = 0; i < DRAWS; i++) {
    if (!(drawn[i] >= low && drawn[i] <= high && drawn[i] == floor(drawn[i])))
      fail_msg("n = %g, p = %g gave %g", n, p, drawn[i]);
    seen[(int64_t)(drawn[i] - low) / width]++;
  }
  double score = chi_square_score(BINS, seen, expected);
  if (!(fabs(score) < 4)) fail_msg("n = %g, p = %g: chi-square is %g deviations off", n, p, score);
}

/* The method changes at a mean of 20. */
static void binomials_follow_their_law(void **unused) {
  (void)unused;
  const double cases[][2] = {{1, 0.3},    {2, 0.5},        {7, 0.9},         {39, 0.5},
                             {40, 0.5},   {41, 0.52},      {100, 0.199},     {100, 0.201},
                             {100, 0.8},  {1000, 0.3},     {1e6, 1e-9},      {1e6, 0.7},
                             {1e9, 1e-4}, {1e12, 1e-12},   {1e12, 1.99e-11}, {1e12, 2.01e-11},
                             {1e12, 0.4}, {1e12, 1 - 1e-9}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) check_law(cases[i][0], cases[i][1], i);
}

static void certain_outcomes_are_certain(void **unused) {
  (void)unused;
  const double n[] = {0, 1, 1, 1e12, 1e12, 1e12}, p[] = {0.5, 0, 1, 0, 1, 1e-300};
  for (uint64_t seed = 0; seed < 1000; seed++) {
    amsa_random_fill(seed, 0, 0, 6, word);
    amsa_binomials(6, n, p, word, drawn);
    for (int i = 0; i < 6; i++) assert_true(drawn[i] == (p[i] == 1 ? n[i] : 0));
  }
}

static void a_variate_ignores_its_neighbours_and_the_instruction_set(void **unused) {
  (void)unused;
  enum { COUNT = 3000 };
  amsa_random_fill(1, 0, 0, COUNT, word);
  for (int i = 0; i < COUNT; i++) {
    uint64_t random = (uint64_t)i;
    trials[i] = floor(pow(1e12, pow(amsa_random_uniform(&random), 3)));
    chance[i] = amsa_random_uniform(&random);
  }
  amsa_binomials(COUNT, trials, chance, word, drawn);
  amsa_isa_kind widest = amsa_chosen_isa;
  for (amsa_chosen_isa = AMSA_ISA_PORTABLE; amsa_chosen_isa <= widest; amsa_chosen_isa++)
    for (int i = 0; i < COUNT; i++) {
      double alone = -1;
      amsa_binomials(1, trials + i, chance + i, word + i, &alone);
      assert_true(alone == drawn[i]);
    }
  amsa_chosen_isa = widest;
}

/* Each lot's variate as a number in base 5. */
static void encode(void *codes, int count, const amsa_lot *lots) {
  static const int place[] = {0, 1, 5, 625, 25, 125, 625};
  for (int i = 0; i < count; i++)
    ((int *)codes)[lots[i].tag] += place[lots[i].low] * (int)lots[i].trials;
}

static void multinomials_follow_their_joint_law(void **unused) {
  (void)unused;
  enum { LOTS = 50000, CODES = 625 };
  const double cumulative[] = {-1, 0, 1, 3, 3, 6, 10, 10}, factorial[] = {1, 1, 2, 6, 24};
  amsa_lot *stack = calloc((size_t)amsa_multinomial_room(LOTS, 6 * (int64_t)LOTS), sizeof *stack);
  static int code[LOTS];
  for (uint32_t i = 0; i < LOTS; i++) stack[i] = (amsa_lot){4, amsa_random_word(2, 0, i), 1, 7, i};
  amsa_multinomials((amsa_outcomes){cumulative, 0, 7}, LOTS, stack, encode, code);
  free(stack);
  double seen[CODES] = {0}, expected[CODES] = {0};
  for (int c = 0; c < CODES; c++) {
    int total = 0;
    double mass = 24.0 * LOTS;
    for (int outcome = 1, rest = c; outcome <= 4; outcome++, rest /= 5)
      total += rest % 5, mass *= pow(0.1 * outcome, rest % 5) / factorial[rest % 5];
    expected[c] = total == 4 ? mass : 0;
  }
  for (int i = 0; i < LOTS; i++) {
    assert_true(code[i] < CODES && expected[code[i]] > 0);
    seen[code[i]]++;
  }
  assert_true(fabs(chi_square_score(CODES, seen, expected)) < 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(binomials_follow_their_law), cmocka_unit_test(certain_outcomes_are_certain),
      cmocka_unit_test(a_variate_ignores_its_neighbours_and_the_instruction_set),
      cmocka_unit_test(multinomials_follow_their_joint_law)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
