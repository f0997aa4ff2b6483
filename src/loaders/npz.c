/* A zip archive of .npy files, as numpy.lib.format specifies them: a signature, a version, the
 * length of the header, the header as a Python dict, and the values. */
#include "loaders/archive.h"

#include <stdlib.h>
#include <string.h>
#include <unicode/ucnv.h>
#include <zip.h>

enum { LONGEST_HEADER = 1 << 16, LONGEST_ELEMENT = 1 << 20 };

typedef struct {
  amsa_variable variable;
  char kind; /* NumPy's letter */
  bool big_endian;
  int64_t size, count; /* of an element, and of the elements */
} array;

/* ---- The header ---- */

static const char *after_key(const char *header, const char *key) {
  const char *at = strstr(header, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), ": ") : "";
}

static bool parse_shape(const char *text, array *self) {
  amsa_variable *variable = &self->variable;
  self->count = 1;
  if (*text++ != '(') return false;
  while (*text >= '0' && *text <= '9' && variable->axes < AMSA_H5_MAX_AXES) {
    char *end = NULL;
    int64_t length = variable->shape[variable->axes++] = strtoll(text, &end, 10);
    if (__builtin_mul_overflow(self->count, length, &self->count)) return false;
    text = end + strspn(end, "L, "); /* Python 2 wrote 3L */
  }
  return *text == ')';
}

static bool parse_header(const char *header, array *self) {
  const char *type = after_key(header, "'descr'"), *order = after_key(header, "'fortran_order'");
  self->variable.column_major = strncmp(order, "True", 4) == 0;
  if (!self->variable.column_major && strncmp(order, "False", 5) != 0) return false;
  if (!parse_shape(after_key(header, "'shape'"), self)) return false;
  if (*type == '[') return true; /* records, which have no kind */
  if (*type != '\'' || !type[1] || !strchr("<>|", type[1]) || !type[2]) return false;
  self->big_endian = type[1] == '>';
  self->kind = type[2];
  self->size = strtol(type + 3, NULL, 10);
  if (self->size < 0 || self->size > LONGEST_ELEMENT) return false;
  if (self->kind == 'U') self->size *= 4;
  return true;
}

static hid_t float_type(int64_t size) {
  if (size == sizeof(double)) return H5Tcopy(H5T_NATIVE_DOUBLE);
  if (size == sizeof(long double)) return H5Tcopy(H5T_NATIVE_LDOUBLE);
  if (size != 4 && size != 2) return H5I_INVALID_HID;
  hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
  if (size == 2) {
    H5Tset_fields(type, 15, 10, 5, 0, 10);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, 15);
  }
  return type;
}

/* For H5Tclose; negative if the elements are neither real numbers nor texts. */
static hid_t type_of(const array *self) {
  hid_t type = H5I_INVALID_HID;
  if (!self->kind || !self->size) return type;
  if (strchr("SU", self->kind)) return amsa_h5_string_type((size_t)self->size);
  if (self->kind == 'f') type = float_type(self->size);
  if (strchr("biu", self->kind) && self->size <= 8) {
    type = H5Tcopy(self->kind == 'i' ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64);
    H5Tset_size(type, (size_t)self->size);
  }
  if (type > 0) H5Tset_order(type, self->big_endian ? H5T_ORDER_BE : H5T_ORDER_LE);
  return type;
}

/* ---- An array ---- */

static int refuse_damage(amsa_game_tables *tables) {
  return amsa_refuse(tables, "the file is truncated or damaged");
}

static bool read_bytes(zip_file_t *file, void *to, int64_t size) {
  for (int64_t done = 0, got = 0; done < size; done += got) {
    got = zip_fread(file, (char *)to + done, (zip_uint64_t)amsa_smaller(size - done, 1 << 24));
    if (got <= 0) return false;
  }
  return true;
}

/* Also takes its length from `left`. */
static int read_header(amsa_game_tables *tables, zip_file_t *file, array *self, int64_t *left) {
  unsigned char start[12] = {0};
  if (!read_bytes(file, start, 10) || memcmp(start, "\x93NUMPY", 6) != 0)
    return refuse_damage(tables);
  bool wide = start[6] > 1;
  if (wide && !read_bytes(file, start + 10, 2)) return refuse_damage(tables);
  int64_t length = start[8] | start[9] << 8 | start[10] << 16 | (int64_t)start[11] << 24;
  char *header = AMSA_NEW(&tables->scratch, char, LONGEST_HEADER + 1);
  if (!header) return amsa_check_memory(tables);
  *left -= (wide ? 12 : 10) + length;
  bool sound =
      length <= LONGEST_HEADER && read_bytes(file, header, length) && parse_header(header, self);
  return sound ? AMSA_OK : refuse_damage(tables);
}

/* From UTF-32, in place: no character grows. */
static int recode(amsa_game_tables *tables, const array *self, char *values) {
  char *text = AMSA_NEW(&tables->scratch, char, self->size);
  if (!text) return amsa_check_memory(tables);
  for (char *at = values; at < values + self->count * self->size; at += self->size) {
    UErrorCode status = U_ZERO_ERROR;
    memset(text, 0, (size_t)self->size);
    ucnv_convert("UTF-8", self->big_endian ? "UTF-32BE" : "UTF-32LE", text, (int32_t)self->size, at,
                 (int32_t)self->size, &status);
    if (U_FAILURE(status)) return refuse_damage(tables);
    memcpy(at, text, (size_t)self->size);
  }
  return AMSA_OK;
}

static int copy_values(amsa_h5_game *game, zip_file_t *file, array *self, int64_t bytes) {
  amsa_game_tables *tables = game->tables;
  if (bytes % self->size || bytes / self->size != self->count) return refuse_damage(tables);
  char *values = AMSA_NEW(&tables->scratch, char, bytes + 1);
  if (!values) return amsa_check_memory(tables);
  /* libzip compares the checksum once it meets the end. */
  if (!read_bytes(file, values, bytes) || zip_fread(file, values + bytes, 1) != 0)
    return refuse_damage(tables);
  if (self->kind == 'U') AMSA_TRY(recode(tables, self, values));
  self->variable.values = values;
  return amsa_archive_put(game, &self->variable);
}

static int copy_array(amsa_h5_game *game, zip_file_t *file, const char *name, int64_t bytes) {
  amsa_game_tables *tables = game->tables;
  array self = {.variable.name = name};
  AMSA_TRY(read_header(tables, file, &self, &bytes));
  if (self.kind == 'O')
    return amsa_refuse(tables, "it holds Python objects, such as sparse matrices, which only "
                               "Python reads; save plain arrays, or use amsa.write_game");
  self.variable.type = type_of(&self);
  if (self.variable.type < 0) return amsa_refuse(tables, "it must hold real numbers or strings");
  int code = copy_values(game, file, &self, bytes);
  H5Tclose(self.variable.type);
  return code;
}

/* ---- The archive ---- */

static int copy_member(amsa_h5_game *game, zip_t *zip, zip_uint64_t index, const char *name) {
  amsa_game_tables *tables = game->tables;
  amsa_archive_enter(tables, name);
  zip_stat_t member;
  zip_file_t *file = zip_stat_index(zip, index, 0, &member) ? NULL : zip_fopen_index(zip, index, 0);
  if (!file) return amsa_refuse(tables, "it cannot be unpacked: %s", zip_strerror(zip));
  int code = copy_array(game, file, name, (int64_t)(member.size & INT64_MAX / 2));
  zip_fclose(file);
  amsa_arena_release(&tables->scratch);
  return code;
}

static int copy_members(amsa_h5_game *game, zip_t *zip) {
  amsa_game_tables *tables = game->tables;
  int64_t count = zip_get_num_entries(zip, 0);
  const char **names = AMSA_NEW(&tables->arena, const char *, count + 1);
  for (int64_t i = 0; names && i < count; i++) {
    const char *name = zip_get_name(zip, (zip_uint64_t)i, 0), *dot = name ? strrchr(name, '.') : 0;
    if (!dot || strcmp(dot, ".npy") != 0)
      return amsa_refuse(tables, "it is a zip archive (.xlsx, .ods), and not NumPy's; unpack it, "
                                 "or save the game as CSV or HDF5");
    names[i] = amsa_arena_print(&tables->arena, "%.*s", (int)(dot - name), name);
  }
  if (!names || amsa_check_memory(tables)) return amsa_check_memory(tables);
  AMSA_TRY(amsa_find_variables(game, names));
  for (int64_t i = 0; i < count; i++)
    if (amsa_variable_counts(game, names[i]))
      AMSA_TRY(copy_member(game, zip, (zip_uint64_t)i, names[i]));
  return AMSA_OK;
}

static int copy_archive(amsa_h5_game *game) {
  /* Without the check of consistency, a damaged name would drop its variable. */
  zip_t *zip = zip_open(game->tables->path, ZIP_RDONLY | ZIP_CHECKCONS, NULL);
  if (!zip) return refuse_damage(game->tables);
  int code = copy_members(game, zip);
  zip_discard(zip);
  return code;
}

static int describe(amsa_game_tables *tables) {
  return amsa_archive_describe(tables, copy_archive);
}

const amsa_game_reader amsa_npz_game_reader = {describe, amsa_h5_load_block, amsa_h5_close_game,
                                               .indexed = true};
