/* Defining a system: levels theta_1 ... theta_N whose root E[F_i(theta, X)] = 0 is wanted, where X
 * is the state of an agent that follows a Markov chain. docs/library.md has an example.
 *
 * Every callback takes `system`: `data_size` zeroed bytes into which the options were parsed, and
 * in which `setup` may keep what it derives. After `setup` it must not change, and a callback's
 * result must depend on its arguments alone. Levels count from 0, the slowest. */
#ifndef AMSA_SYSTEM_H
#define AMSA_SYSTEM_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* step(t) = initial / (1 + t/delay)^power. The user's `steps` take precedence. */
typedef struct amsa_step_rule {
  double initial, delay, power;
} amsa_step_rule;

/* What `setup` fills in. Later versions add fields at the end. */
typedef struct amsa_system_info {
  int levels;
  size_t agent_size;          /* bytes of one agent's state, which holds no pointers; may be 0 */
  const char *const *metrics; /* names, ending with NULL; the first is the default stop.metric */

  /* These hold defaults on entry. */
  int batch;               /* agents in one call; ranks share out whole batches */
  amsa_step_rule estimate; /* lambda */
} amsa_system_info;

/* What `level` fills in. All fields hold defaults on entry; later versions add some at the end. */
typedef struct amsa_level_info {
  char name[48]; /* letters, digits and underscores; level1, level2, ... */
  int64_t size;  /* numbers in this level; 1 */
  amsa_step_rule step;
  double lookahead;
} amsa_level_info;

/* The agents [first, first + count) of one trial. Later versions add fields at the end. */
typedef struct amsa_batch {
  int64_t iteration;
  const double *const *theta; /* [level][entry]: where F is sampled, look-ahead included */
  int64_t first;
  int count;
  void *agents;     /* `count` states of `agent_size` bytes; zeros before `start_agents` */
  uint64_t *random; /* agent i takes all its randomness from amsa_random_uniform(&random[i]) */
} amsa_batch;

/* A system needs `setup` and `sample`. The rest is optional. */
typedef struct amsa_system {
  size_t size; /* AMSA_SYSTEM_HEADER sets these two, so that later libraries can read the rest */
  int version;
  const char *name;
  const char *summary;
  const amsa_option *options;
  size_t data_size;

  /* Checks the options and fills in `info`. */
  int (*setup)(void *system, amsa_system_info *info, amsa_error *error);
  /* Frees what `setup` allocated, also after it failed. */
  void (*release)(void *system);
  /* Names and sizes a level, and gives its default step. */
  void (*level)(const void *system, int level, amsa_level_info *info);

  /* Writes a level's first theta over zeros. `random` is this level's word in this trial. */
  void (*start)(const void *system, int level, uint64_t *random, double *theta);
  /* Places the agents. */
  void (*start_agents)(const void *system, const amsa_batch *batch);

  /* Adds F_level(theta, X) of every agent of the batch to sum[level][entry]. The library divides
   * the total by the number of agents. */
  void (*sample)(const void *system, const amsa_batch *batch, double *const *sum);
  /* After `sample`, with the same batch: draws each agent's next state. */
  void (*step)(const void *system, const amsa_batch *batch);
  /* Moves a level's theta, or its look-ahead point, into its feasible set. */
  void (*project)(const void *system, int level, double *theta);

  /* Writes the metrics of theta[level][entry], in the order of info->metrics. */
  void (*metrics)(const void *system, const double *const *theta, double *metrics);
} amsa_system;

#define AMSA_SYSTEM_HEADER .size = sizeof(amsa_system), .version = AMSA_INTERFACE

/* Begins a plugin's descriptor: AMSA_SYSTEM(mine) = {AMSA_SYSTEM_HEADER, .name = "mine", ...}; */
#ifdef __cplusplus
#define AMSA_SYSTEM(name) extern "C" AMSA_API const amsa_system amsa_plugin_system
#else
#define AMSA_SYSTEM(name) AMSA_API const amsa_system amsa_plugin_system
#endif

#ifdef __cplusplus
}
#endif
#endif
