/* Chrome JSON: the profile's own text, repaired, with annotations spliced into its launches. */
#include "base/json.h"
#include "write/annotations.h"
#include "write/writer.h"

struct chrome {
    const struct attribution *attribution;
    struct output *output;
    struct buffer *out;
    bool in_events;
    struct buffer trailer; // Members that came after the events.
    struct pool annotations;
    struct table annotations_of_blame;
};

static void *begin(const struct attribution *attribution, const struct write_options *options,
                   struct output *output)
{
    (void)options;
    struct chrome *chrome = allocate_zeroed(1, sizeof(*chrome));
    *chrome = (struct chrome){attribution, output, output_buffer(output), .in_events = false};
    buffer_add_text(chrome->out, MERGED_PROFILE_START "\"" KBLAME_VERSION "\"");
    return chrome;
}

static void *begin_gzip(const struct attribution *attribution, const struct write_options *options,
                        struct output *output)
{
    output_set_encoder(output, output_gzip);
    return begin(attribution, options, output);
}

static void write_member(void *state, struct slice key, struct slice value)
{
    struct chrome *chrome = state;
    struct buffer *out = chrome->in_events ? &chrome->trailer : chrome->out;
    if (slice_is_any(key, "\"kblameVersion\" \"traceEvents\""))
        return;
    buffer_add_text(out, ",\n");
    buffer_add_slice(out, key);
    buffer_add_text(out, ": ");
    buffer_add_slice(out, value);
}

static void add_annotation(void *context, const char *name, struct slice value)
{
    struct buffer *out = context;
    buffer_printf(out, "%s\"%s\": ", out->length ? ", " : "", name);
    buffer_add_json_string(out, value);
}

static struct slice annotations_for(struct chrome *chrome, blame_id id)
{
    uint32_t known = table_get(&chrome->annotations_of_blame, id);
    if (known != NONE)
        return pool_get(&chrome->annotations, known);
    const struct attribution *attribution = chrome->attribution;
    struct blame blame = blame_get(attribution->blames, id);
    struct shares shares = shares_get(attribution->blames, blame.shares);
    SCOPED_BUFFER(text);
    SCOPED_BUFFER(traceback);
    annotations_visit(attribution, blame, add_annotation, &text);
    buffer_add_text(&text, ", \"stack\": [");
    for (size_t i = 0; i < shares.count && shares.items[i].source; i++) {
        traceback.length = 0;
        stack_format(attribution->profile->symbols, shares.items[i].stack, &traceback);
        buffer_add_text(&text, i ? ", " : "");
        buffer_add_json_string(&text, buffer_slice(&traceback));
    }
    buffer_add_char(&text, ']');
    known = pool_intern(&chrome->annotations, buffer_slice(&text));
    table_put(&chrome->annotations_of_blame, id, known);
    return pool_get(&chrome->annotations, known);
}

/* The members of `args`, each followed by a comma, less those of an earlier annotation. */
static void copy_arguments(struct buffer *out, struct slice args)
{
    struct slice inside = slice_trim((struct slice){args.data + 1, args.length - 2}), key, value;
    if (!slice_has(inside, "\"stack\"")) {
        buffer_add_slice(out, inside);
        buffer_add_text(out, inside.length ? ", " : "");
        return;
    }
    for (const char *at = args.data; json_next(&at, &key, &value);) {
        if (is_annotation_key(key))
            continue;
        buffer_add_slice(out, slice_between(key.data, value.data + value.length));
        buffer_add_text(out, ", ");
    }
}

static void write_launch(struct chrome *chrome, const struct trace_event *event, blame_id blame)
{
    struct buffer *out = chrome->out;
    const char *end = event->text.data + event->text.length;
    bool has_args = event_has(event, FIELD_ARGS);
    struct slice args = has_args ? event->fields[FIELD_ARGS] : (struct slice){end - 1, 0};
    buffer_add_slice(out, slice_between(event->text.data, args.data));
    buffer_add_text(out, has_args ? "{" : ", \"args\": {");
    if (slice_starts(args, "{"))
        copy_arguments(out, args);
    buffer_add_slice(out, annotations_for(chrome, blame));
    buffer_add_char(out, '}');
    buffer_add_slice(out, slice_between(args.data + args.length, end));
}

static void write_event(void *state, const struct trace_event *event, uint32_t index,
                        const struct launch *launch)
{
    (void)index;
    struct chrome *chrome = state;
    buffer_add_text(chrome->out, ",\n");
    if (!chrome->in_events)
        buffer_add_text(chrome->out, "\"traceEvents\": [\n");
    chrome->in_events = true;
    if (launch)
        write_launch(chrome, event, launch->blame);
    else
        buffer_add_slice(chrome->out, event->text);
    output_flush_if_full(chrome->output);
}

static struct error *end(void *state)
{
    struct chrome *chrome = state;
    buffer_add_text(chrome->out, chrome->in_events ? "\n]" : ",\n\"traceEvents\": []");
    buffer_add_slice(chrome->out, buffer_slice(&chrome->trailer));
    buffer_add_text(chrome->out, "}\n");
    buffer_deinit(&chrome->trailer);
    pool_deinit(&chrome->annotations);
    table_deinit(&chrome->annotations_of_blame);
    free(chrome);
    return NULL;
}

const struct writer chrome_writer = {".json", false, begin, write_member, write_event, end};
const struct writer chrome_gzip_writer = {".json.gz",   false,       begin_gzip,
                                          write_member, write_event, end};
