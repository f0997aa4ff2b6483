/* The progress display on stderr: a bar on a terminal, and a line now and then in a log. */
#ifndef AMSA_CLI_PROGRESS_H
#define AMSA_CLI_PROGRESS_H

#include <amsa/amsa.h>

typedef struct amsa_display {
  int columns; /* of the terminal; 0 for a log */
  double due;  /* when to show something next, in the run's seconds */
  int drawn;   /* characters of the bar that are on the screen */
} amsa_display;

amsa_display amsa_display_open(void);
void amsa_display_show(amsa_display *display, const amsa_progress *progress);
/* Takes the bar off the screen, so that a line can be printed. */
void amsa_display_clear(amsa_display *display);

/* Such as "0.25 s", "3 min 20 s" or "2 d 5 h". Returns `text`. */
enum { AMSA_DURATION_SIZE = 48 };
const char *amsa_duration(double seconds, char text[AMSA_DURATION_SIZE]);

#endif
