/* Passing failures up. */
#ifndef AMSA_BASE_ERROR_H
#define AMSA_BASE_ERROR_H

#include <amsa/base.h>

#define AMSA_TRY(call)       \
  do {                       \
    int code_ = (call);      \
    if (code_) return code_; \
  } while (0)

/* A stop came during a set-up, which was given up. It unwinds as a failure does. */
enum { AMSA_ABANDONED = 75 };

/* Puts "PLACE: " before the message, and returns the error's code. */
int amsa_error_place(amsa_error *error, const char *format, ...) AMSA_PRINTF(2, 3);

#endif
