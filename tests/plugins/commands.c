/* A user's program that does what each command does, and prints the answers as JSON. */
#include <amsa/amsa.h>

#include <stdlib.h>

static amsa_error error;

static void must(int code) {
  if (!code) return;
  fprintf(stderr, "%s\n", error.message);
  exit(code);
}

static amsa_run *run_with(const char *yaml) {
  amsa_run *run = NULL;
  must(amsa_run_create(&run, MPI_COMM_WORLD, &error));
  must(amsa_run_read_text(run, yaml, &error));
  return run;
}

static void solve_and_evaluate(FILE *out, const char *settings) {
  amsa_run *run = run_with(settings);
  const amsa_check_summary *check = NULL;
  must(amsa_run_check(run, 4, &check, &error));
  fprintf(out, "\"states\": %d, \"megabytes\": \"%.4g\",\n", (int)check->states,
          check->bytes / 1e6);
  const amsa_run_summary *summary = NULL;
  must(amsa_run_solve(run, AMSA_CREATE, &error));
  must(amsa_run_summarize(run, &summary, &error));
  fprintf(out, "\"mean\": \"%.6g\", \"far_from\": \"%s\", \"remedy\": \"%s\",\n",
          summary->metric[0].value, summary->far_from, summary->remedy[0]);
  amsa_evaluate_request request = {.policy = "result.h5", .trial = 0};
  must(amsa_run_evaluate(run, &request, &error));
  fprintf(out, "\"exploitability\": %.17g,\n", amsa_run_metric(run, "exploitability", 0));
  amsa_run_destroy(run);
}

static void simulate(FILE *out) {
  amsa_run *run = run_with("{players: 20, episodes: 5}");
  const amsa_simulation_summary *summary = NULL;
  must(amsa_run_simulate(run, "result.h5", 0, NULL, &summary, &error));
  fprintf(out, "\"return\": %.17g,\n", summary->all.measure[AMSA_PLAYERS_RETURN].value);
  amsa_run_destroy(run);
}

static void sweep(FILE *out, const char *settings) {
  amsa_run *run = run_with(settings);
  const amsa_sweep_summary *summary = NULL;
  amsa_sweep_request request = {.directory = "sweep"};
  must(amsa_run_set(run, "sweep.stop.iterations=[1,2]", &error));
  must(amsa_run_sweep(run, &request, &summary, &error));
  fprintf(out, "\"table\": \"%s\", \"finished\": %d,\n", summary->table,
          summary->count[AMSA_FINISHED]);
  amsa_run_destroy(run);
}

static void refuse(FILE *out) {
  amsa_run *run = run_with("game:\n  name: beach_bar\nsampler: {name: exact, agents: 5}");
  amsa_run_solve(run, AMSA_UNSAVED, &error);
  fprintf(out, "\"error\": [\"%s\", \"%s\", \"%s\", \"%s\"],\n", error.place, error.key,
          error.cause, error.remedy);
  amsa_run_destroy(run);
}

/* The argument is the settings. The last rank writes, since all have the answers. */
int main(int argc, char **argv) {
  int rank = 0, ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  FILE *out = fopen(rank == ranks - 1 ? "answers.json" : "/dev/null", "w");
  FILE *lists = fopen(rank == ranks - 1 ? "lists.txt" : "/dev/null", "w");
  fputs("{", out);
  solve_and_evaluate(out, argv[1]);
  simulate(out);
  sweep(out, argv[1]);
  refuse(out);
  fprintf(out, "\"first_game\": \"%s\"}\n", amsa_built_in_game(0)->name);
  must(amsa_games_print(lists, NULL, &error));
  amsa_settings_print(lists);
  fclose(lists);
  fclose(out);
  return MPI_Finalize();
}
