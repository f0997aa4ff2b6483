/* The alias tables from which many agents draw. Every rank holds all of them and builds the part
 * that belongs to its block of the model. A row is node * actions + action, with global nodes. */
#ifndef AMSA_SAMPLERS_ALIAS_TABLES_H
#define AMSA_SAMPLERS_ALIAS_TABLES_H

#include "model/model.h"
#include "samplers/alias.h"

typedef struct amsa_span {
  uint32_t start, count;
} amsa_span;

typedef struct amsa_tables {
  amsa_alias *action;    /* [row]; the outcomes are rows */
  amsa_span *span;       /* [row], into `successor`; NULL for a simulator */
  amsa_alias *successor; /* the outcomes are nodes */
  uint32_t even_count;   /* if every row has this many successors from row * even_count; else 0 */
  int64_t *rank_start;   /* into `successor` */
  double *probability;
  uint32_t *work;
} amsa_tables;

/* Collective over `communicator`, with failures agreed. Transitions that never change are tabulated
 * now. */
int amsa_alias_tables_open(amsa_tables *tables, amsa_model *model, const amsa_comm *comm,
                           amsa_arena *arena, amsa_error *error);

/* Collective over the model's communicator. `policy` is one layer. */
void amsa_alias_tables_update(amsa_tables *tables, amsa_model *model, const double *policy,
                              const amsa_crowd *crowd);

#endif
