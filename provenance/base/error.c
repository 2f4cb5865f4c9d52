#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format,
                                                               va_list arguments)
{
    char *text;
    return vasprintf(&text, format, arguments) < 0 ? format_text("%s", format) : text;
}

struct error *error_new(const char *format, ...)
{
    struct error *error = allocate_zeroed(1, sizeof(*error));
    va_list arguments;
    va_start(arguments, format);
    error->message = format_list(format, arguments);
    va_end(arguments);
    return error;
}

static const char *advice_for(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return "; check the path";
    case EISDIR:
        return "; name a file";
    case EACCES:
    case EROFS:
        return "; check its permissions, or use another path";
    case ENOSPC:
    case EDQUOT:
        return "; free some space, or use another disk";
    default:
        return "";
    }
}

struct error *error_from_errno(int number, const char *what, const char *path)
{
    char words[128];
    return error_new("%s %s: %s%s", what, path, strerror_r(number, words, sizeof(words)),
                     advice_for(number));
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void warn(struct warnings *warnings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ARRAY_PUSH(warnings->messages, format_list(format, arguments));
    va_end(arguments);
}

void warnings_deinit(struct warnings *warnings)
{
    ARRAY_EACH(message, warnings->messages)
        free(*message);
    free(warnings->messages.items);
    *warnings = (struct warnings){0};
}
