/* The arguments that every command which reads profiles takes. */
#ifndef KBLAME_CLI_INPUTS_H
#define KBLAME_CLI_INPUTS_H

#include <getopt.h>

#include "base/folder.h"
#include "model/ownership.h"

/* All zeros is empty. */
struct inputs {
    struct paths profiles;
    struct paths maps;
    struct paths folders; // Given as inputs: their maps are read too.
    struct paths captures;
    struct ownership ownership;
};

enum {
    OPTION_MAP = 256,
    OPTION_CAPTURE,
    OPTION_FOCUS,
    OPTION_HIDE,
    FIRST_OWN_OPTION,
};

// clang-format off
#define INPUT_OPTIONS                                                                              \
    {"map", required_argument, NULL, OPTION_MAP},                                                  \
    {"capture", required_argument, NULL, OPTION_CAPTURE},                                          \
    {"focus", required_argument, NULL, OPTION_FOCUS},                                              \
    {"hide", required_argument, NULL, OPTION_HIDE}
// clang-format on

#define INPUT_HELP                                                                                 \
    "INPUT is a PyTorch profile, plain or gzipped; - for standard input; or a folder of\n"         \
    "profiles and maps.\n"                                                                         \
    "  --map PATH        what `kblame run` wrote, a TORCH_TRACE log, a\n"                          \
    "                    kernel_information.json, or a folder of them\n"                           \
    "  --capture FILE    a profile of a CUDA graph's capture, to explain its replays\n"            \
    "  --focus PATTERN   blame the innermost frame whose path matches, if any does\n"              \
    "  --hide PATTERN    never blame a frame whose path matches\n"

/* Returns false if `option` is not one of INPUT_OPTIONS. `value` must outlive `inputs`. */
bool inputs_take_option(struct inputs *inputs, int option, const char *value);

/* Add an INPUT. */
MUST_USE struct error *inputs_add(struct inputs *inputs, const char *path);

void inputs_deinit(struct inputs *inputs);

#endif
