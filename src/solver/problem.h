/* A problem, and the two tables that say how it is solved: its system's and its method's.
 * Nothing from here down uses HDF5 or YAML, keeps global state or exits. */
#ifndef AMSA_SOLVER_PROBLEM_H
#define AMSA_SOLVER_PROBLEM_H

#include "dp/budget.h"
#include "sa/sa.h"
#include "samplers/sampler.h"

enum { AMSA_MAX_LEVELS = 256, AMSA_MAX_METRICS = 17, AMSA_NAME_SIZE = 48 };

/* A system's names, known before anything large is allocated. */
typedef struct amsa_outline {
  int levels, metrics;
  char level[AMSA_MAX_LEVELS][AMSA_NAME_SIZE]; /* slowest first */
  /* The first is the default stop.metric. If there is any, relative_gap is appended to them. */
  char metric[AMSA_MAX_METRICS][AMSA_NAME_SIZE];
  unsigned inconclusive; /* a bit for each metric that may be small far from a solution */
} amsa_outline;

/* All that decides the numbers of a run. */
typedef struct amsa_problem {
  const struct amsa_system_type *system;
  void *options;                  /* system->options_size bytes, parsed */
  const amsa_game_instance *game; /* NULL for a system that needs none */
  amsa_outline outline;
  amsa_sampling sampling;               /* its trial is ignored */
  amsa_schedule steps[AMSA_MAX_LEVELS]; /* by level */
  amsa_schedule estimate;
  bool from_levels;                     /* it begins from start.file */
  const struct amsa_unknowns *unknowns; /* or NULL. With them target_error precedes relative_gap */

  /* Set by amsa_problem_choose_method. */
  const struct amsa_method *method;
  const struct amsa_method *attempt_method; /* the same, unless that is a search for unknowns */
  bool plain;                               /* a stochastic method runs as MSA */
  const char *passed_over; /* a method that `auto` left out only because it does not suit */
} amsa_problem;

/* What scoring an iterate gives. */
typedef struct amsa_score {
  int64_t iteration;               /* of the iterate that was scored */
  double metric[AMSA_MAX_METRICS]; /* NaN where not computed */
  const char *missing;             /* then why, as a clause for the user; else NULL */
  bool estimated;   /* the solution holds the learner's estimates, not what its policy induces */
  double coverage;  /* the share of the legal rows that the last iteration sampled, or NaN */
  double rounding;  /* how far rounding alone may have moved the first metric */
  double low, high; /* a 95% interval for that metric, if it is known from samples; else NaN */
  /* The first metric does not yet tell whether the method is done: it may still be changing the
   * values of unreachable states, say. A run without a tolerance then goes on. */
  bool provisional;
  const char *diagnosis; /* why the iterate is no solution, as a clause for the user; or NULL */
} amsa_score;

typedef struct amsa_trial amsa_trial;

/* One way to solve a system's problems. Functions that take a trial are collective. */
typedef struct amsa_method {
  const char *name;
  /* It is A-MSA on the operators that `create` gives trial->sa, or under the name `msa`, MSA. It
   * takes every step, and needs no `iterate`. */
  bool stochastic;
  bool takes_step;     /* otherwise: whether the user may give the first level's step */
  bool takes_levels;   /* and whether start.file may give its levels */
  bool few_iterations; /* they are so dear that its goal is also tested between history points */
  bool draws_rows;     /* it samples rows one by one, and sweeps over no simulator's successors */
  bool keeps_score;    /* its scores cost nothing, so its goal is tested at every iteration */

  /* Optional. Refuses a problem that the method cannot solve. */
  int (*check)(const amsa_problem *problem, amsa_error *error);
  /* Optional. `auto` takes the system's first method that can solve the problem and suits it. */
  bool (*suits)(const amsa_problem *problem);
  /* Optional. The iterations that a run may take if stop.iterations is not given; else 10,000. */
  int64_t (*iterations)(const amsa_problem *problem);
  /* About what one trial allocates on each of `ranks` ranks, its sampler included. */
  double (*bytes)(const amsa_problem *problem, int ranks);
  /* Optional. The part of that which lasts only an iteration, and so is needed once for all trials.
   */
  double (*passing_bytes)(const amsa_problem *problem, int ranks);

  /* Sets trial->self, from the trial's arena, and lists the state and the solution. Local but for
   * amsa_sampler_open, which must be reached on all ranks or on none. */
  int (*create)(amsa_trial *trial, amsa_error *error);
  /* Optional and local. Frees what is not in the arena, if `create` has set trial->self. */
  void (*release)(amsa_trial *trial);
  /* Optional. Sets the state, which is zero, for a fresh run. */
  int (*start)(amsa_trial *trial, amsa_error *error);
  /* Optional. After `start`: begins from the policies now in `solution`, after checking them. */
  int (*adopt_policy)(amsa_trial *trial, amsa_error *error);
  /* Optional. Rebuilds what follows from the state, after that was overwritten or started. */
  void (*restore)(amsa_trial *trial);
  /* One iteration, or false if it would not stay finite or was interrupted. The caller counts it,
   * and its passes over the model. */
  bool (*iterate)(amsa_trial *trial);
  /* Optional and local. A guess at the first metric of `score`, on all ranks alike. A run tests its
   * goal whenever the guess meets it, and skips dear scores that it rules out. */
  double (*guess)(const amsa_trial *trial);
  /* Fills `solution` and the score, whose metrics are NaN on entry, from the iterate alone. It
   * changes nothing that later iterations read. */
  void (*score)(amsa_trial *trial, amsa_budget *budget, amsa_score *score);
} amsa_method;

/* For a list of methods written as X(name) X(name) ..., each of which is amsa_NAME_method. */
#define AMSA_DECLARE_METHOD(name) extern const amsa_method amsa_##name##_method;
#define AMSA_METHOD_ADDRESS(name) &amsa_##name##_method,

/* One value of system.name: what is solved for, and how an answer is scored. */
typedef struct amsa_system_type {
  const char *name, *summary;
  const amsa_option *options;
  size_t options_size;
  unsigned game_kinds; /* a bit for each amsa_game_kind that it solves; 0 if it needs no game */
  bool episodes;       /* it takes a discount of 1 */
  bool needs_agents;
  bool scores_simulators;
  const amsa_method *const *methods; /* it ends with NULL */
  const void *context;               /* for one that wraps a user's system */

  /* Local and quick. Checks the options against the game and the sampler, and fills the outline.
   * The problem's steps and method are not yet set. */
  int (*describe)(amsa_problem *problem, amsa_error *error);
  /* Optional. Frees what `describe` allocated, also after it failed. */
  void (*release)(amsa_problem *problem);
  /* Optional. Whether a rank holds a block of the model, and not all; by default, without agents.
   */
  bool (*is_in_blocks)(const amsa_problem *problem);

  /* Optional. Checks and scores the policies now in `solution` as they are, and fills the rest. The
   * trial is that of amsa_problem_narrow. */
  int (*evaluate)(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error);
  /* Optional. What relative_gap divides the first metric by: 0 if every policy is an equilibrium,
   * and NaN if the budget ran out. It depends on the problem alone, and may overwrite `solution`
   * but nothing that iterations read. By default it is the first metric at the default start. */
  double (*yardstick)(amsa_trial *trial, amsa_budget *budget);
} amsa_system_type;

/* All but the last are local. */

/* Whether it has a stochastic method, which also runs under that name. */
bool amsa_system_has_msa(const amsa_system_type *system);

/* Given system, options, game and sampling: checks that they fit together and fills the outline.
 * The caller then sets the steps. amsa_problem_release follows always. */
int amsa_problem_describe(amsa_problem *problem, amsa_error *error);
void amsa_problem_release(amsa_problem *problem);

/* For `describe`: fills the outline from two lists that end with NULL. */
void amsa_problem_name(amsa_problem *problem, const char *const *levels,
                       const char *const *metrics);

/* Sets the method of this name, or for NULL the one that `auto` takes, and checks the steps. */
int amsa_problem_choose_method(amsa_problem *problem, const char *name, amsa_error *error);

/* What runs, as a result names it. */
static inline const char *amsa_problem_method(const amsa_problem *problem) {
  return problem->plain ? "msa" : problem->attempt_method->name;
}

/* Whether the game and the system allow the exact sampler. */
bool amsa_problem_has_exact(const amsa_problem *problem);

/* False for a simulator that the system cannot score. */
static inline bool amsa_problem_can_score(const amsa_problem *problem) {
  return !problem->game || problem->game->calls.transition || problem->system->scores_simulators;
}

/* For a trial that only scores, and so needs no agents and no method's memory. */
void amsa_problem_narrow(amsa_problem *problem);

/* The most ranks that one trial can keep busy. */
int64_t amsa_problem_useful_ranks(const amsa_problem *problem);

/* Whether a rank holds a block of the model, and not all of it. */
bool amsa_problem_is_in_blocks(const amsa_problem *problem);

/* About what each of `ranks` ranks allocates for the model and `trials` trials. */
double amsa_problem_bytes(const amsa_problem *problem, int ranks, int64_t trials);

/* Collective. The model of a problem that has a game, for the trials of `comm`: in blocks or as a
 * replica on each rank, whichever suits the sampler. amsa_model_close follows always. */
int amsa_problem_open_model(const amsa_problem *problem, const amsa_comm *comm, amsa_model *model,
                            amsa_error *error);

#endif
