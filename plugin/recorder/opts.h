#ifndef KBLAME_RECORDER_OPTS_H
#define KBLAME_RECORDER_OPTS_H

#include <stddef.h>

/**
 * Copy a caller's size-prefixed struct, which may be NULL, older or newer than ours, into @p out.
 * @return 0, -EINVAL for an impossible size, or -E2BIG if a field we do not know is set.
 */
int opts_copy(const void *given, void *out, size_t out_bytes);

#endif
