/* Small things that several games need. */
#ifndef AMSA_GAMES_COMMON_H
#define AMSA_GAMES_COMMON_H

#include <amsa/game.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static inline int64_t clip(int64_t x, int64_t least, int64_t most) {
  return x < least ? least : x > most ? most : x;
}

/* A row with one successor. */
static inline int move_to(int64_t state, int64_t *next, double *probability) {
  next[0] = state;
  probability[0] = 1;
  return 1;
}

/* All the mass in one state. */
static inline void start_at(int64_t state, int64_t first, int count, double *mass) {
  for (int i = 0; i < count; i++) mass[i] = first + i == state;
}

/* The aggregate of a game that sees the whole state-action distribution. */
static inline int joint_weight(int64_t row, int *index, double *weight) {
  index[0] = (int)row;
  weight[0] = 1;
  return 1;
}

static inline amsa_label_type text_label(const char *name, char *text, size_t size) {
  snprintf(text, size, "%s", name);
  return AMSA_TEXT_LABEL;
}

static inline amsa_label_type number_label(double value, char *text, size_t size) {
  snprintf(text, size, "%.17g", value);
  return AMSA_NUMBER_LABEL;
}

/* "firm 1", "firm 2", ... */
static inline amsa_label_type counted_label(const char *noun, int64_t index, char *text,
                                            size_t size) {
  snprintf(text, size, "%s %" PRId64, noun, index + 1);
  return AMSA_TEXT_LABEL;
}

/* Of any player. */
static inline int is_action_axis(amsa_axis axis) {
  return axis == AMSA_AXIS_ACTION || axis == AMSA_AXIS_ACTION2 || axis >= AMSA_AXIS_ACTION3;
}

/* The label "A i, B j" of an index into a table with rows of `columns` entries. */
static inline amsa_label_type pair_label(const char *row_name, const char *column_name,
                                         int64_t index, int64_t columns, char *text, size_t size) {
  snprintf(text, size, "%s %" PRId64 ", %s %" PRId64, row_name, index / columns, column_name,
           index % columns);
  return AMSA_TEXT_LABEL;
}

/* Refuses a product of options that is too large. It is a double, so that it cannot overflow. */
static inline int check_product(const char *keys, const char *what, double product, double most,
                                amsa_error *error) {
  if (product <= most) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: that makes %.15g %s; amsa takes at most %.15g", keys,
                   product, what, most);
}

static inline int check_states(const char *keys, double states, amsa_error *error) {
  return check_product(keys, "states", states, 2e9, error);
}

static inline int check_length(const char *key, amsa_reals list, int64_t length, const char *each,
                               amsa_error *error) {
  if (list.count == length && !list.rows) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: it takes a flat list of %" PRId64 " numbers, %s",
                   key, length, each);
}

/* OpenSpiel's `size` is MFGLib's `n`, and its games take either. Returns 0 if the two conflict. */
static inline int64_t size_or_n(int64_t *size, int64_t n, int64_t otherwise, amsa_error *error) {
  if (*size == AMSA_UNSET && n == AMSA_UNSET) *size = otherwise;
  if (*size == AMSA_UNSET) return n;
  if (n == AMSA_UNSET || n == *size) return *size;
  amsa_fail(error, AMSA_BAD_INPUT, "game.n: it is another name for game.size; give only one");
  return 0;
}

/* Replaces *table by a new one of `count` numbers. */
static inline int make_table(double **table, double count, amsa_error *error) {
  double bytes = (count + 1) * sizeof(double);
  free(*table);
  *table = bytes < (double)PTRDIFF_MAX ? malloc((size_t)bytes) : NULL;
  if (*table) return AMSA_OK;
  amsa_fail(error, AMSA_FAILED, "out of memory: the game's tables need %.3g GB on this rank",
            bytes / 1e9);
  return AMSA_FAILED;
}

#endif
