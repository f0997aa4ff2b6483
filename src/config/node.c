#include "config/node.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

int amsa_node_count(const amsa_node *node) {
  int count = 0;
  AMSA_EACH_CHILD(child, node) count++;
  return count;
}

bool amsa_node_is_blank(const amsa_node *node) {
  return node->kind == AMSA_SCALAR && !node->quoted && !*node->text;
}

static bool is_null(const char *text) {
  return !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
}

bool amsa_node_is_auto(const amsa_node *node) {
  if (node->kind != AMSA_SCALAR) return node->kind == AMSA_MAPPING && node->size == 1;
  return strcasecmp(node->text, "auto") == 0 || (!node->quoted && is_null(node->text));
}

const amsa_node *amsa_node_copy(amsa_arena *arena, const amsa_node *node) {
  int64_t bytes = 0;
  for (int i = 0; i < node->size; i++) bytes += (int64_t)strlen(node[i].text) + 1;
  amsa_node *copy = AMSA_NEW(arena, amsa_node, node->size);
  char *pool = AMSA_NEW(arena, char, bytes);
  if (!copy || !pool) return NULL;
  for (int i = 0; i < node->size; i++) {
    size_t size = strlen(node[i].text) + 1;
    copy[i] = node[i];
    copy[i].text = memcpy(pool, node[i].text, size);
    pool += size;
  }
  return copy;
}

/* The bytes of a character that YAML does not carry as it is, or 0. */
static int needs_escape(const unsigned char *at, unsigned *point) {
  *point = at[0];
  if (at[0] < 0x20 || at[0] == 0x7F) return 1;
  *point = at[1];
  if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0xA0) return 2;
  if ((at[0] & 0xF0) != 0xE0 || !at[1] || !at[2]) return 0;
  *point = (at[0] & 0x0FU) << 12 | (at[1] & 0x3FU) << 6 | (at[2] & 0x3FU);
  return *point == 0x2028 || *point == 0x2029 || *point == 0xFEFF || *point >= 0xFFFE ? 3 : 0;
}

static bool is_plain(const char *text) {
  static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-";
  return !text[strspn(text, safe)] && text[strspn(text, "-.")];
}

static void write_quoted(FILE *stream, const char *text) {
  fputc('"', stream);
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    unsigned point = 0;
    int escaped = needs_escape(at, &point);
    if (escaped || *at == '"' || *at == '\\') fputc('\\', stream);
    escaped ? fprintf(stream, "u%04X", point) : fputc(*at, stream);
    at += escaped ? escaped : 1;
  }
  fputc('"', stream);
}

void amsa_yaml_write_text(FILE *stream, const char *text) {
  /* Other readers would take these for numbers or flags. */
  static const char *const words[] = {"true", "false", "yes", "no", "on", "off"};
  bool plain = is_plain(text) && !is_null(text) && !strchr("0123456789+-.", *text);
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    plain = plain && strcasecmp(text, words[i]) != 0;
  plain ? (void)fputs(text, stream) : write_quoted(stream, text);
}

static void write_node(FILE *stream, const amsa_node *node) {
  if (node->kind == AMSA_SCALAR) {
    if (!node->quoted && is_null(node->text))
      fputs("null", stream);
    else if (is_plain(node->text) && !is_null(node->text))
      fputs(node->text, stream);
    else
      write_quoted(stream, node->text);
    return;
  }
  int index = 0;
  fputc(node->kind == AMSA_LIST ? '[' : '{', stream);
  AMSA_EACH_CHILD(child, node) {
    if (index) fputs(node->kind == AMSA_MAPPING && index % 2 ? ": " : ", ", stream);
    write_node(stream, child);
    index++;
  }
  fputc(node->kind == AMSA_LIST ? ']' : '}', stream);
}

const char *amsa_node_text(amsa_arena *arena, const amsa_node *node) {
  char *buffer = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&buffer, &size);
  if (stream) write_node(stream, node);
  return amsa_keep_stream(arena, stream, &buffer);
}

const char *amsa_keep_stream(amsa_arena *arena, FILE *stream, char **buffer) {
  bool written = stream && !ferror(stream);
  written = stream && fclose(stream) == 0 && written && *buffer;
  const char *text = written ? amsa_arena_print(arena, "%s", *buffer) : NULL;
  if (!written) amsa_arena_take(arena, -1, 1); /* so that the arena remembers the failure */
  free(*buffer);
  return text;
}
