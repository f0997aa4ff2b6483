/* Aggregates, by rounds of greedy pairs along strong links. */
#include "linalg/multigrid/level.h"

#include <string.h>

/* The links within a block. */
typedef struct {
  int64_t nodes, *start;
  int32_t *to;
  double *strength;
  amsa_grid_node *node;
} graph;

typedef struct {
  graph now, next;
  int32_t *pair, *head, *sibling;
  int64_t *place; /* 1 + where the link to a node was last written */
} matcher;

static graph new_graph(int64_t nodes, int64_t links, amsa_arena *arena) {
  return (graph){0, AMSA_NEW(arena, int64_t, nodes + 1), AMSA_NEW(arena, int32_t, links),
                 AMSA_NEW(arena, double, links), AMSA_NEW(arena, amsa_grid_node, nodes)};
}

/* Adds to a link of `from`, the graph's last node so far. */
AMSA_INLINE void strengthen(graph *g, int64_t *place, int64_t from, int32_t to, double strength) {
  if (place[to] <= g->start[from]) {
    int64_t at = g->start[from + 1]++;
    g->to[at] = to;
    g->strength[at] = 0;
    place[to] = at + 1;
  }
  g->strength[place[to] - 1] += strength;
}

/* A link is a negative entry. With two fields [A c; K L], eliminating the first leaves about
 * L - K c / (what A's rows sum to), for which a fixed factor has done as well as any. */
static void read_block(matcher *self, const amsa_grid_level *level, int64_t low, int64_t high) {
  const amsa_rows *rows = &level->rows;
  graph *g = &self->now;
  int shift = rows->fields - 1;
  g->nodes = high - low;
  memcpy(g->node, level->node + low, (size_t)g->nodes * sizeof *g->node);
  memset(self->place, 0, (size_t)g->nodes * sizeof *self->place);
  for (int64_t i = low; i < high; i++) {
    g->start[i - low + 1] = g->start[i - low];
    double coupling = 0;
    for (int64_t row = i << shift; row < (i + 1) << shift; row++)
      for (int64_t k = rows->start[row]; k < rows->start[row + 1]; k++) {
        int64_t column = rows->column[k], j = column >> shift;
        if (j == i && column > row) coupling = 5 * rows->value[k];
        if (j == i || j >= high || (column & shift) > (row & shift)) continue;
        double factor = (column & shift) == (row & shift) ? -1 : coupling;
        strengthen(g, self->place, i - low, (int32_t)(j - low), factor * rows->value[k]);
      }
  }
}

/* A node takes its strongest free neighbour if that link is strong, and else joins its strongest
 * neighbour's pair. With `lump`, nodes that have no link pair up too. Returns the pairs' number. */
static int32_t match(const graph *g, bool lump, int32_t *pair) {
  int32_t pairs = 0, lonely[AMSA_MAX_POPULATIONS];
  memset(lonely, -1, sizeof lonely);
  memset(pair, -1, (size_t)g->nodes * sizeof *pair);
  for (int64_t i = 0; i < g->nodes; i++) {
    if (pair[i] >= 0 || g->node[i].weight == 0) continue;
    double to_free = 0, to_taken = 0;
    int32_t mate = -1, host = -1, *waiting = &lonely[(int)g->node[i].population];
    for (int64_t k = g->start[i]; k < g->start[i + 1]; k++) {
      int32_t j = g->to[k];
      if (g->node[j].weight == 0 || g->node[j].population != g->node[i].population) continue;
      /* Near ties go to the first, which keeps the aggregates of a grid regular. */
      if (pair[j] < 0 && g->strength[k] > 1.2 * to_free) to_free = g->strength[k], mate = j;
      if (pair[j] >= 0 && g->strength[k] > to_taken) to_taken = g->strength[k], host = j;
    }
    if (mate >= 0 && 4 * to_free >= to_taken)
      pair[i] = pair[mate] = pairs++;
    else if (host >= 0)
      pair[i] = pair[host];
    else if (lump && *waiting >= 0)
      pair[i] = *waiting, *waiting = -1;
    else
      pair[i] = *waiting = pairs++;
  }
  return pairs;
}

/* The graph becomes that of its pairs. */
static void contract(matcher *self, int32_t pairs) {
  graph fine = self->now, *g = &self->next;
  g->nodes = pairs;
  memset(g->node, 0, (size_t)pairs * sizeof *g->node);
  memset(self->head, -1, (size_t)pairs * sizeof *self->head);
  memset(self->place, 0, (size_t)pairs * sizeof *self->place);
  for (int32_t i = (int32_t)fine.nodes - 1; i >= 0; i--) {
    int32_t p = self->pair[i];
    if (p < 0) continue;
    g->node[p] = (amsa_grid_node){g->node[p].weight + fine.node[i].weight, fine.node[i].population};
    self->sibling[i] = self->head[p];
    self->head[p] = i;
  }
  for (int32_t p = 0; p < pairs; p++) {
    g->start[p + 1] = g->start[p];
    for (int32_t i = self->head[p]; i >= 0; i = self->sibling[i]) {
      double share = fine.node[i].weight / g->node[p].weight;
      for (int64_t k = fine.start[i]; k < fine.start[i + 1]; k++) {
        int32_t other = self->pair[fine.to[k]];
        if (other >= 0 && other != p)
          strengthen(g, self->place, p, other, share * fine.strength[k]);
      }
    }
  }
  self->now = *g;
  self->next = fine;
}

/* Two rounds, and more until under half of the entries are left: a cycle visits each level twice
 * as often as the one above. */
static int32_t pair_block(matcher *self, int32_t *parent) {
  const graph *g = &self->now;
  int64_t nodes = g->nodes, entries = nodes + g->start[nodes];
  for (int32_t i = 0; i < nodes; i++) parent[i] = i;
  bool lump = false;
  for (int round = 1;; round++) {
    int64_t before = g->nodes;
    int32_t pairs = match(g, lump, self->pair);
    for (int64_t i = 0; i < nodes; i++) parent[i] = parent[i] < 0 ? -1 : self->pair[parent[i]];
    contract(self, pairs);
    if (round >= 2 && 20 * (pairs + g->start[pairs]) <= 9 * entries) return pairs;
    if (lump && pairs == before) return pairs;
    lump = lump || 10 * (int64_t)pairs > 9 * before;
  }
}

int64_t amsa_level_pair(amsa_grid_level *level, amsa_arena *scratch) {
  const amsa_rows *rows = &level->rows;
  const int64_t *edge = rows->block_start;
  int64_t nodes = 0, links = 0, parents = 0;
  for (int64_t b = 0; b < rows->blocks; b++) {
    int64_t entries = rows->start[edge[b + 1] * rows->fields] - rows->start[edge[b] * rows->fields];
    nodes = edge[b + 1] - edge[b] > nodes ? edge[b + 1] - edge[b] : nodes;
    links = entries > links ? entries : links;
  }
  matcher self = {new_graph(nodes, links, scratch),  new_graph(nodes, links, scratch),
                  AMSA_NEW(scratch, int32_t, nodes), AMSA_NEW(scratch, int32_t, nodes),
                  AMSA_NEW(scratch, int32_t, nodes), AMSA_NEW(scratch, int64_t, nodes)};
  for (int64_t b = 0; b < rows->blocks && scratch->refused == 0; b++) {
    read_block(&self, level, edge[b], edge[b + 1]);
    int32_t pairs = pair_block(&self, level->parent + edge[b]);
    for (int64_t i = edge[b]; i < edge[b + 1]; i++)
      level->parent[i] += level->parent[i] < 0 ? 0 : (int32_t)parents;
    parents += pairs;
  }
  return parents;
}
