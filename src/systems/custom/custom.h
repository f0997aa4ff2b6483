/* A system of the public interface, amsa/system.h, as the solver takes it. */
#ifndef AMSA_SYSTEMS_CUSTOM_CUSTOM_H
#define AMSA_SYSTEMS_CUSTOM_CUSTOM_H

#include "solver/trial.h"

#include <amsa/system.h>

/* The kind that runs `calls`, which must outlive it. amsa_problem_describe checks the descriptor.
 */
amsa_system_type amsa_custom_kind(const amsa_system *calls);

/* A problem's options are the system's own data and then, aligned, what its `setup` told. */
#define AMSA_CUSTOM_INFO_AT(data_size) (((data_size) + 15) / 16 * 16)

/* The same kind as a constant initializer, for a built-in system. */
#define AMSA_CUSTOM_KIND(calls, its_name, its_summary, its_options, data_size)  \
  {                                                                             \
    .name = (its_name), .summary = (its_summary), .options = (its_options),     \
    .options_size = AMSA_CUSTOM_INFO_AT(data_size) + sizeof(amsa_system_info),  \
    .needs_agents = true, .context = (calls), .describe = amsa_custom_describe, \
    .release = amsa_custom_release, .methods = amsa_custom_methods              \
  }

int amsa_custom_describe(amsa_problem *problem, amsa_error *error);
void amsa_custom_release(amsa_problem *problem);
extern const amsa_method *const amsa_custom_methods[];

#endif
