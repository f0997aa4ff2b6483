/* The names of the axes of a game's grid. */
#include "base/error.h"
#include "model/game.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

int amsa_split_names(char *list, const char **names, int most) {
  int count = 0;
  char *rest = NULL;
  for (char *name = strtok_r(list, ",", &rest); name && count < most;
       name = strtok_r(NULL, ",", &rest)) {
    for (size_t length = strlen(name); length && name[length - 1] == ' ';) name[--length] = '\0';
    names[count++] = name + strspn(name, " ");
  }
  return count;
}

static int take_users_names(amsa_game_instance *game, int axes, amsa_error *error) {
  const char *names[5];
  if (snprintf(game->axis_names, sizeof game->axis_names, "%s", game->terms.state_axes) >=
      (int)sizeof game->axis_names)
    return amsa_fail(error, AMSA_BAD_INPUT, "game.state_axes: the names are too long");
  int count = amsa_split_names(game->axis_names, names, 5);
  if (!axes) return amsa_fail(error, AMSA_BAD_INPUT, "game.state_axes: the game has no grid");
  if (count != axes)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "game.state_axes: the game's grid has %d axes; give a name for each, with "
                     "commas between them",
                     axes);
  for (int i = 0; i < axes; i++) game->info.grid_axes[i].name = names[i];
  return AMSA_OK;
}

/* A name becomes that of a dataset, and an entry of a list. */
static const char *fault_of(const amsa_game_info *info, int axis) {
  const amsa_named_axis *own = &info->grid_axes[axis];
  if (!own->name || !*own->name) return "has no name; name all the axes, or none";
  if (strpbrk(own->name, ",/") || *own->name == '.' || strlen(own->name) > 60)
    return "needs a name of up to 60 bytes, without a comma, a slash or a leading dot";
  for (int i = 0; i < axis; i++)
    if (strcmp(own->name, info->grid_axes[i].name) == 0) return "has the name of another";
  for (int64_t i = 0; i < info->grid[axis]; i++)
    if (own->labels ? !own->labels[i] : own->values && isnan(own->values[i]))
      return "lacks one of its values";
  return NULL;
}

int amsa_game_name_axes(amsa_game_instance *game, amsa_error *error) {
  const amsa_game_info *info = &game->info;
  int axes = 0, named = 0;
  while (axes < 4 && info->grid[axes]) axes++;
  if (game->terms.state_axes) AMSA_TRY(take_users_names(game, axes, error));
  for (int i = 0; i < 4; i++) named = info->grid_axes[i].name ? i + 1 : named;
  if (named > axes)
    return amsa_fail(error, AMSA_BAD_INPUT, "game: it names %d axes, but its grid has %d", named,
                     axes);
  for (int i = 0; named && i < axes; i++)
    if (fault_of(info, i))
      return amsa_fail(error, AMSA_BAD_INPUT, "%s: axis %d of the grid %s",
                       game->terms.state_axes ? "game.state_axes" : "game", i + 1,
                       fault_of(info, i));
  return AMSA_OK;
}
