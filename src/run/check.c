/* All that a run would refuse, without running. */
#include "model/conformance.h"
#include "run/run.h"

#include <limits.h>

/* A run up to this size is also set up here, which tests every row and the files of `start`. */
#define MOST_BYTES_TO_SET_UP 1e9

/* The last communicator has the fewest ranks, and the first the most trials. */
static double bytes_of_fullest_rank(const amsa_settings *settings, int ranks) {
  amsa_share share = amsa_share_of(settings, ranks, 0);
  if (share.ranks > ranks / share.groups) share.ranks = ranks / share.groups;
  return amsa_memory_for_trials(settings, &share);
}

int amsa_run_examine(amsa_run *run, int64_t ranks, amsa_error *error) {
  const amsa_comm *world = &run->world;
  amsa_settings *settings = &run->settings;
  if (ranks == AMSA_UNSET) ranks = world->size;
  if (ranks < 1 || ranks > INT_MAX)
    return amsa_fail(error, AMSA_BAD_INPUT, "the number of ranks must be from 1 to %d", INT_MAX);
  AMSA_TRY(amsa_run_resolve(run, &run->input, error));
  amsa_conformance tested = {0};
  bool tests = world->rank == 0 && settings->problem.game;
  AMSA_TRY(amsa_comm_agree(
      world, tests ? amsa_conformance_test(&settings->game, &tested, error) : AMSA_OK, error));
  MPI_Bcast(&tested.states, 1, MPI_INT64_T, 0, world->mpi);
  amsa_check_summary found = {.size = sizeof found,
                              .states = settings->game.info.states,
                              .tested_states = tested.states,
                              .actions = amsa_game_width(&settings->game.info),
                              .ranks = (int)ranks,
                              .bytes = bytes_of_fullest_rank(settings, (int)ranks)};

  if (settings->game.info.choice) found.actions = 0;

  amsa_error shortage = {0};
  double here = bytes_of_fullest_rank(settings, world->size);
  bool fits = !amsa_memory_check(world, here, settings, &shortage);
  bool sets_up = !amsa_comm_any(world, !fits || here >= MOST_BYTES_TO_SET_UP);
  if (sets_up) AMSA_TRY(amsa_run_resolve(run, &run->input, error)); /* the test loaded the game */
  const char *resolved = amsa_config_resolved(settings->config, NULL);
  found.settings = resolved ? amsa_arena_print(&run->arena, "%s", resolved) : NULL;
  if (amsa_comm_any(world, !found.settings)) return amsa_fail(error, AMSA_FAILED, "out of memory");
  run->check = found;
  if (sets_up) {
    if (settings->trials > world->size) settings->trials = world->size;
    AMSA_TRY(amsa_ensemble_open(&run->ensemble, settings, world, error));
    AMSA_TRY(amsa_comm_agree(world, amsa_ensemble_start(&run->ensemble, settings, error), error));
  }
  amsa_run_pass_note(run, error);
  if (!fits && ranks == world->size) amsa_note(error, "here there is %s", shortage.message);
  amsa_run_pass_note(run, error);
  return AMSA_OK;
}
