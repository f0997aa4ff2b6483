#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

enum { ALIGNMENT = 64, HUGE_PAGE = 1 << 21 };

/* Stands just before the memory that it describes. */
typedef struct amsa_arena_block {
  struct amsa_arena_block *next, *previous;
  void *allocation;
  size_t bytes;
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

void *amsa_arena_take(amsa_arena *arena, int64_t count, size_t size) {
  double wanted = (double)count * (double)size;
  size_t bytes = (size_t)count * size;
  char *allocation = NULL;
  if (count >= 0 && wanted < 0x1p60) allocation = calloc(1, bytes + sizeof(block) + ALIGNMENT);
  if (!allocation) {
    if (arena->refused == 0) arena->refused = wanted > 1 ? wanted : 1;
    return NULL;
  }
  char *memory = align_up(allocation + sizeof(block), ALIGNMENT);
  block *header = block_of(memory);
  *header = (block){.next = arena->blocks, .allocation = allocation, .bytes = bytes};
  if (arena->blocks) arena->blocks->previous = header;
  arena->blocks = header;
  ask_for_huge_pages(memory, bytes);
#ifdef __SANITIZE_ADDRESS__ /* or what alignment left over would hide a short overrun */
  ASAN_POISON_MEMORY_REGION(memory + bytes, (size_t)(allocation + ALIGNMENT - (char *)header));
#endif
  return memory;
}

void *amsa_arena_take_scattered(amsa_arena *arena, int64_t count, size_t size) {
  if ((double)count * (double)size < HUGE_PAGE / 4.0) return amsa_arena_take(arena, count, size);
  char *memory = amsa_arena_take(arena, count + (int64_t)(2 * (size_t)HUGE_PAGE / size) + 1, size);
  return memory ? align_up(memory, HUGE_PAGE) : NULL;
}

static void drop(amsa_arena *arena, block *header) {
  if (header->previous) header->previous->next = header->next;
  if (header->next) header->next->previous = header->previous;
  if (arena->blocks == header) arena->blocks = header->next;
  free(header->allocation);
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
    free(header->allocation);
  }
  *arena = (amsa_arena){0};
}
