/* Writing a table as UTF-8 CSV, cell by cell. The file appears whole or not at all. */
#ifndef AMSA_STORAGE_CSV_H
#define AMSA_STORAGE_CSV_H

#include "storage/output.h"

#include <stdio.h>

typedef struct amsa_csv {
  amsa_output output;
  FILE *stream;
  bool in_row;
} amsa_csv;

/* If another process is writing `path`, it `waits` or is refused. amsa_csv_close follows always. */
int amsa_csv_open(amsa_csv *csv, const char *path, bool waits, amsa_error *error);

/* Quoted where needed. Text that a spreadsheet would take for a formula gets a leading apostrophe.
 */
void amsa_csv_text(amsa_csv *csv, const char *text);
/* With digits enough to read back to the same bits. NaN is an empty cell. */
void amsa_csv_number(amsa_csv *csv, double value);
void amsa_csv_end_row(amsa_csv *csv);

/* After the last row. Refuses if the table would replace a file that a user wrote or edited; the
 * message ends with `remedy`. With NULL it only tells whether all was written. */
int amsa_csv_check(amsa_csv *csv, const char *remedy, amsa_error *error);

/* Publishes the table if `code` is AMSA_OK and all was written; else discards it. Returns `code` or
 * its own failure. */
int amsa_csv_close(amsa_csv *csv, int code, amsa_error *error);

#endif
