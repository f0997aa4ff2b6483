/* An open HDF5 game file.
 *
 * hdf5_open.c        its datasets, and how much they hold
 * hdf5_variables.c   which of them count, by whatever names
 * hdf5_storage.c     whether their values are all there
 * hdf5_attributes.c  its kind and terms
 * hdf5_axes.c        what it says of its axes
 * hdf5_shapes.c      the order of its axes, the game's sizes, and reading in the game's order
 * hdf5_toolboxes.c   the orders and rewards of other programs
 * hdf5_grid.c        the grid of its states
 * hdf5_players.c     what a general-sum game has for each player
 * hdf5_load.c        loading and checking a block of states */
#ifndef AMSA_LOADERS_HDF5_GAME_H
#define AMSA_LOADERS_HDF5_GAME_H

#include "loaders/tables.h"
#include "storage/hdf5.h"

extern const amsa_game_reader amsa_hdf5_game_reader;

/* The most numbers that are read at once, unless one state has more. */
enum { AMSA_SLAB = 1 << 20 };
/* And those that are looked at to find the order of axes. */
enum { AMSA_PEEK = 1 << 16 };

/* The datasets: arrays, labels, and the vectors of a sparse transition. */
typedef enum {
  PART_TRANSITION,
  PART_REWARD,
  PART_INITIAL,
  PART_TERMINAL_REWARD,
  PART_LEGAL,
  PART_LEGAL1,
  PART_LEGAL2,
  PART_AGGREGATE,
  PART_REWARD_COUPLING,
  PART_TRANSITION_COUPLING,
  PART_CONGESTION,
  PART_FEATURES,
  PART_TARGET_POLICY,
  PART_BEHAVIOR_POLICY,
  PART_STATE_LABELS,
  PART_ACTION_LABELS,
  PART_ACTION1_LABELS,
  PART_ACTION2_LABELS,
  PART_AGGREGATE_LABELS,
  PART_INDPTR,
  PART_INDICES,
  PART_DATA,
  PARTS
} amsa_part_id;

enum { UNNAMED = '?', NAME_SIZE = 64 };

typedef struct amsa_axis_names {
  char of[AMSA_H5_MAX_AXES][NAME_SIZE];
  int count;
} amsa_axis_names;

/* A dataset's axes are letters: state S, next state N, actions A and B, time T, aggregate K,
 * feature D. The file may name them, reverse them, and add or omit axes of length 1. */
typedef struct amsa_part {
  amsa_h5_dataset stored; /* closed if the file lacks it */
  const char *letters;
  amsa_axis_names dimensions, listed; /* by labels and scales, and by the attribute `axes` */
  char named[AMSA_H5_MAX_AXES + 1];   /* the letters as the file names its axes, or UNNAMED */
  bool as_stored;                     /* those names count the stored axes, not the writer's */
  char order[AMSA_H5_MAX_AXES + 1];   /* the letters of the stored axes */
} amsa_part;

/* What the file calls these; NULL if it lacks one. */
typedef struct amsa_variables {
  const char *transition, *reward, *initial, *discount;
  bool costs;     /* the reward is stored as its negative */
  int64_t states; /* if the form of a sparse transition showed their number; else 0 */
} amsa_variables;

typedef struct amsa_h5_game {
  amsa_game_tables *tables;
  amsa_h5_file file;
  bool copied; /* from an archive into memory, with its writer's order of axes */
  bool lacks_kind;
  amsa_variables variables;
  amsa_part parts[PARTS];
  struct {
    amsa_h5_dataset names, labels[AMSA_MAX_PLAYERS], legal[AMSA_MAX_PLAYERS];
  } players;                /* of a general-sum game */
  amsa_h5_dataset stand_in; /* for the attribute that is being read */
  int64_t length['Z' + 1];  /* of each axis, by its letter */
  int base;                 /* of indptr and indices: 0 or 1 */
  bool reversed;
  bool either_order; /* the shapes would fit the other order of axes too */
} amsa_h5_game;

static inline int64_t amsa_smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static inline bool amsa_h5_has(const amsa_h5_game *game, amsa_part_id id) {
  return game->parts[id].stored.id > 0;
}

/* hdf5_open.c: the reader's steps, the first for an open file; whether a name is the format's; and
 * the one of the format's that it may be a slip for, or NULL. */
int amsa_h5_describe(amsa_h5_game *game);
int amsa_h5_load_block(amsa_game_tables *tables);
void amsa_h5_close_game(amsa_game_tables *tables);
bool amsa_h5_is_member(const char *name);
const char *amsa_h5_nearest_member(const char *name);

/* hdf5_variables.c: fills game->variables from a file's names, which last as long as it and end
 * with NULL. Then the format's name for a variable, or NULL if it is ignored. */
int amsa_find_variables(amsa_h5_game *game, const char *const *names);
const char *amsa_variable_meaning(const amsa_h5_game *game, const char *name);
bool amsa_variable_counts(const amsa_h5_game *game, const char *name);
bool amsa_names_hold_game(int64_t count, const char *const *names);

/* hdf5_storage.c: refuses a dataset whose values are not all there, and adds the other files that
 * hold them to tables->sources. Gaps, which read as 0, are harmless where sums are checked. */
int amsa_h5_check_storage(amsa_game_tables *tables, const amsa_h5_dataset *dataset,
                          bool may_have_gaps);
/* False if it has no chunks. */
bool amsa_h5_chunk(const amsa_h5_dataset *dataset, hsize_t *chunk);

/* hdf5_attributes.c: the kind, before any dataset is open; the rest, once the sizes are known. */
int amsa_h5_read_kind(amsa_h5_game *game);
int amsa_h5_read_attributes(amsa_h5_game *game);
/* An attribute of the root, or the dataset that stands for it. There is room for AMSA_H5_MAX_AXES
 * words. */
int amsa_h5_read_numbers(amsa_h5_game *game, const char *name, int capacity, double *values,
                         int *count);
int amsa_h5_read_words(amsa_h5_game *game, const char *name, const char **words, int *count);
/* Whether a name describes a game; and the term (criterion, discount, horizon) that it may mean. */
bool amsa_h5_is_decisive(const char *name);
const char *amsa_h5_term_meant(const char *name);
/* The short decimal, such as 0.9, for which a number in single precision stands; else itself. */
double amsa_as_typed(double x);

/* hdf5_axes.c: the letter that a name stands for, or UNNAMED; and letters as "state, action". */
char amsa_axis_letter(const char *name);
amsa_phrase amsa_axis_list(const char *letters);
int amsa_h5_name_axes(amsa_h5_game *game, amsa_part *part);
/* The names of a dataset's axes as it is stored, whatever they mean; blank where it has none. */
int amsa_h5_find_axis_names(amsa_h5_game *game, const amsa_part *part, amsa_axis_names *names);
/* Refuses datasets that disagree on what a name means, or on the order of an axis's labels. */
int amsa_h5_compare_axes(const amsa_h5_game *game);

/* hdf5_shapes.c: finds the order of axes and the game's sizes, and checks every shape. */
int amsa_h5_find_sizes(amsa_h5_game *game);
bool amsa_h5_is_column_major_writer(const amsa_h5_game *game);
/* Finds the length of each axis. Returns the first part that does not fit them, or PARTS. */
amsa_part_id amsa_h5_apply_order(amsa_h5_game *game, bool reversed);
/* Whether the first states' rows then look like distributions. `peek` holds AMSA_PEEK numbers. */
bool amsa_h5_rows_look_right(const amsa_h5_game *game, double *peek);
/* The numbers that a part has for each state, and reading them into [state][its other axes]. */
int64_t amsa_part_width(const amsa_h5_game *game, amsa_part_id id);
int amsa_part_read(const amsa_h5_game *game, amsa_part_id id, int64_t first, int64_t count,
                   double *to);

/* hdf5_toolboxes.c: whether the format's own order cannot be presumed; applying the one other that
 * fits, if there is one; and reading the block's reward, in any form. */
bool amsa_h5_is_toolboxes(const amsa_h5_game *game);
int amsa_h5_try_toolboxes(amsa_h5_game *game, bool *found);
int amsa_h5_read_reward(amsa_h5_game *game);

/* hdf5_grid.c: the names, before any dataset is open; the rest, once the sizes are known. */
int amsa_h5_name_grid(amsa_h5_game *game);
bool amsa_h5_is_grid_axis(const amsa_h5_game *game, const char *member);
int amsa_h5_read_grid(amsa_h5_game *game);

/* hdf5_players.c: where a member of this name is kept, or NULL if it is none of the players'; and
 * what takes the place of finding the sizes, and of reading the rewards. */
amsa_h5_dataset *amsa_h5_player_dataset(amsa_h5_game *game, const char *name);
void amsa_h5_close_players(amsa_h5_game *game);
int amsa_h5_size_players(amsa_h5_game *game);
int amsa_h5_load_players(amsa_h5_game *game);

/* hdf5_load.c */
int amsa_h5_read_labels(amsa_game_tables *tables, const amsa_h5_dataset *stored, amsa_axis axis);
double amsa_h5_precision(const amsa_h5_dataset *dataset);
/* Reads entries of indptr, less the base, and checks that they ascend within `indices`. */
int amsa_h5_row_starts(const amsa_h5_game *game, int64_t first, int64_t count, int64_t *starts);
int amsa_h5_load(amsa_h5_game *game);

#endif
