/* What a file of kind markov_game has for each player: rewards, legal actions and labels. The rest
 * is read as in any game, with the joint actions as one axis. */
#include "loaders/hdf5_game.h"

#include <hdf5_hl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Datasets ---- */

/* The player, from 0, whose number follows the stem in a name; or -1. */
static int player_in(const char *name, const char *stem) {
  size_t length = strlen(stem);
  if (strncmp(name, stem, length) != 0 || name[length] < '1' || name[length] > '9') return -1;
  char *end = NULL;
  long number = strtol(name + length, &end, 10);
  return *end || number > AMSA_MAX_PLAYERS ? -1 : (int)number - 1;
}

amsa_h5_dataset *amsa_h5_player_dataset(amsa_h5_game *game, const char *name) {
  if (game->tables->info.kind != AMSA_MARKOV_GAME) return NULL;
  int legal = player_in(name, "legal"), labelled = player_in(name, "coords/action");
  if (legal >= 0) return &game->players.legal[legal];
  if (labelled >= 0) return &game->players.labels[labelled];
  return strcmp(name, "coords/player") == 0 ? &game->players.names : NULL;
}

void amsa_h5_close_players(amsa_h5_game *game) {
  amsa_h5_dataset_close(&game->players.names);
  for (int i = 0; i < AMSA_MAX_PLAYERS; i++) {
    amsa_h5_dataset_close(&game->players.legal[i]);
    amsa_h5_dataset_close(&game->players.labels[i]);
  }
}

/* ---- Shapes ---- */

static int check_shape(amsa_game_tables *tables, const amsa_h5_dataset *stored, int axes,
                       const int64_t *shape, const char *meaning) {
  bool fits = axes == 1 ? stored->count == shape[0]
                        : stored->axes == axes &&
                              memcmp(stored->shape, shape, (size_t)axes * sizeof *shape) == 0;
  if (stored->id <= 0 || fits) return AMSA_OK;
  char found[AMSA_H5_SHAPE_SIZE], wanted[AMSA_H5_SHAPE_SIZE];
  return amsa_refuse_in(tables, stored->place, "its shape is %s, but [%s] is %s in this game",
                        amsa_h5_shape_text(stored->axes, stored->shape, found), meaning,
                        amsa_h5_shape_text(axes, shape, wanted));
}

static bool is_column_major(amsa_h5_game *game) {
  return game->tables->axes == AMSA_AXES_REVERSED ||
         (game->tables->axes < 0 && amsa_h5_is_column_major_writer(game));
}

/* Names of axes, where a file gives them, must be those of the format. */
static int check_names(amsa_h5_game *game, amsa_part_id id, const char *leading,
                       const char *meaning) {
  const amsa_h5_dataset *stored = &game->parts[id].stored;
  amsa_axis_names names = {0};
  if (stored->id > 0) AMSA_TRY(amsa_h5_find_axis_names(game, &game->parts[id], &names));
  for (int i = 0, actions = (int)strlen(leading); i < names.count; i++) {
    char letter = amsa_axis_letter(names.of[i]);
    int player = player_in(names.of[i], "action");
    bool last = id == PART_TRANSITION && i + 1 == names.count;
    bool right = player >= 0   ? player == i - actions
                 : i < actions ? letter == leading[i]
                               : (letter == 'S' || letter == 'N') == last && letter != 'P';
    if (!right && (letter != UNNAMED || player >= 0))
      return amsa_refuse_in(game->tables, stored->place,
                            "its axis %d is named %s, but the axes must be [%s]", i, names.of[i],
                            meaning);
  }
  return AMSA_OK;
}

static int read_reward_shape(amsa_h5_game *game) {
  static const char meaning[] = "player, state, action1, ..., actionN";
  amsa_game_tables *tables = game->tables;
  const amsa_h5_dataset *reward = &game->parts[PART_REWARD].stored;
  char found[AMSA_H5_SHAPE_SIZE];
  int players = reward->axes - 2;
  if (is_column_major(game))
    return amsa_refuse_in(tables, reward->place,
                          "R, Julia and MATLAB reverse the axes, and a game of kind markov_game "
                          "must be [%s] in h5py's view; write each array with its axes reversed "
                          "(aperm, permutedims, permute), and set game.axes=stored",
                          meaning);
  if (players < 2 || players > AMSA_MAX_PLAYERS || reward->shape[0] != players)
    return amsa_refuse_in(
        tables, reward->place, "its shape is %s, but it must be [%s] for 2 to %d players%s",
        amsa_h5_shape_text(reward->axes, reward->shape, found), meaning, AMSA_MAX_PLAYERS,
        reward->axes && reward->shape[0] == players + 1
            ? "; a game of one state needs that axis too"
            : "");
  AMSA_TRY(check_names(game, PART_REWARD, "PS", meaning));
  return amsa_set_players(tables, reward->shape[1], players, reward->shape + 2);
}

static int check_players(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  const amsa_game_info *info = &tables->info;
  for (int i = 0; i < AMSA_MAX_PLAYERS; i++) {
    const amsa_h5_dataset *legal = &game->players.legal[i], *labels = &game->players.labels[i];
    int64_t shape[] = {info->states, info->player_actions[i]};
    if (i >= info->players && (legal->id > 0 || labels->id > 0))
      return amsa_refuse_in(tables, (legal->id > 0 ? legal : labels)->place,
                            "the game has only %d players", info->players);
    AMSA_TRY(check_shape(tables, legal, 2, shape, "state, action"));
    AMSA_TRY(check_shape(tables, labels, 1, shape + 1, "action"));
  }
  return check_shape(tables, &game->players.names, 1, (int64_t[]){info->players}, "player");
}

int amsa_h5_size_players(amsa_h5_game *game) {
  static const char meaning[] = "state, action1, ..., actionN, next state";
  amsa_game_tables *tables = game->tables;
  amsa_part *parts = game->parts;
  AMSA_TRY(read_reward_shape(game));
  int players = tables->info.players;
  int64_t states = tables->info.states, shape[AMSA_H5_MAX_AXES];
  memcpy(shape, parts[PART_REWARD].stored.shape + 1, (size_t)(players + 1) * sizeof *shape);
  shape[players + 1] = states;
  AMSA_TRY(check_shape(tables, &parts[PART_TRANSITION].stored, players + 2, shape, meaning));
  AMSA_TRY(check_names(game, PART_TRANSITION, "S", meaning));
  AMSA_TRY(check_shape(tables, &parts[PART_INITIAL].stored, 1, &states, "state"));
  AMSA_TRY(check_shape(tables, &parts[PART_STATE_LABELS].stored, 1, &states, "state"));
  AMSA_TRY(check_shape(tables, &parts[PART_TERMINAL_REWARD].stored, 2, (int64_t[]){players, states},
                       "player, state"));
  AMSA_TRY(check_players(game));
  tables->played_once = !amsa_h5_has(game, PART_TRANSITION) && !amsa_h5_has(game, PART_DATA);
  if (tables->played_once && states > 1) return amsa_refuse(tables, "/transition is missing");
  game->length['S'] = game->length['N'] = states;
  game->length['A'] = tables->width;
  game->length['P'] = players;
  parts[PART_REWARD].letters = "PSA";
  parts[PART_TERMINAL_REWARD].letters = "PS";
  for (int id = 0; id < PARTS; id++)
    snprintf(parts[id].order, sizeof parts[id].order, "%s", parts[id].letters);
  return AMSA_OK;
}

/* ---- A block ---- */

static int apply_mask(amsa_game_tables *tables, const amsa_h5_dataset *stored, int player) {
  amsa_game_block *block = &tables->block;
  int64_t actions = tables->info.player_actions[player];
  double *mask = AMSA_NEW(&tables->scratch, double, block->count *actions);
  if (!mask) return amsa_check_memory(tables);
  tables->place = stored->place;
  AMSA_TRY(amsa_h5_read(stored, H5T_NATIVE_DOUBLE, block->first * actions, block->count * actions,
                        mask, tables->error));
  return amsa_apply_mask(tables, player, mask);
}

int amsa_h5_load_players(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  amsa_game_block *block = &tables->block;
  int players = tables->info.players;
  if (game->players.names.id > 0)
    AMSA_TRY(amsa_h5_read_labels(tables, &game->players.names, AMSA_AXIS_PLAYER));
  for (int i = 0; i < players; i++)
    if (game->players.labels[i].id > 0)
      AMSA_TRY(amsa_h5_read_labels(tables, &game->players.labels[i], amsa_player_axis(i)));
  AMSA_TRY(amsa_part_read(game, PART_REWARD, block->first, block->count, block->reward));
  memset(block->legal, true, (size_t)(block->count * tables->width));
  for (int i = 0; i < players; i++)
    if (game->players.legal[i].id > 0) AMSA_TRY(apply_mask(tables, &game->players.legal[i], i));
  tables->place = game->parts[PART_REWARD].stored.place;
  return amsa_check_players_rewards(tables);
}
