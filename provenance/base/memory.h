/* Allocation for the offline tool, which ends with a message when memory runs out.
 * Nothing under plugin/ may use it. */
#ifndef KBLAME_BASE_MEMORY_H
#define KBLAME_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MINIMUM(a, b) ((a) < (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))
#define SCOPED(drop) __attribute__((cleanup(drop)))
#define SCOPED_FREE SCOPED(drop_memory)

/* The index of nothing. */
#define NONE UINT32_MAX

__attribute__((returns_nonnull)) void *allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *format_text(const char *format, ...);

static inline void drop_memory(void *variable)
{
    free(*(void **)variable);
}

/* A growable array; all zeros is empty. Growing invalidates pointers to items. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define ARRAY_RESERVE(array, needed)                                                               \
    ((needed) > (array).capacity                                                                   \
         ? (void)((array).items = array_grow((array).items, &(array).capacity, (needed),           \
                                             sizeof(__typeof__(*(array).items))))                  \
         : (void)0)
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, (array).count + 1), (array).items[(array).count] = (__VA_ARGS__),        \
     (void)(array).count++)
#define ARRAY_LAST(array) ((array).items[(array).count - 1])
#define ARRAY_EACH(item, array)                                                                    \
    for (__auto_type(item) = (array).items;                                                        \
         (array).count && (item) < (array).items + (array).count; (item)++)
#define ARRAY_SORT(array, compare)                                                                 \
    ((array).count ? qsort((array).items, (array).count, sizeof(*(array).items), compare) : (void)0)

typedef ARRAY(uint32_t) index_array;

/* For qsort(): negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
