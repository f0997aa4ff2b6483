/* A-MSA (Zeng and Doan) for any number of levels. With every right-hand side from before:
 *
 *   theta_i <- project(theta_i - alpha_i f_i)            plain MSA steps along F_i instead
 *   f_i     <- (1 - lambda) f_i + lambda F_i(point, X)   point_i = project(theta_i - beta_i f_i)
 *
 * A-MSA works on the local part of each level, and names no system. */
#ifndef AMSA_SA_SA_H
#define AMSA_SA_SA_H

#include "sa/level.h"

extern const amsa_option amsa_schedule_options[];

bool amsa_schedule_is_given(const amsa_schedule *given);

/* The step of an iteration, where `automatic` stands in for an `initial` that was left out. */
double amsa_schedule_step(const amsa_schedule *given, double automatic, int64_t iteration);

typedef struct amsa_sa amsa_sa;

enum { AMSA_MOST_RIDERS = 65 };

/* Sums that a system's `sample` may leave, to share the reduction that tests for divergence. Their
 * totals are there for `observe` and `project`; then `count` returns to 0. */
typedef struct amsa_riders {
  int count;
  amsa_sum sum[AMSA_MOST_RIDERS + 1];
  double total[AMSA_MOST_RIDERS + 1];
} amsa_riders;

static inline void amsa_riders_clear(amsa_riders *riders, int count) {
  riders->count = count;
  memset(riders->sum, 0, (size_t)count * sizeof *riders->sum);
}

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
  amsa_riders *riders;   /* optional, and the system's */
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
