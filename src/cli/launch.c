/* What the program can tell about how it was launched, and the signals that it is sent. */
#include "cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL if no MPI launcher started this process. */
static const char *launcher_rank(void) {
  static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (getenv(names[i])) return getenv(names[i]);
  return NULL;
}

bool amsa_launch_repeats_first(int argc, char **argv) {
  const char *rank = launcher_rank();
  if (!rank || strcmp(rank, "0") == 0) return false;
  char path[64], line[1 << 14]; /* the parent's words, each of which ends with a NUL */
  snprintf(path, sizeof path, "/proc/%ld/cmdline", (long)getppid());
  FILE *file = fopen(path, "rb");
  size_t end = file ? fread(line, 1, sizeof line - 1, file) : 0;
  if (file) fclose(file);
  line[end] = 0;
  if (!strstr(line, "mpirun") && !strstr(line, "mpiexec") && !strstr(line, "prterun")) return false;
  for (size_t at = 0; at < end; at += strlen(line + at) + 1)
    if (strcmp(line + at, ":") == 0) return false;
  for (int i = argc - 1; i > 0; i--) {
    size_t size = strlen(argv[i]) + 1;
    if (size >= end || line[end - size - 1] || strcmp(line + end - size, argv[i]) != 0)
      return false;
    end -= size;
  }
  return true;
}

/* The one task of an srun step has no others to join, whichever interface the step offers. */
static bool is_alone(void) {
  const char *tasks = getenv("SLURM_STEP_NUM_TASKS"), *size = getenv("PMI_SIZE");
  bool by_mpirun = getenv("OMPI_COMM_WORLD_RANK") || (size && strcmp(size, "1") != 0);
  return !launcher_rank() || (!by_mpirun && tasks && strcmp(tasks, "1") == 0);
}

void amsa_launch_start(amsa_cli *cli, amsa_error *error) {
  bool alone = is_alone();
  if (alone) { /* Open MPI then starts no daemon and probes no network, which saves 0.4 s */
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self", 0);
    /* All such processes would share one temporary folder, and remove it under each other. */
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    /* Open MPI 4 takes this for a launch by srun, and aborts if it finds no PMI to talk to. */
    unsetenv("SLURM_STEP_ID");
  }
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &cli->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &cli->ranks);
  const char *tasks = getenv(alone ? "SLURM_STEP_NUM_TASKS" : "OMPI_COMM_WORLD_SIZE");
  if (cli->ranks == 1 && tasks && strtol(tasks, NULL, 10) > 1)
    amsa_note(error,
              "each of the %s tasks runs alone; to join them, use srun --mpi=pmix, or the "
              "mpirun of the MPI that amsa was built with",
              tasks);
}

static int columns_of(int descriptor) {
  struct winsize size = {0};
  if (!isatty(descriptor)) return 0;
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* Under mpirun a rank's stderr is always a pipe, so mpirun's own stderr is the one to ask. */
int amsa_launch_columns(void) {
  const char *terminal = getenv("TERM");
  if (terminal && strcmp(terminal, "dumb") == 0) return 0;
  if (!getenv("OMPI_COMM_WORLD_RANK")) return columns_of(STDERR_FILENO);
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
  return 0; /* its mpirun holds output back until the line ends, which a bar's never does */
#endif
  char path[64];
  struct stat own, parent;
  snprintf(path, sizeof path, "/proc/%ld/fd/2", (long)getppid());
  if (fstat(STDERR_FILENO, &own) || !S_ISFIFO(own.st_mode)) return columns_of(STDERR_FILENO);
  if (stat(path, &parent) || !S_ISCHR(parent.st_mode)) return 0;
  int descriptor = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK);
  if (descriptor < 0) return 0;
  int columns = columns_of(descriptor);
  close(descriptor);
  return columns;
}

static volatile sig_atomic_t request = AMSA_GO_ON;

/* After SIGTERM a launcher leaves a second or less. */
static void on_signal(int number) {
  if (request != AMSA_STOP_NOW) request = number == SIGTERM ? AMSA_STOP_NOW : AMSA_STOP_SOON;
}

static void catch_signal(int number, int flags) {
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | flags};
  sigfillset(&action.sa_mask);
  sigaction(number, &action, NULL);
}

void amsa_launch_catch_signals(void) {
  catch_signal(SIGUSR1, 0);
  catch_signal(SIGUSR2, 0);
  catch_signal(SIGTERM, 0);
  catch_signal(SIGXCPU, 0);
  catch_signal(SIGINT, (int)SA_RESETHAND); /* a second Ctrl-C ends the process */
  if (signal(SIGHUP, SIG_IGN) != SIG_IGN) catch_signal(SIGHUP, 0); /* unless under nohup */
  signal(SIGPIPE, SIG_IGN); /* a run outlives the reader of its log */
}

int amsa_launch_should_stop(void *unused) {
  (void)unused;
  return request;
}
