/* From a result file to its policy played by N players. */
#include "base/floats.h"
#include "config/path.h"
#include "model/players.h"
#include "model/policy.h"
#include "results/import.h"
#include "run/run.h"
#include "simulate/match.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct context {
  const char *source, *output; /* no file is written if `output` is NULL */
  int64_t trial;               /* AMSA_UNSET for the first */
  amsa_input input;            /* the keys that override the result's */
  amsa_config *config;         /* the keys of amsa_simulation_options */

  amsa_simulation_settings settings;
  amsa_result result;
  bool is_match; /* it is of a general-sum game */
  amsa_model model;
  amsa_limit limit;
  double *values; /* of a match's players */
  amsa_simulation simulation;
  amsa_arena arena;
} context;

/* Only the game, the system and the budget of passes matter here. */
static int open_settings(context *self, amsa_run *run, amsa_error *error) {
  static const char *const unused[] = {
      "method", "sampler", "steps", "start", "stop", "output", "metrics.exploitability"};
  amsa_input saved = {0};
  int code =
      amsa_input_open_saved(&saved, self->result.header.config, self->source, &self->input, error);
  code = amsa_comm_agree(&run->world, code, error);
  for (size_t i = 0; !code && i < sizeof unused / sizeof *unused; i++)
    amsa_config_remove(saved.base, unused[i]);
  if (!code) code = amsa_run_resolve_as_found(run, &saved, self->source, self->trial, error);
  amsa_input_close(&saved);
  return code;
}

static int open_result(context *self, amsa_run *run, amsa_error *error) {
  AMSA_TRY(amsa_result_open(&self->result, &run->world, self->source, error));
  if (amsa_result_has(&self->result, "/solution/choice"))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: its game has a continuous choice, and simulate plays only actions",
                     self->source);
  self->is_match = amsa_result_has(&self->result, "/solution/policy1") &&
                   amsa_result_has(&self->result, "/solution/return");
  if (!self->is_match && (!amsa_result_has(&self->result, "/solution/policy") ||
                          !amsa_result_has(&self->result, "/solution/mean_field")))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: it is no result of the mfg system, so it has no population to simulate, "
                     "nor of the markov_game system",
                     self->source);
  int64_t trials = self->result.header.trials;
  if (self->trial >= trials || (self->trial < 0 && self->trial != AMSA_UNSET))
    return amsa_fail(error, AMSA_BAD_INPUT, "--trial: the trials of %s are 0 to %" PRId64,
                     self->source, trials - 1);
  if (self->trial == AMSA_UNSET && trials > 1)
    amsa_note(error, "%s has %" PRId64 " trials; this is trial 0, and --trial picks another",
              self->source, trials);
  if (self->trial == AMSA_UNSET) self->trial = 0;
  AMSA_TRY(amsa_result_verify(&self->result, "/solution/", error));
  return open_settings(self, run, error);
}

static int claim(const context *self, amsa_run *run, amsa_error *error) {
  const amsa_comm *world = &run->world;
  if (amsa_comm_any(world, world->rank == 0 && !amsa_is_replaceable(self->output, NULL)))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "--output: %s exists and is no earlier simulation as amsa saved it; choose "
                     "another file",
                     self->output);
  bool exists = false;
  AMSA_TRY(amsa_run_claim(run, self->output, true, &exists, error));
  run->output.sealed = true;
  return AMSA_OK;
}

static int check_memory(const context *self, const amsa_run *run, amsa_error *error) {
  const amsa_game_instance *game = &run->settings.game;
  double whole =
      amsa_model_bytes(game, 1, AMSA_TO_PLAY) + (self->is_match ? 0 : amsa_limit_bytes(game));
  double played = (self->is_match ? amsa_match_bytes : amsa_simulation_bytes)(
      &self->settings, &game->info, &run->world);
  return amsa_memory_require(&run->world, whole + played, "the simulation",
                             played > whole
                                 ? "use fewer players, trajectories or episodes"
                                 : "every rank holds the whole game, so use fewer ranks on a node",
                             error);
}

/* The game's keys and the budget of passes override the result's; the rest are the simulation's. */
static int sort_keys(context *self, const amsa_input *given, amsa_error *error) {
  if (!self->config) return amsa_fail(error, AMSA_FAILED, "out of memory");
  AMSA_TRY(amsa_input_open(&self->input, error));
  self->input.game = given->game;
  AMSA_TRY(amsa_input_combine(given, self->input.overrides, error));
  AMSA_TRY(amsa_input_combine(given, self->config, error));
  amsa_config_remove(self->config, "game");
  amsa_config_remove(self->config, "metrics");
  for (int i = 0; i < amsa_config_count(self->config); i++)
    amsa_config_remove(self->input.overrides, amsa_config_key(self->config, i));
  AMSA_TRY(amsa_config_bind(self->config, "", amsa_simulation_options(), &self->settings, error));
  return amsa_config_check_unused(self->config, error);
}

/* Local. Without a model the learner's estimate stands for the mean field. */
static int find_limit(context *self, const amsa_settings *settings, amsa_error *error) {
  amsa_model *model = &self->model;
  amsa_limit *limit = &self->limit;
  AMSA_TRY(amsa_model_open(model, &settings->game, amsa_comm_alone(), AMSA_TO_PLAY, error));
  AMSA_TRY(amsa_vet_game(model, settings, error));
  AMSA_TRY(amsa_limit_open(limit, model, &self->arena, error));
  amsa_array policy = amsa_model_tables(model, "policy", limit->policy);
  amsa_array density = amsa_model_vectors(model, "mean_field", limit->flow.density);
  AMSA_TRY(amsa_import_array(self->source, self->trial, &policy, NULL, error));
  if (amsa_policy_check(model, limit->policy, error))
    return amsa_error_place(error, "%s", self->source);
  if (model->simulator)
    AMSA_TRY(amsa_import_array(self->source, self->trial, &density, NULL, error));
  return amsa_limit_complete(limit, settings->passes, error);
}

static int play_crowd(context *self, amsa_run *run, amsa_error *error) {
  AMSA_TRY(amsa_comm_agree(&run->world, find_limit(self, &run->settings, error), error));
  return amsa_simulate(&self->simulation, &self->settings, &self->limit, &run->world, &self->arena,
                       error);
}

/* Local. */
static int read_players(context *self, amsa_run *run, double **policies, amsa_error *error) {
  amsa_model *model = &self->model;
  const amsa_game_info *info = &run->settings.game.info;
  AMSA_TRY(amsa_model_open(model, &run->settings.game, amsa_comm_alone(), AMSA_TO_PLAY, error));
  AMSA_TRY(amsa_vet_game(model, &run->settings, error));
  for (int i = 0; i < info->players; i++) {
    amsa_model view = amsa_player_view(model, i, &self->arena);
    policies[i] = AMSA_NEW(&self->arena, double, view.layers *view.table);
    AMSA_TRY(amsa_arena_check(&self->arena, error));
    amsa_player_name name = amsa_name_for_player(info, "policy", i);
    amsa_array policy = amsa_model_tables(&view, name.text, policies[i]);
    AMSA_TRY(amsa_import_array(self->source, self->trial, &policy, NULL, error));
    if (amsa_policy_check(&view, policies[i], error))
      return amsa_error_place(error, "%s: %s", self->source, name.text);
  }
  if (amsa_result_find(&self->result, "/solution/return")->shape[1] != info->players)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it has more players than the game", self->source);
  self->values = AMSA_NEW(&run->arena, double, info->players);
  AMSA_TRY(amsa_arena_check(&run->arena, error));
  return amsa_result_numbers(&self->result, "/solution/return", self->trial * info->players,
                             info->players, self->values, error);
}

static int play_match(context *self, amsa_run *run, amsa_error *error) {
  double *policies[AMSA_MAX_PLAYERS];
  self->limit = (amsa_limit){.earned = NAN, .exploitability = NAN, .settled_gap = NAN};
  AMSA_TRY(amsa_comm_agree(&run->world, read_players(self, run, policies, error), error));
  return amsa_match_play(&self->simulation, &self->settings, &self->model, policies, &run->world,
                         &self->arena, error);
}

static int save(const context *self, const amsa_run *run, amsa_error *error) {
  const amsa_simulation_settings *settings = &self->settings;
  char source[AMSA_PATH_TEXT];
  amsa_relative_path(self->source, run->output.path, source);
  const amsa_attribute attributes[] = {{"format", "amsa simulation", 0},
                                       {"format_version", NULL, 2},
                                       {"amsa_version", AMSA_VERSION, 0},
                                       {"result", source, 0},
                                       {"trial", NULL, (double)self->trial},
                                       {"players", NULL, (double)settings->players},
                                       {"config", amsa_config_resolved(self->config, NULL), 0},
                                       {"limit_return", NULL, self->limit.earned},
                                       {"exploitability", NULL, self->limit.exploitability},
                                       {"settled_gap", NULL, self->limit.settled_gap},
                                       {0}};
  return amsa_array_file_write(&run->output, attributes, &self->simulation.record,
                               &run->settings.game, error);
}

static int summarize(const context *self, amsa_run *run, amsa_error *error) {
  int populations = self->simulation.populations;
  amsa_measures *each = AMSA_NEW(&run->arena, amsa_measures, populations);
  AMSA_TRY(amsa_comm_agree(&run->world, amsa_arena_check(&run->arena, error), error));
  run->simulation =
      (amsa_simulation_summary){.size = sizeof run->simulation,
                                .players = self->settings.players,
                                .episodes = self->settings.episodes,
                                .steps = self->settings.steps,
                                .all = amsa_simulation_measures(&self->simulation, -1),
                                .populations = populations,
                                .population = each,
                                .limit_return = self->limit.earned,
                                .exploitability = self->limit.exploitability,
                                .settled_gap = self->limit.settled_gap,
                                .values = self->values};
  for (int p = 0; p < populations; p++) {
    each[p] = amsa_simulation_measures(&self->simulation, p);
    each[p].label =
        amsa_run_label(run, self->is_match ? AMSA_AXIS_PLAYER : AMSA_AXIS_POPULATION, p);
  }
  amsa_run_pass_note(run, error);
  if (self->limit.missing) amsa_note(error, "the gain is not available: %s", self->limit.missing);
  return AMSA_OK;
}

static int simulate(context *self, amsa_run *run, amsa_error *error) {
  const amsa_comm *world = &run->world;
  AMSA_TRY(amsa_comm_agree(world, sort_keys(self, &run->input, error), error));
  AMSA_TRY(open_result(self, run, error));
  const amsa_game_info *info = &run->settings.game.info;
  if (self->is_match != (info->kind == AMSA_MARKOV_GAME))
    return amsa_fail(error, AMSA_BAD_INPUT, "game: it is of another kind than that of %s",
                     self->source);
  AMSA_TRY((self->is_match ? amsa_match_resolve : amsa_simulation_resolve)(&self->settings, info,
                                                                           self->output, error));
  AMSA_TRY(amsa_run_notice_changed_game(run, &self->result, error));
  if (self->output) AMSA_TRY(claim(self, run, error));
  AMSA_TRY(check_memory(self, run, error));
  amsa_run_pass_note(run, error);
  AMSA_TRY(self->is_match ? play_match(self, run, error) : play_crowd(self, run, error));
  int code = self->output && world->rank == 0 ? save(self, run, error) : AMSA_OK;
  AMSA_TRY(amsa_comm_agree(world, code, error));
  return summarize(self, run, error);
}

int amsa_run_simulate(amsa_run *run, const char *result, int64_t trial, const char *output,
                      const amsa_simulation_summary **summary, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  context self = {
      .source = result, .output = output, .trial = trial, .config = amsa_config_create()};
  amsa_run_clear(run);
  int code = simulate(&self, run, error);
  *summary = code ? NULL : &run->simulation;
  amsa_output_release(&run->output);
  amsa_model_close(&self.model);
  amsa_result_close(&self.result);
  amsa_input_close(&self.input);
  amsa_config_destroy(self.config);
  amsa_arena_release(&self.arena);
  return code;
}
