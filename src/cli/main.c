/* The program: the table of commands, help, and one message for one failure. */
#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

extern const amsa_command amsa_command_run, amsa_command_resume, amsa_command_evaluate,
    amsa_command_check, amsa_command_show, amsa_command_sweep, amsa_command_simulate,
    amsa_command_export, amsa_command_games, amsa_command_options;

/* In the order of the help. */
static const amsa_command *const commands[] = {
    &amsa_command_run,   &amsa_command_resume, &amsa_command_evaluate, &amsa_command_check,
    &amsa_command_show,  &amsa_command_sweep,  &amsa_command_simulate, &amsa_command_export,
    &amsa_command_games, &amsa_command_options};
enum { COMMAND_COUNT = sizeof commands / sizeof(const amsa_command *) };

static void print_overview(void) {
  puts("amsa finds equilibria of mean-field and multi-agent games.\n\n"
       "usage: [mpirun -n RANKS] amsa COMMAND [ARGUMENTS]\n");
  for (int i = 0; i < COMMAND_COUNT; i++)
    printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
  puts("\n`amsa COMMAND --help` gives a command's arguments, and `amsa --version` the version.\n"
       "For example: amsa run game.name=random_mfg stop.tolerance=1e-6\n\n"
       "Exit status: 0 converged or finished, 1 the system failed, 2 bad input,\n"
       "3 diverged or unconverged, 75 stopped and resumable.");
}

static void print_usage(const amsa_command *command) {
  printf("usage: amsa %s %s\n\n%s\n", command->name, command->usage, command->summary);
  for (int i = 0; i < AMSA_MAX_FLAGS && command->flags[i].name; i++) {
    const amsa_flag *flag = &command->flags[i];
    printf("%s  %s%s%s\n      %s\n", i ? "" : "\n", flag->name, flag->value ? " " : "",
           flag->value ? flag->value : "", flag->help);
  }
  if (strstr(command->usage, "KEY=VALUE"))
    puts(command->options ? "\nKeys:" : "\n`amsa options` lists the keys.");
  if (command->options) amsa_options_print(stdout, "", command->options());
}

static bool is_help(const char *word) { return !strcmp(word, "--help") || !strcmp(word, "-h"); }

static int find_command(const char *name, const amsa_command **command, amsa_error *error) {
  const char *names[COMMAND_COUNT + 1] = {0};
  for (int i = 0; i < COMMAND_COUNT; i++) {
    names[i] = commands[i]->name;
    *command = commands[i];
    if (strcmp(names[i], name) == 0) return AMSA_OK;
  }
  const char *nearest = amsa_nearest_word(name, names);
  if (!nearest && strpbrk(name, ".=")) nearest = "run with this as its argument";
  if (nearest)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: there is no such command; did you mean %s?", name,
                     nearest);
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: there is no such command; `amsa --help` lists them",
                   name);
}

/* Leaves cli->command NULL if the words asked for help or the version, which this prints. */
static int understand(amsa_cli *cli, int count, char **words, bool speaks, amsa_error *error) {
  if (count == 0)
    return amsa_fail(error, AMSA_BAD_INPUT, "no command is given; `amsa --help` lists them");
  bool help = is_help(words[0]) || strcmp(words[0], "help") == 0;
  if (strcmp(words[0], "--version") == 0 || (help && count == 1)) {
    if (speaks && help) print_overview();
    if (speaks && !help) puts("amsa " AMSA_VERSION);
    return AMSA_OK;
  }
  const amsa_command *command = NULL;
  AMSA_TRY(find_command(words[help], &command, error));
  for (int i = 1; i < count; i++) help |= is_help(words[i]);
  if (help && speaks) print_usage(command);
  if (help) return AMSA_OK;
  cli->command = command;
  return amsa_cli_parse(cli, count - 1, words + 1, error);
}

/* On the first rank. A summary that is lost does not undo a run, but other output is the result. */
static int report(const amsa_cli *cli, int status, amsa_error *error) {
  bool lost = fflush(stdout) != 0 || ferror(stdout);
  if (lost && status == AMSA_OK && !(cli->command && cli->command->stops))
    status = amsa_fail(error, AMSA_FAILED, "standard output: %s", strerror(errno));
  amsa_display_take_note(cli, error);
  if (status == AMSA_FAILED || status == AMSA_BAD_INPUT)
    fprintf(stderr, "amsa: error: %s\n", error->message);
  return status;
}

/* A launcher ends all ranks when one fails, so the first reports before any can leave. */
static int run_in_parallel(amsa_cli cli, int status, amsa_error *error) {
  if (cli.command->stops) amsa_launch_catch_signals();
  amsa_launch_start(&cli, error);
  amsa_display_take_note(&cli, error);
  amsa_run *run = NULL;
  status = amsa_agree(MPI_COMM_WORLD, status, error);
  if (!status) status = amsa_run_create(&run, MPI_COMM_WORLD, error);
  if (!status) status = amsa_cli_read_settings(&cli, run, error);
  if (!status) {
    amsa_run_on_note(run, amsa_display_note, &cli);
    amsa_run_on_stop(run, amsa_launch_should_stop, NULL);
    status = cli.command->with_run(&cli, run, error);
  }
  amsa_run_destroy(run);
  if (cli.rank == 0) status = report(&cli, status, error);
  MPI_Bcast(&status, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return status;
}

int main(int argc, char **argv) {
  signal(SIGXFSZ, SIG_IGN); /* a write past the file-size limit then fails, and is reported */
  amsa_cli cli = {.ranks = 1};
  amsa_error error = {0};
  bool first = !amsa_launch_repeats_first(argc, argv);
  int status = understand(&cli, argc - 1, argv + 1, first, &error);
  if (cli.command && cli.command->with_run) return run_in_parallel(cli, status, &error);
  if (!first) return AMSA_OK;
  if (!status && cli.command) status = cli.command->run(&cli, &error);
  return report(&cli, status, &error);
}
