/* Digests of a run's inputs: to tell later that a file has changed, and now that the ranks differ.
 */
#include "loaders/game_file.h"
#include "run/run.h"
#include "storage/digest.h"

#include <sys/stat.h>

/* No larger file is read in full by every rank. */
#define MOST_BYTES_TO_COMPARE (1 << 24)

typedef struct listing {
  const char *game, *system; /* a line "KEY=DIGEST" for each file */
  bool quick;                /* the size of a large file stands for its digest */
  amsa_arena *arena;
  const amsa_game_instance *instance;
} listing;

static int digest_file(const listing *self, const char *path, char digest[AMSA_DIGEST_SIZE],
                       amsa_error *error) {
  struct stat file;
  if (!self->quick || stat(path, &file) != 0 || file.st_size <= MOST_BYTES_TO_COMPARE)
    return amsa_fingerprint(path, digest, error);
  amsa_digest_print((uint64_t)file.st_size, digest);
  return AMSA_OK;
}

/* A game file's digest takes in the files from which it has values. */
static int digest_sources(const listing *self, char digest[AMSA_DIGEST_SIZE], amsa_error *error) {
  const char *path = NULL;
  for (int64_t i = 0; (path = amsa_game_file_source(self->instance, i)); i++) {
    uint64_t so_far = amsa_digest_text(0, digest);
    AMSA_TRY(digest_file(self, path, digest, error));
    amsa_digest_print(amsa_digest_text(so_far, digest), digest);
  }
  return AMSA_OK;
}

/* Lists the files that a table of options names. */
static int list_files(listing *self, const char *section, const amsa_option *options,
                      const void *data, amsa_error *error) {
  const char **list = strcmp(section, "game.") == 0 ? &self->game : &self->system;
  for (; options && options->name; options++) {
    if (options->type != AMSA_PATH) continue;
    const char *path = *(const char *const *)((const char *)data + options->offset);
    const char *key = amsa_arena_print(self->arena, "%s%s=", section, options->name);
    if (!path || !key || (*list && strstr(*list, key))) continue;
    char digest[AMSA_DIGEST_SIZE];
    AMSA_TRY(digest_file(self, path, digest, error));
    if (strcmp(key, "game.file=") == 0) AMSA_TRY(digest_sources(self, digest, error));
    *list = amsa_arena_print(self->arena, "%s%s%s%s", *list ? *list : "", *list ? "\n" : "", key,
                             digest);
  }
  return amsa_arena_check(self->arena, error);
}

static int list_all_files(listing *self, const amsa_settings *settings, amsa_error *error) {
  const amsa_problem *problem = &settings->problem;
  self->instance = &settings->game;
  AMSA_TRY(list_files(self, "game.", amsa_game_source_options, &settings->source, error));
  AMSA_TRY(list_files(self, "game.", settings->game.calls.options, settings->game.data, error));
  AMSA_TRY(list_files(self, "", amsa_system_options, settings, error));
  return list_files(self, "system.", problem->system->options, problem->options, error);
}

int amsa_run_fingerprint(amsa_run *run, amsa_error *error) {
  listing files = {.arena = &run->arena};
  int code = run->world.rank == 0 ? list_all_files(&files, &run->settings, error) : AMSA_OK;
  run->game_fingerprint = files.game;
  run->system_fingerprint = files.system;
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
  const amsa_comm *world = &run->world;
  const amsa_settings *settings = &run->settings;
  if (world->size == 1) return AMSA_OK;
  listing files = {.quick = true, .arena = &run->arena};
  AMSA_TRY(amsa_comm_agree(world, list_all_files(&files, settings, error), error));
  int rank =
      first_to_differ(world, amsa_digest_text(amsa_digest_text(0, files.game), files.system));
  if (rank)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: its files differ between ranks 0 and %d; give every rank the same copy",
                     files.game ? "game" : "system", rank);
  rank = first_to_differ(world, digest_settings(amsa_config_resolved(settings->config)));
  if (!rank) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "settings: they differ between ranks 0 and %d; give every rank the same", rank);
}
