/* A sparse matrix in *blocks* of consecutive nodes. The blocks depend on the matrix alone and each
 * lies whole on one rank, so what is done block by block has the same bits on any number of ranks.
 * Unknown f of node i is number i * fields + f. */
#ifndef AMSA_LINALG_MULTIGRID_ROWS_H
#define AMSA_LINALG_MULTIGRID_ROWS_H

#include "base/arena.h"
#include "base/isa.h"
#include "parallel/comm.h"

enum { AMSA_CHUNK_BITS = 11, AMSA_PAGE_ENTRIES = 1023 };

typedef struct amsa_entry {
  int32_t row, column;
  double value;
} amsa_entry;

typedef struct amsa_page {
  struct amsa_page *next;
  int64_t count;
  amsa_entry entry[AMSA_PAGE_ENTRIES];
} amsa_page;

typedef struct amsa_pages {
  amsa_page *first, *last;
} amsa_pages;

/* Entries as they come, kept by *chunks* of nodes that are small enough to sort in the cache. */
typedef struct amsa_triplets {
  int fields;
  int64_t nodes, chunks;
  amsa_pages *chunk;
  amsa_arena arena;
  amsa_page *unused;
  int64_t unused_count, pages;
} amsa_triplets;

/* These three are local, and leave a failure in the entries' arena. */
void amsa_triplets_open(amsa_triplets *self, int64_t nodes, int fields);
amsa_page *amsa_triplets_turn_page(amsa_triplets *self, amsa_pages *pages);

AMSA_INLINE void amsa_triplets_add(amsa_triplets *self, int64_t row, int64_t column, double value) {
  if (!self->chunk) return;
  amsa_pages *pages = &self->chunk[row >> (AMSA_CHUNK_BITS + self->fields - 1)];
  amsa_page *page = pages->last;
  if (!page || page->count == AMSA_PAGE_ENTRIES) page = amsa_triplets_turn_page(self, pages);
  if (page) page->entry[page->count++] = (amsa_entry){(int32_t)row, (int32_t)column, value};
}

/* Runs of a list, one for each rank that has any. */
typedef struct amsa_runs {
  int count, *rank, *length;
} amsa_runs;

typedef struct amsa_rows {
  const amsa_comm *comm;
  int fields;
  int64_t all_nodes, all_blocks, all_entries;
  int64_t *first_node; /* [ranks + 1] */

  /* This rank's. Columns in a row's own block are local unknowns. The others are *ghosts*, which
   * follow those in a vector, even where this rank owns them. */
  int64_t nodes, unknowns, blocks, ghosts;
  int64_t *block_start; /* [blocks + 1], in local nodes */
  int64_t *start;       /* [unknowns + 1] */
  int32_t *column;
  double *value;
  int32_t *ghost; /* their global numbers, ascending */

  amsa_runs owners, askers;
  int64_t served;
  int32_t *serve; /* the local unknowns that the askers want */
  double *packed;
  MPI_Request *requests;
} amsa_rows;

/* Collective, with failures agreed. Sums the entries into rows on their owners, in order of rank
 * and then of arrival, and releases them. There are at most `most_blocks` blocks, and fewer where
 * the numbering would have them cut many links. */
int amsa_rows_assemble(amsa_rows *self, amsa_triplets *entries, const amsa_comm *comm,
                       int64_t most_blocks, amsa_arena *arena, amsa_error *error);

/* Collective, with failures agreed. The last part of that: makes global columns local. */
int amsa_rows_find_ghosts(amsa_rows *self, amsa_arena *arena, amsa_error *error);

/* Collective. Fills the ghosts of a vector. */
void amsa_rows_share(const amsa_rows *self, double *vector);

/* Collective. Deals a list out anew: rank r has items [had[r], had[r + 1]) in `from`, and receives
 * items [gets[r], gets[r + 1]) in `to`. An item is `width` numbers. */
void amsa_redeal(const amsa_rows *rows, int width, const int64_t *had, const double *from,
                 const int64_t *gets, double *to);

#endif
