#include "base/isa.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

amsa_isa_kind amsa_chosen_isa = AMSA_ISA_PORTABLE;

#if defined(__x86_64__)
/* A fact about the process, set once when the library is loaded. */
__attribute__((constructor)) static void choose(void) {
  const char *cap = getenv("AMSA_ISA");
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || (cap && strcmp(cap, "portable") == 0)) return;
  bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
              __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  amsa_chosen_isa = wide && !(cap && strcmp(cap, "avx2") == 0) ? AMSA_ISA_AVX512 : AMSA_ISA_AVX2;
}

enum { FLUSH_BITS = 0x8040 }; /* flush-to-zero and denormals-are-zero */
static unsigned long float_mode(void) { return __builtin_ia32_stmxcsr(); }
void amsa_restore_subnormals(const unsigned long *mode) { __builtin_ia32_ldmxcsr((unsigned)*mode); }
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 };
static unsigned long float_mode(void) {
  unsigned long mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void amsa_restore_subnormals(const unsigned long *mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(*mode));
}
#else
enum { FLUSH_BITS = 0 };
static unsigned long float_mode(void) { return 0; }
void amsa_restore_subnormals(const unsigned long *mode) { (void)mode; }
#endif

unsigned long amsa_flush_subnormals(void) {
  unsigned long mode = float_mode();
  amsa_restore_subnormals(&(unsigned long){mode | FLUSH_BITS});
  return mode;
}
