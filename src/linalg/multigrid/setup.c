/* The levels of a multigrid, each from the one above. */
#include "linalg/multigrid/level.h"

#include <math.h>

enum {
  FEW_NODES = AMSA_MAX_POPULATIONS, /* a level of so few is factorised at any price */
  MANY_NODES = 1 << 14,             /* and one of more only on request */
  DIRECT_WORK = 20,                 /* multiplications, for each entry of the finest level */
  DIRECT_FILL = 8                   /* entries of the factors for each of the level's own */
};

static void forget(amsa_multigrid *self) {
  amsa_arena_release(&self->entries.arena);
  amsa_arena_release(&self->arena);
  self->entries.chunk = NULL;
  self->finest = NULL;
}

void amsa_multigrid_close(amsa_multigrid *self) {
  forget(self);
  amsa_arena_release(&self->spares);
}

void amsa_multigrid_begin(amsa_multigrid *self) {
  forget(self);
  self->arena.spares = self->entries.arena.spares = &self->spares;
  amsa_triplets_open(&self->entries, self->space->all_tiles * AMSA_LANES, self->fields);
}

double amsa_multigrid_bytes(double unknowns, double added, double entries) {
  double levels = 12 * 1.6 * entries + 130 * unknowns;
  return levels + sizeof(amsa_entry) * added;
}

static int agree(amsa_multigrid *self, amsa_error *error) {
  int code =
      amsa_arena_check(self->arena.refused == 0 ? &self->entries.arena : &self->arena, error);
  return amsa_comm_agree(self->space->comm, code, error);
}

/* Makes a level of self->entries and of `count` nodes that come from this rank. */
static int open_level(amsa_multigrid *self, amsa_grid_level *level, int64_t most_blocks,
                      const amsa_grid_node *nodes, int64_t count, amsa_error *error) {
  amsa_arena *arena = &self->arena;
  amsa_rows *rows = &level->rows;
  AMSA_TRY(amsa_rows_assemble(rows, &self->entries, self->space->comm, most_blocks, arena, error));
  level->pin = self->pin;
  level->populations = self->space->populations;
  level->node = AMSA_NEW(arena, amsa_grid_node, rows->nodes);
  level->passing = AMSA_NEW(arena, double, count * self->fields);
  level->b = AMSA_NEW(arena, double, rows->unknowns);
  level->x = AMSA_NEW(arena, double, rows->unknowns + rows->ghosts);
  level->inverse = AMSA_NEW(arena, double, rows->unknowns * self->fields);
  level->parent = AMSA_NEW(arena, int32_t, rows->nodes);
  level->share = AMSA_NEW(arena, double, rows->nodes);
  level->next = AMSA_NEW(arena, amsa_grid_level, 1);
  if (level->next) level->next->source = AMSA_NEW(arena, int64_t, rows->comm->size + 1);
  if (level != self->finest) {
    level->second = AMSA_NEW(arena, double, rows->unknowns + rows->ghosts);
    level->moved = AMSA_NEW(arena, double, rows->unknowns);
    level->turned = AMSA_NEW(arena, double, rows->unknowns);
  }
  AMSA_TRY(agree(self, error));
  amsa_redeal(rows, 2, level->source, (const double *)nodes, rows->first_node,
              (double *)level->node);
  return AMSA_OK;
}

static bool try_factorising(amsa_multigrid *self, amsa_grid_level *level) {
  const amsa_rows *rows = &level->rows;
  bool asked = level == self->finest && self->direct_work > 0;
  if (rows->all_blocks > 1 || (rows->all_nodes > MANY_NODES && !asked)) return false;
  double work = DIRECT_WORK * (double)self->finest->rows.all_entries;
  double entries = DIRECT_FILL * (double)rows->all_entries;
  if (asked) work = self->direct_work, entries = INFINITY;
  if (rows->all_nodes <= FEW_NODES) work = entries = INFINITY;
  return amsa_comm_any(rows->comm, rows->blocks > 0 &&
                                       amsa_level_factorise(level, work, entries, &self->arena));
}

static void invert_diagonal(amsa_grid_level *level) {
  const amsa_rows *rows = &level->rows;
  int fields = rows->fields;
  for (int64_t i = 0; i < rows->nodes; i++) {
    double block[2][2] = {{0, 0}, {0, fields == 1}},
           *inverse = level->inverse + i * fields * fields;
    for (int f = 0; f < fields; f++) {
      block[f][f] = level->pin[f] * level->node[i].weight;
      for (int64_t k = rows->start[i * fields + f]; k < rows->start[i * fields + f + 1]; k++) {
        int64_t g = rows->column[k] - i * fields;
        if (g >= 0 && g < fields) block[f][g] += rows->value[k];
      }
    }
    double scale = 1 / (block[0][0] * block[1][1] - block[0][1] * block[1][0]);
    if (level->node[i].weight == 0 || !isfinite(scale)) continue;
    inverse[0] = scale * block[1][1];
    if (fields == 1) continue;
    inverse[1] = -scale * block[0][1];
    inverse[2] = -scale * block[1][0];
    inverse[3] = scale * block[0][0];
  }
}

/* What lives only until the next level is assembled. */
typedef struct {
  amsa_arena arena;
  int64_t parents;
  amsa_grid_node *node;
  int32_t *head, *sibling; /* lists of each parent's nodes, as 1 + their numbers */
  int32_t *target;         /* by column: its parent's unknown, local or else after those; or -1 */
  double *sum;             /* by target */
  int32_t *touched;
  int64_t *stamp;
} coarsening;

static void gather_families(amsa_grid_level *level, coarsening *c) {
  for (int32_t i = (int32_t)level->rows.nodes - 1; i >= 0; i--) {
    int32_t p = level->parent[i];
    if (p < 0) continue;
    c->node[p].weight += level->node[i].weight;
    c->node[p].population = level->node[i].population;
    c->sibling[i] = c->head[p];
    c->head[p] = i + 1;
  }
  for (int64_t i = 0; i < level->rows.nodes; i++)
    if (level->parent[i] >= 0)
      level->share[i] = level->node[i].weight / c->node[level->parent[i]].weight;
}

/* Lists the next level's entries. Those within a block are summed here. Those at ghosts are left to
 * the assembly, in an order that is the same whoever owns them. */
static void list_coarse_entries(amsa_grid_level *level, coarsening *c, amsa_triplets *entries) {
  const amsa_rows *rows = &level->rows;
  int fields = rows->fields;
  int64_t first = level->next->source[rows->comm->rank] * fields;
  for (int64_t k = 0; k < rows->unknowns; k++) {
    int32_t parent = level->parent[k >> (fields - 1)];
    c->target[k] = parent < 0 ? -1 : parent * fields + (int32_t)(k & (fields - 1));
    level->x[k] = parent < 0 ? -1 : (double)(first + c->target[k]);
  }
  amsa_rows_share(rows, level->x);
  for (int64_t row = 0; row < c->parents * fields; row++) {
    int64_t count = 0;
    for (int64_t i = c->head[row / fields] - 1; i >= 0; i = c->sibling[i] - 1) {
      int64_t fine = i * fields + row % fields;
      for (int64_t k = rows->start[fine]; k < rows->start[fine + 1]; k++) {
        int32_t column = rows->column[k];
        double value = level->share[i] * rows->value[k];
        if (column >= rows->unknowns) {
          if (level->x[column] >= 0)
            amsa_triplets_add(entries, first + row, (int64_t)level->x[column], value);
          continue;
        }
        int32_t target = c->target[column];
        if (target < 0) continue;
        if (c->stamp[target] <= row) c->sum[c->touched[count++] = target] = 0;
        c->stamp[target] = row + 1;
        c->sum[target] += value;
      }
    }
    for (int64_t k = 0; k < count; k++)
      amsa_triplets_add(entries, first + row, first + c->touched[k], c->sum[c->touched[k]]);
  }
}

static int coarsen(amsa_multigrid *self, amsa_grid_level *level, coarsening *c, amsa_error *error) {
  const amsa_rows *rows = &level->rows;
  const amsa_comm *comm = rows->comm;
  c->parents = amsa_level_pair(level, &c->arena);
  c->node = AMSA_NEW(&c->arena, amsa_grid_node, c->parents);
  c->head = AMSA_NEW(&c->arena, int32_t, c->parents);
  c->sibling = AMSA_NEW(&c->arena, int32_t, rows->nodes);
  c->target = AMSA_NEW(&c->arena, int32_t, rows->unknowns);
  c->sum = AMSA_NEW(&c->arena, double, c->parents * self->fields);
  c->touched = AMSA_NEW(&c->arena, int32_t, c->parents * self->fields);
  c->stamp = AMSA_NEW(&c->arena, int64_t, c->parents * self->fields);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(&c->arena, error), error));

  int64_t *source = level->next->source;
  source[1] = c->parents;
  if (comm->size > 1)
    MPI_Allgather(&c->parents, 1, MPI_INT64_T, source + 1, 1, MPI_INT64_T, comm->mpi);
  for (int r = 0; r < comm->size; r++) source[r + 1] += source[r];
  gather_families(level, c);
  amsa_triplets_open(&self->entries, source[comm->size], self->fields);
  list_coarse_entries(level, c, &self->entries);
  return open_level(self, level->next, rows->all_blocks, c->node, c->parents, error);
}

static int open_finest(amsa_multigrid *self, const double *weight, amsa_arena *scratch,
                       amsa_error *error) {
  const amsa_space *space = self->space;
  amsa_grid_level *level = self->finest = AMSA_NEW(&self->arena, amsa_grid_level, 1);
  int64_t *source = AMSA_NEW(&self->arena, int64_t, space->comm->size + 1);
  amsa_grid_node *nodes = AMSA_NEW(scratch, amsa_grid_node, space->nodes);
  if (self->arena.refused == 0) self->arena.refused = scratch->refused;
  AMSA_TRY(agree(self, error));
  for (int r = 0; r <= space->comm->size; r++)
    source[r] = amsa_space_first_tile(space, r) * AMSA_LANES;
  level->source = source;
  double total[AMSA_MAX_POPULATIONS];
  amsa_space_totals(space, weight, total);
  for (int64_t i = 0; i < space->nodes; i++) {
    int p = amsa_node_population(space, i);
    nodes[i] = (amsa_grid_node){weight[i] > 0 ? weight[i] / total[p] : 0, p};
  }
  return open_level(self, level, self->direct_work > 0 ? 1 : INT64_MAX, nodes, space->nodes, error);
}

int amsa_multigrid_prepare(amsa_multigrid *self, const double *weight, amsa_error *error) {
  amsa_arena scratch = {.spares = &self->spares};
  int code = open_finest(self, weight, &scratch, error);
  amsa_arena_release(&scratch);
  for (amsa_grid_level *level = self->finest; !code; level = level->next) {
    level->factorised = try_factorising(self, level);
    self->exact = self->finest->factorised;
    if (level->factorised) return AMSA_OK;
    AMSA_TRY(agree(self, error));
    invert_diagonal(level);
    coarsening c = {.arena.spares = &self->spares};
    code = coarsen(self, level, &c, error);
    amsa_arena_release(&c.arena);
  }
  return code;
}
