/* With p the smaller of the two chances: by inversion where the mean n p is small, and else by
 * transformed rejection (Hörmann, 1993, "The generation of binomial random variates", BTRS).
 *
 * Variates that need the same work are packed into a list, so that no lane waits for another's. */
#include "base/binomial.h"

#include "base/elementary.h"
#include "base/random.h"

#include <stdbool.h>

enum { BATCH = 256, GROUP = 16 };

/* Rejection needs at least 10. Up to here inversion is the faster. */
static const double least_mean = 20;

typedef struct {
  int count;
  int place[BATCH + GROUP]; /* among the caller's */
  double n[BATCH + GROUP], p[BATCH + GROUP], k[BATCH + GROUP];
  uint64_t word[BATCH + GROUP];
} list;

/* Writes a variate past the end of a list, which grows if it is wanted. */
AMSA_INLINE int append(list *to, int end, bool wanted, int place, double n, double p,
                       uint64_t word) {
  to->place[end] = place, to->n[end] = n, to->p[end] = p, to->word[end] = word;
  return end + wanted;
}

/* Ends a list with harmless variates, and returns its length in whole vectors of `width`. */
AMSA_INLINE int pad(list *to, int count, int width, double n) {
  for (int i = 0; i < width; i++) to->n[count + i] = n;
  for (int i = 0; i < width; i++) to->p[count + i] = 0.5;
  for (int i = 0; i < width; i++) to->word[count + i] = 0;
  to->count = count;
  return (count + width - 1) & -width;
}

/* In (0,1). */
AMSA_INLINE double uniform(uint64_t word, uint64_t index) {
  return amsa_from_bits(0x3ff0000000000000 | amsa_random_after(word, index) >> 12) - (1 - 0x1p-53);
}

/* For sizes below 2^51. */
AMSA_INLINE double nearest(double x) { return (x + 0x1.8p52) - 0x1.8p52; }

/* log(1 + x) for x > -1, accurate also where x is tiny. */
AMSA_INLINE double log_of_one_plus(double x) {
  double k, f = amsa_log_reduce(1 + x, &k);
  f = k == 0 ? x : f;
  return amsa_log_series(k, f, f / (2 + f));
}

/* ---- Small means ---- */

/* Subtracts P(0), P(1), ... from a uniform number until nothing is left. */
AMSA_INLINE void invert(list *restrict small, int end) {
  double mass[BATCH + GROUP], left[BATCH + GROUP], odds[BATCH + GROUP];
  for (int i = 0; i < end; i++) mass[i] = small->n[i] * log_of_one_plus(-small->p[i]);
  for (int i = 0; i < end; i++) {
    mass[i] = amsa_exp_inline(mass[i]);
    left[i] = uniform(small->word[i], 1);
    odds[i] = small->p[i] / (1 - small->p[i]);
    small->k[i] = 0;
  }
  for (int first = 0; first < end; first += GROUP)
    for (int64_t passed = 0, busy = 1; busy; passed += 4) {
      double x[4], inverse[4];
      for (int j = 0; j < 4; j++) x[j] = (double)(passed + j), inverse[j] = 1 / (x[j] + 1);
      busy = 0;
#pragma GCC unroll 1
      for (int64_t i = first; i < first + GROUP; i++) {
        bool beyond = false;
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
          left[i] -= mass[i];
          mass[i] *= (small->n[i] - x[j]) * (odds[i] * inverse[j]);
          beyond = (left[i] > 0) & (mass[i] > 0x1p-64); /* rounding may leave something for ever */
          small->k[i] += beyond ? 1 : 0;
        }
        busy |= beyond;
      }
    }
}

/* ---- Large means ---- */

/* The hat: with u uniform on (-1/2, 1/2), k is the nearest to n p + (2 a / (1/2 - |u|) + b) u. */
typedef struct {
  double deviation, a, b, u, edge, v;
} proposal;

AMSA_INLINE proposal propose(double n, double p, uint64_t word) {
  double deviation = sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * deviation, u = uniform(word, 1) - 0.5;
  return (proposal){deviation,       -0.0873 + 0.0248 * b + 0.01 * p, b, u, 0.5 - fabs(u),
                    uniform(word, 2)};
}

/* log (x - 1)! less Stirling's formula in x, for a whole x >= 1. The series is within 1e-11 from 6
 * on, and the first five are listed. */
AMSA_INLINE double stirling_error(double x) {
  double y = 1 / x, z = y * y;
  double error =
      y * (1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z * (1.0 / 1188)))));
  error = x == 5 ? 0.01664469118982119 : error;
  error = x == 4 ? 0.02079067210376509 : error;
  error = x == 3 ? 0.02767792568499834 : error;
  error = x == 2 ? 0.04134069595540929 : error;
  return x == 1 ? 0.08106146679532726 : error;
}

/* The full test of the proposals k: v times the hat against P(k) / P(mode). Each logarithm is of a
 * ratio, so that nothing cancels at 10^12 trials. The short loops overlap better than one would. */
AMSA_INLINE void judge(const list *restrict doubtful, int end, double *restrict margin) {
  const double *n = doubtful->n, *p = doubtful->p;
  double mode[BATCH + GROUP], k[BATCH + GROUP];
  for (int i = 0; i < end; i++) {
    proposal at = propose(n[i], p[i], doubtful->word[i]);
    double square = at.edge * at.edge;
    margin[i] =
        at.v * (2.83 * at.b + 5.1) * at.deviation * square / (at.b * (at.a + at.b * square));
    mode[i] = nearest((n[i] + 1) * p[i] - 0.5);
    bool possible = (doubtful->k[i] >= 0) & (doubtful->k[i] <= n[i]);
    k[i] = possible ? doubtful->k[i] : mode[i];
    margin[i] = possible ? margin[i] : 2;
  }
  for (int i = 0; i < end; i++) margin[i] = -amsa_log_inline(margin[i]);
  for (int i = 0; i < end; i++)
    margin[i] -= (mode[i] + 0.5) * log_of_one_plus((k[i] - mode[i]) / (mode[i] + 1));
  for (int i = 0; i < end; i++)
    margin[i] -= (n[i] - mode[i] + 0.5) * log_of_one_plus((mode[i] - k[i]) / (n[i] - mode[i] + 1));
  for (int i = 0; i < end; i++)
    margin[i] +=
        (k[i] - mode[i]) * amsa_log_inline(p[i] * (n[i] - k[i] + 1) / ((1 - p[i]) * (k[i] + 1)));
  for (int i = 0; i < end; i++)
    margin[i] += (stirling_error(mode[i] + 1) - stirling_error(k[i] + 1)) +
                 (stirling_error(n[i] - mode[i] + 1) - stirling_error(n[i] - k[i] + 1));
}

/* One proposal for each variate. The list keeps those whose proposals were rejected. */
AMSA_INLINE void try_once(list *restrict large, double *restrict drawn) {
  double margin[BATCH + GROUP];
  int count = large->count, kept = 0;
  for (int i = 0, end = pad(large, count, 8, 100); i < end; i++) {
    double n = large->n[i], p = large->p[i];
    proposal at = propose(n, p, large->word[i]);
    large->k[i] = nearest(n * p + (2 * at.a / at.edge + at.b) * at.u);
    margin[i] = at.edge >= 0.07 ? (0.92 - at.v) * at.b - 4.2 : -1; /* a box under the law */
  }
  for (int i = 0; i < count; i++) {
    large->k[kept] = drawn[large->place[i]] = large->k[i];
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): end >= count */
    kept = append(large, kept, margin[i] < 0, large->place[i], large->n[i], large->p[i],
                  large->word[i]);
  }
  judge(large, pad(large, kept, 8, 100), margin);
  count = kept, kept = 0;
  for (int i = 0; i < count; i++)
    kept = append(large, kept, margin[i] < 0, large->place[i], large->n[i], large->p[i],
                  large->word[i] + 2 * AMSA_RANDOM_STRIDE);
  large->count = kept;
}

AMSA_VECTORISED(static, draw_batch,
                (int count, const double *restrict n, const double *restrict chance,
                 const uint64_t *restrict word, double *restrict drawn),
                (count, n, chance, word, drawn)) {
  list small, large;
  int smalls = 0, larges = 0;
  for (int i = 0; i < count; i++) {
    double other = 1 - chance[i], p = chance[i] < other ? chance[i] : other, mean = n[i] * p;
    drawn[i] = 0;
    smalls = append(&small, smalls, (mean > 0) & (mean < least_mean), i, n[i], p, word[i]);
    larges = append(&large, larges, mean >= least_mean, i, n[i], p, word[i]);
  }
  invert(&small, pad(&small, smalls, GROUP, 0));
  for (int i = 0; i < smalls; i++) drawn[small.place[i]] = small.k[i];
  for (large.count = larges; large.count;) try_once(&large, drawn);
  for (int i = 0; i < count; i++) drawn[i] = chance[i] > 0.5 ? n[i] - drawn[i] : drawn[i];
}

void amsa_binomials(int64_t count, const double *trials, const double *chance, const uint64_t *word,
                    double *successes) {
  for (int64_t i = 0; i < count; i += BATCH)
    draw_batch(count - i < BATCH ? (int)(count - i) : BATCH, trials + i, chance + i, word + i,
               successes + i);
}
