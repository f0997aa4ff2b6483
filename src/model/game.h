/* A game with its options set: checked, sized, and not yet loaded. */
#ifndef AMSA_MODEL_GAME_H
#define AMSA_MODEL_GAME_H

#include <amsa/game.h>

#include <stdbool.h>

/* The limits of docs/limits.md. */
#define AMSA_MAX_STATES 2000000000 /* times populations */
#define AMSA_MAX_ACTIONS 1000000   /* joint actions, of all players */
#define AMSA_MAX_HORIZON 1000000
#define AMSA_MAX_AGGREGATES 1000000

/* The keys reserved beside every game's own. */
typedef struct amsa_game_terms {
  int criterion; /* an amsa_criterion less 1, or -1 */
  double discount;
  int64_t horizon;
  amsa_reals initial, terminal_value;       /* [(population,) state] */
  const char *initial_file, *terminal_file; /* from which the caller fills those, once it is open */
  const char *state_axes;
} amsa_game_terms;

extern const amsa_option amsa_game_term_options[];
extern const char *const amsa_game_kind_names[]; /* it ends with NULL */

typedef struct amsa_game_instance {
  amsa_game calls;
  void *data; /* calls.data_size bytes with the parsed options; the caller owns them */
  amsa_game_terms terms;
  /* Set by amsa_game_open. Players, populations, successors and aggregates are filled in; the
   * discount is 1 for the average reward; the horizon is 0 unless the criterion is finite. */
  amsa_game_info info;
  char axis_names[256]; /* those of terms.state_axes, one after another */
  /* Optional and local: whether to give up loading the game. */
  bool (*abandons)(void *context);
  void *context;
} amsa_game_instance;

/* Runs the game's setup, resolves criterion, discount and horizon, and checks all against the
 * limits. It also writes what it resolved back to `terms`. Local; amsa_game_close follows always.
 */
int amsa_game_open(amsa_game_instance *game, amsa_error *error);

/* A step of that: gives the grid's axes the user's names, if any, and checks them. */
int amsa_game_name_axes(amsa_game_instance *game, amsa_error *error);
/* Splits "income, assets" in place, into at most `most` names. Returns how many. */
int amsa_split_names(char *list, const char **names, int most);
void amsa_game_close(amsa_game_instance *game);

/* Its part for a continuous choice: checks the game, and leaves it one action that pays nothing,
 * so that a model of it holds the transitions that follow the choice. */
int amsa_game_resolve_choice(amsa_game_instance *game, amsa_error *error);

/* Whether rewards are summed, without discount or horizon, until an episode ends. */
static inline bool amsa_game_is_episodic(const amsa_game_info *info) {
  return info->criterion == AMSA_DISCOUNTED && info->discount == 1;
}

/* Sets `players` and `player_actions`. A `setup` that needs the functions below calls it early. */
void amsa_game_count_players(amsa_game_info *info);

/* How many joint actions a state has. */
int amsa_game_width(const amsa_game_info *info);

/* A player's part of a joint action. Players count from 0. */
int amsa_player_action(const amsa_game_info *info, int player, int joint);

/* The axis of a player's actions, for the game's labels. */
static inline amsa_axis amsa_player_axis(int player) {
  return (amsa_axis)(player < 2 ? AMSA_AXIS_ACTION + player : AMSA_AXIS_ACTION3 + player - 2);
}
enum { AMSA_AXES = AMSA_AXIS_ACTION3 + AMSA_MAX_PLAYERS - 2 };

/* info->discount is the largest of these. */
static inline double amsa_player_discount(const amsa_game_info *info, int player) {
  return info->discounts ? info->discounts[player] : info->discount;
}

/* What results call a player's axis or array: the stem, as in "action", if there is one player, and
 * else "action1", "action2", ... */
typedef struct amsa_player_name {
  char text[32];
} amsa_player_name;
amsa_player_name amsa_name_for_player(const amsa_game_info *info, const char *stem, int player);

/* Pairs of a state and an action in one layer, over all populations. */
static inline double amsa_game_rows(const amsa_game_info *info) {
  return (double)info->states * info->populations * amsa_game_width(info);
}

/* Whether the aggregates are the whole distribution: of the states, or of states and actions. */
static inline bool amsa_game_sees_whole(const amsa_game_instance *game) {
  return game->info.aggregation == AMSA_WHOLE_DISTRIBUTION ||
         (game->info.aggregation == AMSA_BY_ACTION && !game->calls.aggregate);
}

/* The games of games/, in order of name, ending with NULL. The build generates the list. */
extern const amsa_game *const amsa_built_in_games[];

#endif
