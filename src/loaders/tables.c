#include "loaders/tables.h"

#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A sum this close to 1 is always renormalised; one further than the second is worth a note. */
#define ALWAYS_RENORMALISED 1e-5
#define ROUNDING 1e-6

enum { MOST_TYPED_DECIMALS = 6, POOL_BYTES = 1 << 14 };

/* ---- Messages and labels ---- */

void amsa_tables_note(const amsa_game_tables *tables, amsa_error *error, const char *format, ...) {
  char text[sizeof error->note];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  const char *slash = strrchr(tables->path, '/');
  if (strstr(error->note, text)) return;
  amsa_error longer = {0};
  if (error->note[0])
    amsa_note(&longer, "%s; %s", error->note, text);
  else
    amsa_note(&longer, "%s: %s", slash ? slash + 1 : tables->path, text);
  memcpy(error->note, longer.note, sizeof error->note);
}

amsa_label_type amsa_tables_label(const amsa_game_tables *tables, amsa_axis axis, int64_t index,
                                  char *text, size_t size) {
  if ((int)axis >= AMSA_LABELLED_AXES) return AMSA_NO_LABEL;
  const amsa_labels *labels = &tables->labels[axis];
  index -= labels->first;
  if (index < 0 || index >= labels->count) return AMSA_NO_LABEL;
  char number[AMSA_REAL_TEXT];
  snprintf(text, size, "%s",
           labels->texts ? labels->texts[index] : amsa_format_real(labels->numbers[index], number));
  return labels->texts ? AMSA_TEXT_LABEL : AMSA_NUMBER_LABEL;
}

int32_t amsa_tables_action(const amsa_game_tables *tables, int player, int64_t state, int action) {
  const amsa_own_actions *own = &tables->own_actions[player];
  return own->label ? own->label[state * own->width + action] : action;
}

amsa_label_type amsa_tables_action_label(const amsa_game_tables *tables, int player, int64_t state,
                                         int action, char *text, size_t size) {
  int32_t index = amsa_tables_action(tables, player, state, action);
  if (index >= 0) return amsa_tables_label(tables, AMSA_AXIS_ACTION + player, index, text, size);
  snprintf(text, size, "%s", index == AMSA_EVERY ? "*" : "");
  return AMSA_TEXT_LABEL;
}

const char *amsa_pool_copy(amsa_text_pool *pool, amsa_arena *arena, const char *text) {
  size_t size = strlen(text) + 1;
  if (size > pool->left) {
    pool->free = AMSA_NEW(arena, char, (int64_t)size + POOL_BYTES);
    pool->left = pool->free ? size + POOL_BYTES : 0;
    if (!pool->free) return NULL;
  }
  pool->left -= size;
  return memcpy(pool->free + pool->left, text, size);
}

typedef struct {
  char text[96];
} name;

/* A CSV table has only labels; an HDF5 file has indices, and labels beside them. */
static name name_of(const amsa_game_tables *tables, amsa_axis axis, int64_t state, int64_t index) {
  char label[64];
  name found;
  int player = (int)axis - AMSA_AXIS_ACTION;
  if (player < 0
          ? !amsa_tables_label(tables, axis, index, label, sizeof label)
          : !amsa_tables_action_label(tables, player, state, (int)index, label, sizeof label))
    snprintf(found.text, sizeof found.text, "%" PRId64, index);
  else if (tables->reader == &amsa_csv_game_reader)
    snprintf(found.text, sizeof found.text, "%s", label);
  else
    snprintf(found.text, sizeof found.text, "%" PRId64 " (%s)", index, label);
  return found;
}

int amsa_tables_fail(const amsa_game_tables *tables, int64_t state, int action, amsa_error *error,
                     const char *format, ...) {
  char cause[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  name place = name_of(tables, AMSA_AXIS_STATE, state, state);
  if (action < 0) return amsa_fail(error, AMSA_BAD_INPUT, "state %s: %s", place.text, cause);
  if (tables->info.kind != AMSA_ZERO_SUM)
    return amsa_fail(error, AMSA_BAD_INPUT, "state %s, action %s: %s", place.text,
                     name_of(tables, AMSA_AXIS_ACTION, state, action).text, cause);
  return amsa_fail(error, AMSA_BAD_INPUT, "state %s, actions %s and %s: %s", place.text,
                   name_of(tables, AMSA_AXIS_ACTION, state, action / tables->info.actions2).text,
                   name_of(tables, AMSA_AXIS_ACTION2, state, action % tables->info.actions2).text,
                   cause);
}

/* ---- Distributions ---- */

/* The decimals that write x, also after it was stored in single precision. */
static int decimals_of(double x) {
  int decimals = 0;
  for (; decimals <= MOST_TYPED_DECIMALS && fabs(x - rint(x)) > x * FLT_EPSILON; decimals++)
    x *= 10;
  return decimals;
}

void amsa_total_add(amsa_total *total, int64_t count, const double *terms) {
  static const double last_place[] = {1e-3, 1e-3, 1e-3, 1e-3, 1e-4, 1e-5, 1e-6, 0};
  for (int64_t i = 0; i < count; i++) {
    double term = terms[i] - total->compensation, sum = total->sum + term; /* Kahan's sum */
    total->compensation = (sum - total->sum) - term;
    total->sum = sum;
    if (terms[i] == 0 || total->decimals > MOST_TYPED_DECIMALS) continue;
    int decimals = decimals_of(terms[i]);
    total->slack += last_place[decimals];
    total->hundredths += decimals == 2;
    if (decimals > total->decimals) total->decimals = decimals;
  }
}

/* Terms of three or more decimals may have been cut off (0.666, 0.333). Those of two must have been
 * rounded (0.33, 0.33, 0.33), so that 0.5 and 0.49 count as a slip. */
double amsa_total_divisor(const amsa_total *total, double precision, amsa_game_block *block) {
  double gap = fabs(total->sum - 1);
  double typed = total->decimals > MOST_TYPED_DECIMALS ? 0
                 : total->decimals > 2                 ? fmin(total->slack, 0.01)
                                       : fmin(0.005 * (double)total->hundredths, 0.025);
  if (gap <= 8 * DBL_EPSILON) return 1;
  if (!(gap <= fmax(ALWAYS_RENORMALISED, 2 * precision) || gap < 0.999 * typed)) return 0;
  if (gap > ROUNDING) block->largest_error = fmax(block->largest_error, gap);
  return total->sum;
}

static int rescale(amsa_game_tables *tables, int64_t state, int action, int64_t count,
                   double *probability, double precision, amsa_error *error) {
  amsa_total total = {0};
  amsa_total_add(&total, count, probability);
  double divisor = amsa_total_divisor(&total, precision, &tables->block);
  if (divisor == 0)
    return amsa_tables_fail(tables, state, action, error, "the probabilities sum to %.10g, not 1",
                            total.sum);
  for (int64_t i = 0; divisor != 1 && i < count; i++) probability[i] /= divisor;
  return AMSA_OK;
}

int amsa_tables_normalise(amsa_game_tables *tables, int64_t state, int action, int64_t count,
                          double *probability, double precision, amsa_error *error) {
  for (int64_t i = 0; i < count; i++) {
    /* 1 - p - q may come out just below 0. */
    if (probability[i] < 0 && probability[i] >= -4 * precision) probability[i] = 0;
    if (!(probability[i] >= 0 && probability[i] < INFINITY))
      return amsa_tables_fail(tables, state, action, error, "a probability is %s (%g)",
                              probability[i] < 0      ? "negative"
                              : isnan(probability[i]) ? "NaN"
                                                      : "infinite",
                              probability[i]);
  }
  return rescale(tables, state, action, count, probability, precision, error);
}

/* ---- Rows ---- */

static int compare_successors(const void *one, const void *other) {
  const amsa_successor *a = one, *b = other;
  if (a->state != b->state) return a->state < b->state ? -1 : 1;
  return (a->probability > b->probability) - (a->probability < b->probability);
}

/* Sorts, adds up repeats and drops what is out of reach, so that every way of writing a row gives
 * the same bits. Returns the new length. */
static int64_t tidy(amsa_successor *list, int64_t count, const double *coupling, int couplings) {
  bool sorted = true;
  for (int64_t i = 1; i < count; i++) sorted &= list[i - 1].state < list[i].state;
  if (!sorted) qsort(list, (size_t)count, sizeof *list, compare_successors);
  int64_t kept = 0;
  for (int64_t i = 0; i < count;) {
    amsa_successor merged = list[i++];
    while (i < count && list[i].state == merged.state) merged.probability += list[i++].probability;
    bool reached = merged.probability != 0;
    for (int k = 0; k < couplings; k++) reached |= coupling[merged.state * couplings + k] != 0;
    if (reached) list[kept++] = merged;
  }
  return kept;
}

/* If the coupling only moves mass between successors, the row must sum to 1 without it. Otherwise
 * its sum, like its signs, depends on the mean field, and the model checks it in every one. */
static int check_coupled_row(amsa_game_tables *tables, int64_t state, int action, int64_t count,
                             double *values, amsa_error *error) {
  bool balanced = true;
  for (int k = 0; k <= tables->couplings; k++) {
    double sum = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
      sum += values[k * count + i];
      size += fabs(values[k * count + i]);
    }
    if (!isfinite(size))
      return amsa_tables_fail(tables, state, action, error, "%s is NaN or infinite",
                              k ? "an entry of /transition_coupling" : "a probability");
    if (k) balanced &= fabs(sum) <= 64 * tables->precision * size;
  }
  return balanced ? rescale(tables, state, action, count, values, tables->precision, error)
                  : AMSA_OK;
}

int amsa_tables_add_row(amsa_game_tables *tables, int64_t row, amsa_successor *successors,
                        int64_t count, const double *coupling, amsa_error *error) {
  amsa_game_block *block = &tables->block;
  int64_t start = block->row_start[row], state = block->first + row / tables->width;
  int action = (int)(row % tables->width), couplings = coupling ? tables->couplings : 0;
  count = block->legal[row] ? tidy(successors, count, coupling, couplings) : 0;
  block->row_start[row + 1] = start + count;
  if (!block->legal[row]) return AMSA_OK;
  if (count == 0)
    return amsa_tables_fail(tables, state, action, error,
                            "the probabilities sum to 0, not 1 (if the action is illegal there, "
                            "give it a reward of -inf)");
  if (count > tables->info.successors)
    return amsa_tables_fail(tables, state, action, error, "the file changed while it was read");
  block->next = amsa_arena_grow(&block->arena, block->next, start + count, sizeof *block->next);
  block->probability = amsa_arena_grow(&block->arena, block->probability,
                                       (start + count) * (1 + couplings), sizeof(double));
  AMSA_TRY(amsa_arena_check(&block->arena, error));
  double *values = block->probability + start * (1 + couplings);
  for (int64_t i = 0; i < count; i++) {
    block->next[start + i] = (int32_t)successors[i].state;
    values[i] = successors[i].probability;
    for (int k = 0; k < couplings; k++)
      values[(k + 1) * count + i] = coupling[successors[i].state * couplings + k];
  }
  if (couplings) return check_coupled_row(tables, state, action, count, values, error);
  return amsa_tables_normalise(tables, state, action, count, values, tables->precision, error);
}

/* A pair that is illegal although each of its actions is legal beside some other, or -1. */
static int find_gap(const bool *legal, int actions, int actions2, int first_legal) {
  const bool *reference = legal + first_legal / actions2 * actions2;
  for (int a = 0; a < actions; a++) {
    const bool *pairs = legal + a * actions2;
    if (!memchr(pairs, true, (size_t)actions2)) continue;
    for (int b = 0; b < actions2; b++)
      if (pairs[b] != reference[b]) return (int)((pairs[b] ? reference : pairs) - legal) + b;
  }
  return -1;
}

int amsa_tables_check_legal(const amsa_game_tables *tables, const char *why, amsa_error *error) {
  const amsa_game_info *info = &tables->info;
  for (int64_t s = 0; s < tables->block.count; s++) {
    const bool *legal = tables->block.legal + s * tables->width;
    const bool *first = memchr(legal, true, (size_t)tables->width);
    int64_t state = tables->block.first + s;
    if (!first) return amsa_tables_fail(tables, state, -1, error, "it has no legal action");
    if (info->kind != AMSA_ZERO_SUM) continue;
    int gap = find_gap(legal, info->actions, info->actions2, (int)(first - legal));
    if (gap >= 0)
      return amsa_tables_fail(tables, state, gap, error,
                              "%s, although each of the two is legal in that state", why);
  }
  return AMSA_OK;
}
