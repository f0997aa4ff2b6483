/* What the program can tell about how it was launched: alone, or by mpirun or srun. */
#ifndef AMSA_CLI_LAUNCH_H
#define AMSA_CLI_LAUNCH_H

#include "parallel/comm.h"

/* Without starting MPI: whether mpirun gave this very command to the first rank as well. A rank's
 * variables cannot tell: a script inherits them, and may give each rank a command of its own. */
bool amsa_launch_repeats_first(int argc, char **argv);

/* Starts MPI and opens the communicator of all ranks. It may leave a note. */
void amsa_launch_start(amsa_comm *world, amsa_error *error);

/* The width of the terminal on which stderr ends up; 0 if it goes to a file or a pipe. */
int amsa_launch_columns(void);

#endif
