/* Interning: equal byte strings get equal, dense ids. Id 0 is the empty string.
 * Open addressing over an arena, so that a hit allocates nothing. */
#ifndef KBLAME_BASE_POOL_H
#define KBLAME_BASE_POOL_H

#include "base/memory.h"
#include "base/slice.h"

struct pool_slot {
    uint32_t hash, id;
};

/* All zeros is empty. */
struct pool {
    ARRAY(struct slice) entries; // Id N is entry N - 1.
    struct pool_slot *slots;
    size_t slot_count;
    ARRAY(char *) blocks;
    char *free_space;
    size_t free_bytes;
};

void pool_deinit(struct pool *pool);
uint32_t pool_intern(struct pool *pool, struct slice bytes);
/* 0 if absent. */
uint32_t pool_find(const struct pool *pool, struct slice bytes);

/* The bytes stay where they are until pool_deinit(), aligned to 8 and followed by a zero. */
static inline struct slice pool_get(const struct pool *pool, uint32_t id)
{
    return id ? pool->entries.items[id - 1] : (struct slice){"", 0};
}

/* One more than the highest id. */
static inline size_t pool_size(const struct pool *pool)
{
    return pool->entries.count + 1;
}

/* For structs without padding. */
#define POOL_INTERN_STRUCT(pool, value)                                                            \
    pool_intern(pool, (struct slice){(const char *)&(value), sizeof(value)})

#endif
