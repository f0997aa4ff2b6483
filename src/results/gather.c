/* Each rank packs its pieces into parcels, joining those that are adjacent in the file; rank 0
 * writes its own and then takes the other ranks' in turn. An empty parcel ends a rank's turn. */
#include "results/file.h"

enum { PARCEL_TAG = 7001 };

/* In a parcel, the elements follow each of these, padded to eight bytes. */
typedef struct {
  int64_t item, first, count, bytes;
} run;

typedef struct {
  const amsa_comm *world;
  amsa_result_file *file;
  char *buffer;
  size_t capacity, used;
  run *last;
} parcel;

static size_t padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

size_t amsa_gather_bytes(const amsa_layout *layout) { return padded(layout->slab) + sizeof(run); }

static void unpack(amsa_result_file *file, const char *buffer, size_t size) {
  for (size_t at = 0; at < size;) {
    const run *next = (const run *)(buffer + at);
    amsa_sheet_put(file, &file->sheet[next->item], next->first, next->count, next + 1);
    at += sizeof(run) + padded((size_t)next->bytes);
  }
}

/* A synchronous send keeps parcels from piling up on rank 0. */
static void dispatch(parcel *p) {
  if (p->world->rank == 0)
    unpack(p->file, p->buffer, p->used);
  else
    MPI_Ssend(p->buffer, (int)(padded(p->used) / 8), MPI_UINT64_T, 0, PARCEL_TAG, p->world->mpi);
  p->used = 0;
  p->last = NULL;
}

static void pack(void *context, const amsa_piece *piece) {
  parcel *p = context;
  size_t bytes = (size_t)piece->count * piece->size;
  if (padded(p->used) + sizeof(run) + bytes > p->capacity) dispatch(p);
  if (!p->last || p->last->item != piece->item || p->last->first + p->last->count != piece->first) {
    p->last = (run *)(p->buffer + padded(p->used));
    *p->last = (run){.item = piece->item, .first = piece->first};
    p->used = padded(p->used) + sizeof(run);
  }
  amsa_piece_get(piece, p->buffer + p->used);
  p->used += bytes;
  p->last->count += piece->count;
  p->last->bytes += (int64_t)bytes;
}

void amsa_gather(const amsa_comm *world, const amsa_layout *layout,
                 const amsa_result_content *content, char *buffer, amsa_result_file *file) {
  parcel p = {.world = world, .file = file, .buffer = buffer};
  p.capacity = amsa_gather_bytes(layout);
  for (int item = 0; item < layout->count; item++)
    amsa_layout_walk(layout, item, content, true, pack, &p);
  if (p.used) dispatch(&p);
  dispatch(&p);
  for (int rank = 1; world->rank == 0 && rank < world->size;) {
    MPI_Status status;
    int words = 0;
    MPI_Recv(buffer, (int)(p.capacity / 8), MPI_UINT64_T, rank, PARCEL_TAG, world->mpi, &status);
    MPI_Get_count(&status, MPI_UINT64_T, &words);
    unpack(file, buffer, (size_t)words * 8);
    if (words == 0) rank++;
  }
}
