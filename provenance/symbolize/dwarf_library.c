#include "symbolize/dwarf_library.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a access_interface;
typedef Dwarf_Obj_Access_Methods_a access_methods;
typedef Dwarf_Obj_Access_Section_a access_section;
typedef Dwarf_Small byte_order;
#define LITTLE_END_FIRST DW_END_little
#define METHOD(name) om_##name
#define SECTION_FIELD(name) as_##name
#else
typedef Dwarf_Obj_Access_Interface access_interface;
typedef Dwarf_Obj_Access_Methods access_methods;
typedef Dwarf_Obj_Access_Section access_section;
typedef Dwarf_Endianness byte_order;
#define LITTLE_END_FIRST DW_OBJECT_LSB
#define METHOD(name) name
#define SECTION_FIELD(name) name
#endif

#if defined(DW_LIBDWARF_VERSION_MAJOR) &&                                                          \
    (DW_LIBDWARF_VERSION_MAJOR || DW_LIBDWARF_VERSION_MINOR > 7)
typedef Dwarf_Unsigned section_number;
#else
typedef Dwarf_Half section_number;
#endif

#define EXPANDED_NAME(function) LAZY_NAME(function)

struct libdwarf libdwarf;

/* libdwarf is shown only these, since it scans all that it finds. Section 0 is always empty. */
static const char *const section_names[] = {
    "",
    ".debug_info",
    ".debug_abbrev",
    ".debug_str",
    ".debug_line_str",
    ".debug_addr",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_str_offsets",
};

static struct slice contents(const struct elf *elf, section_number number)
{
    const struct elf_section *section = number ? elf_find(elf, section_names[number]) : NULL;
    return section ? section->bytes : slice_of("");
}

static int describe_section(void *elf, section_number number, access_section *out, int *error)
{
    *error = 0;
    size_t size = contents(elf, number).length;
    *out = (access_section){.SECTION_FIELD(name) = size ? section_names[number] : "",
                            .SECTION_FIELD(size) = size};
    return DW_DLV_OK;
}

static int load_section(void *elf, section_number number, Dwarf_Small **out, int *error)
{
    *error = 0;
    *out = (Dwarf_Small *)contents(elf, number).data;
    return DW_DLV_OK;
}

static byte_order get_byte_order(void *elf)
{
    (void)elf;
    return LITTLE_END_FIRST;
}

static Dwarf_Small get_word_size(void *elf)
{
    (void)elf;
    return sizeof(uint64_t);
}

static Dwarf_Unsigned count_sections(void *elf)
{
    (void)elf;
    return COUNT_OF(section_names);
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
static Dwarf_Unsigned get_file_size(void *elf)
{
    Dwarf_Unsigned size = ((struct elf *)elf)->bytes.length;
    for (section_number i = 0; i < COUNT_OF(section_names); i++)
        size += contents(elf, i).length;
    return size;
}
#endif

struct error *dwarf_library_prepare(struct elf *elf)
{
    TRY(lazy_library_load(KBLAME_LIBDWARF, LIBDWARF_FUNCTIONS(EXPANDED_NAME), &libdwarf));
    struct slice bytes;
    for (size_t i = 1; i < COUNT_OF(section_names); i++)
        TRY(elf_load(elf, section_names[i], &bytes));
    return NULL;
}

int dwarf_library_open(struct elf *elf, Dwarf_Debug *out, Dwarf_Error *error)
{
    static const access_methods methods = {
        .METHOD(get_section_info) = describe_section,
        .METHOD(get_byte_order) = get_byte_order,
        .METHOD(get_length_size) = get_word_size,
        .METHOD(get_pointer_size) = get_word_size,
        .METHOD(get_section_count) = count_sections,
        .METHOD(load_section) = load_section,
#ifdef DW_LIBDWARF_VERSION_MAJOR
        .METHOD(get_filesize) = get_file_size,
#endif
    };
    access_interface *interface = allocate_zeroed(1, sizeof(*interface));
    *interface = (access_interface){elf, &methods};
    libdwarf.dwarf_set_de_alloc_flag(0); // Or it keeps a search tree of all that it allocates.
    return libdwarf.dwarf_object_init_b(interface, NULL, NULL, DW_GROUPNUMBER_ANY, out, error);
}
