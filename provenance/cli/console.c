#include "cli/console.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define QUIET_SECONDS 0.5
#define REDRAW_SECONDS 0.1
#define ERASE_LINE "\r\033[K"

static _Atomic double next_redraw;
static atomic_bool progress_shown, counting;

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

static bool is_time_to_redraw(void)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + (double)clock.tv_nsec / 1e9;
    if (next_redraw == 0)
        next_redraw = now + QUIET_SECONDS;
    if (now < next_redraw)
        return false;
    next_redraw = now + REDRAW_SECONDS;
    return isatty(STDERR_FILENO);
}

void count_progress(size_t finished, size_t inputs)
{
    counting = inputs > 1 && finished < inputs;
    if (!counting || !is_time_to_redraw())
        return;
    fprintf(stderr, ERASE_LINE "read %zu of %zu profiles", finished, inputs);
    progress_shown = true;
}

void show_progress(const char *name, uint64_t bytes, double share)
{
    if (counting || !is_time_to_redraw())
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

int show_help(const char *help)
{
    fputs(help, stdout);
    return conclude(NULL);
}

bool take_word(const char *command, const char *option, const char *words, uint32_t *choice)
{
    struct slice rest = slice_of(words), word;
    SCOPED_BUFFER(listed);
    for (*choice = 0; slice_next(&rest, " ", &word); ++*choice) {
        if (slice_is(word, optarg))
            return true;
        buffer_add_text(&listed, !*choice ? "" : rest.length ? ", " : " or ");
        buffer_add_slice(&listed, word);
    }
    usage_error(command, "%s takes %s, not '%s'", option, buffer_terminate(&listed), optarg);
    return false;
}

bool take_number(const char *command, const char *option, uint32_t *number)
{
    if (slice_to_u32(slice_of(optarg), number))
        return true;
    usage_error(command, "%s takes a whole number, not '%s'", option, optarg);
    return false;
}
