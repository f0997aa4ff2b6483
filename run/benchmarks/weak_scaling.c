/* Times iterations of the numerical core, with a fixed share of the work for each rank. It needs
 * MPI alone, so it runs on a cluster or under SimGrid (simulated_cluster.py).
 *
 * Usage: weak_scaling agents|exact together|apart [RANKS]
 * `apart` gives each rank a problem of its own. With RANKS, blocks of the grid are as thin as on so
 * many ranks. Prints the seconds of the set-up and of an iteration.
 */
#include "solver/trial.h"
#include "systems/mfg/learner.h"
#include "systems/systems.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AGENTS_A_RANK = 1 << 18, SIDE_A_RANK = 100, ROUNDS = 5, ITERATIONS = 4, AGE = 1000 };

extern const amsa_game amsa_game_random_mfg, amsa_game_grid_crowd;

static void set_integer(amsa_game_instance *game, const char *name, int64_t value) {
  for (const amsa_option *option = game->calls.options; option->name; option++)
    if (strcmp(option->name, name) == 0)
      memcpy((char *)game->data + option->offset, &value, sizeof value);
}

static int open_game(amsa_game_instance *game, bool agents, int ranks, int thin_as,
                     amsa_arena *arena, amsa_error *error) {
  *game = (amsa_game_instance){.calls = agents ? amsa_game_random_mfg : amsa_game_grid_crowd,
                               .terms = {.criterion = -1, .discount = NAN, .horizon = AMSA_UNSET}};
  game->data = amsa_arena_take(arena, 1, game->calls.data_size);
  AMSA_TRY(amsa_arena_check(arena, error));
  double side = SIDE_A_RANK * sqrt(thin_as);
  set_integer(game, agents ? "states" : "width", agents ? 30 : llround(side * ranks / thin_as));
  set_integer(game, agents ? "actions" : "height", agents ? 10 : llround(side));
  return amsa_game_open(game, error);
}

static double time_of_slowest(double since) {
  double seconds = MPI_Wtime() - since;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static int time_iterations(amsa_trial *trial, double *best, amsa_error *error) {
  *best = INFINITY;
  for (int round = 0; round <= ROUNDS; round++) {
    bool diverged = false;
    MPI_Barrier(MPI_COMM_WORLD);
    double since = MPI_Wtime();
    AMSA_TRY(amsa_trial_advance(trial, trial->iteration + ITERATIONS, &diverged, error));
    if (diverged) return amsa_fail(error, AMSA_FAILED, "the run diverged");
    double seconds = time_of_slowest(since) / ITERATIONS;
    if (round > 0) *best = fmin(*best, seconds);
  }
  return AMSA_OK;
}

typedef struct {
  amsa_arena arena;
  amsa_game_instance game;
  amsa_mfg_options options;
  amsa_problem problem;
  amsa_model model;
  amsa_trial trial;
} benchmark;

static int set_up(benchmark *self, const char *kind, const amsa_comm *comm, int thin_as,
                  amsa_error *error) {
  bool agents = strcmp(kind, "agents") == 0;
  const amsa_schedule automatic = {NAN, NAN, NAN, NAN};
  amsa_problem *problem = &self->problem;
  AMSA_TRY(open_game(&self->game, agents, comm->size, thin_as, &self->arena, error));
  *problem =
      (amsa_problem){.system = &amsa_mfg_system,
                     .options = &self->options,
                     .game = &self->game,
                     .sampling = {.type = agents ? &amsa_agents_sampler : &amsa_exact_sampler,
                                  .draws = 1,
                                  .agents = (int64_t)AGENTS_A_RANK * comm->size},
                     .steps = {automatic, automatic, automatic},
                     .estimate = automatic};
  AMSA_TRY(amsa_problem_describe(problem, error));
  AMSA_TRY(amsa_problem_choose_method(problem, "amsa", error));
  AMSA_TRY(amsa_problem_open_model(problem, comm, &self->model, error));
  AMSA_TRY(amsa_trial_open(&self->trial, problem, &self->model, comm, 0, error));
  AMSA_TRY(amsa_trial_start(&self->trial, error));
  amsa_trial_restore(&self->trial);
  /* Step control measures less often as a run goes on. A simulation cannot wait for that. */
  ((amsa_learner *)self->trial.self)->steps.state.seen = AGE;
  return AMSA_OK;
}

static int measure(const char *kind, const amsa_comm *comm, int thin_as, double seconds[2],
                   amsa_error *error) {
  benchmark self = {0};
  double since = MPI_Wtime();
  int code = set_up(&self, kind, comm, thin_as, error);
  seconds[0] = time_of_slowest(since);
  if (!code) code = time_iterations(&self.trial, &seconds[1], error);
  amsa_trial_close(&self.trial);
  amsa_model_close(&self.model);
  amsa_problem_release(&self.problem);
  amsa_game_close(&self.game);
  amsa_arena_release(&self.arena);
  return code;
}

int main(int count, char **words) {
  MPI_Init(&count, &words);
  amsa_comm world;
  amsa_comm_open(&world, MPI_COMM_WORLD);
  amsa_error error = {0};
  double seconds[2] = {0};
  const amsa_comm *comm = count > 2 && strcmp(words[2], "apart") == 0 ? amsa_comm_alone() : &world;
  int thin_as = count > 3 ? (int)strtol(words[3], NULL, 10) : comm->size;
  int code = count > 2 && thin_as > 0
                 ? measure(words[1], comm, thin_as, seconds, &error)
                 : amsa_fail(&error, AMSA_BAD_INPUT,
                             "usage: weak_scaling agents|exact together|apart [RANKS]");
  if (code) {
    fprintf(stderr, "%s\n", error.message);
    MPI_Abort(MPI_COMM_WORLD, code);
  }
  if (world.rank == 0) printf("%g %g\n", seconds[0], seconds[1]);
  amsa_comm_close(&world);
  MPI_Finalize();
  return 0;
}
