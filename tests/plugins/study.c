/* A user's program, in C and in C++: the last rank solves a plugin's game by itself. */
#include <amsa/amsa.h>
#include <amsa/system.h>

#include <stdio.h>

static int solve(MPI_Comm comm, const char *game) {
  static amsa_error error;
  amsa_run *run = NULL;
  int code = amsa_run_create(&run, comm, &error);
  if (!code) code = amsa_run_set(run, game, &error);
  if (!code) code = amsa_run_set(run, "stop.iterations=50", &error);
  if (!code) code = amsa_run_solve(run, AMSA_UNSAVED, &error);
  if (code) fprintf(stderr, "%s\n", error.message);
  if (!code) printf("%.17g\n", amsa_run_metric(run, "exploitability", 0));
  amsa_run_destroy(run);
  return code;
}

int main(int argc, char **argv) {
  int rank = 0, ranks = 0;
  MPI_Comm own;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_split(MPI_COMM_WORLD, rank == ranks - 1, rank, &own);
  int code = rank == ranks - 1 ? solve(own, argv[1]) : 0;
  MPI_Comm_free(&own);
  MPI_Finalize();
  return code;
}
