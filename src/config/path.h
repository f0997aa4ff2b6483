/* How a result names other files, so that their folder can be moved or shared. */
#ifndef AMSA_CONFIG_PATH_H
#define AMSA_CONFIG_PATH_H

#include <limits.h>

enum { AMSA_PATH_TEXT = 4 * PATH_MAX };

/* Writes the folder in which `file` lies or will lie, with no symbolic links, and returns it. */
const char *amsa_real_folder(const char *file, char folder[PATH_MAX]);

/* Writes `path`, which need not exist, relative to the real folder of `result`, and returns it. A
 * way that would lead into the user's home from outside begins with ~/ instead. */
const char *amsa_relative_path(const char *path, const char *result, char text[AMSA_PATH_TEXT]);

#endif
