/* A-MSA (Zeng and Doan) for any number of levels. With every right-hand side from before:
 *
 *   theta_i <- project(theta_i - alpha_i f_i)            plain MSA steps along F_i instead
 *   f_i     <- (1 - lambda) f_i + lambda F_i(point, X)   point_i = project(theta_i - beta_i f_i)
 *
 * A-MSA works on the local part of each level, and names no system. */
#ifndef AMSA_SA_SA_H
#define AMSA_SA_SA_H

#include "base/arena.h"
#include "parallel/array.h"

/* step(t) = initial / (1 + t/delay)^power. NaN marks what the user left out. */
typedef struct amsa_schedule {
  double initial, delay, power, lookahead;
} amsa_schedule;

extern const amsa_option amsa_schedule_options[];

bool amsa_schedule_is_given(const amsa_schedule *given);

/* The step of an iteration, where `automatic` stands in for an `initial` that was left out. */
double amsa_schedule_step(const amsa_schedule *given, double automatic, int64_t iteration);

enum { AMSA_LEVEL_PARTS = 2 };

typedef struct amsa_entries {
  int64_t *entry;
  int64_t count;
} amsa_entries;

/* Where a level's samples are not zero; see amsa_level_list_entries. */
typedef struct amsa_support {
  amsa_entries now, before;
  bool clean;          /* `sample` is zero elsewhere. Whoever borrows it clears this */
  int64_t whole_steps; /* how many of the last iterations are known to have had lambda = 1 */
} amsa_support;

typedef struct amsa_level {
  int64_t size; /* local entries */
  double *theta, *f;
  double *sample;      /* F */
  const double *point; /* where F is sampled: theta, or `ahead` */
  double *ahead;       /* a system may overwrite it once it has read the point */
  amsa_support support;
  bool overwritten; /* the system writes all of `sample`, which then need not be cleared */
  bool keeps_ahead; /* the level is projected, and the system leaves `ahead` alone */
  amsa_schedule given;
  double step, lookahead; /* alpha and beta of the coming iteration */

  /* theta as named arrays, the first with the level's name; those of f lie at the same offsets. */
  int parts;
  amsa_array part[AMSA_LEVEL_PARTS];
} amsa_level;

typedef struct amsa_sa amsa_sa;

/* What A-MSA asks of a system. All are collective. */
typedef struct amsa_operators {
  /* Writes every level's `sample` at its `point`, and moves the Markov chain. `sample` is zero on
   * entry. Returns the number of samples that this took, over all ranks. */
  double (*sample)(void *system, amsa_sa *sa);
  /* Optional. Projects x, which is a level's theta or look-ahead point, in place. */
  void (*project)(void *system, int level, double *x);
  /* Sets every level's step and lookahead, and lambda, for engine->iteration, from state that is
   * saved. A-MSA then overrides what the user gave. */
  void (*default_steps)(void *system, amsa_sa *sa);
  /* Optional. Sees each finished iteration, to adapt the default steps; `sample` still holds F. */
  void (*observe)(void *system, amsa_sa *sa);
} amsa_operators;

struct amsa_sa {
  const amsa_operators *operators;
  void *system;
  const amsa_comm *comm; /* the ranks that hold different parts of the levels */
  bool plain;            /* MSA */
  int levels;
  amsa_level *level;
  amsa_schedule estimate;
  double lambda;
  int64_t iteration; /* how many are done */
  double samples;    /* that the last one took */
};

/* Allocates a level, all zeros. A failure is left in the arena. */
void amsa_level_allocate(amsa_level *level, amsa_arena *arena, int64_t size);

/* For a level with no projection whose `ahead` is left alone: a promise that each sample appends
 * its entries that are not zero, at most `most` and each once, to support.now. */
void amsa_level_list_entries(amsa_level *level, amsa_arena *arena, int64_t most);

/* Collective. Sets the steps and the points of the coming iteration. Call it after theta, f or the
 * iteration were set from outside; amsa_sa_iterate keeps them current. */
void amsa_sa_prepare(amsa_sa *sa);

/* Collective. Returns false, with theta and f as they were, if they would not stay finite. */
bool amsa_sa_iterate(amsa_sa *sa);

/* (1 + t/delay)^-power */
double amsa_decay(int64_t iteration, double delay, double power);

#endif
