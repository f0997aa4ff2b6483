/* The routes between which drivers choose. A network has too many to list, so they are generated:
 * each pair gains its shortest route, and flow moves there by a Newton step, until no route is
 * shorter. That is done for the drivers' own costs and then for the marginal ones, so the list
 * holds the routes of both the equilibrium and the optimum. */
#ifndef AMSA_GAMES_ROUTES_H
#define AMSA_GAMES_ROUTES_H

#include "roads.h"

#include <string.h>

enum { MOST_SWEEPS = 2000 };

typedef struct route {
  int *link; /* in order; NULL if the place is free */
  int length;
  double flow;
  bool kept; /* the equilibrium uses it */
} route;

typedef struct route_search {
  const network *net;
  int width;
  route *routes; /* [pair][width] */
  bool marginal, full;
  double *flow; /* by link */
  int *mark, *path;
} route_search;

static inline void set_flow(const route_search *self, int k, double flow) {
  const road *link = &self->net->link[k];
  self->flow[k] = flow;
  self->net->cost[k] = link->free + road_delay(link, flow) * (self->marginal ? 1 + link->power : 1);
}

static inline void move_flow(const route_search *self, route *onto, double flow) {
  onto->flow += flow;
  for (int i = 0; onto->link && i < onto->length; i++)
    set_flow(self, onto->link[i], self->flow[onto->link[i]] + flow);
}

static inline double route_cost(const network *net, const route *way) {
  double cost = 0;
  for (int i = 0; i < way->length; i++) cost += net->cost[way->link[i]];
  return cost;
}

/* Of the cost, along the links that the other route does not share. */
static inline double own_slope(const route_search *self, const route *way, const route *other) {
  double slope = 0;
  for (int i = 0; i < other->length; i++) self->mark[other->link[i]] = 1;
  for (int i = 0; i < way->length; i++) {
    int k = way->link[i];
    const road *link = &self->net->link[k];
    double flow = fmax(self->flow[k], 1e-3 * link->capacity);
    if (!self->mark[k] && link->rise > 0)
      slope += link->power * road_delay(link, flow) / flow * (self->marginal ? 1 + link->power : 1);
  }
  for (int i = 0; i < other->length; i++) self->mark[other->link[i]] = 0;
  return slope;
}

/* The last search's route for a pair, which is listed if there is room. False if memory ran out. */
static inline bool list_shortest(route_search *self, int pair) {
  const network *net = self->net;
  int *path = self->path + net->nodes, length = 0;
  for (int node = net->pair[pair].to; node != net->pair[pair].from; node = net->link[*path].from)
    *--path = net->last_link[node], length++;
  size_t bytes = (size_t)length * sizeof(int);
  route *first = self->routes + (int64_t)pair * self->width, *place = NULL;
  for (route *way = first + self->width - 1; way >= first; way--) {
    if (way->link && way->length == length && memcmp(way->link, path, bytes) == 0) return true;
    if (!way->link || (way->flow == 0 && !way->kept && (!place || place->link))) place = way;
  }
  self->full |= !place;
  if (!place) return true;
  free(place->link);
  *place = (route){.link = malloc(bytes + 1), .length = length};
  if (place->link) memcpy(place->link, path, bytes);
  return place->link != NULL;
}

static inline void balance_pair(const route_search *self, int pair) {
  const network *net = self->net;
  route *first = self->routes + (int64_t)pair * self->width, *best = first, *end = first;
  double placed = 0;
  for (; end < first + self->width && end->link; end++) {
    placed += end->flow;
    if (route_cost(net, end) < route_cost(net, best)) best = end;
  }
  if (placed == 0) move_flow(self, best, net->pair[pair].count);
  for (route *way = first; way < end; way++) {
    double excess = way->flow > 0 ? route_cost(net, way) - route_cost(net, best) : 0;
    if (!(excess > 0)) continue;
    double moved =
        fmin(way->flow, excess / (own_slope(self, way, best) + own_slope(self, best, way)));
    move_flow(self, way, -moved);
    move_flow(self, best, moved);
  }
}

/* Under the network's `cost`, all that drivers would save by the shortest routes. */
static inline double find_saving(const network *net, const double *flow) {
  double saving = 0;
  for (int k = 0; k < net->links; k++) saving += flow[k] * net->cost[k];
  for (int i = 0; i < net->pairs; i++) {
    if (is_new_origin(net, i)) network_search(net, net->pair[i].from);
    saving -= net->pair[i].count * net->distance[net->pair[i].to];
  }
  return saving;
}

static inline int balance(route_search *self, amsa_error *error) {
  const network *net = self->net;
  for (int k = 0; k < net->links; k++) set_flow(self, k, self->flow[k]);
  for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    self->full = false;
    for (int i = 0; i < net->pairs; i++) {
      if (is_new_origin(net, i)) network_search(net, net->pair[i].from);
      if (!list_shortest(self, i)) return out_of_memory(error);
      balance_pair(self, i);
    }
    double cost = 0;
    for (int k = 0; k < net->links; k++) cost += self->flow[k] * net->cost[k];
    if (sweep % 4 == 3 && find_saving(net, self->flow) <= 1e-9 * cost) return AMSA_OK;
  }
  if (!self->full) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "game.routes: some drivers use more than %d; raise it",
                   self->width);
}

/* Fills `routes`, which are zeros. Each pair's come first in its row. */
static inline int find_routes(const network *net, int width, route *routes, amsa_error *error) {
  route_search self = {net,
                       width,
                       routes,
                       .flow = calloc((size_t)net->links, sizeof(double)),
                       .mark = calloc((size_t)net->links, sizeof(int)),
                       .path = calloc((size_t)net->nodes, sizeof(int))};
  int code = self.flow && self.mark && self.path ? balance(&self, error) : out_of_memory(error);
  for (int64_t i = 0; i < (int64_t)net->pairs * width; i++) routes[i].kept = routes[i].flow > 0;
  self.marginal = true;
  if (!code) code = balance(&self, error);
  free(self.flow);
  free(self.mark);
  free(self.path);
  return code;
}

#endif
