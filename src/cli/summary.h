/* What the program says at the end of a run: how good the answer is, and what to do next. */
#ifndef AMSA_CLI_SUMMARY_H
#define AMSA_CLI_SUMMARY_H

#include "run/run.h"

/* Local, on the first rank. */
void amsa_print_summary(const amsa_run *run);

#endif
