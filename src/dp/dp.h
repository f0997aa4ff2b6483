/* Dynamic programming on a model: the distribution that a policy induces (mean_field.c), its values
 * (dp.c, values.c), the best response (best_response.c, modified.c), and the scale on which a gap
 * between the two is read (yardstick.c, blunders.c). See docs/methods.md.
 *
 * Policies, values and advantages have model->layers layers. Functions are collective unless they
 * take a tile. Those that return a bool return false if the budget ran out or has a failure. */
#ifndef AMSA_DP_DP_H
#define AMSA_DP_DP_H

#include "dp/chain.h"
#include "dp/range.h"
#include "model/chosen.h"
#include "model/flow.h"
#include "model/policy.h"

typedef struct amsa_dp {
  amsa_model *model;
  amsa_budget *budget; /* the caller sets it */
  bool timeless;       /* policies have one layer, which is played at every time */

  double *own, *best; /* vectors: the values of the policy at hand, and of the best one */
  double *gain;       /* a vector: the average reward of the policy that was valued last */
  double *rewards;    /* a table, in a stationary game: the rewards that are valued */
  double *choice;     /* likewise: the best policy so far, with one action in each node */
  amsa_chain chain;   /* likewise */
  double *drift[2];   /* tables, with the average reward: the least and the most, by drift.c */

  /* For modified.c, in a stationary game that is not simply eliminated; else all NULL. */
  amsa_chosen chosen;          /* only with a discount */
  double *action, *correction; /* vectors */

  /* Scratch, which any call may overwrite. */
  double *reward, *spare, *tile[2]; /* two vectors, and two tiles of a table */
  amsa_flow frozen_flow;            /* if the transitions see the crowd */
} amsa_dp;

/* With failures agreed. */
int amsa_dp_open(amsa_dp *dp, amsa_model *model, amsa_arena *arena, amsa_error *error);

/* About what that takes on each of `ranks` ranks. */
double amsa_dp_bytes(const amsa_game_instance *game, int ranks);

static inline bool amsa_dp_spend(amsa_dp *dp) {
  return amsa_budget_spend(dp->budget, dp->model->space.comm);
}

static inline void amsa_dp_copy(const amsa_dp *dp, double *to, const double *vector) {
  memcpy(to, vector, (size_t)dp->model->space.nodes * sizeof(double));
}

/* The policy of a step. The last one also weighs the aggregates at the horizon. */
static inline const double *amsa_dp_policy_at(const amsa_dp *dp, const double *policy, int64_t t) {
  const amsa_model *model = dp->model;
  return dp->timeless ? policy : policy + (t < model->layers ? t : t - 1) * model->table;
}

/* ---- A policy against a crowd, under any criterion ---- */

/* What a policy is worth against a frozen crowd. Entropy is left out. */
typedef struct amsa_evaluation {
  /* What is asked for; each pointer may be NULL. */
  bool best;            /* the gaps */
  const double *visits; /* for gradient_norm: the policy's flow through the crowd's transitions */
  double *value;        /* with the average reward, the bias at zero mean */
  double *advantage;    /* Q - V, 0 if illegal. A last step whose actions tie is not written */
  double *response;     /* with `best`: uniform over the actions within 1e-10 of the best */
  /* Unless 0, only the exploitability is wanted, and a large game's may come out a thousandth too
   * low. This is about the most that it can be. */
  double rough;

  /* Summed over the populations. A gap is the mean of V_best - V_policy, over the initial
   * distribution or over the crowd, and the exploitability is the larger one. */
  double own_return, gradient_norm;
  double initial_gap, settled_gap, exploitability;
  double rounding; /* of the gaps */
  double welfare;  /* the populations' returns, weighted by their shares */
} amsa_evaluation;

/* The flow of a population that plays the policy, or its limit in a stationary game. The
 * transitions see `seen`, or if that is NULL the flow itself. */
bool amsa_dp_mean_field(amsa_dp *dp, const double *policy, const amsa_flow *seen,
                        const amsa_flow *flow);

bool amsa_dp_evaluate(amsa_dp *dp, const double *policy, const amsa_flow *crowd,
                      amsa_evaluation *evaluation);

/* The Euclidean distance between two flows' densities. */
double amsa_flow_distance(const amsa_model *model, const amsa_flow *one, const amsa_flow *other);

/* ---- A stationary game, with the frozen transitions, dp->rewards and dp->chain.ordinary ---- */

/* A policy's values, from a first guess in `value`. With the average reward they are the bias, and
 * dp->gain is set. Where episodes may never end, they are infinite with the sign of the gain. */
bool amsa_stationary_values(amsa_dp *dp, const double *policy, double *value);

/* Its two halves with the average reward. Between them, dp->reward must stay as it is. */
bool amsa_find_gain(amsa_dp *dp, const double *policy);
bool amsa_find_bias(amsa_dp *dp, double *value);

/* The same for the best policy, from a first guess in dp->best. `response` may be NULL. */
bool amsa_best_response(amsa_dp *dp, double *response);

/* That, with the policy in dp->choice. If the budget runs out, it is the best so far. */
bool amsa_best_policy(amsa_dp *dp);

/* With dp->chosen: moves dp->own and dp->best to within `slack` of the policy's values and the best
 * ones. 0 asks for all digits. */
bool amsa_approach_values(amsa_dp *dp, const double *policy, double slack);

/* Improves dp->best until d = T V - V has this span, or for 0 is as small as rounding allows. Where
 * the chain mixes, so that digits are cheap, it goes on to the span `finer`. It also ends if the
 * budget does, or if the chain is so slow that policy iteration should go on. Returns the range of
 * d, which is in dp->spare. The greedy actions are in dp->action, and their values in the table `q`
 * unless that is NULL. */
amsa_range amsa_modified_iteration(amsa_dp *dp, double span, double finer, double *q);

/* Sets dp->drift from dp->gain, whose differences from each node are uncertain by `noise`. If that
 * is the gain `of_choice`, and the chain is still set, smaller ones may be found too. */
void amsa_drift_find(amsa_dp *dp, const double *noise, bool of_choice);

/* Local. Gives -infinity to a tile's actions that lead to a lower gain than another. */
void amsa_drift_bar(const amsa_dp *dp, int64_t tile, double *q);

/* Values are final once a backup changes them by this share of the largest. */
static inline double amsa_final_change(double leak) { return fmax(1e-13 * leak, 2e-15); }

/* Local. mean(s) = sum_a policy(a|s) dp->rewards(s,a) */
void amsa_mean_rewards(const amsa_dp *dp, const double *policy, double *mean);

/* Where episodes end: sets dp->choice to a policy that ends from every state, and that is paid
 * nothing wherever that is possible. No policy that improves on it is worse than a free loop. */
bool amsa_episodes_first_policy(amsa_dp *dp);

/* q = reward + discount P v for a tile, where v is shared, or NULL for 0. */
AMSA_INLINE void amsa_tile_q(amsa_model *model, int64_t tile, const double *restrict reward,
                             const double *shared, double *restrict q) {
  int64_t rows = (int64_t)model->actions * AMSA_LANES;
  double discount = model->info->discount;
  if (!shared) {
    memcpy(q, reward, (size_t)rows * sizeof *q);
    return;
  }
  amsa_model_backup(model, tile, shared, q);
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) q[row + l] = reward[row + l] + discount * q[row + l];
}

/* The policy that is uniform over the legal actions whose q ties with the best. */
AMSA_INLINE void amsa_tile_response(int actions, const double *restrict barred,
                                    const double *restrict q, const double *restrict best,
                                    double *restrict response) {
  int64_t rows = (int64_t)actions * AMSA_LANES;
  double ties[AMSA_LANES] = {0};
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++)
      ties[l] += response[row + l] =
          (barred ? q[row + l] + barred[row + l] : q[row + l]) >= best[l] - 1e-10;
  for (int64_t row = 0; row < rows; row += AMSA_LANES)
    for (int l = 0; l < AMSA_LANES; l++) response[row + l] /= ties[l];
}

/* ---- Penalties, such as -1e9 on a forbidden move, and the yardstick ---- */

enum {
  AMSA_PENALTY_RATIO = 30,
  AMSA_ROUNDING_MARGIN = 1000 /* a gap within so many times its rounding cannot be told from 0 */
};

/* An action with a smaller chance of a penalty counts as avoiding it. */
#define AMSA_SLIGHT_RISK 1e-6

/* From an anchor, the ordinary range takes in each legal reward that lies within AMSA_PENALTY_RATIO
 * times the typical distance so far, so that a ladder of penalties does not lead it on. What is
 * left beyond is a penalty. That does not depend on the rewards' scale or offset, nor on how far
 * beyond it lies. */
typedef struct amsa_reward_range {
  double anchor, terminal_anchor;
  amsa_clip bounds;      /* the least and the largest ordinary rewards */
  double reach;          /* the furthest that one of those is from its anchor */
  double count, typical; /* of those that do not tie with it; about their geometric mean distance */
  double beyond;         /* the distance of the nearest penalty; infinite if there is none */
} amsa_reward_range;

/* The range around the largest reward. `tile` has room for a tile's table. */
amsa_reward_range amsa_range_from_top(amsa_model *model, const amsa_flow *crowd, double *tile);

/* Sets the rest from the anchors. All within `limit` of them is ordinary, and so is the nearest
 * reward that differs from its anchor. */
void amsa_range_grow(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd,
                     double limit, double *tile);

/* The share of the initial distribution that can keep clear of the rewards below the bounds for
 * good, or NaN if the budget ran out. `policy`, with all layers, becomes uniform over the actions
 * that do so, and over all in a state that has none. */
double amsa_avoid_penalties(amsa_dp *dp, const amsa_flow *crowd, const amsa_clip *bounds,
                            double *policy);

/* Where most rewards lie, from a sample. The spread is 0 unless the anchor is huge: a thousand
 * spreads from the median. */
typedef struct amsa_bulk {
  double median, spread;
} amsa_bulk;
amsa_bulk amsa_find_bulk(amsa_model *model, const amsa_flow *crowd, double anchor, double *tile);

/* Where a range from the top is so wide by a bonus that it hides a penalty, it becomes the range
 * around the median. */
void amsa_range_drop_bonuses(amsa_reward_range *range, amsa_model *model, const amsa_flow *crowd,
                             double *tile);

/* The actions' values under the best response, in all layers. `policy` is a first guess. */
bool amsa_find_best_q(amsa_dp *dp, const double *policy, const amsa_flow *crowd, double *q);

/* Takes the blunders out of a policy with all layers, and returns whether it had any. A blunder's
 * loss in `q` is to the smaller losses what a penalty is to the ordinary rewards. A loss counts as
 * at least `least`, and with `ties` so does a tie. It overwrites q. */
bool amsa_shun_blunders(const amsa_model *view, double least, bool ties, double *q, double *policy);

/* The exploitability of the uniform policy, without blunders and the actions that risk a penalty
 * which can be avoided (docs/verdict.md). 0 if every policy is an equilibrium; NaN if budget or
 * memory ran out. */
double amsa_yardstick(amsa_model *model, amsa_budget *budget);

/* Local. The steps whose rewards a value sums; 1 for the average reward. */
double amsa_steps_ahead(const amsa_game_info *info);

#endif
