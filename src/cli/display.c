/* Progress and notes on stderr, and JSON on stdout. */
#include "cli.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BAR_SECONDS 0.2
#define FIRST_LINE_SECONDS 1.0
#define MOST_SECONDS_BETWEEN_LINES 300.0
enum { LEAST_BAR = 8, MOST_BAR = 30 };

static int columns; /* of the terminal; 0 for a log */
static int drawn;   /* characters of the bar that are on the screen */
static double due;  /* when to show something next, in the run's seconds */

const char *amsa_duration(double seconds) {
  static char text[48];
  static const struct {
    double large, small;
    const char *large_name, *small_name;
  } units[] = {{86400, 3600, "d", "h"}, {3600, 60, "h", "min"}, {60, 1, "min", "s"}};
  snprintf(text, sizeof text, "%.*f s", seconds < 1 ? 2 : seconds < 10 ? 1 : 0, seconds);
  for (int i = 2; i >= 0 && seconds >= units[i].large; i--)
    snprintf(text, sizeof text, "%.0f %s %.0f %s", floor(seconds / units[i].large),
             units[i].large_name, floor(fmod(seconds, units[i].large) / units[i].small),
             units[i].small_name);
  return text;
}

void amsa_display_describe(const amsa_progress *progress, char line[AMSA_LINE_SIZE]) {
  char metric[80] = "";
  if (progress->metric && !isnan(progress->value))
    snprintf(metric, sizeof metric, ", %s %.3g", progress->metric, progress->value);
  snprintf(line, AMSA_LINE_SIZE, "%" PRId64 "/%" PRId64 "%s, %.*f it/s, %s left",
           progress->iteration, progress->iterations, metric, progress->rate < 10 ? 2 : 0,
           progress->rate,
           isfinite(progress->seconds_left) ? amsa_duration(progress->seconds_left) : "?");
}

static void draw_bar(double done, const char *line) {
  char bar[MOST_BAR + 4] = "", whole[AMSA_LINE_SIZE + sizeof bar];
  int width = (int)fmin(columns - 4 - (int)strlen(line), MOST_BAR);
  if (width >= LEAST_BAR) {
    snprintf(bar, sizeof bar, "[%*s] ", width, "");
    memset(bar + 1, '#', (size_t)(done * width));
  }
  snprintf(whole, sizeof whole, "%s%s", bar, line);
  int length = (int)fmin((double)strlen(whole), columns - 1);
  if (length > drawn) drawn = length;
  fprintf(stderr, "\r%-*.*s", drawn, length, whole);
}

static void show(void *unused, const amsa_progress *progress) {
  (void)unused;
  if (progress->seconds < due) return;
  char line[AMSA_LINE_SIZE];
  amsa_display_describe(progress, line);
  if (columns)
    draw_bar((double)progress->iteration / fmax(1, (double)progress->iterations), line);
  else
    fprintf(stderr, "after %s: iteration %s\n", amsa_duration(progress->seconds), line);
  due = progress->seconds +
        (columns ? BAR_SECONDS : fmin(progress->seconds, MOST_SECONDS_BETWEEN_LINES));
}

void amsa_display_follow(const amsa_cli *cli, amsa_run *run, bool in_logs) {
  if (cli->rank || amsa_cli_flag(cli, "--quiet")) return;
  columns = amsa_launch_columns();
  due = columns ? BAR_SECONDS : FIRST_LINE_SECONDS;
  if (columns || in_logs) amsa_run_on_progress(run, show, NULL);
}

void amsa_display_clear(void) {
  if (drawn) fprintf(stderr, "\r%*s\r", drawn, "");
  drawn = 0;
  if (columns) due = 0; /* the next point of a sweep has a clock of its own */
}

void amsa_display_note(void *cli, const char *note) {
  static char last[sizeof((amsa_error *)0)->note]; /* which a sweep's next point often repeats */
  if (((const amsa_cli *)cli)->rank || !*note || strcmp(note, last) == 0) return;
  snprintf(last, sizeof last, "%s", note);
  amsa_display_clear();
  fprintf(stderr, "amsa: note: %s\n", note);
}

void amsa_display_take_note(const amsa_cli *cli, amsa_error *error) {
  amsa_display_note((void *)cli, error->note);
  error->note[0] = 0;
}

void amsa_json_number(double value) {
  if (isfinite(value)) printf("%.17g", value);
  if (!isfinite(value)) fputs("null", stdout);
}

void amsa_json_text(const char *text) {
  if (!text) {
    fputs("null", stdout);
    return;
  }
  putchar('"');
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c == '"' || *c == '\\') putchar('\\');
    printf(*c < ' ' ? "\\u%04x" : "%c", *c);
  }
  putchar('"');
}
