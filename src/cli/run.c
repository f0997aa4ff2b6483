/* amsa run and amsa resume. */
#include "cli.h"

#include <inttypes.h>

enum { MOST_AGGREGATES = 8, MOST_EQUILIBRIA = 12 }; /* that are printed */

static void print_headline(const amsa_run *run, const amsa_run_summary *summary, int ranks) {
  int64_t iteration = amsa_run_iteration(run);
  printf("%s after %" PRId64 " iteration%s", amsa_status_name(amsa_run_status(run)), iteration,
         amsa_plural(iteration));
  if (summary->untouched) {
    puts("; there was nothing left to do");
    return;
  }
  if (summary->resumed_from) printf(", resumed from %" PRId64 ",", summary->resumed_from);
  printf(" in %s (%s, ", amsa_duration(summary->seconds), summary->method);
  if (summary->agents)
    printf("%" PRId64 " agent%s", summary->agents, amsa_plural(summary->agents));
  else
    printf("%s sampler", summary->sampler);
  printf(", %d rank%s)\n", ranks, amsa_plural(ranks));
}

static void print_metrics(const amsa_run_summary *summary, int64_t trials) {
  if (trials > 1) {
    printf("%" PRId64 " trials", trials);
    for (amsa_status status = AMSA_CONVERGED; status <= AMSA_RUNNING; status++)
      if (summary->trials[status])
        printf(", %" PRId64 " %s", summary->trials[status], amsa_status_name(status));
    puts("; means with 95% confidence intervals:");
  }
  for (const amsa_mean *mean = summary->metric; mean < summary->metric + summary->metrics; mean++) {
    printf(mean->count ? "  %-24s %.6g" : "  %-24s not available", mean->name, mean->value);
    if (mean->count > 1) printf(" +- %.2g", mean->margin);
    if (mean->count && mean->count < trials)
      printf(" over %" PRId64 " trial%s", mean->count, amsa_plural(mean->count));
    putchar('\n');
  }
  if (summary->scored_at >= 0)
    printf("These are of iteration %" PRId64 ": there was no time to score the last.\n",
           summary->scored_at);
  if (summary->caveat) puts(summary->caveat);
}

static void print_list(const char *title, int count, const amsa_aggregate *list, bool estimated,
                       bool over_time, int64_t trials) {
  if (!count) return;
  printf("%s%s%s:\n", title, trials > 1 ? " of trial 0" : "",
         estimated ? ", estimated from samples" : "");
  for (int k = 0; k < count && k < MOST_AGGREGATES; k++) {
    if (list[k].label)
      printf("  %-24s %.6g", list[k].label, list[k].mean);
    else
      printf("  %-24d %.6g", k, list[k].mean);
    printf(over_time ? " on average, %.6g at the end\n" : "\n", list[k].last);
  }
  if (count > MOST_AGGREGATES) printf("  and %d more\n", count - MOST_AGGREGATES);
}

static void print_aggregates(const amsa_run_summary *summary, int64_t trials) {
  bool timed = summary->horizon > 1;
  print_list("Unknowns", summary->unknowns, summary->unknown, false, false, trials);
  print_list("Aggregates", summary->aggregates, summary->aggregate, summary->estimated, timed,
             trials);
  print_list("Outputs", summary->outputs, summary->output, summary->estimated, timed, trials);
}

static void print_equilibria(const amsa_run_summary *summary, int64_t trials) {
  for (int64_t k = 0; k < summary->equilibria && k < MOST_EQUILIBRIA; k++) {
    const amsa_equilibrium *found = &summary->equilibrium[k];
    if (trials > 1)
      printf("Equilibrium %" PRId64 " of %" PRId64 ", in %" PRId64 " trial%s from trial %" PRId64
             ":\n",
             k + 1, summary->equilibria, found->trials, amsa_plural(found->trials), found->trial);
    else
      puts("The equilibrium:");
    for (const amsa_player_outcome *own = found->player; own < found->player + summary->players;
         own++)
      printf("  %-24s value %.8g%s%s\n", own->label, own->value, own->play ? "; " : "",
             own->play ? own->play : "");
  }
  if (summary->equilibria > MOST_EQUILIBRIA)
    printf("And %" PRId64 " more; /solution/return has each trial's values.\n",
           summary->equilibria - MOST_EQUILIBRIA);
}

static void print_summary(const amsa_run *run, const amsa_run_summary *summary, int ranks) {
  print_headline(run, summary, ranks);
  if (*amsa_run_reason(run)) printf("Reason: %s.\n", amsa_run_reason(run));
  print_metrics(summary, amsa_run_trials(run));
  if (amsa_run_missing(run)) printf("Not all metrics are available: %s.\n", amsa_run_missing(run));
  print_aggregates(summary, amsa_run_trials(run));
  print_equilibria(summary, amsa_run_trials(run));
  printf("Saved in %s\n", summary->file);
  if (amsa_run_status(run) == AMSA_STOPPED) printf("Go on with: %s\n", summary->resume);
  if (summary->far_from) printf("This is far from %s.\n", summary->far_from);
  if (summary->remedies) puts("What to try:");
  for (int i = 0; i < summary->remedies; i++) printf("  - %s\n", summary->remedy[i]);
}

static int solve(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  amsa_output_mode mode = amsa_cli_flag(cli, "--force") ? AMSA_REPLACE : AMSA_CREATE;
  if (amsa_cli_flag(cli, "--continue")) mode = AMSA_CONTINUE;
  amsa_display_follow(cli, run, true);
  int code = cli->command->without_result ? amsa_run_resume(run, cli->words[0], error)
                                          : amsa_run_solve(run, mode, error);
  amsa_display_clear();
  if (code) return code;
  amsa_display_take_note(cli, error);
  amsa_status status = amsa_run_status(run);
  if (!amsa_run_trials(run)) {
    amsa_note(error, "the run is stopped: %s", amsa_run_reason(run));
    return amsa_status_code(status);
  }
  const amsa_run_summary *summary = NULL;
  AMSA_TRY(amsa_run_summarize(run, &summary, error));
  bool quiet = amsa_cli_flag(cli, "--quiet");
  if (quiet && amsa_status_code(status))
    amsa_note(error, "%s: the run is %s: %s", summary->file, amsa_status_name(status),
              amsa_run_reason(run));
  if (!quiet && cli->rank == 0) print_summary(run, summary, cli->ranks);
  return amsa_status_code(status);
}

#define QUIET_FLAG \
  { "--quiet", NULL, "Print no progress and no summary" }

const amsa_command amsa_command_run = {
    .name = "run",
    .usage = "[CONFIG.yaml] [KEY=VALUE ...] [--continue | --force] [--quiet]",
    .summary = "Solve a game and save the result",
    .flags = {{"--continue", NULL,
               "Start the run, resume it, or return the status with which it ended"},
              {"--force", NULL, "Replace an existing result"},
              QUIET_FLAG},
    .stops = true,
    .with_run = solve};

const amsa_command amsa_command_resume = {.name = "resume",
                                          .usage = "RESULT.h5 [KEY=VALUE ...] [--quiet]",
                                          .summary = "Go on with a saved run",
                                          .flags = {QUIET_FLAG},
                                          .stops = true,
                                          .without_result = "give the result to go on with",
                                          .with_run = solve};
