/* A hash table from 64-bit keys to indexes, at 12 bytes a slot: profiles need millions. */
#ifndef KBLAME_BASE_TABLE_H
#define KBLAME_BASE_TABLE_H

#include "base/memory.h"

struct table_slot {
    uint32_t key_high, key_low;
    uint32_t value; // NONE in a free slot.
};

/* All zeros is empty. */
struct table {
    struct table_slot *slots;
    size_t slot_count, count;
};

#define SCOPED_TABLE(name) SCOPED(table_deinit) struct table name = {0}

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

void table_deinit(struct table *table);
/* NONE if absent. */
uint32_t table_get(const struct table *table, uint64_t key);
/* `value` is not NONE. Returns the value that it replaced, or NONE. */
uint32_t table_put(struct table *table, uint64_t key, uint32_t value);

#endif
