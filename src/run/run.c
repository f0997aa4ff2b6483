/* The handle and its settings. */
#include "run/run.h"

#include "base/floats.h"
#include "base/text.h"

#include <stdlib.h>

int amsa_agree(MPI_Comm comm, int code, amsa_error *error) {
  amsa_comm ranks = {.mpi = comm};
  MPI_Comm_rank(comm, &ranks.rank);
  MPI_Comm_size(comm, &ranks.size);
  return amsa_comm_agree(&ranks, code, error);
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
  amsa_run *made = calloc(1, sizeof *made);
  int code =
      made ? amsa_input_open(&made->input, error) : amsa_fail(error, AMSA_FAILED, "out of memory");
  code = amsa_agree(comm, code, error);
  if (code || !made) {
    amsa_run_destroy(made);
    return code;
  }
  amsa_comm_open(&made->world, comm);
  made->status = AMSA_RUNNING;
  *run = made;
  return AMSA_OK;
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
  return amsa_run_set_all(run, 1, &assignment, error);
}

int amsa_run_set_all(amsa_run *run, int count, const char *const *assignments, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  int code = AMSA_OK;
  for (int i = 0; i < count && !code; i++)
    code = amsa_config_assign(run->input.overrides, assignments[i], error);
  return amsa_comm_agree(&run->world, code, error);
}

int amsa_run_output_file(amsa_run *run, const char **path, amsa_error *error) {
  AMSA_DEFAULT_FLOATS;
  static const amsa_option options[] = {{.name = "output.file", .type = AMSA_PATH}, {0}};
  const char *named = NULL;
  amsa_config *config = amsa_config_create();
  int code = config ? amsa_input_combine(&run->input, config, error)
                    : amsa_fail(error, AMSA_FAILED, "out of memory");
  if (!code) code = amsa_config_bind(config, "", options, (void *)&named, error);
  *path = named ? amsa_arena_print(&run->arena, "%s", named) : NULL;
  amsa_config_destroy(config);
  return amsa_comm_agree(&run->world, code ? code : amsa_arena_check(&run->arena, error), error);
}

void amsa_run_use_game(amsa_run *run, const amsa_game *game) { run->input.game = game; }

void amsa_run_use_system(amsa_run *run, const struct amsa_system *system) {
  run->input.system = system;
}

void amsa_run_on_progress(amsa_run *run,
                          void (*report)(void *context, const amsa_progress *progress),
                          void *context) {
  run->callbacks.report = report;
  run->callbacks.report_context = context;
}

void amsa_run_on_stop(amsa_run *run, int (*should_stop)(void *context), void *context) {
  run->callbacks.should_stop = should_stop;
  run->callbacks.stop_context = context;
}

void amsa_run_on_note(amsa_run *run, void (*take)(void *context, const char *note), void *context) {
  run->callbacks.take_note = take;
  run->callbacks.note_context = context;
}

void amsa_run_pass_note(const amsa_run *run, amsa_error *error) {
  if (!run->callbacks.take_note || !error->note[0]) return;
  run->callbacks.take_note(run->callbacks.note_context, error->note);
  error->note[0] = 0;
}

const char *amsa_run_label(amsa_run *run, amsa_axis axis, int64_t index) {
  const amsa_game_instance *game = &run->settings.game;
  char text[256] = "";
  if (!game->calls.label || !game->calls.label(game->data, axis, index, text, sizeof text))
    return NULL;
  return amsa_arena_print(&run->arena, "%s", text);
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
                    .callbacks = run->callbacks,
                    .status = AMSA_RUNNING};
}
