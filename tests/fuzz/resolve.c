/* Any text is a config, with or without a sweep, for the real games and systems. It is refused in
 * one line, or else its resolved settings resolve to themselves. */
#include "base/text.h"
#include "run/settings.h"
#include "sweep/grid.h"

#include <stdlib.h>
#include <string.h>

static void demand(bool holds, const char *yaml, const amsa_error *error) {
  if (holds) return;
  fprintf(stderr, "%s\n%s\n", yaml, error->message);
  abort();
}

static void check_refusal(int code, const amsa_error *error) {
  demand(!code || (*error->message && !strchr(error->message, '\n')), "", error);
}

static void check_round_trip(const char *yaml) {
  amsa_input input;
  amsa_settings settings = {0};
  amsa_error error = {0};
  demand(!amsa_input_open(&input, &error) &&
             !amsa_config_read_text(input.base, yaml, "resolved", "/", &error) &&
             !amsa_settings_open(&settings, &input, &error) &&
             strcmp(yaml, amsa_config_resolved(settings.config, NULL)) == 0,
         yaml, &error);
  amsa_settings_close(&settings);
  amsa_input_close(&input);
}

/* The fuzzer is not to open files and libraries that it makes up. */
static bool names_a_file(const amsa_config *config) {
  return amsa_config_has(config, "game.file") || amsa_config_has(config, "game.plugin") ||
         amsa_config_has(config, "game.map") || amsa_config_has(config, "system.plugin");
}

static void check_run(const amsa_input *input) {
  if (names_a_file(input->base) || names_a_file(input->overrides)) return;
  amsa_settings settings;
  amsa_error error = {0};
  int code = amsa_settings_open(&settings, input, &error);
  check_refusal(code, &error);
  if (!code) check_round_trip(amsa_config_resolved(settings.config, NULL));
  amsa_settings_close(&settings);
}

static void check_last_point(const amsa_input *given) {
  amsa_grid grid;
  amsa_input input = {0};
  amsa_error error = {0};
  char text[AMSA_POINT_TEXT];
  int code = amsa_grid_open(&grid, given, &error);
  if (!code) code = amsa_input_open(&input, &error);
  if (!code) code = amsa_grid_input(&grid, grid.points - 1, &input, &error);
  check_refusal(code, &error);
  if (!code) demand(!strchr(amsa_grid_describe(&grid, grid.points - 1, text), '\n'), text, &error);
  if (!code) check_run(&input);
  amsa_input_close(&input);
  amsa_grid_close(&grid);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  amsa_arena arena = {0};
  amsa_error error = {0};
  amsa_input input;
  amsa_text text;
  if (!amsa_input_open(&input, &error) &&
      !amsa_text_decode(&arena, bytes, (int64_t)size, &text, &error) &&
      !amsa_config_read_text(input.base, text.data, "file", "/", &error))
    amsa_grid_is_given(&input) ? check_last_point(&input) : check_run(&input);
  amsa_input_close(&input);
  amsa_arena_release(&arena);
  return 0;
}
