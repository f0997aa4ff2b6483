#define _GNU_SOURCE /* NOLINT(*reserved-identifier,cert-dcl*): for strtod_l */
#include "base/text.h"

#include "base/error.h"

#include <amsa/text.h>

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>

/* ---- Files ---- */

/* ICU's detector is slow, so it sees a sample that begins where ASCII ends. Only its opinion on
 * Unicode counts: a few labels cannot tell the 8-bit encodings apart. */
static UConverter *open_converter(const char *bytes, int32_t size, UErrorCode *status) {
  enum { SAMPLE = 1024, UNSURE = 25 /* its confidence in UTF-8 that has invalid bytes */ };
  int32_t start = 0, count = 0;
  while (start < size && (signed char)bytes[start] > 0) start++;
  start -= start % 4;
  UCharsetDetector *detector = ucsdet_open(status);
  ucsdet_setText(detector, bytes + start, size - start < SAMPLE ? size - start : SAMPLE, status);
  UErrorCode none = U_ZERO_ERROR; /* no match is no failure */
  const UCharsetMatch **matches = ucsdet_detectAll(detector, &count, &none);
  const char *name = "windows-1252";
  while (count-- > 0) /* the best comes first */
    if (ucsdet_getConfidence(matches[count], status) > UNSURE &&
        strncmp(ucsdet_getName(matches[count], status), "UTF-", 4) == 0)
      name = ucsdet_getName(matches[count], status);
  UConverter *from = ucnv_open(name, status);
  ucnv_setToUCallBack(from, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, status);
  ucsdet_close(detector);
  return from;
}

int amsa_text_decode(amsa_arena *arena, const void *bytes, int64_t size, amsa_text *text,
                     amsa_error *error) {
  char *out = text->data = AMSA_NEW(arena, char, 3 * size + 2);
  if (!out) return amsa_arena_check(arena, error);
  UErrorCode status = U_ZERO_ERROR;
  UConverter *from = open_converter(bytes, (int32_t)size, &status);
  const char *at = out, *end = out + ucnv_toAlgorithmic(UCNV_UTF8, from, out, 3 * (int32_t)size + 1,
                                                        bytes, (int32_t)size, &status);
  ucnv_close(from);
  if (end > at && end[-1] == '\x1A') end--; /* the end of a file in DOS */
  long long line = 1;
  for (; at < end && *at; at++) {
    if (*at == '\xEF' && strncmp(at, "\xEF\xBB\xBF", 3) == 0) { /* joined files have several */
      at += 2;
    } else if (*at != '\r' || at[1] != '\n') {
      *out = *at == '\r' ? '\n' : *at;
      line += *out++ == '\n';
    }
  }
  *out = '\0';
  text->length = out - text->data;
  if (at >= end && U_SUCCESS(status)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "line %lld is not text in UTF-8, UTF-16 or Windows-1252",
                   line);
}

/* A pipe has no size, so its bytes are counted as they come. */
static int read_stream(amsa_arena *arena, FILE *file, int64_t limit, amsa_text *text,
                       amsa_error *error) {
  enum { CHUNK = 1 << 16 };
  struct stat status;
  bool too_large = fstat(fileno(file), &status) == 0 && status.st_size > limit;
  amsa_arena scratch = {0};
  char *bytes = NULL;
  int64_t size = 0;
  int code = AMSA_OK;
  for (size_t got = CHUNK; got == CHUNK && !too_large && !code; too_large = size > limit) {
    bytes = amsa_arena_grow(&scratch, bytes, size + CHUNK, 1);
    got = bytes ? fread(bytes + size, 1, CHUNK, file) : 0;
    size += (int64_t)got;
    code = ferror(file) ? amsa_fail(error, errno == EISDIR ? AMSA_BAD_INPUT : AMSA_FAILED,
                                    "cannot read it: %s", strerror(errno))
                        : amsa_arena_check(&scratch, error);
  }
  if (too_large)
    code = amsa_fail(error, AMSA_BAD_INPUT, "the file is larger than the limit of %.4g MiB",
                     (double)limit / 0x1p20);
  if (!code && bytes) code = amsa_text_decode(arena, bytes, size, text, error);
  amsa_arena_release(&scratch);
  return code;
}

int amsa_text_read(amsa_arena *arena, const char *path, int64_t limit, amsa_text *text,
                   amsa_error *error) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: cannot open it: %s", path, strerror(errno));
  int code = read_stream(arena, file, limit, text, error);
  fclose(file);
  return code ? amsa_error_place(error, "%s", path) : AMSA_OK;
}

/* ---- Numbers ---- */

enum { LONGEST_NUMBER = 1100 }; /* all the digits of any double */

/* The C library has this one ready, so it costs nothing and need not be freed. */
static locale_t c_locale(void) { return newlocale(LC_ALL_MASK, "C", (locale_t)0); }

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* As C writes it: without the _ of 1_000, the point of YAML's .inf, or the minus sign of a paper.
 * False for what only C would take, such as 0x10. */
static bool spell_for_c(const char *text, char plain[LONGEST_NUMBER]) {
  char *out = plain;
  for (const char *at = text; *at; at++) {
    if (out == plain + LONGEST_NUMBER - 1 || *at == 'x' || *at == 'X' || *at == '(') return false;
    bool after_digit = at > text && is_digit(at[-1]);
    if (*at == '\xE2' && strncmp(at, "\xE2\x88\x92", 3) == 0) {
      *out++ = '-';
      at += 2;
    } else if (*at == '_' && after_digit && is_digit(at[1])) {
      continue;
    } else if (*at != '.' || after_digit || !at[1] || !strchr("iInN", at[1])) {
      *out++ = *at;
    }
  }
  while (out > plain && (out[-1] == ' ' || out[-1] == '\t')) out--;
  *out = '\0';
  return out > plain;
}

bool amsa_parse_real(const char *text, double *value) {
  char plain[LONGEST_NUMBER], *end = NULL;
  if (!spell_for_c(text, plain)) return false;
  double number = strtod_l(plain, &end, c_locale());
  if (!*end) *value = number;
  return !*end;
}

/* A long double holds every whole number of 64 bits. */
bool amsa_parse_integer(const char *text, int64_t *value) {
  char plain[LONGEST_NUMBER], *end = NULL;
  if (!spell_for_c(text, plain)) return false;
  errno = 0;
  long double number = strtold_l(plain, &end, c_locale());
  bool whole = !*end && !errno && fabsl(number) < 0x1p63L && number == truncl(number);
  if (whole) *value = (int64_t)number;
  return whole;
}

static void format_finite(double value, char text[AMSA_REAL_TEXT]) {
  char shortest[AMSA_REAL_TEXT - 8];
  for (int digits = fabs(value) < 0x1p-1022 ? 1 : 15; digits <= 17; digits++) {
    snprintf(shortest, sizeof shortest, "%#.*e", digits - 1, value);
    if (strtod(shortest, NULL) == value) break;
  }
  const char *exponent = strchr(shortest, 'e'), *end = exponent;
  while (end[-1] == '0') end--;
  int power = (int)strtol(exponent + 1, NULL, 10);
  int decimals = (int)(end - strchr(shortest, '.')) - 1;
  if (power < -4 || power > 15) /* YAML 1.1 takes 1e-05 for a word, and 1.0e-05 for a number. */
    snprintf(text, AMSA_REAL_TEXT, "%.*s%s%.5s", (int)(end - shortest), shortest,
             decimals ? "" : "0", exponent);
  else
    snprintf(text, AMSA_REAL_TEXT, "%.*f", decimals > power ? decimals - power : 0, value);
}

char *amsa_format_real(double value, char text[AMSA_REAL_TEXT]) {
  locale_t callers = uselocale(c_locale());
  if (isfinite(value))
    format_finite(value, text);
  else
    snprintf(text, AMSA_REAL_TEXT, "%g", isnan(value) ? NAN : value);
  uselocale(callers);
  return text;
}

int amsa_read_text(const char *path, char **text, amsa_error *error) {
  amsa_arena arena = {0};
  amsa_text read = {0};
  int code = amsa_text_read(&arena, path, 1 << 30, &read, error);
  *text = !code && read.data ? strdup(read.data) : NULL;
  amsa_arena_release(&arena);
  return code || *text ? code : amsa_fail(error, AMSA_FAILED, "%s: out of memory", path);
}

int amsa_read_number(const char *text, double *value) {
  return amsa_parse_real(text, value) && isfinite(*value);
}
