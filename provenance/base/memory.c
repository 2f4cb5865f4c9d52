#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

static _Noreturn void out_of_memory(void)
{
    fputs("kblame: error: out of memory\n", stderr);
    exit(1);
}

void *allocate_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        out_of_memory();
    return memory;
}

void *reallocate(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count ? count : 1, size);
    if (!memory)
        out_of_memory();
    return memory;
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    return text;
}

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = MAXIMUM(needed, *capacity ? *capacity * 2 : 16);
    items = reallocate(items, *capacity, item_size);
    // Page faults are a tenth of the time that indexing a profile takes.
    if (*capacity * item_size >= HUGE_PAGE_BYTES) {
        char *page = (char *)items - (uintptr_t)items % (uintptr_t)getpagesize();
        madvise(page, (size_t)((char *)items - page) + malloc_usable_size(items), MADV_HUGEPAGE);
    }
    return items;
}
