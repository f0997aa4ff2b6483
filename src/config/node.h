/* YAML as a tree of nodes, within limits that make any input cheap to read. */
#ifndef AMSA_CONFIG_NODE_H
#define AMSA_CONFIG_NODE_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

/* The limits of docs/limits.md. */
enum {
  AMSA_MAX_CONFIG_VALUES = 4000000,
  AMSA_MAX_CONFIG_DEPTH = 32,
  AMSA_MAX_CONFIG_KEYS = 2000, /* and anchors */
  AMSA_MAX_KEY_LENGTH = 200
};

typedef enum { AMSA_SCALAR, AMSA_LIST, AMSA_MAPPING } amsa_node_kind;

/* A node's children follow it in memory. Those of a mapping are key, value, key, value. */
typedef struct amsa_node {
  amsa_node_kind kind;
  int size;         /* in nodes: this one and all below it */
  int line, column; /* from 1 */
  const char *text; /* "" unless it is a scalar */
  bool quoted;
} amsa_node;

#define AMSA_EACH_CHILD(child, node)                                           \
  for (const amsa_node *(child) = (node) + 1; (child) < (node) + (node)->size; \
       (child) += (child)->size)

/* Parses one document, with aliases expanded. After a failure *line is where it lies. */
int amsa_yaml_parse(amsa_arena *arena, const char *typed, const amsa_node **root, int *line,
                    amsa_error *error);

int amsa_node_count(const amsa_node *node); /* of its children */
bool amsa_node_is_blank(const amsa_node *node);
/* Whether it leaves its key out: `auto`, `null`, `{}` or nothing. */
bool amsa_node_is_auto(const amsa_node *node);

const amsa_node *amsa_node_copy(amsa_arena *arena, const amsa_node *node);

/* The node as one line of YAML, or NULL if memory ran out. */
const char *amsa_node_text(amsa_arena *arena, const amsa_node *node);

/* Writes a scalar that reads back as `text`. */
void amsa_yaml_write_text(FILE *stream, const char *text);

/* Closes a stream of open_memstream and moves its text into the arena. NULL if memory ran out. */
const char *amsa_keep_stream(amsa_arena *arena, FILE *stream, char **buffer);

#endif
