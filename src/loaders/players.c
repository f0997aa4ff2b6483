/* What the readers of general-sum games share. */
#include "loaders/tables.h"

#include <math.h>
#include <string.h>

int amsa_set_players(amsa_game_tables *tables, int64_t states, int players,
                     const int64_t *actions) {
  amsa_game_info *info = &tables->info;
  double width = 1;
  for (int i = 0; i < players; i++) width *= (double)actions[i];
  AMSA_TRY(amsa_check_limit(tables, "states", (double)states, AMSA_MAX_STATES));
  AMSA_TRY(amsa_check_limit(tables, "joint actions", width, AMSA_MAX_ACTIONS));
  info->kind = AMSA_MARKOV_GAME;
  info->states = info->successors = states;
  info->players = tables->payees = players;
  for (int i = 0; i < players; i++) info->player_actions[i] = (int)actions[i];
  tables->width = (int)width;
  return AMSA_OK;
}

void amsa_set_discounts(amsa_game_tables *tables, int count, const double *discounts) {
  bool alike = true;
  for (int i = 0; i < count; i++) {
    tables->discounts[i] = discounts[i];
    alike &= discounts[i] == discounts[0];
  }
  if (!isnan(tables->info.discount) || count == 0) return;
  if (alike)
    tables->info.discount = discounts[0];
  else
    tables->info.discounts = tables->discounts;
}

/* Bars a player's action if it pays that player -inf whatever the others do. */
static void bar_hopeless(amsa_game_tables *tables, int64_t s, int player) {
  const amsa_game_info *info = &tables->info;
  bool *legal = tables->block.legal + s * tables->width;
  const double *reward = tables->block.reward + (s * info->players + player) * tables->width;
  for (int j = 0; j < tables->width; j++) {
    if (!legal[j] || reward[j] != -INFINITY) continue;
    int action = amsa_player_action(info, player, j);
    for (int k = 0; k < tables->width; k++)
      if (legal[k] && reward[k] != -INFINITY && amsa_player_action(info, player, k) == action)
        return;
    for (int k = 0; k < tables->width; k++)
      legal[k] &= amsa_player_action(info, player, k) != action;
  }
}

static int check_state(amsa_game_tables *tables, int64_t s) {
  int64_t width = tables->width, state = tables->block.first + s, players = tables->info.players;
  double *reward = tables->block.reward + s * players * width;
  const bool *legal = tables->block.legal + s * width;
  for (int round = 0; round < 2; round++) /* one player's illegal actions may hide another's */
    for (int i = 0; i < players; i++) bar_hopeless(tables, s, i);
  if (!memchr(legal, true, (size_t)width))
    return amsa_refuse_row(tables, state, -1, "some player has no legal action");
  for (int64_t at = 0; at < players * width; at++) {
    if (!legal[at % width]) reward[at] = 0;
    if (isfinite(reward[at])) continue;
    return amsa_refuse_row(tables, state, (int)(at % width), "player %d's reward is %s%s",
                           (int)(at / width) + 1,
                           isnan(reward[at]) ? "NaN"
                           : reward[at] < 0  ? "-inf"
                                             : "+inf",
                           reward[at] < 0 ? "; that makes an action illegal only if it is so "
                                            "whatever the others do"
                                          : "");
  }
  return AMSA_OK;
}

int amsa_check_players_rewards(amsa_game_tables *tables) {
  for (int64_t s = 0; s < tables->block.count; s++) AMSA_TRY(check_state(tables, s));
  return AMSA_OK;
}

int amsa_add_standstill(amsa_game_tables *tables) {
  for (int j = 0; tables->block.count && j < tables->width; j++)
    AMSA_TRY(amsa_add_row(tables, 0, j, &(amsa_successor){0, 1}, 1, NULL));
  return AMSA_OK;
}
