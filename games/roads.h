/* A road network with BPR delays, its trips, and its shortest paths. Nodes count from 1. */
#ifndef AMSA_GAMES_ROADS_H
#define AMSA_GAMES_ROADS_H

#include "common.h"

#include <stdbool.h>

/* cost(flow) = free + rise (flow / capacity)^power */
typedef struct road {
  int from, to;
  double free, rise, capacity, power;
  int next; /* the next link that leaves the same node, or -1 */
} road;

typedef struct trip {
  int from, to;
  double count;
} trip;

typedef struct waypoint {
  double cost;
  int node;
} waypoint;

typedef struct network {
  int nodes, links, pairs;
  int first_through; /* no route passes through a node before it */
  road *link;
  trip *pair; /* by origin, and then by destination */
  double trips;

  int *first_link; /* by node */
  double *cost;    /* by link; the caller sets it for a search */
  double *distance;
  int *last_link; /* by node, of the last search */
  waypoint *heap;
} network;

static inline int out_of_memory(amsa_error *error) {
  amsa_fail(error, AMSA_FAILED, "out of memory: the road network is too large");
  return AMSA_FAILED;
}

static inline double raise_to(double base, double power) {
  if (power != floor(power) || power > 8) return amsa_pow(base, power);
  double product = 1;
  for (int i = 0; i < (int)power; i++) product *= base;
  return product;
}

/* What the flow adds to the free cost. A driver adds `power` times that to all others' cost. */
static inline double road_delay(const road *link, double flow) {
  return link->rise > 0 ? link->rise * raise_to(fmax(flow, 0) / link->capacity, link->power) : 0;
}

static inline int network_connect(network *net, amsa_error *error) {
  size_t nodes = (size_t)net->nodes + 1, links = (size_t)net->links + 1;
  net->first_link = malloc(nodes * sizeof(int));
  net->last_link = malloc(nodes * sizeof(int));
  net->distance = malloc(nodes * sizeof(double));
  net->cost = calloc(links, sizeof(double));
  net->heap = malloc(links * sizeof(waypoint));
  if (!net->first_link || !net->last_link || !net->distance || !net->cost || !net->heap)
    return out_of_memory(error);
  for (size_t node = 0; node < nodes; node++) net->first_link[node] = -1;
  for (int k = net->links - 1; k >= 0; k--) {
    net->link[k].next = net->first_link[net->link[k].from];
    net->first_link[net->link[k].from] = k;
  }
  return AMSA_OK;
}

static inline void network_release(const network *net) {
  void *all[] = {net->link,     net->pair,      net->first_link, net->cost,
                 net->distance, net->last_link, net->heap};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++) free(all[i]);
}

static inline void heap_push(waypoint *heap, int *size, waypoint added) {
  int at = (*size)++;
  for (; at && heap[(at - 1) / 2].cost > added.cost; at = (at - 1) / 2)
    heap[at] = heap[(at - 1) / 2];
  heap[at] = added;
}

static inline waypoint heap_pop(waypoint *heap, int *size) {
  waypoint top = heap[0], last = heap[--*size];
  int at = 0;
  for (int child = 1; child < *size; at = child, child = 2 * at + 1) {
    if (child + 1 < *size && heap[child + 1].cost < heap[child].cost) child++;
    if (heap[child].cost >= last.cost) break;
    heap[at] = heap[child];
  }
  heap[at] = last;
  return top;
}

/* Dijkstra's search under `cost`, into `distance` and `last_link`. */
static inline void network_search(const network *net, int origin) {
  for (int node = 0; node <= net->nodes; node++) net->distance[node] = INFINITY;
  int size = 0;
  net->distance[origin] = 0;
  heap_push(net->heap, &size, (waypoint){0, origin});
  while (size) {
    waypoint here = heap_pop(net->heap, &size);
    if (here.cost > net->distance[here.node]) continue;
    if (here.node < net->first_through && here.node != origin) continue;
    for (int k = net->first_link[here.node]; k >= 0; k = net->link[k].next) {
      waypoint there = {here.cost + net->cost[k], net->link[k].to};
      if (!(there.cost < net->distance[there.node])) continue;
      net->distance[there.node] = there.cost;
      net->last_link[there.node] = k;
      heap_push(net->heap, &size, there);
    }
  }
}

static inline bool is_new_origin(const network *net, int pair) {
  return pair == 0 || net->pair[pair].from != net->pair[pair - 1].from;
}

#endif
