/* The parts of `kblame run`. */
#ifndef KBLAME_CLI_RUN_H
#define KBLAME_CLI_RUN_H

#include "base/error.h"

/* Values are as typed, or NULL. */
struct run_options {
    const char *folder;
    bool profile, cupti;
    const char *steps, *wait;
    const char *lines; // "1" or "0".
    const char *sample, *seed, *max_size;
    const char *addr2line;
};

/* Make the folder, and set the variables that tell the job what to do. */
MUST_USE struct error *run_prepare(const struct run_options *run);

/* Become `command`. Returns, with a shell's exit status, only if that fails. */
int run_in_place(char **command);

/* Run `command` as a child, then merge and report the profile that it left. */
int run_and_report(const struct run_options *run, char **command);

#endif
