#include "storage/csv.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static int unsaved(const amsa_csv *csv, amsa_error *error) {
  return amsa_fail(error, AMSA_FAILED, "%s: could not be saved: %s", csv->output.path,
                   strerror(errno ? errno : EIO));
}

int amsa_csv_open(amsa_csv *csv, const char *path, bool waits, amsa_error *error) {
  *csv = (amsa_csv){0};
  AMSA_TRY(amsa_output_claim(&csv->output, path, waits, error));
  csv->output.sealed = true;
  csv->stream = fopen(csv->output.temporary, "wx");
  return csv->stream ? AMSA_OK : unsaved(csv, error);
}

static void begin_cell(amsa_csv *csv) {
  if (csv->in_row) putc_unlocked(',', csv->stream);
  csv->in_row = true;
}

static bool is_formula(const char *text) {
  if (text[0] == '\t' || text[0] == '\r') return true;
  text += strspn(text, " ");
  if (!text[0] || !strchr("=+-@", text[0])) return false;
  char *end = NULL;
  double number = strtod(text, &end);
  return *end || !isfinite(number); /* a signed number is harmless */
}

void amsa_csv_text(amsa_csv *csv, const char *text) {
  begin_cell(csv);
  bool quoted = strpbrk(text, ",;\"\t\r\n");
  if (quoted) putc_unlocked('"', csv->stream);
  if (is_formula(text)) putc_unlocked('\'', csv->stream);
  for (; *text; text++) {
    if (*text == '"') putc_unlocked('"', csv->stream);
    putc_unlocked(*text, csv->stream);
  }
  if (quoted) putc_unlocked('"', csv->stream);
}

void amsa_csv_number(amsa_csv *csv, double value) {
  begin_cell(csv);
  if (isnan(value)) return;
  char text[AMSA_REAL_TEXT];
  if (fabs(value) < 1e15 && value == floor(value))
    fprintf(csv->stream, "%lld", (long long)value); /* an index, most often: far quicker */
  else
    fputs(amsa_format_real(value, text), csv->stream);
}

void amsa_csv_end_row(amsa_csv *csv) {
  putc_unlocked('\n', csv->stream);
  csv->in_row = false;
}

int amsa_csv_check(amsa_csv *csv, const char *remedy, amsa_error *error) {
  const amsa_output *output = &csv->output;
  if (fflush(csv->stream) || ferror(csv->stream)) return unsaved(csv, error);
  if (!remedy || amsa_is_replaceable(output->path, output->temporary)) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s exists and is no table as amsa wrote it; %s",
                   output->path, remedy);
}

int amsa_csv_close(amsa_csv *csv, int code, amsa_error *error) {
  if (csv->stream) {
    bool failed = ferror(csv->stream);
    if ((fclose(csv->stream) || failed) && !code) code = unsaved(csv, error);
    if (!code) code = amsa_output_publish(&csv->output, csv->output.path, error);
  }
  amsa_output_release(&csv->output);
  csv->stream = NULL;
  return code;
}
