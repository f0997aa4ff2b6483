#include "systems/custom/custom.h"
#include "systems/custom/nested.h"

const amsa_system_type amsa_nested_system = AMSA_CUSTOM_KIND(
    &amsa_nested_calls, "nested", "A test problem with any number of levels and a known root",
    amsa_nested_options, sizeof(amsa_nested));
