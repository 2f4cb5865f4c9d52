/* An output format of `kblame merge`. */
#ifndef KBLAME_WRITE_WRITER_H
#define KBLAME_WRITE_WRITER_H

#include "base/output.h"
#include "model/attribution.h"
#include "model/trace_event.h"

struct write_options {
    bool callstacks;
};

/* Formats that hold every event see the profile's text a second time, between `begin` and `end`.
 * The others leave `member` and `event` NULL. */
struct writer {
    const char *ending;
    bool needs_flows;
    /* Returns the state that the other functions receive. */
    void *(*begin)(const struct attribution *attribution, const struct write_options *options,
                   struct output *output);
    void (*member)(void *state, struct slice key, struct slice value);
    /* `index` is the event's in `profile->events`, or NONE; `launch` may be NULL. */
    void (*event)(void *state, const struct trace_event *event, uint32_t index,
                  const struct launch *launch);
    /* Writes the rest and releases the state. */
    struct error *(*end)(void *state);
};

extern const struct writer chrome_writer, chrome_gzip_writer, perfetto_writer, tlparse_writer;

#endif
