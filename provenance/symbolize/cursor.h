/* Little-endian numbers and strings, read from bytes that cannot be trusted. Reading past the end
 * sets `overrun` and gives zeros, so a parser checks once, when it is done. */
#ifndef KBLAME_SYMBOLIZE_CURSOR_H
#define KBLAME_SYMBOLIZE_CURSOR_H

#include "base/slice.h"

struct cursor {
    const char *at, *end;
    bool overrun;
};

static inline struct cursor cursor_over(struct slice bytes)
{
    const char *start = bytes.length ? bytes.data : "";
    return (struct cursor){start, start + bytes.length, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline struct slice cursor_take(struct cursor *cursor, uint64_t length)
{
    if (length > cursor_left(cursor)) {
        cursor->at = cursor->end;
        cursor->overrun = true;
        return slice_of("");
    }
    cursor->at += length;
    return (struct slice){cursor->at - length, length};
}

/* Fill `size` bytes at `out`. */
static inline bool cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    struct slice bytes = cursor_take(cursor, size);
    if (cursor->overrun)
        memset(out, 0, size);
    else
        memcpy(out, bytes.data, size);
    return !cursor->overrun;
}

/* `size` is at most 8. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    uint64_t number = 0;
    cursor_copy(cursor, &number, size);
    return number;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_number(cursor, 1);
}

/* A signed number comes back in two's complement. */
static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t number = 0, shift = 0;
    uint8_t byte;
    do {
        byte = cursor_byte(cursor);
        if (shift < 64)
            number |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? number | UINT64_MAX << shift : number;
}

static inline uint64_t cursor_unsigned(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline const char *cursor_string(struct cursor *cursor)
{
    return cursor_take(cursor, strnlen(cursor->at, cursor_left(cursor)) + 1).data;
}

static inline struct cursor cursor_from(struct slice bytes, uint64_t offset)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_take(&cursor, offset);
    return cursor;
}

/* Empty unless a whole string lies at `offset`. */
static inline const char *string_at(struct slice strings, uint64_t offset)
{
    if (offset < strings.length && !strings.data[strings.length - 1])
        return strings.data + offset;
    struct cursor cursor = cursor_from(strings, offset);
    return cursor_string(&cursor);
}

#endif
