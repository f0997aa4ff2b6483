#include "results/file.h"
#include "storage/digest.h"

#include <errno.h>

void amsa_sheet_create(amsa_result_file *file, amsa_sheet *sheet, hid_t type) {
  sheet->type = type;
  amsa_writer_create(&file->writer, &sheet->dataset, sheet->item.path, type, sheet->item.axes,
                     sheet->item.shape);
}

void amsa_sheet_put(amsa_result_file *file, amsa_sheet *sheet, int64_t first, int64_t count,
                    const void *values) {
  amsa_writer_put(&file->writer, &sheet->dataset, sheet->type, first, count, values);
  sheet->digest += amsa_digest_elements(values, sheet->dataset.element_size, first, count);
  sheet->filled += count;
}

void amsa_sheet_finish(amsa_result_file *file, amsa_sheet *sheet) {
  if (sheet->dataset.id > 0) {
    /* Ranks that disagree about who holds what must not leave a file with holes. */
    errno = ENODATA;
    amsa_writer_check(&file->writer, sheet->filled == sheet->dataset.count ? 0 : -1);
    char digest[AMSA_DIGEST_SIZE];
    amsa_digest_print(sheet->digest, digest);
    amsa_writer_word(&file->writer, sheet->dataset.id, "digest", digest);
    file->digest += amsa_digest_dataset(sheet->item.path, &sheet->dataset, digest);
    amsa_writer_finish(&file->writer, &sheet->dataset);
  }
  if (sheet->type > 0) H5Tclose(sheet->type);
  sheet->type = 0;
}
