#include "write/costs_writer.h"

void *costs_writer_begin(const struct write_options *options, struct output *output)
{
    (void)options;
    struct costs_writer *writer = allocate_zeroed(1, sizeof(*writer));
    writer->output = output;
    return writer;
}

struct error *costs_writer_add_profile(void *state, const struct attribution *attribution)
{
    struct costs_writer *writer = state;
    costs_add(&writer->costs, attribution);
    return NULL;
}

void drop_costs_writer(struct costs_writer **writer)
{
    costs_deinit(&(*writer)->costs);
    free(*writer);
}
