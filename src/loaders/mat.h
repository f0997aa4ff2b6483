/* What mat.c and mat_matrices.c share. archive.h has the overview. */
#ifndef AMSA_LOADERS_MAT_H
#define AMSA_LOADERS_MAT_H

#include "loaders/archive.h"

#include <matio.h>

/* ---- mat_matrices.c. The variables have been read. ---- */

/* The type in which matio holds a variable's values; negative unless they are real numbers. */
hid_t amsa_mat_number_type(const matvar_t *variable);
/* The product of its lengths, or -1 if that is absurd. */
int64_t amsa_mat_count(const matvar_t *variable);
int amsa_mat_refuse_damage(amsa_game_tables *tables);

/* A sparse matrix, or a cell array as [state, next state, action], with its zeros. */
int amsa_mat_put_dense(amsa_h5_game *game, const char *name, matvar_t *variable);

/* A sparse matrix or a cell array as the sparse /transition. If `reward` is by transition too, it
 * puts its means, and sets *has_reward. */
int amsa_mat_put_transition(amsa_h5_game *game, matvar_t *transition, matvar_t *reward,
                            bool *has_reward);

#endif
