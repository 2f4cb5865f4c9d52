/* Strict JSON, scanned in place. The text must end in SCAN_PADDING zeros, which stop every scan.
 *
 * Each json_skip_*() moves `*at` past one valid item and returns true, or stops at the fault.
 * A file built for AVX2 gets vector versions of the inline functions. */
#ifndef KBLAME_BASE_JSON_H
#define KBLAME_BASE_JSON_H

#include "base/buffer.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    JSON_DEPTH_LIMIT = 256
};

ALWAYS_INLINE bool json_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

ALWAYS_INLINE bool json_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

ALWAYS_INLINE const char *json_after_space(const char *at)
{
    while (*at <= ' ' && json_is_space(*at))
        at++;
    return at;
}

#ifdef __AVX2__

/* The next quote, backslash, control character or non-ASCII byte. */
ALWAYS_INLINE const char *json_after_plain(const char *at)
{
    for (;; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)at);
        __m256i marks = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')),
                                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
        marks = _mm256_or_si256(marks, _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes));
        unsigned found = (unsigned)_mm256_movemask_epi8(marks);
        if (found)
            return at + __builtin_ctz(found);
    }
}

ALWAYS_INLINE const char *json_after_digits(const char *at)
{
    for (;; at += 16) {
        // Shifted so that the digits are the ten lowest signed values.
        __m128i bytes = _mm_add_epi8(_mm_loadu_si128((const __m128i *)at), _mm_set1_epi8(80));
        unsigned found = (unsigned)_mm_movemask_epi8(_mm_cmpgt_epi8(bytes, _mm_set1_epi8(-119)));
        if (found)
            return at + __builtin_ctz(found);
    }
}

#else

ALWAYS_INLINE const char *json_after_plain(const char *at)
{
    const uint64_t ones = 0x0101010101010101U;
    for (;; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof(word));
        uint64_t marks = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) |
                         (word - ones * ' ') | word;
        if (marks & ones * 0x80)
            break;
    }
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

ALWAYS_INLINE const char *json_after_digits(const char *at)
{
    while (json_is_digit(*at))
        at++;
    return at;
}

#endif

/* The length of the valid escape, or of the valid non-ASCII character, at `at`; else 0. */
size_t json_special_length(const char *at);

/* `*at` is the opening quote. Sets `*escaped` if the string needs json_decode_string(). */
ALWAYS_INLINE bool json_skip_string(const char **at, bool *escaped)
{
    for (const char *next = *at + 1;;) {
        next = json_after_plain(next);
        if (__builtin_expect(*next == '"', 1)) {
            *at = next + 1;
            return true;
        }
        size_t length = json_special_length(next);
        if (!length) {
            *at = next;
            return false;
        }
        *escaped |= *next == '\\';
        next += length;
    }
}

ALWAYS_INLINE bool json_skip_digits(const char **at)
{
    const char *start = *at;
    *at = json_after_digits(start);
    return *at != start;
}

ALWAYS_INLINE bool json_skip_number(const char **at)
{
    *at += **at == '-';
    if (**at == '0')
        ++*at;
    else if (!json_skip_digits(at))
        return false;
    if (**at == '.') {
        ++*at;
        if (!json_skip_digits(at))
            return false;
    }
    if ((**at | ' ') != 'e')
        return true;
    ++*at;
    *at += **at == '+' || **at == '-';
    return json_skip_digits(at);
}

/* Any value, `depth` levels down. */
bool json_skip_value(const char **at, int depth);

/* Append the text that the inside of a valid string stands for. U+0000 becomes U+FFFD. */
void json_decode_string(struct slice inside, struct buffer *text);

/* The text of a valid scalar: a string's is decoded, in `scratch` if need be. */
struct slice json_text(struct slice value, struct buffer *scratch);

/* Walk a valid object or array: set `*at` to its bracket and call until false.
 * `key`, quotes included, is set for an object and NULL for an array. */
bool json_next(const char **at, struct slice *key, struct slice *value);

/* The value of a member of a valid object; empty if there is none, or no object. */
struct slice json_member(struct slice object, const char *name);

#endif
