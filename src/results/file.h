/* The result file while rank 0 writes it. */
#ifndef AMSA_RESULTS_FILE_H
#define AMSA_RESULTS_FILE_H

#include "results/layout.h"
#include "storage/writer.h"

/* A dataset being filled. */
typedef struct amsa_sheet {
  amsa_item item;
  amsa_h5_dataset dataset;
  hid_t type;
  uint64_t digest;
  int64_t filled;
} amsa_sheet;

/* A dimension scale. Each group has its own, since netCDF readers look for them there. */
typedef struct amsa_scale {
  amsa_group group;
  const char *axis;
  int64_t length;
  amsa_axis labelled; /* the game's axis, if there are labels */
  amsa_label_type labels;
  size_t size; /* of an entry */
  amsa_sheet sheet;
} amsa_scale;

typedef struct amsa_result_file {
  amsa_writer writer;
  const amsa_game_instance *game; /* or NULL */
  int sheets, scales;
  amsa_sheet *sheet; /* the layout's items, then those that rank 0 holds whole */
  amsa_scale *scale;
  uint64_t digest; /* of the datasets that are finished */
} amsa_result_file;

/* The sheet takes over `type`. Finishing is safe for a sheet that was never created. */
void amsa_sheet_create(amsa_result_file *file, amsa_sheet *sheet, hid_t type);
void amsa_sheet_put(amsa_result_file *file, amsa_sheet *sheet, int64_t first, int64_t count,
                    const void *values);
void amsa_sheet_finish(amsa_result_file *file, amsa_sheet *sheet);

/* Finds the scales that the sheets need, and returns the bytes that they take at most. A failure is
 * left in the arena. */
double amsa_scales_plan(amsa_result_file *file, amsa_arena *arena);
/* Writes them, and attaches them to the open sheets. */
void amsa_scales_write(amsa_result_file *file);

/* Collective. Brings every rank's pieces to the sheets of rank 0, whose `file` alone is used, one
 * slab at a time. `buffer` has amsa_gather_bytes. */
size_t amsa_gather_bytes(const amsa_layout *layout);
void amsa_gather(const amsa_comm *world, const amsa_layout *layout,
                 const amsa_result_content *content, char *buffer, amsa_result_file *file);

#endif
