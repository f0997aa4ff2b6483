/* The program: its commands, their arguments, its display, and how it was launched. */
#ifndef AMSA_CLI_CLI_H
#define AMSA_CLI_CLI_H

#include <amsa/amsa.h>

#include <stdbool.h>

#define AMSA_TRY(call)       \
  do {                       \
    int code_ = (call);      \
    if (code_) return code_; \
  } while (0)

enum { AMSA_MAX_FLAGS = 8 };

typedef struct amsa_flag {
  const char *name;  /* such as "--output" */
  const char *value; /* what follows it, such as "FILE.h5"; NULL for a switch */
  const char *help;
} amsa_flag;

typedef struct amsa_cli amsa_cli;

typedef struct amsa_command {
  const char *name;
  const char *usage; /* the arguments, flags included */
  const char *summary;
  amsa_flag flags[AMSA_MAX_FLAGS];
  const amsa_option *(*options)(void); /* keys of its own, for the help */
  const char
      *without_result; /* if its first word is a result: the complaint when that is missing */
  bool stops;          /* a signal is a request to stop, and must not end the process */
  /* It has one of these, which returns the exit status. For AMSA_FAILED and AMSA_BAD_INPUT the
   * first rank then prints the error's message; it prints a note in any case. */
  int (*run)(const amsa_cli *cli, amsa_error *error); /* without MPI, on the first rank alone */
  int (*with_run)(const amsa_cli *cli, amsa_run *run, amsa_error *error); /* given the settings */
} amsa_command;

struct amsa_cli {
  const amsa_command *command;
  int rank, ranks;
  int count;
  char **words; /* the arguments that are not flags */
  const char *values[AMSA_MAX_FLAGS];
};

/* ---- Arguments ---- */

/* Sorts the arguments after the command's name into flags and words. It reorders them. */
int amsa_cli_parse(amsa_cli *cli, int count, char **arguments, amsa_error *error);

/* A flag's value; its name if it is a switch; NULL if it was not given. */
const char *amsa_cli_flag(const amsa_cli *cli, const char *name);

/* A flag's value as a number within bounds; AMSA_UNSET if it was not given. */
int amsa_cli_integer(const amsa_cli *cli, const char *name, int64_t least, int64_t most,
                     int64_t *value, amsa_error *error);

/* Refuses the command line with a cause and the command's usage. */
int amsa_cli_misuse(const amsa_cli *cli, amsa_error *error, const char *format, ...)
    AMSA_PRINTF(3, 4);

/* Collective. Gives the run the settings [CONFIG.yaml] [KEY=VALUE ...] among the words. */
int amsa_cli_read_settings(const amsa_cli *cli, amsa_run *run, amsa_error *error);

/* ---- The launcher: none, mpirun or srun ---- */

/* Without starting MPI: whether mpirun gave this very command to the first rank as well. A rank's
 * variables cannot tell: a script inherits them, and may give each rank a command of its own. */
bool amsa_launch_repeats_first(int argc, char **argv);

/* Starts MPI, and sets the rank and the ranks. It may leave a note. */
void amsa_launch_start(amsa_cli *cli, amsa_error *error);

/* The width of the terminal on which stderr ends up; 0 if it goes to a file or a pipe. */
int amsa_launch_columns(void);

/* A launcher's signals set a flag, which the second gives to amsa_run_on_stop. */
void amsa_launch_catch_signals(void);
int amsa_launch_should_stop(void *unused);

/* ---- The display ---- */

/* Unless --quiet, shows the run's progress on stderr: a bar on a terminal, and if `in_logs`, a line
 * now and then elsewhere. */
void amsa_display_follow(const amsa_cli *cli, amsa_run *run, bool in_logs);
/* Such as "20/100, exploitability 0.3, 41 it/s, 2.0 s left". */
enum { AMSA_LINE_SIZE = 200 };
void amsa_display_describe(const amsa_progress *progress, char line[AMSA_LINE_SIZE]);
/* Takes the bar off the screen, so that a line can be printed. */
void amsa_display_clear(void);
/* For amsa_run_on_note, with the amsa_cli. The second takes an error's note in the same way. */
void amsa_display_note(void *cli, const char *note);
void amsa_display_take_note(const amsa_cli *cli, amsa_error *error);

/* Such as "0.25 s", "3 min 20 s" or "2 d 5 h". It lasts until the next call. */
const char *amsa_duration(double seconds);

static inline const char *amsa_plural(int64_t count) { return count == 1 ? "" : "s"; }

/* JSON on stdout. Numbers have 17 digits; those that are not finite are null. */
void amsa_json_number(double value);
void amsa_json_text(const char *text);

#endif
