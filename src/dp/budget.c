#include "dp/budget.h"

#include <math.h>

enum { PASSES_BETWEEN_POLLS = 16 };

static int64_t passes_within(const amsa_game_info *info, double least) {
  double entries = info ? amsa_game_rows(info) * info->mean_successors : 1;
  /* Transitions that see the crowd are asked for again in every pass. */
  if (info && info->transition_sees) entries *= 10;
  return (int64_t)fmin(fmax(5e10 / (entries + 5e3), least), 1e6) + (info ? 4 * info->horizon : 0);
}

int64_t amsa_budget_default(const amsa_game_info *info) { return passes_within(info, 2e4); }

int64_t amsa_budget_brief(const amsa_game_info *info) { return passes_within(info, 200); }

bool amsa_budget_spend(amsa_budget *budget, const amsa_comm *comm) {
  if (budget->passes <= 0 || budget->interrupted) return false;
  if (--budget->passes % PASSES_BETWEEN_POLLS == 0 && budget->should_stop)
    budget->interrupted = amsa_comm_any(comm, budget->should_stop(budget->context));
  return !budget->interrupted;
}
