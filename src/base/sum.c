#include "base/sum.h"

#include "base/elementary.h"

/* bin[j] counts units of 2^(32 (top - j) - 1075). */
enum { BINS = 4, NOT_FINITE = 1000 };

static void raise_top(amsa_sum *sum, int64_t top) {
  int64_t shift = top - sum->top;
  for (int64_t j = BINS - 1; j >= 0; j--) sum->bin[j] = j >= shift ? sum->bin[j - shift] : 0;
  sum->top = top;
}

void amsa_sum_add(amsa_sum *sum, double term) {
  uint64_t bits = amsa_bits_of(term), exponent = bits >> 52 & 0x7ff;
  if (exponent == 0) return; /* zero, or subnormal and flushed to it */
  int64_t top = exponent == 0x7ff ? NOT_FINITE : (int64_t)exponent / 32 + 2;
  if (top > sum->top) raise_top(sum, top);

  uint64_t mantissa = (bits & 0x000fffffffffffff) | (uint64_t)1 << 52, shift = exponent % 32;
  uint64_t upper = mantissa >> (32 - shift);
  const uint64_t pieces[3] = {upper >> 32, upper & UINT32_MAX, mantissa << shift & UINT32_MAX};
  int64_t sign = bits >> 63 ? -1 : 1;
  for (int64_t i = 0, j = sum->top - top; i < 3 && j < BINS; i++, j++)
    sum->bin[j] += sign * (int64_t)pieces[i];
}

void amsa_sum_merge(amsa_sum *sum, const amsa_sum *other) {
  if (other->top > sum->top) raise_top(sum, other->top);
  int64_t shift = sum->top - other->top;
  for (int64_t j = shift; j < BINS; j++) sum->bin[j] += other->bin[j - shift];
}

double amsa_sum_value(const amsa_sum *sum) {
  if (sum->top == NOT_FINITE) return NAN;
  /* Carrying first lets terms that cancel do so exactly. */
  int64_t bin[BINS], carry = 0;
  for (int j = BINS - 1; j > 0; j--) {
    int64_t whole = sum->bin[j] + carry;
    bin[j] = whole % ((int64_t)1 << 32);
    carry = whole / ((int64_t)1 << 32);
  }
  double value = (double)(sum->bin[0] + carry);
  for (int j = 1; j < BINS; j++) value = value * 0x1p32 + (double)bin[j];
  /* Two factors, since the one power of two may be out of range. */
  int64_t exponent = 32 * (sum->top - (BINS - 1)) - 1075, half = exponent / 2;
  return value * amsa_from_bits((uint64_t)(half + 1023) << 52) *
         amsa_from_bits((uint64_t)(exponent - half + 1023) << 52);
}
