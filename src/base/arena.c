#include "base/arena.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

enum { ALIGNMENT = 64, HUGE_PAGE = 1 << 21, LEAST_SPARE = 1 << 20 };
enum { LEAST_SLICE = HUGE_PAGE / 4, MOST_SLICE = 2 * HUGE_PAGE, SLAB = 16 * HUGE_PAGE };

/* Stands just before the memory that it describes. */
typedef struct amsa_arena_block {
  struct amsa_arena_block *next, *previous;
  void *allocation; /* NULL for a slice of a slab */
  size_t bytes, room;
} block;

static block *block_of(void *memory) { return (block *)memory - 1; }

static char *align_up(char *address, size_t alignment) {
  return address + (alignment - (uintptr_t)address % alignment) % alignment;
}

/* Streaming through a large table otherwise spends much of its time on address translation. */
static void ask_for_huge_pages(char *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < 2 * (size_t)HUGE_PAGE) return;
  char *start = align_up(memory, HUGE_PAGE);
  madvise(start, (bytes - (size_t)(start - memory)) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
  (void)memory, (void)bytes;
#endif
}

static void attach(amsa_arena *arena, block *header) {
  header->previous = NULL;
  header->next = arena->blocks;
  if (arena->blocks) arena->blocks->previous = header;
  arena->blocks = header;
}

static void detach(amsa_arena *arena, const block *header) {
  if (header->previous) header->previous->next = header->next;
  if (header->next) header->next->previous = header->previous;
  if (arena->blocks == header) arena->blocks = header->next;
}

static void drop(amsa_arena *arena, block *header) {
  detach(arena, header);
  free(header->allocation);
}

/* The tightest spare block, zeroed. If there is none, one that the request has outgrown is freed.
 */
static block *take_spare(amsa_arena *spares, size_t bytes) {
  block *best = NULL, *outgrown = NULL;
  for (block *each = spares->blocks; each; each = each->next) {
    if (each->room < bytes && each->room > bytes / 4 * 3) outgrown = each;
    if (each->room >= bytes && each->room / 2 < bytes && (!best || each->room < best->room))
      best = each;
  }
  if (!best && outgrown) drop(spares, outgrown);
  if (!best) return NULL;
  detach(spares, best);
#ifdef __SANITIZE_ADDRESS__
  ASAN_UNPOISON_MEMORY_REGION(best + 1, bytes);
#endif
  memset(best + 1, 0, bytes);
  return best;
}

static block *allocate(size_t room) {
  char *allocation = calloc(1, room + sizeof(block) + ALIGNMENT);
  if (!allocation) return NULL;
  block *header = block_of(align_up(allocation + sizeof(block), ALIGNMENT));
  *header = (block){.allocation = allocation, .room = room};
  ask_for_huge_pages((char *)(header + 1), room);
  return header;
}

/* Blocks that are too small for huge pages of their own share those of a slab, which goes with the
 * arena. Their first writes otherwise take a fifth of a run on 10^5 states. */
static block *take_slice(amsa_arena *arena, size_t bytes) {
  size_t room = (bytes + sizeof(block)) / ALIGNMENT * ALIGNMENT + ALIGNMENT;
  if (arena->slab_left < room) {
    block *slab = allocate(SLAB);
    if (!slab) return NULL;
    attach(arena, slab);
    arena->slab = align_up((char *)(slab + 1), HUGE_PAGE) + ALIGNMENT;
    arena->slab_left = SLAB - HUGE_PAGE - ALIGNMENT;
  }
  block *header = block_of(arena->slab);
  arena->slab += room;
  arena->slab_left -= room;
  return header;
}

/* An arena with only a block or two of that size would leave most of a huge page empty. */
static bool earns_slice(amsa_arena *arena, size_t bytes) {
  if (arena->spares || bytes < LEAST_SLICE || bytes >= MOST_SLICE) return false;
  arena->middling += bytes;
#if defined(__SANITIZE_ADDRESS__) || defined(AMSA_NO_SLABS) /* for what watches each block */
  return false;
#else
  return arena->middling >= HUGE_PAGE;
#endif
}

void *amsa_arena_take(amsa_arena *arena, int64_t count, size_t size) {
  double wanted = (double)count * (double)size;
  size_t bytes = (size_t)count * size;
  bool valid = count >= 0 && wanted < 0x1p60, recycled = arena->spares && bytes >= LEAST_SPARE;
  block *header = valid && recycled ? take_spare(arena->spares, bytes) : NULL;
  if (valid && earns_slice(arena, bytes)) header = take_slice(arena, bytes);
  if (valid && !header) header = allocate(recycled ? bytes + bytes / 8 : bytes);
  if (!header) {
    if (arena->refused == 0) arena->refused = wanted > 1 ? wanted : 1;
    return NULL;
  }
  header->bytes = bytes;
  attach(arena, header);
  char *memory = (char *)(header + 1);
#ifdef __SANITIZE_ADDRESS__ /* or what alignment left over would hide a short overrun */
  size_t slack = (size_t)((char *)header->allocation + ALIGNMENT - (char *)header);
  ASAN_POISON_MEMORY_REGION(memory + bytes, header->room - bytes + slack);
#endif
  return memory;
}

void *amsa_arena_take_scattered(amsa_arena *arena, int64_t count, size_t size) {
  if ((double)count * (double)size < HUGE_PAGE / 4.0) return amsa_arena_take(arena, count, size);
  char *memory = amsa_arena_take(arena, count + (int64_t)(2 * (size_t)HUGE_PAGE / size) + 1, size);
  return memory ? align_up(memory, HUGE_PAGE) : NULL;
}

void *amsa_arena_grow(amsa_arena *arena, void *array, int64_t needed, size_t size) {
  size_t bytes = array ? block_of(array)->bytes : 0;
  if (array && (double)needed * (double)size <= (double)bytes) return array;
  void *larger = amsa_arena_take(arena, needed < INT64_MAX / 2 ? 2 * needed : needed, size);
  if (larger && array) {
    memcpy(larger, array, bytes);
    drop(arena, block_of(array));
  }
  return larger;
}

char *amsa_arena_print(amsa_arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = AMSA_NEW(arena, char, length < 0 ? -1 : (int64_t)length + 1);
  if (!text) return NULL;
  va_start(arguments, format);
  vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

int amsa_arena_check(const amsa_arena *arena, amsa_error *error) {
  if (arena->refused == 0) return AMSA_OK;
  return amsa_fail(error, AMSA_FAILED, "out of memory: a rank could not allocate %.3g GB more",
                   arena->refused / 1e9);
}

void amsa_arena_release(amsa_arena *arena) {
  for (block *header = arena->blocks, *next = NULL; header; header = next) {
    next = header->next;
    if (arena->spares && header->allocation && header->bytes >= LEAST_SPARE)
      attach(arena->spares, header);
    else
      free(header->allocation);
  }
  *arena = (amsa_arena){.spares = arena->spares};
}
