/* What a user's system says of itself, and the checks on that. */
#include "systems/custom/custom.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_ENTRIES = 100000000, MOST_AGENT_BYTES = 1 << 24, MOST_BATCH = 1 << 20 };

amsa_system_type amsa_custom_kind(const amsa_system *calls) {
  static const amsa_option none[] = {{0}};
  return (amsa_system_type)AMSA_CUSTOM_KIND(
      calls, calls->name ? calls->name : "custom", calls->summary ? calls->summary : "",
      calls->options ? calls->options : none, calls->data_size);
}

amsa_level_info amsa_custom_level(const amsa_problem *problem, int level) {
  const amsa_system *calls = problem->system->context;
  int levels = amsa_custom_info(problem)->levels;
  /* From 1/32 to 1/8: a quarter of the default lambda is the most that does not ring. */
  double slowness = levels > 1 ? (double)(levels - 1 - level) / (levels - 1) : 0;
  amsa_level_info info = {.size = 1, .step = {amsa_pow(0.25, slowness) / 8, 1000, 1}};
  snprintf(info.name, sizeof info.name, "level%d", level + 1);
  if (calls->level) calls->level(problem->options, level, &info);
  return info;
}

/* Names become keys of the settings and paths in the result. */
static int add_name(char (*names)[AMSA_NAME_SIZE], int index, const char *what, const char *name,
                    const char *const *reserved, amsa_error *error) {
  const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  size_t length = strnlen(name, AMSA_NAME_SIZE);
  if (length == 0 || length == AMSA_NAME_SIZE || strspn(name, letters) != length)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the %s name \"%.*s\" must be 1 to %d letters, digits and underscores", what,
                     (int)length, name, AMSA_NAME_SIZE - 1);
  for (; *reserved; reserved++)
    if (strcmp(name, *reserved) == 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "no %s may be named \"%s\"", what, name);
  for (int i = 0; i < index; i++)
    if (strcmp(name, names[i]) == 0)
      return amsa_fail(error, AMSA_BAD_INPUT, "two %ss are named \"%s\"", what, name);
  memcpy(names[index], name, length + 1);
  return AMSA_OK;
}

static int check_step(const char *name, amsa_step_rule rule, double most, amsa_error *error) {
  if (rule.initial >= 0 && rule.initial <= most && rule.delay > 0 && rule.power >= 0 &&
      isfinite(rule.initial + rule.delay + rule.power))
    return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "the default step of %s is {%g, %g, %g}; it needs a finite initial in [0,%g], "
                   "a positive delay and a power that is not negative",
                   name, rule.initial, rule.delay, rule.power, most);
}

static int check_range(const char *what, double value, double least, double most,
                       amsa_error *error) {
  if (value >= least && value <= most) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s is %.15g; amsa takes from %.15g to %.15g", what,
                   value, least, most);
}

static int outline_levels(amsa_problem *problem, amsa_error *error) {
  static const char *const reserved[] = {"estimate", "trial", "point", NULL};
  amsa_outline *outline = &problem->outline;
  double entries = 0;
  for (int i = 0; i < outline->levels; i++) {
    amsa_level_info level = amsa_custom_level(problem, i);
    AMSA_TRY(add_name(outline->level, i, "level", level.name, reserved, error));
    AMSA_TRY(check_step(level.name, level.step, INFINITY, error));
    if (check_range("its size", (double)level.size, 1, MOST_ENTRIES, error) ||
        check_range("its lookahead", level.lookahead, 0, 1e300, error))
      return amsa_error_place(error, "level %s", level.name);
    entries += (double)level.size;
  }
  return check_range("the size of all levels together", entries, 1, MOST_ENTRIES, error);
}

static int outline_metrics(amsa_problem *problem, amsa_error *error) {
  static const char *const reserved[] = {"iteration", "seconds", "samples", "step",  "theta",
                                         "f",         "status",  "trial",   "point", "relative_gap",
                                         NULL};
  const amsa_system *calls = problem->system->context;
  const char *const *names = amsa_custom_info(problem)->metrics;
  amsa_outline *outline = &problem->outline;
  for (outline->metrics = 0; names && names[outline->metrics]; outline->metrics++) {
    int index = outline->metrics;
    if (index == AMSA_MAX_METRICS - 1) /* relative_gap is the last */
      return amsa_fail(error, AMSA_BAD_INPUT, "it names more than %d metrics", index);
    AMSA_TRY(add_name(outline->metric, index, "metric", names[index], reserved, error));
  }
  if (!calls->metrics == !outline->metrics) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT,
                   "metrics need both their names in `setup` and the `metrics` callback");
}

static int describe(amsa_problem *problem, amsa_error *error) {
  const amsa_system *calls = problem->system->context;
  if (!calls->setup || !calls->sample)
    return amsa_fail(error, AMSA_BAD_INPUT, "its descriptor needs `%s`",
                     calls->setup ? "sample" : "setup");
  amsa_system_info *info = amsa_custom_info(problem);
  *info = (amsa_system_info){.batch = 64, .estimate = {0.5, 1000, 1}};
  error->message[0] = 0;
  int code = calls->setup(problem->options, info, error);
  if (code)
    return amsa_fail(error, code == AMSA_FAILED ? code : AMSA_BAD_INPUT, "%s",
                     error->message[0] ? error->message : "its `setup` failed");
  AMSA_TRY(check_range("the number of levels", info->levels, 1, AMSA_MAX_LEVELS, error));
  AMSA_TRY(check_range("agent_size", (double)info->agent_size, 0, MOST_AGENT_BYTES, error));
  AMSA_TRY(check_range("batch", info->batch, 1, MOST_BATCH, error));
  AMSA_TRY(check_step("estimate", info->estimate, 1, error));
  /* The limit of amsa_sum. */
  AMSA_TRY(check_range("sampler.agents", (double)problem->sampling.agents, 1, 0x1p31 * info->batch,
                       error));
  problem->outline.levels = info->levels;
  AMSA_TRY(outline_levels(problem, error));
  return outline_metrics(problem, error);
}

int amsa_custom_describe(amsa_problem *problem, amsa_error *error) {
  if (!describe(problem, error)) return AMSA_OK;
  return amsa_error_place(error, "system %s", problem->system->name);
}

void amsa_custom_release(amsa_problem *problem) {
  const amsa_system *calls = problem->system->context;
  if (calls->release && problem->options) calls->release(problem->options);
}
