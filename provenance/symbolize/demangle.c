#include "symbolize/demangle.h"

#include "symbolize/lazy_library.h"

static char *demangled_copy(struct demangler *demangler, const char *name)
{
    static char *(*cxa_demangle)(const char *name, char *buffer, size_t *length, int *status);
    if (demangler->unavailable)
        return NULL;
    struct error *error = lazy_library_load("libstdc++.so.6", "__cxa_demangle", &cxa_demangle);
    demangler->unavailable = error;
    error_destroy(error);
    return demangler->unavailable ? NULL : cxa_demangle(name, NULL, NULL, NULL);
}

text_id demangle(struct demangler *demangler, struct symbols *symbols, const char *name)
{
    struct slice mangled = slice_of(name);
    if (!slice_starts(mangled, "_Z"))
        return text_intern(symbols, mangled);
    uint32_t id = pool_intern(&demangler->names, mangled);
    if (id > demangler->results.count) {
        SCOPED_FREE char *readable = demangled_copy(demangler, name);
        ARRAY_PUSH(demangler->results, text_intern_string(symbols, readable ? readable : name));
    }
    return demangler->results.items[id - 1];
}

void demangler_deinit(struct demangler *demangler)
{
    pool_deinit(&demangler->names);
    free(demangler->results.items);
}
