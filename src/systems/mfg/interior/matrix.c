/* Newton's equations as a sparse matrix. With U = diag(u), c = -bar slope - entropy, and P the mean
 * of the actions' transitions by d,
 *
 *   [ I - discount P       c + u / D      ] [dV]
 *   [ -discount U^-1 K     I - U^-1 P' U  ] [dl]       K = sum_{s,a} d (P_a - P)' (P_a - P)
 *
 * K links all successors of a state, with either sign. A multigrid gets a graph's Laplacian in its
 * place, which is sparser and bounds it from above. */
#include "model/kernel.h"
#include "systems/mfg/interior/equations.h"

#include <math.h>

enum { FEW_ACTIONS = 12 }; /* of so many every two are compared, and of more each with the best */

/* Shares of the largest: from which a pair of successors is kept, and a pair of actions. */
static const double heavy = 0.4, slight = 1e-3;

typedef struct {
  int32_t one, other;
  double mass;
} pair;

typedef struct {
  int32_t action, successor; /* at first a slot, and then a place in the node's list of them */
  double probability;
} move;

typedef struct {
  int64_t slot, node;
  double mean, flow, diagonal; /* its entries in P, in the second row's P, and in K */
  double scale;                /* of its row of K */
} successor;

typedef struct {
  amsa_interior_equations *equations;
  amsa_multigrid *grid;
  amsa_arena arena;
  const double *density; /* by slot */
  int32_t *place;        /* by slot: 1 + that among the successors, or 0 */

  move *moves; /* of a tile, lane by lane */
  int64_t end[AMSA_LANES + 1];

  /* Of the node at hand. */
  int64_t *row; /* [actions + 1], into `moves` */
  double *d;
  int count;
  successor *next;
  pair *pairs;
  double *links; /* [count][count] */
} lister;

static void count_move(void *context, int64_t row, int64_t slot, double probability) {
  (void)slot, (void)probability;
  ((lister *)context)->end[row % AMSA_LANES + 1]++;
}

static void keep_move(void *context, int64_t row, int64_t slot, double probability) {
  lister *self = context;
  self->moves[self->end[row % AMSA_LANES]++] =
      (move){(int32_t)(row / AMSA_LANES), (int32_t)slot, probability};
}

static bool read_tile(lister *self, int64_t tile) {
  amsa_model *model = self->equations->model;
  memset(self->end, 0, sizeof self->end);
  amsa_model_visit(model, tile, count_move, self);
  for (int l = 0; l < AMSA_LANES; l++) self->end[l + 1] += self->end[l];
  int64_t room = self->end[AMSA_LANES] + 1;
  self->moves = amsa_arena_grow(&self->arena, self->moves, room, sizeof *self->moves);
  self->next = amsa_arena_grow(&self->arena, self->next, room, sizeof *self->next);
  self->pairs = amsa_arena_grow(&self->arena, self->pairs, room, sizeof *self->pairs);
  if (self->arena.refused != 0) return false;
  amsa_model_visit(model, tile, keep_move, self);
  return true;
}

/* Lists a node's successors, and puts each action's moves in their order. */
static void read_node(lister *self, int lane) {
  const amsa_model *model = self->equations->model;
  move *moves = self->moves;
  int64_t k = lane ? self->end[lane - 1] : 0, first = k;
  for (int a = 0; a < model->actions; a++)
    for (self->row[a] = k; k < self->end[lane] && moves[k].action == a; k++) {
      move one = moves[k];
      int64_t to = k;
      for (; to > self->row[a] && moves[to - 1].successor > one.successor; to--)
        moves[to] = moves[to - 1];
      moves[to] = one;
    }
  self->row[model->actions] = k;
  self->count = 0;
  for (k = first; k < self->end[lane]; k++) {
    int32_t slot = moves[k].successor;
    if (!self->place[slot]) {
      self->next[self->count] =
          (successor){.slot = slot, .node = amsa_model_slot_node(model, slot)};
      self->place[slot] = ++self->count;
    }
    moves[k].successor = self->place[slot] - 1;
  }
  for (int j = 0; j < self->count; j++) self->place[self->next[j].slot] = 0;
}

AMSA_INLINE void add_to_k(lister *self, int i, int j, double entry) {
  const successor *next = self->next;
  amsa_multigrid_add(self->grid, 2 * next[i].node + 1, 2 * next[j].node, next[i].scale * entry);
}

static void list_exact_k(lister *self) {
  int m = self->count;
  self->links = amsa_arena_grow(&self->arena, self->links, (int64_t)m * (m + 1), sizeof(double));
  if (!self->links) return;
  double *restrict sum = self->links, *restrict apart = sum + (int64_t)m * m;
  memset(sum, 0, (size_t)m * m * sizeof *sum);
  for (int a = 0; a < self->equations->model->actions; a++) {
    for (int j = 0; j < m; j++) apart[j] = -self->next[j].mean;
    for (int64_t k = self->row[a]; k < self->row[a + 1]; k++)
      apart[self->moves[k].successor] += self->moves[k].probability;
    for (int i = 0; i < m && self->d[a] > 0; i++)
      for (int j = 0; j < m; j++) sum[i * m + j] += self->d[a] * apart[i] * apart[j];
  }
  for (int i = 0; i < m; i++)
    for (int j = 0; j < m; j++) add_to_k(self, i, j, sum[i * m + j]);
}

/* Pairs the successors of two actions quantile by quantile. Returns the pairs that differ. */
static int pair_quantiles(const lister *self, int a, int b, pair *pairs) {
  const move *one = self->moves + self->row[a], *other = self->moves + self->row[b];
  int count = 0;
  for (double x = one->probability, y = other->probability;;) {
    double mass = x < y ? x : y;
    pairs[count] = (pair){one->successor, other->successor, mass};
    count += one->successor != other->successor;
    x -= mass, y -= mass;
    if (x < 1e-12 && ++one == self->moves + self->row[a + 1]) return count;
    if (y < 1e-12 && ++other == self->moves + self->row[b + 1]) return count;
    x = x < 1e-12 ? one->probability : x;
    y = y < 1e-12 ? other->probability : y;
  }
}

/* Links for weight (P_a V - P_b V)^2, which is at most weight times the pairs' mass times the sum
 * of their masses' squared differences. The heavy pairs stand in for the light ones. */
static void couple(lister *self, int a, int b, double weight) {
  int count = pair_quantiles(self, a, b, self->pairs);
  double all = 0, heaviest = 0, kept = 0;
  for (const pair *p = self->pairs; p < self->pairs + count; p++) {
    all += p->mass;
    heaviest = p->mass > heaviest ? p->mass : heaviest;
  }
  for (pair *p = self->pairs; p < self->pairs + count; p++)
    kept += p->mass = p->mass >= heavy * heaviest ? p->mass : 0;
  for (const pair *p = self->pairs; p < self->pairs + count; p++) {
    if (p->mass == 0) continue;
    double link = weight * all * all / kept * p->mass;
    self->next[p->one].diagonal += link;
    self->next[p->other].diagonal += link;
    add_to_k(self, p->one, p->other, -link);
    add_to_k(self, p->other, p->one, -link);
  }
}

/* K is the sum over pairs of actions of d_a d_b / D (P_a - P_b)' (P_a - P_b). */
static void list_laplacian(lister *self, double total) {
  int actions = self->equations->model->actions, best = 0;
  const double *d = self->d;
  double second = 0;
  for (int a = 0; a < actions; a++) best = d[a] > d[best] ? a : best;
  for (int a = 0; a < actions; a++) second = a != best && d[a] > second ? d[a] : second;
  double least = slight * d[best] / total * second;
  for (int a = 0; a < actions; a++) {
    if (actions > FEW_ACTIONS && a != best && d[a] > least) couple(self, a, best, d[a]);
    for (int b = 0; actions <= FEW_ACTIONS && b < a; b++)
      if (d[a] / total * d[b] > least) couple(self, a, b, d[a] / total * d[b]);
  }
  for (int i = 0; i < self->count; i++)
    if (self->next[i].diagonal > 0) add_to_k(self, i, i, self->next[i].diagonal);
}

static void list_node(lister *self, int64_t local) {
  const amsa_interior_equations *equations = self->equations;
  const amsa_model *model = equations->model;
  bool exact = self->grid->direct_work > 0;
  double u = equations->point.crowd.density[local], total = equations->total[local];
  double discount = amsa_interior_discount(equations), kept = 1 - AMSA_INTERIOR_LEAK;
  int64_t at = amsa_table_at(local, model->actions);
  const double *slope = equations->slope + at;
  double mean_slope = 0, thin = equations->thinness[local];
  for (int64_t a = 0; a < model->actions; a++) {
    self->d[a] = equations->compliance[at + a * AMSA_LANES];
    mean_slope += self->d[a] / total * slope[a * AMSA_LANES];
  }
  for (int64_t a = 0; a < model->actions; a++) {
    double share = self->d[a] / total,
           flow = u * ((1 - thin) * share + thin * equations->point.policy[at + a * AMSA_LANES]);
    if (exact) flow += self->d[a] * (slope[a * AMSA_LANES] - mean_slope);
    for (int64_t k = self->row[a]; k < self->row[a + 1]; k++) {
      self->next[self->moves[k].successor].mean += share * self->moves[k].probability;
      self->next[self->moves[k].successor].flow += flow * self->moves[k].probability;
    }
  }
  int64_t own = 2 * (model->space.first_tile * AMSA_LANES + local);
  double aversion = exact ? -mean_slope : fmax(-mean_slope, 0);
  amsa_multigrid_add(self->grid, own, own, 1);
  amsa_multigrid_add(self->grid, own, own + 1,
                     aversion +
                         (1 - thin) * fmax(0, u / total - equations->entropy - equations->inertia));
  amsa_multigrid_add(self->grid, own + 1, own + 1, amsa_interior_holding(equations, local));
  for (successor *next = self->next; next < self->next + self->count; next++) {
    double inflow = self->density[next->slot] > 0 ? kept / self->density[next->slot] : 0;
    next->scale = -discount * inflow;
    amsa_multigrid_add(self->grid, own, 2 * next->node, -discount * next->mean);
    amsa_multigrid_add(self->grid, 2 * next->node + 1, own + 1, -inflow * next->flow);
  }
  if (exact)
    list_exact_k(self);
  else
    list_laplacian(self, total);
}

/* Lists the entries if there is a multigrid, and returns this rank's count of the exact ones. */
static double list(lister *self) {
  amsa_model *model = self->equations->model;
  const double *u = self->equations->point.crowd.density;
  self->density = amsa_model_share(model, u, 0);
  self->place = AMSA_NEW(&self->arena, int32_t, model->kernel->slots);
  self->row = AMSA_NEW(&self->arena, int64_t, model->actions + 1);
  self->d = AMSA_NEW(&self->arena, double, model->actions);
  double entries = 0;
  for (int64_t tile = 0; tile < model->space.tiles && read_tile(self, tile); tile++)
    for (int l = 0; l < AMSA_LANES; l++) {
      if (u[tile * AMSA_LANES + l] == 0) continue;
      read_node(self, l);
      entries += (self->count + 2.0) * self->count + 3;
      if (self->grid) list_node(self, tile * AMSA_LANES + l);
    }
  return entries;
}

double amsa_interior_exact_entries(amsa_interior_equations *self) {
  lister counter = {.equations = self};
  double entries = list(&counter);
  if (counter.arena.refused != 0) entries = INFINITY;
  amsa_arena_release(&counter.arena);
  amsa_sum sum = {0};
  amsa_sum_add(&sum, entries);
  amsa_comm_sum(self->model->space.comm, 1, &sum, &entries);
  return isnan(entries) ? INFINITY : entries;
}

int amsa_interior_prepare(amsa_interior_equations *self, amsa_multigrid *grid, amsa_error *error) {
  lister writer = {.equations = self, .grid = grid};
  amsa_multigrid_begin(grid);
  list(&writer);
  int code = amsa_arena_check(&writer.arena, error);
  amsa_arena_release(&writer.arena);
  AMSA_TRY(amsa_comm_agree(self->model->space.comm, code, error));
  return amsa_multigrid_prepare(grid, self->point.crowd.density, error);
}
