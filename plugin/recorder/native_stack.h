/* The calling thread's native stack, and the binaries that its addresses lie in. */
#ifndef KBLAME_RECORDER_NATIVE_STACK_H
#define KBLAME_RECORDER_NATIVE_STACK_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    STACK_DEPTH_LIMIT = 128,
    BUILD_ID_LIMIT = 64,
};

/* Its first native_stack_bytes() say which stack it is. */
struct native_stack {
    size_t depth;
    unsigned long long unloads; // Of libraries, after which an address may mean something else.
    void *returns[STACK_DEPTH_LIMIT];
};

static inline size_t native_stack_bytes(const struct native_stack *stack)
{
    return offsetof(struct native_stack, returns) + stack->depth * sizeof(void *);
}

/** The first call loads the unwinder, so make it where that is safe. */
void native_stack_take(struct native_stack *stack);

struct native_frame {
    uint64_t address; // Inside the call instruction, as the ELF file counts addresses.
    size_t build_id_bytes;
    uint8_t build_id[BUILD_ID_LIMIT];
    char path[PATH_MAX];
};

/** @return False for an address that is in no file, such as generated code's. */
bool native_frame_find(const void *return_address, struct native_frame *frame);

#endif
