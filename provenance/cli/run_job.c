/* Running the job, and what `--profile` does after it. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/folder.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/run.h"

enum { // As a shell has them.
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
};

#define TOP_ROWS "15"

int run_in_place(char **command)
{
    execvp(command[0], command);
    int failure = errno;
    conclude(error_from_errno(failure, "cannot run", command[0]));
    return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

/* Returns the status from waitpid(). Signals are the job's to answer, so that Ctrl-C or a
 * scheduler's SIGTERM ends it and still gets a report. */
static int run_as_child(char **command)
{
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&awaited, passed_on[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // `kill -9` on us is meant for it.
        sigprocmask(SIG_SETMASK, &before, NULL);
        _exit(run_in_place(command));
    }
    int status = W_EXITCODE(EXIT_CANNOT_EXECUTE, 0);
    if (child < 0)
        conclude(error_from_errno(errno, "cannot run", command[0]));
    for (siginfo_t signal; child > 0 && waitpid(child, &status, WNOHANG) == 0;)
        // What the terminal sends reaches the job by itself.
        if (sigwaitinfo(&awaited, &signal) > 0 && signal.si_signo != SIGCHLD &&
            signal.si_code != SI_KERNEL)
            kill(child, signal.si_signo);
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        ;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static int end_as(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    return EXIT_SIGNALLED + WTERMSIG(status);
}

static bool has_new_profile(const char *folder)
{
    SCOPED(paths_deinit) struct paths files = {0};
    error_destroy(folder_list(folder, 0, &files));
    SCOPED_FREE char *prefix = format_text("/kblame-%s-", getenv("KBLAME_JOB"));
    ARRAY_EACH(file, files.list)
        if (strstr(*file, prefix) && strstr(*file, ".pt.trace.json"))
            return true;
    return false;
}

/* In a process of its own, so that nothing it does can change our exit status. */
static bool call_command(int (*command)(int, char **), char **words, bool quiet)
{
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
        int count = 0;
        while (words[count])
            count++;
        if (quiet && !(freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr)))
            _exit(EXIT_FAILURE);
        optind = 0;
        exit(command(count, words));
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static void show_results(const char *given_folder)
{
    SCOPED_FREE char *folder =
        format_text("%s%s", given_folder[0] == '-' ? "./" : "", given_folder);
    const char *slash = slice_ends(slice_of(folder), "/") ? "" : "/";
    SCOPED_FREE char *trace = format_text("%s%skblame.pftrace", folder, slash);
    SCOPED_FREE char *page = format_text("%s%skblame.html", folder, slash);
    char *merge[] = {"merge", folder, "-o", trace, "-o", page, NULL};
    putchar('\n');
    if (!call_command(command_report, (char *[]){"report", folder, "--top", TOP_ROWS, NULL}, false))
        return;
    // The report has given its summary and its warnings. A failure is repeated aloud.
    if (!call_command(command_merge, merge, true) && !call_command(command_merge, merge, false))
        return;
    SCOPED_BUFFER(text);
    const char *lines[][2] = {{"\nFor a browser:   ", page},
                              {"\nFor Perfetto:    ", trace},
                              {"\nOther views:     kblame report --by module ", folder}};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        buffer_add_text(&text, lines[i][0]);
        buffer_add_printable(&text, slice_of(lines[i][1]));
    }
    puts(buffer_terminate(&text));
    fflush(stdout);
}

int run_and_report(const struct run_options *run, char **command)
{
    int status = run_as_child(command);
    SCOPED(warnings_deinit) struct warnings warnings = {0};
    bool never_ran = WIFEXITED(status) && (WEXITSTATUS(status) == EXIT_NOT_FOUND ||
                                           WEXITSTATUS(status) == EXIT_CANNOT_EXECUTE);
    signal(SIGPIPE, SIG_IGN);
    if (has_new_profile(run->folder))
        show_results(run->folder);
    else if (!never_ran)
        warn(&warnings, "no profile was taken: %s",
             status ? "the job ended before one was written"
                    : "the job ran too few PyTorch steps once compilation had settled; run more, "
                      "or lower --wait");
    print_warnings(&warnings);
    return end_as(status);
}
