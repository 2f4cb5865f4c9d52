#include "cli/inputs.h"

#include "base/input.h"
#include "model/trace_event.h"
#include "read/maps.h"

bool inputs_take_option(struct inputs *inputs, int option, const char *value)
{
    if (option == OPTION_MAP)
        paths_add(&inputs->maps, value);
    else if (option == OPTION_CAPTURE)
        paths_add(&inputs->captures, value);
    else if (option == OPTION_FOCUS)
        ARRAY_PUSH(inputs->ownership.focus, value);
    else if (option == OPTION_HIDE)
        ARRAY_PUSH(inputs->ownership.hide, value);
    return option >= OPTION_MAP && option < FIRST_OWN_OPTION;
}

/* A folder may also hold other JSON, and what kblame made from its profiles. A file that cannot
 * be read counts as a profile, so that its fault is reported. */
static bool is_profile(const char *path)
{
    struct slice name = slice_of(path);
    slice_take_suffix(&name, ".gz");
    if (!slice_ends(name, ".json") || is_map_name(path))
        return false;
    SCOPED(drop_input) struct input *input = NULL;
    struct window window = {0};
    struct error *error = input_open(path, NULL, &input);
    while (!error && !window.last && window.end - window.start < 1 << 16)
        error = input_slide(input, window.start, &window);
    struct slice start = slice_between(window.start, window.end);
    bool other = !error && window.last && start.length && !slice_has(start, "\"ph\"") &&
                 !slice_has(start, "\"schemaVersion\"") && !slice_has(start, "\"traceEvents\"");
    error_destroy(error);
    return !other && !slice_starts(start, MERGED_PROFILE_START);
}

struct error *inputs_add(struct inputs *inputs, const char *path)
{
    if (!is_folder(path)) {
        paths_add(&inputs->profiles, path);
        return NULL;
    }
    SCOPED(paths_deinit) struct paths files = {0};
    TRY(folder_list(path, 0, &files));
    size_t before = inputs->profiles.list.count;
    ARRAY_EACH(file, files.list)
        if (is_profile(*file))
            paths_add(&inputs->profiles, *file);
    if (inputs->profiles.list.count == before)
        return error_new("%s holds no profile; give the profile as the input and this folder as "
                         "--map",
                         path);
    paths_add(&inputs->folders, path);
    return NULL;
}

void inputs_deinit(struct inputs *inputs)
{
    paths_deinit(&inputs->profiles);
    paths_deinit(&inputs->maps);
    paths_deinit(&inputs->folders);
    paths_deinit(&inputs->captures);
    ownership_deinit(&inputs->ownership);
}
