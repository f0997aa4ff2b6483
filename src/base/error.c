#include "base/error.h"

#include <stdio.h>
#include <string.h>

#define SET(field, ...) print(field, sizeof field, __VA_ARGS__)

/* The arguments may include the old text. A label or a path from a file may hold line breaks, or
 * codes that a terminal would obey, so those are blanked. */
static void print_list(char *to, size_t size, const char *format, va_list arguments) {
  char text[AMSA_MESSAGE_SIZE];
  vsnprintf(text, size, format, arguments);
  for (char *at = text; *at; at++)
    if ((unsigned char)*at < ' ') *at = ' ';
  memcpy(to, text, strlen(text) + 1);
}

static AMSA_PRINTF(3, 4) void print(char *to, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_list(to, size, format, arguments);
  va_end(arguments);
}

static const char *colon(const char *part) { return *part ? ": " : ""; }

static int compose(amsa_error *error) {
  SET(error->message, "%s%s%s%s%s%s%s", error->place, colon(error->place), error->key,
      colon(error->key), error->cause, *error->remedy ? "; " : "", error->remedy);
  return error->code;
}

/* How much the format prints up to `end`, but at most `most`. */
static int printed(const char *format, const char *end, va_list arguments, int most) {
  char start[AMSA_MESSAGE_SIZE];
  SET(start, "%.*s", (int)(end - format), format);
  va_list copy;
  va_copy(copy, arguments);
  int length = vsnprintf(NULL, 0, start, copy);
  va_end(copy);
  return length >= 0 && length < most ? length : most;
}

int amsa_fail_list(amsa_error *error, int code, const char *format, va_list arguments) {
  const char *subject_end = strstr(format, ": "), *cause_end = strstr(format, "; ");
  if (subject_end && subject_end + 1 != strchr(format, ' ')) subject_end = NULL;
  int most = AMSA_MESSAGE_SIZE - 3;
  int subject = subject_end ? printed(format, subject_end, arguments, most) : 0;
  int cause = subject_end ? subject + 2 : 0;
  int end = cause_end ? printed(format, cause_end, arguments, most + 2) : most + 2;
  char *message = error->message;
  print_list(message, sizeof error->message, format, arguments);
  int is_key = *format >= 'a' && *format <= 'z';
  SET(error->place, "%.*s", is_key ? 0 : subject, message);
  SET(error->key, "%.*s", is_key ? subject : 0, message);
  SET(error->cause, "%.*s", end - cause, message + cause);
  SET(error->remedy, "%s", end <= most ? message + end + 2 : "");
  return error->code = code;
}

int amsa_fail(amsa_error *error, int code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  amsa_fail_list(error, code, format, arguments);
  va_end(arguments);
  return code;
}

void amsa_note(amsa_error *error, const char *format, ...) {
  char text[sizeof error->note];
  va_list arguments;
  va_start(arguments, format);
  print_list(text, sizeof text, format, arguments);
  va_end(arguments);
  if (!strstr(error->note, text))
    SET(error->note, "%s%s%s", error->note, *error->note ? "; " : "", text);
}

int amsa_error_place(amsa_error *error, const char *format, ...) {
  char place[sizeof error->place];
  va_list arguments;
  va_start(arguments, format);
  print_list(place, sizeof place, format, arguments);
  va_end(arguments);
  SET(error->place, "%s%s%s", place, colon(error->place), error->place);
  SET(error->message, "%s: %s", place, error->message);
  return error->code;
}

int amsa_error_key(amsa_error *error, const char *key) {
  if (strcmp(error->place, key) != 0 && strcmp(error->key, key) != 0)
    SET(error->cause, "%s%s%s%s%s", error->place, colon(error->place), error->key,
        colon(error->key), error->cause);
  error->place[0] = 0;
  SET(error->key, "%s", key);
  return compose(error);
}

int amsa_error_remedy(amsa_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_list(error->remedy, sizeof error->remedy, format, arguments);
  va_end(arguments);
  return compose(error);
}

int amsa_error_copy(amsa_error *error, const amsa_error *from) {
  amsa_error copy = *from;
  memcpy(copy.note, error->note, sizeof copy.note);
  *error = copy;
  return error->code;
}
