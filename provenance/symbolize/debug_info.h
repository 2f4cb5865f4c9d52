/* A file's DWARF, fetched a unit at a time from the cache or from workers. */
#ifndef KBLAME_SYMBOLIZE_DEBUG_INFO_H
#define KBLAME_SYMBOLIZE_DEBUG_INFO_H

#include "symbolize/elf_file.h"
#include "symbolize/unit_table.h"

struct debug_info;

/* The files must outlive it. `supplement` may be NULL. */
struct debug_info *debug_info_create(struct elf *elf, struct elf *supplement);
/* Accepts NULL. */
void debug_info_destroy(struct debug_info *info);

/* Fetch the units that cover `addresses`. Returns the first failure; other units still load. */
MUST_USE struct error *debug_info_fetch(struct debug_info *info, const uint64_t *addresses,
                                        size_t count);

/* Append the frames at a fetched address. Their texts live as long as `info`. */
void debug_info_find(const struct debug_info *info, uint64_t address, source_frames *frames);

/* End the workers, which start again if they are needed. */
void debug_info_rest(struct debug_info *info);

#endif
