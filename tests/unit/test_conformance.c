#include "config/config.h"
#include "model/conformance.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* A walk on a ring, with one flaw of choice. */
typedef enum {
  SOUND,
  SHORT_ROW,
  SHORT_ROW_IN_A_CROWD,
  LONG_ROW,
  NAN_REWARD,
  IGNORES_FIRST,
  HIDDEN_TIME,
  HIDDEN_DENSITY,
  OWN_RANDOMNESS,
  ONE_WORD,
  BIASED_STEP,
  STRAY_STEP,
  MIXED_LABELS
} flaw;

typedef struct {
  flaw flaw;
  int64_t states;
} ring;

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  const ring *game = data;
  (void)error;
  info->states = game->states;
  info->actions = info->successors = 2;
  info->transition_sees = game->flaw == SHORT_ROW_IN_A_CROWD ? AMSA_SEES_DENSITY : 0;
  return AMSA_OK;
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *out) {
  const ring *game = data;
  for (int i = 0; i < count; i++) {
    out[i] = (double)(game->flaw == IGNORES_FIRST ? i : first + i);
    if (game->flaw == HIDDEN_TIME && field->time == 3) out[i] += 1;
    if (game->flaw == NAN_REWARD && first + i == game->states - 1) out[i] = NAN;
  }
}

static int successors(const void *data, int64_t state, int population, int action, int64_t *next) {
  const ring *game = data;
  (void)population;
  next[0] = state;
  next[1] = (state + 1 + action) % game->states;
  return 2;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  const ring *game = data;
  bool last = state == game->states - 1 && action == 1;
  probability[0] = game->flaw == SHORT_ROW && last ? 0.2 : 0.25;
  probability[1] = 0.75;
  if (game->flaw == SHORT_ROW_IN_A_CROWD && state == 4 && field->density[0] > 0.5)
    probability[1] = 0.5;
  int count = successors(data, state, 0, action, next);
  for (; game->flaw == LONG_ROW && last && count < 100; count++)
    next[count] = 0, probability[count] = 0;
  return count;
}

static void step(const void *data, const amsa_field *field, int count, const int64_t *state,
                 const int *action, uint64_t *random, int64_t *next) {
  static uint64_t own_word;
  const ring *game = data;
  for (int i = 0; i < count; i++) {
    uint64_t *word = game->flaw == OWN_RANDOMNESS ? &own_word
                     : game->flaw == ONE_WORD     ? random
                                                  : &random[i];
    bool stays = amsa_random_uniform(word) < (game->flaw == BIASED_STEP ? 0.33 : 0.25);
    if (game->flaw == HIDDEN_DENSITY && field->density[i] > 0.5) stays = true;
    next[i] = stays ? state[i] : (state[i] + 1 + action[i]) % game->states;
    if (game->flaw == STRAY_STEP && state[i] == 7) next[i] = 0;
  }
}

static void initial(const void *data, int population, int64_t first, int count, double *mass) {
  (void)data, (void)population;
  for (int i = 0; i < count; i++) mass[i] = first + i == 0;
}

static amsa_label_type label(const void *data, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  const ring *game = data;
  (void)axis;
  snprintf(text, size, "%d", (int)index);
  return game->flaw == MIXED_LABELS && index == 5 ? AMSA_TEXT_LABEL : AMSA_NUMBER_LABEL;
}

static amsa_conformance expect(ring game, bool model, const char *message) {
  amsa_game_instance instance = {.calls = {.name = "ring",
                                           .criterion = AMSA_FINITE,
                                           .horizon = 6,
                                           .setup = setup,
                                           .initial = initial,
                                           .state_reward = state_reward,
                                           .transition = model ? transition : NULL,
                                           .step = step,
                                           .successors = successors,
                                           .label = label},
                                 .data = &game,
                                 .terms = {-1, NAN, .horizon = AMSA_UNSET}};
  amsa_error error = {0};
  amsa_conformance report;
  assert_int_equal(amsa_game_open(&instance, &error), AMSA_OK);
  int code = amsa_conformance_test(&instance, &report, &error);
  if (message ? code != AMSA_BAD_INPUT || !strstr(error.message, message) : code != AMSA_OK)
    fail_msg("flaw %d: \"%s\"", game.flaw, error.message);
  return report;
}

static void a_small_game_is_tested_whole(void **state) {
  (void)state;
  for (int model = 0; model < 2; model++) {
    amsa_conformance report = expect((ring){SOUND, 40}, model, NULL);
    assert_true(report.pushed);
    assert_int_equal(report.states, 40);
    assert_int_equal(report.rows, 80);
    assert_int_equal(report.fields, 18);
  }
}

static void each_flaw_is_named(void **state) {
  (void)state;
  static const struct {
    flaw flaw;
    bool model;
    const char *message;
  } cases[] = {
      {SHORT_ROW, true, "state 39, action 1: its transition probabilities sum to 0.95"},
      {SHORT_ROW_IN_A_CROWD, true, "state 4, action 0: its transition probabilities sum to 0.75"},
      {LONG_ROW, true, "state 39, action 1: it has 100 successors"},
      {NAN_REWARD, true, "state 39: the reward at time 0 is nan"},
      {IGNORES_FIRST, true, "state 1: `state_reward` answers differently"},
      {HIDDEN_TIME, true, "add AMSA_SEES_TIME to info->state_reward_sees"},
      {HIDDEN_DENSITY, false, "add AMSA_SEES_DENSITY to info->transition_sees"},
      {OWN_RANDOMNESS, false, "`step` gave two answers to the same call"},
      {ONE_WORD, false, "`step` answers differently"},
      {BIASED_STEP, true, "but `transition` gives it probability 0.25"},
      {STRAY_STEP, true, "state 7, action 0: `step` gave state 0, which has probability 0"},
      {STRAY_STEP, false, "state 7, action 0: `step` gave state 0, which `successors` does not"},
      {MIXED_LABELS, true, "of state 5 is of another type"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    expect((ring){cases[i].flaw, 40}, cases[i].model, cases[i].message);
}

static void a_large_game_is_tested_in_blocks_up_to_its_last(void **state) {
  (void)state;
#ifdef __SANITIZE_ADDRESS__ /* which takes time even for memory that is never touched */
  expect((ring){SHORT_ROW, 4000000}, true, "state 3999999, action 1");
#else
  expect((ring){SHORT_ROW, 1000000000}, true, "state 999999999, action 1");
#endif
}

static void built_in_games_conform(void **state) {
  (void)state;
  for (const amsa_game *const *calls = amsa_built_in_games; *calls; calls++) {
    amsa_config *config = amsa_config_create();
    void *data = calloc(1, (*calls)->data_size + 1);
    amsa_game_instance game = {
        .calls = **calls, .data = data, .terms = {-1, NAN, .horizon = AMSA_UNSET}};
    amsa_error error = {0};
    amsa_conformance report = {0};
    if ((game.calls.options &&
         amsa_config_bind(config, "game", game.calls.options, data, &error)) ||
        amsa_game_open(&game, &error) || amsa_conformance_test(&game, &report, &error))
      fail_msg("%s", error.message);
    assert_true(report.rows >= report.states && report.states > 0);
    amsa_game_close(&game);
    free(data);
    amsa_config_destroy(config);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_small_game_is_tested_whole), cmocka_unit_test(each_flaw_is_named),
      cmocka_unit_test(a_large_game_is_tested_in_blocks_up_to_its_last),
      cmocka_unit_test(built_in_games_conform)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
