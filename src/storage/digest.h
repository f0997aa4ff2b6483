/* 64-bit digests that notice accidents. They are no defence against forgery. */
#ifndef AMSA_STORAGE_DIGEST_H
#define AMSA_STORAGE_DIGEST_H

#include <amsa/base.h>

enum { AMSA_DIGEST_SIZE = 17 };

/* Of the elements [first, first + count) of a list, each of `size` bytes. The digests of a list's
 * parts add up to that of the whole, however it is cut. */
uint64_t amsa_digest_elements(const void *elements, size_t size, int64_t first, int64_t count);

/* Continue a digest, which begins at 0. NULL counts as "". */
uint64_t amsa_digest_text(uint64_t digest, const char *text);
uint64_t amsa_digest_number(uint64_t digest, uint64_t number);

/* Writes sixteen hexadecimal digits and returns `text`. */
const char *amsa_digest_print(uint64_t digest, char text[AMSA_DIGEST_SIZE]);

/* Local. The digest of a file's bytes. */
int amsa_fingerprint(const char *path, char text[AMSA_DIGEST_SIZE], amsa_error *error);

#endif
