/* The built-in example of a system that uses the public interface alone. */
#ifndef AMSA_SYSTEMS_CUSTOM_NESTED_H
#define AMSA_SYSTEMS_CUSTOM_NESTED_H

#include <amsa/system.h>

typedef struct amsa_nested {
  int64_t levels;
} amsa_nested;

extern const amsa_option amsa_nested_options[];
extern const amsa_system amsa_nested_calls;

#endif
