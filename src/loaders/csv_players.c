/* The columns of a table that belong to one player: action1, reward1, action2, ... */
#include "loaders/csv.h"

#include <math.h>
#include <stdio.h>

int amsa_csv_player_column(const char *name, int role) {
  for (int player = 0; player < AMSA_MAX_PLAYERS; player++) {
    char list[96];
    int n = player + 1;
    if (role == ACTION)
      snprintf(list, sizeof list, " action%d a%d strategy%d ", n, n, n);
    else
      snprintf(list, sizeof list, " reward%d r%d payoff%d ", n, n, n);
    if (amsa_name_is(name, list)) return player;
  }
  return -1;
}

int amsa_csv_find_players(amsa_game_tables *tables) {
  amsa_csv_table *csv = tables->file;
  for (int p = 0; p < AMSA_MAX_PLAYERS; p++) {
    csv->axis_place[ACTION + p] = p < 2 ? csv->place[ACTION + p] : -1;
    csv->reward_place[p] = p < 2 ? csv->place[REWARD + p] : -1;
  }
  csv->axis_place[STATE] = csv->place[STATE];
  csv->players = csv->place[ACTION2] >= 0 ? 2 : 1;
  for (int i = 0; i < csv->columns; i++) {
    if (!csv->others[i] || *csv->others[i] == '#') continue;
    int acts = amsa_csv_player_column(csv->others[i], ACTION);
    int player = acts >= 0 ? acts : amsa_csv_player_column(csv->others[i], REWARD);
    if (player < 2) continue;
    int *place = acts >= 0 ? &csv->axis_place[ACTION + player] : &csv->reward_place[player];
    if (*place >= 0)
      return amsa_refuse(tables, "columns %d and %d mean the same", *place + 1, i + 1);
    *place = i;
    csv->others[i] = NULL;
    csv->use[i] = SKIP;
    if (player >= csv->players) csv->players = player + 1;
  }
  csv->axis_count = ACTION + (csv->players > 2 ? csv->players : 2);
  for (int p = 0; csv->players > 2 && p < csv->players; p++)
    if (csv->axis_place[ACTION + p] < 0 || csv->reward_place[p] < 0)
      return amsa_refuse(tables, "the header has columns for player %d, but no %s%d", csv->players,
                         csv->axis_place[ACTION + p] < 0 ? "action" : "reward", p + 1);
  return AMSA_OK;
}

amsa_player_name amsa_csv_axis_name(int axis) {
  amsa_player_name name;
  if (axis <= ACTION2)
    snprintf(name.text, sizeof name.text, "%s", amsa_csv_roles[axis]);
  else
    snprintf(name.text, sizeof name.text, "action%d", axis);
  return name;
}

int amsa_csv_reward(amsa_game_tables *tables, const amsa_csv_line *line, int player,
                    double *reward) {
  const amsa_csv_table *csv = tables->file;
  if (player == 0) return amsa_csv_require(tables, line, REWARD, reward);
  char name[32];
  snprintf(name, sizeof name, "reward%d", player + 1);
  return amsa_csv_read_number(tables, &csv->style, line->paid[player], name, reward);
}
