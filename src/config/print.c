/* The resolved settings as YAML, and help for a table. */
#include "config/entries.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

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
  for (int i = 0, count = 0, length = 0; (choice = amsa_choice_at(option->range, i, &length)); i++)
    if (several ? i < 31 && chosen >> i & 1 : i == chosen)
      fprintf(stream, "%s%.*s", count++ ? ", " : "", length, choice);
  if (several) fputc(']', stream);
}

static void write_value(FILE *stream, const amsa_binding *binding) {
  amsa_option_type type = binding->option->type;
  const void *field = binding->field;
  if (type == AMSA_INTEGER) fprintf(stream, "%" PRId64, *(const int64_t *)field);
  if (type == AMSA_REAL) write_real(stream, *(const double *)field);
  if (type == AMSA_REALS) write_reals(stream, field);
  if (type == AMSA_FLAG) fputs(*(const int *)field ? "true" : "false", stream);
  if (type == AMSA_CHOICE || type == AMSA_CHOICES)
    write_choices(stream, binding->option, *(const int *)field);
  if (type == AMSA_TEXT || type == AMSA_PATH)
    amsa_yaml_write_text(stream, *(const char *const *)field);
}

/* The first binding with a value whose key has the same first `length` characters. */
static int first_with(const amsa_config *config, const char *key, size_t length) {
  int i = 0;
  while (strncmp(config->bindings[i].key, key, length) != 0 || is_left_out(&config->bindings[i]))
    i++;
  return i;
}

/* Writes the keys that start with the first `prefix` characters of `section`. */
static void write_section(FILE *stream, const amsa_config *config, const char *section,
                          size_t prefix, int indent) {
  for (int i = 0; i < config->binding_count; i++) {
    const amsa_binding *binding = &config->bindings[i];
    if (strncmp(binding->key, section, prefix) != 0 || is_left_out(binding)) continue;
    size_t end = prefix + strcspn(binding->key + prefix, ".");
    if (first_with(config, binding->key, end + 1) != i) continue;
    fprintf(stream, "%*s%.*s:%c", indent, "", (int)(end - prefix), binding->key + prefix,
            binding->key[end] ? '\n' : ' ');
    if (binding->key[end]) {
      write_section(stream, config, binding->key, end + 1, indent + 2);
    } else {
      write_value(stream, binding);
      fputc('\n', stream);
    }
  }
}

const char *amsa_config_resolved(amsa_config *config) {
  char *buffer = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&buffer, &size);
  if (stream) write_section(stream, config, "", 0, 0);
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
