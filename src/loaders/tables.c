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

enum { MOST_TYPED_DECIMALS = 6, POOL_BYTES = 1 << 14, LONGEST = 60 };

int amsa_check_limit(amsa_game_tables *tables, const char *what, double size, double most) {
  if (size <= most) return AMSA_OK;
  return amsa_refuse(tables, "it has %.15g %s; amsa takes up to %.15g", size, what, most);
}

int amsa_set_sizes(amsa_game_tables *tables, int64_t states, const int64_t actions[2]) {
  amsa_game_info *info = &tables->info;
  double width = (double)actions[0] * (double)actions[1];
  AMSA_TRY(amsa_check_limit(tables, "states", (double)states, AMSA_MAX_STATES));
  AMSA_TRY(amsa_check_limit(tables, "actions", width, AMSA_MAX_ACTIONS));
  info->states = info->successors = states;
  info->actions = (int)actions[0];
  info->actions2 = info->kind == AMSA_ZERO_SUM ? (int)actions[1] : 0;
  amsa_game_count_players(info);
  tables->width = (int)width;
  return AMSA_OK;
}

/* ---- Messages ---- */

static int refuse(amsa_game_tables *tables, const char *row, const char *format, va_list values) {
  amsa_fail_list(tables->error, AMSA_BAD_INPUT, format, values);
  if (row) amsa_error_place(tables->error, "%s", row);
  if (tables->line) amsa_error_place(tables->error, "line %" PRId64, tables->line);
  return amsa_error_place(tables->error, "%s", tables->place);
}

int amsa_refuse(amsa_game_tables *tables, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int code = refuse(tables, NULL, format, values);
  va_end(values);
  return code;
}

int amsa_refuse_in(amsa_game_tables *tables, const char *place, const char *format, ...) {
  va_list values;
  va_start(values, format);
  amsa_fail_list(tables->error, AMSA_BAD_INPUT, format, values);
  va_end(values);
  return amsa_error_place(tables->error, "%s", place);
}

int amsa_refuse_row(amsa_game_tables *tables, int64_t state, int action, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int code = refuse(tables, amsa_row_name(tables, state, action).text, format, values);
  va_end(values);
  return code;
}

void amsa_note_file(amsa_game_tables *tables, const char *format, ...) {
  char text[sizeof tables->error->note];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof text, format, values);
  va_end(values);
  const char *slash = strrchr(tables->path, '/');
  if (!*tables->error->note)
    amsa_note(tables->error, "%s: %s", slash ? slash + 1 : tables->path, text);
  else
    amsa_note(tables->error, "%s", text);
}

void amsa_note_costs(amsa_game_tables *tables) {
  amsa_note_file(tables, "costs count as negative rewards, so the values are negated costs");
}

int amsa_check_memory(amsa_game_tables *tables) {
  AMSA_TRY(amsa_arena_check(&tables->arena, tables->error));
  AMSA_TRY(amsa_arena_check(&tables->block.arena, tables->error));
  return amsa_arena_check(&tables->scratch, tables->error);
}

/* ---- Labels and names ---- */

amsa_label_type amsa_label_text(const amsa_game_tables *tables, amsa_axis axis, int64_t index,
                                char *text, size_t size) {
  const amsa_labels *labels = &tables->labels[axis];
  index -= labels->first;
  if (index < 0 || index >= labels->count) return AMSA_NO_LABEL;
  char number[AMSA_REAL_TEXT];
  snprintf(text, size, "%s",
           labels->texts ? labels->texts[index] : amsa_format_real(labels->numbers[index], number));
  return labels->texts ? AMSA_TEXT_LABEL : AMSA_NUMBER_LABEL;
}

int32_t amsa_action_label(const amsa_game_tables *tables, int player, int64_t state, int action) {
  const int32_t *own = tables->own_actions[player];
  return own ? own[state * tables->info.player_actions[player] + action] : action;
}

void amsa_phrase_add(amsa_phrase *phrase, const char *format, ...) {
  size_t used = strlen(phrase->text);
  va_list values;
  va_start(values, format);
  vsnprintf(phrase->text + used, sizeof phrase->text - used, format, values);
  va_end(values);
}

static void add_label(const amsa_game_tables *tables, amsa_phrase *phrase, const char *before,
                      amsa_axis axis, int64_t index) {
  char label[64] = "*"; /* if the index is AMSA_EVERY */
  bool labelled = amsa_label_text(tables, axis, index, label, sizeof label);
  if (tables->reader->indexed)
    amsa_phrase_add(phrase, labelled ? "%s%" PRId64 " (%s)" : "%s%" PRId64, before, index, label);
  else
    amsa_phrase_add(phrase, "%s%s", before, label);
}

amsa_phrase amsa_row_name(const amsa_game_tables *tables, int64_t state, int action) {
  const amsa_game_info *info = &tables->info;
  const char *lead = info->players > 1 ? ", actions " : ", action ";
  amsa_phrase name = {""};
  add_label(tables, &name, "state ", AMSA_AXIS_STATE, state);
  for (int p = 0; action >= 0 && p < info->players; p++)
    add_label(tables, &name, p ? " and " : lead, amsa_player_axis(p),
              amsa_action_label(tables, p, state, amsa_player_action(info, p, action)));
  return name;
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

static bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
static bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

static bool is_listed(const char *text, size_t length, const char *list) {
  char key[LONGEST + 3] = " ";
  size_t used = 1;
  for (size_t i = 0; i < length && used <= LONGEST; i++) {
    char c = is_upper(text[i]) ? (char)(text[i] + 32) : text[i];
    if (is_lower(c) || (c >= '0' && c <= '9') || c == '\'') key[used++] = c;
  }
  key[used] = ' ';
  return used > 1 && strstr(list, key);
}

bool amsa_name_is(const char *name, const char *list) {
  return is_listed(name, strcspn(name, "(["), list);
}

bool amsa_name_has(const char *name, const char *list) {
  for (size_t length = 0; *name; name += length ? length : 1) {
    for (length = 0; is_upper(name[length]);) length++;
    while (is_lower(name[length])) length++;
    if (is_listed(name, length, list)) return true;
    if (length > 2 && name[length - 1] == 's' && is_listed(name, length - 1, list)) return true;
  }
  return false;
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
bool amsa_total_divide(amsa_game_tables *tables, const amsa_total *total, double precision,
                       int64_t count, double *terms) {
  double gap = fabs(total->sum - 1), typed = fmin(0.005 * (double)total->hundredths, 0.025);
  if (total->decimals > 2)
    typed = total->decimals > MOST_TYPED_DECIMALS ? 0 : fmin(total->slack, 0.01);
  if (gap <= 8 * DBL_EPSILON) return true;
  if (!(gap <= fmax(ALWAYS_RENORMALISED, 2 * precision) || gap < 0.999 * typed)) return false;
  if (gap > ROUNDING) tables->block.largest_error = fmax(tables->block.largest_error, gap);
  for (int64_t i = 0; i < count; i++) terms[i] /= total->sum;
  return true;
}

static int rescale(amsa_game_tables *tables, int64_t state, int action, int64_t count,
                   double *probability, double precision) {
  amsa_total total = {0};
  amsa_total_add(&total, count, probability);
  if (amsa_total_divide(tables, &total, precision, count, probability)) return AMSA_OK;
  const char *if_empty = " (if the action is illegal there, give it a reward of -inf)";
  amsa_refuse_row(tables, state, action, "the probabilities sum to %.10g, not 1%s", total.sum,
                  count ? "" : if_empty);
  if (tables->sum_hint) amsa_error_remedy(tables->error, "%s", tables->sum_hint);
  return AMSA_BAD_INPUT;
}

int amsa_normalise(amsa_game_tables *tables, int64_t state, int action, int64_t count,
                   double *probability, double precision) {
  for (double *p = probability; p < probability + count; p++) {
    if (*p < 0 && *p >= -4 * precision) *p = 0; /* 1 - p - q may come out just below 0 */
    if (*p >= 0 && *p < INFINITY) continue;
    const char *fault = *p < 0 ? "negative" : "infinite";
    return amsa_refuse_row(tables, state, action, "a probability is %s (%g)",
                           isnan(*p) ? "NaN" : fault, *p);
  }
  return rescale(tables, state, action, count, probability, precision);
}

/* ---- Rows ---- */

/* Counted from the first, so that equal rewards keep their bits. */
double amsa_mean_reward(int64_t count, const double *probability, const double *reward) {
  double first = reward[0], excess = 0, mass = 0, unbounded = 0;
  for (int64_t i = 0; i < count; i++) {
    if (!(probability[i] > 0 && isfinite(probability[i]))) continue;
    if (mass == 0) first = reward[i];
    if (!isfinite(reward[i])) unbounded += reward[i];
    mass += probability[i];
    excess += probability[i] * (reward[i] - first);
  }
  return unbounded != 0 ? unbounded : mass > 0 ? first + excess / mass : first;
}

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
                             double *values) {
  bool balanced = true;
  for (int k = 0; k <= tables->couplings; k++) {
    double sum = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
      sum += values[k * count + i];
      size += fabs(values[k * count + i]);
    }
    if (!isfinite(size))
      return amsa_refuse_row(tables, state, action, "%s is NaN or infinite",
                             k ? "an entry of /transition_coupling" : "a probability");
    if (k) balanced &= fabs(sum) <= 64 * tables->precision * size;
  }
  return balanced ? rescale(tables, state, action, count, values, tables->precision) : AMSA_OK;
}

int amsa_add_row(amsa_game_tables *tables, int64_t state, int action, amsa_successor *successors,
                 int64_t count, const double *coupling) {
  amsa_game_block *block = &tables->block;
  int64_t row = (state - block->first) * tables->width + action, start = block->row_start[row];
  int couplings = tables->couplings;
  count = block->legal[row] ? tidy(successors, count, coupling, couplings) : 0;
  block->row_start[row + 1] = start + count;
  if (!block->legal[row]) return AMSA_OK;
  if (count > tables->info.successors)
    return amsa_refuse_row(tables, state, action, "the file changed while it was read");
  block->next = amsa_arena_grow(&block->arena, block->next, start + count, sizeof *block->next);
  block->probability = amsa_arena_grow(&block->arena, block->probability,
                                       (start + count) * (1 + couplings), sizeof(double));
  if (!block->next || !block->probability) return amsa_check_memory(tables);
  double *values = block->probability + start * (1 + couplings);
  for (int64_t i = 0; i < count; i++) {
    block->next[start + i] = (int32_t)successors[i].state;
    values[i] = successors[i].probability;
    for (int k = 0; k < couplings; k++)
      values[(k + 1) * count + i] = coupling[successors[i].state * couplings + k];
  }
  if (couplings) return check_coupled_row(tables, state, action, count, values);
  return amsa_normalise(tables, state, action, count, values, tables->precision);
}

/* A joint action that is illegal although some first players' part, and that of the others, are
 * each legal in another; or -1. The others have `rest` joint actions. */
static int find_gap(const bool *legal, int width, int rest, const bool *first_legal) {
  const bool *reference = legal + (first_legal - legal) / rest * rest;
  for (const bool *run = legal; rest > 1 && run < legal + width; run += rest) {
    if (!memchr(run, true, (size_t)rest)) continue;
    for (int b = 0; b < rest; b++)
      if (run[b] != reference[b]) return (int)((run[b] ? reference : run) - legal) + b;
  }
  return -1;
}

int amsa_check_legal(amsa_game_tables *tables, const char *why) {
  for (int64_t s = 0; s < tables->block.count; s++) {
    const bool *legal = tables->block.legal + s * tables->width;
    const bool *first = memchr(legal, true, (size_t)tables->width);
    int64_t state = tables->block.first + s;
    if (!first) return amsa_refuse_row(tables, state, -1, "it has no legal action");
    for (int p = 0, rest = tables->width; p < tables->info.players; p++) {
      rest /= tables->info.player_actions[p];
      int gap = find_gap(legal, tables->width, rest, first);
      if (gap >= 0)
        return amsa_refuse_row(tables, state, gap, "%s, although each of %s is legal in that state",
                               why, tables->info.players == 2 ? "the two" : "them");
    }
  }
  return AMSA_OK;
}

int amsa_apply_mask(amsa_game_tables *tables, int player, const double *mask) {
  for (int j = 0; j < tables->width; j++) {
    const double *allowed = mask + amsa_player_action(&tables->info, player, j);
    for (int64_t s = 0; s < tables->block.count; s++) {
      double value = allowed[s * tables->info.player_actions[player]];
      tables->block.legal[s * tables->width + j] &= value == 1;
      if (value != 0 && value != 1)
        return amsa_refuse_row(tables, tables->block.first + s, j, "the value is %g, not 0 or 1",
                               value);
    }
  }
  return AMSA_OK;
}
