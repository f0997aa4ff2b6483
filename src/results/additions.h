/* What a user has added to a result, which a save carries over into the file that replaces it. */
#ifndef AMSA_RESULTS_ADDITIONS_H
#define AMSA_RESULTS_ADDITIONS_H

#include "storage/writer.h"

/* Local, once amsa's own content is written. Copies the datasets, groups, links and attributes of
 * the result `earlier` that amsa did not write, if that file is there. An object whose name amsa
 * has taken meanwhile moves below /user. If not all can be copied, the file stays under a second
 * name, with a note. A failure is left in the writer. */
void amsa_keep_additions(amsa_writer *writer, const char *earlier, amsa_error *error);

#endif
