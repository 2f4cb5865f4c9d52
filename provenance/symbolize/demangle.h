/* C++ names made readable by the C++ runtime, as PyTorch's profiler does it. */
#ifndef KBLAME_SYMBOLIZE_DEMANGLE_H
#define KBLAME_SYMBOLIZE_DEMANGLE_H

#include "model/symbols.h"

/* All zeros is empty. */
struct demangler {
    struct pool names;
    index_array results; // By id in `names`, less 1.
    bool unavailable;
};

/* A name that is not mangled, or cannot be demangled, stays as it is.
 * Always pass the same `symbols`. */
text_id demangle(struct demangler *demangler, struct symbols *symbols, const char *name);
void demangler_deinit(struct demangler *demangler);

#endif
