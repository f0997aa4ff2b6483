/* Any game with rows, as a simulator that shows none. Compile with -DGAME='"its_source.c"'. */
#include <amsa/game.h>

#ifndef GAME
#define GAME "endemic.c"
#endif

#undef AMSA_GAME
#define AMSA_GAME(name) static const amsa_game with_rows
#include GAME /* NOLINT(bugprone-suspicious-include) */

enum { MOST_SUCCESSORS = 4096 };

static void draw_step(const void *data, const amsa_field *field, int count, const int64_t *state,
                      const int *action, uint64_t *random, int64_t *next) {
  for (int i = 0; i < count; i++) {
    amsa_field own = *field;
    own.density += i, own.densities += i;
    int64_t successor[MOST_SUCCESSORS];
    double chance[MOST_SUCCESSORS], left = amsa_random_uniform(&random[i]);
    int last = with_rows.transition(data, &own, state[i], action[i], successor, chance) - 1, at = 0;
    while (at < last && (left -= chance[at]) >= 0) at++;
    next[i] = successor[at];
  }
}

/* The header declares nothing under this name, so it need not be constant. */
AMSA_API amsa_game amsa_plugin_game;

__attribute__((constructor)) static void hide_rows(void) {
  amsa_plugin_game = with_rows;
  amsa_plugin_game.transition = NULL;
  amsa_plugin_game.step = draw_step;
}
