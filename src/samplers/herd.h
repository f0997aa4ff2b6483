/* The two ways in which the agents sampler holds its agents: one by one, or as counts by node. */
#ifndef AMSA_SAMPLERS_HERD_H
#define AMSA_SAMPLERS_HERD_H

#include "samplers/sampler.h"

typedef struct amsa_agents {
  const struct amsa_herd *herd;
  void *self;            /* the herd's */
  const amsa_comm *comm; /* all ranks of the trial */
  bool few;
  double *policy;  /* room for the probabilities of a request that gives logits */
  int64_t version; /* of the policy and the crowd; positive once there was a request */
} amsa_agents;

/* All but `bytes` and `set_start` are collective. */
typedef struct amsa_herd {
  /* About what `open` allocates on each of `ranks` ranks. */
  double (*bytes)(const amsa_sampling *sampling, const amsa_game_info *info, int functions,
                  int ranks);
  /* Sets sampler->agents->self, with failures agreed. `state` is NULL if nothing is to be saved. */
  int (*open)(amsa_sampler *sampler, amsa_arena *arena, amsa_arrays *state, amsa_error *error);
  /* Takes a population's initial distribution, by state. It may overwrite that, and `work`. */
  void (*set_start)(amsa_sampler *sampler, int population, double *mass, uint32_t *work);
  /* Draws the agents from those distributions, or uniformly. */
  void (*place)(amsa_sampler *sampler, int64_t iteration, bool uniformly);
  void (*census)(amsa_sampler *sampler, double *counts);
  /* Moves the agents through all layers. Unless they are few, sampler->played is filled. */
  void (*play)(amsa_sampler *sampler, const amsa_request *request);
} amsa_herd;

extern const amsa_herd amsa_singles_herd, amsa_counts_herd;

#endif
