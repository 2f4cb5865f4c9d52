#include "symbolize/locate.h"

#include <isa-l/crc.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "symbolize/cursor.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum {
    SCAN_DEPTH = 12
};

struct search {
    const char *build_id; // NULL for any.
    const char *section;  // One that the file should have.
    bool takes_any_type;
    bool checks_crc;
    uint32_t crc;
    struct elf *found;
    struct elf *lesser;   // Matches, but lacks `section`.
    struct error *reason; // Why the first file that exists would not do.
};

static void search_deinit(struct search *search)
{
    elf_close(search->lesser);
    error_destroy(search->reason);
}

static struct error *check_match(const struct search *search, const struct elf *elf)
{
    if (search->build_id && strcmp(elf->build_id, search->build_id) != 0)
        return error_new("%s is another build: its build id is %s, not %s", elf->path,
                         *elf->build_id ? elf->build_id : "missing",
                         *search->build_id ? search->build_id : "missing");
    if (search->checks_crc &&
        crc32_gzip_refl(0, (const uint8_t *)elf->bytes.data, elf->bytes.length) != search->crc)
        return error_new("%s is another build: its checksum differs", elf->path);
    if (elf->type != ET_EXEC && elf->type != ET_DYN && !search->takes_any_type)
        return error_new("%s is neither an executable nor a shared library", elf->path);
    return NULL;
}

__attribute__((format(printf, 2, 3))) static void consider(struct search *search,
                                                           const char *path_format, ...)
{
    char *path;
    va_list arguments;
    va_start(arguments, path_format);
    int length = vasprintf(&path, path_format, arguments);
    va_end(arguments);
    SCOPED_FREE char *owned = length < 0 ? NULL : path;
    if (!owned || search->found || access(path, F_OK))
        return;
    SCOPED(drop_elf) struct elf *elf = NULL;
    struct error *error = elf_open(path, &elf);
    if (!error)
        error = check_match(search, elf);
    if (error) {
        error_destroy(search->reason ? error : NULL);
        search->reason = search->reason ? search->reason : error;
        return;
    }
    struct elf **slot = elf_find(elf, search->section) ? &search->found : &search->lesser;
    if (!*slot) {
        *slot = elf;
        elf = NULL;
    }
}

static void consider_by_id(struct search *search, const char *folder)
{
    const char *id = search->build_id;
    if (!id || strlen(id) <= 2 || strchr(id, '/'))
        return;
    consider(search, "%s/.build-id/%.2s/%s", folder, id, id + 2);
    consider(search, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
}

static void scan_folders(struct locator *locator)
{
    SCOPED(paths_deinit) struct paths all = {0};
    ARRAY_EACH(folder, locator->folders->list)
        error_destroy(folder_list(*folder, SCAN_DEPTH, &all));
    ARRAY_EACH(path, all.list) {
        SCOPED(drop_elf) struct elf *elf = NULL;
        error_destroy(elf_open(*path, &elf));
        if (elf) {
            paths_add(&locator->files, *path);
            paths_add(&locator->build_ids, elf->build_id);
        }
    }
    locator->scanned = true;
}

/* By build id, by path and by name; and if those fail, under any name. */
static void search_folders(struct locator *locator, struct search *search, const char *path)
{
    ARRAY_EACH(folder, locator->folders->list) {
        consider_by_id(search, *folder);
        consider(search, "%s/%s", *folder, path);
        consider(search, "%s/%s", *folder, basename(path));
    }
    consider_by_id(search, SYSTEM_DEBUG_FOLDER);
    if (search->found || !search->build_id || !*search->build_id)
        return;
    if (!locator->scanned)
        scan_folders(locator);
    for (size_t i = 0; i < locator->files.list.count; i++)
        if (!strcmp(locator->build_ids.list.items[i], search->build_id))
            consider(search, "%s", locator->files.list.items[i]);
}

struct error *locate_binary(struct locator *locator, struct native_binary binary, struct elf **out)
{
    SCOPED(search_deinit) struct search search = {.build_id = binary.build_id, .section = ".text"};
    consider(&search, "%s", binary.path);
    if (binary.build_id || (!search.lesser && !search.reason))
        search_folders(locator, &search, binary.path);
    if (search.found || search.lesser) {
        *out = search.found ? search.found : search.lesser;
        search.lesser = search.found ? search.lesser : NULL;
        return NULL;
    }
    const char *remedy =
        binary.build_id ? "; name a folder that has the right one with --debug-dir" : "";
    if (search.reason)
        return error_new("%s%s", search.reason->message, remedy);
    return error_new("cannot find %s%s", binary.path, remedy);
}

/* For free(). Links count from the real file, not from a symbolic link to it. */
static char *real_folder(const struct elf *elf)
{
    SCOPED_FREE char *path = realpath(elf->path, NULL);
    struct slice folder = slice_of(".");
    slice_split_last(slice_of(path ? path : ""), "/", &folder, NULL);
    return format_text("%.*s", SLICE_ARGS(folder));
}

static struct cursor read_link(const struct elf *elf, const char *section_name, const char **name)
{
    const struct elf_section *section = elf_find(elf, section_name);
    struct cursor cursor = cursor_over(section ? section->stored : slice_of(""));
    *name = cursor_string(&cursor);
    return cursor;
}

struct elf *locate_debug_file(struct locator *locator, const struct elf *binary,
                              struct warnings *warnings)
{
    SCOPED(search_deinit) struct search search = {binary->build_id, .section = ".debug_info"};
    const char *name;
    struct cursor link = read_link(binary, ".gnu_debuglink", &name);
    cursor_take(&link, -(strlen(name) + 1) % 4);
    search.crc = (uint32_t)cursor_number(&link, sizeof(search.crc));
    search.checks_crc = !*binary->build_id;
    if (link.overrun && search.checks_crc)
        return NULL;
    SCOPED_FREE char *folder = real_folder(binary);
    SCOPED_FREE char *path = format_text("%s/%s", folder, *name ? name : basename(binary->path));
    if (*name) {
        consider(&search, "%s", path);
        consider(&search, "%s/.debug/%s", folder, name);
        consider(&search, SYSTEM_DEBUG_FOLDER "%s", path);
    }
    search_folders(locator, &search, path);
    if (!search.found && search.reason && *name)
        warn(warnings, "%s, so it does not serve as the debug file of %s", search.reason->message,
             binary->path);
    return search.found;
}

struct elf *locate_supplement(struct locator *locator, const struct elf *debug,
                              struct warnings *warnings)
{
    const char *name;
    struct cursor link = read_link(debug, ".gnu_debugaltlink", &name);
    if (!*name)
        return NULL;
    SCOPED_FREE char *build_id = hex_text(slice_between(link.at, link.end));
    SCOPED_FREE char *folder = real_folder(debug);
    SCOPED(search_deinit) struct search search = {build_id, ".debug_str", .takes_any_type = true};
    consider(&search, "%s/%s", name[0] == '/' ? "" : folder, name + (name[0] == '/'));
    struct slice in_debug_folder = slice_of(name);
    slice_take_prefix(&in_debug_folder, SYSTEM_DEBUG_FOLDER);
    search_folders(locator, &search, in_debug_folder.data);
    if (!search.found)
        warn(warnings, "cannot find %s, which names the inlined functions of %s", name,
             debug->path);
    return search.found;
}

void locator_deinit(struct locator *locator)
{
    paths_deinit(&locator->files);
    paths_deinit(&locator->build_ids);
}
