/* Starts the checks in plugin/doctor, which need the user's Python. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "base/slice.h"
#include "cli/commands.h"
#include "cli/console.h"

static const char help[] =
    "Example:\n"
    "  kblame doctor --python .venv/bin/python\n"
    "\n"
    "Usage: kblame doctor [--python PROGRAM]\n"
    "Compiles and profiles a tiny model, checks that its lines and module paths\n"
    "come out right, and says what is missing otherwise.\n"
    "\n"
    "  --python PROGRAM   the Python that runs your jobs (default: that of the active\n"
    "                     environment, else the one beside kblame, else python3)\n";

/* Returns only on failure. */
static struct error *start_checks(const char *python)
{
    SCOPED_FREE char *self = realpath("/proc/self/exe", NULL);
    struct slice folder;
    if (!self || !slice_split_last(slice_of(self), "/", &folder, NULL))
        return error_from_errno(errno, "cannot find", "/proc/self/exe");
    SCOPED_FREE char *relative =
        format_text("%.*s/../share/kblame/doctor/doctor.py", SLICE_ARGS(folder));
    SCOPED_FREE char *script = realpath(relative, NULL);
    if (!script)
        return error_new("%s is missing: install kblame with `pip install` or `cmake --install`",
                         relative);

    SCOPED_FREE char *beside = format_text("%.*s/python3", SLICE_ARGS(folder));
    bool in_environment = getenv("VIRTUAL_ENV") || getenv("CONDA_PREFIX");
    if (!python)
        python = in_environment || access(beside, X_OK) ? "python3" : beside;
    execlp(python, python, script, self, (char *)NULL);
    return error_from_errno(errno, "cannot run", python);
}

int command_doctor(int argc, char **argv)
{
    static const struct option options[] = {
        {"python", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *python = NULL;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return conclude(NULL);
        }
        if (option != 'p')
            return option_error("doctor", option, argv);
        python = optarg;
    }
    if (optind < argc)
        return usage_error("doctor", "unexpected argument '%s'", argv[optind]);
    return conclude(start_checks(python));
}
