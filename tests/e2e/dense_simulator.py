"""A dense decision process or zero-sum game as a plugin that is only a simulator."""

from string import Template

import numpy as np
from support import build_plugin

SOURCE = Template("""#include <amsa/game.h>
enum { STATES = $states, COLUMNS = $columns };
static const double paid[] = {$reward}, below[] = {$below}, start[] = {$initial}, last[] = {$last};
static int setup(void *game, amsa_game_info *info, amsa_error *error) {
  info->states = STATES, $actions;
  return 0;
}
static void initial(const void *game, int population, int64_t first, int count, double *out) {
  for (int i = 0; i < count; i++) out[i] = start[first + i];
}
static void reward(const void *game, const amsa_field *f, int64_t first, int count, double *out) {
  for (int i = 0; i < count * COLUMNS; i++) out[i] = paid[first * COLUMNS + i];
}
static void end(const void *game, const amsa_field *f, int64_t first, int count, double *out) {
  for (int i = 0; i < count; i++) out[i] = last[first + i];
}
static void step(const void *game, const amsa_field *f, int count, const int64_t *state,
                 const int *action, uint64_t *random, int64_t *next) {
  for (int i = 0; i < count; i++) {
    const double *row = below + (state[i] * COLUMNS + action[i]) * STATES;
    double u = amsa_random_uniform(&random[i]);
    next[i] = 0;
    for (int s = 0; s < STATES; s++) next[i] += u >= row[s];
  }
}
AMSA_GAME(dense) = {AMSA_GAME_HEADER, .name = "dense", $terms,
                    .setup = setup, .initial = initial, .reward = reward, .step = step};
""")


def simulate(folder, game):
    """Builds the plugin, and returns the setting that names it."""
    states, *actions = game["reward"].shape
    below = game["transition"].cumsum(axis=-1)
    tables = {
        "reward": game["reward"],
        "below": below / below[..., -1:],
        "initial": game.get("initial", np.full(states, 1 / states)),
        "last": game.get("terminal_reward", np.zeros(states)),
    }
    terms = [f".kind = AMSA_{'ZERO_SUM' if len(actions) == 2 else 'MDP'}"]
    terms += [f".{name} = {game[name]}" for name in ("discount", "horizon") if name in game]
    criterion = "finite" if "horizon" in game else game.get("criterion", "discounted")
    terms += [f".criterion = AMSA_{criterion.upper()}"]
    terms += [".terminal_reward = end"] * ("terminal_reward" in game)
    source = folder / "dense.c"
    source.write_text(
        SOURCE.substitute(
            {name: ",".join(map(repr, table.ravel().tolist())) for name, table in tables.items()},
            states=states,
            columns=np.prod(actions),
            actions=", ".join(f"info->actions{'2' * i} = {n}" for i, n in enumerate(actions)),
            terms=", ".join(terms),
        )
    )
    return f"game.plugin={build_plugin(source, folder)}"
