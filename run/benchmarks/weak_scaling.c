/* Times iterations of the numerical core, with a fixed share of the work for each rank. It needs
 * MPI alone, so it runs on a cluster or under SimGrid (simulated_cluster.py).
 *
 * Usage: weak_scaling agents|METHOD SHARE ROUNDS [RANKS]
 * A rank has SHARE agents of random_mfg, or states of a square grid_crowd that METHOD solves. With
 * RANKS, the grid's lines are as long as on so many ranks. Prints the seconds of an iteration in
 * the best round, and its passes over the model: for the ranks together, and then for independent
 * ones.
 */
#include "solver/trial.h"
#include "systems/systems.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of a round. A run's first iterations make the most reductions: step control measures in each. */
enum { UNTIMED = 2, TIMED = 2 };

extern const amsa_game amsa_game_random_mfg, amsa_game_grid_crowd;

typedef struct {
  const char *method;
  bool agents;
  int64_t share, long_as;
  const amsa_comm *comm;
  int label; /* of its rounds, for a profiler */
  double seconds, passes;
} contestant;

/* Every round begins the same trial anew, and so computes the same. */
typedef struct {
  amsa_arena arena;
  amsa_game_instance game;
  amsa_problem problem;
  amsa_model model;
  amsa_trial trial;
} round_of_work;

static void set_integer(amsa_game_instance *game, const char *name, int64_t value) {
  for (const amsa_option *option = game->calls.options; option->name; option++)
    if (strcmp(option->name, name) == 0)
      memcpy((char *)game->data + option->offset, &value, sizeof value);
}

static int open_game(const contestant *who, round_of_work *self, amsa_error *error) {
  amsa_game_instance *game = &self->game;
  bool agents = who->agents;
  *game = (amsa_game_instance){.calls = agents ? amsa_game_random_mfg : amsa_game_grid_crowd,
                               .terms = {.criterion = -1, .discount = NAN, .horizon = AMSA_UNSET}};
  game->data = amsa_arena_take(&self->arena, 1, game->calls.data_size);
  AMSA_TRY(amsa_arena_check(&self->arena, error));
  double side = sqrt((double)(who->share * who->long_as));
  set_integer(game, agents ? "states" : "width",
              agents ? 30 : llround(side * who->comm->size / (double)who->long_as));
  set_integer(game, agents ? "actions" : "height", agents ? 10 : llround(side));
  return amsa_game_open(game, error);
}

static int set_up(const contestant *who, round_of_work *self, amsa_error *error) {
  const amsa_schedule automatic = {NAN, NAN, NAN, NAN};
  amsa_problem *problem = &self->problem;
  void *options = amsa_arena_take(&self->arena, 1, amsa_mfg_system.options_size);
  AMSA_TRY(open_game(who, self, error));
  *problem =
      (amsa_problem){.system = &amsa_mfg_system,
                     .options = options,
                     .game = &self->game,
                     .sampling = {.type = who->agents ? &amsa_agents_sampler : &amsa_exact_sampler,
                                  .draws = 1,
                                  .agents = who->share * who->comm->size},
                     .steps = {automatic, automatic, automatic},
                     .estimate = automatic};
  AMSA_TRY(amsa_problem_describe(problem, error));
  AMSA_TRY(amsa_problem_choose_method(problem, who->agents ? "amsa" : who->method, error));
  AMSA_TRY(amsa_problem_open_model(problem, who->comm, &self->model, error));
  AMSA_TRY(amsa_trial_open(&self->trial, problem, &self->model, who->comm, 0, error));
  AMSA_TRY(amsa_trial_start(&self->trial, error));
  amsa_trial_restore(&self->trial);
  return AMSA_OK;
}

static int advance(amsa_trial *trial, int64_t iterations, amsa_error *error) {
  bool diverged = false;
  AMSA_TRY(amsa_trial_advance(trial, trial->iteration + iterations, &diverged, error));
  return diverged ? amsa_fail(error, AMSA_FAILED, "the run diverged") : AMSA_OK;
}

static int time_iterations(contestant *who, round_of_work *self, amsa_error *error) {
  AMSA_TRY(advance(&self->trial, UNTIMED, error));
  int64_t passes = self->model.passes;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Pcontrol(who->label);
  double since = MPI_Wtime();
  AMSA_TRY(advance(&self->trial, TIMED, error));
  double seconds = (MPI_Wtime() - since) / TIMED;
  MPI_Pcontrol(0);
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  who->seconds = fmin(who->seconds, seconds);
  who->passes = (double)(self->model.passes - passes) / TIMED;
  return AMSA_OK;
}

static int take_turn(contestant *who, amsa_error *error) {
  round_of_work self = {0};
  int code = set_up(who, &self, error);
  if (!code) code = time_iterations(who, &self, error);
  amsa_trial_close(&self.trial);
  amsa_model_close(&self.model);
  amsa_problem_release(&self.problem);
  amsa_game_close(&self.game);
  amsa_arena_release(&self.arena);
  return code;
}

static int measure(int count, char **words, const amsa_comm *world, amsa_error *error) {
  int64_t numbers[3] = {0, 0, world->size};
  for (int i = 0; i < 3 && i + 2 < count; i++) numbers[i] = strtoll(words[i + 2], NULL, 10);
  if (numbers[0] <= 0 || numbers[1] <= 0 || numbers[2] <= 0)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "usage: weak_scaling agents|METHOD SHARE ROUNDS [RANKS]");
  contestant together = {.method = words[1],
                         .agents = strcmp(words[1], "agents") == 0,
                         .share = numbers[0],
                         .long_as = numbers[2],
                         .comm = world,
                         .label = 1,
                         .seconds = INFINITY},
             apart = together;
  apart.long_as = 1;
  apart.comm = amsa_comm_alone();
  apart.label = 2;
  /* A machine's pace drifts, so they take turns. */
  for (int64_t round = 0; round < numbers[1]; round++) {
    AMSA_TRY(take_turn(&together, error));
    AMSA_TRY(take_turn(&apart, error));
  }
  if (world->rank == 0)
    printf("%g %g %g %g\n", together.seconds, together.passes, apart.seconds, apart.passes);
  return AMSA_OK;
}

int main(int count, char **words) {
  MPI_Init(&count, &words);
  amsa_comm world;
  amsa_comm_open(&world, MPI_COMM_WORLD);
  amsa_error error = {0};
  int code = measure(count, words, &world, &error);
  if (code) {
    fprintf(stderr, "%s\n", error.message);
    MPI_Abort(MPI_COMM_WORLD, code);
  }
  amsa_comm_close(&world);
  MPI_Finalize();
  return 0;
}
