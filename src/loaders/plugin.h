/* Loading a game's or a system's descriptor from a shared library. */
#ifndef AMSA_LOADERS_PLUGIN_H
#define AMSA_LOADERS_PLUGIN_H

#include <amsa/base.h>

/* Copies the descriptor `symbol`, which begins with its size and its AMSA_INTERFACE, into `size`
 * bytes. One that was built against other headers is refused. */
int amsa_plugin_open(const char *path, const char *symbol, void *descriptor, size_t size,
                     void **library, amsa_error *error);
void amsa_plugin_close(void *library);

/* A function that is not static gives way to any of its name that is already loaded, and glibc has
 * a `step`. This sets the function pointer at `callback` back to the plugin's own. */
void amsa_plugin_reclaim(void *library, void *callback);

/* As amsa_plugin_open, for a descriptor in memory. `place` and `symbol` name it in a message. */
int amsa_descriptor_copy(const char *place, const char *symbol, const void *original,
                         void *descriptor, size_t size, amsa_error *error);

/* Whether a descriptor's options can be parsed into `data_size` bytes, as keys of `section`. */
int amsa_descriptor_check_options(const char *section, const char *name, const amsa_option *options,
                                  size_t data_size, amsa_error *error);

#endif
