/* Names of columns, axes and attributes, however they are spelt. A list has words in lower case,
 * with a space before and after each. */
#ifndef AMSA_LOADERS_NAMES_H
#define AMSA_LOADERS_NAMES_H

#include <stdbool.h>

/* Only the name's letters, digits and primes count, up to a unit in brackets. */
bool amsa_name_is(const char *name, const char *list);

/* Whether the list has one of its words, or that word's singular: "Player IDs" has player and id.
 */
bool amsa_name_has(const char *name, const char *list);

#endif
