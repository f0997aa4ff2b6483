#include "io/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* What every descriptor begins with. */
typedef struct {
  size_t size;
  int version;
} header;

enum { LARGEST_DESCRIPTOR = 1 << 16 };

static int open_library(const char *path, void **library, amsa_error *error) {
  struct stat status;
  if (stat(path, &status)) return amsa_fail(error, AMSA_BAD_INPUT, "%s: %s", path, strerror(errno));
  if (!S_ISREG(status.st_mode))
    return amsa_fail(error, AMSA_BAD_INPUT, "%s: a plugin must be a file", path);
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
  if (found->version < 1 || found->size < sizeof *found || found->size > LARGEST_DESCRIPTOR)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: %s has no valid size and interface version; begin it with %s_HEADER",
                     place, symbol, macro_of(symbol));
  if (found->version > AMSA_INTERFACE)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: it was built for interface version %d, but amsa " AMSA_VERSION
                     " has version %d; rebuild it against this amsa's headers",
                     place, found->version, AMSA_INTERFACE);
  if (found->version == AMSA_INTERFACE ? found->size != size : found->size > size)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: %s has %zu bytes, which does not match interface version %d; rebuild it "
                     "against this amsa's headers",
                     place, symbol, found->size, found->version);
  memset(descriptor, 0, size);
  memcpy(descriptor, found, found->size);
  return AMSA_OK;
}

int amsa_plugin_open(const char *path, const char *symbol, void *descriptor, size_t size,
                     void **library, amsa_error *error) {
  int code = open_library(path, library, error);
  if (code) return code;
  const char *macro = macro_of(symbol);
  const header *found = dlsym(*library, symbol);
  if (!found)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "%s: the symbol %s is missing; define it with %s(name) = {%s_HEADER, ...}",
                     path, symbol, macro, macro);
  return amsa_descriptor_copy(path, symbol, found, descriptor, size, error);
}

void amsa_plugin_close(void *library) {
  if (library) dlclose(library);
}
