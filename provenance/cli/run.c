#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "cli/commands.h"
#include "cli/console.h"

#define DEFAULT_FOLDER "kblame-out"

enum { // As a shell has them.
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

static const char help[] = "Example:\n"
                           "  kblame run -o maps -- python train.py\n"
                           "\n"
                           "Usage: kblame run [OPTION]... -- COMMAND...\n"
                           "Runs COMMAND, recording where each compiled kernel comes from, and\n"
                           "exits as it does.\n"
                           "\n"
                           "  -o DIR   where the maps go (default: " DEFAULT_FOLDER ")\n";

static struct error *make_folder(const char *path)
{
    SCOPED_FREE char *partial = format_text("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(partial, 0777) && errno != EEXIST)
            return error_from_errno(errno, "cannot create the folder", partial);
        *slash = '/';
    }
    return access(partial, W_OK) ? error_from_errno(errno, "cannot write to the folder", path)
                                 : NULL;
}

/* The adapter then loads even in a Python that kblame is not installed in. */
static void offer_adapter(void)
{
    SCOPED_FREE char *self = realpath("/proc/self/exe", NULL);
    struct slice folder;
    if (!self || !slice_split_last(slice_of(self), "/", &folder, NULL))
        return;
    SCOPED_FREE char *relative = format_text("%.*s/../share/kblame/boot", SLICE_ARGS(folder));
    SCOPED_FREE char *boot = realpath(relative, NULL);
    if (!boot)
        return;
    const char *old = getenv("PYTHONPATH");
    SCOPED_FREE char *path = format_text("%s%s%s", boot, old && *old ? ":" : "", old ? old : "");
    setenv("PYTHONPATH", path, 1);
}

static struct error *prepare(const char *folder)
{
    TRY(make_folder(folder));
    SCOPED_FREE char *absolute = realpath(folder, NULL); // The job may change directory.
    if (!absolute)
        return error_from_errno(errno, "cannot find the folder", folder);
    setenv("KBLAME", absolute, 1);
    offer_adapter();
    return NULL;
}

int command_run(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *folder = DEFAULT_FOLDER;
    for (int option; (option = getopt_long(argc, argv, "+:ho:", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return conclude(NULL);
        }
        if (option != 'o')
            return option_error("run", option, argv);
        folder = optarg;
    }
    if (optind == argc)
        return usage_error("run", "give a command, as in `kblame run -- python train.py`");
    struct error *error = prepare(folder);
    if (error)
        return conclude(error);
    execvp(argv[optind], argv + optind);
    int failure = errno;
    conclude(error_from_errno(failure, "cannot run", argv[optind]));
    return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
