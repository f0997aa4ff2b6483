#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A label or a path from a file may hold line breaks, or codes that a terminal would obey. */
static void blank_controls(char *text) {
  for (; *text; text++)
    if ((unsigned char)*text < ' ') *text = ' ';
}

int amsa_fail(amsa_error *error, int code, const char *format, ...) {
  /* The arguments may include the old message. */
  char message[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  blank_controls(message);
  memcpy(error->message, message, strlen(message) + 1);
  error->code = code;
  return code;
}

void amsa_note(amsa_error *error, const char *format, ...) {
  char text[sizeof error->note];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  blank_controls(text);
  if (strstr(error->note, text)) return;
  size_t used = strlen(error->note);
  if (snprintf(error->note + used, sizeof error->note - used, "%s%s", used ? "; " : "", text) < 0)
    error->note[used] = 0;
}

int amsa_error_place(amsa_error *error, const char *format, ...) {
  char place[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(place, sizeof place, format, arguments);
  va_end(arguments);
  return amsa_fail(error, error->code, "%s: %s", place, error->message);
}
