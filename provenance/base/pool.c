#include "base/pool.h"

enum {
    BLOCK_BYTES = 64 << 10
};

static inline uint64_t load_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static inline uint64_t fold(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15U) * (b ^ 0xd6e8feb86659fd93U);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint32_t hash_bytes(struct slice bytes)
{
    const char *at = bytes.data, *end = at + bytes.length;
    uint64_t hash = bytes.length;
    if (bytes.length >= 16) {
        for (; end - at > 16; at += 16)
            hash = fold(load_word(at), load_word(at + 8) ^ hash);
        return (uint32_t)fold(load_word(end - 16), load_word(end - 8) ^ hash);
    }
    if (bytes.length >= 8)
        return (uint32_t)fold(load_word(at), load_word(end - 8) + hash);
    for (; at < end; at++)
        hash = hash << 8 | (unsigned char)*at;
    return (uint32_t)fold(hash, 0);
}

static inline struct pool_slot *find_slot(const struct pool *pool, struct slice bytes,
                                          uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct pool_slot *slot = &pool->slots[i & (pool->slot_count - 1)];
        if (!slot->id || (slot->hash == hash && slice_equals(pool_get(pool, slot->id), bytes)))
            return slot;
    }
}

static void grow_slots(struct pool *pool)
{
    size_t count = pool->slot_count ? pool->slot_count * 2 : 64;
    struct pool_slot *slots = allocate_zeroed(count, sizeof(*slots));
    for (size_t i = 0; i < pool->slot_count; i++) {
        if (!pool->slots[i].id)
            continue;
        size_t place = pool->slots[i].hash & (count - 1);
        while (slots[place].id)
            place = (place + 1) & (count - 1);
        slots[place] = pool->slots[i];
    }
    free(pool->slots);
    pool->slots = slots;
    pool->slot_count = count;
}

static struct slice store(struct pool *pool, struct slice bytes)
{
    size_t size = (bytes.length + 8) & ~(size_t)7;
    if (size > pool->free_bytes) {
        pool->free_bytes = MAXIMUM(size, (size_t)BLOCK_BYTES);
        pool->free_space = reallocate(NULL, pool->free_bytes, 1);
        ARRAY_PUSH(pool->blocks, pool->free_space);
    }
    char *copy = memcpy(pool->free_space, bytes.data, bytes.length);
    copy[bytes.length] = '\0';
    pool->free_space += size;
    pool->free_bytes -= size;
    return (struct slice){copy, bytes.length};
}

uint32_t pool_intern(struct pool *pool, struct slice bytes)
{
    if (!bytes.length)
        return 0;
    if (pool->entries.count * 2 >= pool->slot_count)
        grow_slots(pool);
    uint32_t hash = hash_bytes(bytes);
    struct pool_slot *slot = find_slot(pool, bytes, hash);
    if (!slot->id) {
        ARRAY_PUSH(pool->entries, store(pool, bytes));
        *slot = (struct pool_slot){hash, (uint32_t)pool->entries.count};
    }
    return slot->id;
}

uint32_t pool_find(const struct pool *pool, struct slice bytes)
{
    return bytes.length && pool->slot_count ? find_slot(pool, bytes, hash_bytes(bytes))->id : 0;
}

void pool_deinit(struct pool *pool)
{
    ARRAY_EACH(block, pool->blocks)
        free(*block);
    free(pool->blocks.items);
    free(pool->entries.items);
    free(pool->slots);
    *pool = (struct pool){0};
}
