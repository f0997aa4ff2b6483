#include "base/text.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define BYTES(literal) literal, sizeof(literal) - 1

static void expect_text(const char *bytes, int64_t size, const char *expected) {
  amsa_arena arena = {0};
  amsa_error error = {0};
  amsa_text text = {0};
  int code = amsa_text_decode(&arena, bytes, size, &text, &error);
  assert_int_equal(code, expected ? AMSA_OK : AMSA_BAD_INPUT);
  if (expected) {
    assert_string_equal(text.data, expected);
    assert_int_equal(text.length, strlen(expected));
  }
  amsa_arena_release(&arena);
}

static void decodes_what_editors_save(void **state) {
  (void)state;
  expect_text(BYTES(""), "");
  expect_text(BYTES("\xEF\xBB\xBFx\r\ny\rz\n\n\x1A"), "x\ny\nz\n\n");
  expect_text(BYTES("\xFF\xFEx\0\r\0\n\0\x3D\xD8\x00\xDE"), "x\n\xF0\x9F\x98\x80");
  expect_text(BYTES("\xFE\xFF\0x\0\xE9"), "x\xC3\xA9");
  expect_text(BYTES("x\0y\0"), "xy");
  expect_text(BYTES("\0x\0y"), "xy");
  expect_text(BYTES("\xE9t\x80"), "\xC3\xA9t\xE2\x82\xAC");
  expect_text(BYTES("\xF1u,stay"), "\xC3\xB1u,stay");
  expect_text(BYTES("the state of the town, \xC3\xB1u"), "the state of the town, \xC3\xB1u");
  expect_text(BYTES("\xFF\xFEx\0y"), NULL);
  expect_text(BYTES("\x89HDF\r\n\x1A\n\0\0\0\0"), NULL);
}

static void finds_the_encoding_of_a_late_label(void **state) {
  (void)state;
  char bytes[5000] = "", expected[5000] = "";
  memset(bytes, 'x', 4001);
  memset(expected, 'x', 4001);
  memcpy(bytes + 4001, "\xE9", 2);
  memcpy(expected + 4001, "\xC3\xA9", 3);
  expect_text(bytes, 4002, expected);
  expect_text(expected, 4003, expected);
}

static void reads_numbers(void **state) {
  (void)state;
  double real = 0;
  int64_t whole = 0;
  assert_true(amsa_parse_real(" -1_000.5e-1 ", &real) && real == -100.05);
  assert_true(amsa_parse_real(".001", &real) && real == 0.001);
  assert_true(amsa_parse_real("-.Inf", &real) && real == -INFINITY);
  assert_true(amsa_parse_integer("2.5e6", &whole) && whole == 2500000);
  assert_true(amsa_parse_integer("0.0", &whole) && whole == 0);
  assert_true(amsa_parse_integer("9223372036854775807", &whole) && whole == INT64_MAX);
  const char *not_numbers[] = {"",     ".",  "-",  "1,5", "1e",  "0x10",
                               "1__0", "_1", "1_", "1 2", "info"};
  for (size_t i = 0; i < sizeof not_numbers / sizeof *not_numbers; i++)
    assert_false(amsa_parse_real(not_numbers[i], &real));
  const char *not_whole[] = {"1.5", "1e-1", "9223372036854775808", "1e19", "1e99999999999", "inf"};
  for (size_t i = 0; i < sizeof not_whole / sizeof *not_whole; i++)
    assert_false(amsa_parse_integer(not_whole[i], &whole));
}

static void prints_numbers_that_read_back(void **state) {
  (void)state;
  char text[AMSA_REAL_TEXT];
  assert_string_equal(amsa_format_real(0, text), "0");
  assert_string_equal(amsa_format_real(0.1 + 0.2, text), "0.30000000000000004");
  assert_string_equal(amsa_format_real(-1200, text), "-1200");
  assert_string_equal(amsa_format_real(12.5, text), "12.5");
  assert_string_equal(amsa_format_real(1e-4, text), "0.0001");
  assert_string_equal(amsa_format_real(1e-20, text), "1.0e-20");
  assert_string_equal(amsa_format_real(5e-324, text), "5.0e-324");
  for (uint64_t i = 0; i < 20000; i++) {
    uint64_t word = amsa_random_word(1, 0, i);
    int power = i % 2 ? (int)(word % 2000) - 1130 : (int)(word % 90) - 85;
    double value = ldexp((double)(int64_t)word, power), back = 0;
    assert_true(amsa_parse_real(amsa_format_real(value, text), &back));
    assert_true(back == value && strtod(text, NULL) == value);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(decodes_what_editors_save),
                                     cmocka_unit_test(finds_the_encoding_of_a_late_label),
                                     cmocka_unit_test(reads_numbers),
                                     cmocka_unit_test(prints_numbers_that_read_back)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
