#include "empirical/tallies.h"

#include "base/isa.h"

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
  return 64 * amsa_tally_rows(info) + entries * (128 + 24 * (3 + features) + 8 * features + 40);
}

/* A merge of the old tallies and the draws, which are all in order. */
typedef struct {
  const amsa_model *model;
  int features, draws;
  const amsa_draw *draw;
  double kept;
  const double *old, *old_end;
  int64_t taken[AMSA_MOST_DRAWS];
  uint64_t key[AMSA_MOST_DRAWS]; /* of each draw's next count */
  /* Of the present row, in each draw: its moves so far, and 1 and the features. */
  double moves[AMSA_MOST_DRAWS], x[AMSA_MOST_DRAWS][1 + AMSA_MOST_FEATURES];
} merging;

static inline uint64_t old_key(const merging *self) {
  if (self->old == self->old_end) return UINT64_MAX;
  return (uint64_t)self->old[AMSA_TALLY_ROW] << 32 | (uint64_t)self->old[AMSA_TALLY_NEXT];
}

static inline void look_at(merging *self, int i, int64_t at) {
  const amsa_counts *counts = &self->draw[i].counts;
  self->taken[i] = at;
  self->key[i] = at < counts->length ? amsa_count_key(counts->entry[at]) : UINT64_MAX;
}

static inline uint64_t least_key(const merging *self) {
  uint64_t least = old_key(self);
  for (int i = 0; i < self->draws; i++) least = self->key[i] < least ? self->key[i] : least;
  return least;
}

static void begin_row(merging *self, int64_t row) {
  const amsa_model *model = self->model;
  int64_t layers = amsa_tally_layers(model->info);
  int64_t node = row / layers / model->actions - model->space.first_tile * AMSA_LANES;
  for (int i = 0; i < self->draws; i++) {
    amsa_crowd crowd = amsa_flow_crowd(model, &self->draw[i].crowd, row % layers);
    amsa_field field = amsa_model_field(model, &crowd, node);
    amsa_read_features(model->info, &field, self->x[i] + 1);
    self->moves[i] = 0;
  }
}

/* Writes the entry of this key, with what is kept of the old one. Returns its sums. */
static inline double *begin_entry(merging *self, uint64_t key, double *entry) {
  bool had = old_key(self) == key;
  entry[AMSA_TALLY_ROW] = (double)(key >> 32);
  entry[AMSA_TALLY_NEXT] = (double)(uint32_t)key;
  for (int k = AMSA_TALLY_SUMS; had && k <= AMSA_TALLY_SUMS + self->features; k++)
    entry[k] = self->kept * self->old[k];
  if (had) self->old += AMSA_TALLY_SUMS + 1 + self->features;
  return entry + AMSA_TALLY_SUMS;
}

static inline void add_features(const merging *self, int i, double times, double *restrict sums) {
  const double *restrict x = self->x[i];
  for (int k = 0, features = self->features; k <= features; k++) sums[k] += times * x[k];
}

AMSA_VECTORISED(static, merge, (merging * self, amsa_tallies *sum), (self, sum)) {
  int64_t width = amsa_tallies_width(sum);
  for (uint64_t key = least_key(self); key < UINT64_MAX; key = least_key(self)) {
    uint64_t moments = (key >> 32 << 32) + (uint64_t)AMSA_MOMENT;
    if (self->features) begin_row(self, (int64_t)(key >> 32));
    for (; key < moments; key = least_key(self)) {
      double *sums = begin_entry(self, key, sum->entry + sum->length++ * width);
      for (int i = 0; i < self->draws; i++) {
        if (self->key[i] != key) continue;
        double count = (double)self->draw[i].counts.entry[self->taken[i]].count;
        look_at(self, i, self->taken[i] + 1);
        add_features(self, i, count, sums);
        self->moves[i] += count;
      }
    }
    for (int j = 0; j < self->features; j++) {
      double *sums = begin_entry(self, moments + (uint64_t)j, sum->entry + sum->length++ * width);
      for (int i = 0; i < self->draws; i++)
        add_features(self, i, self->moves[i] * self->x[i][1 + j], sums);
    }
  }
}

/* The merge without its sums. */
static int64_t count_entries(merging self) {
  int64_t entries = 0;
  for (uint64_t key, last = UINT64_MAX; (key = least_key(&self)) < UINT64_MAX; last = key) {
    entries += ((uint32_t)key < AMSA_MOMENT) + (key >> 32 != last >> 32 ? self.features : 0);
    if (old_key(&self) == key) self.old += AMSA_TALLY_SUMS + 1 + self.features;
    for (int i = 0; i < self.draws; i++)
      if (self.key[i] == key) look_at(&self, i, self.taken[i] + 1);
  }
  return entries;
}

int amsa_tallies_add(amsa_tallies *sum, double kept, const amsa_tallies *old,
                     const amsa_model *model, int draws, const amsa_draw *draw, amsa_error *error) {
  int64_t width = amsa_tallies_width(old);
  merging all = {model, old->features, draws, draw, kept, .old = old->entry, .old_end = old->entry};
  if (kept > 0 && old->length) all.old_end += old->length * width;
  for (int i = 0; i < draws; i++) {
    all.x[i][0] = 1;
    look_at(&all, i, 0);
  }
  amsa_tallies both = {.features = old->features};
  both.entry = AMSA_NEW(&both.arena, double, count_entries(all) * width);
  if (both.entry) merge(&all, &both);
  amsa_tallies_clear(sum);
  *sum = both;
  return amsa_arena_check(&sum->arena, error);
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
