/* Borrowed text with a length. */
#ifndef KBLAME_BASE_SLICE_H
#define KBLAME_BASE_SLICE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t length;
};

/* For printf's "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).length, (slice).length ? (slice).data : ""

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

static inline bool slice_equals(struct slice a, struct slice b)
{
    return a.length == b.length && (!a.length || !memcmp(a.data, b.data, a.length));
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equals(slice, slice_of(text));
}

static inline bool slice_starts(struct slice slice, const char *prefix)
{
    size_t length = strlen(prefix);
    return slice.length >= length && !memcmp(slice.data, prefix, length);
}

static inline bool slice_ends(struct slice slice, const char *suffix)
{
    size_t length = strlen(suffix);
    return slice.length >= length && !memcmp(slice.data + slice.length - length, suffix, length);
}

static inline bool slice_has(struct slice slice, const char *part)
{
    return slice.length && memmem(slice.data, slice.length, part, strlen(part));
}

/* Remove the prefix or suffix if it is there, and say whether it was. */
bool slice_take_prefix(struct slice *slice, const char *prefix);
bool slice_take_suffix(struct slice *slice, const char *suffix);

/* Split at the first or last `separator`. Either output may be NULL or alias the input;
 * without a separator neither changes. */
bool slice_split(struct slice slice, const char *separator, struct slice *before,
                 struct slice *after);
bool slice_split_last(struct slice slice, const char *separator, struct slice *before,
                      struct slice *after);

/* Take the text up to the next `separator`, or all that is left. False once `rest` is empty. */
bool slice_next(struct slice *rest, const char *separator, struct slice *piece);

struct slice slice_trim(struct slice slice);

/* True if the whole slice is a decimal number that fits. */
bool slice_to_u32(struct slice slice, uint32_t *number);

/* Whether the slice is, or holds, one of the space-separated `words`. The latter ignores case. */
bool slice_is_any(struct slice slice, const char *words);
bool slice_has_any(struct slice slice, const char *words);

#endif
