/* Games on a grid of width x height cells, where cell (x, y) is state x * height + y. */
#ifndef AMSA_GAMES_GRID_H
#define AMSA_GAMES_GRID_H

#include "common.h"

typedef struct cell {
  int64_t x, y;
} cell;

typedef struct grid {
  int64_t width, height;
} grid;

/* Staying, and a step in each direction. Every game has its own order. */
enum { MOVES = 5 };

static inline int grid_setup(grid area, const char *keys, amsa_game_info *info, amsa_error *error) {
  if (check_states(keys, (double)area.width * (double)area.height, error)) return error->code;
  info->states = area.width * area.height;
  info->grid[0] = area.width;
  info->grid[1] = area.height;
  info->actions = MOVES;
  info->successors = MOVES;
  return AMSA_OK;
}

static inline cell grid_cell(grid area, int64_t state) {
  /* States fit in 32 bits, where division is faster. */
  return (cell){(uint32_t)state / (uint32_t)area.height, (uint32_t)state % (uint32_t)area.height};
}

static inline cell grid_add(cell at, cell move) { return (cell){at.x + move.x, at.y + move.y}; }

static inline cell grid_clip(grid area, cell at) {
  return (cell){clip(at.x, 0, area.width - 1), clip(at.y, 0, area.height - 1)};
}

/* The state of the nearest cell on the grid. */
static inline int64_t grid_state(grid area, cell at) {
  at = grid_clip(area, at);
  return at.x * area.height + at.y;
}

/* The row of an agent who aims at a cell, which may be off the grid. Noise adds nothing with
 * probability `still`, and else one of the four steps. */
static inline int grid_scatter(grid area, cell aim, double still, int64_t *next,
                               double *probability) {
  const cell noise[MOVES] = {{-1, 0}, {0, -1}, {0, 0}, {0, 1}, {1, 0}};
  for (int i = 0; i < MOVES; i++) {
    next[i] = grid_state(area, grid_add(aim, noise[i]));
    probability[i] = noise[i].x || noise[i].y ? (1 - still) / 4 : still;
  }
  return MOVES;
}

/* A place that draws a crowd. */
typedef struct attraction {
  cell place;
  double peak, slope, floor;
} attraction;

/* reward = peak - slope (|x - place.x| + |y - place.y|) - log(density + floor), a run of equal x at
 * a time so that the inner loop vectorises. */
static inline void grid_attract(grid area, attraction goal, const double *density, int64_t first,
                                int count, double *reward) {
  amsa_log_array(count, density, goal.floor, reward);
  for (cell at = grid_cell(area, first); count > 0; at = (cell){at.x + 1, 0}) {
    int run = (int)clip(area.height - at.y, 0, count), from = (int)(at.y - goal.place.y);
    double level = goal.peak - goal.slope * (double)llabs(at.x - goal.place.x);
    for (int i = 0; i < run; i++)
      reward[i] = level - goal.slope * fabs((double)(from + i)) - reward[i];
    reward += run;
    count -= run;
  }
}

/* Walls stay states, so that results keep the grid's shape. Nobody enters one. Each leads on to the
 * next state, because as dead ends they would split the chain into many closed classes. */
static inline int grid_leave_wall(grid area, int64_t state, int64_t *next, double *probability) {
  return move_to((state + 1) % (area.width * area.height), next, probability);
}

static inline amsa_label_type grid_move_label(cell move, char *text, size_t size) {
  const char *along_x = move.x > 0 ? "x+1" : "x-1", *along_y = move.y > 0 ? "y+1" : "y-1";
  return text_label(move.x ? along_x : move.y ? along_y : "stay", text, size);
}

#endif
