/* libdwarf, in its releases of 2021 and of today, reading sections that are already in memory. */
#ifndef KBLAME_SYMBOLIZE_DWARF_LIBRARY_H
#define KBLAME_SYMBOLIZE_DWARF_LIBRARY_H

#include <dwarf.h>
#include <libdwarf.h>

#include "symbolize/elf_file.h"
#include "symbolize/lazy_library.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
#define FREE_RANGES dwarf_dealloc_ranges
#else
#define FREE_RANGES dwarf_ranges_dealloc
#endif

// clang-format off
#define LIBDWARF_FUNCTIONS(EACH)                                                                   \
    EACH(dwarf_object_init_b) EACH(dwarf_set_de_alloc_flag) EACH(dwarf_set_tied_dbg)               \
    EACH(dwarf_errmsg) EACH(dwarf_dealloc) EACH(dwarf_next_cu_header_d)                            \
    EACH(dwarf_siblingof_b) EACH(dwarf_child) EACH(dwarf_offdie_b) EACH(dwarf_tag)                 \
    EACH(dwarf_attrlist) EACH(dwarf_whatattr) EACH(dwarf_whatform) EACH(dwarf_formaddr)            \
    EACH(dwarf_formudata) EACH(dwarf_formstring) EACH(dwarf_global_formref)                        \
    EACH(dwarf_debug_addr_index_to_addr) EACH(dwarf_get_ranges_b) EACH(FREE_RANGES)                \
    EACH(dwarf_rnglists_get_rle_head) EACH(dwarf_get_rnglists_entry_fields_a)                      \
    EACH(dwarf_dealloc_rnglists_head) EACH(dwarf_formsdata) EACH(dwarf_attr)                       \
    EACH(dwarf_die_abbrev_code)
// clang-format on

struct libdwarf {
    LIBDWARF_FUNCTIONS(LAZY_MEMBER)
};

/* Set by dwarf_library_prepare(). */
extern struct libdwarf libdwarf;

/* Load libdwarf, and decompress the sections of `elf` that it will read. */
MUST_USE struct error *dwarf_library_prepare(struct elf *elf);

/* For a worker, whose exit frees it. Returns libdwarf's status. */
int dwarf_library_open(struct elf *elf, Dwarf_Debug *out, Dwarf_Error *error);

#endif
