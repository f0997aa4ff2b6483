/* A plugin for tests of the run loop: a ring on which a crowd moves, which can be slow, or fail on
 * one rank. Loading it creates the file that AMSA_TEST_MARK names. */
#include <amsa/game.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

enum { NEVER, IN_SETUP, IN_LOAD, IN_REWARD };

typedef struct parameters {
  int64_t states, rank;
  double pause;
  int fail;
} parameters;

static const amsa_option options[] = {
    {"states", AMSA_INTEGER, offsetof(parameters, states), "64", "[2,inf)", "Places on the ring"},
    {"pause", AMSA_REAL, offsetof(parameters, pause), "0", "[0,1)", "Seconds that a reward takes"},
    {"fail", AMSA_CHOICE, offsetof(parameters, fail), "never", "never|setup|load|reward", "Where"},
    {"rank", AMSA_INTEGER, offsetof(parameters, rank), "0", "[0,inf)", "The rank that fails"},
    {0}};

__attribute__((constructor)) static void leave_mark(void) {
  const char *path = getenv("AMSA_TEST_MARK");
  FILE *mark = path ? fopen(path, "w") : NULL;
  if (mark) fclose(mark);
}

static int fails(const parameters *game, int where) {
  const char *rank = getenv("OMPI_COMM_WORLD_RANK");
  return game->fail == where && game->rank == (rank ? strtol(rank, NULL, 10) : 0);
}

static int setup(void *data, amsa_game_info *info, amsa_error *error) {
  const parameters *game = data;
  info->states = game->states;
  info->actions = 3;
  info->successors = 2;
  /* With all declared, no pause is spent on looking for undeclared reads. */
  info->state_reward_sees =
      AMSA_SEES_DENSITY | (info->criterion == AMSA_FINITE ? AMSA_SEES_TIME : 0);
  return fails(game, IN_SETUP) ? amsa_fail(error, AMSA_BAD_INPUT, "no setup here") : AMSA_OK;
}

static int load(void *data, int64_t first, int64_t count, amsa_error *error) {
  (void)first, (void)count;
  return fails(data, IN_LOAD) ? amsa_fail(error, AMSA_FAILED, "no load here") : AMSA_OK;
}

static void state_reward(const void *data, const amsa_field *field, int64_t first, int count,
                         double *reward) {
  static int64_t calls;
  const parameters *game = data;
  if (game->pause > 0) thrd_sleep(&(struct timespec){.tv_nsec = (long)(1e9 * game->pause)}, NULL);
  for (int i = 0; i < count; i++)
    reward[i] = (double)(first + i) / (double)game->states - amsa_log(field->density[i] + 1e-3);
  if (++calls > 200 && fails(game, IN_REWARD)) reward[0] = NAN;
}

static int transition(const void *data, const amsa_field *field, int64_t state, int action,
                      int64_t *next, double *probability) {
  (void)field;
  const parameters *game = data;
  next[0] = state, probability[0] = 0.3;
  next[1] = (state + game->states + action - 1) % game->states, probability[1] = 0.7;
  return 2;
}

AMSA_GAME(awkward) = {
    AMSA_GAME_HEADER,
    .name = "awkward",
    .options = options,
    .data_size = sizeof(parameters),
    .criterion = AMSA_DISCOUNTED,
    .discount = 0.9,
    .setup = setup,
    .load = load,
    .state_reward = state_reward,
    .transition = transition,
};
