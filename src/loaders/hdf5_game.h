/* An open HDF5 game file: its datasets, and how their axes map to the game's. */
#ifndef AMSA_LOADERS_HDF5_GAME_H
#define AMSA_LOADERS_HDF5_GAME_H

#include "loaders/tables.h"
#include "storage/hdf5.h"

#include <string.h>

/* The most numbers that are read at once, unless one state has more. */
enum { AMSA_SLAB = 1 << 20 };

typedef enum {
  AMSA_PART_TRANSITION,
  AMSA_PART_REWARD,
  AMSA_PART_INITIAL,
  AMSA_PART_TERMINAL_REWARD,
  AMSA_PART_LEGAL,
  AMSA_PART_LEGAL1,
  AMSA_PART_LEGAL2,
  AMSA_PART_AGGREGATE,
  AMSA_PART_REWARD_COUPLING,
  AMSA_PART_TRANSITION_COUPLING,
  AMSA_PART_CONGESTION,
  AMSA_PART_FEATURES,
  AMSA_PART_TARGET_POLICY,
  AMSA_PART_BEHAVIOR_POLICY,
  AMSA_PART_STATE_LABELS,
  AMSA_PART_ACTION_LABELS,
  AMSA_PART_ACTION1_LABELS,
  AMSA_PART_ACTION2_LABELS,
  AMSA_PART_AGGREGATE_LABELS,
  AMSA_PARTS
} amsa_part_id;

enum { AMSA_MOST_LETTERS = 4, AMSA_UNNAMED = '?', AMSA_AXIS_LIST_SIZE = 64 };

/* A dataset. Its axes are letters: state S, next state N, actions A and B, time T, aggregate K,
 * feature D. The file may name them, may have them in reverse, and may add or omit axes of
 * length 1.
 */
typedef struct amsa_part {
  amsa_h5_dataset stored; /* closed if the file lacks it */
  const char *letters;
  int64_t shape[AMSA_H5_MAX_AXES];  /* by `letters` */
  char named[AMSA_H5_MAX_AXES + 1]; /* the letters as the file names its axes, or AMSA_UNNAMED */
  bool as_stored;                   /* those names count the stored axes, not the writer's */
  char order[AMSA_H5_MAX_AXES + 1]; /* the letters of the stored axes */
} amsa_part;

static inline int64_t amsa_part_length(const amsa_part *part, char letter) {
  return part->shape[strchr(part->letters, letter) - part->letters];
}

typedef struct amsa_h5_game {
  amsa_h5_file file;
  amsa_part parts[AMSA_PARTS];
  amsa_h5_dataset indptr, indices, data; /* in place of a dense transition */
  int base;                              /* of indptr and indices: 0 or 1 */
  bool reversed;
  bool either_order; /* the shapes would fit the other order of axes too */
} amsa_h5_game;

static inline bool amsa_h5_game_has(const amsa_h5_game *game, amsa_part_id id) {
  return game->parts[id].stored.id > 0;
}

/* Every dataset of the file, open or not: the parts, then the arrays of a sparse transition. */
enum { AMSA_ARRAYS = AMSA_PARTS + 3 };
static inline amsa_h5_dataset *amsa_h5_game_array(amsa_h5_game *game, int index) {
  amsa_h5_dataset *const sparse[] = {&game->indptr, &game->indices, &game->data};
  return index < AMSA_PARTS ? &game->parts[index].stored : sparse[index - AMSA_PARTS];
}

/* hdf5_attributes.c: the kind, before any dataset is open; and the rest, once the sizes are known.
 */
extern const char *const amsa_h5_game_attributes[], *const amsa_h5_game_kinds[];
int amsa_h5_game_read_kind(amsa_game_tables *tables, amsa_error *error);
int amsa_h5_game_read_attributes(amsa_game_tables *tables, amsa_error *error);

/* hdf5_storage.c: refuses a dataset whose values are not all there, and adds the other files that
 * hold them to tables->sources. Gaps, which read as 0, are harmless where sums are checked. */
int amsa_h5_game_check_storage(amsa_game_tables *tables, const amsa_h5_dataset *dataset,
                               bool may_have_gaps, amsa_error *error);

/* hdf5_axes.c */

/* The letter that a name stands for, or AMSA_UNNAMED; and letters as "state, action". */
char amsa_axis_letter(const char *name);
const char *amsa_axis_list(const char *letters, char text[AMSA_AXIS_LIST_SIZE]);
/* Sets each part's `named`. */
int amsa_h5_game_name_axes(amsa_h5_game *game, amsa_error *error);
/* Sets `order`: unnamed axes come in the format's order, or in its reverse. */
void amsa_part_arrange(amsa_part *part, bool reversed);
/* Refuses datasets that disagree on what a name means, or on the order of an axis's labels. */
int amsa_h5_game_compare_axes(const amsa_h5_game *game, amsa_error *error);

/* hdf5_shapes.c: finds the game's sizes and the order of axes, and checks every shape. */
int amsa_h5_game_measure(amsa_game_tables *tables, amsa_error *error);

/* hdf5_extent.c: finds the length of the rows and the memory that a state takes. It
 * reads no more than `indptr` and a few states. */
int amsa_h5_game_weigh(amsa_game_tables *tables, amsa_error *error);

/* hdf5_load.c */
int amsa_h5_game_load(amsa_game_tables *tables, amsa_error *error);

/* hdf5_slabs.c */

/* The numbers that a part has for each state. */
int64_t amsa_part_width(const amsa_part *part);
double amsa_h5_precision(const amsa_h5_dataset *dataset);
/* The short decimal, such as 0.9, for which a number in single precision stands; else the number.
 */
double amsa_as_typed(double x);

/* Empties the caches of chunks, and makes them so large that no slab unpacks a chunk again. R
 * stores a whole array as one chunk. */
int amsa_h5_game_reset_caches(amsa_h5_game *game, amsa_error *error);

/* Reads some states of a part into [state][its other axes]. */
int amsa_part_read(const amsa_h5_game *game, amsa_part_id id, int64_t first, int64_t count,
                   double *to, amsa_error *error);

/* Reads entries of indptr, less the base, and checks that they ascend within `indices`. */
int amsa_h5_game_row_starts(const amsa_h5_game *game, int64_t first, int64_t count, int64_t *starts,
                            amsa_error *error);

#endif
