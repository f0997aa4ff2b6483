/* Loading a game's or a system's descriptor from a shared library. */
#ifndef AMSA_IO_PLUGIN_H
#define AMSA_IO_PLUGIN_H

#include <amsa/base.h>

/* Copies the descriptor `symbol`, which begins with its size and its AMSA_INTERFACE, into `size`
 * bytes; fields that an earlier interface lacked become zero. */
int amsa_plugin_open(const char *path, const char *symbol, void *descriptor, size_t size,
                     void **library, amsa_error *error);
void amsa_plugin_close(void *library);

/* The same for a descriptor in memory. `place` and `symbol` name it in a message. */
int amsa_descriptor_copy(const char *place, const char *symbol, const void *original,
                         void *descriptor, size_t size, amsa_error *error);

#endif
