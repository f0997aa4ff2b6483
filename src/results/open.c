/* Opening a result, and checking it against its digests. */
#include "results/layout.h"
#include "storage/digest.h"

#include <math.h>
#include <string.h>

static int damaged(const amsa_result *result, const char *what, amsa_error *error) {
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: the file is damaged or was edited: %s not match the digest",
                   result->file.path, what);
}

static int check_format(amsa_result *result, amsa_error *error) {
  const amsa_h5_file *file = &result->file;
  const char *format = "";
  double version = NAN;
  AMSA_TRY(amsa_h5_text(file, "/", "format", &result->arena, &format, error));
  if (strcmp(format, "amsa") != 0)
    return amsa_fail(
        error, AMSA_BAD_INPUT, "%s: %s", file->path,
        amsa_h5_has_attribute(file, "/", "kind")
            ? "this is a game, not a result: solve it with `amsa run game.file=FILE`"
            : "not a result of amsa, or damaged: its attribute format is not \"amsa\"");
  AMSA_TRY(amsa_h5_number(file, "/", "format_version", &version, error));
  for (int *known = &result->header.format; ++*known <= AMSA_FORMAT_VERSION;)
    if (version == *known) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: format_version is %g, but amsa " AMSA_VERSION " reads versions 1 to %d%s",
                   file->path, version, AMSA_FORMAT_VERSION,
                   version > AMSA_FORMAT_VERSION ? "; use a newer amsa" : "");
}

/* One past the last if there is none. */
static amsa_status status_named(const char *name) {
  amsa_status status = AMSA_CONVERGED;
  while (status <= AMSA_RUNNING && strncmp(name, amsa_status_name(status), AMSA_STATUS_SIZE) != 0)
    status++;
  return status;
}

static int read_header(amsa_result *result, const char **digest, amsa_error *error) {
  amsa_result_header *header = &result->header;
  const char *status = "";
  const struct {
    const char *name, **text;
  } texts[] = {{"status", &status},
               {"digest", digest},
               {"reason", &header->reason},
               {"config", &header->config},
               {"method", &header->method},
               {"amsa_version", &header->version},
               {"metrics_missing", &header->missing},
               {"game_fingerprint", &header->game_fingerprint},
               {"system_fingerprint", &header->system_fingerprint}};
  header->config = header->version = "";
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    AMSA_TRY(amsa_h5_text(&result->file, "/", texts[i].name, &result->arena, texts[i].text, error));
  double iteration = -1, estimated = 0;
  AMSA_TRY(amsa_h5_number(&result->file, "/", "iteration", &iteration, error));
  AMSA_TRY(amsa_h5_number(&result->file, "/", "estimated", &estimated, error));
  AMSA_TRY(amsa_h5_number(&result->file, "/", "seconds", &header->seconds, error));
  header->iteration = fabs(iteration) < 0x1p62 ? (int64_t)iteration : -1;
  header->estimated = estimated != 0;
  header->status = status_named(status);
  if (header->format < 2) header->reason = NULL; /* such an attribute is a user's own */
  return AMSA_OK;
}

/* Takes in a dataset that has a digest. Any other is a user's, or damage that the sum shows. */
static int enter(amsa_result *result, const char *path, uint64_t *sum, amsa_error *error) {
  const char *values = NULL;
  AMSA_TRY(amsa_h5_text(&result->file, path, "digest", &result->arena, &values, error));
  if (!values) return AMSA_OK;
  amsa_h5_dataset dataset;
  AMSA_TRY(amsa_h5_dataset_open(&dataset, &result->file, path, error));
  amsa_h5_dataset_close(&dataset);
  *sum += amsa_digest_dataset(path, &dataset, values);
  if (strcmp(path, "/trials/status") == 0) result->header.trials = dataset.count;
  if (strcmp(path, "/state/lasting_points") == 0) result->resumable = true;
  result->datasets =
      amsa_arena_grow(&result->arena, result->datasets, result->count + 1, sizeof path);
  if (result->datasets) result->datasets[result->count++] = path;
  return amsa_arena_check(&result->arena, error);
}

static int open_here(amsa_result *result, const char *path, amsa_error *error) {
  amsa_arena *arena = &result->arena;
  path = amsa_arena_print(arena, "%s", path);
  AMSA_TRY(amsa_arena_check(arena, error));
  AMSA_TRY(amsa_h5_open(&result->file, path, error));
  AMSA_TRY(check_format(result, error));
  const char *saved = "";
  AMSA_TRY(read_header(result, &saved, error));
  uint64_t sum = 0;
  for (int group = 0; group < AMSA_GROUPS; group++) {
    const char **names = NULL, *top = amsa_group_names[group];
    if (amsa_h5_kind(&result->file, top) != H5I_GROUP) continue;
    AMSA_TRY(amsa_h5_list_below(&result->file, top, arena, &names, error));
    for (; *names; names++) {
      const char *name = amsa_arena_print(arena, "/%s/%s", top, *names);
      AMSA_TRY(name ? enter(result, name, &sum, error) : amsa_arena_check(arena, error));
    }
  }
  char digest[AMSA_DIGEST_SIZE];
  result->digest = amsa_digest_result(&result->header, sum);
  if (strcmp(amsa_digest_print(result->digest, digest), saved) == 0) return AMSA_OK;
  return damaged(result, "its attributes or its list of datasets do", error);
}

int amsa_result_open(amsa_result *result, const amsa_comm *world, const char *path,
                     amsa_error *error) {
  *result = (amsa_result){.world = world};
  AMSA_TRY(amsa_comm_agree(world, open_here(result, path, error), error));
  uint64_t first = result->digest;
  if (world->size > 1) MPI_Bcast(&first, 1, MPI_UINT64_T, 0, world->mpi);
  if (!amsa_comm_any(world, first != result->digest)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: the ranks see different files: a run is writing it, or it is not shared",
                   path);
}

void amsa_result_close(amsa_result *result) {
  amsa_h5_close(&result->file);
  amsa_arena_release(&result->arena);
  *result = (amsa_result){0};
}

bool amsa_result_has(const amsa_result *result, const char *path) {
  for (int i = 0; i < result->count; i++)
    if (strcmp(result->datasets[i], path) == 0) return true;
  return false;
}

enum { SLAB = 1 << 21 };

/* The ranks take the slabs of all datasets in turn; `turn` counts them. */
static int digest_share(const amsa_result *result, const char *path, void *buffer, int64_t *turn,
                        uint64_t *digest, amsa_error *error) {
  amsa_h5_dataset dataset;
  AMSA_TRY(amsa_h5_dataset_open(&dataset, &result->file, path, error));
  hid_t stored = H5Dget_type(dataset.id), type = H5Tget_native_type(stored, H5T_DIR_ASCEND);
  size_t size = H5Tget_size(type);
  int64_t most = size ? (int64_t)(SLAB / size) : 0;
  int code = most ? AMSA_OK : damaged(result, "the type of a dataset does", error);
  for (int64_t first = 0; !code && first < dataset.count; first += most) {
    if ((*turn)++ % result->world->size != result->world->rank) continue;
    int64_t count = dataset.count - first < most ? dataset.count - first : most;
    code = amsa_h5_read(&dataset, type, first, count, buffer, error);
    *digest += amsa_digest_elements(buffer, size, first, count);
  }
  H5Tclose(type);
  H5Tclose(stored);
  amsa_h5_dataset_close(&dataset);
  return code;
}

static int compare(const amsa_result *result, const char *path, uint64_t found, amsa_arena *arena,
                   amsa_error *error) {
  const char *saved = "";
  char digest[AMSA_DIGEST_SIZE];
  AMSA_TRY(amsa_h5_text(&result->file, path, "digest", arena, &saved, error));
  if (strcmp(saved, amsa_digest_print(found, digest)) == 0) return AMSA_OK;
  const char *what = amsa_arena_print(arena, "the values of %s do", path);
  return damaged(result, what ? what : path, error);
}

int amsa_result_verify(const amsa_result *result, const char *prefix, amsa_error *error) {
  const amsa_comm *world = result->world;
  amsa_arena arena = {0};
  void *buffer = AMSA_NEW(&arena, char, SLAB);
  uint64_t *digests = AMSA_NEW(&arena, uint64_t, result->count);
  int code = amsa_arena_check(&arena, error);
  int64_t turn = 0;
  for (int i = 0; !code && i < result->count; i++)
    if (strncmp(result->datasets[i], prefix, strlen(prefix)) == 0)
      code = digest_share(result, result->datasets[i], buffer, &turn, &digests[i], error);
  code = amsa_comm_agree(world, code, error);
  if (!code && world->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, digests, result->count, MPI_UINT64_T, MPI_SUM, world->mpi);
  for (int i = 0; !code && world->rank == 0 && i < result->count; i++)
    if (strncmp(result->datasets[i], prefix, strlen(prefix)) == 0)
      code = compare(result, result->datasets[i], digests[i], &arena, error);
  amsa_arena_release(&arena);
  return amsa_comm_agree(world, code, error);
}

int amsa_result_read(const amsa_result *result, const char *path, hid_t type, int64_t first,
                     int64_t count, void *to, amsa_error *error) {
  amsa_h5_dataset dataset;
  AMSA_TRY(amsa_h5_dataset_open(&dataset, &result->file, path, error));
  int code = amsa_h5_read(&dataset, type, first, count, to, error);
  amsa_h5_dataset_close(&dataset);
  return code;
}

int amsa_result_statuses(const amsa_result *result, amsa_arena *arena, amsa_status **statuses,
                         amsa_error *error) {
  int64_t trials = result->header.trials;
  char *names = amsa_arena_take(arena, trials, AMSA_STATUS_SIZE);
  *statuses = AMSA_NEW(arena, amsa_status, trials);
  AMSA_TRY(amsa_arena_check(arena, error));
  hid_t type = amsa_h5_string_type(AMSA_STATUS_SIZE);
  int code = amsa_result_read(result, "/trials/status", type, 0, trials, names, error);
  H5Tclose(type);
  for (int64_t i = 0; !code && i < trials; i++) {
    (*statuses)[i] = status_named(names + i * AMSA_STATUS_SIZE);
    if ((*statuses)[i] > AMSA_RUNNING) code = damaged(result, "/trials/status does", error);
  }
  return code;
}
