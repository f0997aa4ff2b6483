#include "cli/cli.h"

#include <signal.h>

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

void amsa_cli_catch_signals(void) {
  catch_signal(SIGUSR1, 0);
  catch_signal(SIGUSR2, 0);
  catch_signal(SIGTERM, 0);
  catch_signal(SIGXCPU, 0);
  catch_signal(SIGINT, (int)SA_RESETHAND); /* a second Ctrl-C ends the process */
  if (signal(SIGHUP, SIG_IGN) != SIG_IGN) catch_signal(SIGHUP, 0); /* unless under nohup */
  signal(SIGPIPE, SIG_IGN); /* a run outlives the reader of its log */
}

int amsa_cli_should_stop(void *unused) {
  (void)unused;
  return request;
}
