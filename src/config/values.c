/* From a value to the field of an option, and back. */
#include "config/entries.h"

#include "base/error.h"
#include "base/text.h"
#include "config/path.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char DIGITS[] = "0123456789";

/* ---- Numbers ---- */

typedef struct {
  long double low, high;
  bool has_low, has_high; /* whether the ends belong to it */
  char low_text[32], high_text[32];
} interval;

static bool parse_end(const char *text, long double *end) {
  int64_t whole = 0;
  double real = 0;
  bool exact = amsa_parse_integer(text, &whole), valid = amsa_parse_real(text, &real);
  *end = exact ? (long double)whole : real;
  return valid;
}

static bool parse_interval(const char *text, interval *range) {
  char open = 0, close = 0;
  int found =
      sscanf(text, " %c %31[^, ] , %31[^]) ] %c", &open, range->low_text, range->high_text, &close);
  range->has_low = open == '[';
  range->has_high = close == ']';
  return found == 4 && parse_end(range->low_text, &range->low) &&
         parse_end(range->high_text, &range->high);
}

void amsa_option_bounds(const amsa_option *option, double *low, double *high) {
  interval range = {.low = -INFINITY, .high = INFINITY};
  if (option->range) parse_interval(option->range, &range);
  *low = (double)range.low;
  *high = (double)range.high;
}

static int check_range(const amsa_entry *entry, const interval *range, const char *text,
                       long double value, amsa_error *error) {
  bool above = range->has_low ? value >= range->low : value > range->low;
  bool below = range->has_high ? value <= range->high : value < range->high;
  if (above && below) return AMSA_OK;
  if (!isfinite(value))
    return amsa_entry_refuse(entry, error, "%.40s is not a finite number", text);
  char low[64] = "", high[64] = "";
  if (isfinite(range->low))
    snprintf(low, sizeof low, "%s %s", range->has_low ? "at least" : "above", range->low_text);
  if (isfinite(range->high))
    snprintf(high, sizeof high, "%s %s", range->has_high ? "at most" : "below", range->high_text);
  return amsa_entry_refuse(entry, error, "%.40s is out of range; it must be %s%s%s", text, low,
                           *low && *high ? " and " : "", high);
}

/* The groups of three digits that follow `separator` in a text such as 1,000,000, or 0. */
static int thousands(const char *text, char separator) {
  text += *text == '-' || *text == '+';
  size_t head = strspn(text, DIGITS);
  if (head < 1 || head > 3 || *text == '0') return 0;
  int groups = 0;
  for (text += head; *text == separator && strspn(text + 1, DIGITS) == 3; text += 4) groups++;
  return *text ? 0 : groups;
}

/* Respells 0,5 and 1,000,000, which have one meaning. 1,000 has two, as has 1.000 for a count. */
static int respell(const amsa_entry *entry, const char **text, bool whole, char plain[64],
                   amsa_error *error) {
  char separator = 0;
  for (const char *each = ",. '"; *each; each++) {
    int groups = thousands(*text, *each);
    if (groups == 1 && (*each == ',' || (*each == '.' && whole)))
      return amsa_entry_refuse(entry, error,
                               "in %s, the '%c' may mark decimals or thousands; write %s", *text,
                               *each, whole ? "a count as 1000 or 1_000" : "1.5 or 1500");
    if (groups > (*each == '.')) separator = *each;
  }
  if (strlen(*text) >= 64 || (!separator && !strchr(*text, ','))) return AMSA_OK;
  char *out = plain;
  for (const char *at = *text; *at; at++) *out++ = *at == separator ? '_' : *at == ',' ? '.' : *at;
  *out = '\0';
  *text = plain;
  return AMSA_OK;
}

/* Sets *whole, or *real if `whole` is NULL. */
static int to_number(const amsa_entry *entry, const char *text, const interval *range,
                     int64_t *whole, double *real, amsa_error *error) {
  char plain[64];
  const char *number = text;
  double value = 0;
  AMSA_TRY(respell(entry, &number, whole, plain, error));
  if (!amsa_parse_real(number, &value))
    return amsa_entry_refuse(entry, error, "'%.60s' is not a number; write one such as %s", text,
                             whole ? "1000 or 1e6" : "0.25 or 1e-4");
  if (!whole) {
    *real = value;
    return check_range(entry, range, text, value, error);
  }
  if (amsa_parse_integer(number, whole)) return check_range(entry, range, text, *whole, error);
  AMSA_TRY(check_range(entry, range, text, value, error));
  return amsa_entry_refuse(entry, error, "%.60s is not a whole number%s", text,
                           fabs(value) >= 0x1p63 ? " below 2^63" : "");
}

static int to_reals(amsa_arena *arena, const amsa_entry *entry, const interval *range,
                    amsa_reals *reals, amsa_error *error) {
  const amsa_node *list = entry->value;
  if (list->kind == AMSA_SCALAR && strpbrk(list->text, ",; "))
    return amsa_entry_refuse(entry, error,
                             "write a list in brackets and not in quotes, such as [0.4, 0.6]");
  bool nested = list->size > 1 && list[1].kind == AMSA_LIST;
  AMSA_EACH_CHILD(item, list) {
    if (item->kind != (nested ? AMSA_LIST : AMSA_SCALAR) || item->size != list[1].size ||
        item->size != amsa_node_count(item) + 1 || (nested && item->size == 1))
      return amsa_entry_refuse(entry, error,
                               "must be a list of numbers, or of equally long lists of numbers");
  }
  double *values = AMSA_NEW(arena, double, list->size);
  if (!values) return amsa_arena_check(arena, error);
  *reals = (amsa_reals){values, 0, nested ? amsa_node_count(list) : 0};
  amsa_entry at = *entry;
  for (int i = list->kind == AMSA_LIST; i < list->size; i++) {
    if (list[i].size > 1) continue; /* a row */
    at.line = list[i].line;
    AMSA_TRY(to_number(&at, list[i].text, range, NULL, &values[reals->count++], error));
  }
  if (!reals->count) *reals = (amsa_reals){0};
  return AMSA_OK;
}

static int to_numbers(amsa_arena *arena, const amsa_entry *entry, const amsa_option *option,
                      void *field, amsa_error *error) {
  interval range;
  if (!parse_interval(option->range ? option->range : "(-inf,inf)", &range))
    return amsa_entry_refuse(entry, error,
                             "the option's range, %s, is not an interval such as "
                             "(0,1]",
                             option->range);
  if (option->type == AMSA_REALS) return to_reals(arena, entry, &range, field, error);
  return to_number(entry, entry->value->text, &range, option->type == AMSA_INTEGER ? field : NULL,
                   field, error);
}

/* ---- Words ---- */

/* Choice `index` of a range such as "a|b", which has *length characters; NULL past the last. */
static const char *choice_at(const char *range, int index, int *length) {
  for (; range && index > 0; index--) {
    range = strchr(range, '|');
    if (range) range++;
  }
  if (!range || index < 0) return NULL;
  *length = (int)strcspn(range, "|");
  return range;
}

static int find_choice(const char *range, const char *word, int length) {
  int found = -1, size = 0;
  const char *choice = NULL;
  for (int i = 0; (choice = choice_at(range, i, &size)); i++) {
    if (size != length || strncasecmp(choice, word, (size_t)size) != 0) continue;
    if (found < 0 || strncmp(choice, word, (size_t)size) == 0) found = i;
  }
  return found;
}

static int to_choice(const amsa_entry *entry, const char *range, const char *word, int length,
                     int *index, amsa_error *error) {
  *index = find_choice(range, word, length);
  if (*index >= 0) return AMSA_OK;
  *index = 0;
  char list[512] = "";
  const char *choice = NULL;
  for (int i = 0, size = 0; (choice = choice_at(range, i, &size)); i++)
    snprintf(list + strlen(list), sizeof list - strlen(list), "%s%.*s", i ? ", " : "", size,
             choice);
  return amsa_entry_refuse(entry, error, "'%.*s' is not one of %s", length < 60 ? length : 60, word,
                           list);
}

/* A list, or words with commas between them. */
static int to_choices(const amsa_entry *entry, const char *range, int *bits, amsa_error *error) {
  const amsa_node *list = entry->value;
  *bits = 0;
  if (strcasecmp(list->text, "none") == 0 && find_choice(range, "none", 4) < 0) return AMSA_OK;
  for (int i = list->kind == AMSA_LIST; i < list->size; i++) {
    if (list[i].kind != AMSA_SCALAR)
      return amsa_entry_refuse(entry, error, "must be a list of words");
    for (const char *word = list[i].text; *(word += strspn(word, ", "));) {
      int length = (int)strcspn(word, ", "), index = 0;
      AMSA_TRY(to_choice(entry, range, word, length, &index, error));
      if (index > 30) return amsa_entry_refuse(entry, error, "the option has over 31 choices");
      *bits |= 1 << index;
      word += length;
    }
  }
  return AMSA_OK;
}

static int to_flag(const amsa_entry *entry, int *flag, amsa_error *error) {
  const char *text = entry->value->text;
  int index = find_choice("false|true|no|yes|off|on|0|1", text, (int)strlen(text));
  if (index < 0) return amsa_entry_refuse(entry, error, "'%.60s' is not true or false", text);
  *flag = index % 2;
  return AMSA_OK;
}

/* A shell leaves the ~ in KEY=~/file alone, since the key has a dot. */
static int to_path(amsa_arena *arena, const amsa_entry *entry, const char **path,
                   amsa_error *error) {
  const char *name = entry->value->text, *folder = entry->source.directory, *home = getenv("HOME");
  if (!*name) return amsa_entry_refuse(entry, error, "the path is empty");
  if (home && *home == '/' && strncmp(name, "~/", 2) == 0) folder = home, name += 2;
  while (name[0] == '.' && name[1] == '/') name += 1 + strspn(name + 1, "/");
  *path = *name == '/' ? name : amsa_arena_print(arena, "%s/%s", folder[1] ? folder : "", name);
  return amsa_arena_check(arena, error);
}

const char *amsa_config_path(amsa_config *config, const char *key) {
  const char *path = NULL;
  for (const amsa_entry *entry = config->entries; entry < config->entries + config->entry_count;
       entry++)
    if (strcasecmp(entry->key, key) == 0) to_path(&config->arena, entry, &path, &(amsa_error){0});
  return path;
}

static void leave_out(amsa_option_type type, void *field) {
  if (type == AMSA_INTEGER) *(int64_t *)field = AMSA_UNSET;
  if (type == AMSA_REAL) *(double *)field = NAN;
  if (type == AMSA_FLAG || type == AMSA_CHOICES) *(int *)field = 0;
  if (type == AMSA_CHOICE) *(int *)field = -1;
  if (type == AMSA_TEXT || type == AMSA_PATH) *(const char **)field = NULL;
  if (type == AMSA_REALS) *(amsa_reals *)field = (amsa_reals){0};
}

int amsa_entry_convert(amsa_arena *arena, const amsa_entry *entry, const amsa_option *option,
                       void *field, amsa_error *error) {
  leave_out(option->type, field);
  if (!entry) return AMSA_OK;
  const char *text = entry->value->text;
  if (amsa_node_is_auto(entry->value)) {
    if (option->type == AMSA_CHOICE) *(int *)field = find_choice(option->range, "auto", 4);
    return AMSA_OK;
  }
  if (entry->value->kind != AMSA_SCALAR && option->type != AMSA_REALS &&
      option->type != AMSA_CHOICES)
    return amsa_entry_refuse(entry, error,
                             "takes one value, not a list; `amsa sweep` runs several");
  switch (option->type) {
  case AMSA_INTEGER:
  case AMSA_REAL:
  case AMSA_REALS:
    return to_numbers(arena, entry, option, field, error);
  case AMSA_FLAG:
    return to_flag(entry, field, error);
  case AMSA_CHOICE:
    return to_choice(entry, option->range, text, (int)strlen(text), field, error);
  case AMSA_CHOICES:
    return to_choices(entry, option->range, field, error);
  case AMSA_TEXT:
    *(const char **)field = text;
    return AMSA_OK;
  case AMSA_PATH:
    return to_path(arena, entry, field, error);
  }
  return amsa_entry_refuse(entry, error, "the option has no known type");
}

/* ---- The resolved settings as YAML, and help for a table ---- */

static bool is_left_out(const amsa_binding *binding) {
  const void *field = binding->field;
  switch (binding->option->type) {
  case AMSA_INTEGER:
    return *(const int64_t *)field == AMSA_UNSET;
  case AMSA_REAL:
    return isnan(*(const double *)field);
  case AMSA_CHOICE:
    return *(const int *)field < 0;
  case AMSA_TEXT:
  case AMSA_PATH:
    return !*(const char *const *)field;
  case AMSA_REALS:
    return !((const amsa_reals *)field)->count && !binding->option->initial;
  default:
    return !*(const int *)field && !binding->option->initial;
  }
}

static void write_real(FILE *stream, double value) {
  char text[AMSA_REAL_TEXT];
  fputs(isinf(value) ? (value > 0 ? ".inf" : "-.inf") : amsa_format_real(value, text), stream);
}

static void write_reals(FILE *stream, const amsa_reals *reals) {
  bool nested = reals->rows && reals->count;
  fputs(nested ? "[[" : "[", stream);
  for (int64_t i = 0; i < reals->count; i++) {
    if (i) fputs(nested && i * reals->rows % reals->count == 0 ? "], [" : ", ", stream);
    write_real(stream, reals->values[i]);
  }
  fputs(nested ? "]]" : "]", stream);
}

static void write_choices(FILE *stream, const amsa_option *option, int chosen) {
  bool several = option->type == AMSA_CHOICES;
  const char *choice = NULL;
  if (several) fputc('[', stream);
  for (int i = 0, count = 0, length = 0; (choice = choice_at(option->range, i, &length)); i++)
    if (several ? i < 31 && chosen >> i & 1 : i == chosen)
      fprintf(stream, "%s%.*s", count++ ? ", " : "", length, choice);
  if (several) fputc(']', stream);
}

static void write_value(FILE *stream, const amsa_binding *binding, const char *result) {
  amsa_option_type type = binding->option->type;
  const void *field = binding->field;
  if (type == AMSA_INTEGER) fprintf(stream, "%" PRId64, *(const int64_t *)field);
  if (type == AMSA_REAL) write_real(stream, *(const double *)field);
  if (type == AMSA_REALS) write_reals(stream, field);
  if (type == AMSA_FLAG) fputs(*(const int *)field ? "true" : "false", stream);
  if (type == AMSA_CHOICE || type == AMSA_CHOICES)
    write_choices(stream, binding->option, *(const int *)field);
  if (type != AMSA_TEXT && type != AMSA_PATH) return;
  char relative[AMSA_PATH_TEXT];
  const char *text = *(const char *const *)field;
  amsa_yaml_write_text(
      stream, type == AMSA_PATH && result ? amsa_relative_path(text, result, relative) : text);
}

/* The first binding with a value whose key has the same first `length` characters. */
static int first_with(const amsa_config *config, const char *key, size_t length) {
  int i = 0;
  while (strncmp(config->bindings[i].key, key, length) != 0 || is_left_out(&config->bindings[i]))
    i++;
  return i;
}

/* Writes the keys that start with the first `prefix` characters of `section`. */
static void write_section(FILE *stream, const amsa_config *config, const char *result,
                          const char *section, size_t prefix, int indent) {
  for (int i = 0; i < config->binding_count; i++) {
    const amsa_binding *binding = &config->bindings[i];
    if (strncmp(binding->key, section, prefix) != 0 || is_left_out(binding)) continue;
    size_t end = prefix + strcspn(binding->key + prefix, ".");
    if (first_with(config, binding->key, end + 1) != i) continue;
    fprintf(stream, "%*s%.*s:%c", indent, "", (int)(end - prefix), binding->key + prefix,
            binding->key[end] ? '\n' : ' ');
    if (binding->key[end]) {
      write_section(stream, config, result, binding->key, end + 1, indent + 2);
    } else {
      write_value(stream, binding, result);
      fputc('\n', stream);
    }
  }
}

const char *amsa_config_resolved(amsa_config *config, const char *result) {
  char *buffer = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&buffer, &size);
  if (stream) write_section(stream, config, result, "", 0, 0);
  return amsa_keep_stream(&config->arena, stream, &buffer);
}

void amsa_options_print(FILE *stream, const char *section, const amsa_option *options) {
  static const char *const kinds[] = {[AMSA_INTEGER] = "whole number",
                                      [AMSA_REAL] = "number",
                                      [AMSA_FLAG] = "true|false",
                                      [AMSA_CHOICE] = "one",
                                      [AMSA_CHOICES] = "list",
                                      [AMSA_TEXT] = "text",
                                      [AMSA_PATH] = "path",
                                      [AMSA_REALS] = "list of numbers"};
  for (const amsa_option *option = options; option && option->name; option++) {
    bool known = option->type >= AMSA_INTEGER && option->type <= AMSA_REALS;
    int width = fprintf(stream, "  %s%s%s", section, *section ? "." : "", option->name);
    if (option->initial) width += fprintf(stream, " = %s", option->initial);
    fprintf(stream, "%*s%s", width < 38 ? 40 - width : 2, "", known ? kinds[option->type] : "");
    bool words = option->type == AMSA_CHOICE || option->type == AMSA_CHOICES;
    if (option->range) fprintf(stream, " %s %s", words ? "of" : "in", option->range);
    if (option->help) fprintf(stream, "\n      %s", option->help);
    fputc('\n', stream);
  }
}
