/* MATLAB's MDP toolbox keeps a matrix [state, next state] for each action, sparse or not, in a cell
 * array or along a third axis. */
#include "loaders/mat.h"

#include <hdf5_hl.h>
#include <inttypes.h>
#include <string.h>

hid_t amsa_mat_number_type(const matvar_t *variable) {
  bool numeric = variable->class_type >= MAT_C_SPARSE && variable->class_type <= MAT_C_UINT64;
  if (!numeric || variable->isComplex) return H5I_INVALID_HID;
  switch (variable->data_type) {
  case MAT_T_DOUBLE:
    return H5T_NATIVE_DOUBLE;
  case MAT_T_SINGLE:
    return H5T_NATIVE_FLOAT;
  case MAT_T_INT8:
    return H5T_NATIVE_INT8;
  case MAT_T_UINT8:
    return H5T_NATIVE_UINT8;
  case MAT_T_INT16:
    return H5T_NATIVE_INT16;
  case MAT_T_UINT16:
    return H5T_NATIVE_UINT16;
  case MAT_T_INT32:
    return H5T_NATIVE_INT32;
  case MAT_T_UINT32:
    return H5T_NATIVE_UINT32;
  case MAT_T_INT64:
    return H5T_NATIVE_INT64;
  case MAT_T_UINT64:
    return H5T_NATIVE_UINT64;
  default:
    return H5I_INVALID_HID;
  }
}

int64_t amsa_mat_count(const matvar_t *variable) {
  double count = 1;
  if (variable->rank < 2 || !variable->dims) return -1;
  for (int i = 0; i < variable->rank; i++) count *= (double)variable->dims[i];
  return count < 0x1p53 ? (int64_t)count : -1;
}

int amsa_mat_refuse_damage(amsa_game_tables *tables) {
  return amsa_refuse(tables, "the file is truncated or damaged");
}

/* ---- One matrix ---- */

/* Column by column. Without `sparse`, `values` has every entry. */
typedef struct {
  int64_t rows, columns;
  const mat_sparse_t *sparse;
  const double *values;
} matrix;

static int64_t column_start(const matrix *self, int64_t column) {
  return self->sparse ? self->sparse->jc[column] : column * self->rows;
}

static int64_t row_at(const matrix *self, int64_t at) {
  return self->sparse ? self->sparse->ir[at] : at % self->rows;
}

static double entry(const matrix *self, int64_t row, int64_t column) {
  int64_t at = column_start(self, column), end = column_start(self, column + 1);
  if (!self->sparse) return self->values[at + row];
  while (at < end) {
    int64_t middle = at + (end - at) / 2, found = row_at(self, middle);
    if (found == row) return self->values[middle];
    if (found < row)
      at = middle + 1;
    else
      end = middle;
  }
  return 0;
}

static bool is_sound(const matrix *self) {
  const mat_sparse_t *sparse = self->sparse;
  if (!sparse->jc || sparse->njc != self->columns + 1 || sparse->jc[0] != 0) return false;
  for (int64_t column = 0; column < self->columns; column++) {
    int64_t first = sparse->jc[column], end = sparse->jc[column + 1];
    if (end < first || end > sparse->nir || end > sparse->ndata) return false;
    for (int64_t at = first; at < end; at++)
      if (sparse->ir[at] >= self->rows || (at > first && sparse->ir[at] <= sparse->ir[at - 1]))
        return false;
  }
  return true;
}

/* Axes beyond the second count as further columns. */
static int open_matrix(amsa_game_tables *tables, const matvar_t *variable, matrix *self) {
  hid_t type = variable ? amsa_mat_number_type(variable) : H5I_INVALID_HID;
  int64_t count = type > 0 ? amsa_mat_count(variable) : 0;
  if (count <= 0) return amsa_refuse(tables, "it must hold matrices of real numbers");
  const void *values = variable->data;
  *self = (matrix){.rows = (int64_t)variable->dims[0]};
  self->columns = count / self->rows;
  if (variable->class_type == MAT_C_SPARSE) self->sparse = values;
  if (!values || (self->sparse ? !is_sound(self) : variable->nbytes < count * H5Tget_size(type)))
    return amsa_mat_refuse_damage(tables);
  if (self->sparse) values = self->sparse->data, count = column_start(self, self->columns);
  self->values = values;
  if (variable->data_type == MAT_T_DOUBLE || !count) return AMSA_OK;
  double *doubles = AMSA_NEW(&tables->scratch, double, count);
  if (!doubles) return amsa_check_memory(tables);
  self->values = memcpy(doubles, values, (size_t)count * H5Tget_size(type));
  H5Tconvert(type, H5T_NATIVE_DOUBLE, (size_t)count, doubles, NULL, H5P_DEFAULT);
  return AMSA_OK;
}

/* ---- One for each action ---- */

typedef struct {
  int64_t states, actions;
  matrix *of;
} matrices;

static int open_cells(amsa_game_tables *tables, matvar_t *cells, matrices *self) {
  self->actions = amsa_mat_count(cells);
  if (self->actions <= 0 || !cells->data) return amsa_refuse(tables, "it is empty");
  if (cells->rank > 2 || (cells->dims[0] > 1 && cells->dims[1] > 1))
    return amsa_refuse(tables, "a cell array needs one row or one column, with a matrix [state, "
                               "next state] for each action");
  AMSA_TRY(amsa_check_limit(tables, "actions", (double)self->actions, AMSA_MAX_ACTIONS));
  self->of = AMSA_NEW(&tables->scratch, matrix, self->actions);
  if (!self->of) return amsa_check_memory(tables);
  for (int a = 0; a < self->actions; a++) {
    const matrix *own = &self->of[a];
    AMSA_TRY(open_matrix(tables, Mat_VarGetCell(cells, a), &self->of[a]));
    self->states = self->of[0].rows;
    if (own->rows != self->states || own->columns != self->states)
      return amsa_refuse(tables,
                         "cell %d is %" PRId64 " by %" PRId64 ", but each must be [state, next "
                         "state], %" PRId64 " by %" PRId64,
                         a + 1, own->rows, own->columns, self->states, self->states);
  }
  return AMSA_OK;
}

static int open_pages(amsa_game_tables *tables, const matvar_t *array, matrices *self) {
  matrix all = {0};
  AMSA_TRY(open_matrix(tables, array, &all));
  self->states = array->dims[0] == array->dims[1] ? all.rows : 0;
  self->actions = (int64_t)array->dims[2];
  self->of = AMSA_NEW(&tables->scratch, matrix, self->actions);
  if (!self->of) return amsa_check_memory(tables);
  for (int64_t a = 0; self->states && a < self->actions; a++)
    self->of[a] = (matrix){all.rows, all.rows, NULL, all.values + a * all.rows * all.rows};
  return AMSA_OK;
}

int amsa_mat_put_dense(amsa_h5_game *game, const char *name, matvar_t *variable) {
  amsa_game_tables *tables = game->tables;
  bool cells = variable->class_type == MAT_C_CELL;
  matrix lone = {0};
  matrices all = {.actions = 1, .of = &lone};
  AMSA_TRY(cells ? open_cells(tables, variable, &all) : open_matrix(tables, variable, &lone));
  int64_t rows = all.of->rows, columns = all.of->columns;
  double *values = amsa_arena_take(&tables->scratch, rows * columns, all.actions * sizeof *values);
  if (!values) return amsa_check_memory(tables);
  for (int64_t a = 0; a < all.actions; a++)
    for (int64_t column = 0, at = 0; column < columns; column++)
      for (; at < column_start(&all.of[a], column + 1); at++)
        values[(row_at(&all.of[a], at) * columns + column) * all.actions + a] =
            all.of[a].values[at];
  AMSA_TRY(amsa_archive_put(game, &(amsa_variable){name, H5T_NATIVE_DOUBLE, 2 + cells,
                                                   .shape = {rows, columns, all.actions},
                                                   .values = values}));
  hid_t dataset = H5Dopen2(game->file.id, name, H5P_DEFAULT);
  static const char *const axes[] = {"state", "next_state", "action"};
  for (unsigned i = 0; cells && i < 3; i++) H5DSset_label(dataset, i, axes[i]);
  H5Dclose(dataset);
  return AMSA_OK;
}

/* ---- The transition, with the row s * A + a ---- */

typedef struct {
  int64_t count, *starts;
  uint32_t *next;
  double *probability;
} sparse_rows;

static int put_vector(amsa_h5_game *game, const char *name, hid_t type, int64_t count,
                      const void *values) {
  return amsa_archive_put(game, &(amsa_variable){name, type, 1, {count}, .values = values});
}

static int put_rows(amsa_h5_game *game, int64_t count, hid_t start_type, const void *starts,
                    int64_t entries, const uint32_t *next, const double *probability) {
  game->variables.transition = "transition";
  AMSA_TRY(put_vector(game, "transition/indptr", start_type, count + 1, starts));
  AMSA_TRY(put_vector(game, "transition/indices", H5T_NATIVE_UINT32, entries, next));
  return put_vector(game, "transition/data", H5T_NATIVE_DOUBLE, entries, probability);
}

/* Adds each row's length to starts[row + 2]; or, once there is room, appends at starts[row + 1]. */
static void scatter(const matrices *all, sparse_rows *rows) {
  for (int64_t a = 0; a < all->actions; a++) {
    const matrix *own = &all->of[a];
    for (int64_t next = 0, at = 0; next < all->states; next++)
      for (; at < column_start(own, next + 1); at++) {
        if (own->values[at] == 0) continue;
        int64_t to = rows->starts[row_at(own, at) * all->actions + a + (rows->next ? 1 : 2)]++;
        if (rows->next) rows->next[to] = (uint32_t)next, rows->probability[to] = own->values[at];
      }
  }
}

static int interleave(amsa_game_tables *tables, const matrices *all, sparse_rows *rows) {
  rows->count = all->states * all->actions;
  rows->starts = AMSA_NEW(&tables->scratch, int64_t, rows->count + 2);
  if (!rows->starts) return amsa_check_memory(tables);
  scatter(all, rows);
  for (int64_t row = 0; row < rows->count; row++) rows->starts[row + 2] += rows->starts[row + 1];
  rows->next = AMSA_NEW(&tables->scratch, uint32_t, rows->starts[rows->count + 1] + 1);
  rows->probability = AMSA_NEW(&tables->scratch, double, rows->starts[rows->count + 1] + 1);
  if (!rows->next || !rows->probability) return amsa_check_memory(tables);
  scatter(all, rows);
  return AMSA_OK;
}

static int put_means(amsa_h5_game *game, const matrices *moves, const sparse_rows *rows,
                     matvar_t *reward) {
  amsa_game_tables *tables = game->tables;
  int64_t states = moves->states, actions = moves->actions;
  matrices paid = {0};
  amsa_archive_enter(tables, game->variables.reward);
  AMSA_TRY((reward->class_type == MAT_C_CELL ? open_cells(tables, reward, &paid)
                                             : open_pages(tables, reward, &paid)));
  if (paid.states != states || paid.actions != actions)
    return amsa_refuse(tables,
                       "a reward by transition must be [state, next state, action], %" PRId64
                       " by %" PRId64 " by %" PRId64,
                       states, states, actions);
  double *means = AMSA_NEW(&tables->scratch, double, rows->count);
  double *each = AMSA_NEW(&tables->scratch, double, states);
  if (!means || !each) return amsa_check_memory(tables);
  for (int64_t row = 0; row < rows->count; row++) {
    int64_t first = rows->starts[row], count = rows->starts[row + 1] - first, state = row / actions;
    const matrix *own = &paid.of[row % actions];
    for (int64_t i = 0; i < count; i++) each[i] = entry(own, state, rows->next[first + i]);
    means[row] =
        count ? amsa_mean_reward(count, rows->probability + first, each) : entry(own, state, state);
  }
  return amsa_archive_put(game, &(amsa_variable){game->variables.reward, H5T_NATIVE_DOUBLE, 2,
                                                 .shape = {states, actions}, .values = means});
}

/* As in a file of v7.3, it is [next state, state and action]: its columns are the rows. */
static int put_columns(amsa_h5_game *game, const matvar_t *transition) {
  matrix all = {0};
  AMSA_TRY(open_matrix(game->tables, transition, &all));
  if (all.rows > all.columns || strcmp(game->variables.transition, "transition") != 0)
    return amsa_refuse(game->tables,
                       "one sparse matrix does not show how its actions are stacked; save a cell "
                       "array with a matrix [state, next state] for each action");
  if (!all.sparse) return amsa_mat_refuse_damage(game->tables);
  return put_rows(game, all.columns, H5T_NATIVE_UINT32, all.sparse->jc,
                  column_start(&all, all.columns), all.sparse->ir, all.values);
}

int amsa_mat_put_transition(amsa_h5_game *game, matvar_t *transition, matvar_t *reward,
                            bool *has_reward) {
  if (transition->class_type == MAT_C_SPARSE) return put_columns(game, transition);
  matrices moves = {0};
  sparse_rows rows = {0};
  AMSA_TRY(open_cells(game->tables, transition, &moves));
  AMSA_TRY(interleave(game->tables, &moves, &rows));
  AMSA_TRY(put_rows(game, rows.count, H5T_NATIVE_INT64, rows.starts, rows.starts[rows.count],
                    rows.next, rows.probability));
  game->variables.states = moves.states;
  *has_reward = reward->class_type == MAT_C_CELL || reward->rank == 3;
  return *has_reward ? put_means(game, &moves, &rows, reward) : AMSA_OK;
}
