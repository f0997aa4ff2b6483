/* A game's continuous choice: its axis, its bounds and rewards, and the lotteries that take agents
 * to the two levels around what they chose. A *row* is the states that differ in their level alone.
 * The model holds all states, so a node is a state and everything here is local. */
#ifndef AMSA_MODEL_CHOICE_H
#define AMSA_MODEL_CHOICE_H

#include "model/model.h"

typedef struct amsa_choices {
  amsa_model *model;
  int64_t states, levels;
  double *level;
  double *steepness; /* [j] = 1 / (level[j + 1] - level[j]) */
  int32_t *bucket;   /* the interval in which each of `buckets` equal parts of the axis begins */
  double buckets, buckets_per_unit;

  /* Set by amsa_choices_face. */
  amsa_field field;
  double *low, *high;

  int64_t *every_state; /* 0, 1, 2, ... */
  double *ones, *chosen;
  double *pairs; /* [state][2]: the mass that stays at a level, and that goes on to the next */
} amsa_choices;

/* Of each state's agents, `share` go to the state after `below`, and the others to that. */
typedef struct amsa_lottery {
  int32_t *below;
  double *share;
} amsa_lottery;

/* These two leave a failure in the arena. */
void amsa_choices_open(amsa_choices *self, amsa_model *model, amsa_arena *arena);
amsa_lottery amsa_lottery_take(const amsa_model *model, int64_t layers, amsa_arena *arena);

/* Sets the crowd of the calls below, and finds the bounds in it. The aggregates must stay. */
void amsa_choices_face(amsa_choices *self, int64_t time, const double *aggregates);

/* Rewards of choices within the bounds: finite, or -infinity. */
void amsa_choices_pay(const amsa_choices *self, int64_t count, const int64_t *state,
                      const double *choice, double *reward);

/* An interval at or a little below a point of the axis. */
AMSA_INLINE int32_t amsa_choices_near(const amsa_choices *self, double point) {
  return self->bucket[(int64_t)((point - self->level[0]) * self->buckets_per_unit)];
}

/* The j of the interval [level[j], level[j + 1]) with a point of the axis; the last is closed. */
AMSA_INLINE int32_t amsa_choices_interval(const amsa_choices *self, double point) {
  int64_t at = (int64_t)((point - self->level[0]) * self->buckets_per_unit);
  int32_t low = self->bucket[at], high = self->bucket[at + 1];
  while (high - low > 1) {
    int32_t middle = (low + high) / 2;
    if (point < self->level[middle])
      high = middle - 1;
    else
      low = middle;
  }
  return low + ((high > low) & (point >= self->level[high]));
}

void amsa_choices_split(const amsa_choices *self, const double *choice, amsa_lottery lottery);

/* Sets the transitions that follow a choice at this time. */
void amsa_choices_freeze(const amsa_choices *self, int64_t time);

/* ahead(s) = discount sum_s' P(s'|s) value(s'): what it is worth to have chosen a state's level. */
void amsa_choices_look_ahead(const amsa_choices *self, const double *value, double *ahead);

/* The mean of `ahead` under a state's lottery. */
AMSA_INLINE double amsa_lottery_mean(amsa_lottery lottery, int64_t state, const double *ahead) {
  const double *pair = ahead + lottery.below[state];
  return (1 - lottery.share[state]) * pair[0] + lottery.share[state] * pair[1];
}

/* One step of the crowd; `next` may be `density`. Unless it is NULL, moved[s] more of the mass goes
 * to the upper of a state's two levels. */
void amsa_choices_push(const amsa_choices *self, amsa_lottery lottery, const double *density,
                       const double *moved, double *next);

/* Tests on a sample what the game has promised and declared, in the crowd at the start and in
 * another. What it finds goes to model->fault. */
int amsa_choice_test(amsa_model *model, const double *aggregates, amsa_error *error);

#endif
