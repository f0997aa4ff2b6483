/* A game file in memory: what a reader fills in and the callbacks look up. */
#ifndef AMSA_LOADERS_TABLES_H
#define AMSA_LOADERS_TABLES_H

#include "base/arena.h"
#include "base/error.h"
#include "model/game.h"

enum { AMSA_LABELLED_AXES = AMSA_AXIS_AGGREGATE + 1 };

/* The order of axes in an HDF5 file: the choices of game.axes. */
typedef enum { AMSA_AXES_UNKNOWN = -1, AMSA_AXES_STORED, AMSA_AXES_REVERSED } amsa_axes;

/* How a CSV table's actions are numbered: the choices of game.numbering. */
typedef enum { AMSA_NUMBERING_UNKNOWN = -1, AMSA_BY_TABLE, AMSA_WITHIN_STATE } amsa_numbering;

/* In place of an index on an axis: none, or a table's `*`. */
enum { AMSA_NONE = -1, AMSA_EVERY = -2 };

/* A player's actions, if they are numbered within each state. */
typedef struct amsa_own_actions {
  int width;
  int32_t *label; /* [state][width] for all states: an index of the player's labels; or NULL */
} amsa_own_actions;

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
  bool loaded;

  int64_t *row_start; /* [state * width + action], and the end */
  int32_t *next;
  /* For a row of n successors, (1 + couplings) runs of n: P at z = 0, then dP/dz_k for each k. */
  double *probability;
  bool *legal;             /* [state][action] */
  double *reward;          /* [state][time][action] */
  double *reward_coupling; /* [state][action][aggregate] */
  double *aggregate;       /* [state][aggregate], or [state][aggregate][action] */
  double *congestion, *initial, *terminal_reward;
  double *features, *target_policy, *behavior_policy;

  double largest_error; /* of the sums that were renormalised by more than rounding */
} amsa_game_block;

typedef struct amsa_paths {
  const char **paths;
  int64_t count;
} amsa_paths;

typedef struct amsa_game_tables {
  /* The options. */
  const char *path;
  double congestion, floor;
  int axes, numbering;

  /* Set by a reader's `describe`. Its bytes_per_state leaves out the transitions. */
  amsa_game_info info;
  int width;         /* amsa_game_width */
  int64_t times;     /* of the reward: the horizon, or 1 */
  int couplings;     /* of the transitions: the aggregates, or 0 */
  double precision;  /* the relative rounding error of the stored probabilities */
  double file_floor; /* what applies unless game.floor is set */
  bool has_end;      /* the last state was added for the end of an episode */
  amsa_own_actions own_actions[2];
  amsa_paths sources; /* other files that hold some of the game */

  const struct amsa_game_reader *reader;
  void *source; /* the reader's own */
  amsa_arena arena;
  amsa_labels labels[AMSA_LABELLED_AXES];
  amsa_game_block block;
} amsa_game_tables;

/* A format. The caller puts the file's path before a message that does not begin with it. */
typedef struct amsa_game_reader {
  int (*describe)(amsa_game_tables *tables, amsa_error *error);
  /* Fills tables->block, whose range is set and whose row_start, legal and reward are allocated. */
  int (*load)(amsa_game_tables *tables, amsa_error *error);
  void (*close)(amsa_game_tables *tables); /* optional */
} amsa_game_reader;

extern const amsa_game_reader amsa_hdf5_game_reader, amsa_csv_game_reader;

/* Adds to the note for the user, after the file's name. */
void amsa_tables_note(const amsa_game_tables *tables, amsa_error *error, const char *format, ...)
    AMSA_PRINTF(3, 4);

/* Bad input at "state S, action A", with their labels. Action -1 leaves that part out. */
int amsa_tables_fail(const amsa_game_tables *tables, int64_t state, int action, amsa_error *error,
                     const char *format, ...) AMSA_PRINTF(5, 6);

amsa_label_type amsa_tables_label(const amsa_game_tables *tables, amsa_axis axis, int64_t index,
                                  char *text, size_t size);

static inline bool amsa_tables_is_end(const amsa_game_tables *tables, int64_t state) {
  return tables->has_end && state == tables->info.states - 1;
}

/* The index among the labels of player 0 or 1 of an action in a state, and the label there. */
int32_t amsa_tables_action(const amsa_game_tables *tables, int player, int64_t state, int action);
amsa_label_type amsa_tables_action_label(const amsa_game_tables *tables, int player, int64_t state,
                                         int action, char *text, size_t size);

/* Room for many short texts. A zeroed pool is empty. */
typedef struct amsa_text_pool {
  char *free;
  size_t left;
} amsa_text_pool;

/* NULL if memory ran out. */
const char *amsa_pool_copy(amsa_text_pool *pool, amsa_arena *arena, const char *text);

/* ---- Distributions that sum to 1 only as far as they were stored or typed ---- */

typedef struct amsa_total {
  double sum, compensation;
  double slack;       /* what cutting each term to its decimals may have lost */
  int64_t hundredths; /* terms with exactly two decimals */
  int decimals;       /* the most of any term */
} amsa_total;

void amsa_total_add(amsa_total *total, int64_t count, const double *terms);

/* The divisor that makes the terms sum to 1, or 0 if rounding does not explain their sum. */
double amsa_total_divisor(const amsa_total *total, double precision, amsa_game_block *block);

/* Checks and renormalises the distribution of a state, or of a state and action. */
int amsa_tables_normalise(amsa_game_tables *tables, int64_t state, int action, int64_t count,
                          double *probability, double precision, amsa_error *error);

/* ---- Rows ---- */

typedef struct amsa_successor {
  int64_t state;
  double probability;
} amsa_successor;

/* Appends the block's next row, which is left empty if the action is illegal. The successors may be
 * in any order and repeat; they are sorted in place. `coupling` is [successor state][aggregate] or
 * NULL; with it, the list must include every state that it reaches. */
int amsa_tables_add_row(amsa_game_tables *tables, int64_t row, amsa_successor *successors,
                        int64_t count, const double *coupling, amsa_error *error);

/* Checks that every state of the block has a legal action and, with two players, that the legal
 * pairs are all pairs of each player's legal actions. `why` says what makes a pair illegal. */
int amsa_tables_check_legal(const amsa_game_tables *tables, const char *why, amsa_error *error);

#endif
