#include "symbolize/symbol_table.h"

#include "symbolize/cursor.h"

/* Of several names for one address, the last in this order is used: the largest, and then the
 * latest in the table, where global names follow local ones. */
static int compare_symbols(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->end != b->end ? COMPARE(a->end, b->end) : COMPARE(a->rank, b->rank);
}

static bool names_code(const struct elf *elf, const Elf64_Sym *symbol, const char *name)
{
    int type = ELF64_ST_TYPE(symbol->st_info);
    bool is_label = type == STT_NOTYPE && name[0] != '$'; // Arm marks code and data with "$x".
    return (type == STT_FUNC || type == STT_GNU_IFUNC || is_label) && name[0] &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           elf_code_at(elf, symbol->st_value);
}

void symbol_table_init(struct symbol_table *table, const struct elf *elf)
{
    const struct elf_section *full = elf_find(elf, ".symtab");
    const struct elf_section *section = full ? full : elf_find(elf, ".dynsym");
    if (!section)
        return;
    table->names = elf_section_at(elf, section->header.sh_link);
    range_array symbols = {0};
    struct cursor cursor = cursor_over(section->stored);
    for (Elf64_Sym symbol; cursor_copy(&cursor, &symbol, sizeof(symbol));) {
        // Only a full table shows where a symbol without a size ends: at the next one.
        if ((full || symbol.st_size) &&
            names_code(elf, &symbol, string_at(table->names, symbol.st_name)))
            ARRAY_PUSH(symbols, (struct range){symbol.st_value, symbol.st_value + symbol.st_size,
                                               symbol.st_name, symbols.count});
    }
    ARRAY_SORT(symbols, compare_symbols);
    uint64_t covered = 0;
    ARRAY_EACH(symbol, symbols) {
        bool sized = symbol->end > symbol->start;
        if (!sized && symbol->start < covered)
            continue; // A label inside a function.
        covered = symbol->end;
        steps_add(&table->steps, symbol->start, symbol->value);
        steps_add(&table->steps, sized ? symbol->end : elf_code_at(elf, symbol->start)->end,
                  NO_VALUE);
    }
    free(symbols.items);
}

void symbol_table_deinit(struct symbol_table *table)
{
    free(table->steps.items);
    *table = (struct symbol_table){0};
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    struct step_list steps = {table->steps.items, table->steps.count};
    return string_at(table->names, steps_find(steps, address));
}
