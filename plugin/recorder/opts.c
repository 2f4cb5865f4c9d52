#include "opts.h"

#include <errno.h>
#include <string.h>

int opts_copy(const void *given, void *out, size_t out_bytes)
{
    memset(out, 0, out_bytes);
    if (!given)
        return 0;

    size_t given_bytes = *(const size_t *)given;
    if (given_bytes < sizeof(size_t))
        return -EINVAL;
    for (size_t at = out_bytes; at < given_bytes; at++)
        if (((const char *)given)[at])
            return -E2BIG;
    memcpy(out, given, given_bytes < out_bytes ? given_bytes : out_bytes);
    return 0;
}
