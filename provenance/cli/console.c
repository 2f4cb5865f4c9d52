#include "cli/console.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define QUIET_SECONDS 0.5
#define REDRAW_SECONDS 0.1
#define ERASE_LINE "\r\033[K"

static double next_redraw;
static bool progress_shown;

static void say(const char *level, const char *message)
{
    SCOPED_BUFFER(text);
    buffer_add_printable(&text, slice_of(message));
    clear_progress();
    fprintf(stderr, "kblame: %s: %s\n", level, buffer_terminate(&text));
}

void print_warnings(struct warnings *warnings)
{
    ARRAY_EACH(message, warnings->messages)
        say("warning", *message);
    warnings_deinit(warnings);
}

int conclude(struct error *error)
{
    clear_progress();
    if ((fflush(stdout) || ferror(stdout)) && !error)
        error = error_from_errno(errno, "cannot write to", "standard output");
    if (!error)
        return EXIT_SUCCESS;
    say("error", error->message);
    error_destroy(error);
    return EXIT_FAILURE;
}

int usage_error(const char *command, const char *format, ...)
{
    char problem[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof(problem), format, arguments);
    va_end(arguments);
    SCOPED_FREE char *message = format_text("%s; see `kblame %s%s--help`", problem,
                                            command ? command : "", command ? " " : "");
    say("error", message);
    return EXIT_USAGE;
}

int option_error(const char *command, int result, char **argv)
{
    if (result == ':')
        return usage_error(command, "%s needs a value", argv[optind - 1]);
    if (optopt > 0 && optopt < 0x80)
        return usage_error(command, "there is no option -%c", optopt);
    return usage_error(command, "there is no option %s", argv[optind - 1]);
}

void show_progress(const char *name, uint64_t bytes, double share)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + (double)clock.tv_nsec / 1e9;
    if (next_redraw == 0)
        next_redraw = now + QUIET_SECONDS;
    if (now < next_redraw)
        return;
    next_redraw = now + REDRAW_SECONDS;
    if (!isatty(STDERR_FILENO))
        return;
    struct slice base = slice_of(name);
    slice_split_last(base, "/", NULL, &base);
    SCOPED_BUFFER(text);
    buffer_add_printable(&text, (struct slice){base.data, MINIMUM(base.length, (size_t)40)});
    buffer_printf(&text, ": %.0f MB", (double)bytes / 1e6);
    if (share >= 0)
        buffer_printf(&text, ", %.0f%%", share * 100);
    fprintf(stderr, ERASE_LINE "reading %s", buffer_terminate(&text));
    progress_shown = true;
}

void clear_progress(void)
{
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    progress_shown = false;
}

size_t terminal_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

bool choose_word(const char *value, const char *words, uint32_t *choice)
{
    struct slice rest = slice_of(words), word;
    for (*choice = 0; slice_next(&rest, " ", &word); ++*choice)
        if (slice_is(word, value))
            return true;
    return false;
}
