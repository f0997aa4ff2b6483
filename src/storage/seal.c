#include "storage/seal.h"

#include "storage/digest.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char attribute[] = "user.amsa.seal";
enum { LENGTH = AMSA_DIGEST_SIZE - 1 };

static int open_beside(const char *path, int flags) {
  char beside[PATH_MAX];
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  snprintf(beside, sizeof beside, "%.*s.%.230s.seal", (int)(name - path), path, name);
  return open(beside, flags | O_CLOEXEC | O_NOFOLLOW, 0666);
}

static bool digest_of(const char *path, char digest[AMSA_DIGEST_SIZE]) {
  return amsa_fingerprint(path, digest, &(amsa_error){0}) == AMSA_OK;
}

void amsa_seal(const char *written, const char *path) {
  char digest[AMSA_DIGEST_SIZE];
  if (!digest_of(written, digest) || setxattr(written, attribute, digest, LENGTH, 0) == 0) return;
  int file = open_beside(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (file < 0) return;
  dprintf(file, "%s", digest);
  close(file);
}

static bool read_seal(const char *path, char seal[AMSA_DIGEST_SIZE]) {
  char real[PATH_MAX];
  if (getxattr(path, attribute, seal, LENGTH) == LENGTH) return true;
  int file = realpath(path, real) ? open_beside(real, O_RDONLY) : -1;
  if (file < 0) return false;
  bool found = read(file, seal, LENGTH) == LENGTH;
  close(file);
  return found;
}

bool amsa_is_replaceable(const char *path, const char *successor) {
  struct stat status;
  if (stat(path, &status) || status.st_size == 0) return true;
  char digest[AMSA_DIGEST_SIZE], other[AMSA_DIGEST_SIZE] = "";
  if (!digest_of(path, digest)) return false;
  if (read_seal(path, other) && strcmp(digest, other) == 0) return true;
  return successor && digest_of(successor, other) && strcmp(digest, other) == 0;
}
