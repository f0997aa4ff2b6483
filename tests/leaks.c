/* Linked into programs that are built with the sanitizers. Open MPI loses memory as it starts and
 * ends, and telling that from our own leaks by their call stacks makes every malloc very slow. So
 * the start is not watched, and the check comes before the end. */
#include <mpi.h>

void __lsan_disable(void);
void __lsan_enable(void);
void __lsan_do_leak_check(void);

int MPI_Init(int *argc, char ***argv) {
  __lsan_disable();
  int code = PMPI_Init(argc, argv);
  __lsan_enable();
  return code;
}

int MPI_Finalize(void) {
  __lsan_do_leak_check();
  return PMPI_Finalize();
}
