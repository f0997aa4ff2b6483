/* The settings of a run, resolved into a problem. Everything here is local. */
#ifndef AMSA_RUN_SETTINGS_H
#define AMSA_RUN_SETTINGS_H

#include "loaders/game_source.h"
#include "run/input.h"
#include "solver/verdict.h"

typedef struct amsa_settings {
  amsa_problem problem; /* its game, if it has one, is open but not loaded */

  const char *method;
  int64_t trials, seed;
  struct amsa_system_settings {
    const char *name, *plugin;
  } system;
  struct amsa_sampler_settings {
    const char *name;
    int64_t agents, draws;
  } sampler;
  struct amsa_start_settings {
    const char *policy, *file;
  } start;
  amsa_stop_rule stop;
  const char *stop_metric;
  double stop_seconds; /* NaN for none */
  struct amsa_metric_settings {
    int exploitability;
    int64_t passes, samples;
  } metrics;
  struct amsa_output_settings {
    const char *file;
    double checkpoint_seconds;
    int64_t metrics_every, snapshot_every;
    int record;
  } output;

  int64_t passes; /* the budget for scoring one iterate */

  amsa_config *config; /* amsa_config_resolved gives the settings that repeat the run */
  amsa_game_source source;
  amsa_game_instance game;
  struct amsa_unknowns *unknowns; /* also if there are none */
  void *system_library;
  bool described;
  amsa_arena arena;
} amsa_settings;

/* The settings must not move in memory afterwards. amsa_settings_close follows always, and is
 * harmless on zeroed settings. A command with keys of its own binds them in a config of its own,
 * and removes them from the input first. */
int amsa_settings_open(amsa_settings *settings, const amsa_input *input, amsa_error *error);
void amsa_settings_close(amsa_settings *settings);

/* Sets the method of this name, or for NULL the one that `auto` takes, and the budget with it. */
int amsa_settings_choose_method(amsa_settings *settings, const char *name, amsa_error *error);

/* With offsets into amsa_settings. */
extern const amsa_option amsa_system_options[], amsa_method_options[], amsa_run_options[];

/* ---- The keys under `unknowns` and `targets`, in targets.c ---- */

/* Once the game's options are bound. Sets problem.unknowns, if there are any, and gives the game
 * their starting values. */
int amsa_settings_bind_unknowns(amsa_settings *settings, amsa_error *error);

/* Once the game is open, and has read its endpoints. */
int amsa_settings_bind_targets(amsa_settings *settings, amsa_error *error);

/* Opens `fixed` as `input`, whose settings these are, with the unknowns at the values that a trial
 * of the result `source` found. amsa_input_close follows always. */
int amsa_input_fix_unknowns(amsa_input *fixed, const amsa_input *input,
                            const amsa_settings *settings, const char *source, int64_t trial,
                            amsa_error *error);

#endif
