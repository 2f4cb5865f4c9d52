#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/slice.h"

void paths_add(struct paths *paths, const char *path)
{
    ARRAY_PUSH(paths->list, format_text("%s", path));
}

void paths_deinit(struct paths *paths)
{
    ARRAY_EACH(path, paths->list)
        free(*path);
    free(paths->list.items);
    *paths = (struct paths){0};
}

bool is_folder(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode);
}

bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

struct error *folder_list(const char *folder, int depth, struct paths *paths)
{
    SCOPED_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return error_from_errno(errno, "cannot list", folder);
    const char *slash = slice_ends(slice_of(folder), "/") ? "" : "/";
    struct error *error = NULL;
    for (int i = 0; i < count; i++) {
        SCOPED_FREE struct dirent *entry = entries[i];
        if (error || entry->d_name[0] == '.')
            continue;
        SCOPED_FREE char *path = format_text("%s%s%s", folder, slash, entry->d_name);
        if (!is_folder(path))
            paths_add(paths, path);
        else if (depth > 0)
            error = folder_list(path, depth - 1, paths);
    }
    return error;
}
