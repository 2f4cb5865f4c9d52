#include "process.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int32_t count_from_environment(const char *name)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return NO_RANK;
    char *end;
    long count = strtol(text, &end, 10);
    return *end || count < 0 || count > INT32_MAX ? NO_RANK : (int32_t)count;
}

int32_t process_rank(void)
{
    return count_from_environment("RANK");
}

int32_t process_world_size(void)
{
    return count_from_environment("WORLD_SIZE");
}

char *absolute_path(const char *path)
{
    if (path[0] == '/')
        return strdup(path);
    char *current = getcwd(NULL, 0);
    char *joined = NULL;
    if (current && asprintf(&joined, "%s/%s", current, path) < 0)
        joined = NULL;
    free(current);
    return joined;
}

void make_directories(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

int write_all(int fd, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        ssize_t written = write(fd, (const char *)bytes + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

void print_warning(const char *format, ...)
{
    char line[PATH_MAX] = "kblame: warning: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): a false alarm in all but the first file.
    (void)vsnprintf(line + length, sizeof(line) - length, format, arguments);
    va_end(arguments);
    for (length = 0; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = '?';
    line[length] = '\n';
    write_all(STDERR_FILENO, line, length + 1);
}
