#include "read/kineto/sync_notes.h"

#include "base/json.h"

void read_sync_note(const struct trace_event *event, struct profile *profile)
{
    if (!slice_is(event_field(event, FIELD_CATEGORY), "\"cuda_sync\""))
        return;
    struct slice name = event_field(event, FIELD_NAME), args = event_field(event, FIELD_ARGS);
    struct sync_note note = {.event = (uint32_t)profile->events.count - 1};
    if (slice_is(name, "\"Stream Wait Event\""))
        note.kind = SYNC_STREAM_FOR_EVENT;
    else if (slice_is(name, "\"Event Sync\""))
        note.kind = SYNC_HOST_FOR_EVENT;
    else if (slice_is(name, "\"Stream Sync\""))
        note.kind = SYNC_HOST_FOR_STREAM;
    else
        return;
    // Both are -1 if Kineto did not see the event being recorded.
    struct slice stream = json_member(args, "wait_on_stream");
    uint64_t number;
    if (parse_unsigned(stream, &number) &&
        parse_unsigned(json_member(args, "wait_on_cuda_event_record_corr_id"), &note.record))
        note.stream = text_intern(profile->symbols, stream);
    ARRAY_PUSH(profile->sync_notes, note);
}
