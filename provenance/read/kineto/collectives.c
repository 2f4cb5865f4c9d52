#include "read/kineto/collectives.h"

#include "base/json.h"
#include "model/route.h"

#define MOST_ELEMENTS (UINT64_C(1) << 44)

/* 0 for a type that is not known. */
static uint64_t element_bytes(struct slice type)
{
    if (slice_is_any(type, "Double Long ComplexFloat"))
        return 8;
    if (slice_is_any(type, "Float Int"))
        return 4;
    if (slice_is_any(type, "Half BFloat16 Short"))
        return 2;
    return slice_is_any(type, "Byte Char Bool") || slice_starts(type, "Float8");
}

static uint64_t elements(struct slice args, const char *name)
{
    uint64_t count;
    return parse_unsigned(json_member(args, name), &count) && count < MOST_ELEMENTS ? count : 0;
}

void read_collective(const struct trace_event *event, struct profile *profile,
                     struct buffer *scratch)
{
    struct slice args = event_field(event, FIELD_ARGS);
    struct slice name = json_member(args, "Collective name");
    if (!name.length)
        return;
    struct collective_note note = {.is_point_to_point =
                                       slice_has_any(name, "send recv coalesced") &&
                                       !slice_has_any(name, "reduce gather")};
    bool sends = slice_is(name, "\"send\"");
    uint64_t peer; // A global rank. PyTorch gives none if the group's ranks are unevenly spaced.
    note.event = (uint32_t)profile->events.count - 1;
    note.is_message = sends || slice_is(name, "\"recv\"");
    if (note.is_message &&
        parse_unsigned(json_member(args, sends ? "Dst Rank" : "Src Rank"), &peer))
        note.route = route_of(peer, sends, !sends);
    uint64_t in = elements(args, "In msg nelems"), out = elements(args, "Out msg nelems");
    note.bytes =
        (int64_t)(MAXIMUM(in, out) * element_bytes(json_text(json_member(args, "dtype"), scratch)));
    note.group =
        text_intern(profile->symbols, json_text(json_member(args, "Process Group Name"), scratch));
    table_put(&profile->collective_of, profile->events.count - 1,
              (uint32_t)profile->collectives.count);
    ARRAY_PUSH(profile->collectives, note);
}
