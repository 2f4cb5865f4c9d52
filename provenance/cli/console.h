/* Everything that the commands say on standard error, and how they end. */
#ifndef KBLAME_CLI_CONSOLE_H
#define KBLAME_CLI_CONSOLE_H

#include "base/buffer.h"
#include "base/error.h"

enum {
    EXIT_USAGE = 2
};

/* Prints and empties `warnings`. */
void print_warnings(struct warnings *warnings);

/* Prints and destroys `error`, which may be NULL, checks that standard output was written,
 * and returns the exit status. */
int conclude(struct error *error);

/* Returns EXIT_USAGE. `command` may be NULL. */
__attribute__((format(printf, 2, 3))) int usage_error(const char *command, const char *format, ...);
/* The same for the '?' or ':' that getopt_long() just returned. */
int option_error(const char *command, int result, char **argv);

/* Prints `help` and returns the exit status. */
int show_help(const char *help);

/* Each takes the value that getopt_long() just gave for `option`, or prints a usage error and
 * returns false. A choice counts from 0 among the space-separated `words`. */
bool take_word(const char *command, const char *option, const char *words, uint32_t *choice);
bool take_number(const char *command, const char *option, uint32_t *number);

/* These show nothing for short work, or unless standard error is a terminal. Any thread may call
 * them. While several inputs are being counted, the progress within each is not shown. */
void show_progress(const char *name, uint64_t bytes, double share); // For input_options.
void count_progress(size_t finished, size_t inputs);
void clear_progress(void);

/* Of the terminal on standard output; 0 for a pipe or a file. */
size_t terminal_width(void);

#endif
