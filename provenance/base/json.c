#include "base/json.h"

#include <ctype.h>

/* The code unit of the \uXXXX at `at`, or -1. */
static int32_t code_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)at[i]))
            return -1;
        unit = unit * 16 + (json_is_digit(at[i]) ? at[i] - '0' : (at[i] | ' ') - 'a' + 10);
    }
    return unit;
}

static bool is_surrogate(int32_t unit, int32_t first)
{
    return unit >= first && unit < first + 0x400;
}

size_t json_special_length(const char *at)
{
    if (*at != '\\')
        return (unsigned char)*at < 0x80 ? 0 : utf8_character_length((struct slice){at, 4});
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? 2 : 0;
    int32_t unit = code_unit(at);
    if (is_surrogate(unit, 0xd800))
        return is_surrogate(code_unit(at + 6), 0xdc00) ? 12 : 0;
    return unit < 0 || is_surrogate(unit, 0xdc00) ? 0 : 6;
}

static bool skip_word(const char **at, const char *word)
{
    for (; *word && **at == *word; word++)
        ++*at;
    return !*word;
}

ALWAYS_INLINE bool skip_scalar(const char **at)
{
    bool escaped = false;
    switch (**at) {
    case '"':
        return json_skip_string(at, &escaped);
    case 't':
        return skip_word(at, "true");
    case 'f':
        return skip_word(at, "false");
    case 'n':
        return skip_word(at, "null");
    default:
        return json_skip_number(at);
    }
}

ALWAYS_INLINE bool skip_key(const char **at)
{
    bool escaped = false;
    if (**at != '"' || !json_skip_string(at, &escaped))
        return false;
    *at = json_after_space(*at);
    if (**at != ':')
        return false;
    *at = json_after_space(*at + 1);
    return true;
}

ALWAYS_INLINE bool skip_value(const char **at, int outer_depth)
{
    char closers[JSON_DEPTH_LIMIT];
    for (int depth = 0;;) {
        if (depth && closers[depth - 1] == '}' && !skip_key(at))
            return false;
        if (**at == '[' || **at == '{') {
            if (outer_depth + depth >= JSON_DEPTH_LIMIT)
                return false;
            closers[depth++] = **at == '[' ? ']' : '}';
            *at = json_after_space(*at + 1);
            if (**at != closers[depth - 1])
                continue;
        } else if (!skip_scalar(at)) {
            return false;
        }
        for (;; depth--, ++*at) {
            if (!depth)
                return true;
            *at = json_after_space(*at);
            if (**at != closers[depth - 1])
                break;
        }
        if (**at != ',')
            return false;
        *at = json_after_space(*at + 1);
    }
}

bool json_skip_value(const char **at, int depth)
{
    const char *cursor = *at; // A local stays in a register.
    bool valid = skip_value(&cursor, depth);
    *at = cursor;
    return valid;
}

static void add_code_point(struct buffer *text, uint32_t point)
{
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_add_char(text, (char)(lead[tail] | point >> 6 * tail));
    while (tail--)
        buffer_add_char(text, (char)(0x80 | (point >> 6 * tail & 0x3f)));
}

void json_decode_string(struct slice inside, struct buffer *text)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (struct slice plain; slice_split(inside, "\\", &plain, NULL);) {
        buffer_add_slice(text, plain);
        const char *escape = plain.data + plain.length;
        size_t length = json_special_length(escape);
        uint32_t point = (uint32_t)code_unit(escape);
        if (length == 2)
            point = (uint32_t)meanings[strchr(letters, escape[1]) - letters];
        else if (length == 12)
            point = 0x10000 + ((point & 0x3ff) << 10) + ((uint32_t)code_unit(escape + 6) & 0x3ff);
        add_code_point(text, point ? point : 0xfffd);
        inside = slice_between(escape + length, inside.data + inside.length);
    }
    buffer_add_slice(text, inside);
}

struct slice json_text(struct slice value, struct buffer *scratch)
{
    if (!value.length || value.data[0] != '"')
        return value;
    struct slice inside = {value.data + 1, value.length - 2};
    if (!memchr(inside.data, '\\', inside.length))
        return inside;
    scratch->length = 0;
    json_decode_string(inside, scratch);
    return buffer_slice(scratch);
}

bool json_next(const char **at, struct slice *key, struct slice *value)
{
    const char *next = json_after_space(*at);
    if (*next == ']' || *next == '}')
        return false;
    next = json_after_space(next + 1);
    if (*next == ']' || *next == '}')
        return false;
    if (key) {
        bool escaped = false;
        const char *start = next;
        json_skip_string(&next, &escaped);
        *key = slice_between(start, next);
        next = json_after_space(json_after_space(next) + 1);
    }
    *at = next;
    skip_value(at, 0);
    *value = slice_between(next, *at);
    return true;
}

struct slice json_member(struct slice object, const char *name)
{
    struct slice key, value;
    for (const char *at = object.data; slice_starts(object, "{") && json_next(&at, &key, &value);)
        if (slice_is((struct slice){key.data + 1, key.length - 2}, name))
            return value;
    return (struct slice){"", 0};
}
