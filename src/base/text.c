#include "base/text.h"

#include "base/error.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* ---- Encodings ---- */

typedef enum { UTF_8, UTF_16_LITTLE, UTF_16_BIG, WINDOWS_1252 } encoding;
enum { INVALID = -1, BYTE_ORDER_MARK = 0xFEFF };

typedef struct {
  const unsigned char *at, *end;
} cursor;

static int32_t next_utf8(cursor *in) {
  static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
  int32_t point = *in->at++;
  if (point < 0x80) return point;
  int more = point >= 0xF0 ? 3 : point >= 0xE0 ? 2 : 1;
  if (point < 0xC0 || point > 0xF4 || in->end - in->at < more) return INVALID;
  point &= 0x3F >> more;
  for (int i = 0; i < more; i++) {
    if ((*in->at & 0xC0) != 0x80) return INVALID;
    point = point << 6 | (*in->at++ & 0x3F);
  }
  bool surrogate = point >= 0xD800 && point < 0xE000;
  return point < least[more] || point > 0x10FFFF || surrogate ? INVALID : point;
}

static int32_t next_unit(cursor *in, bool big) {
  if (in->end - in->at < 2) return INVALID;
  in->at += 2;
  return big ? in->at[-2] << 8 | in->at[-1] : in->at[-1] << 8 | in->at[-2];
}

static int32_t next_utf16(cursor *in, bool big) {
  int32_t high = next_unit(in, big);
  if (high < 0xD800 || high >= 0xE000) return high;
  int32_t low = next_unit(in, big);
  if (high >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return INVALID;
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

static int32_t next_point(cursor *in, encoding kind) {
  /* Windows-1252 differs from Unicode in 0x80 to 0x9F alone. */
  static const int32_t windows[32] = {
      0x20AC, 0xFFFD, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
      0x2039, 0x0152, 0xFFFD, 0x017D, 0xFFFD, 0xFFFD, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
      0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0xFFFD, 0x017E, 0x0178};
  if (kind == UTF_8) return next_utf8(in);
  if (kind != WINDOWS_1252) return next_utf16(in, kind == UTF_16_BIG);
  int32_t byte = *in->at++;
  return byte >= 0x80 && byte < 0xA0 ? windows[byte - 0x80] : byte;
}

static char *put_utf8(char *out, int32_t point) {
  static const int lead[] = {0, 0xC0, 0xE0, 0xF0};
  int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *out++ = (char)(lead[more] | point >> 6 * more);
  while (more--) *out++ = (char)(0x80 | (point >> 6 * more & 0x3F));
  return out;
}

/* Without a mark, UTF-16 shows itself by the zero half of each ASCII character. */
static encoding detect(cursor in) {
  int64_t size = in.end - in.at, head = size < 4096 ? size : 4096, zeros[2] = {0, 0};
  if (size >= 2 && memcmp(in.at, "\xFF\xFE", 2) == 0) return UTF_16_LITTLE;
  if (size >= 2 && memcmp(in.at, "\xFE\xFF", 2) == 0) return UTF_16_BIG;
  if (size >= 3 && memcmp(in.at, "\xEF\xBB\xBF", 3) == 0) return UTF_8;
  for (int64_t i = 0; i < head; i++) zeros[i % 2] += in.at[i] == 0;
  if (8 * (zeros[0] + zeros[1]) > head) return zeros[1] > zeros[0] ? UTF_16_LITTLE : UTF_16_BIG;
  while (in.at < in.end)
    if (next_utf8(&in) == INVALID) return WINDOWS_1252;
  return UTF_8;
}

int amsa_text_decode(amsa_arena *arena, const void *bytes, int64_t size, amsa_text *text,
                     amsa_error *error) {
  cursor in = {bytes, (const unsigned char *)bytes + size};
  encoding kind = detect(in);
  char *out = text->data = AMSA_NEW(arena, char, (kind == UTF_8 ? size : 3 * size) + 1);
  if (!out) return amsa_arena_check(arena, error);
  long long line = 1;
  for (int32_t previous = 0, point = 0; in.at < in.end; previous = point) {
    point = next_point(&in, kind);
    if (point == INVALID || point == 0)
      return amsa_fail(error, AMSA_BAD_INPUT,
                       "line %lld is not text in UTF-8, UTF-16 or Windows-1252", line);
    bool dos_end = point == 0x1A && in.at == in.end;
    if (point == BYTE_ORDER_MARK || dos_end || (point == '\n' && previous == '\r')) continue;
    out = put_utf8(out, point == '\r' ? '\n' : point);
    line += out[-1] == '\n';
  }
  text->length = out - text->data;
  return AMSA_OK;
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

/* A double is decided by its first 768 digits and by whether any later one is not zero. */
enum { MOST_DIGITS = 780 };

/* digits x 10^exponent, without leading zeros */
typedef struct {
  bool negative;
  char digits[MOST_DIGITS + 32];
  int count;
  long long exponent;
} decimal;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static const char *skip_blanks(const char *text) {
  while (*text == ' ' || *text == '\t') text++;
  return text;
}

static const char *scan_sign(const char *text, bool *negative) {
  bool typeset = strncmp(text, "\xE2\x88\x92", 3) == 0; /* the minus sign of a paper */
  *negative = typeset || *text == '-';
  return text + (typeset ? 3 : *text == '-' || *text == '+');
}

static const char *scan_digits(const char *text, bool fraction, decimal *number) {
  for (; is_digit(*text); text += text[1] == '_' && is_digit(text[2]) ? 2 : 1) {
    number->exponent -= fraction;
    if (number->count == MOST_DIGITS) {
      number->exponent++;
      if (*text != '0') number->digits[MOST_DIGITS - 1] = '1';
    } else if (number->count || *text != '0') {
      number->digits[number->count++] = *text;
    }
  }
  return text;
}

static bool scan_decimal(const char *text, decimal *number) {
  number->count = 0;
  number->exponent = 0;
  text = scan_sign(skip_blanks(text), &number->negative);
  if (!is_digit(text[*text == '.'])) return false;
  text = scan_digits(text, false, number);
  if (*text == '.') text = scan_digits(text + 1, true, number);
  if (*text == 'e' || *text == 'E') {
    bool negative = false;
    long long power = 0;
    text = scan_sign(text + 1, &negative);
    if (!is_digit(*text)) return false;
    for (; is_digit(*text); text++)
      if (power < 1000000000000) power = 10 * power + (*text - '0');
    number->exponent += negative ? -power : power;
  }
  for (; number->count && number->digits[number->count - 1] == '0'; number->count--)
    number->exponent++;
  return !*skip_blanks(text);
}

static bool is_word(const char *text, const char *word) {
  return strncasecmp(text, word, strlen(word)) == 0 && !*skip_blanks(text + strlen(word));
}

bool amsa_parse_real(const char *text, double *value) {
  decimal number;
  double magnitude = 0;
  if (!scan_decimal(text, &number)) {
    text = scan_sign(skip_blanks(text), &number.negative);
    text += *text == '.';
    bool infinite = is_word(text, "inf") || is_word(text, "infinity");
    if (!infinite && !is_word(text, "nan")) return false;
    magnitude = infinite ? INFINITY : NAN;
  } else if (number.count) {
    /* Without a decimal point, strtod reads the same in every locale. */
    snprintf(number.digits + number.count, 32, "e%lld", number.exponent);
    magnitude = strtod(number.digits, NULL);
  }
  *value = number.negative ? -magnitude : magnitude;
  return true;
}

bool amsa_parse_integer(const char *text, int64_t *value) {
  decimal number;
  if (!scan_decimal(text, &number) || (number.count && number.exponent < 0)) return false;
  int64_t magnitude = 0;
  for (int i = 0; number.count && i < number.count + number.exponent; i++) {
    int digit = i < number.count ? number.digits[i] - '0' : 0;
    if (magnitude > (INT64_MAX - digit) / 10) return false;
    magnitude = 10 * magnitude + digit;
  }
  *value = number.negative ? -magnitude : magnitude;
  return true;
}

/* The fewest digits that give `magnitude` back; returns the power of ten of the first. */
static int shortest_digits(double magnitude, char digits[AMSA_REAL_TEXT]) {
  int power = 0, count = 0;
  for (int precision = magnitude < 0x1p-1022 ? 1 : 15; precision <= 17; precision++) {
    char printed[2 * AMSA_REAL_TEXT];
    snprintf(printed, sizeof printed, "%.*e", precision - 1, magnitude);
    const char *at = printed;
    for (count = 0; *at && *at != 'e'; at++)
      if (is_digit(*at)) digits[count++] = *at;
    power = (int)strtol(at + 1, NULL, 10);
    snprintf(printed, sizeof printed, "%.*se%d", count, digits, power - count + 1);
    if (strtod(printed, NULL) == magnitude) break;
  }
  while (count > 1 && digits[count - 1] == '0') count--;
  digits[count] = '\0';
  return power;
}

char *amsa_format_real(double value, char text[AMSA_REAL_TEXT]) {
  static const char zeros[] = "000000000000000";
  const char *sign = signbit(value) && !isnan(value) ? "-" : "";
  if (!isfinite(value)) {
    snprintf(text, AMSA_REAL_TEXT, "%s%s", sign, isnan(value) ? "nan" : "inf");
    return text;
  }
  char digits[AMSA_REAL_TEXT] = "";
  int power = shortest_digits(fabs(value), digits), count = (int)strlen(digits);
  if (power < -4 || power > 15) /* YAML 1.1 takes 1e-05 for a word, and 1.0e-05 for a number. */
    sprintf(text, "%s%c.%.16se%+03d", sign, digits[0], count > 1 ? digits + 1 : "0", power % 1000);
  else if (power < 0)
    sprintf(text, "%s0.%.*s%.17s", sign, -power - 1, zeros, digits);
  else if (count <= power + 1)
    sprintf(text, "%s%.16s%.*s", sign, digits, power + 1 - count, zeros);
  else
    sprintf(text, "%s%.*s.%.16s", sign, power + 1, digits, digits + power + 1);
  return text;
}
