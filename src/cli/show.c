#include "base/interval.h"
#include "cli/cli.h"
#include "results/view.h"

#include <math.h>

/* Of a larger file, only what is shown is verified, so that the answer comes at once. */
#define MOST_VERIFIED (1 << 28)

/* Over the trials that have a value. */
typedef struct {
  amsa_moments of;
  double least, most;
} spread;

static spread spread_of(const double *values, int64_t trials) {
  spread s = {.least = NAN, .most = NAN};
  for (int64_t i = 0; i < trials; i++) {
    if (!isnan(values[i])) amsa_moments_add(&s.of, values[i]);
    s.least = fmin(s.least, values[i]);
    s.most = fmax(s.most, values[i]);
  }
  return s;
}

static void print_status(const amsa_result *result, const amsa_summary *summary) {
  const amsa_result_header *header = &result->header;
  printf("%s, written by amsa %s\n", result->file.path, header->version);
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
  for (int i = 0; i < summary->metrics; i++) {
    spread s = spread_of(summary->metric[i], header->trials);
    printf("  %-24s ", summary->name[i]);
    printf(s.of.count ? "%.6g" : "not available", s.of.mean);
    if (s.of.count > 1)
      printf(" +- %.2g (%.6g to %.6g)", amsa_moments_interval(&s.of), s.least, s.most);
    if (s.of.count && s.of.count < header->trials)
      printf(", of %lld trials only", (long long)s.of.count);
    putchar('\n');
  }
  if (metrics_iteration(header, summary) < header->iteration)
    printf("  These are of iteration %lld, the last that was scored.\n",
           (long long)metrics_iteration(header, summary));
  if (header->missing) printf("  Not all were computed: %s.\n", header->missing);
}

static void print_solution(const amsa_result_header *header, const amsa_view *views, int count) {
  printf("\nsolution%s\n", header->estimated ? ": the learner's estimates" : "");
  for (const amsa_view *view = views; view < views + count; view++) {
    printf("  %-24s [", view->name);
    for (int i = 0; i < view->dataset.axes; i++)
      printf("%s%s %lld", i ? ", " : "", view->axis[i], (long long)view->dataset.shape[i]);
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
    begin_key(summary->name[m]);
    for (int64_t i = 0; i < trials; i++) {
      fputs(i ? ", " : "[", stdout);
      amsa_json_number(summary->metric[m][i]);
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
  for (int i = 0; i < summary->metrics; i++) {
    spread s = spread_of(summary->metric[i], header->trials);
    begin_key(summary->name[i]);
    amsa_json_number(s.of.count == header->trials ? s.of.mean : NAN);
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

static int show(amsa_result *result, bool json, amsa_error *error) {
  hsize_t bytes = 0;
  H5Fget_filesize(result->file.id, &bytes);
  AMSA_TRY(amsa_result_verify(result, bytes <= MOST_VERIFIED ? "/" : "/metrics/", error));
  AMSA_TRY(amsa_result_verify(result, "/trials/", error));
  amsa_summary summary;
  amsa_view *views = NULL;
  int count = 0;
  AMSA_TRY(amsa_summary_read(result, &summary, error));
  AMSA_TRY(amsa_views_list(result, "/solution/", &views, &count, error));
  if (json) {
    print_json(&result->header, &summary);
    return AMSA_OK;
  }
  print_status(result, &summary);
  print_metrics(&result->header, &summary);
  print_solution(&result->header, views, count);
  print_settings(result->header.config);
  return AMSA_OK;
}

static int show_result(const amsa_cli *cli, amsa_error *error) {
  if (cli->count != 1) return amsa_cli_misuse(cli, error, "give one result file");
  amsa_result result;
  int code = amsa_result_open(&result, cli->world, cli->words[0], error);
  if (!code) code = show(&result, amsa_cli_flag(cli, "--json") != NULL, error);
  amsa_result_close(&result);
  return code;
}

const amsa_command amsa_command_show = {.name = "show",
                                        .usage = "RESULT.h5 [--json]",
                                        .summary = "Print a result's status, metrics and settings",
                                        .flags = {{"--json", NULL, "Print one JSON object"}},
                                        .run = show_result};
