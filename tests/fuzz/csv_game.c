/* Any bytes are a CSV table. It is refused with one line, or else it is a game that conforms. */
#include "loaders/game_file.h"
#include "loaders/tables.h"
#include "model/conformance.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[] = "/tmp/amsa-fuzz-XXXXXX";

static void remove_file(void) { unlink(path); }

static void save(const uint8_t *bytes, size_t size) {
  static int descriptor = -1;
  if (descriptor < 0 && ((descriptor = mkstemp(path)) < 0 || atexit(remove_file))) abort();
  if (ftruncate(descriptor, 0) || pwrite(descriptor, bytes, size, 0) != (ssize_t)size) abort();
}

/* As two ranks would, and then as one. */
static int load(const amsa_game_instance *game, amsa_error *error) {
  int64_t states = game->info.states, half = states / 2;
  AMSA_TRY(game->calls.load(game->data, half, states - half, error));
  AMSA_TRY(game->calls.load(game->data, 0, half, error));
  return game->calls.load(game->data, 0, states, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (size && (bytes[0] == 0x89 || bytes[0] == 'M')) return 0; /* HDF5 has its own parser */
  save(bytes, size);
  amsa_game_tables tables = {.path = path,
                             .congestion = NAN,
                             .floor = NAN,
                             .axes = -1,
                             .numbering = size % 4 ? -1 : AMSA_WITHIN_STATE};
  amsa_game_instance game = {.calls = amsa_game_file,
                             .data = &tables,
                             .terms = {.criterion = -1, .discount = 0.9, .horizon = AMSA_UNSET}};
  amsa_error error = {0};
  amsa_conformance report;
  int code = amsa_game_open(&game, &error);
  if (!code) code = load(&game, &error);
  bool sound = code ? code == AMSA_BAD_INPUT && *error.message && !strchr(error.message, '\n')
                    : amsa_conformance_test(&game, &report, &error) == AMSA_OK;
  if (!sound) {
    fprintf(stderr, "%s\n", error.message);
    abort();
  }
  amsa_game_close(&game);
  return 0;
}
