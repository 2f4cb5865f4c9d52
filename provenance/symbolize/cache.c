#include "symbolize/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <isa-l/crc64.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/output.h"

enum {
    FORMAT_VERSION = 1, // Raise it when an entry's layout or meaning changes.
    UNUSED_SECONDS = 30 * 24 * 60 * 60,
};

static uint64_t checksum(uint64_t seed, const void *data, size_t length)
{
    return crc64_ecma_refl(seed, data, length);
}

/* Stripping, dwz and debugedit keep the build id but change the sections. */
static uint64_t layout_of(const struct elf *elf)
{
    uint64_t layout = FORMAT_VERSION;
    ARRAY_EACH(section, elf->sections)
        layout = checksum(layout, &section->stored.length, sizeof(section->stored.length));
    return layout;
}

void cache_init(struct cache *cache, const struct elf *elf)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool is_chosen = chosen && chosen[0] == '/';
    if (!*elf->build_id || (!is_chosen && (!home || !*home)))
        return;
    cache->folder =
        format_text("%s%s/kblame/symbols/%s-%016llx", is_chosen ? chosen : home,
                    is_chosen ? "" : "/.cache", elf->build_id, (unsigned long long)layout_of(elf));
    cache->created = !utimensat(AT_FDCWD, cache->folder, NULL, 0);
}

void cache_deinit(struct cache *cache)
{
    free(cache->folder);
    *cache = (struct cache){0};
}

static char *entry_path(const struct cache *cache, uint64_t key)
{
    return format_text("%s/%llx", cache->folder, (unsigned long long)key);
}

/* Seeded so that a misplaced or zeroed entry fails too. */
static uint64_t entry_checksum(const char *path, struct slice contents)
{
    struct slice folder = slice_of(path), name = folder;
    slice_split_last(folder, "/", &folder, NULL);
    if (slice_split_last(folder, "/", &folder, NULL))
        name = slice_of(path + folder.length);
    return checksum(checksum(0, name.data, name.length), contents.data, contents.length);
}

bool cache_get(const struct cache *cache, uint64_t key, struct buffer *contents)
{
    if (!cache->folder)
        return false;
    SCOPED_FREE char *path = entry_path(cache, key);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    uint64_t expected;
    bool whole = !fstat(fd, &status) && status.st_size >= (off_t)sizeof(expected) &&
                 status.st_size <= INT32_MAX &&
                 read(fd, buffer_reserve(contents, (size_t)status.st_size),
                      (size_t)status.st_size) == status.st_size;
    close(fd);
    if (whole) {
        contents->length = (size_t)status.st_size - sizeof(expected);
        memcpy(&expected, contents->data + contents->length, sizeof(expected));
        if (entry_checksum(path, buffer_slice(contents)) == expected)
            return true;
    }
    buffer_deinit(contents);
    return false;
}

static void remove_if_unused(int parent, const char *name)
{
    struct stat status;
    if (name[0] == '.' || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) ||
        !S_ISDIR(status.st_mode) || time(NULL) - status.st_mtime < UNUSED_SECONDS)
        return;
    DIR *folder = fdopendir(openat(parent, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* Every rebuild has a new id, so each new folder pushes out those that nobody uses. */
static void create_folder(struct cache *cache)
{
    cache->created = true;
    SCOPED_FREE char *path = format_text("%s", cache->folder);
    char *last = path;
    for (char *slash; (slash = strchr(last + 1, '/')); last = slash) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0700);
    *last = '\0';
    DIR *all = opendir(path);
    if (!all)
        return;
    for (const struct dirent *entry; (entry = readdir(all));)
        remove_if_unused(dirfd(all), entry->d_name);
    closedir(all);
}

static struct error *write_entry(const char *path, struct slice contents)
{
    SCOPED(drop_output) struct output *output = NULL;
    TRY(output_open(path, &output));
    uint64_t sum = entry_checksum(path, contents);
    buffer_add_slice(output_buffer(output), contents);
    buffer_add(output_buffer(output), &sum, sizeof(sum));
    TRY(output_finish(output));
    return output_publish(output);
}

void cache_put(struct cache *cache, uint64_t key, struct slice contents)
{
    if (!cache->folder)
        return;
    if (!cache->created)
        create_folder(cache);
    SCOPED_FREE char *path = entry_path(cache, key);
    error_destroy(write_entry(path, contents));
}
