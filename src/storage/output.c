#ifndef _GNU_SOURCE /* for F_OFD_SETLK; some builds of HDF5 define it */
#define _GNU_SOURCE
#endif
#include "storage/output.h"

#include "base/error.h"
#include "storage/digest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define UNIQUE "XXXXXX"

static int unwritable(const char *path, const char *cause, amsa_error *error) {
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: cannot be written: %s", path, cause);
}

/* Renaming onto a symbolic link would replace the link, so follow it, also if it dangles. */
static const char *follow_links(amsa_arena *arena, const char *path) {
  char target[PATH_MAX];
  path = amsa_arena_print(arena, "%s", path);
  for (int depth = 0; path && depth < 40; depth++) {
    ssize_t length = readlink(path, target, sizeof target);
    if (length <= 0) break;
    const char *slash = strrchr(path, '/');
    int kept = target[0] == '/' || !slash ? 0 : (int)(slash - path) + 1;
    path = amsa_arena_print(arena, "%.*s%.*s", kept, path, (int)length, target);
  }
  return path;
}

/* The lock is fcntl's, since flock's stays within a node on GPFS and on some Lustre mounts. It
 * belongs to the open file: one that belonged to the process would not keep out a second run in it.
 * It ends with its process, however that ends. Where the file system has no locks, runs go
 * ahead without: each still publishes whole files, from a temporary one of its own. */
static int take_lock(amsa_output *output, const char *path, bool waits, amsa_error *error) {
  for (int attempt = 0; waits || attempt < 100; attempt++) {
    int lock = open(output->lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock < 0)
      return unwritable(path, errno == ENOENT ? "its directory does not exist" : strerror(errno),
                        error);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int fault = fcntl(lock, waits ? F_OFD_SETLKW : F_OFD_SETLK, &whole) ? errno : 0;
    struct stat held, named; /* they differ if the last holder removed the file meanwhile */
    if (!fault && !fstat(lock, &held) && !stat(output->lock_path, &named) &&
        held.st_ino == named.st_ino) {
      output->lock = lock, output->locked = true;
      return AMSA_OK;
    }
    close(lock);
    if (fault == EAGAIN || fault == EACCES) break;
    if (!fault || fault == EINTR) continue;
    unlink(output->lock_path);
    return AMSA_OK;
  }
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: another run is writing this file", path);
}

/* Removes the files whose names differ from `pattern` only in its unique ending. Without the lock
 * one may be a live run's, unless nothing has written to it for a day. */
static void remove_stale(const char *directory, const char *pattern, bool locked) {
  DIR *entries = opendir(directory);
  if (!entries) return;
  size_t length = strlen(pattern);
  for (struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
    const char *name = entry->d_name;
    struct stat status;
    if (strlen(name) != length || strncmp(name, pattern, length - strlen(UNIQUE)) != 0) continue;
    if (locked || (!fstatat(dirfd(entries), name, &status, AT_SYMLINK_NOFOLLOW) &&
                   difftime(time(NULL), status.st_mtime) > 24 * 3600))
      unlinkat(dirfd(entries), name, 0);
  }
  closedir(entries);
}

int amsa_output_claim(amsa_output *output, const char *path, bool waits, amsa_error *error) {
  *output = (amsa_output){0};
  amsa_arena *arena = &output->arena;
  const char *real = output->path = follow_links(arena, path);
  if (!real) return amsa_arena_check(arena, error);
  const char *slash = strrchr(real, '/'), *name = slash ? slash + 1 : real;
  int folder = (int)(name - real);
  struct stat status;
  if (stat(real, &status) == 0) {
    if (S_ISDIR(status.st_mode)) return unwritable(path, "it is a directory", error);
    if (!S_ISREG(status.st_mode)) return unwritable(path, "it is not a regular file", error);
    if (access(real, W_OK)) return unwritable(path, strerror(errno), error);
  } else if (errno != ENOENT || !name[0]) {
    return unwritable(path, name[0] ? strerror(errno) : "it names no file", error);
  }
  output->directory = amsa_arena_print(arena, "%.*s.", folder, real);
  output->lock_path = amsa_arena_print(arena, "%.*s.%.230s.lock", folder, real, name);
  char *temporary = amsa_arena_print(arena, "%.*s.%.230s.tmp-" UNIQUE, folder, real, name);
  AMSA_TRY(amsa_arena_check(arena, error));
  AMSA_TRY(take_lock(output, path, waits, error));
  remove_stale(output->directory, temporary + folder, output->locked);
  int probe = mkstemp(temporary);
  if (probe < 0) return unwritable(path, strerror(errno), error);
  close(probe);
  unlink(temporary); /* the writer makes it anew, with the user's usual permissions */
  output->temporary = temporary;
  return AMSA_OK;
}

void amsa_output_release(amsa_output *output) {
  if (output->temporary) unlink(output->temporary);
  if (output->locked) {
    unlink(output->lock_path);
    close(output->lock);
  }
  amsa_arena_release(&output->arena);
  *output = (amsa_output){0};
}

/* ---- Seals ---- */

static const char attribute[] = "user.amsa.seal";
enum { LENGTH = AMSA_DIGEST_SIZE - 1 };

static const char *name_beside(const char *path, char beside[PATH_MAX]) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  snprintf(beside, PATH_MAX, "%.*s.%.230s.seal", (int)(name - path), path, name);
  return beside;
}

static int open_beside(const char *path, int flags) {
  char beside[PATH_MAX];
  return open(name_beside(path, beside), flags | O_CLOEXEC | O_NOFOLLOW, 0666);
}

static bool digest_of(const char *path, char digest[AMSA_DIGEST_SIZE]) {
  return amsa_fingerprint(path, digest, &(amsa_error){0}) == AMSA_OK;
}

/* Seals the file `written`, which is about to be renamed to `path`. A failure costs no more than
 * that the file passes for a user's. */
static void write_seal(const char *written, const char *path) {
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

int amsa_remove_sealed(const char *path, amsa_error *error) {
  if (unlink(path) && errno != ENOENT)
    return amsa_fail(error, AMSA_FAILED, "%s: cannot be removed: %s", path, strerror(errno));
  char beside[PATH_MAX];
  unlink(name_beside(path, beside));
  return AMSA_OK;
}

/* ---- Publishing ---- */

/* Returns an errno. Some file systems cannot flush, which is no fault. */
static int flush_to_disk(const char *path, int mode) {
  int descriptor = open(path, mode | O_CLOEXEC);
  if (descriptor < 0) return errno;
  int fault = fsync(descriptor) && errno != EINVAL && errno != ENOTSUP ? errno : 0;
  return close(descriptor) && !fault ? errno : fault;
}

int amsa_output_publish(const amsa_output *output, const char *path, amsa_error *error) {
  if (output->sealed) write_seal(output->temporary, path);
  int fault = flush_to_disk(output->temporary, O_WRONLY);
  struct stat old;
  if (!fault && stat(path, &old) == 0) chmod(output->temporary, old.st_mode & 0777);
  if (!fault && rename(output->temporary, path)) fault = errno;
  if (fault) {
    unlink(output->temporary);
    return amsa_fail(error, AMSA_FAILED, "%s: could not be saved: %s", path, strerror(fault));
  }
  flush_to_disk(output->directory, O_RDONLY); /* the file is in place whether or not this works */
  return AMSA_OK;
}

bool amsa_same_file(const char *one, const char *other) {
  struct stat a, b;
  return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int amsa_make_directory(const char *path, amsa_error *error) {
  char part[PATH_MAX];
  if (snprintf(part, sizeof part, "%s/", path) >= (int)sizeof part || !path[0])
    return unwritable(path, path[0] ? strerror(ENAMETOOLONG) : "the name is empty", error);
  for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    struct stat status;
    int fault = mkdir(part, 0777) ? errno : 0;
    if (fault && (stat(part, &status) || !S_ISDIR(status.st_mode)))
      return unwritable(part, fault == EEXIST ? "it is not a directory" : strerror(fault), error);
    *slash = '/';
  }
  return AMSA_OK;
}
