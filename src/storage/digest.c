#include "storage/digest.h"

#include "base/random.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static inline uint64_t digest_words(const char *words, size_t size, int64_t first, int64_t count) {
  uint64_t sum = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t word = 0;
    memcpy(&word, words + (size_t)i * size, size);
    sum += amsa_mix(word + (uint64_t)(first + i + 1) * 0x9e3779b97f4a7c15U);
  }
  return sum;
}

uint64_t amsa_digest_elements(const void *elements, size_t size, int64_t first, int64_t count) {
  if (size == 8) return digest_words(elements, 8, first, count);
  if (size == 4) return digest_words(elements, 4, first, count);
  return digest_words(elements, 1, first * (int64_t)size, count * (int64_t)size);
}

uint64_t amsa_digest_number(uint64_t digest, uint64_t number) {
  return amsa_mix(amsa_mix(digest + 1) + number);
}

uint64_t amsa_digest_text(uint64_t digest, const char *text) {
  return amsa_digest_number(digest, digest_words(text, 1, 0, text ? (int64_t)strlen(text) : 0));
}

const char *amsa_digest_print(uint64_t digest, char text[AMSA_DIGEST_SIZE]) {
  snprintf(text, AMSA_DIGEST_SIZE, "%016" PRIx64, digest);
  return text;
}

int amsa_fingerprint(const char *path, char text[AMSA_DIGEST_SIZE], amsa_error *error) {
  struct stat status;
  if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: it is not a regular file", path);
  FILE *stream = fopen(path, "rb");
  if (!stream) return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", path, strerror(errno));
  char block[1 << 16];
  uint64_t digest = 0;
  for (size_t size = sizeof block; size == sizeof block;) {
    size = fread(block, 1, sizeof block, stream);
    memset(block + size, 0, sizeof block - size);
    digest = amsa_digest_number(digest + size, digest_words(block, 8, 0, (int64_t)(size + 7) / 8));
  }
  int fault = ferror(stream) ? errno : 0;
  fclose(stream);
  amsa_digest_print(digest, text);
  return fault ? amsa_fail(error, AMSA_FAILED, "%s: %s", path, strerror(fault)) : AMSA_OK;
}
