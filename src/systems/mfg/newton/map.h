/* One implicit step of mirror descent, as a system of equations F(x) = 0.
 *
 * The step leads from the anchor policy to the one that maximises, in every state,
 *
 *   pi . Q + entropy H(pi) - KL(pi, anchor) / step
 *
 * where Q holds the values against the crowd that pi itself induces. A point x is a guess at that
 * crowd, and F(x) is x less the crowd of the policy that answers it. A point has three parts:
 *
 *   log(density + offset)     a vector for each layer
 *   the policy                a table for each layer, if the aggregates depend on actions
 *   weight * V                a vector, if the game is stationary
 *
 * Every point stands for a distribution, so a game is never shown an impossible crowd. */
#ifndef AMSA_SYSTEMS_MFG_NEWTON_MAP_H
#define AMSA_SYSTEMS_MFG_NEWTON_MAP_H

#include "model/flow.h"
#include "solver/trial.h"

/* What F depends on besides the anchor and `settled`. */
typedef struct amsa_map_terms {
  double step;
  double weight;  /* makes V a pure number */
  double inertia; /* the share of `settled` that a stationary density and V keep */
  double total;   /* the steps that went into the anchor, times the size of the rewards */
} amsa_map_terms;

typedef struct amsa_map {
  amsa_model *model;
  double entropy, offset;
  double shift; /* a constant that is taken from every reward; the caller may set it */
  int64_t policy_at, value_at, size; /* the parts of a point, in local entries */
  double unknowns;                   /* over all ranks, without the padding */

  amsa_map_terms terms;
  double *anchor;  /* log-probabilities, a table for each layer */
  double *settled; /* the point that solved the last step */
  double *policy;  /* the answer to the last point, a table for each layer */

  double least;                                              /* the floor of the anchor */
  double *density, *value, *aggregates, *reward, *q, *logit; /* scratch */
} amsa_map;

/* Means over the states and layers under the answering policy, in the unit of the rewards. */
typedef struct amsa_map_means {
  double regret; /* the best action's advantage, entropy included */
  double spread; /* the standard deviation of the crowd's rewards */
  double size;   /* the root mean square of all states' rewards */
} amsa_map_means;

/* How many vectors make a point. */
int64_t amsa_map_vectors(const amsa_game_info *info);

/* Local. `anchor` belongs to the caller. The rest of what a resume needs is added to `state`. */
void amsa_map_open(amsa_map *map, amsa_model *model, double entropy, double *anchor,
                   amsa_arrays *state, amsa_arena *arena);

/* Local. Allocates a point, and adds its parts to `state` as "NAME_density" and so on. */
double *amsa_map_saved_point(const amsa_map *map, const char *name, amsa_arrays *state,
                             amsa_arena *arena);

/* Local. Rescales `settled` to the new weight. */
void amsa_map_set_terms(amsa_map *map, double step, double weight, double inertia);

/* The rest is collective. */

/* Makes a policy the anchor, and its crowd `settled`. For a stationary game that crowd is given,
 * with its values unless NULL. */
amsa_map_means amsa_map_begin(amsa_map *map, const double *policy, const double *density,
                              const double *value);

/* Replaces a point by the entries of the crowd that it stands for. */
void amsa_map_normalise(amsa_map *map, double *point);

/* residual = F(point), in one backup and one push for each layer. */
void amsa_map_residual(amsa_map *map, const double *point, double *residual);

/* Makes a point `settled`, and measures its answer. With `commit` that becomes the anchor. */
amsa_map_means amsa_map_settle(amsa_map *map, const double *point, bool commit);

/* Follows amsa_map_settle in a stationary game. The mass by which its density differs from
 * another; and the replacement of its density by the other. */
double amsa_map_mismatch(amsa_map *map, const double *density);
void amsa_map_reseat(amsa_map *map, const double *density);

/* Follows amsa_map_begin or amsa_map_settle. An estimate from above of the rate at which the
 * answer's chain forgets; a residual of the density, divided by it, is about the error. 1 in a
 * finite game. */
double amsa_map_mixing(amsa_map *map);

/* The crowd and the values that `settled` stands for. It overwrites `policy`. */
void amsa_map_estimate(amsa_map *map, const amsa_flow *flow, double *value);

#endif
