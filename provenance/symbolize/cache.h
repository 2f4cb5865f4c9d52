/* What has been read from a binary, kept by build id under the user's cache folder. Entries are
 * checksummed and appear whole, so processes can share them. Every failure is just a miss. */
#ifndef KBLAME_SYMBOLIZE_CACHE_H
#define KBLAME_SYMBOLIZE_CACHE_H

#include "base/buffer.h"
#include "symbolize/elf_file.h"

/* All zeros keeps nothing. */
struct cache {
    char *folder;
    bool created;
};

void cache_init(struct cache *cache, const struct elf *elf);
void cache_deinit(struct cache *cache);

/* `contents` is empty, and stays so on a miss. */
bool cache_get(const struct cache *cache, uint64_t key, struct buffer *contents);
void cache_put(struct cache *cache, uint64_t key, struct slice contents);

#endif
