/* The handle and its settings. */
#include "run/run.h"

#include "base/floats.h"
#include "base/text.h"

#include <stdlib.h>

static int create(amsa_run **run, const amsa_comm *world, amsa_error *error) {
  *run = calloc(1, sizeof **run);
  if (!*run) return amsa_fail(error, AMSA_FAILED, "out of memory");
  (*run)->world = *world;
  (*run)->status = AMSA_RUNNING;
  return amsa_input_open(&(*run)->input, error);
}

int amsa_run_create(amsa_run **run, MPI_Comm comm, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  *run = NULL;
  *error = (amsa_error){0};
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (!started || ended || comm == MPI_COMM_NULL)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "amsa_run_create: it needs a communicator, after MPI_Init");
  amsa_comm world;
  amsa_comm_open(&world, comm);
  int code = amsa_comm_agree(&world, create(run, &world, error), error);
  if (!code) return AMSA_OK;
  if (!*run) amsa_comm_close(&world);
  amsa_run_destroy(*run);
  *run = NULL;
  return code;
}

void amsa_run_destroy(amsa_run *run) {
  AMSA_DEFAULT_FLOATS;
  if (!run) return;
  amsa_run_clear(run);
  amsa_input_close(&run->input);
  amsa_comm_close(&run->world);
  free(run);
}

/* Rank 0 reads for all, since a pipe reaches no other, and an editor may save meanwhile. */
static int share_text(const amsa_comm *world, const char *path, amsa_arena *arena, amsa_text *text,
                      amsa_error *error) {
  int code =
      world->rank ? AMSA_OK : amsa_text_read(arena, path, AMSA_MAX_CONFIG_BYTES, text, error);
  AMSA_TRY(amsa_comm_agree(world, code, error));
  MPI_Bcast(&text->length, 1, MPI_INT64_T, 0, world->mpi);
  if (world->rank) text->data = AMSA_NEW(arena, char, text->length + 1);
  AMSA_TRY(amsa_comm_agree(world, amsa_arena_check(arena, error), error));
  MPI_Bcast(text->data, (int)text->length, MPI_CHAR, 0, world->mpi);
  return AMSA_OK;
}

int amsa_run_read_file(amsa_run *run, const char *path, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  amsa_arena arena = {0};
  amsa_text text = {0};
  int code = share_text(&run->world, path, &arena, &text, error);
  if (!code) code = amsa_config_read_file(run->input.base, text.data, path, error);
  if (!code) code = amsa_input_add_file(&run->input, path, error);
  amsa_arena_release(&arena);
  return amsa_comm_agree(&run->world, code, error);
}

int amsa_run_read_text(amsa_run *run, const char *yaml, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  int code = amsa_config_read_text(run->input.base, yaml, "settings", ".", error);
  return amsa_comm_agree(&run->world, code, error);
}

int amsa_run_set(amsa_run *run, const char *assignment, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  int code = amsa_config_assign(run->input.overrides, assignment, error);
  return amsa_comm_agree(&run->world, code, error);
}

void amsa_run_use_game(amsa_run *run, const amsa_game *game) { run->input.game = game; }

void amsa_run_use_system(amsa_run *run, const struct amsa_system *system) {
  run->input.system = system;
}

void amsa_run_on_progress(amsa_run *run,
                          void (*report)(void *context, const amsa_progress *progress),
                          void *context) {
  run->report = report;
  run->report_context = context;
}

void amsa_run_on_stop(amsa_run *run, int (*should_stop)(void *context), void *context) {
  run->stopping.should_stop = should_stop;
  run->stopping.context = context;
}

int amsa_run_resolve(amsa_run *run, const amsa_input *input, amsa_error *error) {
  amsa_run_clear(run);
  run->began = amsa_clock();
  int code = amsa_settings_open(&run->settings, input, error);
  AMSA_TRY(amsa_comm_agree(&run->world, code, error));
  return amsa_run_check_alike(run, error);
}

void amsa_run_clear(amsa_run *run) {
  amsa_ensemble_close(&run->ensemble);
  amsa_settings_close(&run->settings);
  amsa_output_release(&run->output);
  amsa_arena_release(&run->timeline.arena);
  amsa_arena_release(&run->solution_arena);
  amsa_arena_release(&run->arena);
  *run = (amsa_run){.world = run->world,
                    .input = run->input,
                    .stopping = run->stopping,
                    .report = run->report,
                    .report_context = run->report_context,
                    .status = AMSA_RUNNING};
}
