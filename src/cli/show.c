#include "cli.h"

#include <amsa/result.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

static void print_status(const amsa_result_header *header, const amsa_summary *summary) {
  printf("  %-24s %s\n", "status", amsa_status_name(header->status));
  if (header->reason) printf("  %-24s %s\n", "reason", header->reason);
  printf("  %-24s %lld\n", "iteration", (long long)header->iteration);
  printf("  %-24s %.4g\n", "seconds", header->seconds);
  if (header->method) printf("  %-24s %s\n", "method", header->method);
  if (header->trials == 1) return;
  printf("  %-24s %lld", "trials", (long long)header->trials);
  for (amsa_status status = AMSA_CONVERGED; status <= AMSA_RUNNING; status++) {
    long long count = 0;
    for (int64_t i = 0; i < header->trials; i++) count += summary->status[i] == status;
    if (count) printf(", %lld %s", count, amsa_status_name(status));
  }
  putchar('\n');
}

/* The earliest iteration that a trial's metrics lag at, or the result's own. */
static int64_t metrics_iteration(const amsa_result_header *header, const amsa_summary *summary) {
  int64_t earliest = header->iteration;
  for (int64_t i = 0; i < header->trials; i++)
    if (summary->metrics_iteration[i] < summary->iteration[i] &&
        summary->metrics_iteration[i] < earliest)
      earliest = summary->metrics_iteration[i];
  return earliest;
}

static void print_metrics(const amsa_result_header *header, const amsa_summary *summary) {
  if (summary->metrics)
    printf("\nmetrics%s\n", header->trials > 1 ? ": mean +- 95% confidence (least to most)" : "");
  for (const amsa_result_metric *m = summary->metric; m < summary->metric + summary->metrics; m++) {
    printf("  %-24s ", m->name);
    printf(m->count ? "%.6g" : "not available", m->mean);
    if (m->count > 1) printf(" +- %.2g (%.6g to %.6g)", m->margin, m->least, m->most);
    if (m->count && m->count < header->trials) printf(", of %lld trials only", (long long)m->count);
    putchar('\n');
  }
  if (metrics_iteration(header, summary) < header->iteration)
    printf("  These are of iteration %lld, the last that was scored.\n",
           (long long)metrics_iteration(header, summary));
  if (header->missing) printf("  Not all were computed: %s.\n", header->missing);
}

static void print_solution(const amsa_result *result) {
  static const char group[] = "/solution/";
  printf("\nsolution%s\n", amsa_result_attributes(result)->estimated ? ": estimates" : "");
  const amsa_result_array *array = NULL;
  for (int index = 0; (array = amsa_result_array_at(result, index)); index++) {
    if (array->is_labels || strncmp(array->path, group, strlen(group)) != 0) continue;
    printf("  %-24s [", array->path + strlen(group));
    for (int i = 0; i < array->axes; i++)
      printf("%s%s %lld", i ? ", " : "", array->axis[i], (long long)array->shape[i]);
    puts("]");
  }
}

static void print_settings(const char *config) {
  puts("\nsettings");
  for (bool line_start = true; *config; line_start = *config++ == '\n')
    printf("%s%c", line_start ? "  " : "", *config);
}

static void begin_key(const char *name) {
  fputs(", ", stdout);
  amsa_json_text(name);
  fputs(": ", stdout);
}

static void print_json_trials(const amsa_summary *summary, int64_t trials) {
  fputs(", \"by_trial\": {\"status\": [", stdout);
  for (int64_t i = 0; i < trials; i++)
    printf("%s\"%s\"", i ? ", " : "", amsa_status_name(summary->status[i]));
  fputs("], \"iteration\": [", stdout);
  for (int64_t i = 0; i < trials; i++)
    printf("%s%lld", i ? ", " : "", (long long)summary->iteration[i]);
  for (int m = 0; m < summary->metrics; m++) {
    putchar(']');
    begin_key(summary->metric[m].name);
    for (int64_t i = 0; i < trials; i++) {
      fputs(i ? ", " : "[", stdout);
      amsa_json_number(summary->metric[m].values[i]);
    }
  }
  fputs("]}", stdout);
}

static void print_json(const amsa_result_header *header, const amsa_summary *summary) {
  printf("{\"status\": \"%s\", \"iteration\": %lld, \"trials\": %lld, \"estimated\": %s",
         amsa_status_name(header->status), (long long)header->iteration, (long long)header->trials,
         header->estimated ? "true" : "false");
  printf(", \"metrics_iteration\": %lld, \"format_version\": %d",
         (long long)metrics_iteration(header, summary), header->format);
  begin_key("seconds");
  amsa_json_number(header->seconds);
  for (const amsa_result_metric *m = summary->metric; m < summary->metric + summary->metrics; m++) {
    begin_key(m->name);
    amsa_json_number(m->count == header->trials ? m->mean : NAN);
  }
  print_json_trials(summary, header->trials);
  const char *const texts[][2] = {{"reason", header->reason},
                                  {"method", header->method},
                                  {"metrics_missing", header->missing},
                                  {"amsa_version", header->version},
                                  {"config", header->config}};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    begin_key(texts[i][0]);
    amsa_json_text(texts[i][1]);
  }
  puts("}");
}

static int show_result(const amsa_cli *cli, amsa_error *error) {
  if (cli->count != 1) return amsa_cli_misuse(cli, error, "give one result file");
  amsa_result *result = NULL;
  amsa_summary summary;
  if (amsa_result_load(&result, cli->words[0], error)) return error->code;
  const amsa_result_header *header = amsa_result_attributes(result);
  int code = amsa_summary_read(result, &summary, error);
  if (!code && amsa_cli_flag(cli, "--json")) {
    print_json(header, &summary);
  } else if (!code) {
    printf("%s, written by amsa %s\n", cli->words[0], header->version);
    print_status(header, &summary);
    print_metrics(header, &summary);
    print_solution(result);
    print_settings(header->config);
  }
  amsa_result_free(result);
  return code;
}

const amsa_command amsa_command_show = {.name = "show",
                                        .usage = "RESULT.h5 [--json]",
                                        .summary = "Print a result's status, metrics and settings",
                                        .flags = {{"--json", NULL, "Print one JSON object"}},
                                        .run = show_result};
