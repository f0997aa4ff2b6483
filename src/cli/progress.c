#include "cli/progress.h"

#include "cli/launch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define BAR_SECONDS 0.2
#define FIRST_LINE_SECONDS 1.0
#define MOST_SECONDS_BETWEEN_LINES 300.0
enum { LINE_SIZE = 200, LEAST_BAR = 8, MOST_BAR = 30 };

const char *amsa_duration(double seconds, char text[AMSA_DURATION_SIZE]) {
  static const struct {
    double large, small;
    const char *large_name, *small_name;
  } units[] = {{86400, 3600, "d", "h"}, {3600, 60, "h", "min"}, {60, 1, "min", "s"}};
  snprintf(text, AMSA_DURATION_SIZE, "%.*f s", seconds < 1 ? 2 : seconds < 10 ? 1 : 0, seconds);
  for (int i = 2; i >= 0 && seconds >= units[i].large; i--)
    snprintf(text, AMSA_DURATION_SIZE, "%.0f %s %.0f %s", floor(seconds / units[i].large),
             units[i].large_name, floor(fmod(seconds, units[i].large) / units[i].small),
             units[i].small_name);
  return text;
}

amsa_display amsa_display_open(void) {
  int columns = amsa_launch_columns();
  return (amsa_display){.columns = columns, .due = columns ? BAR_SECONDS : FIRST_LINE_SECONDS};
}

static void describe(const amsa_progress *progress, char line[LINE_SIZE]) {
  char metric[80] = "", left[AMSA_DURATION_SIZE];
  if (progress->metric && !isnan(progress->value))
    snprintf(metric, sizeof metric, ", %s %.3g", progress->metric, progress->value);
  snprintf(line, LINE_SIZE, "%" PRId64 "/%" PRId64 "%s, %.*f it/s, %s left", progress->iteration,
           progress->iterations, metric, progress->rate < 10 ? 2 : 0, progress->rate,
           isfinite(progress->seconds_left) ? amsa_duration(progress->seconds_left, left) : "?");
}

static void draw_bar(amsa_display *display, double done, const char *line) {
  char bar[MOST_BAR + 4] = "", whole[LINE_SIZE + sizeof bar];
  int width = (int)fmin(display->columns - 4 - (int)strlen(line), MOST_BAR);
  if (width >= LEAST_BAR) {
    snprintf(bar, sizeof bar, "[%*s] ", width, "");
    memset(bar + 1, '#', (size_t)(done * width));
  }
  snprintf(whole, sizeof whole, "%s%s", bar, line);
  int length = (int)fmin((double)strlen(whole), display->columns - 1);
  if (length > display->drawn) display->drawn = length;
  fprintf(stderr, "\r%-*.*s", display->drawn, length, whole);
}

void amsa_display_show(amsa_display *display, const amsa_progress *progress) {
  if (progress->seconds < display->due) return;
  char line[LINE_SIZE], elapsed[AMSA_DURATION_SIZE];
  describe(progress, line);
  if (display->columns)
    draw_bar(display, (double)progress->iteration / fmax(1, (double)progress->iterations), line);
  else
    fprintf(stderr, "after %s: iteration %s\n", amsa_duration(progress->seconds, elapsed), line);
  display->due =
      progress->seconds +
      (display->columns ? BAR_SECONDS : fmin(progress->seconds, MOST_SECONDS_BETWEEN_LINES));
}

void amsa_display_clear(amsa_display *display) {
  if (display->drawn) fprintf(stderr, "\r%*s\r", display->drawn, "");
  display->drawn = 0;
}
