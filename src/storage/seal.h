/* Telling that a file is as amsa wrote it, where its format has no place to say so. The seal is the
 * digest of its bytes, in the extended attribute user.amsa.seal; on a file system without those, in
 * .NAME.seal beside it. All is local. */
#ifndef AMSA_STORAGE_SEAL_H
#define AMSA_STORAGE_SEAL_H

#include <stdbool.h>

/* Seals the file `written`, which is about to be renamed to `path`. A failure costs no more than
 * that the file passes for a user's. */
void amsa_seal(const char *written, const char *path);

/* Whether replacing `path` loses nothing of a user's: it is absent, empty, or as it was sealed; or
 * it has the bytes of the file `successor`, unless that is NULL. */
bool amsa_is_replaceable(const char *path, const char *successor);

#endif
