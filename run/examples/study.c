/* Solves a built-in game through the library. docs/library.md says how to build it. */
#include <amsa/amsa.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  amsa_run *run = NULL;
  amsa_error error = {0};
  const amsa_solution *policy = NULL;
  int failed = amsa_run_create(&run, MPI_COMM_WORLD, &error) ||
               amsa_run_read_text(run, "game: {name: beach_bar}", &error) ||
               amsa_run_set(run, "stop.tolerance=1e-6", &error) ||
               amsa_run_solve(run, AMSA_UNSAVED, &error) ||
               amsa_run_solution(run, "policy", 0, &policy, &error);

  if (rank == 0 && failed) fprintf(stderr, "%s\n", error.message);
  if (rank == 0 && !failed)
    printf("%s: exploitability %.17g, first probability %.17g\n",
           amsa_status_name(amsa_run_status(run)), amsa_run_metric(run, "exploitability", 0),
           policy->values[0]);
  amsa_run_destroy(run);
  MPI_Finalize();
  return failed;
}
