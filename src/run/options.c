/* The options that belong to no game and no system, and the lists of options and games. */
#include "run/settings.h"
#include "systems/systems.h"

#include <inttypes.h>

#define AT(field) offsetof(amsa_settings, field)

const amsa_option amsa_system_options[] = {
    {"system.name", AMSA_TEXT, AT(system.name), NULL, NULL,
     "The system that solves the game; by default it follows from the game's kind"},
    {"system.plugin", AMSA_PATH, AT(system.plugin), NULL, NULL,
     "A shared library with a system of your own"},
    {0}};

const amsa_option amsa_method_options[] = {
    {"method", AMSA_TEXT, AT(method), NULL, NULL,
     "One of the system's methods; by default `auto`, the first that suits the problem"},
    {"sampler.name", AMSA_TEXT, AT(sampler.name), NULL, NULL,
     "agents, states or exact. By default exact; agents if sampler.agents is set or there is no "
     "model"},
    {"sampler.agents", AMSA_INTEGER, AT(sampler.agents), NULL, "[1,100000000000]",
     "Agents over all ranks; by default about 16 a state and action, from 1024 to 1048576"},
    {"sampler.draws", AMSA_INTEGER, AT(sampler.draws), NULL, "[1,1000000]",
     "Successors that the states sampler draws for each state and action; by default 1"},
    {0}};

const amsa_option amsa_run_options[] = {
    {"start.policy", AMSA_PATH, AT(start.policy), NULL, NULL,
     "Begin from a result's policy, or from FILE.h5:/DATASET"},
    {"start.file", AMSA_PATH, AT(start.file), NULL, NULL,
     "Begin from a result's levels, or from a file's /theta/LEVEL and /f/LEVEL"},
    {"stop.iterations", AMSA_INTEGER, AT(stop.iterations), NULL, "[0,1000000000000000]",
     "Iterations in all, also on resume; by default the run decides when to stop"},
    {"stop.relative", AMSA_REAL, AT(stop.relative), NULL, "[0,inf)",
     "A trial has converged when its relative_gap is at most this"},
    {"stop.tolerance", AMSA_REAL, AT(stop.tolerance), NULL, "[0,inf)",
     "A trial has converged when stop.metric is at most this"},
    {"stop.metric", AMSA_TEXT, AT(stop_metric), NULL, NULL,
     "The metric of the tolerance and the progress display; by default the system's first"},
    {"stop.seconds", AMSA_REAL, AT(stop_seconds), NULL, "[0,inf)",
     "Save and stop this long after each launch; by default never"},
    {"trials", AMSA_INTEGER, AT(trials), "1", "[1,1000000]",
     "Independent trials, spread over the ranks"},
    {"seed", AMSA_INTEGER, AT(seed), "0", "[0,inf)", "Of the samplers' random numbers"},
    {"metrics.exploitability", AMSA_FLAG, AT(metrics.exploitability), "true", NULL,
     "false leaves out every metric that takes passes over the model"},
    {"metrics.passes", AMSA_INTEGER, AT(metrics.passes), NULL, "[1,inf)",
     "The most passes over the model for scoring one iterate; by default it suits the game"},
    {"output.file", AMSA_PATH, AT(output.file), "result.h5", NULL,
     "The result, which is also the checkpoint"},
    {"output.checkpoint_seconds", AMSA_REAL, AT(output.checkpoint_seconds), "300", "[0,inf)",
     "Time between saves; longer if saving would take over 5% of the run"},
    {"output.metrics_every", AMSA_INTEGER, AT(output.metrics_every), NULL, "[1,1000000000000000]",
     "Iterations between history points; by default 0, 1, 2, 5, 10, 20, 50, then ten a decade"},
    {"output.record", AMSA_CHOICES, AT(output.record), "[]", "theta|f",
     "Also keep these in the history"},
    {"output.snapshot_every", AMSA_INTEGER, AT(output.snapshot_every), "0", "[0,1000000000000000]",
     "Iterations between resumable copies such as result.000001000.h5; 0 for none"},
    {0}};

void amsa_settings_print(FILE *stream) {
  fputs("The game (`amsa games NAME` lists its own keys)\n", stream);
  amsa_options_print(stream, "game", amsa_game_source_options);
  amsa_options_print(stream, "game", amsa_game_term_options);
  fputs("\nThe system, the method and the sampler\n", stream);
  amsa_options_print(stream, "", amsa_system_options);
  amsa_options_print(stream, "", amsa_method_options);
  fputs("\nSteps: initial / (1 + t/delay)^power, for a level by name or for `estimate`\n", stream);
  amsa_options_print(stream, "steps.LEVEL", amsa_schedule_options);
  fputs("\nThe run\n", stream);
  amsa_options_print(stream, "", amsa_run_options);
  fputs("\nFor `amsa sweep`, sweep.KEY takes a list of values for any of these keys.\n", stream);
  for (const amsa_system_type *const *kind = amsa_built_in_systems; *kind; kind++) {
    fprintf(stream, "\nsystem.name=%s: %s\n", (*kind)->name, (*kind)->summary);
    fputs("  (methods: msa", stream);
    for (const amsa_method *const *method = (*kind)->methods; *method; method++)
      fprintf(stream, ", %s", (*method)->name);
    fputs(")\n", stream);
    if ((*kind)->options) amsa_options_print(stream, "system", (*kind)->options);
  }
}

const amsa_game *amsa_built_in_game(int index) {
  for (int i = 0; amsa_built_in_games[i]; i++)
    if (i == index) return amsa_built_in_games[i];
  return NULL;
}

int amsa_games_print(FILE *stream, const char *name, amsa_error *error) {
  static const char *const kinds[] = {"mfg", "mdp", "zero_sum"};
  static const char *const criteria[] = {NULL, "average", "discounted", "finite"};
  if (!name) {
    for (const amsa_game *const *game = amsa_built_in_games; *game; game++)
      fprintf(stream, "%-30s %-9s %s\n", (*game)->name, kinds[(*game)->kind], (*game)->summary);
    return AMSA_OK;
  }
  amsa_game game; /* a built-in one leaves nothing to close */
  AMSA_TRY(amsa_game_source_open(&(amsa_game_source){.name = name}, &game, error));
  fprintf(stream, "%s (%s): %s\n", game.name, kinds[game.kind], game.summary);
  if (game.criterion) fprintf(stream, "By default: game.criterion = %s", criteria[game.criterion]);
  if (game.discount > 0) fprintf(stream, ", game.discount = %g", game.discount);
  if (game.horizon) fprintf(stream, ", game.horizon = %" PRId64, game.horizon);
  fputs("\n\n", stream);
  amsa_options_print(stream, "game", game.options);
  fputs("\nAs for every game:\n", stream);
  amsa_options_print(stream, "game", amsa_game_term_options);
  return AMSA_OK;
}
