#include "empirical/counter.h"

#include "base/isa.h"

#include <string.h>

enum { LEAST_SLOTS = 1024, ROOMY_SLOTS = 1 << 15, MESSAGE = 2048, COUNTS_TAG = 7101 };

static inline amsa_count *home_of(const amsa_counter *self, amsa_count move) {
  int bits = __builtin_ctzll((uint64_t)self->slots);
  return self->slot + (amsa_count_key(move) * 0x9e3779b97f4a7c15U >> (64 - bits));
}

static inline void put(amsa_counter *self, amsa_count move) {
  amsa_count *slot = home_of(self, move);
  while (amsa_count_key(*slot) != amsa_count_key(move) && slot->count)
    slot = slot + 1 < self->slot + self->slots ? slot + 1 : self->slot;
  self->used += slot->count == 0;
  move.count += slot->count;
  *slot = move;
}

/* A collision is a mispredicted branch, so a table that fits the cache is kept nearly empty. */
static bool make_room(amsa_counter *self, int64_t more) {
  int64_t slots = self->slots ? self->slots : LEAST_SLOTS;
  while (slots < (slots < ROOMY_SLOTS ? 16 : 2) * self->used + more + 1) slots *= 2;
  if (slots == self->slots) return true;
  amsa_counter larger = {.slots = slots};
  larger.slot = AMSA_NEW(&larger.arena, amsa_count, slots);
  self->arena.refused += larger.arena.refused;
  if (!larger.slot) return false;
  for (int64_t i = 0; i < self->slots; i++)
    if (self->slot[i].count) put(&larger, self->slot[i]);
  larger.arena.refused = self->arena.refused;
  amsa_counter_clear(self);
  *self = larger;
  return true;
}

void amsa_counter_add(amsa_counter *self, int count, const uint32_t *rows, const uint32_t *next,
                      const int64_t *times) {
  if (!make_room(self, count)) return;
  for (int i = 0; self->slots > ROOMY_SLOTS && i < count; i++)
    __builtin_prefetch(home_of(self, (amsa_count){rows[i], next[i], 0}));
  for (int i = 0; i < count; i++) put(self, (amsa_count){rows[i], next[i], times ? times[i] : 1});
}

void amsa_counter_empty(amsa_counter *self) {
  if (self->slot) memset(self->slot, 0, (size_t)self->slots * sizeof *self->slot);
  self->used = 0;
}

void amsa_counter_clear(amsa_counter *self) {
  amsa_arena_release(&self->arena);
  *self = (amsa_counter){0};
}

/* This and the next move all counts to another rank, in messages of which the last is short. */
static void send_all(amsa_counter *self, const amsa_comm *comm, int to) {
  amsa_count message[MESSAGE];
  int64_t at = 0;
  for (int count = MESSAGE; count == MESSAGE;) {
    for (count = 0; count < MESSAGE && at < self->slots; at++)
      if (self->slot[at].count) message[count++] = self->slot[at];
    MPI_Send(message, count * (int)sizeof *message, MPI_BYTE, to, COUNTS_TAG, comm->mpi);
  }
  amsa_counter_empty(self);
}

static void receive_all(amsa_counter *self, const amsa_comm *comm, int from) {
  amsa_count message[MESSAGE];
  for (int bytes = sizeof message; bytes == sizeof message;) {
    MPI_Status status;
    MPI_Recv(message, sizeof message, MPI_BYTE, from, COUNTS_TAG, comm->mpi, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    int count = bytes / (int)sizeof *message;
    if (!make_room(self, count)) continue;
    for (int i = 0; i < count; i++) put(self, message[i]);
  }
}

/* A radix sort, by those bytes of the keys that differ. `spare` is as long as the list. */
static void sort(amsa_count *list, amsa_count *spare, int64_t length) {
  uint64_t differing = 0;
  for (int64_t i = 0; i < length; i++)
    differing |= amsa_count_key(list[i]) ^ amsa_count_key(list[0]);
  amsa_count *from = list, *to = spare;
  for (int shift = 0; shift < 64; shift += 8) {
    if (!(differing >> shift & 255)) continue;
    int64_t start[257] = {0};
    for (int64_t i = 0; i < length; i++) start[1 + (amsa_count_key(from[i]) >> shift & 255)]++;
    for (int digit = 0; digit < 256; digit++) start[digit + 1] += start[digit];
    for (int64_t i = 0; i < length; i++)
      to[start[amsa_count_key(from[i]) >> shift & 255]++] = from[i];
    amsa_count *sorted = to;
    to = from, from = sorted;
  }
  if (from != list) memcpy(list, from, (size_t)length * sizeof *list);
}

int amsa_counter_reduce(amsa_counter *self, const amsa_comm *comm, amsa_arena *arena,
                        amsa_counts *counts, amsa_error *error) {
  for (int step = 1; step < comm->size && comm->rank % step == 0; step *= 2) {
    if (comm->rank & step)
      send_all(self, comm, comm->rank - step);
    else if (comm->rank + step < comm->size)
      receive_all(self, comm, comm->rank + step);
  }
  counts->length = self->used;
  if (comm->size > 1) MPI_Bcast(&counts->length, 1, MPI_INT64_T, 0, comm->mpi);
  counts->entry = AMSA_NEW(arena, amsa_count, counts->length);
  amsa_arena scratch = {0};
  amsa_count *spare = AMSA_NEW(&scratch, amsa_count, self->used);
  int code = amsa_arena_check(!counts->entry ? arena : !spare ? &scratch : &self->arena, error);
  for (int64_t at = 0, listed = 0; !code && listed < self->used; at++) {
    counts->entry[listed] = self->slot[at];
    listed += self->slot[at].count != 0;
  }
  if (!code) sort(counts->entry, spare, self->used);
  amsa_arena_release(&scratch);
  AMSA_TRY(amsa_comm_agree(comm, code, error));
  for (int64_t done = 0; comm->size > 1 && done < counts->length; done += 1 << 26) {
    int64_t count = counts->length - done < 1 << 26 ? counts->length - done : 1 << 26;
    MPI_Bcast(counts->entry + done, (int)count * (int)sizeof(amsa_count), MPI_BYTE, 0, comm->mpi);
  }
  return AMSA_OK;
}

/* ---- By row ---- */

enum { WAYS = 8, PIECE = 512, AHEAD = 320 }; /* the last in rows */

/* Ways are taken in order. A free one has the tag 0, and any other its successor plus 1. */
typedef struct amsa_row_line {
  uint32_t tag[WAYS], count[WAYS];
} row_line;

amsa_row_counter amsa_row_counter_open(int64_t first, int64_t rows, amsa_arena *arena) {
  if (rows < ROOMY_SLOTS) return (amsa_row_counter){0};
  return (amsa_row_counter){(uint32_t)first, (uint32_t)rows, AMSA_NEW(arena, row_line, rows)};
}

/* The count of a move, or NULL if its row has no room for it. */
AMSA_INLINE uint32_t *find_count(amsa_row_counter *self, uint32_t row, uint32_t next) {
  if (row - self->first >= self->rows) return NULL;
  row_line *line = self->line + (row - self->first);
  uint32_t found = 0, way = 0;
#pragma GCC unroll 1
  for (uint32_t j = 0; j < WAYS; j++) found += line->tag[j] == next + 1 ? j + 1 : 0;
  if (found) return line->count + found - 1;
  while (way < WAYS && line->tag[way]) way++;
  if (way == WAYS) return NULL;
  line->tag[way] = next + 1;
  return line->count + way;
}

/* All searches come before all additions, so that none waits for a store. */
AMSA_VECTORISED(, amsa_row_counter_add,
                (amsa_row_counter * self, amsa_counter *rest, int count, const uint32_t *rows,
                 const uint32_t *next, const int64_t *times),
                (self, rest, count, rows, next, times)) {
  if (!self->rows) amsa_counter_add(rest, count, rows, next, times);
  for (int first = 0; self->rows && first < count; first += PIECE) {
    int end = count - first < PIECE ? count : first + PIECE;
    uint32_t *found[PIECE];
    for (int i = first; i < end; i++)
      if (rows[i] - self->first + AHEAD < self->rows)
        __builtin_prefetch(self->line + (rows[i] - self->first + AHEAD), 1);
    for (int i = first; i < end; i++) found[i - first] = find_count(self, rows[i], next[i]);
    for (int i = first; i < end; i++) {
      uint32_t *sum = found[i - first];
      int64_t more = times ? times[i] : 1;
      if (sum && *sum + more <= UINT32_MAX)
        *sum += (uint32_t)more;
      else
        amsa_counter_add(rest, 1, rows + i, next + i, &more);
    }
  }
}

void amsa_row_counter_flush(amsa_row_counter *self, amsa_counter *rest) {
  for (uint32_t row = 0; row < self->rows && make_room(rest, WAYS); row++) {
    row_line *line = self->line + row;
    for (int j = 0; j < WAYS && line->tag[j]; j++)
      if (line->count[j])
        put(rest, (amsa_count){self->first + row, line->tag[j] - 1, line->count[j]});
    if (line->tag[0]) memset(line->count, 0, sizeof line->count);
  }
}
