/* Passing failures up. */
#ifndef AMSA_BASE_ERROR_H
#define AMSA_BASE_ERROR_H

#include <amsa/base.h>

#include <stdarg.h>

#define AMSA_TRY(call)       \
  do {                       \
    int code_ = (call);      \
    if (code_) return code_; \
  } while (0)

/* A stop came during a set-up, which was given up. It unwinds as a failure does. */
enum { AMSA_ABANDONED = 75 };

int amsa_fail_list(amsa_error *error, int code, const char *format, va_list arguments);

/* Each of these changes a failure's part and its message, and returns its code. */

/* Puts a place before the one that it has. */
int amsa_error_place(amsa_error *error, const char *format, ...) AMSA_PRINTF(2, 3);
/* Blames a setting. Another key, or a place, that it had goes into the cause. */
int amsa_error_key(amsa_error *error, const char *key);
/* Replaces the remedy. The arguments may include the old one. */
int amsa_error_remedy(amsa_error *error, const char *format, ...) AMSA_PRINTF(2, 3);

/* Passes on a failure that was kept elsewhere, but not its note. */
int amsa_error_copy(amsa_error *error, const amsa_error *from);

#endif
