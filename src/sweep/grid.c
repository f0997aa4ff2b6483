#include "sweep/grid.h"

#include "base/error.h"

#include <string.h>

static const char SECTION[] = "sweep";

/* What is wrong with the list of an axis, or NULL. */
static const char *fault_of(const amsa_grid *grid, const amsa_grid_axis *axis,
                            const amsa_config *overrides) {
  if (!*axis->key) return "takes a list for each key, such as {game.eta: [0.5, 1, 2]}";
  if (amsa_config_value(grid->lists, axis->list)[0] != '[')
    return "write the values as a list in brackets, such as [0.5, 1, 2]";
  if (!axis->length) return "the list is empty";
  if (amsa_key_is_within(axis->key, "output.file")) return "--dir decides where the results go";
  if (amsa_config_has(overrides, axis->key))
    return "the key is swept, and also set on the command line; give the sweep a list of one value";
  return NULL;
}

static int add_axis(amsa_grid *grid, int list, const amsa_config *overrides, amsa_error *error) {
  const char *whole = amsa_config_key(grid->lists, list), *key = whole + strlen(SECTION);
  amsa_grid_axis *axis = &grid->axis[grid->axes++];
  *axis =
      (amsa_grid_axis){key + (*key == '.'), list, amsa_config_items(grid->lists, list), 1, NULL};
  const char *fault = fault_of(grid, axis, overrides);
  if (fault || (int64_t)grid->points * axis->length > AMSA_MAX_SWEEP_POINTS) {
    if (fault) amsa_fail(error, AMSA_BAD_INPUT, "%s", fault);
    if (!fault)
      amsa_fail(error, AMSA_BAD_INPUT, "the grid has more points than the limit of %d",
                AMSA_MAX_SWEEP_POINTS);
    return amsa_config_place(grid->lists, whole, error);
  }
  grid->points *= axis->length;
  for (amsa_grid_axis *slower = grid->axis; slower < axis; slower++) slower->stride *= axis->length;
  axis->values = AMSA_NEW(&grid->arena, const char *, axis->length);
  AMSA_TRY(amsa_arena_check(&grid->arena, error));
  for (int i = 0; i < axis->length; i++) {
    axis->values[i] = amsa_config_item(grid->lists, list, i);
    if (!axis->values[i]) return amsa_fail(error, AMSA_FAILED, "out of memory");
  }
  return AMSA_OK;
}

/* A slip in the section's name is the likeliest cause. */
static int refuse_no_axis(const amsa_config *config, amsa_error *error) {
  static const char *const names[] = {SECTION, NULL};
  for (int i = 0; i < amsa_config_count(config); i++) {
    char section[32] = "";
    sscanf(amsa_config_key(config, i), "%31[^.]", section);
    if (strncmp(section, "sw", 2) != 0 || !strcmp(section, SECTION) ||
        !amsa_nearest_word(section, names))
      continue;
    amsa_fail(error, AMSA_BAD_INPUT, "unknown key; did you mean %s?", SECTION);
    return amsa_config_place(config, section, error);
  }
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "sweep: no key is swept; add lists such as `sweep: {game.eta: [0.5, 1, 2]}`");
}

bool amsa_grid_is_given(const amsa_input *input) {
  amsa_config *config = amsa_config_create();
  bool given = config && !amsa_input_combine(input, config, &(amsa_error){0}) &&
               amsa_config_has(config, SECTION);
  amsa_config_destroy(config);
  return given;
}

int amsa_grid_open(amsa_grid *grid, const amsa_input *given, amsa_error *error) {
  *grid = (amsa_grid){.points = 1, .lists = amsa_config_create(), .shared = amsa_config_create()};
  if (!grid->lists || !grid->shared) return amsa_fail(error, AMSA_FAILED, "out of memory");
  AMSA_TRY(amsa_input_combine(given, grid->lists, error));
  AMSA_TRY(amsa_input_combine(given, grid->shared, error));
  amsa_config_remove(grid->shared, SECTION);
  grid->axis = AMSA_NEW(&grid->arena, amsa_grid_axis, amsa_config_count(grid->lists));
  AMSA_TRY(amsa_arena_check(&grid->arena, error));
  for (int i = 0; i < amsa_config_count(grid->lists); i++) {
    const char *key = amsa_config_key(grid->lists, i);
    if (amsa_key_is_within(key, SECTION) && amsa_config_has(grid->lists, key))
      AMSA_TRY(add_axis(grid, i, given->overrides, error));
  }
  return grid->axes ? AMSA_OK : refuse_no_axis(grid->lists, error);
}

void amsa_grid_close(amsa_grid *grid) {
  amsa_config_destroy(grid->lists);
  amsa_config_destroy(grid->shared);
  amsa_arena_release(&grid->arena);
  *grid = (amsa_grid){0};
}

bool amsa_grid_sweeps(const amsa_grid *grid, const char *key) {
  for (int i = 0; i < grid->axes; i++)
    if (amsa_key_is_within(key, grid->axis[i].key)) return true;
  return false;
}

static int position(const amsa_grid_axis *axis, int point) {
  return point / axis->stride % axis->length;
}

const char *amsa_grid_value(const amsa_grid *grid, int axis, int point) {
  return grid->axis[axis].values[position(&grid->axis[axis], point)];
}

int amsa_grid_input(const amsa_grid *grid, int point, amsa_input *input, amsa_error *error) {
  AMSA_TRY(amsa_config_merge(input->base, grid->shared, error));
  for (const amsa_grid_axis *axis = grid->axis; axis < grid->axis + grid->axes; axis++)
    AMSA_TRY(amsa_config_assign_item(input->overrides, axis->key, grid->lists, axis->list,
                                     position(axis, point), error));
  return AMSA_OK;
}

const char *amsa_grid_describe(const amsa_grid *grid, int point, char text[AMSA_POINT_TEXT]) {
  int used = snprintf(text, AMSA_POINT_TEXT, "point-%04d", point);
  for (int i = 0; i < grid->axes && used < AMSA_POINT_TEXT; i++)
    used += snprintf(text + used, (size_t)(AMSA_POINT_TEXT - used), "%s%s=%.60s%s", i ? ", " : " (",
                     grid->axis[i].key, amsa_grid_value(grid, i, point),
                     i + 1 == grid->axes ? ")" : "");
  for (char *at = text; *at; at++)
    if ((unsigned char)*at < ' ') *at = ' ';
  return text;
}
