#include "storage/array_file.h"

#include "results/file.h"

#include <stdio.h>
#include <string.h>

/* Returns what the file takes at most. */
static double plan(amsa_result_file *file, const amsa_attribute *attributes,
                   const amsa_arrays *arrays, amsa_arena *arena) {
  double bytes = 16384;
  for (; attributes->name; attributes++)
    bytes += 256 + (attributes->text ? (double)strlen(attributes->text) : 0);
  file->sheet = AMSA_NEW(arena, amsa_sheet, arrays->count);
  for (; file->sheet && file->sheets < arrays->count; file->sheets++) {
    const amsa_array *array = &arrays->item[file->sheets];
    amsa_item *item = &file->sheet[file->sheets].item;
    *item = (amsa_item){.group = AMSA_AT_ROOT, .element = array->element, .axes = array->axes};
    snprintf(item->path, sizeof item->path, "/%s", array->name);
    memcpy(item->axis, array->axis, sizeof array->axis);
    memcpy(item->shape, array->shape, sizeof array->shape);
    bytes += amsa_writer_bytes(amsa_element_size(item->element), item->axes, item->shape);
  }
  return bytes + amsa_scales_plan(file, arena);
}

int amsa_array_file_write(const amsa_output *output, const amsa_attribute *attributes,
                          const amsa_arrays *arrays, const amsa_game_instance *game,
                          amsa_error *error) {
  amsa_arena arena = {0};
  amsa_result_file file = {.game = game};
  amsa_writer *writer = &file.writer;
  double bytes = plan(&file, attributes, arrays, &arena);
  int code = amsa_arena_check(&arena, error);
  if (!code) {
    amsa_writer_open(writer, output, output->path, bytes);
    for (const amsa_attribute *a = attributes; a->name; a++) {
      amsa_writer_text(writer, writer->file.id, a->name, a->text);
      if (!a->text)
        amsa_writer_numbers(writer, writer->file.id, a->name, H5T_NATIVE_DOUBLE, 0, &a->number);
    }
    for (int i = 0; i < file.sheets; i++) {
      amsa_sheet *sheet = &file.sheet[i];
      amsa_sheet_create(&file, sheet, H5Tcopy(amsa_element_type(sheet->item.element)));
      amsa_sheet_put(&file, sheet, 0, sheet->dataset.count, arrays->item[i].data);
    }
    amsa_scales_write(&file);
    for (int i = 0; i < file.sheets; i++) amsa_sheet_finish(&file, &file.sheet[i]);
    code = amsa_writer_close(writer, error);
  }
  amsa_arena_release(&arena);
  return code;
}
