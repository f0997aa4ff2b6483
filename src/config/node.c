#include "config/node.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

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

/* ---- Writing ---- */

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

/* ---- Reading: from libyaml's events to nodes ---- */

typedef struct {
  const char *name;
  int node;
} anchor;

typedef struct {
  amsa_arena *arena, scratch;
  amsa_error *error;
  amsa_node *nodes;
  int count, depth, open[AMSA_MAX_CONFIG_DEPTH];
  anchor *anchors;
  int anchor_count;
  int64_t alias_budget; /* the characters that aliases may still repeat */
  char *pool;           /* for the scalars, since a block for each would take ten times more */
  size_t room;
  int line;
} builder;

#define REFUSE(tree, ...) amsa_fail((tree)->error, AMSA_BAD_INPUT, __VA_ARGS__)

/* YAML knows neither tabs in indentation nor the no-break spaces of pasted text as blanks. */
static const char *with_plain_spaces(amsa_arena *arena, const char *yaml) {
  enum { TAB = 4 };
  int64_t size = 1;
  for (const char *at = yaml; *at; at++) size += *at == '\t' ? TAB : 1;
  char *plain = AMSA_NEW(arena, char, size), *out = plain, *line = plain;
  for (bool indenting = true; plain && *yaml; yaml++) {
    bool no_break = yaml[0] == '\xC2' && yaml[1] == '\xA0', tab = *yaml == '\t' && indenting;
    yaml += no_break;
    *out++ = no_break || tab ? ' ' : *yaml;
    while (tab && (out - line) % TAB) *out++ = ' ';
    if (*yaml == '\n') line = out;
    indenting = *yaml == '\n' || (indenting && (out[-1] == ' ' || out[-1] == '-'));
  }
  return plain;
}

static bool is_curly_quote(const char *text) {
  return text[0] == '\xE2' && text[1] == '\x80' && strchr("\x98\x99\x9C\x9D\x9E", text[2]);
}

static int keep_scalar(builder *tree, const yaml_event_t *event, amsa_node *node) {
  const char *text = (const char *)event->data.scalar.value;
  size_t length = event->data.scalar.length;
  if (strlen(text) != length) return REFUSE(tree, "a value holds the character NUL");
  node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
  if (!node->quoted && length >= 6 && is_curly_quote(text) && is_curly_quote(text + length - 3)) {
    text += 3;
    length -= 6;
    node->quoted = true;
  }
  if (length >= tree->room) {
    tree->room = length + 1 + 4 * (size_t)tree->count % 65536;
    tree->pool = AMSA_NEW(tree->arena, char, (int64_t)tree->room);
    if (!tree->pool) return amsa_arena_check(tree->arena, tree->error);
  }
  node->text = memcpy(tree->pool, text, length);
  tree->pool += length + 1;
  tree->room -= length + 1;
  return AMSA_OK;
}

static int make_room(builder *tree, int more) {
  if (tree->count + more > AMSA_MAX_CONFIG_VALUES)
    return REFUSE(tree, "more values than the limit of %d", AMSA_MAX_CONFIG_VALUES);
  tree->nodes = amsa_arena_grow(tree->arena, tree->nodes, tree->count + more, sizeof(amsa_node));
  return amsa_arena_check(tree->arena, tree->error);
}

static int add_anchor(builder *tree, const char *name) {
  if (tree->anchor_count == AMSA_MAX_CONFIG_KEYS)
    return REFUSE(tree, "more anchors than the limit of %d", AMSA_MAX_CONFIG_KEYS);
  tree->anchors =
      amsa_arena_grow(&tree->scratch, tree->anchors, tree->anchor_count + 1, sizeof(anchor));
  name = amsa_arena_print(&tree->scratch, "%s", name);
  AMSA_TRY(amsa_arena_check(&tree->scratch, tree->error));
  tree->anchors[tree->anchor_count++] = (anchor){name, tree->count};
  return AMSA_OK;
}

/* A list or a mapping has size 0 until it is closed. */
static int add_node(builder *tree, amsa_node_kind kind, const yaml_event_t *event,
                    const yaml_char_t *name) {
  if (name) AMSA_TRY(add_anchor(tree, (const char *)name));
  AMSA_TRY(make_room(tree, 1));
  amsa_node *node = &tree->nodes[tree->count++];
  *node = (amsa_node){kind, kind == AMSA_SCALAR, tree->line, (int)event->start_mark.column + 1, "",
                      false};
  if (kind == AMSA_SCALAR) return keep_scalar(tree, event, node);
  if (tree->depth == AMSA_MAX_CONFIG_DEPTH)
    return REFUSE(tree, "nested deeper than the limit of %d levels", AMSA_MAX_CONFIG_DEPTH);
  tree->open[tree->depth++] = tree->count - 1;
  return AMSA_OK;
}

static int depth_of(const amsa_node *node) {
  int deepest = 0;
  AMSA_EACH_CHILD(child, node) {
    int depth = depth_of(child);
    if (depth > deepest) deepest = depth;
  }
  return deepest + (node->kind != AMSA_SCALAR);
}

static int expand_alias(builder *tree, const char *name) {
  int found = tree->anchor_count - 1;
  while (found >= 0 && strcmp(tree->anchors[found].name, name) != 0) found--;
  if (found < 0) return REFUSE(tree, "the alias *%.60s has no anchor before it", name);
  int first = tree->anchors[found].node, size = tree->nodes[first].size;
  if (!size) return REFUSE(tree, "the alias *%.60s stands inside its own anchor", name);
  tree->alias_budget -= tree->anchor_count - found; /* the search */
  for (int i = 0; i < size && tree->alias_budget >= 0; i++)
    tree->alias_budget -= 1 + (int64_t)strlen(tree->nodes[first + i].text);
  if (tree->alias_budget < 0)
    return REFUSE(tree, "aliases repeat more than the limit of four times the file");
  if (tree->depth + depth_of(&tree->nodes[first]) > AMSA_MAX_CONFIG_DEPTH)
    return REFUSE(tree, "nested deeper than the limit of %d levels", AMSA_MAX_CONFIG_DEPTH);
  AMSA_TRY(make_room(tree, size));
  memcpy(tree->nodes + tree->count, tree->nodes + first, (size_t)size * sizeof(amsa_node));
  tree->count += size;
  return AMSA_OK;
}

static int add_event(builder *tree, const yaml_event_t *event) {
  bool scalar = event->type == YAML_SCALAR_EVENT;
  bool opens = event->type == YAML_SEQUENCE_START_EVENT || event->type == YAML_MAPPING_START_EVENT;
  tree->line = (int)event->start_mark.line + 1;
  if (!tree->depth && (scalar || opens || event->type == YAML_ALIAS_EVENT)) {
    if (scalar && !event->data.scalar.length) return AMSA_OK; /* an empty document */
    if (tree->count)
      return REFUSE(tree, "a second YAML document starts here; remove the --- or split the file");
  }
  switch (event->type) {
  case YAML_SCALAR_EVENT:
    return add_node(tree, AMSA_SCALAR, event, event->data.scalar.anchor);
  case YAML_SEQUENCE_START_EVENT:
    return add_node(tree, AMSA_LIST, event, event->data.sequence_start.anchor);
  case YAML_MAPPING_START_EVENT:
    return add_node(tree, AMSA_MAPPING, event, event->data.mapping_start.anchor);
  case YAML_ALIAS_EVENT:
    return expand_alias(tree, (const char *)event->data.alias.anchor);
  case YAML_SEQUENCE_END_EVENT:
  case YAML_MAPPING_END_EVENT:
    tree->depth--;
    tree->nodes[tree->open[tree->depth]].size = tree->count - tree->open[tree->depth];
    return AMSA_OK;
  default:
    return AMSA_OK;
  }
}

/* The first byte of the character at a mark, whose column counts characters. */
static char byte_at(const char *yaml, yaml_mark_t mark) {
  for (size_t line = 0; *yaml && line < mark.line; yaml++) line += *yaml == '\n';
  for (size_t column = 0; *yaml && column < mark.column; column += (*yaml & 0xC0) != 0x80) yaml++;
  return *yaml;
}

static int syntax_error(builder *tree, const yaml_parser_t *parser, const char *typed,
                        const char *yaml) {
  if (!parser->problem) return amsa_fail(tree->error, AMSA_FAILED, "out of memory");
  if (parser->error == YAML_READER_ERROR) {
    tree->line = 1;
    for (size_t i = 0; i < parser->problem_offset && yaml[i]; i++) tree->line += yaml[i] == '\n';
    return REFUSE(tree, "not valid YAML (%s)", parser->problem);
  }
  /* What was left open is found where it began. */
  char opened = parser->context ? byte_at(yaml, parser->context_mark) : 0;
  bool unclosed = opened == '[' || opened == '{' || (opened && parser->error == YAML_SCANNER_ERROR);
  yaml_mark_t mark = unclosed ? parser->context_mark : parser->problem_mark;
  const char *remedy =
      "check the indentation, that a space follows each colon, and that a # begins any title";
  if (!unclosed && (strstr(typed, "\n \t") || (strstr(typed, "\n\t") && strstr(typed, "\n "))))
    remedy = "indent with spaces alone, not tabs";
  if (opened == '[' || opened == '{') remedy = "a comma or the closing bracket is missing";
  if (unclosed && strchr("\"'", opened))
    remedy = "close the quote, and put a backslash in single quotes";
  if (unclosed && strchr("@%*&!|>", opened)) remedy = "put the value in quotes";
  if (opened == '`') remedy = "remove the ``` lines, or put the value in quotes";
  tree->line = (int)mark.line + 1;
  return REFUSE(tree, "not valid YAML (%s, at column %d); %s", parser->problem,
                (int)mark.column + 1, remedy);
}

int amsa_yaml_parse(amsa_arena *arena, const char *typed, const amsa_node **root, int *line,
                    amsa_error *error) {
  static const amsa_node nothing = {AMSA_SCALAR, 1, 1, 1, "", false};
  builder tree = {
      .arena = arena, .error = error, .alias_budget = 4 * (int64_t)strlen(typed) + 65536};
  const char *yaml = with_plain_spaces(&tree.scratch, typed);
  yaml_parser_t parser;
  bool ready = yaml_parser_initialize(&parser) && yaml;
  int code = ready ? AMSA_OK : amsa_fail(error, AMSA_FAILED, "out of memory");
  if (ready) yaml_parser_set_input_string(&parser, (const unsigned char *)yaml, strlen(yaml));
  for (bool ended = !ready; !ended && !code;) {
    yaml_event_t event;
    code = yaml_parser_parse(&parser, &event) ? add_event(&tree, &event)
                                              : syntax_error(&tree, &parser, typed, yaml);
    ended = event.type == YAML_STREAM_END_EVENT;
    yaml_event_delete(&event);
  }
  yaml_parser_delete(&parser);
  amsa_arena_release(&tree.scratch);
  *root = tree.count ? tree.nodes : &nothing;
  *line = tree.line;
  return code;
}
