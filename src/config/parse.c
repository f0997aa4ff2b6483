/* From libyaml's events to nodes. */
#include "config/node.h"

#include "base/error.h"

#include <string.h>
#include <yaml.h>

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
  bool mixes_tabs; /* with spaces, so that the width of a tab is a guess */
} builder;

#define REFUSE(tree, ...) amsa_fail((tree)->error, AMSA_BAD_INPUT, __VA_ARGS__)

/* YAML forbids tabs in indentation, and the no-break spaces that come with pasted text. */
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

static int syntax_error(builder *tree, const yaml_parser_t *parser, const char *yaml) {
  static const char *const remedies[][2] = {
      {"mapping values", "check the indentation, that a space follows each colon above, and that a "
                         "# begins any title"},
      {"expected ':'", "write `key: value`, with a space after the colon"},
      {"expected key", "check the indentation"},
      {"',' or ']'", "a comma or a ] is missing"},
      {"',' or '}'", "a comma or a } is missing"},
      {"escape", "a backslash needs single quotes"},
      {"hexdecimal", "a backslash needs single quotes"},
      {"end of stream", "a closing quote is missing"},
      {"cannot start any token", "put the value in quotes"}};
  if (!parser->problem) return amsa_fail(tree->error, AMSA_FAILED, "out of memory");
  const char *remedy = NULL;
  for (size_t i = 0; i < sizeof remedies / sizeof *remedies; i++)
    if (strstr(parser->problem, remedies[i][0])) remedy = remedies[i][1];
  /* What was left open is found where it began. */
  bool unclosed = parser->context && !strstr(parser->context, "block");
  if (tree->mixes_tabs && !unclosed) remedy = "indent with spaces alone, not tabs";
  if (strstr(yaml, "```") && strstr(parser->problem, "any token")) remedy = "remove the ``` lines";
  tree->line = (int)(unclosed ? parser->context_mark : parser->problem_mark).line + 1;
  if (parser->error == YAML_READER_ERROR)
    for (size_t i = 0; i < parser->problem_offset && yaml[i]; i++) tree->line += yaml[i] == '\n';
  return REFUSE(tree, "not valid YAML (%s)%s%s", parser->problem, remedy ? "; " : "",
                remedy ? remedy : "");
}

static int read_events(builder *tree, const char *yaml) {
  yaml_parser_t parser;
  if (!yaml || !yaml_parser_initialize(&parser))
    return amsa_fail(tree->error, AMSA_FAILED, "out of memory");
  yaml_parser_set_input_string(&parser, (const unsigned char *)yaml, strlen(yaml));
  int code = AMSA_OK;
  for (bool ended = false; !ended && !code;) {
    yaml_event_t event;
    code = yaml_parser_parse(&parser, &event) ? add_event(tree, &event)
                                              : syntax_error(tree, &parser, yaml);
    ended = event.type == YAML_STREAM_END_EVENT;
    yaml_event_delete(&event);
  }
  yaml_parser_delete(&parser);
  return code;
}

int amsa_yaml_parse(amsa_arena *arena, const char *yaml, const amsa_node **root, int *line,
                    amsa_error *error) {
  static const amsa_node nothing = {AMSA_SCALAR, 1, 1, 1, "", false};
  builder tree = {.arena = arena, .error = error};
  tree.alias_budget = 4 * (int64_t)strlen(yaml) + 65536;
  tree.mixes_tabs = strstr(yaml, "\n \t") || (strstr(yaml, "\n\t") && strstr(yaml, "\n "));
  int code = read_events(&tree, with_plain_spaces(&tree.scratch, yaml));
  amsa_arena_release(&tree.scratch);
  *root = tree.count ? tree.nodes : &nothing;
  *line = tree.line;
  return code;
}
