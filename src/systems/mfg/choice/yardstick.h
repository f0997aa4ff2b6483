/* What the exploitability of a continuous choice is measured against. */
#ifndef AMSA_SYSTEMS_MFG_CHOICE_YARDSTICK_H
#define AMSA_SYSTEMS_MFG_CHOICE_YARDSTICK_H

#include "systems/mfg/choice/response.h"

/* NaN if memory ran out. */
double amsa_choice_yardstick(amsa_response *response);

#endif
