#include "engine/engine.h"

#include <math.h>
#include <string.h>

/* Larger entries count as divergence, so that the squares of a saved state are finite too. */
static const double largest_entry = 1e150;

const amsa_option amsa_schedule_options[] = {
    {"initial", AMSA_REAL, offsetof(amsa_schedule, initial), NULL, "[0,inf)",
     "The first step; giving it turns adaptation off for the level"},
    {"delay", AMSA_REAL, offsetof(amsa_schedule, delay), NULL, "(0,inf)",
     "step(t) = initial / (1 + t/delay)^power; 1000 if left out"},
    {"power", AMSA_REAL, offsetof(amsa_schedule, power), NULL, "[0,inf)", "0 if left out"},
    {"lookahead", AMSA_REAL, offsetof(amsa_schedule, lookahead), NULL, "[0,inf)",
     "Samples are taken at theta - lookahead f; 0 if left out beside `initial`"},
    {0}};

void amsa_level_allocate(amsa_level *level, amsa_arena *arena, int64_t size) {
  level->size = size;
  level->point = level->theta = AMSA_NEW(arena, double, size);
  level->f = AMSA_NEW(arena, double, size);
  level->sample = AMSA_NEW(arena, double, size);
  level->ahead = AMSA_NEW(arena, double, size);
}

double amsa_decay(int64_t iteration, double delay, double power) {
  return power == 0 ? 1 : amsa_pow(delay / (delay + (double)iteration), power);
}

/* Levels mostly share their delay and power, and a power is dear beside a small iteration. */
typedef struct {
  double delay, power, value;
} last_decay;

static double scheduled(const amsa_schedule *given, double automatic, int64_t iteration,
                        last_decay *last) {
  double step = isnan(given->initial) ? automatic : given->initial;
  if (isnan(given->power)) return step;
  double delay = isnan(given->delay) ? 1000 : given->delay;
  if (delay != last->delay || given->power != last->power)
    *last = (last_decay){delay, given->power, amsa_decay(iteration, delay, given->power)};
  return step * last->value;
}

double amsa_schedule_step(const amsa_schedule *given, double automatic, int64_t iteration) {
  return scheduled(given, automatic, iteration, &(last_decay){0});
}

bool amsa_schedule_is_given(const amsa_schedule *given) {
  return !isnan(given->initial) || !isnan(given->delay) || !isnan(given->power) ||
         !isnan(given->lookahead);
}

AMSA_VECTORISED(static, look_ahead, (const amsa_level *level), (level)) {
  const double *restrict theta = level->theta, *restrict f = level->f;
  double *restrict ahead = level->ahead, beta = level->lookahead;
  for (int64_t i = 0, size = level->size; i < size; i++) ahead[i] = theta[i] - beta * f[i];
}

void amsa_engine_prepare(amsa_engine *engine) {
  const amsa_operators *operators = engine->operators;
  operators->default_steps(engine->system, engine);
  last_decay last = {0};
  engine->lambda = scheduled(&engine->estimate, engine->lambda, engine->iteration, &last);
  for (int i = 0; i < engine->levels; i++) {
    amsa_level *level = &engine->level[i];
    level->step = scheduled(&level->given, level->step, engine->iteration, &last);
    if (!isnan(level->given.lookahead))
      level->lookahead = level->given.lookahead;
    else if (!isnan(level->given.initial))
      level->lookahead = 0;
    level->point = level->lookahead == 0 ? level->theta : level->ahead;
    if (level->lookahead == 0) continue;
    look_ahead(level);
    if (operators->project) operators->project(engine->system, i, level->ahead);
  }
}

AMSA_VECTORISED(static, clear_samples, (const amsa_engine *engine), (engine)) {
  for (const amsa_level *level = engine->level; level < engine->level + engine->levels; level++) {
    if (level->size == 1)
      level->sample[0] = 0;
    else
      memset(level->sample, 0, (size_t)level->size * sizeof(double));
  }
}

/* A bound on the new theta, f and look-ahead point, which needs no room to hold them. */
AMSA_VECTORISED(static, find_trouble, (const amsa_engine *engine, bool *trouble),
                (engine, trouble)) {
  int64_t found = 0;
  for (const amsa_level *level = engine->level; level < engine->level + engine->levels; level++) {
    const double *restrict theta = level->theta, *restrict f = level->f,
                           *restrict sample = level->sample;
    double reach = level->step + (1 + level->lookahead) * (1 + engine->lambda);
    for (int64_t i = 0, size = level->size; i < size; i++)
      found |= !(fabs(theta[i]) + reach * (fabs(f[i]) + fabs(sample[i])) <= largest_entry);
  }
  *trouble = found;
}

AMSA_VECTORISED(static, update, (const amsa_engine *engine), (engine)) {
  double lambda = engine->lambda, keep = 1 - lambda;
  bool plain = engine->plain;
  for (const amsa_level *level = engine->level; level < engine->level + engine->levels; level++) {
    double *restrict theta = level->theta, *restrict f = level->f, alpha = level->step;
    const double *restrict sample = level->sample;
    for (int64_t i = 0, size = level->size; i < size; i++) {
      theta[i] -= alpha * (plain ? sample[i] : f[i]);
      f[i] = keep * f[i] + lambda * sample[i];
    }
  }
}

bool amsa_engine_iterate(amsa_engine *engine) {
  const amsa_operators *operators = engine->operators;
  clear_samples(engine);
  double samples = operators->sample(engine->system, engine);
  bool trouble = false;
  find_trouble(engine, &trouble);
  if (amsa_team_any(engine->team, trouble)) {
    amsa_engine_prepare(engine);
    return false;
  }

  update(engine);
  for (int i = 0; operators->project && i < engine->levels; i++)
    operators->project(engine->system, i, engine->level[i].theta);
  engine->samples += samples;
  engine->iteration++;
  if (operators->observe) operators->observe(engine->system, engine);
  amsa_engine_prepare(engine);
  return true;
}
