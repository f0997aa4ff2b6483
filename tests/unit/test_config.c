#include "config/config.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "../fuzz/sample_options.h"

typedef struct {
  amsa_config *config;
  amsa_error error;
  sample values;
} fixture;

static int open_fixture(void **state) { return !(*state = calloc(1, sizeof(fixture))); }

static int close_fixture(void **state) {
  amsa_config_destroy(((fixture *)*state)->config);
  free(*state);
  return 0;
}

/* A file in /home/me, then an assignment or NULL. */
static int load(fixture *test, const char *yaml, const char *assignment) {
  amsa_config_destroy(test->config);
  test->config = amsa_config_create();
  int code = amsa_config_read_text(test->config, yaml, "a.yaml", "/home/me", &test->error);
  if (!code && assignment) code = amsa_config_assign(test->config, assignment, &test->error);
  return code ? code : bind_sample(test->config, &test->values, &test->error);
}

static const sample *accept(fixture *test, const char *yaml, const char *assignment) {
  if (load(test, yaml, assignment)) fail_msg("%.200s: %s", yaml, test->error.message);
  return &test->values;
}

static void refuse(fixture *test, const char *yaml, const char *assignment, const char *part) {
  if (load(test, yaml, assignment) != AMSA_BAD_INPUT) fail_msg("accepted: %.200s", yaml);
  if (!strstr(test->error.message, part)) fail_msg("no '%s' in: %s", part, test->error.message);
}

static void fills_in_defaults(void **state) {
  const sample *values = accept(*state, "# nothing\n", NULL);
  assert_true(values->states == 30 && values->agents == AMSA_UNSET && isnan(values->discount));
  assert_true(values->method == 0 && values->record == 0 && values->policy.delay == 1000);
  assert_true(!values->file && !values->name && !values->initial.count && !values->flag);
}

static void reads_every_spelling_alike(void **state) {
  static const char *const spellings[] = {
      "game:\n  states: 1000000\n  discount: 0.9\nmethod: msa\nrecord: [f]\n",
      "game:\n\tstates:\t1e6\n\tdiscount: .9\t\nmethod: 'msa'\nrecord:\n\t-\tf\n\t\n",
      "GAME:\n  States: 1_000_000\n  DISCOUNT: 0,9\nMethod: MSA\nrecord: F\n",
      "---\ngame.states: 1,000,000\ngame: {discount:9e-1}\nmethod: msa\nrecord: f\nsteps:\n---\n",
      "{\"game\": {\"states\": \"1000000.0\", \"discount\": 0.9}, \"method\": \"msa\", \"record\": "
      "[\"f\"]}",
      "game:\n\xC2\xA0 states:\xC2\xA0 1 000 000\n  <<: {discount: 0.9, states: 2}\n"
      "method: \xE2\x80\x9Cmsa\xE2\x80\x9D\nrecord: f\nsteps: auto\n"};
  for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
    const sample *values = accept(*state, spellings[i], NULL);
    assert_true(values->states == 1000000 && values->discount == 0.9);
    assert_true(values->method == 2 && values->record == 2);
  }
}

static void tells_options_apart_by_case(void **state) {
  const sample *values = accept(*state, "game: {Q: 1, q: 2, h: 3, STATES: 4}", "Game.states=5");
  assert_true(values->upper_q == 1 && values->lower_q == 2 && values->upper_h == 3);
  assert_int_equal(values->states, 5);
  values = accept(*state, "game: {Q: 1}", "game.q=7");
  assert_true(values->upper_q == 1 && values->lower_q == 7);
  assert_true(isnan(accept(*state, "game: {q: 1}", NULL)->upper_q));
}

static void overrides_by_assignment(void **state) {
  const char *yaml = "steps:\n  policy: &a {initial: 0.5, delay: 7}\n  value: *a\n";
  const sample *values = accept(*state, yaml, "steps.policy.initial=0.1");
  assert_true(values->policy.initial == 0.1 && values->policy.delay == 7);
  values = accept(*state, yaml, "steps.policy={initial: 0.1}");
  assert_true(values->policy.initial == 0.1 && values->policy.delay == 1000);
  values = accept(*state, yaml, "steps.value=auto");
  assert_true(isnan(values->value.initial) && values->policy.initial == 0.5);
  assert_false(amsa_config_has(((fixture *)*state)->config, "steps.value"));
  assert_true(amsa_config_has(((fixture *)*state)->config, "steps"));
  assert_true(accept(*state, "steps: auto", "steps.value.initial=2")->value.initial == 2);
  assert_true(accept(*state, "", "seed=9223372036854775807")->seed == INT64_MAX);
  assert_int_equal(accept(*state, "", "record=theta,f")->record, 3);
  assert_int_equal(accept(*state, "", "game.initial=1")->initial.count, 1);
}

static void merges_what_an_assignment_cleared(void **state) {
  fixture *test = *state;
  accept(test, "steps: {policy: {initial: 1}, value: {initial: 2, delay: 3}}", NULL);
  amsa_config *other = amsa_config_create();
  assert_int_equal(amsa_config_assign(other, "steps=auto", &test->error), AMSA_OK);
  assert_int_equal(amsa_config_assign(other, "steps.value.initial=4", &test->error), AMSA_OK);
  assert_int_equal(amsa_config_merge(test->config, other, &test->error), AMSA_OK);
  amsa_config_destroy(other);
  assert_int_equal(amsa_config_count(test->config), 1);
  assert_string_equal(amsa_config_key(test->config, 0), "steps.value.initial");
  assert_string_equal(amsa_config_value(test->config, 0), "4");
}

static void resolves_paths(void **state) {
  assert_string_equal(accept(*state, "game.file: ./a b.h5", NULL)->file, "/home/me/a b.h5");
  assert_string_equal(accept(*state, "", "game.file=/a: b #1=2.h5")->file, "/a: b #1=2.h5");
  char folder[4096];
  const char *file = accept(*state, "game.file: x", "game.file=y.h5")->file;
  assert_non_null(getcwd(folder, sizeof folder));
  assert_memory_equal(file, folder, strlen(folder));
  assert_string_equal(strrchr(file, '/'), "/y.h5");
}

static void names_the_place_and_the_cause(void **state) {
  static const char *const cases[][3] = {
      {"seed: 1\ngame:\n  staets: 3", NULL,
       "a.yaml:3: game.staets: unknown key; did you mean game.states?"},
      {"", "states=3", "command line: states: unknown key; did you mean game.states?"},
      {"", "steps.polcy=auto", "did you mean steps.policy?"},
      {"", "steps.zebra.initial=1", "the keys of steps are policy, value"},
      {"", "game.discount=1", "1 is out of range; it must be at least 0 and below 1"},
      {"", "game.Q=nan", "not a finite number"},
      {"", "game.Q=1e999", "not a finite number"},
      {"", "game.states=2.5", "not a whole number"},
      {"", "seed=9223372036854775808", "below 2^63"},
      {"", "game.states=10,000", "decimals or thousands"},
      {"", "game.states=10.000", "decimals or thousands"},
      {"", "game.states=", "no value"},
      {"", "game.states=[1, 2]", "one value, not a list"},
      {"", "method=sma", "'sma' is not one of auto, amsa, msa"},
      {"", "steps.policy=0.1", "write steps.policy.initial=0.1"},
      {"game: sir", NULL, "write game.name: sir"},
      {"method: {name: msa}", NULL, "method takes a value"},
      {"steps.policy: {initial: 0,1}", NULL, "the comma before 1"},
      {"game.initial: [0,4, 0,6]", NULL, "inside numbers"},
      {"game.initial: [[1, 2], [3]]", NULL, "equally long"},
      {"game.initial:\n- 1\n- x", NULL, "a.yaml:3: game.initial: 'x' is not a number"},
      {"game:\n  states:\n", NULL, "a.yaml:2: game.states: has no value"},
      {"seed: 1\nseed: 2", NULL, "a.yaml:2: seed: given twice (also on line 1)"},
      {"game: {states: 1, States: 2}", NULL, "given twice"},
      {"steps.value.delay: 1\nsteps: auto", NULL, "contradicts steps.value.delay"},
      {"seed: 1\n---\nseed: 2", NULL, "a.yaml:3: a second YAML document"},
      {"seed=1", NULL, "`key: value`"},
      {"seed: 1\nrecord: [f\nmethod: msa", NULL, "a.yaml:2: not valid YAML"},
      {"seed: 1\ngame.file: \"C:\\data\"", NULL, "put a backslash in single quotes"},
      {"game.name: \xC3\xA9\ngame.file: @a", NULL, "at column 12); put the value in quotes"},
      {"seed: &a [*a]", NULL, "inside its own anchor"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    refuse(*state, cases[i][0], cases[i][1], cases[i][2]);
}

static void limits_what_a_file_may_cost(void **state) {
  enum { NUMBERS = 1000000 };
  char *yaml = calloc(NUMBERS, 8), *end = yaml;
  end += sprintf(end, "a0: &a0 [x, x]\n");
  for (int i = 1; i < 60; i++) end += sprintf(end, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
  refuse(*state, yaml, NULL, "aliases repeat");
  memset(yaml, '[', NUMBERS);
  refuse(*state, yaml, NULL, "nested deeper");
  end = yaml + sprintf(yaml, "game.initial: [");
  for (int i = 0; i < NUMBERS; i++) end = stpcpy(end, i + 1 < NUMBERS ? "0.5, " : "2]");
  const amsa_reals *initial = &accept(*state, yaml, NULL)->initial;
  assert_true(initial->count == NUMBERS && initial->values[NUMBERS - 1] == 2);
  free(yaml);
}

static void prints_what_it_resolved(void **state) {
  fixture *test = *state;
  accept(test, "game: {initial: [[1,2],[3,1e-7]], name: 'no', flag: on}\nrecord: [f, theta]",
         "game.file=/a \"b\"");
  test->values.discount = 0.1 + 0.2;
  const char *expected = "game:\n  name: \"no\"\n  file: \"/a \\\"b\\\"\"\n  states: 30\n"
                         "  discount: 0.30000000000000004\n  initial: [[1, 2], [3, 1.0e-07]]\n"
                         "  flag: true\nmethod: auto\nseed: 0\nrecord: [theta, f]\n"
                         "steps:\n  policy:\n    delay: 1000\n  value:\n    delay: 1000\n";
  assert_string_equal(amsa_config_resolved(test->config, NULL), expected);
  accept(test, expected, NULL);
  assert_string_equal(amsa_config_resolved(test->config, NULL), expected);
}

static void suggests_only_near_words(void **state) {
  (void)state;
  const char *const words[] = {"run", "resume", "evaluate", NULL};
  assert_string_equal(amsa_nearest_word("rnu", words), "run");
  assert_string_equal(amsa_nearest_word("eval", words), "evaluate");
  assert_null(amsa_nearest_word("plot", words));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(fills_in_defaults),
                                     cmocka_unit_test(reads_every_spelling_alike),
                                     cmocka_unit_test(tells_options_apart_by_case),
                                     cmocka_unit_test(overrides_by_assignment),
                                     cmocka_unit_test(merges_what_an_assignment_cleared),
                                     cmocka_unit_test(resolves_paths),
                                     cmocka_unit_test(names_the_place_and_the_cause),
                                     cmocka_unit_test(limits_what_a_file_may_cost),
                                     cmocka_unit_test(prints_what_it_resolved),
                                     cmocka_unit_test(suggests_only_near_words)};
  return cmocka_run_group_tests(tests, open_fixture, close_fixture);
}
