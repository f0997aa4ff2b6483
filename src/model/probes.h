/* Questions about a block in one crowd. Findings go to model->fault. */
#ifndef AMSA_MODEL_PROBES_H
#define AMSA_MODEL_PROBES_H

#include "model/model.h"

/* Rewards and transitions depend on their arguments alone: not on earlier calls, on the other
 * states of a batch, or on a part of the field that the game does not declare. `room` holds the
 * rewards of one tile. */
void amsa_probe_callbacks(amsa_model *model, const amsa_crowd *crowd, double *room);

/* The last of these alone, for one tile, and to the bit. */
void amsa_probe_declarations(amsa_model *model, const amsa_crowd *crowd, int64_t tile,
                             double *room);

/* The initial masses do not depend on the batch, and each axis has one type of label. */
void amsa_probe_initial(amsa_model *model);
int amsa_probe_labels(const amsa_model *model, amsa_error *error);

/* Checks every row, and `draws` results of `step` against it if the game has one. `room` holds two
 * zeros for each state of the game. Returns the number of rows. */
int64_t amsa_probe_rows(amsa_model *model, const amsa_crowd *crowd, int draws, double *room);

/* Checks the library's own draws from the frozen rows of a model. */
void amsa_probe_draws(amsa_model *model, const amsa_crowd *crowd, int draws);

#endif
