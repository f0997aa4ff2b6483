#include "cli/cli.h"

#include <math.h>

void amsa_json_number(double value) {
  if (isfinite(value)) printf("%.17g", value);
  if (!isfinite(value)) fputs("null", stdout);
}

void amsa_json_text(const char *text) {
  if (!text) {
    fputs("null", stdout);
    return;
  }
  putchar('"');
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c == '"' || *c == '\\') putchar('\\');
    printf(*c < ' ' ? "\\u%04x" : "%c", *c);
  }
  putchar('"');
}
