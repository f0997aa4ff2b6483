/* A tile's lanes as vectors of four. Left to itself, a compiler keeps a sum over lanes in memory and
 * may vectorise the wrong loop; an array of quads under AMSA_EACH_QUAD stays in registers. */
#ifndef AMSA_PARALLEL_QUAD_H
#define AMSA_PARALLEL_QUAD_H

#include "parallel/space.h"

enum { AMSA_QUADS = AMSA_LANES / 4 };

typedef double amsa_quad __attribute__((vector_size(32), aligned(8), may_alias));

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name */
#define AMSA_EACH_QUAD(k) _Pragma("GCC unroll 8") for (int k = 0; k < AMSA_QUADS; k++)

AMSA_INLINE amsa_quad *amsa_quads(double *lanes) { return (amsa_quad *)lanes; }
AMSA_INLINE const amsa_quad *amsa_read_quads(const double *lanes) { return (const amsa_quad *)lanes; }

AMSA_INLINE void amsa_quads_clear(amsa_quad *sum) { AMSA_EACH_QUAD(k) sum[k] = (amsa_quad){0}; }

/* sum += x y */
AMSA_INLINE void amsa_quads_add(amsa_quad *sum, const double *x, const double *y) {
  AMSA_EACH_QUAD(k) sum[k] += amsa_read_quads(x)[k] * amsa_read_quads(y)[k];
}

AMSA_INLINE void amsa_quads_store(const amsa_quad *sum, double *lanes) {
  AMSA_EACH_QUAD(k) amsa_quads(lanes)[k] = sum[k];
}

#endif
