/* The samplers' primitive for tabular systems, Backup: for each row (state and action), a weight
 * and the means over its successors of a few functions. Agents, draws and expectations are three
 * ways to supply it. */
#ifndef AMSA_SAMPLERS_SAMPLER_H
#define AMSA_SAMPLERS_SAMPLER_H

#include "model/model.h"

/* So many agents of a simulator leave 25 bits for each one's term of a fixed-point sum. */
#define AMSA_MOST_SIMULATED INT64_C(100000000000)

typedef struct amsa_sampling {
  const struct amsa_sampler_type *type;
  int64_t agents, draws;
  uint64_t seed;
  int64_t trial;
} amsa_sampling;

/* Writes `functions` numbers for a row, given as an index into a table, and one of its successors.
 * `next` is that successor's global node, and `value` the request's vector there. */
typedef void amsa_integrand(const void *context, int64_t row, int64_t next, double value,
                            double *results);

/* Is told of `count` moves. `row` is global node * actions + action, and `next` a global node,
 * where the move led before any restart. `agents` is how many made each, at least 1; NULL means one
 * each. The same move may be told several times, and the order depends on the ranks. */
typedef void amsa_recorder(void *context, int64_t layer, int count, const uint32_t *row,
                           const uint32_t *next, const int64_t *agents);

/* Tables and vectors have model->layers layers. */
typedef struct amsa_request {
  int64_t iteration;
  const double *value; /* V, with one more layer at the end if the horizon is finite */

  /* Without an integrand the one function is V(s'). */
  amsa_integrand *integrand;
  const void *context;
  double
      bound; /* no result of the integrand is larger in size; it sets a simulator's fixed point */

  /* For agents alone: how they choose actions, by probabilities or else by logits, and the chance
   * that one jumps to a uniform state after its sample was taken. */
  const double *policy, *logits;
  double restart;

  const double *density, *aggregates; /* what a mean-field game sees; else NULL */

  /* For agents alone. With a recorder they only move, and of the sampler's results just `samples`
   * is set. Each move is told on one rank: with a model in blocks, the one that owns its row. */
  amsa_recorder *record;
  void *record_context;
  bool unchanged; /* the policy and the crowd are those of this sampler's last request */
} amsa_request;

typedef struct amsa_sampler {
  amsa_sampling sampling;
  amsa_model *model;
  int functions;

  /* The last backup. Weights count the agents that took a row, over all ranks; for `states` and
   * `exact` they are 1 at every legal row. Both tables are 0 wherever there is no weight. */
  double *weight;
  double *mean;         /* [function][layer][table] */
  int64_t *visited;     /* layer * nodes + node, for the local nodes with any weight */
  int64_t visits;       /* how many those are */
  double samples;       /* how many transitions that took, over all ranks */
  const double *played; /* the agents' policy as probabilities, at least at the visited nodes */

  struct amsa_agents *agents; /* NULL for a sampler without any */
  double *results;            /* room for the integrand */
} amsa_sampler;

/* One value of sampler.name. Its functions are collective, but for `bytes` and `draws`. */
typedef struct amsa_sampler_type {
  const char *name;
  bool exact;      /* it has no noise, and needs a model */
  bool has_agents; /* who follow trajectories. Any other sampler visits every row */

  /* About what it allocates on each of `ranks` ranks. */
  double (*bytes)(const amsa_sampling *sampling, const amsa_game_instance *game, int functions,
                  int ranks);
  /* Optional, with failures agreed. */
  int (*open)(amsa_sampler *sampler, const amsa_comm *comm, amsa_arena *arena, amsa_arrays *state,
              amsa_error *error);
  void (*backup)(amsa_sampler *sampler, const amsa_request *request);
  /* Optional, without agents: how sampler.draws successors are drawn to stand in for each row. */
  amsa_draw_words *draws;
} amsa_sampler_type;

/* Each is amsa_NAME_sampler, in a file of this folder. */
#define AMSA_SAMPLERS(X) X(agents) X(states) X(exact)

#define AMSA_DECLARE_SAMPLER(name) extern const amsa_sampler_type amsa_##name##_sampler;
AMSA_SAMPLERS(AMSA_DECLARE_SAMPLER)
extern const amsa_sampler_type *const amsa_samplers[]; /* it ends with NULL */

/* Collective, with failures agreed. `comm` is all ranks of the trial; with agents the model may be
 * a replica on each. Agents start from the game's initial distribution, or uniformly, and are added
 * to `state`. */
int amsa_sampler_open(amsa_sampler *sampler, const amsa_sampling *sampling, amsa_model *model,
                      const amsa_comm *comm, int functions, amsa_arena *arena, amsa_arrays *state,
                      amsa_error *error);

/* Collective. Places the agents for a fresh run. */
void amsa_sampler_start(amsa_sampler *sampler, bool uniformly);

/* Collective, with failures agreed. Places a stationary game's agents by another distribution. */
int amsa_sampler_start_from(amsa_sampler *sampler, const double *density, amsa_error *error);

/* Collective. With agents: how many are now at each local node. */
void amsa_sampler_census(amsa_sampler *sampler, double *counts);

/* Collective. With agents, each makes one transition, or plays one episode if the horizon is
 * finite. `states` and `exact` serve stationary games here; a system that sweeps over time calls
 * amsa_sampler_freeze and then the model's own primitives. */
static inline void amsa_sampler_backup(amsa_sampler *sampler, const amsa_request *request) {
  sampler->sampling.type->backup(sampler, request);
}

/* What a layer's agents see. */
static inline amsa_crowd amsa_request_crowd(const amsa_model *model, const amsa_request *request,
                                            int64_t layer) {
  if (!request->density) return (amsa_crowd){.time = layer};
  return (amsa_crowd){layer, request->density + layer * model->space.nodes,
                      request->aggregates + layer * model->info->aggregates};
}

/* The V that a layer's successors see: the next layer's if the horizon is finite. */
static inline const double *amsa_request_value(const amsa_model *model, const amsa_request *request,
                                               int64_t layer) {
  return request->value + (model->info->horizon ? layer + 1 : 0) * model->space.nodes;
}

/* Without agents: amsa_model_freeze with this iteration's draws, if any. */
void amsa_sampler_freeze(amsa_sampler *sampler, const amsa_crowd *crowd, int64_t iteration);

/* Whether the agents are few enough that their samples are listed, and most nodes go unvisited. */
bool amsa_agents_are_few(const amsa_sampling *sampling, const amsa_game_info *info);

/* Whether agents would spend much of an iteration on work that every rank repeats, unless the model
 * is in blocks. Blocks need a game with a model and a request without an integrand. */
bool amsa_sampler_wants_blocks(const amsa_sampling *sampling, const amsa_game_info *info);

/* What every sampler without agents puts into its table. */
double amsa_rows_bytes(const amsa_sampling *sampling, const amsa_game_instance *game, int functions,
                       int ranks);
void amsa_rows_backup(amsa_sampler *sampler, const amsa_request *request);

#endif
