/* Where a result of format 1 keeps what today's names mean.
 *
 * Its `exploitability` of a mean-field game was weighted by the settled crowd alone, which is
 * today's settled_gap. With a finite horizon that is also the initial_gap and the exploitability.
 */
#include "results/result.h"

#include <string.h>

static bool is_one_of(const char *name, const char *const *names) {
  while (*names && strcmp(name, *names) != 0) names++;
  return *names != NULL;
}

const char *amsa_result_source(const amsa_result *result, const char *path) {
  static const char *const finite_gaps[] = {"exploitability", "initial_gap", "exploitability_low",
                                            "exploitability_high", NULL};
  const char *own = amsa_result_has(result, path) ? path : NULL;
  if (result->header.format > 1) return own;
  if (strcmp(path, "/trials/metrics_iteration") == 0) return "/trials/iteration";
  bool history = strncmp(path, "/history/", 9) == 0, metrics = strncmp(path, "/metrics/", 9) == 0;
  if (!(history || metrics) || !amsa_result_has(result, "/metrics/mean_field_error") ||
      !amsa_result_has(result, "/solution/mean_field"))
    return own;
  const char *name = path + 9;
  bool finite = amsa_result_has(result, "/solution/time");
  if (strcmp(name, "settled_gap") == 0 || (finite && is_one_of(name, finite_gaps)))
    return history ? "/history/exploitability" : "/metrics/exploitability";
  /* A history that goes on must not join two measures in one column. */
  return history && strcmp(name, "exploitability") == 0 ? NULL : own;
}
