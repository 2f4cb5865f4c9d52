/* Failures are returned as messages that name the file, the place and the cause.
 * Warnings are collected the same way; only the command line prints either. */
#ifndef KBLAME_BASE_ERROR_H
#define KBLAME_BASE_ERROR_H

#include "base/memory.h"

#define MUST_USE __attribute__((warn_unused_result))

struct error {
    char *message;
};

__attribute__((returns_nonnull, format(printf, 1, 2))) struct error *error_new(const char *format,
                                                                               ...);
/* "WHAT PATH: the system's words for `number`" */
__attribute__((returns_nonnull)) struct error *error_from_errno(int number, const char *what,
                                                                const char *path);
/* Accepts NULL. */
void error_destroy(struct error *error);

/* Return from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *failure_ = (call);                                                           \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

struct warnings {
    ARRAY(char *) messages;
};

__attribute__((format(printf, 2, 3))) void warn(struct warnings *warnings, const char *format, ...);
void warnings_deinit(struct warnings *warnings);

#endif
