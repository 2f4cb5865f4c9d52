/* `begin` and `add_profile` for the writers that need only the costs, and write them in `end`. */
#ifndef KBLAME_WRITE_COSTS_WRITER_H
#define KBLAME_WRITE_COSTS_WRITER_H

#include "write/costs.h"
#include "write/writer.h"

struct costs_writer {
    struct costs costs;
    struct output *output;
};

void *costs_writer_begin(const struct write_options *options, struct output *output);
struct error *costs_writer_add_profile(void *state, const struct attribution *attribution);
void drop_costs_writer(struct costs_writer **writer);

#endif
