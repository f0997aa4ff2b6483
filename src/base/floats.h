/* The library computes in the default floating-point environment, whatever its caller's is: another
 * rounding mode would change the bits, and a trap would end the process at the first NaN. */
#ifndef AMSA_BASE_FLOATS_H
#define AMSA_BASE_FLOATS_H

#include <fenv.h>

static inline fenv_t amsa_floats_reset(void) {
  fenv_t caller;
  fegetenv(&caller);
  fesetenv(FE_DFL_ENV);
  return caller;
}

static inline void amsa_floats_restore(const fenv_t *caller) { fesetenv(caller); }

/* The first statement of every public function that computes. When the function returns, the caller
 * has its modes and its exception flags back. */
#define AMSA_DEFAULT_FLOATS \
  __attribute__((cleanup(amsa_floats_restore), unused)) fenv_t callers_floats = amsa_floats_reset()

#endif
