#include "sa/sa.h"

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

void amsa_level_list_entries(amsa_level *level, amsa_arena *arena, int64_t most) {
  level->support.now.entry = AMSA_NEW(arena, int64_t, most);
  level->support.before.entry = AMSA_NEW(arena, int64_t, most);
}

double amsa_decay(int64_t iteration, double delay, double power) {
  return power == 0 ? 1 : amsa_pow(delay / (delay + (double)iteration), power);
}

/* Levels mostly share their delay and power, and a power is dear beside a small iteration. */
typedef struct {
  double delay, power, value;
} last_decay;

AMSA_INLINE double scheduled(const amsa_schedule *given, double automatic, int64_t iteration,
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

AMSA_VECTORISED(static, set_steps_and_points, (amsa_sa * sa), (sa)) {
  const amsa_operators *operators = sa->operators;
  operators->default_steps(sa->system, sa);
  last_decay last = {0};
  sa->lambda = scheduled(&sa->estimate, sa->lambda, sa->iteration, &last);
  for (int i = 0; i < sa->levels; i++) {
    amsa_level *level = &sa->level[i];
    level->step = scheduled(&level->given, level->step, sa->iteration, &last);
    if (!isnan(level->given.lookahead))
      level->lookahead = level->given.lookahead;
    else if (!isnan(level->given.initial))
      level->lookahead = 0;
    bool looks = level->lookahead != 0;
    if (looks) amsa_level_look_ahead(level);
    if (looks && operators->project) operators->project(sa->system, i, level->ahead);
    level->point = looks ? level->ahead : level->theta;
  }
}

void amsa_sa_prepare(amsa_sa *sa) {
  for (amsa_level *level = sa->level; level < sa->level + sa->levels; level++) {
    level->support.clean = false;
    level->support.whole_steps = 0;
  }
  set_steps_and_points(sa);
}

AMSA_INLINE void project_theta(const amsa_sa *sa, int i) {
  const amsa_level *level = &sa->level[i];
  if (amsa_level_arrives_ahead(level, sa->plain))
    memcpy(level->theta, level->ahead, (size_t)level->size * sizeof(double));
  else
    sa->operators->project(sa->system, i, level->theta);
}

static bool any_has_trouble(const amsa_sa *sa, bool mine) {
  amsa_riders *riders = sa->riders;
  if (!riders || !riders->count) return amsa_comm_any(sa->comm, mine);
  riders->sum[riders->count] = (amsa_sum){0};
  amsa_sum_add(&riders->sum[riders->count], mine);
  amsa_comm_sum(sa->comm, riders->count + 1, riders->sum, riders->total);
  bool any = riders->total[riders->count] > 0;
  if (any) riders->count = 0;
  return any;
}

AMSA_VECTORISED(static, iterate, (amsa_sa * sa, bool *finite), (sa, finite)) {
  const amsa_operators *operators = sa->operators;
  amsa_level *level = sa->level;
  int levels = sa->levels;
  for (int i = 0; i < levels; i++) amsa_level_clear_sample(&level[i]);
  double samples = operators->sample(sa->system, sa);
  bool trouble = false;
  for (int i = 0; i < levels; i++) trouble |= amsa_level_diverges(&level[i], sa->lambda);
  *finite = !any_has_trouble(sa, trouble);
  if (!*finite) return;

  for (int i = 0; i < levels; i++) amsa_level_update(&level[i], sa->lambda, sa->plain);
  for (int i = 0; operators->project && i < levels; i++) project_theta(sa, i);
  sa->samples = samples;
  sa->iteration++;
  if (operators->observe) operators->observe(sa->system, sa);
}

bool amsa_sa_iterate(amsa_sa *sa) {
  bool finite = false;
  iterate(sa, &finite);
  (finite ? set_steps_and_points : amsa_sa_prepare)(sa);
  if (sa->riders) sa->riders->count = 0;
  return finite;
}
