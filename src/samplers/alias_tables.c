#include "samplers/alias_tables.h"

#include <limits.h>

static bool has_row(const amsa_model *model, int64_t node, int action) {
  return amsa_node_state(&model->space, node) < model->space.states &&
         amsa_model_legal(model, node, action);
}

static int64_t first_row(const amsa_model *model, int64_t node) {
  return (model->space.first_tile * AMSA_LANES + node) * model->actions;
}

static void tabulate_actions(amsa_tables *tables, const amsa_model *model, const double *policy) {
  for (int64_t node = 0; node < model->space.nodes; node++) {
    if (amsa_node_state(&model->space, node) >= model->space.states) continue;
    int64_t row = first_row(model, node);
    const double *share = policy + amsa_table_at(node, model->actions);
    for (int64_t a = 0; a < model->actions; a++) {
      tables->probability[a] = share[a * AMSA_LANES];
      tables->action[row + a].outcome[0] = (uint32_t)(row + a);
    }
    amsa_alias_build((uint32_t)model->actions, tables->probability, tables->work,
                     tables->action + row);
  }
  amsa_space_gather(&model->space, (size_t)model->actions * AMSA_LANES * sizeof(amsa_alias),
                    tables->action + first_row(model, 0), tables->action);
}

static void tabulate_successors(amsa_tables *tables, amsa_model *model, const amsa_crowd *crowd) {
  const amsa_space *space = &model->space;
  for (int64_t node = 0; node < space->nodes; node++)
    for (int action = 0; action < model->actions; action++) {
      amsa_span span = tables->span[first_row(model, node) + action];
      if (span.count == 0) continue;
      if (amsa_model_row(model, crowd, node, action) != (int)span.count) {
        amsa_model_fault_changed_row(model, node, action);
        continue;
      }
      amsa_alias *columns = tables->successor + span.start;
      int population = amsa_tile_population(space, node / AMSA_LANES);
      for (uint32_t i = 0; i < span.count; i++)
        columns[i].outcome[0] = (uint32_t)amsa_space_node(space, model->row_next[i], population);
      amsa_alias_build(span.count, model->row_probability, tables->work, columns);
    }
  amsa_comm_gather(space->comm, sizeof(amsa_alias), tables->rank_start, tables->successor);
}

/* Collective. Returns the number of all successors. */
static int64_t lay_out_successors(amsa_tables *tables, amsa_model *model) {
  const amsa_space *space = &model->space;
  int64_t tile_rows = (int64_t)model->actions * AMSA_LANES, total = 0;
  for (int64_t node = 0; node < space->nodes; node++)
    for (int action = 0; action < model->actions; action++)
      if (has_row(model, node, action))
        tables->span[first_row(model, node) + action].count =
            (uint32_t)amsa_model_row_length(model, node, action);
  amsa_space_gather(space, (size_t)tile_rows * sizeof(amsa_span),
                    tables->span + first_row(model, 0), tables->span);
  for (int rank = 0; rank < space->comm->size; rank++) {
    for (int64_t row = amsa_space_first_tile(space, rank) * tile_rows,
                 end = amsa_space_first_tile(space, rank + 1) * tile_rows;
         row < end; row++) {
      tables->span[row].start = (uint32_t)total;
      total += tables->span[row].count;
    }
    tables->rank_start[rank + 1] = total;
  }
  return total;
}

static uint32_t find_even_count(const amsa_span *span, int64_t rows) {
  for (int64_t row = 0; row < rows; row++)
    if (span[row].count && (span[row].count != span->count || span[row].start != row * span->count))
      return 0;
  return span->count;
}

static int check_count(int64_t count, amsa_error *error) {
  if (count <= INT_MAX) return AMSA_OK;
  return amsa_fail(
      error, AMSA_BAD_INPUT,
      "sampler.name: agents take games of up to 2^31 transitions; use states or exact");
}

int amsa_alias_tables_open(amsa_tables *tables, amsa_model *model, const amsa_comm *comm,
                           amsa_arena *arena, amsa_error *error) {
  int64_t rows = model->space.all_tiles * AMSA_LANES * model->actions;
  AMSA_TRY(check_count(rows, error));
  tables->action = AMSA_NEW(arena, amsa_alias, rows);
  tables->probability = AMSA_NEW(arena, double, model->actions);
  tables->work = AMSA_NEW(arena, uint32_t, model->actions + model->info->successors);
  tables->span = model->simulator ? NULL : AMSA_NEW(arena, amsa_span, rows);
  tables->rank_start = AMSA_NEW(arena, int64_t, model->space.comm->size + 1);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  if (!tables->span) return AMSA_OK;

  int64_t successors = lay_out_successors(tables, model);
  AMSA_TRY(check_count(successors, error));
  tables->even_count = find_even_count(tables->span, rows);
  tables->successor = AMSA_NEW(arena, amsa_alias, successors);
  AMSA_TRY(amsa_comm_agree(comm, amsa_arena_check(arena, error), error));
  if (!model->moving) tabulate_successors(tables, model, &(amsa_crowd){0});
  return AMSA_OK;
}

void amsa_alias_tables_update(amsa_tables *tables, amsa_model *model, const double *policy,
                              const amsa_crowd *crowd) {
  tabulate_actions(tables, model, policy);
  if (model->moving && tables->span) tabulate_successors(tables, model, crowd);
}
