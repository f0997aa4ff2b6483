/* Defining a game: its states, actions, rewards and transitions. docs/guide.md is a tutorial.
 *
 * Every callback takes `game`: `data_size` zeroed bytes into which the options were parsed, and in
 * which `setup` may keep what it derives. After `load` it must not change, and a callback's result
 * must depend on its arguments alone. A callback over states [first, first + count) writes entry i
 * for state first + i. */
#ifndef AMSA_GAME_H
#define AMSA_GAME_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum amsa_game_kind {
  AMSA_MFG = 0,
  AMSA_MDP,
  AMSA_ZERO_SUM,
  AMSA_MARKOV_GAME /* any number of players, each with an own reward */
} amsa_game_kind;

typedef enum amsa_criterion { AMSA_AVERAGE = 1, AMSA_DISCOUNTED, AMSA_FINITE } amsa_criterion;

/* What a callback reads of its amsa_field. What it does not declare, it is not given. */
enum { AMSA_SEES_TIME = 1, AMSA_SEES_DENSITY = 2, AMSA_SEES_AGGREGATES = 4 };

/* How the aggregates z follow from the population. */
typedef enum amsa_aggregation {
  AMSA_BY_STATE = 0,      /* z_k = sum_s w_k(s) u(s) */
  AMSA_BY_ACTION,         /* z_k = sum_{s,a} w_k(s,a) u(s) pi(a|s); without a callback, one for each
                           * pair, z[(p * states + s) * actions + a] */
  AMSA_WHOLE_DISTRIBUTION /* z[p * states + s] = u_p(s); needs no `aggregates` and no callback */
} amsa_aggregation;

typedef enum amsa_axis {
  AMSA_AXIS_STATE = 0,
  AMSA_AXIS_ACTION, /* player 1's, if there are several */
  AMSA_AXIS_ACTION2,
  AMSA_AXIS_POPULATION,
  AMSA_AXIS_AGGREGATE,
  AMSA_AXIS_PLAYER,
  AMSA_AXIS_ACTION3 /* those of later players follow it */
} amsa_axis;

typedef enum amsa_label_type {
  AMSA_NO_LABEL = 0,
  AMSA_TEXT_LABEL,
  AMSA_NUMBER_LABEL
} amsa_label_type;

/* How agents choose, if not among actions. With AMSA_CONTINUOUS an agent chooses a point on the
 * last axis of `grid`, whose values must rise, and is split between the two levels around it so as
 * to keep its mean. From there `transition`, with action 0, takes it on. Between neighbouring
 * levels the reward must be concave or convex. Either promise below makes the time near linear in
 * the levels, not quadratic; each is tested. */
enum {
  AMSA_CONTINUOUS = 1,
  AMSA_CONCAVE = 2, /* the reward is concave in the choice */
  AMSA_MONOTONE = 4 /* at a higher level, neither the bounds nor the gain of a higher choice fall */
};

enum { AMSA_MAX_PLAYERS = 20, AMSA_WHOLE_BATCH = 4096 };

/* An axis of the grid of states, such as income or assets. The game owns what it points to. */
typedef struct amsa_named_axis {
  const char *name;
  const double *values;      /* one for each entry of the axis; */
  const char *const *labels; /* or texts; with neither, 0, 1, ... */
} amsa_named_axis;

/* The game's sizes and dependences, which `setup` fills in. */
typedef struct amsa_game_info {
  /* On entry, the user's settings or else the descriptor's; 0 (NaN for the discount) if neither. */
  amsa_game_kind kind;
  amsa_criterion criterion;
  double discount;
  int64_t horizon;

  int64_t states;
  int actions;
  int actions2;       /* player 2's. Callbacks then take joint actions, a * actions2 + b */
  int populations;    /* each of mass 1; 0 means 1 */
  int64_t successors; /* the most that `transition` or `successors` writes; 0 means `states` */
  int aggregates;
  amsa_aggregation aggregation;
  unsigned reward_sees;     /* of `reward` */
  unsigned transition_sees; /* of `transition` and `step` */
  unsigned state_reward_sees;
  int features;    /* for the tdc system */
  int64_t grid[4]; /* the lengths of a row-major grid of the states, then zeros */

  /* For estimates of memory and work. */
  double mean_successors; /* of a row; 0 means `successors` */
  double bytes_per_state; /* that `load` allocates */

  /* Each population's share of the people, for `welfare`; NULL for equal ones. The game owns it. */
  const double *shares;

  /* Of kind AMSA_MARKOV_GAME, `setup` sets these in place of `actions`; in others they follow from
   * that. Callbacks take joint actions, in which the last player's varies fastest. */
  int players;
  int player_actions[AMSA_MAX_PLAYERS];

  /* Names for all the axes of `grid`, or for none. Results then load in that shape. */
  amsa_named_axis grid_axes[4];

  /* Set by a game in an array language, whose calls are dear. `step` then gets up to
   * AMSA_WHOLE_BATCH entries, in batches that do not depend on the ranks, and may seed one
   * generator for all of them with random[0]. What its callbacks see is taken on trust. */
  int whole_arrays;
  const double *discounts; /* by player, unless the user sets one; or NULL. The game owns it */

  /* What `outputs` derives from the aggregates, such as prices. The game owns the names. */
  int outputs;
  const char *const *output_names;
  /* A promise that welfare is concave in the flows of states and actions, so that the planner's
   * optimum is global. */
  int concave_welfare;

  unsigned choice; /* 0, or AMSA_CONTINUOUS and its promises; `actions` is then not read */
} amsa_game_info;

/* What an agent sees of the others. Entry i belongs to the i-th state of the call. */
typedef struct amsa_field {
  int64_t time; /* 0 in a stationary game */
  int population;
  const double *aggregates;
  const double *density;   /* [i]: the mass of the agent's own population in that state */
  const double *densities; /* [p * stride + i]: that of population p */
  int64_t stride;
  /* If set, and `time` and the pointer `aggregates` are those of this callback's last call, so are
   * the aggregates' values. A game that keeps its last answers then need not compare them. */
  int unchanged;
  int player; /* whose reward is asked for in a game of kind AMSA_MARKOV_GAME, from 0 */
} amsa_field;

/* A game needs `setup`, a reward, and `transition` or `step`. The rest is optional. */
typedef struct amsa_game {
  size_t size; /* AMSA_GAME_HEADER sets these two, so that later libraries can read the rest */
  int version;
  const char *name;
  const char *summary;
  const amsa_option *options;
  size_t data_size;

  /* Defaults. The discount applies under this criterion only. */
  amsa_game_kind kind;
  amsa_criterion criterion;
  double discount;
  int64_t horizon;

  /* Checks the options and fills in `info`. It should be quick, and leave large tables to `load`.
   */
  int (*setup)(void *game, amsa_game_info *info, amsa_error *error);
  /* Prepares for calls about these states; this process asks about no others, except for labels. */
  int (*load)(void *game, int64_t first, int64_t count, amsa_error *error);
  /* Frees what `setup` and `load` allocated, also after one of them failed. */
  void (*release)(void *game);

  /* The start of a population; uniform by default. */
  void (*initial)(const void *game, int population, int64_t first, int count, double *mass);
  /* Whether an action is allowed; by default all are. */
  int (*legal)(const void *game, int64_t state, int population, int action);

  /* The reward is reward[i * actions + a] + state_reward[i]; either may be left out. Put a term
   * that is the same for all actions, such as congestion, into the second: the first is then
   * tabulated once, if it sees nothing. Entries start as 0. Illegal actions' are ignored. */
  void (*reward)(const void *game, const amsa_field *field, int64_t first, int count,
                 double *reward);
  void (*state_reward)(const void *game, const amsa_field *field, int64_t first, int count,
                       double *reward);
  /* Paid after the last step of a finite horizon, when time = horizon. It sees the whole field; the
   * aggregates are those of the final states under the last step's policy. */
  void (*terminal_reward)(const void *game, const amsa_field *field, int64_t first, int count,
                          double *reward);

  /* Writes the successors of a legal action and their probabilities, and returns how many. A state
   * may repeat. The list must be the same in every field: give 0 to those out of reach for now. */
  int (*transition)(const void *game, const amsa_field *field, int64_t state, int action,
                    int64_t *next, double *probability);

  /* For a game that is only a simulator: draws next[i] for state[i] and action[i], taking all its
   * randomness from amsa_random_uniform(&random[i]). */
  void (*step)(const void *game, const amsa_field *field, int count, const int64_t *state,
               const int *action, uint64_t *random, int64_t *next);
  /* Writes every state that `step` can reach, and returns how many; by default all states. */
  int (*successors)(const void *game, int64_t state, int population, int action, int64_t *next);

  /* Writes the non-zero weights w_k of a state and action with their k, at most `aggregates` of
   * them, and returns how many. With AMSA_BY_STATE the action is 0. */
  int (*aggregate)(const void *game, int64_t state, int population, int action, int *index,
                   double *weight);

  /* For the tdc system: a state's features, and the two policies' probabilities there. */
  void (*features)(const void *game, int64_t state, double *features);
  void (*policies)(const void *game, int64_t state, double *target, double *behavior);
  /* Writes the weights from which tdc starts, over zeros. */
  void (*weights)(const void *game, double *weights);

  /* Writes the label of an entry of an axis as text. All entries of an axis have one type. */
  amsa_label_type (*label)(const void *game, amsa_axis axis, int64_t index, char *text,
                           size_t size);

  /* Writes all outputs of one time. Of the field it has the time and the aggregates. */
  void (*outputs)(const void *game, const amsa_field *field, double *outputs);
  /* Where each state has actions of its own, writes the name of one; it may be empty. */
  void (*action_name)(const void *game, int64_t state, int action, char *text, size_t size);

  /* With a continuous choice, these take the place of `reward`, `state_reward` and `legal`, and see
   * what reward_sees says. The first writes the reward of choice[i] in state[i], or -infinity if
   * that is not allowed. The second narrows low[i] and high[i], which start as the axis's ends. */
  void (*choice_reward)(const void *game, const amsa_field *field, int count, const int64_t *state,
                        const double *choice, double *reward);
  void (*choice_bounds)(const void *game, const amsa_field *field, int64_t first, int count,
                        double *low, double *high);
} amsa_game;

#define AMSA_GAME_HEADER .size = sizeof(amsa_game), .version = AMSA_INTERFACE

/* Begins a game's descriptor: AMSA_GAME(my_game) = {AMSA_GAME_HEADER, .name = "my_game", ...};
 * The same file builds as a plugin, or into the library when it lies in games/. */
#if defined(AMSA_BUILT_IN)
#define AMSA_GAME(name) const amsa_game amsa_game_##name
#elif defined(__cplusplus)
#define AMSA_GAME(name) extern "C" AMSA_API const amsa_game amsa_plugin_game
#else
#define AMSA_GAME(name) AMSA_API const amsa_game amsa_plugin_game
#endif

#ifdef __cplusplus
}
#endif
#endif
