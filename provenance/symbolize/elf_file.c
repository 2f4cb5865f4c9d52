#include "symbolize/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolize/cursor.h"
#include "symbolize/decompress.h"

enum {
    COMPRESSED_WITH_ZSTD = 2, // ELFCOMPRESS_ZSTD, which older headers lack.
    BUILD_ID_LIMIT = 64,
};

char *hex_text(struct slice bytes)
{
    char *text = allocate_zeroed(bytes.length * 2 + 1, 1);
    for (size_t i = 0; i < bytes.length * 2; i++)
        text[i] = "0123456789abcdef"[(uint8_t)bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text;
}

static struct error *cut_short(const struct elf *elf, const char *what, uint64_t offset)
{
    return error_new("%s is cut short or damaged: %s at byte %llu does not fit in its %zu bytes",
                     elf->path, what, (unsigned long long)offset, elf->bytes.length);
}

static void find_build_id(struct elf *elf, struct slice notes)
{
    struct cursor cursor = cursor_over(notes);
    for (Elf64_Nhdr note; !elf->build_id && cursor_copy(&cursor, &note, sizeof(note));) {
        struct slice owner = cursor_take(&cursor, note.n_namesz);
        cursor_take(&cursor, -note.n_namesz % 4);
        struct slice value = cursor_take(&cursor, note.n_descsz);
        if (note.n_type == NT_GNU_BUILD_ID && value.length <= BUILD_ID_LIMIT &&
            slice_equals(owner, (struct slice){"GNU", sizeof("GNU")}))
            elf->build_id = hex_text(value);
        cursor_take(&cursor, -note.n_descsz % 4);
    }
}

static struct error *read_sections(struct elf *elf, const Elf64_Ehdr *header)
{
    struct cursor table = cursor_from(elf->bytes, header->e_shoff), peek = table;
    Elf64_Shdr first; // Holds the numbers that are too large for the header.
    cursor_copy(&peek, &first, sizeof(first));
    uint64_t count = header->e_shnum ? header->e_shnum : first.sh_size;
    if (peek.overrun || header->e_shentsize != sizeof(first) ||
        count > cursor_left(&table) / sizeof(first))
        return cut_short(elf, "the section table", header->e_shoff);
    for (uint64_t i = 0; i < count; i++) {
        struct elf_section section = {.stored = slice_of("")};
        cursor_copy(&table, &section.header, sizeof(section.header));
        // Device code gives sizes to sections of its own kinds that take no room in the file.
        if (i && section.header.sh_type != SHT_NOBITS && section.header.sh_type < SHT_LOPROC) {
            struct cursor contents = cursor_from(elf->bytes, section.header.sh_offset);
            section.stored = cursor_take(&contents, section.header.sh_size);
            if (contents.overrun)
                return cut_short(elf, "the section", section.header.sh_offset);
        }
        ARRAY_PUSH(elf->sections, section);
    }
    uint32_t names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    if (names >= count || elf->sections.items[names].header.sh_type != SHT_STRTAB)
        return error_new("%s is damaged: section %u should hold the sections' names", elf->path,
                         names);
    ARRAY_EACH(section, elf->sections) {
        const Elf64_Shdr *about = &section->header;
        section->name = string_at(elf_section_at(elf, names), about->sh_name);
        if (about->sh_type == SHT_NOTE)
            find_build_id(elf, section->stored);
        if (about->sh_flags & SHF_EXECINSTR)
            ARRAY_PUSH(elf->code,
                       (struct elf_code){about->sh_addr, about->sh_addr + about->sh_size});
    }
    return NULL;
}

/* All that is left of a file whose section table was stripped. */
static struct error *read_segments(struct elf *elf, const Elf64_Ehdr *header)
{
    struct cursor table = cursor_from(elf->bytes, header->e_phoff);
    for (unsigned i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        if (!cursor_copy(&table, &segment, sizeof(segment)))
            return cut_short(elf, "the segment table", header->e_phoff);
        struct cursor contents = cursor_from(elf->bytes, segment.p_offset);
        if (segment.p_type == PT_NOTE)
            find_build_id(elf, cursor_take(&contents, segment.p_filesz));
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            ARRAY_PUSH(elf->code,
                       (struct elf_code){segment.p_vaddr, segment.p_vaddr + segment.p_memsz});
    }
    return NULL;
}

struct error *elf_parse(const char *name, struct slice bytes, struct elf **out)
{
    SCOPED(drop_elf) struct elf *elf = allocate_zeroed(1, sizeof(*elf));
    elf->path = format_text("%s", name);
    elf->bytes = bytes;
    if (!slice_starts(bytes, ELFMAG))
        return error_new("%s is not an ELF file", name);
    struct cursor cursor = cursor_over(bytes);
    Elf64_Ehdr header;
    if (!cursor_copy(&cursor, &header, sizeof(header)))
        return cut_short(elf, "the header", 0);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_new("%s is not a 64-bit little-endian ELF file", name);
    elf->type = header.e_type;
    TRY(header.e_shoff ? read_sections(elf, &header) : read_segments(elf, &header));
    if (!elf->build_id)
        elf->build_id = hex_text(slice_of(""));
    *out = elf;
    elf = NULL;
    return NULL;
}

struct error *elf_open(const char *path, struct elf **out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno(errno, "cannot open", path);
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !status.st_size) {
        close(fd);
        return error_new("%s is not an ELF file", path);
    }
    size_t size = (size_t)status.st_size;
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    int failure = errno;
    close(fd);
    if (memory == MAP_FAILED)
        return error_from_errno(failure, "cannot read", path);
    struct error *error = elf_parse(path, (struct slice){memory, size}, out);
    if (error)
        munmap(memory, size);
    else
        (*out)->mapped = true;
    return error;
}

void elf_close(struct elf *elf)
{
    if (!elf)
        return;
    ARRAY_EACH(section, elf->sections)
        free(section->inflated);
    if (elf->mapped)
        munmap((void *)elf->bytes.data, elf->bytes.length);
    free(elf->sections.items);
    free(elf->code.items);
    free(elf->build_id);
    free(elf->path);
    free(elf);
}

static bool has_old_compression(const struct elf_section *section)
{
    return slice_starts(slice_of(section->name), ".zdebug_");
}

struct elf_section *elf_find(const struct elf *elf, const char *name)
{
    ARRAY_EACH(section, elf->sections)
        if (section->stored.length &&
            (!strcmp(section->name, name) ||
             (has_old_compression(section) && !strcmp(section->name + 2, name + 1))))
            return section;
    return NULL;
}

static struct error *inflate_section(struct elf_section *section)
{
    struct cursor cursor = cursor_over(section->stored);
    Elf64_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB};
    if (has_old_compression(section)) {
        cursor_take(&cursor, strlen("ZLIB"));
        header.ch_size = __builtin_bswap64(cursor_number(&cursor, sizeof(uint64_t)));
    } else {
        cursor_copy(&cursor, &header, sizeof(header));
    }
    if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESSED_WITH_ZSTD)
        return error_new("it is compressed in an unknown way");
    TRY(decompress(header.ch_type == ELFCOMPRESS_ZLIB ? COMPRESSION_ZLIB : COMPRESSION_ZSTD,
                   slice_between(cursor.at, cursor.end), header.ch_size, &section->inflated));
    section->bytes = (struct slice){section->inflated, header.ch_size};
    return NULL;
}

struct error *elf_load(struct elf *elf, const char *name, struct slice *out)
{
    struct elf_section *section = elf_find(elf, name);
    if (section && !(section->header.sh_flags & SHF_COMPRESSED) && !has_old_compression(section))
        section->bytes = section->stored;
    struct error *cause = section && !section->bytes.data ? inflate_section(section) : NULL;
    if (cause) {
        struct error *error =
            error_new("cannot read %s in %s: %s", name, elf->path, cause->message);
        error_destroy(cause);
        return error;
    }
    *out = section ? section->bytes : slice_of("");
    return NULL;
}

struct slice elf_section_at(const struct elf *elf, uint64_t index)
{
    return index < elf->sections.count ? elf->sections.items[index].stored : slice_of("");
}

const struct elf_code *elf_code_at(const struct elf *elf, uint64_t address)
{
    ARRAY_EACH(code, elf->code)
        if (address >= code->start && address < code->end)
            return code;
    return NULL;
}
