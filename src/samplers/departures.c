/* A node's agents are split among its actions, and each row's among its successors, by binomials
 * where they are many and by single draws where they are few. The law is the same either way. */
#include "samplers/departures.h"

#include "base/random.h"

#include <math.h>

enum {
  SINGLES_FOR_A_BINOMIAL = 6, /* which cost about as much */
  SINGLES_FOR_A_TILE = 256,   /* likewise for its binomials, however few those are */
  CHUNK = 16                  /* agents of one node who choose their actions side by side */
};

void amsa_departures_open(amsa_departures *self, const amsa_successors *successors,
                          amsa_arena *arena) {
  const amsa_model *model = successors->model;
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double binomials = 2 * (model->actions - 1) + model->info->mean_successors - 1;
  *self = (amsa_departures){
      .actions = model->actions,
      .has_aliases = !model->moving,
      .most_singles = fmin(SINGLES_FOR_A_BINOMIAL * binomials, 1024),
      .running = AMSA_NEW(arena, double, rows),
      .threshold = AMSA_NEW(arena, int32_t, rows),
      .cumulative = AMSA_NEW(arena, double, rows + AMSA_LANES),
      .by_node = AMSA_NEW(arena, amsa_lot, amsa_multinomial_room(AMSA_LANES, rows)),
      .by_row = AMSA_NEW(arena, amsa_lot, amsa_multinomial_room(rows, successors->most_entries))};
}

/* One tile's work. */
typedef struct {
  amsa_departures *self;
  const amsa_departure *tile;
  amsa_take_moves *take;
  void *context;
  uint64_t words_used; /* of the tile's sequence, whose first ones are its nodes' */
  int64_t crowded_rows;
  int singles; /* who have their rows, and wait for their successors */
  uint32_t row[AMSA_MOST_MOVES];
} work;

/* ---- Single draws ---- */

/* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): `random` is filled by words */

/* These three give each agent its successor, from its row and 32 random bits. Short passes over the
 * agents vectorise, or overlap their cache misses. */
AMSA_INLINE void draw_by_alias(const amsa_tile_rows *rows, int count, const uint32_t *restrict row,
                               const uint32_t *restrict random, uint32_t *restrict successor) {
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) {
    const uint32_t *start = rows->start + row[i];
    uint64_t spread = (uint64_t)random[i] * (start[1] - start[0]);
    successor[i] = amsa_alias_choose(rows->column + start[0] + (spread >> 32), (uint32_t)spread);
  }
}

AMSA_INLINE void draw_evenly(const amsa_tile_rows *rows, int count, const uint32_t *restrict row,
                             const uint32_t *restrict random, uint32_t *restrict successor) {
  uint32_t column[AMSA_MOST_MOVES], fraction[AMSA_MOST_MOVES], length = rows->longest;
  for (int i = 0; i < count; i++) {
    column[i] = row[i] * length + (uint32_t)((uint64_t)random[i] * length >> 32);
    fraction[i] = random[i] * length;
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; i++)
    successor[i] = amsa_alias_choose(rows->column + column[i], fraction[i]);
}

AMSA_INLINE void draw_by_search(const amsa_tile_rows *rows, int count, const uint32_t *restrict row,
                                const uint32_t *restrict random, uint32_t *restrict successor) {
  const double *cumulative = rows->cumulative;
  uint32_t at[AMSA_MOST_MOVES], last[AMSA_MOST_MOVES];
  double target[AMSA_MOST_MOVES];
  for (int i = 0; i < count; i++) {
    at[i] = rows->start[row[i]] + row[i];
    last[i] = rows->start[row[i] + 1] + row[i] - 1;
    target[i] = (random[i] * 0x1p-32 + 0x1p-33) * cumulative[last[i] + 1];
  }
  for (uint32_t step = 1U << (31 - __builtin_clz(2 * rows->longest - 1)) >> 1; step; step /= 2)
    for (int i = 0; i < count; i++) {
      uint32_t further = at[i] + step < last[i] ? at[i] + step : last[i];
      at[i] += (further - at[i]) & -(uint32_t)(cumulative[further] <= target[i]);
    }
  for (int i = 0; i < count; i++) successor[i] = rows->column[at[i] - row[i]].outcome[0];
}

/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */

AMSA_VECTORISED(static, send_singles, (work * w), (w)) {
  union {
    uint64_t word[AMSA_MOST_MOVES / 2];
    uint32_t half[AMSA_MOST_MOVES];
  } random;
  uint32_t next[AMSA_MOST_MOVES], first_node = w->tile->first_node;
  int count = w->singles, words = (count + CHUNK - 1) / CHUNK * (CHUNK / 2);
  uint64_t word = w->tile->word + w->words_used * AMSA_RANDOM_STRIDE;
  for (int i = 0; i < words; i++) random.word[i] = amsa_random_after(word, (uint64_t)i);
  const amsa_tile_rows rows = *w->tile->rows;
  if (!w->self->has_aliases)
    draw_by_search(&rows, count, w->row, random.half, next);
  else if (rows.even)
    draw_evenly(&rows, count, w->row, random.half, next);
  else
    draw_by_alias(&rows, count, w->row, random.half, next);
  for (int i = 0; i < count; i++) next[i] += first_node;
  w->words_used += (uint64_t)words;
  w->singles = 0;
  w->take(w->context, count, w->row, next, NULL);
}

/* Room for a chunk, of which `count` agents are wanted. */
AMSA_INLINE uint32_t *add_singles(work *w, int64_t count) {
  if (w->singles > AMSA_MOST_MOVES - CHUNK) send_singles(w);
  uint32_t *row = w->row + w->singles;
  w->singles += count < CHUNK ? (int)count : CHUNK;
  return row;
}

/* An agent's action is the number of thresholds that its 31 random bits exceed. */
AMSA_INLINE void choose_singly(work *w, int lane, int64_t agents, uint64_t word) {
  typedef int32_t halves __attribute__((vector_size(32), aligned(4), may_alias));
  const int32_t *threshold = w->self->threshold + lane;
  int64_t last = (int64_t)(w->self->actions - 1) * AMSA_LANES;
  for (; agents > 0; agents -= CHUNK, word += CHUNK / 2 * AMSA_RANDOM_STRIDE) {
    uint64_t random[CHUNK / 2];
#pragma GCC unroll 1
    for (int i = 0; i < CHUNK / 2; i++)
      random[i] = amsa_random_after(word, (uint64_t)i) & 0x7fffffff7fffffff;
    halves low = {0}, high = {0};
    for (int64_t at = 0; at < last; at += AMSA_LANES) {
      low -= ((const halves *)random)[0] > threshold[at];
      high -= ((const halves *)random)[1] > threshold[at];
    }
    halves *row = (halves *)add_singles(w, agents);
    row[0] = low * AMSA_LANES + lane;
    row[1] = high * AMSA_LANES + lane;
  }
}

/* ---- Binomials ---- */

static void take_actions(void *context, int count, const amsa_lot *lots) {
  work *w = context;
  const uint32_t *start = w->tile->rows->start;
  for (const amsa_lot *lot = lots; lot < lots + count; lot++) {
    uint32_t action = lot->low - lot->tag * (uint32_t)(w->self->actions + 1);
    uint32_t row = action * AMSA_LANES + lot->tag, length = start[row + 1] - start[row];
    if (lot->trials > SINGLES_FOR_A_BINOMIAL * (double)(length - 1)) {
      w->self->by_row[w->crowded_rows++] =
          (amsa_lot){lot->trials, lot->word, start[row] + row, start[row + 1] + row, row};
      continue;
    }
    for (int64_t left = (int64_t)lot->trials; left > 0; left -= CHUNK) {
      uint32_t *rows = add_singles(w, left);
      for (int i = 0; i < CHUNK; i++) rows[i] = row;
    }
  }
}

static void take_successors(void *context, int count, const amsa_lot *lots) {
  const work *w = context;
  const amsa_alias *column = w->tile->rows->column;
  uint32_t row[AMSA_MOST_MOVES], next[AMSA_MOST_MOVES];
  double agents[AMSA_MOST_MOVES];
  for (int i = 0; i < count; i++) {
    row[i] = lots[i].tag;
    next[i] = w->tile->first_node + column[lots[i].low - row[i]].outcome[0];
    agents[i] = lots[i].trials;
  }
  w->take(w->context, count, row, next, agents);
}

/* ---- The tile ---- */

/* An action of probability 0 has the threshold of the one before, or -1; the last has the largest.
 * What a diverged run gives for a policy need only do no harm. */
AMSA_INLINE void accumulate(int64_t rows, const double *restrict policy, double *restrict running,
                            int32_t *restrict threshold) {
  double sum[AMSA_LANES];
  for (int l = 0; l < AMSA_LANES; l++) sum[l] = 0;
  for (int64_t at = 0; at < rows; at += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) {
      double share = policy[at + l] > 0 ? policy[at + l] : 0;
      running[at + l] = sum[l] += share < 2 ? share : 2;
    }
  double scale[AMSA_LANES];
  for (int l = 0; l < AMSA_LANES; l++) scale[l] = 0x1p31 / (sum[l] > 1e-9 ? sum[l] : 1);
  for (int64_t at = 0; at < rows - AMSA_LANES; at += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      threshold[at + l] =
          (int32_t)(running[at + l] < sum[l] ? running[at + l] * scale[l] - 1 : INT32_MAX);
}

/* Single draws read a tile's columns in no order, which the processor cannot foresee. If they will
 * read most of them, each lane fetches some cache lines of the next tile's, which lie behind. They
 * are fetched as used only once, so that they do not evict the arrivals. */
AMSA_INLINE int64_t lines_to_fetch(const amsa_departures *self, const amsa_tile_rows *rows,
                                   double agents) {
  int64_t count = (int64_t)self->actions * AMSA_LANES, entries = rows->start[count];
  int64_t lines = (count * (int64_t)sizeof(uint32_t) + entries * (int64_t)sizeof(amsa_alias)) / 64;
  bool wanted = self->has_aliases && !rows->shared && 4 * agents > (double)lines &&
                agents < 2 * SINGLES_FOR_A_BINOMIAL * (double)entries;
  return wanted ? lines / AMSA_LANES + 1 : 0;
}

AMSA_VECTORISED(, amsa_depart,
                (amsa_departures * self, const amsa_departure *tile, amsa_take_moves *take,
                 void *context),
                (self, tile, take, context)) {
  work w;
  w.self = self, w.tile = tile, w.take = take, w.context = context;
  w.words_used = AMSA_LANES, w.crowded_rows = 0, w.singles = 0;
  int actions = self->actions, crowded = 0;
  accumulate((int64_t)actions * AMSA_LANES, tile->policy, self->running, self->threshold);
  uint64_t word[AMSA_LANES];
  for (int l = 0; l < AMSA_LANES; l++) word[l] = amsa_random_after(tile->word, (uint64_t)l);
  double all = amsa_lanes_sum(tile->agents),
         most = all > SINGLES_FOR_A_TILE ? self->most_singles : INFINITY;
  int64_t lines = lines_to_fetch(self, tile->rows, all);
  const char *ahead = (const char *)(tile->rows->column + tile->rows->start[actions * AMSA_LANES]);
  for (int l = 0; l < AMSA_LANES; l++) {
    for (int64_t i = 0; i < lines; i++, ahead += 64) __builtin_prefetch(ahead, 0, 0);
    if (tile->agents[l] <= most) {
      choose_singly(&w, l, (int64_t)tile->agents[l], word[l]);
      continue;
    }
    uint32_t low = (uint32_t)(l * (actions + 1));
    for (int64_t a = 0; a < actions; a++)
      self->cumulative[low + a + 1] = self->running[a * AMSA_LANES + l];
    self->by_node[crowded++] =
        (amsa_lot){tile->agents[l], word[l], low, low + (uint32_t)actions, (uint32_t)l};
  }
  amsa_multinomials((amsa_outcomes){self->cumulative, 0, UINT32_MAX}, crowded, self->by_node,
                    take_actions, &w);
  amsa_multinomials((amsa_outcomes){tile->rows->cumulative, 0, UINT32_MAX}, w.crowded_rows,
                    self->by_row, take_successors, &w);
  if (w.singles) send_singles(&w);
}
