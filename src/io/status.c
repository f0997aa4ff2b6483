#include <amsa/amsa.h>

const char *amsa_status_name(amsa_status status) {
  static const char *const names[] = {"converged", "finished", "unconverged",
                                      "diverged",  "stopped",  "running"};
  return (unsigned)status <= AMSA_RUNNING ? names[status] : "unknown";
}

int amsa_status_code(amsa_status status) {
  if (status == AMSA_CONVERGED || status == AMSA_FINISHED) return 0;
  return status == AMSA_UNCONVERGED || status == AMSA_DIVERGED ? 3 : 75;
}
