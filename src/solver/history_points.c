#include "solver/history_points.h"

int64_t amsa_next_history_point(int64_t every, int64_t iteration) {
  static const int early[] = {0, 1, 2, 5, 10, 20, 50};
  static const int decade[] = {10, 12, 15, 20, 25, 30, 40, 50, 60, 80};
  if (every != AMSA_UNSET) return (iteration + every - 1) / every * every;
  for (int i = 0; i < 7; i++)
    if (early[i] >= iteration) return early[i];
  for (int64_t unit = 10;; unit *= 10)
    for (int i = 0; i < 10; i++)
      if (decade[i] * unit >= iteration) return decade[i] * unit;
}

int64_t amsa_count_history_points(int64_t every, int64_t first, int64_t last) {
  int64_t at = amsa_next_history_point(every, first), points = 0;
  if (every != AMSA_UNSET) return at > last ? 0 : (last - at) / every + 1;
  for (; at <= last; at = amsa_next_history_point(every, at + 1)) points++;
  return points;
}
