/* Three players keep up a public good of four levels. Each pays an own cost for a contribution, and
 * has an own discount. */
#include <amsa/game.h>

#include <stdio.h>

enum { LEVELS = 4, PLAYERS = 3, JOINT = 1 << PLAYERS };

static int setup(void *game, amsa_game_info *info, amsa_error *error) {
  (void)game, (void)error;
  static const double discounts[PLAYERS] = {0.9, 0.8, 0.7};
  info->states = LEVELS;
  info->players = PLAYERS;
  for (int i = 0; i < PLAYERS; i++) info->player_actions[i] = 2;
  info->discounts = discounts;
  return AMSA_OK;
}

static void reward(const void *game, const amsa_field *field, int64_t first, int count,
                   double *out) {
  (void)game;
  for (int i = 0; i < count; i++)
    for (int joint = 0; joint < JOINT; joint++) {
      int gives = joint >> (PLAYERS - 1 - field->player) & 1;
      out[i * JOINT + joint] = (double)(first + i) - (0.3 + 0.2 * field->player) * gives;
    }
}

static int transition(const void *game, const amsa_field *field, int64_t state, int joint,
                      int64_t *next, double *probability) {
  (void)game, (void)field;
  next[0] = state + (state + 1 < LEVELS);
  next[1] = state - (state > 0);
  probability[0] = 0.1 + 0.25 * __builtin_popcount((unsigned)joint);
  probability[1] = 1 - probability[0];
  return 2;
}

static amsa_label_type label(const void *game, amsa_axis axis, int64_t index, char *text,
                             size_t size) {
  (void)game;
  if (axis == AMSA_AXIS_STATE || axis == AMSA_AXIS_PLAYER) return AMSA_NO_LABEL;
  snprintf(text, size, "%s", index ? "give" : "keep");
  return AMSA_TEXT_LABEL;
}

AMSA_GAME(contribution) = {AMSA_GAME_HEADER, .name = "contribution", .kind = AMSA_MARKOV_GAME,
                           .setup = setup,   .reward = reward,       .transition = transition,
                           .label = label};
