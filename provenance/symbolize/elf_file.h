/* A 64-bit little-endian ELF file whose sections are known to lie inside it. */
#ifndef KBLAME_SYMBOLIZE_ELF_FILE_H
#define KBLAME_SYMBOLIZE_ELF_FILE_H

#include <elf.h>

#include "base/error.h"
#include "base/slice.h"

struct elf_section {
    const char *name;
    Elf64_Shdr header;
    struct slice stored; // As in the file, perhaps compressed.
    struct slice bytes;  // Set by elf_load().
    char *inflated;
};

struct elf_code {
    uint64_t start, end;
};

struct elf {
    char *path;
    char *build_id; // In hex; empty if there is none.
    struct slice bytes;
    bool mapped;
    uint16_t type;
    ARRAY(struct elf_section) sections;
    ARRAY(struct elf_code) code;
};

MUST_USE struct error *elf_open(const char *path, struct elf **out);
/* `bytes` must outlive the result. `name` is for messages. */
MUST_USE struct error *elf_parse(const char *name, struct slice bytes, struct elf **out);
/* Accepts NULL. */
void elf_close(struct elf *elf);

static inline void drop_elf(struct elf **elf)
{
    elf_close(*elf);
}

/* NULL unless the file holds contents for it. ".debug_x" also finds the older ".zdebug_x". */
struct elf_section *elf_find(const struct elf *elf, const char *name);

/* The section's contents, decompressed and kept until elf_close(); empty if there is none. */
MUST_USE struct error *elf_load(struct elf *elf, const char *name, struct slice *out);

/* The stored contents of a section, by number; empty if there is none. */
struct slice elf_section_at(const struct elf *elf, uint64_t index);

/* The executable section or segment around `address`, or NULL. */
const struct elf_code *elf_code_at(const struct elf *elf, uint64_t address);

/* For free(). */
char *hex_text(struct slice bytes);

#endif
