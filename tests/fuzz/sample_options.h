/* Options of every type, for the unit tests and the fuzzer of the settings. */
#ifndef AMSA_TESTS_SAMPLE_OPTIONS_H
#define AMSA_TESTS_SAMPLE_OPTIONS_H

#include "base/error.h"
#include "config/config.h"

typedef struct {
  double initial, delay;
} sample_step;

typedef struct {
  const char *name, *file;
  int64_t states, agents, seed;
  double discount, upper_q, lower_q, upper_h;
  amsa_reals initial;
  int flag, method, record;
  sample_step policy, value;
} sample;

static inline int bind_sample(amsa_config *config, sample *values, amsa_error *error) {
  static const amsa_option game[] = {
      {"name", AMSA_TEXT, offsetof(sample, name), NULL, NULL, ""},
      {"file", AMSA_PATH, offsetof(sample, file), NULL, NULL, ""},
      {"states", AMSA_INTEGER, offsetof(sample, states), "30", "[1,2e9]", ""},
      {"discount", AMSA_REAL, offsetof(sample, discount), NULL, "[0,1)", ""},
      {"initial", AMSA_REALS, offsetof(sample, initial), NULL, "[0,inf)", ""},
      {"Q", AMSA_REAL, offsetof(sample, upper_q), NULL, NULL, ""},
      {"q", AMSA_REAL, offsetof(sample, lower_q), NULL, NULL, ""},
      {"H", AMSA_REAL, offsetof(sample, upper_h), NULL, "[0,inf]", ""},
      {"flag", AMSA_FLAG, offsetof(sample, flag), "false", NULL, ""},
      {0}};
  static const amsa_option top[] = {
      {"method", AMSA_CHOICE, offsetof(sample, method), "auto", "auto|amsa|msa", ""},
      {"sampler.agents", AMSA_INTEGER, offsetof(sample, agents), NULL, "[1,inf)", ""},
      {"seed", AMSA_INTEGER, offsetof(sample, seed), "0", "[0,inf)", ""},
      {"record", AMSA_CHOICES, offsetof(sample, record), "[]", "theta|f", ""},
      {0}};
  static const amsa_option step[] = {
      {"initial", AMSA_REAL, offsetof(sample_step, initial), NULL, "(0,inf)", ""},
      {"delay", AMSA_REAL, offsetof(sample_step, delay), "1000", "(0,inf)", ""},
      {0}};
  AMSA_TRY(amsa_config_bind(config, "game", game, values, error));
  AMSA_TRY(amsa_config_bind(config, "", top, values, error));
  AMSA_TRY(amsa_config_bind(config, "steps.policy", step, &values->policy, error));
  AMSA_TRY(amsa_config_bind(config, "steps.value", step, &values->value, error));
  return amsa_config_check_unused(config, error);
}

#endif
