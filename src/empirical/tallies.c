#include "empirical/tallies.h"

#include <math.h>
#include <string.h>

enum { LIKELY_SUCCESSORS = 32 }; /* of a simulator that lists none */

static int density_features(const amsa_game_info *info) {
  return info->transition_sees & AMSA_SEES_DENSITY ? info->populations : 0;
}

int amsa_count_features(const amsa_game_info *info) {
  int all = density_features(info);
  if (info->transition_sees & AMSA_SEES_AGGREGATES) all += info->aggregates;
  return all <= AMSA_MOST_FEATURES ? all : 0;
}

int amsa_aggregate_features(const amsa_game_info *info) {
  int all = amsa_count_features(info);
  return all ? all - density_features(info) : 0;
}

void amsa_read_features(const amsa_game_info *info, const amsa_field *field, double *x) {
  int aggregates = amsa_aggregate_features(info);
  for (int k = 0, all = amsa_count_features(info); k < all; k++)
    x[k] =
        k < aggregates ? field->aggregates[k] : field->densities[(k - aggregates) * field->stride];
}

int amsa_tallies_check(const amsa_game_info *info, const char *key, amsa_error *error) {
  double nodes = amsa_space_largest_block(info->states, info->populations, 1);
  if (nodes * amsa_game_width(info) * (double)amsa_tally_layers(info) < 0x1p32) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "%s: transitions are counted for up to 2^32 pairs of a state and an action",
                   key);
}

double amsa_tallies_bytes(const amsa_game_instance *game) {
  const amsa_game_info *info = &game->info;
  double features = amsa_count_features(info), successors = info->mean_successors;
  if (!game->calls.transition && !game->calls.successors)
    successors = fmin(successors, LIKELY_SUCCESSORS);
  double entries = amsa_tally_rows(info) * (successors + features);
  /* Two counters and their lists, three tallies, and the estimate with its kernel. */
  return entries * (128 + 24 * (3 + features) + 8 * features + 40);
}

/* The entries of counts[first, end), which share a row. Returns where the next go. */
static double *tally_row(const amsa_model *model, const amsa_flow *flow, const amsa_count *first,
                         const amsa_count *end, double *entry) {
  int features = amsa_count_features(model->info);
  double x[1 + AMSA_MOST_FEATURES] = {1}, total = 0;
  if (features) {
    int64_t layers = amsa_tally_layers(model->info), node = first->row / layers / model->actions;
    amsa_crowd crowd = amsa_flow_crowd(model, flow, first->row % layers);
    amsa_field field = amsa_model_field(model, &crowd, node - model->space.first_tile * AMSA_LANES);
    amsa_read_features(model->info, &field, x + 1);
  }
  for (const amsa_count *move = first; move < end; move++) {
    *entry++ = move->row, *entry++ = move->next;
    for (int k = 0; k <= features; k++) *entry++ = (double)move->count * x[k];
    total += (double)move->count;
  }
  for (int j = 0; j < features; j++) {
    *entry++ = first->row, *entry++ = AMSA_MOMENT + j;
    for (int k = 0; k <= features; k++) *entry++ = total * x[1 + j] * x[k];
  }
  return entry;
}

static void tally(amsa_tallies *self, const amsa_model *model, amsa_counts counts,
                  const amsa_flow *flow) {
  const amsa_count *end = counts.entry + counts.length;
  self->length = counts.length;
  for (const amsa_count *move = counts.entry; move < end; move++)
    if (move == counts.entry || move->row != move[-1].row) self->length += self->features;
  double *entry = self->entry =
      AMSA_NEW(&self->arena, double, self->length *amsa_tallies_width(self));
  for (const amsa_count *first = counts.entry, *last = first; entry && first < end; first = last) {
    while (last < end && last->row == first->row) last++;
    entry = tally_row(model, flow, first, last, entry);
  }
}

static inline int compare(const double *a, const double *b) {
  int column = a[AMSA_TALLY_ROW] != b[AMSA_TALLY_ROW] ? AMSA_TALLY_ROW : AMSA_TALLY_NEXT;
  return (a[column] > b[column]) - (a[column] < b[column]);
}

static void merge(amsa_tallies *sum, double kept, const amsa_tallies *old,
                  const amsa_tallies *fresh) {
  int64_t width = amsa_tallies_width(sum), i = kept > 0 ? 0 : old->length, j = 0;
  for (double *to = sum->entry; i < old->length || j < fresh->length; to += width, sum->length++) {
    int order = i == old->length     ? 1
                : j == fresh->length ? -1
                                     : compare(old->entry + i * width, fresh->entry + j * width);
    const double *a = order <= 0 ? old->entry + i++ * width : NULL;
    const double *b = order >= 0 ? fresh->entry + j++ * width : NULL;
    for (int64_t k = 0; k < width; k++)
      to[k] = k < AMSA_TALLY_SUMS ? (a ? a : b)[k] : (a ? kept * a[k] : 0) + (b ? b[k] : 0);
  }
}

int amsa_tallies_add(amsa_tallies *sum, double kept, const amsa_tallies *old,
                     const amsa_model *model, amsa_counts counts, const amsa_flow *flow,
                     amsa_error *error) {
  amsa_tallies fresh = {.features = old->features}, both = fresh;
  tally(&fresh, model, counts, flow);
  both.entry =
      AMSA_NEW(&both.arena, double, (old->length + fresh.length) * amsa_tallies_width(old));
  if (fresh.entry && both.entry) merge(&both, kept, old, &fresh);
  int code = amsa_arena_check(fresh.entry ? &both.arena : &fresh.arena, error);
  amsa_tallies_clear(&fresh);
  amsa_tallies_clear(sum);
  *sum = both;
  return code;
}

int amsa_tallies_append(amsa_tallies *self, int64_t length, const double *entry,
                        amsa_error *error) {
  size_t bytes = (size_t)amsa_tallies_width(self) * sizeof(double);
  double *all = amsa_arena_grow(&self->arena, self->entry, self->length + length, bytes);
  if (!all) return amsa_arena_check(&self->arena, error);
  memcpy(all + self->length * amsa_tallies_width(self), entry, (size_t)length * bytes);
  self->entry = all;
  self->length += length;
  return AMSA_OK;
}

void amsa_tallies_clear(amsa_tallies *self) {
  amsa_arena_release(&self->arena);
  *self = (amsa_tallies){.features = self->features};
}
