/* Files, groups, attributes and strings. */
#include "storage/hdf5.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

hid_t amsa_h5_access(void) {
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_sec2(access);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MAJOR == 1 && H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  H5Pset_file_locking(access, false, true);
#endif
  return access;
}

static uint64_t little_endian(const unsigned char *bytes, int size) {
  uint64_t value = 0;
  while (size--) value = value << 8 | bytes[size];
  return value;
}

/* Whether the objects of the heap at `start` follow one another up to its end. */
static bool heap_is_sound(int descriptor, uint64_t start, uint64_t size) {
  enum { HEADER = 16, MOST_OBJECTS = 1 << 16 };
  uint64_t at = HEADER;
  for (int objects = 0; at + HEADER <= size; objects++) {
    unsigned char header[HEADER];
    if (objects > MOST_OBJECTS) return false;
    if (pread(descriptor, header, HEADER, (off_t)(start + at)) != HEADER) return false;
    uint64_t length = little_endian(header + 8, 8);
    if (length > size - at) return false;
    if (little_endian(header, 2) == 0) return at + length == size; /* the free rest */
    at += HEADER + (length + 7) / 8 * 8;
  }
  return at <= size;
}

/* Strings of variable length lie in heaps without a checksum, and HDF5 1.10 loops for ever on a
 * zeroed one. Those of a result's root attributes begin near the start of the file. */
static bool heaps_are_sound(int descriptor) {
  unsigned char start[1 << 15];
  ssize_t size = pread(descriptor, start, sizeof start, 0);
  bool wide_lengths = size > 16 && start[start[8] < 2 ? 14 : 10] == 8;
  for (ssize_t at = 0; wide_lengths && at + 16 <= size; at++)
    if (memcmp(start + at, "GCOL\1\0\0", 8) == 0 &&
        !heap_is_sound(descriptor, (uint64_t)at, little_endian(start + at + 8, 8)))
      return false;
  return true;
}

/* What is wrong with a file, as far as that shows without HDF5; else NULL. */
static const char *inspect(const char *path, bool *has_signature) {
  int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return strerror(errno);
  struct stat status = {0};
  char start[8] = "";
  const char *fault = NULL;
  if (fstat(descriptor, &status) || !S_ISREG(status.st_mode))
    fault = S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file";
  else if (pread(descriptor, start, sizeof start, 0) == 0)
    fault = "the file is empty";
  *has_signature = memcmp(start, "\211HDF\r\n\032\n", 8) == 0;
  if (*has_signature && !heaps_are_sound(descriptor)) fault = "the file is truncated or damaged";
  close(descriptor);
  return fault;
}

int amsa_h5_open(amsa_h5_file *file, const char *path, amsa_error *error) {
  *file = (amsa_h5_file){.path = path};
  bool has_signature = false;
  const char *fault = inspect(path, &has_signature);
  if (fault) return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", path, fault);
  hid_t access = amsa_h5_access();
  file->id = H5Fopen(path, H5F_ACC_RDONLY, access);
  H5Pclose(access);
  if (file->id > 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", path,
                   has_signature ? "the file is truncated or damaged, or still being written"
                                 : "not an HDF5 file (in MATLAB, save with -v7 or -v7.3)");
}

void amsa_h5_close(amsa_h5_file *file) {
  if (file->id > 0) H5Fclose(file->id);
  file->id = 0;
}

H5I_type_t amsa_h5_kind(const amsa_h5_file *file, const char *name) {
  hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
  if (object < 0) return H5I_BADID;
  H5I_type_t kind = H5Iget_type(object);
  H5Oclose(object);
  return kind;
}

typedef struct {
  amsa_arena *arena;
  const char **names;
  int64_t count;
} listing;

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *context) {
  (void)group, (void)link;
  listing *list = context;
  list->names = amsa_arena_grow(list->arena, list->names, list->count + 2, sizeof *list->names);
  if (!list->names) return -1;
  list->names[list->count] = amsa_arena_print(list->arena, "%s", name);
  return list->names[list->count++] ? 0 : -1;
}

static int by_name(const void *one, const void *other) {
  return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* HDF5 1.10 corrupts memory if it meets damage while sorting the names, so they are sorted here. */
int amsa_h5_list(const amsa_h5_file *file, const char *group, bool deep, amsa_arena *arena,
                 const char ***names, amsa_error *error) {
  listing list = {.arena = arena, .names = AMSA_NEW(arena, const char *, 1)};
  hid_t id = H5Gopen2(file->id, group, H5P_DEFAULT);
  herr_t status = deep ? H5Lvisit(id, H5_INDEX_NAME, H5_ITER_NATIVE, add_name, &list)
                       : H5Literate(id, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_name, &list);
  if (id > 0) H5Gclose(id);
  *names = list.names;
  AMSA_TRY(amsa_arena_check(arena, error));
  qsort(list.names, (size_t)list.count, sizeof *list.names, by_name);
  if (status >= 0) return AMSA_OK;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: the group %s is missing or damaged", file->path,
                   group);
}

/* ---- Attributes, and strings in the forms that different writers give them ---- */

enum { MOST_TEXT = 1 << 28 }; /* bytes of one string of fixed length */

typedef struct {
  hid_t id, type;
  H5T_class_t kind;
  int64_t count;
} attribute;

static attribute open_attribute(const amsa_h5_file *file, const char *object, const char *name) {
  attribute a = {.id = H5Aopen_by_name(file->id, object, name, H5P_DEFAULT, H5P_DEFAULT)};
  hid_t space = H5Aget_space(a.id);
  a.type = H5Aget_type(a.id);
  a.kind = H5Tget_class(a.type);
  a.count = H5Sget_simple_extent_npoints(space);
  H5Sclose(space);
  return a;
}

static int close_attribute(attribute *a, const amsa_h5_file *file, const char *object,
                           const char *name, const char *fault, amsa_error *error) {
  H5Tclose(a->type);
  H5Aclose(a->id);
  if (!fault) return AMSA_OK;
  bool root = strcmp(object, "/") == 0;
  return amsa_fail(error, AMSA_BAD_INPUT, "%s%s%s: the attribute %s %s", file->path,
                   root ? "" : ":/", object + (object[0] == '/'), name,
                   a->id < 0 ? "is damaged" : fault);
}

/* A lookup that fails counts as presence, so that damage is reported when the value is read. */
bool amsa_h5_has_attribute(const amsa_h5_file *file, const char *object, const char *name) {
  htri_t exists = H5Aexists_by_name(file->id, object, name, H5P_DEFAULT);
  return exists > 0 || (exists < 0 && amsa_h5_kind(file, object) != H5I_BADID);
}

hid_t amsa_h5_string_type(size_t size) {
  hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, size);
  H5Tset_cset(type, H5T_CSET_UTF8);
  if (size != H5T_VARIABLE) H5Tset_strpad(type, H5T_STR_NULLPAD);
  return type;
}

/* Copies one string as HDF5 read it with `type`, and frees what HDF5 allocated. */
static const char *take_string(hid_t type, const char *element, amsa_arena *arena) {
  if (H5Tis_variable_str(type) > 0) {
    char *allocated = NULL;
    memcpy(&allocated, element, sizeof allocated);
    const char *text = amsa_arena_print(arena, "%s", allocated ? allocated : "");
    H5free_memory(allocated);
    return text;
  }
  size_t length = strnlen(element, H5Tget_size(type));
  while (H5Tget_strpad(type) == H5T_STR_SPACEPAD && length && element[length - 1] == ' ') length--;
  return amsa_arena_print(arena, "%.*s", (int)length, element);
}

static bool read_strings(const attribute *a, amsa_arena *arena, const char **texts) {
  size_t size = H5Tget_size(a->type);
  char *elements =
      size <= MOST_TEXT ? amsa_arena_take(arena, a->count, size + sizeof(char *)) : NULL;
  if (!elements || H5Aread(a->id, a->type, elements) < 0) return false;
  for (int64_t i = 0; i < a->count; i++)
    texts[i] = take_string(a->type, elements + (size_t)i * size, arena);
  return true;
}

static const char *read_matlab_text(const attribute *a, amsa_arena *arena) {
  uint16_t *wide = AMSA_NEW(arena, uint16_t, a->count);
  char *text = AMSA_NEW(arena, char, a->count + 1);
  if (!wide || !text || H5Aread(a->id, H5T_NATIVE_UINT16, wide) < 0) return NULL;
  for (int64_t i = 0; i < a->count; i++) text[i] = (char)(wide[i] < 128 ? wide[i] : '?');
  return text;
}

int amsa_h5_text(const amsa_h5_file *file, const char *object, const char *name, amsa_arena *arena,
                 const char **text, amsa_error *error) {
  if (!amsa_h5_has_attribute(file, object, name)) return AMSA_OK;
  attribute a = open_attribute(file, object, name);
  bool string = a.kind == H5T_STRING && a.count == 1;
  bool matlab = a.kind == H5T_INTEGER && H5Tget_size(a.type) == 2;
  const char *found = matlab ? read_matlab_text(&a, arena) : NULL;
  if (string) read_strings(&a, arena, &found);
  const char *fault = found ? NULL : string || matlab ? "is damaged" : "must be one string";
  int code = close_attribute(&a, file, object, name, fault, error);
  AMSA_TRY(amsa_arena_check(arena, error));
  if (found) *text = found;
  return code;
}

int amsa_h5_texts(const amsa_h5_file *file, const char *object, const char *name, int capacity,
                  amsa_arena *arena, const char **texts, int *count, amsa_error *error) {
  if (!amsa_h5_has_attribute(file, object, name)) return AMSA_OK;
  attribute a = open_attribute(file, object, name);
  bool strings = a.kind == H5T_STRING && a.count >= 1 && a.count <= capacity;
  bool damaged = strings ? !read_strings(&a, arena, texts) : a.id < 0;
  if (strings && !damaged) *count = (int)a.count;
  int code = close_attribute(&a, file, object, name, damaged ? "is damaged" : NULL, error);
  return arena->refused != 0 ? amsa_arena_check(arena, error) : code;
}

int amsa_h5_numbers(const amsa_h5_file *file, const char *object, const char *name, int capacity,
                    double *values, int *count, amsa_error *error) {
  if (!amsa_h5_has_attribute(file, object, name)) return AMSA_OK;
  attribute a = open_attribute(file, object, name);
  const char *fault = NULL;
  if ((a.kind != H5T_INTEGER && a.kind != H5T_FLOAT) || a.count < 1)
    fault = capacity == 1 ? "must be a number" : "must be numbers";
  else if (a.count > capacity)
    fault = capacity == 1 ? "must be one number" : "has too many entries";
  else if (H5Aread(a.id, H5T_NATIVE_DOUBLE, values) < 0)
    fault = "is damaged";
  else
    *count = (int)a.count;
  return close_attribute(&a, file, object, name, fault, error);
}

int amsa_h5_number(const amsa_h5_file *file, const char *object, const char *name, double *value,
                   amsa_error *error) {
  int count = 0;
  return amsa_h5_numbers(file, object, name, 1, value, &count, error);
}

int amsa_h5_read_texts(const amsa_h5_dataset *dataset, int64_t from, int64_t total,
                       amsa_arena *arena, const char ***texts, amsa_error *error) {
  if (dataset->kind != H5T_STRING || dataset->element_size > MOST_TEXT)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: the dataset must hold strings", dataset->place);
  amsa_arena scratch = {0};
  size_t size = dataset->element_size;
  int64_t batch = (1 << 20) / (int64_t)(size + 1) + 1;
  char *elements = amsa_arena_take(&scratch, batch, size);
  *texts = AMSA_NEW(arena, const char *, total);
  hid_t type = H5Dget_type(dataset->id);
  int code = amsa_arena_check(elements ? arena : &scratch, error);
  for (int64_t first = 0; elements && !code && first < total; first += batch) {
    int64_t count = total - first < batch ? total - first : batch;
    code = amsa_h5_read(dataset, type, from + first, count, elements, error);
    for (int64_t i = 0; !code && i < count; i++)
      (*texts)[first + i] = take_string(type, elements + (size_t)i * size, arena);
  }
  H5Tclose(type);
  amsa_arena_release(&scratch);
  return code ? code : amsa_arena_check(arena, error);
}
