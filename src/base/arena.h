/* Memory that lives and dies together. A zeroed amsa_arena is empty. */
#ifndef AMSA_BASE_ARENA_H
#define AMSA_BASE_ARENA_H

#include <amsa/base.h>

typedef struct amsa_arena {
  struct amsa_arena_block *blocks;
  double refused; /* bytes of the first request that failed */
  /* Optional. It takes over the large blocks on a release, and gives them to later requests: fresh
   * pages can cost more than the work that is done in them. */
  struct amsa_arena *spares;
  char *slab;                 /* the free part of the latest one */
  size_t slab_left, middling; /* the bytes of that, and of all blocks that would suit a slab */
} amsa_arena;

/* Zeroed and aligned for vectors; large blocks cost nothing until they are written. Returns NULL,
 * and remembers it, if the size overflows or memory runs out. */
void *amsa_arena_take(amsa_arena *arena, int64_t count, size_t size);
#define AMSA_NEW(arena, type, count) ((type *)amsa_arena_take(arena, count, sizeof(type)))

/* The same for an array that is read at random. Unless it is small it lies in huge pages, for which
 * it may take 4 MB more. */
void *amsa_arena_take_scattered(amsa_arena *arena, int64_t count, size_t size);

/* Makes room for `needed` entries in an array of the arena (or NULL), keeping its contents. */
void *amsa_arena_grow(amsa_arena *arena, void *array, int64_t needed, size_t size);

char *amsa_arena_print(amsa_arena *arena, const char *format, ...) AMSA_PRINTF(2, 3);

/* Fails if any request did, so that a run of allocations needs one check. */
int amsa_arena_check(const amsa_arena *arena, amsa_error *error);

void amsa_arena_release(amsa_arena *arena);

#endif
