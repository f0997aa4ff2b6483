/* What `amsa run` and `amsa resume` print at the end. */
#ifndef AMSA_CLI_SUMMARY_H
#define AMSA_CLI_SUMMARY_H

#include "run/run.h"

/* Collective; rank 0 prints. */
void amsa_print_summary(amsa_run *run);

#endif
