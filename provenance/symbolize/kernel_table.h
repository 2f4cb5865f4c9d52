/* The CUDA kernels whose device code a binary holds. */
#ifndef KBLAME_SYMBOLIZE_KERNEL_TABLE_H
#define KBLAME_SYMBOLIZE_KERNEL_TABLE_H

#include "base/table.h"
#include "symbolize/demangle.h"
#include "symbolize/elf_file.h"

/* Fill `kernels`, which maps the text of a demangled name to the frame of its definition,
 * or to 0 where definitions disagree. */
MUST_USE struct error *kernel_table_load(const struct elf *elf, struct demangler *demangler,
                                         struct symbols *symbols, struct table *kernels);

#endif
