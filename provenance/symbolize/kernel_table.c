#include "symbolize/kernel_table.h"

#include "symbolize/cache.h"
#include "symbolize/cubin.h"
#include "symbolize/cursor.h"

#define CACHE_KEY UINT64_MAX // No unit's offset.

static struct error *list_kernels(const struct elf *elf, struct buffer *list)
{
    const struct elf_section *linked = elf_find(elf, ".nv_fatbin");
    const struct elf_section *relocatable = elf_find(elf, "__nv_relfatbin");
    if (!linked && !relocatable)
        return NULL;
    SCOPED(cache_deinit) struct cache cache = {0};
    cache_init(&cache, elf);
    if (cache_get(&cache, CACHE_KEY, list))
        return NULL;
    if (linked)
        TRY(fatbins_list_kernels(elf->path, linked->stored, list));
    if (relocatable)
        TRY(fatbins_list_kernels(elf->path, relocatable->stored, list));
    cache_put(&cache, CACHE_KEY, buffer_slice(list));
    return NULL;
}

struct error *kernel_table_load(const struct elf *elf, struct demangler *demangler,
                                struct symbols *symbols, struct table *kernels)
{
    SCOPED_BUFFER(list);
    TRY(list_kernels(elf, &list));
    for (struct cursor cursor = cursor_over(buffer_slice(&list)); cursor_left(&cursor);) {
        struct frame frame = {.function = demangle(demangler, symbols, cursor_string(&cursor))};
        frame.file = text_intern_string(symbols, cursor_string(&cursor));
        frame.line = (uint32_t)cursor_number(&cursor, sizeof(frame.line));
        if (!frame.file || !frame.line)
            continue;
        frame_id definition = frame_intern(symbols, frame);
        uint32_t earlier = table_get(kernels, frame.function);
        table_put(kernels, frame.function,
                  earlier == NONE || earlier == definition ? definition : 0);
    }
    return NULL;
}
