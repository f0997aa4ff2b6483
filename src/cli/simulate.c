/* amsa simulate. */
#include "cli.h"

#include <inttypes.h>
#include <math.h>

static void print_json_measures(const amsa_measures *measures) {
  for (int m = 0; m < AMSA_MEASURES; m++) {
    const amsa_mean *mean = &measures->measure[m];
    printf("%s\"%s\": ", m ? ", " : "", mean->name);
    amsa_json_number(mean->value);
    printf(", \"%s_interval\": [", mean->name);
    amsa_json_number(mean->value - mean->margin);
    fputs(", ", stdout);
    amsa_json_number(mean->value + mean->margin);
    putchar(']');
  }
}

static void print_json(const amsa_simulation_summary *summary) {
  printf("{\"players\": %" PRId64 ", \"episodes\": %" PRId64 ", \"steps\": %" PRId64 ", ",
         summary->players, summary->episodes, summary->steps);
  print_json_measures(&summary->all);
  fputs(", \"limit_return\": ", stdout);
  amsa_json_number(summary->limit_return);
  fputs(", \"exploitability\": ", stdout);
  amsa_json_number(summary->exploitability);
  fputs(", \"settled_gap\": ", stdout);
  amsa_json_number(summary->settled_gap);
  fputs(", \"populations\": [", stdout);
  for (int p = 0; p < summary->populations; p++) {
    fputs(p ? ", {" : "{", stdout);
    print_json_measures(&summary->population[p]);
    putchar('}');
  }
  for (int p = 0; summary->values && p < summary->populations; p++) {
    fputs(p ? ", " : "], \"values\": [", stdout);
    amsa_json_number(summary->values[p]);
  }
  puts("]}");
}

static void print_measures(const amsa_measures *measures, const double *limits) {
  for (int m = 0; m < AMSA_MEASURES; m++) {
    const amsa_mean *mean = &measures->measure[m];
    printf(isnan(mean->value) ? "  %-10snot available" : "  %-10s%.6g", mean->name, mean->value);
    if (!isnan(mean->margin)) printf(" +- %.2g", mean->margin);
    if (limits && !isnan(limits[m])) printf("  (%.6g in the limit)", limits[m]);
    putchar('\n');
  }
}

static void print_players(const amsa_simulation_summary *summary) {
  printf("episodes %" PRId64 ", steps %" PRId64 "; each player's return%s:\n", summary->episodes,
         summary->steps, summary->episodes > 1 ? ", with a 95% confidence interval" : "");
  for (int p = 0; p < summary->populations; p++) {
    const amsa_measures *own = &summary->population[p];
    const amsa_mean *mean = &own->measure[AMSA_PLAYERS_RETURN];
    if (own->label)
      printf("  %-24s %.6g", own->label, mean->value);
    else
      printf("  player %-17d %.6g", p + 1, mean->value);
    if (!isnan(mean->margin)) printf(" +- %.2g", mean->margin);
    printf(isnan(summary->values[p]) ? "\n" : "  (%.6g in the result)\n", summary->values[p]);
  }
}

static void print_crowd(const amsa_simulation_summary *summary) {
  printf("players %" PRId64 "%s, episodes %" PRId64 ", steps %" PRId64 "%s:\n", summary->players,
         summary->populations > 1 ? " in each population" : "", summary->episodes, summary->steps,
         summary->episodes > 1 ? "; means with 95% confidence intervals" : "");
  print_measures(&summary->all, (double[]){summary->limit_return, NAN, summary->settled_gap});
  for (int p = 0; summary->populations > 1 && p < summary->populations; p++) {
    const char *label = summary->population[p].label;
    printf("population %d%s%s:\n", p, label ? ", " : "", label ? label : "");
    print_measures(&summary->population[p], NULL);
  }
}

static void print_table(const amsa_simulation_summary *summary, const char *output) {
  (summary->values ? print_players : print_crowd)(summary);
  if (output) printf("Saved in %s\n", output);
}

static int simulate(const amsa_cli *cli, amsa_run *run, amsa_error *error) {
  const char *output = amsa_cli_flag(cli, "--output");
  const amsa_simulation_summary *summary = NULL;
  int64_t trial = 0;
  AMSA_TRY(amsa_cli_integer(cli, "--trial", 0, AMSA_MAX_TRIALS - 1, &trial, error));
  AMSA_TRY(amsa_run_simulate(run, cli->words[0], trial, output, &summary, error));
  if (cli->rank) return AMSA_OK;
  if (amsa_cli_flag(cli, "--json"))
    print_json(summary);
  else
    print_table(summary, output);
  return AMSA_OK;
}

const amsa_command amsa_command_simulate = {
    .name = "simulate",
    .usage = "RESULT.h5 [players=N] [KEY=VALUE ...] [--output FILE.h5] [--json]",
    .summary = "Play a result's policy with N players, or a general-sum game's own",
    .flags = {{"--trial", "K", "The trial whose policy is played, counted from 0"},
              {"--output", "FILE.h5", "Save every episode's measures and the players' paths"},
              {"--json", NULL, "Print the measures as one JSON object"}},
    .options = amsa_simulation_options,
    .without_result = "give the result first",
    .with_run = simulate};
