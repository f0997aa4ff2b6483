/* Choosing the instruction set at run time. Every choice gives the same bits. */
#ifndef AMSA_BASE_ISA_H
#define AMSA_BASE_ISA_H

typedef enum { AMSA_ISA_PORTABLE = 1, AMSA_ISA_AVX2, AMSA_ISA_AVX512 } amsa_isa_kind;

/* The widest that the processor has, capped by AMSA_ISA=portable or avx2 in the environment. */
extern amsa_isa_kind amsa_chosen_isa __attribute__((visibility("hidden")));

/* Subnormal numbers cost a hundred times the usual, and decaying entries reach them. The first
 * call makes them zero and returns the mode to restore. */
unsigned long amsa_flush_subnormals(void);
void amsa_restore_subnormals(const unsigned long *mode);

/* Does both: the second when the enclosing block is left. */
#define AMSA_WITHOUT_SUBNORMALS                                                          \
  __attribute__((cleanup(amsa_restore_subnormals), unused)) unsigned long callers_mode = \
      amsa_flush_subnormals()

#define AMSA_INLINE static inline __attribute__((always_inline))

/* AMSA_VECTORISED(static, scale, (int n, double *x), (n, x)) { ... } defines a void function whose
 * body is compiled once for each instruction set. What the body calls must be AMSA_INLINE to
 * share that. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists */
#if defined(__x86_64__)
#define AMSA_FOR_AVX2 __attribute__((target("avx2")))
#define AMSA_FOR_AVX512 __attribute__((target("avx512f,avx512dq,avx512vl,avx512bw")))
#endif
/* The sanitizers find the same faults in one copy as in three. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
#define AMSA_VECTORISED(linkage, name, parameters, arguments)                                 \
  AMSA_INLINE void name##_body parameters;                                                    \
  AMSA_FOR_AVX2 static void name##_avx2 parameters { name##_body arguments; }                 \
  AMSA_FOR_AVX512 static void name##_avx512 parameters { name##_body arguments; }             \
  __attribute__((noinline)) static void name##_portable parameters { name##_body arguments; } \
  linkage void name parameters {                                                              \
    if (amsa_chosen_isa == AMSA_ISA_AVX512)                                                   \
      name##_avx512 arguments;                                                                \
    else if (amsa_chosen_isa == AMSA_ISA_AVX2)                                                \
      name##_avx2 arguments;                                                                  \
    else                                                                                      \
      name##_portable arguments;                                                              \
  }                                                                                           \
  AMSA_INLINE void name##_body parameters
#else
#define AMSA_VECTORISED(linkage, name, parameters, arguments) linkage void name parameters
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
