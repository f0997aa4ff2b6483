/* A sampler that draws in a way of its own needs only a function and a table. */
#include "samplers/sampler.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { STATES = 70 };

/* Draw i of n falls in the middle of the i-th of n equal parts of [0,1). */
static void draw_midpoints(const amsa_draws *draws, int64_t draw, int64_t rows, int64_t first,
                           int64_t count, uint64_t *words) {
  (void)rows, (void)first;
  for (int64_t i = 0; i < count; i++)
    words[i] = (uint64_t)(((double)draw + 0.5) / (double)draws->count * 0x1p64);
}

static const amsa_sampler_type midpoints = {.name = "midpoints",
                                            .bytes = amsa_rows_bytes,
                                            .backup = amsa_rows_backup,
                                            .draws = draw_midpoints};

/* A walk that stays with probability 1/4. A stride of 1 gives banded tiles, and 3 sparse ones. */
static int setup(void *stride, amsa_game_info *info, amsa_error *error) {
  (void)stride, (void)error;
  info->states = STATES;
  info->actions = 1;
  info->successors = 2;
  return AMSA_OK;
}

static void reward(const void *stride, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)stride, (void)field, (void)first;
  for (int i = 0; i < count; i++) out[i] = 1;
}

static int transition(const void *stride, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field, (void)action;
  next[0] = state;
  next[1] = (state * *(const int *)stride + 1) % STATES;
  probability[0] = 0.25;
  probability[1] = 0.75;
  return 2;
}

static void four_midpoints_give_the_expectation(void **unused) {
  (void)unused;
  for (int stride = 1; stride <= 3; stride += 2) {
    amsa_game_instance game = {
        .calls = {.name = "walk", .setup = setup, .reward = reward, .transition = transition},
        .data = &stride,
        .terms = {-1, NAN, .horizon = AMSA_UNSET}};
    amsa_sampling sampling = {.type = &midpoints, .draws = 4};
    const amsa_comm *comm = amsa_comm_alone();
    amsa_error error = {0};
    amsa_arena arena = {0};
    amsa_model model;
    amsa_sampler sampler;
    assert_int_equal(amsa_game_open(&game, &error), AMSA_OK);
    assert_int_equal(amsa_model_open(&model, &game, comm, AMSA_TO_SWEEP, &error), AMSA_OK);
    assert_int_equal(amsa_sampler_open(&sampler, &sampling, &model, comm, 1, &arena, NULL, &error),
                     AMSA_OK);
    double value[3 * AMSA_LANES] = {0};
    for (int s = 0; s < STATES; s++) value[s] = s;
    amsa_sampler_backup(&sampler, &(amsa_request){.value = value});
    for (int s = 0; s < STATES; s++)
      assert_true(sampler.mean[s] == 0.25 * s + 0.75 * ((s * stride + 1) % STATES));
    assert_true(sampler.samples == 4 * STATES);
    amsa_arena_release(&arena);
    amsa_model_close(&model);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(four_midpoints_give_the_expectation)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
