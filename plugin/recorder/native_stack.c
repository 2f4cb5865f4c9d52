#include "native_stack.h"

#include <execinfo.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

static int count_unloads(struct dl_phdr_info *binary, size_t size, void *unloads)
{
    (void)size;
    *(unsigned long long *)unloads = binary->dlpi_subs;
    return 1;
}

void native_stack_take(struct native_stack *stack)
{
    stack->depth = (size_t)backtrace(stack->returns, STACK_DEPTH_LIMIT);
    dl_iterate_phdr(count_unloads, &stack->unloads);
}

static size_t align_up(size_t offset, size_t alignment)
{
    return (offset + alignment - 1) & ~(alignment - 1);
}

static void find_build_id(const struct dl_phdr_info *binary, const ElfW(Phdr) * segment,
                          struct native_frame *frame)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const uint8_t *notes = (const uint8_t *)(binary->dlpi_addr + segment->p_vaddr);
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t content = align_up(at + sizeof(*note) + note->n_namesz, alignment);
        if (content + note->n_descsz > segment->p_memsz)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof("GNU") &&
            !memcmp(note + 1, "GNU", sizeof("GNU")) && note->n_descsz <= BUILD_ID_LIMIT) {
            frame->build_id_bytes = note->n_descsz;
            memcpy(frame->build_id, notes + content, note->n_descsz);
        }
        at = align_up(content + note->n_descsz, alignment);
    }
}

static int claim_frame(struct dl_phdr_info *binary, size_t size, void *sought)
{
    (void)size;
    struct native_frame *frame = sought;
    const ElfW(Phdr) *segments = binary->dlpi_phdr;
    uint64_t address = frame->address - binary->dlpi_addr;
    bool inside = false;
    for (size_t i = 0; i < binary->dlpi_phnum; i++)
        inside |=
            segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_memsz;
    if (!inside)
        return 0;
    frame->address = address;
    for (size_t i = 0; i < binary->dlpi_phnum; i++)
        if (segments[i].p_type == PT_NOTE)
            find_build_id(binary, &segments[i], frame);
    const char *name = *binary->dlpi_name ? binary->dlpi_name : "/proc/self/exe";
    if (!realpath(name, frame->path))
        *stpncpy(frame->path, name, PATH_MAX - 1) = '\0';
    return 1;
}

bool native_frame_find(const void *return_address, struct native_frame *frame)
{
    frame->address = (uintptr_t)return_address - 1;
    frame->build_id_bytes = 0;
    return dl_iterate_phdr(claim_frame, frame);
}
