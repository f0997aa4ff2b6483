/* The points of a sweep: every combination of the lists under `sweep`. All is local. */
#ifndef AMSA_SWEEP_GRID_H
#define AMSA_SWEEP_GRID_H

#include "base/arena.h"
#include "run/input.h"

enum { AMSA_MAX_SWEEP_POINTS = 100000, AMSA_POINT_TEXT = sizeof((amsa_sweep_point *)0)->name };

typedef struct amsa_grid_axis {
  const char *key; /* without "sweep." */
  int list;        /* its position in the grid's `lists` */
  int length;
  int stride;          /* in points; the last axis varies fastest */
  const char **values; /* for display */
} amsa_grid_axis;

typedef struct amsa_grid {
  int axes, points;
  amsa_grid_axis *axis;
  amsa_config *lists;  /* all that was given */
  amsa_config *shared; /* the same without `sweep` */
  amsa_arena arena;
} amsa_grid;

/* Whether the input sweeps any key. */
bool amsa_grid_is_given(const amsa_input *input);

/* amsa_grid_close follows always, and is harmless on a zeroed grid. */
int amsa_grid_open(amsa_grid *grid, const amsa_input *given, amsa_error *error);
void amsa_grid_close(amsa_grid *grid);

bool amsa_grid_sweeps(const amsa_grid *grid, const char *key);
const char *amsa_grid_value(const amsa_grid *grid, int axis, int point);

/* Fills an empty input: the point's values override all else, as KEY=VALUE overrides a file. */
int amsa_grid_input(const amsa_grid *grid, int point, amsa_input *input, amsa_error *error);

/* Such as "point-0003 (game.eta=2, seed=1)". Returns `text`. */
const char *amsa_grid_describe(const amsa_grid *grid, int point, char text[AMSA_POINT_TEXT]);

#endif
