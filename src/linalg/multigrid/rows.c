/* From entries on any rank to rows on their owners. */
#include "linalg/multigrid/rows.h"

#include <limits.h>
#include <string.h>

/* Smaller blocks would keep more ranks busy, but cost iterations. */
enum { BLOCK_CHUNKS = 8, MOST_HALVINGS = 32, LARGEST_SLAB = 4096 };

void amsa_triplets_open(amsa_triplets *self, int64_t nodes, int fields) {
  amsa_arena_release(&self->arena);
  *self = (amsa_triplets){.fields = fields,
                          .nodes = nodes,
                          .chunks = (nodes >> AMSA_CHUNK_BITS) + 1,
                          .arena = self->arena};
  self->chunk = AMSA_NEW(&self->arena, amsa_pages, self->chunks);
}

amsa_page *amsa_triplets_turn_page(amsa_triplets *self, amsa_pages *pages) {
  if (self->unused_count == 0) {
    int64_t count = self->pages < LARGEST_SLAB ? self->pages + 1 : LARGEST_SLAB;
    self->unused = self->arena.refused == 0 ? AMSA_NEW(&self->arena, amsa_page, count) : NULL;
    if (!self->unused) return NULL;
    self->pages += self->unused_count = count;
  }
  self->unused_count--;
  *(pages->last ? &pages->last->next : &pages->first) = self->unused;
  return pages->last = self->unused++;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name */
#define EACH_ENTRY(e, pages)                                           \
  for (const amsa_page *page = (pages).first; page; page = page->next) \
    for (const amsa_entry *e = page->entry, *end = e + page->count; e < end; e++)
/* NOLINTEND(bugprone-macro-parentheses) */

static int64_t count_entries(const amsa_triplets *entries, int64_t first_chunk, int64_t end_chunk) {
  int64_t count = 0;
  for (int64_t c = first_chunk; c < end_chunk; c++)
    for (const amsa_page *page = entries->chunk[c].first; page; page = page->next)
      count += page->count;
  return count;
}

/* Chunk c lies in block c * blocks / chunks, so halving the blocks' number joins neighbours. */
static int64_t first_chunk_of(const amsa_triplets *entries, int64_t blocks, int64_t block) {
  return (block * entries->chunks + blocks - 1) / blocks;
}

static int64_t first_node_of(const amsa_triplets *entries, int64_t chunk) {
  return chunk < entries->chunks ? chunk << AMSA_CHUNK_BITS : entries->nodes;
}

/* A power of two, halved while over a quarter of the links would run between blocks. */
static int64_t choose_blocks(const amsa_triplets *entries, const amsa_comm *comm, int64_t most) {
  int64_t blocks = 1, chunks = entries->chunks;
  while (blocks < most && blocks * BLOCK_CHUNKS < 2 * chunks) blocks *= 2;
  if (blocks == 1) return 1;
  int64_t links[MOST_HALVINGS + 1] = {0}; /* by the halvings that put both ends in one block */
  int shift = entries->fields - 1;
  for (int64_t c = 0; c < chunks; c++) {
    int64_t block = c * blocks / chunks, inside = 0;
    int64_t low = first_chunk_of(entries, blocks, block) << (AMSA_CHUNK_BITS + shift);
    int64_t high = first_chunk_of(entries, blocks, block + 1) << (AMSA_CHUNK_BITS + shift);
    EACH_ENTRY(e, entries->chunk[c]) {
      if (e->column >= low && e->column < high) {
        inside += e->row >> shift != e->column >> shift;
        continue;
      }
      int64_t other = (e->column >> (AMSA_CHUNK_BITS + shift)) * blocks / chunks;
      links[MOST_HALVINGS - __builtin_clz((unsigned)(block ^ other))]++;
    }
    links[0] += inside;
  }
  if (comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, links, MOST_HALVINGS + 1, MPI_INT64_T, MPI_SUM, comm->mpi);
  int64_t all = 0, kept = links[0];
  for (int i = 0; i <= MOST_HALVINGS; i++) all += links[i];
  for (int i = 1; 4 * kept < 3 * all; blocks /= 2) kept += links[i++];
  return blocks;
}

/* Puts what lower ranks sent before this rank's own entries, and the rest after them. */
static void file_arrivals(amsa_triplets *entries, const amsa_entry *arrived, int64_t early,
                          int64_t count, amsa_pages *spare) {
  amsa_pages *own = entries->chunk;
  for (int64_t i = 0; i < count; i++) {
    entries->chunk = i < early ? spare : own;
    amsa_triplets_add(entries, arrived[i].row, arrived[i].column, arrived[i].value);
  }
  entries->chunk = own;
  for (int64_t c = 0; c < entries->chunks; c++) {
    if (!spare[c].first) continue;
    spare[c].last->next = own[c].first;
    own[c].first = spare[c].first;
  }
}

/* Rank r owns the chunks from first_chunk[r]. */
static int send_to_owners(amsa_triplets *entries, const amsa_comm *comm, const int64_t *first_chunk,
                          amsa_error *error) {
  int ranks = comm->size, sent[ranks], sent_at[ranks], got[ranks], got_at[ranks];
  int64_t leaving = 0, arriving = 0;
  for (int r = 0; r < ranks; r++) {
    int64_t count =
        r == comm->rank ? 0 : count_entries(entries, first_chunk[r], first_chunk[r + 1]);
    sent_at[r] = (int)leaving;
    sent[r] = count < INT_MAX ? (int)count : INT_MAX;
    leaving += count;
  }
  MPI_Alltoall(sent, 1, MPI_INT, got, 1, MPI_INT, comm->mpi);
  for (int r = 0; r < ranks; arriving += got[r++]) got_at[r] = (int)arriving;
  amsa_entry *out = AMSA_NEW(&entries->arena, amsa_entry, leaving);
  amsa_entry *in = AMSA_NEW(&entries->arena, amsa_entry, arriving);
  amsa_pages *spare = AMSA_NEW(&entries->arena, amsa_pages, entries->chunks);
  int code = amsa_arena_check(&entries->arena, error);
  if (leaving >= INT_MAX || arriving >= INT_MAX)
    code = amsa_fail(error, AMSA_FAILED, "game: a rank would exchange over 2^31 transitions");
  AMSA_TRY(amsa_comm_agree(comm, code, error));

  amsa_entry *next = out;
  for (int64_t c = 0; c < entries->chunks; c++)
    if (c < first_chunk[comm->rank] || c >= first_chunk[comm->rank + 1])
      EACH_ENTRY(e, entries->chunk[c]) next++[0] = *e;
  MPI_Datatype type;
  MPI_Type_contiguous(sizeof *out, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Alltoallv(out, sent, sent_at, type, in, got, got_at, type, comm->mpi);
  MPI_Type_free(&type);
  file_arrivals(entries, in, got_at[comm->rank], arriving, spare);
  return AMSA_OK;
}

typedef struct {
  amsa_entry *sorted;
  int64_t *place; /* a hash table: 1 + where a column was last written */
  int64_t *end;   /* of each row of a chunk, in `sorted` */
} sorter;

/* Writes local row `row` from its entries. */
static void merge_row(amsa_rows *self, int64_t row, const amsa_entry *entry, int64_t count,
                      int64_t *place) {
  int64_t start = self->start[row], next = start;
  int spare_bits = __builtin_clzll(2 * (uint64_t)count + 1);
  for (int64_t i = 0; i < count; i++) {
    uint64_t hash = (uint64_t)entry[i].column * 0x9e3779b97f4a7c15 >> spare_bits;
    while (place[hash] > start && self->column[place[hash] - 1] != entry[i].column)
      hash = (hash + 1) & UINT64_MAX >> spare_bits;
    if (place[hash] <= start) {
      self->column[next] = entry[i].column;
      place[hash] = ++next;
    }
    self->value[place[hash] - 1] += entry[i].value;
  }
  self->start[row + 1] = next;
}

static void merge_chunk(amsa_rows *self, const amsa_triplets *entries, int64_t chunk, sorter room) {
  int64_t first = first_node_of(entries, chunk) * self->fields;
  int64_t rows = first_node_of(entries, chunk + 1) * self->fields - first;
  memset(room.end, 0, (size_t)(rows + 1) * sizeof *room.end);
  EACH_ENTRY(e, entries->chunk[chunk]) room.end[e->row - first + 1]++;
  for (int64_t i = 0; i < rows; i++) room.end[i + 1] += room.end[i];
  EACH_ENTRY(e, entries->chunk[chunk]) room.sorted[room.end[e->row - first]++] = *e;
  int64_t local = first - self->first_node[self->comm->rank] * self->fields;
  for (int64_t i = 0, from = 0; i < rows; from = room.end[i++])
    merge_row(self, local + i, room.sorted + from, room.end[i] - from, room.place);
}

static int agree_on_memory(const amsa_comm *comm, const amsa_triplets *entries,
                           const amsa_arena *arena, amsa_error *error) {
  int code = amsa_arena_check(arena->refused == 0 ? &entries->arena : arena, error);
  return amsa_comm_agree(comm, code, error);
}

static int merge(amsa_rows *self, amsa_triplets *entries, int64_t first_chunk, int64_t end_chunk,
                 amsa_arena *arena, amsa_error *error) {
  int64_t all = 0, most = 0;
  for (int64_t c = first_chunk; c < end_chunk; c++) {
    int64_t count = count_entries(entries, c, c + 1);
    all += count;
    most = count > most ? count : most;
  }
  sorter room = {AMSA_NEW(&entries->arena, amsa_entry, most),
                 AMSA_NEW(&entries->arena, int64_t, 4 * most + 2),
                 AMSA_NEW(&entries->arena, int64_t, (self->fields << AMSA_CHUNK_BITS) + 1)};
  self->start = AMSA_NEW(arena, int64_t, self->unknowns + 1);
  self->column = AMSA_NEW(arena, int32_t, all);
  self->value = AMSA_NEW(arena, double, all);
  AMSA_TRY(agree_on_memory(self->comm, entries, arena, error));
  for (int64_t c = first_chunk; c < end_chunk; c++) merge_chunk(self, entries, c, room);
  self->all_entries = self->start[self->unknowns];
  if (self->comm->size > 1)
    MPI_Allreduce(MPI_IN_PLACE, &self->all_entries, 1, MPI_INT64_T, MPI_SUM, self->comm->mpi);
  return AMSA_OK;
}

int amsa_rows_assemble(amsa_rows *self, amsa_triplets *entries, const amsa_comm *comm,
                       int64_t most_blocks, amsa_arena *arena, amsa_error *error) {
  *self = (amsa_rows){.comm = comm, .fields = entries->fields, .all_nodes = entries->nodes};
  self->first_node = AMSA_NEW(arena, int64_t, comm->size + 1);
  self->block_start = AMSA_NEW(arena, int64_t, entries->chunks + 1);
  AMSA_TRY(agree_on_memory(comm, entries, arena, error));
  int64_t blocks = self->all_blocks = choose_blocks(entries, comm, most_blocks);

  /* Rounding up gives a single block to rank 0, and spreads a few evenly. */
  int64_t first_block[comm->size + 1], first_chunk[comm->size + 1];
  for (int r = 0; r <= comm->size; r++) {
    first_block[r] = (r * blocks + comm->size - 1) / comm->size;
    first_chunk[r] = first_chunk_of(entries, blocks, first_block[r]);
    self->first_node[r] = first_node_of(entries, first_chunk[r]);
  }
  int rank = comm->rank;
  self->blocks = first_block[rank + 1] - first_block[rank];
  for (int64_t b = 0; b <= self->blocks; b++)
    self->block_start[b] =
        first_node_of(entries, first_chunk_of(entries, blocks, first_block[rank] + b)) -
        self->first_node[rank];
  self->nodes = self->block_start[self->blocks];
  self->unknowns = self->nodes * self->fields;

  if (comm->size > 1) AMSA_TRY(send_to_owners(entries, comm, first_chunk, error));
  AMSA_TRY(merge(self, entries, first_chunk[rank], first_chunk[rank + 1], arena, error));
  amsa_arena_release(&entries->arena);
  entries->chunk = NULL;
  return amsa_rows_find_ghosts(self, arena, error);
}
