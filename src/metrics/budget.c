#include "metrics/budget.h"

enum { PASSES_BETWEEN_POLLS = 16 };

bool amsa_budget_spend(amsa_budget *budget, const amsa_team *team) {
  if (budget->passes <= 0 || budget->interrupted) return false;
  if (--budget->passes % PASSES_BETWEEN_POLLS == 0 && budget->should_stop)
    budget->interrupted = amsa_team_any(team, budget->should_stop(budget->context));
  return !budget->interrupted;
}
