/* What may differ between a saved run and the run that goes on with it, and between a run's ranks.
 * A file is known by its digest: it may move, but not change. */
#include "base/error.h"
#include "loaders/game_file.h"
#include "results/import.h"
#include "run/endpoints.h"
#include "run/run.h"
#include "storage/digest.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Fingerprints: a line "KEY=DIGEST" for each file ---- */

/* A plugin's line goes on with this and the interface that it was built for, unless that was 1. */
#define BUILT_FOR " interface "

/* If `quick`, the size of a large file stands for its digest. */
static int digest_file(const char *path, bool quick, char digest[AMSA_DIGEST_SIZE],
                       amsa_error *error) {
  struct stat file;
  if (!quick || stat(path, &file) != 0 || file.st_size <= 1 << 24)
    return amsa_fingerprint(path, digest, error);
  amsa_digest_print((uint64_t)file.st_size, digest);
  return AMSA_OK;
}

/* A game file's digest takes in the files from which it has values. */
static int digest_sources(const amsa_game_instance *game, bool quick, char digest[AMSA_DIGEST_SIZE],
                          amsa_error *error) {
  const char *path = NULL;
  for (int64_t i = 0; (path = amsa_game_file_source(game, i)); i++) {
    uint64_t so_far = amsa_digest_text(0, digest);
    AMSA_TRY(digest_file(path, quick, digest, error));
    amsa_digest_print(amsa_digest_text(so_far, digest), digest);
  }
  return AMSA_OK;
}

/* Of the files that the keys of a section name; NULL if there are none. */
static int fingerprint(amsa_run *run, const char *section, bool quick, const char **list,
                       amsa_error *error) {
  const char *key = NULL, *path = NULL;
  *list = NULL;
  for (int i = 0; (path = amsa_config_file(run->settings.config, i, &key)); i++) {
    if (!amsa_key_is_within(key, section)) continue;
    char digest[AMSA_DIGEST_SIZE], file[PATH_MAX];
    if (amsa_is_endpoint(key)) path = amsa_import_path(path, file, sizeof file);
    AMSA_TRY(digest_file(path, quick, digest, error));
    if (strcmp(key, "game.file") == 0)
      AMSA_TRY(digest_sources(&run->settings.game, quick, digest, error));
    *list = amsa_arena_print(&run->arena, "%s%s%s=%s", *list ? *list : "", *list ? "\n" : "", key,
                             digest);
    if (*list && strcmp(key + strlen(section), ".plugin") == 0)
      *list = amsa_arena_print(&run->arena, "%s" BUILT_FOR "%d", *list, AMSA_INTERFACE);
  }
  return amsa_arena_check(&run->arena, error);
}

int amsa_run_fingerprint(amsa_run *run, amsa_error *error) {
  bool reads = run->world.rank == 0;
  int code = reads ? fingerprint(run, "game", false, &run->game_fingerprint, error) : AMSA_OK;
  if (reads && !code) code = fingerprint(run, "system", false, &run->system_fingerprint, error);
  return amsa_comm_agree(&run->world, code, error);
}

int amsa_run_notice_changed_game(amsa_run *run, const amsa_result *result, amsa_error *error) {
  AMSA_TRY(amsa_run_fingerprint(run, error));
  const char *then = result->header.game_fingerprint, *now = run->game_fingerprint;
  if (!then || !now || strcmp(then, now) == 0) return AMSA_OK;
  amsa_note(error,
            "the game's file has changed since %s was made; its policy is played in the game as it "
            "is now",
            result->file.path);
  return AMSA_OK;
}

/* ---- Between ranks ---- */

/* Paths and times may differ between ranks without harm, so their lines are left out. */
static uint64_t digest_settings(const char *yaml) {
  uint64_t digest = 0;
  for (size_t length = 0; yaml && *yaml; yaml += length + (yaml[length] != 0)) {
    length = strcspn(yaml, "\n");
    const char *colon = memchr(yaml, ':', length);
    bool is_time = colon && colon - yaml >= 7 && strncmp(colon - 7, "seconds", 7) == 0;
    if (!is_time && !memchr(yaml, '/', length))
      digest = amsa_digest_number(digest, amsa_digest_elements(yaml, 1, 0, (int64_t)length));
  }
  return digest;
}

/* Collective. The first rank whose digest is not rank 0's, or 0. */
static int first_to_differ(const amsa_comm *world, uint64_t digest) {
  uint64_t first = digest;
  MPI_Bcast(&first, 1, MPI_UINT64_T, 0, world->mpi);
  int rank = digest == first ? world->size : world->rank;
  MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, world->mpi);
  return rank % world->size;
}

int amsa_run_check_alike(amsa_run *run, amsa_error *error) {
  static const char *const sections[] = {"game", "system"};
  const amsa_comm *world = &run->world;
  if (world->size == 1) return AMSA_OK;
  for (int i = 0; i < 2; i++) {
    const char *files = NULL;
    AMSA_TRY(amsa_comm_agree(world, fingerprint(run, sections[i], true, &files, error), error));
    int rank = first_to_differ(world, amsa_digest_text(0, files));
    if (rank)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "%s: its files differ between ranks 0 and %d; give every rank the same copy",
                       sections[i], rank);
  }
  int rank =
      first_to_differ(world, digest_settings(amsa_config_resolved(run->settings.config, NULL)));
  if (!rank) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "settings: they differ between ranks 0 and %d; give every rank the same", rank);
}

/* ---- Between launches ---- */

/* The digest that a list has for a key, or NULL. */
static const char *digest_in(const char *list, const char *key) {
  size_t length = strlen(key);
  for (const char *line = list; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL)
    if (strncasecmp(line, key, length) == 0 && line[length] == '=') return line + length + 1;
  return NULL;
}

typedef struct comparison {
  const amsa_run *run;
  const amsa_result_header *header;
  const char *path;
  amsa_config *before, *after;
  bool ending_changed;
} comparison;

static long interface_after(const char *digest) {
  const char *rest = digest + strcspn(digest, " \n");
  return *rest == ' ' ? strtol(rest + strlen(BUILT_FOR), NULL, 10) : 1;
}

static int compare_file(const comparison *self, const char *key, const char *saved,
                        const char *found, amsa_error *error) {
  const char *now = amsa_setting_text(self->after, key);
  if (interface_after(saved) != interface_after(found)) {
    amsa_note(error,
              "%s was rebuilt for this amsa since %s was made, so it is taken on trust that its "
              "source is the same",
              now, self->path);
    return AMSA_OK;
  }
  char alone[AMSA_DIGEST_SIZE]; /* format 1 left out the files from which a game takes values */
  if (self->header->format == 1 && strcasecmp(key, "game.file") == 0) {
    AMSA_TRY(amsa_fingerprint(self->run->settings.source.file, alone, error));
    found = alone;
  }
  if (strncmp(saved, found, AMSA_DIGEST_SIZE - 1) == 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: %s has changed since %s was made from it; put the original back, or "
                   "begin a new run from this result with start.policy or start.file",
                   key, now, self->path);
}

/* A start has no digest, since it is not read again. Where it was, it may be no more. */
static bool is_same_start(const char *before, const char *after) {
  char then[PATH_MAX], now[PATH_MAX];
  if (!before || !after) return false;
  const char *dataset = before + strlen(amsa_import_path(before, then, sizeof then));
  if (strcmp(dataset, after + strlen(amsa_import_path(after, now, sizeof now))) != 0) return false;
  const char *name = strrchr(then, '/'), *other = strrchr(now, '/');
  return access(then, F_OK) ? name && other && strcmp(name, other) == 0 : amsa_same_file(then, now);
}

static int compare_key(comparison *self, const char *key, amsa_error *error) {
  const char *before = amsa_setting_text(self->before, key);
  const char *after = amsa_setting_text(self->after, key);
  bool game = amsa_key_is_within(key, "game");
  const char *saved =
      digest_in(game ? self->header->game_fingerprint : self->header->system_fingerprint, key);
  const char *found =
      digest_in(game ? self->run->game_fingerprint : self->run->system_fingerprint, key);
  if (saved && found) return compare_file(self, key, saved, found, error);
  if (amsa_key_is_within(key, "start") &&
      is_same_start(amsa_config_path(self->before, key), amsa_config_path(self->after, key)))
    return AMSA_OK;
  if ((before && after && strcmp(before, after) == 0) || amsa_key_is_within(key, "output") ||
      amsa_key_is_within(key, "stop.seconds"))
    return AMSA_OK;
  self->ending_changed = true;
  if (amsa_key_is_within(key, "stop") || amsa_key_is_within(key, "metrics")) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: it cannot change on resume (it is %.80s in %s, and %.80s now); begin a new "
                   "run from this result with start.policy or start.file",
                   key, before ? before : "not set", self->path, after ? after : "not set");
}

/* The keys that the user gave come first, so that the message names a cause and not its effects. */
static int compare(comparison *self, const amsa_input *given, amsa_error *error) {
  const char *resolved = amsa_config_resolved(self->run->settings.config, NULL);
  if (!self->before || !self->after || !resolved)
    return amsa_fail(error, AMSA_FAILED, "out of memory");
  AMSA_TRY(amsa_config_read_saved(self->before, self->header->config, self->path, error));
  AMSA_TRY(amsa_config_read_text(self->after, resolved, "settings", ".", error));
  const amsa_config *lists[] = {given->overrides, given->base, self->after, self->before};
  for (int list = 0; list < 4; list++)
    for (int i = 0; i < amsa_config_count(lists[list]); i++) {
      const char *key = amsa_config_key(lists[list], i);
      if (amsa_setting_text(self->before, key) || amsa_setting_text(self->after, key))
        AMSA_TRY(compare_key(self, key, error));
    }
  return AMSA_OK;
}

int amsa_run_compare(amsa_run *run, const amsa_result *result, const char *path,
                     bool *ending_changed, amsa_error *error) {
  comparison self = {run, &result->header, path, amsa_config_create(), amsa_config_create(), false};
  int code = run->world.rank == 0 ? compare(&self, &run->input, error) : AMSA_OK;
  amsa_config_destroy(self.before);
  amsa_config_destroy(self.after);
  *ending_changed = amsa_comm_any(&run->world, self.ending_changed);
  return amsa_comm_agree(&run->world, code, error);
}
