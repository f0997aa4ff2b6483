/* A rank's block of a game in the layout of parallel/space.h, and the exact primitives on it.
 * Each file of this folder calls only those before it: game, model, rewards, aggregates, ghosts,
 * kernel, primitives, policy, flow, choice, choice_promises, open, conformance. */
#ifndef AMSA_MODEL_MODEL_H
#define AMSA_MODEL_MODEL_H

#include "base/arena.h"
#include "model/game.h"
#include "parallel/array.h"

/* The population at one time. Games that see none of it take a zeroed amsa_crowd. */
typedef struct amsa_crowd {
  int64_t time;
  const double *density; /* a vector */
  const double *aggregates;
} amsa_crowd;

/* Bounds within which rewards are held, so that a game can be scored without its penalties. */
typedef struct amsa_clip {
  double low, high;
  double terminal_low, terminal_high;
} amsa_clip;

typedef struct amsa_model {
  const amsa_game_instance *game;
  const amsa_game_info *info;
  amsa_space space;
  int actions;    /* the width of a table: the joint actions of all players */
  int64_t table;  /* space.nodes * actions */
  int64_t layers; /* the horizon, or 1 */
  bool simulator; /* there is `step` and no `transition` */
  bool moving;    /* transitions see something of the field */
  int batch;      /* the most entries of a `step` */
  double *initial;
  double *barred; /* a table: -infinity at illegal actions and else 0; NULL if all are legal */

  /* This rank's largest sizes at the start: of any reward, and of a state's best reward. */
  double largest_reward, largest_best_reward;

  const amsa_clip *clip; /* only while a yardstick is taken; amsa_model_node_rewards ignores it */
  int player;            /* whose rewards are given in a general-sum game; its system sets it */

  const double *toll; /* unless NULL, tables by layer that amsa_model_tile_rewards takes off */

  const void *row_data; /* what `transition` takes: the game's data, unless its rows are replaced */

  int64_t passes; /* over the transitions so far, for the count of samples */

  /* The first bad value that a callback gave. It is replaced by something harmless, so that no rank
   * leaves a collective before amsa_model_agree. */
  amsa_error fault;

  amsa_arena arena;
  double *fixed_rewards;   /* the table of a `reward` that sees nothing, or NULL */
  double *written_rewards; /* [lane][action], as the game writes a tile */
  struct amsa_aggregator *aggregator;
  struct amsa_kernel *kernel;
  double *unseen; /* NaN, shown to a callback for what the crowd lacks */
  double *batch_densities;
  int64_t held_rows;       /* 1 + the rows asked for since amsa_model_hold_crowd, or 0 */
  int64_t next_tile;       /* the one after that whose `reward` was called last */
  int64_t *row_next;       /* what amsa_model_row wrote last */
  double *row_probability; /* likewise */
} amsa_model;

/* Agents and players only call a simulator's `step`. Its possible successors, which may be all
 * states from every row, are then not listed, and the primitives may not be called. */
typedef enum { AMSA_TO_SWEEP, AMSA_TO_PLAY } amsa_model_use;

/* Collective. Loads this rank's block and checks every row, reward and the initial distribution.
 * amsa_model_close follows always. */
int amsa_model_open(amsa_model *model, const amsa_game_instance *game, const amsa_comm *comm,
                    amsa_model_use use, amsa_error *error);
void amsa_model_close(amsa_model *model);

/* Collective. `model` is a copy of an open one, with an arena of its own. It keeps that one's
 * rewards and aggregates, and takes its rows from game->calls.transition(data, ...). */
int amsa_model_replace_rows(amsa_model *model, const amsa_game_instance *game, const void *data,
                            amsa_error *error);

/* Local. Its first part, for any block: the legal actions, initial mass and aggregate weights. */
int amsa_model_open_block(amsa_model *model, const amsa_game_instance *game, amsa_space space,
                          amsa_error *error);
int amsa_aggregates_open(amsa_model *model, amsa_error *error);
/* The others, in the crowd at the start. The second is collective, with failures agreed. */
int amsa_rewards_open(amsa_model *model, const amsa_crowd *start, amsa_error *error);
int amsa_kernel_open(amsa_model *model, const amsa_crowd *start, amsa_error *error);

/* For each tile of a set-up: AMSA_ABANDONED if that is to be given up. */
int amsa_model_poll(const amsa_model *model, amsa_error *error);

/* Collective. Agrees on `code`, or if that is no failure, on the model's fault. */
int amsa_model_agree(const amsa_model *model, int code, amsa_error *error);

/* About what amsa_model_open allocates on each of `ranks` ranks. */
double amsa_model_bytes(const amsa_game_instance *game, int ranks, amsa_model_use use);

/* A vector or table for each layer, with the axes that result files give it. */
amsa_array amsa_model_vectors(const amsa_model *model, const char *name, double *data);
amsa_array amsa_model_tables(const amsa_model *model, const char *name, double *data);

static inline bool amsa_model_legal(const amsa_model *model, int64_t node, int action) {
  return !model->barred ||
         model->barred[amsa_table_at(node, model->actions) + (int64_t)action * AMSA_LANES] == 0;
}

/* A tile's part of `barred`, or NULL. */
static inline const double *amsa_tile_barred(const amsa_model *model, int64_t tile) {
  return model->barred ? model->barred + tile * model->actions * AMSA_LANES : NULL;
}

/* best[lane] = the largest q[a][lane] of a legal action. `barred` is the tile's, or NULL. */
AMSA_INLINE void amsa_tile_best(int actions, const double *restrict barred,
                                const double *restrict q, double *restrict best) {
  for (int l = 0; l < AMSA_LANES; l++) best[l] = -__builtin_inf();
  for (int64_t row = 0; row < (int64_t)actions * AMSA_LANES; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) {
      double value = barred ? q[row + l] + barred[row + l] : q[row + l];
      best[l] = value > best[l] ? value : best[l];
    }
}

/* What a callback sees, from local node `node` to the end of its tile. */
amsa_field amsa_model_field(const amsa_model *model, const amsa_crowd *crowd, int64_t node);

/* Records a fault as "state S, action A: ..." for a local node; action -1 leaves that part out. */
void amsa_model_fault(amsa_model *model, int64_t node, int action, const char *format, ...)
    AMSA_PRINTF(4, 5);

/* ---- Rewards: 0 at illegal actions and in the padding ---- */

/* reward[action][lane] of a tile. The arrays of a crowd stay as they are from a tile to the next.
 */
void amsa_model_tile_rewards(amsa_model *model, const amsa_crowd *crowd, int64_t tile,
                             double *reward);
/* reward[action] of one node. */
void amsa_model_node_rewards(amsa_model *model, const amsa_crowd *crowd, int64_t node,
                             double *reward);
/* The whole table. */
void amsa_model_rewards(amsa_model *model, const amsa_crowd *crowd, double *table);
/* A vector: the part that all actions share. */
void amsa_model_state_rewards(amsa_model *model, const amsa_crowd *crowd, double *vector);
/* A tile's lanes, and a vector; the crowd's time is the horizon. */
void amsa_model_tile_terminal_rewards(amsa_model *model, const amsa_crowd *crowd, int64_t tile,
                                      double *reward);
void amsa_model_terminal_rewards(amsa_model *model, const amsa_crowd *crowd, double *vector);

/* ---- Aggregates ---- */

/* Collective if the game has any. `policy` is a table, read only with AMSA_BY_ACTION. */
void amsa_model_aggregates(amsa_model *model, const double *density, const double *policy,
                           double *aggregates);

/* Local. Its transpose: table(s,a) += sum_k price_k w_k(s,a). */
void amsa_model_charge(const amsa_model *model, const double *price, double *table);

/* ---- Transitions ---- */

/* One checked row of a local node, straight from the game, into row_next (states, not nodes) and
 * row_probability. A simulator's lists its possible successors. Returns the length, at least 1. */
int amsa_model_row(amsa_model *model, const amsa_crowd *crowd, int64_t node, int action);

/* While it is held, the game is told that all rows are asked for in the same crowd. */
static inline void amsa_model_hold_crowd(amsa_model *model, bool held) { model->held_rows = held; }

/* The length of a legal row, which is the same in every crowd; and the fault if it was not. */
int amsa_model_row_length(amsa_model *model, int64_t node, int action);
void amsa_model_fault_changed_row(amsa_model *model, int64_t node, int action);

enum { AMSA_BATCH = 256 };

/* A simulator's checked step for up to model->batch local nodes of one population, to states. The
 * draws of a game of whole arrays depend on the whole batch, so that must not depend on the ranks.
 */
void amsa_model_step(amsa_model *model, const amsa_crowd *crowd, int count, const uint32_t *node,
                     const int *action, uint64_t *random, int64_t *next);

/* ---- The primitives, Push and Backup ---- */

/* Successors drawn for every row, in place of the expectation. The same key gives the same draws.
 */
typedef struct amsa_draws amsa_draws;

/* A way to draw: it writes the words of one draw for rows [first, first + count) of all `rows`. A
 * word picks the successor on which word / 2^64 falls, or seeds a simulator's step. */
typedef void amsa_draw_words(const amsa_draws *draws, int64_t draw, int64_t rows, int64_t first,
                             int64_t count, uint64_t *words);
amsa_draw_words amsa_draw_independently;

struct amsa_draws {
  int64_t count;
  uint64_t stream, step;
  amsa_draw_words *words;
};

/* Sets the transitions that the primitives below use: those in this crowd, or with `draws` a sample
 * of them. A simulator needs `draws`. The crowd's arrays must stay as they are meanwhile. */
void amsa_model_freeze(amsa_model *model, const amsa_crowd *crowd, const amsa_draws *draws);

/* Collective. next(s') = sum_{s,a} density(s) policy(a|s) P(s'|s,a). `next` may be `density`. */
void amsa_model_push(amsa_model *model, const double *density, const double *policy, double *next);

/* Collective. Copies a vector and fetches its entries at other ranks' successors, for the calls
 * below. There are two shelves, 0 and 1; a push overwrites neither. */
const double *amsa_model_share(amsa_model *model, const double *vector, int shelf);

/* The same two in halves, so that other work can hide the messages. One push and one share may be
 * under way at once. The arrays, and for a push the frozen transitions, stay as they are meanwhile.
 */
void amsa_model_begin_push(amsa_model *model, const double *density, const double *policy);
void amsa_model_end_push(amsa_model *model, const double *density, const double *policy,
                         double *next);
void amsa_model_begin_share(amsa_model *model, const double *vector, int shelf);
const double *amsa_model_end_share(amsa_model *model, const double *vector, int shelf);

/* Local. This rank's nodes on a shelf, for a sweep that updates them in place. */
double *amsa_model_own_shelf(amsa_model *model, int shelf);

/* mean[action][lane] = sum_s' P(s'|s,a) v(s') for a tile; 0 at illegal actions and in padding. */
void amsa_model_backup(amsa_model *model, int64_t tile, const double *shared, double *mean);

/* Collective. The same for every tile, into a table. */
void amsa_model_backup_all(amsa_model *model, const double *vector, double *table);

/* Calls `visit` for each successor of positive probability of each row of a tile, in a fixed order.
 * `row` is action * AMSA_LANES + lane; `slot` indexes what amsa_model_share returns. */
typedef void amsa_visit(void *context, int64_t row, int64_t slot, double probability);
void amsa_model_visit(amsa_model *model, int64_t tile, amsa_visit *visit, void *context);

/* The same for each successor that a row may have in any crowd. */
void amsa_model_visit_possible(const amsa_model *model, int64_t tile, amsa_visit *visit,
                               void *context);

/* The global node behind a slot. */
int64_t amsa_model_slot_node(const amsa_model *model, int64_t slot);

#endif
