/* What a system or a method builds for one trial, and what it builds it from. */
#ifndef AMSA_SYSTEMS_SYSTEM_H
#define AMSA_SYSTEMS_SYSTEM_H

#include "engine/engine.h"
#include "metrics/budget.h"
#include "samplers/sampler.h"

enum { AMSA_MAX_LEVELS = 256, AMSA_MAX_METRICS = 17, AMSA_NAME_SIZE = 48 };

typedef enum {
  AMSA_AUTO,
  AMSA_AMSA,
  AMSA_MSA,
  AMSA_OMD,
  AMSA_FICTITIOUS_PLAY,
  AMSA_NEWTON
} amsa_method;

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
  const struct amsa_system_kind *system;
  void *options;                  /* system->options_size bytes, parsed */
  const amsa_game_instance *game; /* NULL for a system that needs none */
  amsa_outline outline;
  amsa_method method;
  amsa_sampling sampling;               /* its trial is ignored */
  amsa_schedule steps[AMSA_MAX_LEVELS]; /* by level */
  amsa_schedule estimate;
} amsa_problem;

/* What scoring an iterate gives. */
typedef struct amsa_score {
  int64_t iteration;               /* of the iterate that was scored */
  double metric[AMSA_MAX_METRICS]; /* NaN where not computed */
  const char *missing;             /* then why, as a clause for the user; else NULL */
  bool estimated;  /* the solution holds the learner's estimates, not what its policy induces */
  double coverage; /* the share of the legal rows that the last iteration sampled, or NaN */
  double rounding; /* how far rounding alone may have moved the first metric */
  /* The first metric does not yet tell whether the method is done: it may still be changing the
   * values of unreachable states, say. A run without a tolerance then goes on. */
  bool provisional;
  const char *diagnosis; /* why the iterate is no solution, as a clause for the user; or NULL */
} amsa_score;

typedef struct amsa_trial amsa_trial;

/* What a system does besides its operators. All are collective. */
typedef struct amsa_trial_calls {
  /* Sets theta, the Markov chain and all else in `state` for a fresh run. */
  int (*start)(amsa_trial *trial, amsa_error *error);
  /* Optional. After `start`: begins from the policies now in `solution`, after checking them. */
  int (*adopt_policy)(amsa_trial *trial, amsa_error *error);
  /* Optional. Rebuilds what follows from `state`, after that was overwritten or started. */
  void (*restore)(amsa_trial *trial);
  /* Fills `solution` and the score, whose metrics are NaN on entry, from the iterate alone. It
   * changes nothing that later iterations read. */
  void (*score)(amsa_trial *trial, amsa_budget *budget, amsa_score *score);
  /* Optional. Checks and scores the policies now in `solution` as they are, and fills the rest. */
  int (*evaluate)(amsa_trial *trial, amsa_budget *budget, amsa_score *score, amsa_error *error);
  /* Optional. What relative_gap divides the first metric by: 0 if every policy is an equilibrium,
   * and NaN if the budget ran out. It depends on the problem alone, and may overwrite `solution`
   * but nothing that iterations read. By default it is the first metric at the default start. */
  double (*yardstick)(amsa_trial *trial, amsa_budget *budget);
  /* Only for a method that is not the engine's: one iteration, or false if it would not stay
   * finite. It sets its levels' `step`; the caller counts the iteration and the passes over the
   * model. */
  bool (*iterate)(amsa_trial *trial);
} amsa_trial_calls;

struct amsa_trial {
  /* Set before `open`. The engine has its levels, with `given`, but not their memory. */
  const amsa_problem *problem;
  amsa_sampling sampling;
  const amsa_team *team; /* all ranks that work on this trial */
  amsa_model *model;     /* shared with the team's other trials; NULL without a game */
  amsa_arena arena;
  amsa_engine engine;
  double yardstick;     /* NaN until the first scoring has taken it */
  bool lacks_yardstick; /* that was tried in vain */

  /* Optional, as in amsa_budget. A method whose iteration is as long as a scoring asks it, and may
   * then give that iteration up, with the state as it was but not the solution. */
  bool (*should_stop)(void *context);
  void *stop_context;
  bool interrupted;

  /* Set by `open`, with the engine's operators, system and levels. */
  const amsa_trial_calls *calls;
  void *self;
  const char *method;   /* what runs, if it is not the engine */
  amsa_arrays state;    /* all that a resume needs besides the levels' theta and f */
  amsa_arrays solution; /* for /solution */
  amsa_arrays tracked;  /* small replicated arrays that `score` fills, kept in /history */
  amsa_error fault;     /* a bad value from a user's callback, as in amsa_model */
};

typedef struct amsa_system_kind {
  const char *name, *summary;
  const amsa_option *options;
  size_t options_size;
  unsigned game_kinds; /* a bit for each amsa_game_kind that it solves; 0 if it needs no game */
  unsigned samplers;   /* a bit for each amsa_sampler_kind that it runs on */
  const void *context; /* for a kind that wraps a user's system */

  /* Local and quick. Checks the options against the game and the sampler, and fills the outline.
   * The problem's steps are not yet set. */
  int (*describe)(amsa_problem *problem, amsa_error *error);
  /* Optional. Frees what `describe` allocated, also after it failed. */
  void (*release)(amsa_problem *problem);
  /* Optional. The iterations that a run may take if stop.iterations is not given; else 10,000. */
  int64_t (*iterations)(const amsa_problem *problem);
  /* About what one trial allocates on each of `ranks` ranks, its sampler included. */
  double (*bytes)(const amsa_problem *problem, int ranks);
  /* Allocates a trial from its arena. Local but for amsa_sampler_open, which must be reached on all
   * ranks or on none. */
  int (*open)(amsa_trial *trial, amsa_error *error);
} amsa_system_kind;

#endif
