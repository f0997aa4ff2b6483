/* Arithmetic on the AMSA_LANES adjacent numbers of a tile (parallel/space.h).
 *
 * Left to itself, a compiler keeps a sum over lanes in memory, may vectorise the wrong loop, and
 * clears lanes with a slow string instruction. An array of quads stays in registers. */
#ifndef AMSA_BASE_LANES_H
#define AMSA_BASE_LANES_H

#include "base/isa.h"

#include <stdint.h>
#include <string.h>

enum { AMSA_LANES = 32, AMSA_QUADS = AMSA_LANES / 4 };

typedef double amsa_quad __attribute__((vector_size(32), aligned(8), may_alias));

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name */
#define AMSA_EACH_QUAD(k) _Pragma("GCC unroll 8") for (int k = 0; k < AMSA_QUADS; k++)

AMSA_INLINE amsa_quad *amsa_quads(double *lanes) { return (amsa_quad *)lanes; }
AMSA_INLINE const amsa_quad *amsa_read_quads(const double *lanes) {
  return (const amsa_quad *)lanes;
}

AMSA_INLINE void amsa_quads_clear(amsa_quad *sum) {
  AMSA_EACH_QUAD(k) sum[k] = (amsa_quad){0};
}

/* sum += x y */
AMSA_INLINE void amsa_quads_add(amsa_quad *sum, const double *x, const double *y) {
  AMSA_EACH_QUAD(k) sum[k] += amsa_read_quads(x)[k] * amsa_read_quads(y)[k];
}

AMSA_INLINE void amsa_quads_store(const amsa_quad *sum, double *lanes) {
  AMSA_EACH_QUAD(k) amsa_quads(lanes)[k] = sum[k];
}

AMSA_INLINE void amsa_lanes_clear(double *x) { amsa_quads_clear(amsa_quads(x)); }

/* Work on a tile comes in bursts, between which the processor's own prefetching rests. Lines are
 * fetched to the second-level cache, so that they do not hold up the loads of the tile in hand. */
AMSA_INLINE void amsa_lanes_prefetch(const double *x) {
  for (int l = 0; l < AMSA_LANES; l += 8) __builtin_prefetch(x + l, 0, 2);
}

/* For a sweep that takes `count` numbers a tile and is now at x: those of the third tile on. */
AMSA_INLINE void amsa_prefetch_ahead(int64_t count, const double *x) {
  for (int64_t i = 3 * count; i < 4 * count; i += AMSA_LANES) amsa_lanes_prefetch(x + i);
}

/* For copies that are mostly of one number or of a tile's. */
AMSA_INLINE void amsa_copy_few(int64_t count, const double *from, double *to) {
  if (count == 1)
    *to = *from;
  else if (count == AMSA_LANES)
    amsa_quads_store(amsa_read_quads(from), to);
  else
    memcpy(to, from, (size_t)count * sizeof *to);
}

AMSA_INLINE double amsa_lanes_sum(const double *x) {
  const amsa_quad *q = amsa_read_quads(x);
  amsa_quad sum = ((q[0] + q[4]) + (q[2] + q[6])) + ((q[1] + q[5]) + (q[3] + q[7]));
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

#endif
