/* A game file in memory, which a reader fills in, and the checks that the formats share. */
#ifndef AMSA_LOADERS_TABLES_H
#define AMSA_LOADERS_TABLES_H

#include "base/arena.h"
#include "base/error.h"
#include "model/game.h"

/* The choices of game.axes, game.order and game.numbering. Each is negative if it is not set. */
enum { AMSA_AXES_STORED, AMSA_AXES_REVERSED };
enum { AMSA_STATE_FIRST, AMSA_ACTION_FIRST, AMSA_ACTION_LAST };
enum { AMSA_BY_TABLE, AMSA_WITHIN_STATE };

/* Likewise those of game.payoffs. */
enum { AMSA_PAIRS, AMSA_OPPOSED, AMSA_SYMMETRIC, AMSA_COMMON };

/* In place of an index on an axis: none, or a table's `*`. */
enum { AMSA_NONE = -1, AMSA_EVERY = -2 };

/* The labels [first, first + count) of an axis, as texts or as numbers. */
typedef struct amsa_labels {
  int64_t first, count;
  const char **texts;
  double *numbers;
} amsa_labels;

/* The states [first, first + count). Every array begins with that axis; absent ones are NULL. */
typedef struct amsa_game_block {
  amsa_arena arena;
  int64_t first, count;
  int64_t *row_start; /* [state * width + action], and the end */
  int32_t *next;
  /* For a row of n successors, (1 + couplings) runs of n: P at z = 0, then dP/dz_k for each k. */
  double *probability;
  bool *legal;             /* [state][action] */
  double *reward;          /* [state][time or player][action] */
  double *reward_coupling; /* [state][action][aggregate] */
  double *aggregate;       /* [state][aggregate], or [state][aggregate][action] */
  double *congestion, *initial, *terminal_reward, *features, *target_policy, *behavior_policy;
  double largest_error; /* of the sums that were renormalised by more than rounding */
} amsa_game_block;

typedef struct amsa_game_tables {
  /* The options. */
  const char *path;
  double congestion, floor;
  int axes, order, numbering, payoffs;

  /* Set by a reader's `describe`. Its bytes_per_state leaves out the transitions. */
  amsa_game_info info;
  int width;     /* amsa_game_width */
  int64_t times; /* of the reward: the horizon, or 1 */
  int payees;    /* who have rewards of their own: a general-sum game's players, or 1 */
  double discounts[AMSA_MAX_PLAYERS];
  bool played_once;  /* it has one state and no transitions */
  bool is_grid;      /* of payoffs */
  int couplings;     /* of the transitions: the aggregates, or 0 */
  double precision;  /* the relative rounding error of the stored probabilities */
  double file_floor; /* what applies unless game.floor is set */
  bool has_end;      /* the last state was added for the end of an episode */
  /* If a player's actions are numbered within each state: [state][action], an index of labels. */
  int32_t *own_actions[AMSA_MAX_PLAYERS];
  const char **sources; /* other files that hold some of the game */
  int64_t source_count;
  const struct amsa_game_reader *reader;
  void *file; /* the reader's own */
  amsa_arena arena;
  amsa_labels labels[AMSA_AXES];
  amsa_game_block block;

  /* The reader's call that is in progress. */
  amsa_error *error;
  amsa_arena scratch;   /* released after the call, or by a step that is done with it */
  const char *place;    /* what is being read: the file, or a dataset */
  int64_t line;         /* of a CSV table, or 0 */
  const char *sum_hint; /* a likely reason for a sum other than 1 */
} amsa_game_tables;

typedef struct amsa_game_reader {
  int (*describe)(amsa_game_tables *tables);
  /* Fills tables->block, whose range is set and whose row_start, legal and reward are allocated. */
  int (*load)(amsa_game_tables *tables);
  void (*close)(amsa_game_tables *tables); /* optional */
  bool indexed;                            /* its users know states and actions by their indices */
} amsa_game_reader;

static inline bool amsa_is_end(const amsa_game_tables *tables, int64_t state) {
  return tables->has_end && state == tables->info.states - 1;
}

/* Sets the game's sizes, within the limits. `actions` has an entry for each player. */
int amsa_set_sizes(amsa_game_tables *tables, int64_t states, const int64_t actions[2]);
int amsa_check_limit(amsa_game_tables *tables, const char *what, double size, double most);

/* ---- Messages ---- */

/* Bad input: in the place and line that are being read; in another place; at a state and a joint
 * action, or -1 for none. */
int amsa_refuse(amsa_game_tables *tables, const char *format, ...) AMSA_PRINTF(2, 3);
int amsa_refuse_in(amsa_game_tables *tables, const char *place, const char *format, ...)
    AMSA_PRINTF(3, 4);
int amsa_refuse_row(amsa_game_tables *tables, int64_t state, int action, const char *format, ...)
    AMSA_PRINTF(4, 5);

/* Adds to the note for the user, after the file's name. */
void amsa_note_file(amsa_game_tables *tables, const char *format, ...) AMSA_PRINTF(2, 3);
void amsa_note_costs(amsa_game_tables *tables);

/* Fails if any of the three arenas ran out. */
int amsa_check_memory(amsa_game_tables *tables);

/* ---- Labels and names ---- */

amsa_label_type amsa_label_text(const amsa_game_tables *tables, amsa_axis axis, int64_t index,
                                char *text, size_t size);

/* The index among a player's labels of an action in a state. */
int32_t amsa_action_label(const amsa_game_tables *tables, int player, int64_t state, int action);

/* "state S, action A". */
typedef struct amsa_phrase {
  char text[320];
} amsa_phrase;
amsa_phrase amsa_row_name(const amsa_game_tables *tables, int64_t state, int action);
void amsa_phrase_add(amsa_phrase *phrase, const char *format, ...) AMSA_PRINTF(2, 3);

/* Room for many short texts. A zeroed pool is empty. The copy is NULL if memory ran out. */
typedef struct amsa_text_pool {
  char *free;
  size_t left;
} amsa_text_pool;
const char *amsa_pool_copy(amsa_text_pool *pool, amsa_arena *arena, const char *text);

/* Whether a list, of words in lower case with a space before and after each, has a name. Only its
 * letters, digits and primes count, up to a unit in brackets. */
bool amsa_name_is(const char *name, const char *list);
/* Or one of its words, or that word's singular: "Player IDs" has player and id. */
bool amsa_name_has(const char *name, const char *list);

/* ---- Distributions that sum to 1 only as far as they were stored or typed ---- */

typedef struct amsa_total {
  double sum, compensation;
  double slack;       /* what cutting each term to its decimals may have lost */
  int64_t hundredths; /* terms with exactly two decimals */
  int decimals;       /* the most of any term */
} amsa_total;

void amsa_total_add(amsa_total *total, int64_t count, const double *terms);

/* Divides some of the terms by the total, unless rounding does not explain its distance from 1. */
bool amsa_total_divide(amsa_game_tables *tables, const amsa_total *total, double precision,
                       int64_t count, double *terms);

/* Checks and renormalises the distribution of a state, or of a state and action. */
int amsa_normalise(amsa_game_tables *tables, int64_t state, int action, int64_t count,
                   double *probability, double precision);

/* ---- Rows ---- */

typedef struct amsa_successor {
  int64_t state;
  double probability;
} amsa_successor;

/* The mean over the successors that have a probability; if none has, the first one's reward. */
double amsa_mean_reward(int64_t count, const double *probability, const double *reward);

/* Appends the block's next row, which is left empty if the action is illegal. The successors may be
 * in any order and repeat; they are sorted in place. `coupling` is [successor state][aggregate], if
 * the game has one; the list must then include every state that it reaches. */
int amsa_add_row(amsa_game_tables *tables, int64_t state, int action, amsa_successor *successors,
                 int64_t count, const double *coupling);

/* Checks that every state of the block has a legal action, and that the legal joint actions are all
 * those of each player's legal ones. `why` says what makes one illegal. */
int amsa_check_legal(amsa_game_tables *tables, const char *why);

/* Makes the joint actions illegal in which a player's has 0 in mask[state][action]. */
int amsa_apply_mask(amsa_game_tables *tables, int player, const double *mask);

/* ---- General-sum games, in players.c ---- */

/* In place of amsa_set_sizes. It also sets the kind. */
int amsa_set_players(amsa_game_tables *tables, int64_t states, int players, const int64_t *actions);

/* The file's: none, one, or one for each player. The user's comes first. */
void amsa_set_discounts(amsa_game_tables *tables, int count, const double *discounts);

/* Checks the block's rewards. An action is illegal if it always pays its player -inf. */
int amsa_check_players_rewards(amsa_game_tables *tables);

/* The rows of a game of one state. */
int amsa_add_standstill(amsa_game_tables *tables);

#endif
