#include "samplers/alias.h"

/* Vose's construction, in one sweep: each short column is topped up from the current tall one,
 * which joins the short ones when it falls below 1. */
void amsa_alias_build(uint32_t count, double *probability, uint32_t *work, amsa_alias *column) {
  uint32_t shorts = 0, talls = count, tallest = 0; /* work[0, shorts) and work[talls, count) */
  double *height = probability, top = 0;
  for (uint32_t i = 0; i < count; i++) {
    height[i] = probability[i] * count;
    tallest = height[i] > top ? i : tallest;
    top = height[i] > top ? height[i] : top;
    work[shorts] = work[talls - 1] = i;
    shorts += height[i] < 1;
    talls -= !(height[i] < 1);
  }
  uint32_t filled = 0;
  for (; filled < shorts && talls < count; filled++) {
    uint32_t low = work[filled], high = work[talls];
    column[low].threshold = (uint32_t)(height[low] * 0x1p32);
    column[low].outcome[1] = column[high].outcome[0];
    height[high] = (height[high] + height[low]) - 1;
    /* The two lists meet, so this moves `high` from one to the other without a branch. */
    shorts = talls += height[high] < 1;
  }
  /* What is left is 1 but for rounding. */
  for (; filled < count; filled++) {
    uint32_t full = work[filled];
    column[full].threshold = 0;
    column[full].outcome[1] = column[height[full] > 0 ? full : tallest].outcome[0];
  }
}
