/* For a game that reads a text file of its own, as people save and type them. */
#ifndef AMSA_TEXT_H
#define AMSA_TEXT_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reads a file in UTF-8, UTF-16 or Windows-1252, with any line ends. `*text` is UTF-8 whose lines
 * end with \n, and the caller frees it. */
AMSA_API int amsa_read_text(const char *path, char **text, amsa_error *error);

/* Whether all of `text` is a finite number, whatever the locale. */
AMSA_API int amsa_read_number(const char *text, double *value);

#ifdef __cplusplus
}
#endif
#endif
