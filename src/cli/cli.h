/* The program's commands. Each is one file that defines an amsa_command, and a row in main.c. */
#ifndef AMSA_CLI_CLI_H
#define AMSA_CLI_CLI_H

#include "parallel/comm.h"
#include "run/input.h"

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
  const amsa_option *options; /* keys of its own, for the help */
  bool parallel;              /* it needs MPI; mpirun runs any other on the first rank alone */
  bool stops; /* it asks amsa_cli_should_stop, so signals must not end the process */
  /* Returns the exit status, the same on all ranks. For AMSA_FAILED and AMSA_BAD_INPUT the first
   * rank then prints the error's message; it prints a note in any case. */
  int (*run)(const amsa_cli *cli, amsa_error *error);
} amsa_command;

struct amsa_cli {
  const amsa_command *command;
  const amsa_comm *world; /* amsa_comm_alone() unless the command is parallel */
  int count;
  char **words; /* the arguments that are not flags */
  const char *values[AMSA_MAX_FLAGS];
};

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

/* Collective. Creates a run with the settings [CONFIG.yaml] [KEY=VALUE ...] from words[first] on,
 * and returns what `action` does with it. */
typedef int amsa_cli_action(const amsa_cli *cli, amsa_run *run, amsa_error *error);
int amsa_cli_with_run(const amsa_cli *cli, int first, amsa_cli_action *action, amsa_error *error);

/* Prints the error's note on the first rank, if there is one, and clears it. */
void amsa_cli_print_note(const amsa_cli *cli, amsa_error *error);

/* The signals of docs/clusters.md set a flag, which the second gives to amsa_run_on_stop. */
void amsa_cli_catch_signals(void);
int amsa_cli_should_stop(void *unused);

/* JSON on stdout. Numbers have 17 digits; those that are not finite are null. */
void amsa_json_number(double value);
void amsa_json_text(const char *text);

#endif
