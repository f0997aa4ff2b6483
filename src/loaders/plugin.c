#ifndef _GNU_SOURCE /* for dladdr; some builds of HDF5 define it */
#define _GNU_SOURCE
#endif
#include "loaders/plugin.h"

#include "base/error.h"
#include "base/floats.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* What every descriptor begins with. */
typedef struct {
  size_t size;
  int version;
} header;

static bool is_header(const header *found) {
  return found->version >= 1 && found->size >= sizeof *found && found->size <= 1 << 16;
}

/* The loader crashes on a library that is cut short, as one is while it is being copied. */
static bool is_truncated(const char *path, off_t size) {
  ElfW(Ehdr) start = {0};
  FILE *file = fopen(path, "rb");
  if (!file) return false;
  bool library = fread(&start, sizeof start, 1, file) && memcmp(&start, ELFMAG, SELFMAG) == 0;
  fclose(file);
  return library && start.e_ehsize == sizeof start && start.e_shoff > (uint64_t)size;
}

static int open_library(const char *path, void **library, amsa_error *error) {
  AMSA_DEFAULT_FLOATS; /* loading a library that was built with -ffast-math changes the modes */
  struct stat status;
  if (stat(path, &status)) return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", path, strerror(errno));
  if (!S_ISREG(status.st_mode))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: a plugin must be a file", path);
  if (is_truncated(path, status.st_size))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: the library is truncated; build it again", path);
  /* Without a slash, dlopen would search the system's folders. */
  char local[PATH_MAX + 2];
  snprintf(local, sizeof local, "%s%s", strchr(path, '/') ? "" : "./", path);
  *library = dlopen(local, RTLD_NOW | RTLD_LOCAL);
  if (*library) return AMSA_OK;
  const char *cause = dlerror();
  size_t length = strlen(local);
  if (strncmp(cause, local, length) == 0 && cause[length] == ':') cause += length + 2;
  const char *remedy =
      strstr(cause, "undefined symbol: amsa_") ? "amsa " AMSA_VERSION " has no such function"
      : strstr(cause, "undefined symbol")      ? "define it, or link the plugin with its library"
      : strstr(cause, "cannot open shared object")
          ? "the plugin needs that library; add its folder to LD_LIBRARY_PATH"
          : "a plugin is a shared library, built with cc -shared -fPIC";
  return amsa_fail(error, AMSA_BAD_INPUT, "%s: cannot be loaded (%s); %s", path, cause, remedy);
}

static const char *macro_of(const char *symbol) {
  return strstr(symbol, "system") ? "AMSA_SYSTEM" : "AMSA_GAME";
}

int amsa_descriptor_copy(const char *place, const char *symbol, const void *original,
                         void *descriptor, size_t size, amsa_error *error) {
  const header *found = original;
  if (!is_header(found))
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: %s has no valid size and interface version; begin it with %s_HEADER",
                     place, symbol, macro_of(symbol));
  if (found->version != AMSA_INTERFACE || found->size != size)
    return amsa_fail(
        error, AMSA_BAD_INPUT,
        "%s: it was built for interface version %d, where %s has %zu bytes, but amsa " AMSA_VERSION
        " has version %d and %zu bytes; rebuild it against this amsa's headers",
        place, found->version, symbol, found->size, AMSA_INTERFACE, size);
  memcpy(descriptor, found, size);
  return AMSA_OK;
}

/* The keys that amsa itself reads in a section. */
static bool is_reserved(const char *section, const char *name) {
  static const char *const names[] = {"name",     "plugin",  "file",   "criterion",
                                      "discount", "horizon", "initial"};
  size_t count = strcmp(section, "game") == 0 ? sizeof names / sizeof *names : 2;
  for (size_t i = 0; i < count; i++)
    if (strcmp(name, names[i]) == 0) return true;
  return false;
}

static size_t field_size(amsa_option_type type) {
  if (type == AMSA_INTEGER || type == AMSA_REAL) return sizeof(int64_t);
  if (type == AMSA_TEXT || type == AMSA_PATH) return sizeof(char *);
  return type == AMSA_REALS ? sizeof(amsa_reals) : sizeof(int);
}

static const char *fault_of(const amsa_option *option, const char *section, size_t data_size) {
  if (option->offset > data_size || field_size(option->type) > data_size - option->offset)
    return "lies outside its data; set .data_size to the size of the struct of the options";
  if ((option->type == AMSA_CHOICE || option->type == AMSA_CHOICES) && !option->range)
    return "needs its choices as its range, such as \"a|b\"";
  if (!is_reserved(section, option->name)) return NULL;
  return "has the name of one of amsa's own settings; rename it. A game's criterion, discount and "
         "horizon take their defaults from its descriptor, and `setup` finds them in `info`";
}

int amsa_descriptor_check_options(const char *section, const char *name, const amsa_option *options,
                                  size_t data_size, amsa_error *error) {
  for (const amsa_option *option = options; option && option->name; option++) {
    /* Past the end of a table, the name is no text either. */
    if (option->type < AMSA_INTEGER || option->type > AMSA_REALS)
      return amsa_fail(
          error, AMSA_BAD_INPUT,
          "%s %s: row %d of its options has no valid type; the table must end with {0}", section,
          name, (int)(option - options) + 1);
    const char *fault = fault_of(option, section, data_size);
    if (fault)
      return amsa_fail(error, AMSA_BAD_INPUT, "%s %s: its option %s %s", section, name,
                       option->name, fault);
  }
  return AMSA_OK;
}

int amsa_plugin_open(const char *path, const char *symbol, void *descriptor, size_t size,
                     void **library, amsa_error *error) {
  AMSA_TRY(open_library(path, library, error));
  const char *macro = macro_of(symbol);
  const header *found = dlsym(*library, symbol);
  if (!found)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: the symbol %s is missing; define it with %s(name) = {%s_HEADER, ...}",
                     path, symbol, macro, macro);
  if (!amsa_descriptor_copy(path, symbol, found, descriptor, size, error)) return AMSA_OK;
  if (!is_header(found)) return error->code;
  return amsa_error_remedy(error,
                           "rebuild it from its source: cc -O2 -shared -fPIC $(pkg-config --cflags "
                           "amsa) SOURCE.c -o '%s'",
                           path);
}

void amsa_plugin_reclaim(void *library, void *callback) {
  void *address = NULL;
  Dl_info found;
  memcpy(&address, callback, sizeof address);
  if (!address || !dladdr(address, &found) || !found.dli_sname) return;
  void *own = dlsym(library, found.dli_sname);
  if (own) memcpy(callback, &own, sizeof own);
}

void amsa_plugin_close(void *library) {
  if (library) dlclose(library);
}
