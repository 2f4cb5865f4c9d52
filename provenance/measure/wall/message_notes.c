#include "measure/wall/message_notes.h"

#include "conventions/operators.h"
#include "model/route.h"

/* An operator that notes a message, or the launch of a kernel. */
struct entry {
    int64_t start_ns;
    uint32_t track, event;
    const struct collective_note *note; // NULL for a kernel.
};

typedef ARRAY(struct entry) entry_array;

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    return !a->note != !b->note ? COMPARE(!a->note, !b->note) : COMPARE(a->event, b->event);
}

/* Some profilers give launches a thread of their own, so the operator's counts. */
static void add_kernels(const struct execution *execution, entry_array *entries)
{
    const struct profile *profile = execution->profile;
    SCOPED_TABLE(carries);
    ARRAY_EACH(issued, execution->issued) {
        text_id name = profile->events.items[issued->work].name;
        if (table_get(&carries, name) == NONE)
            table_put(&carries, name, is_send_receive(text_get(profile->symbols, name)));
        if (!table_get(&carries, name))
            continue;
        uint32_t outer = execution->parent[issued->launch];
        ARRAY_PUSH(*entries,
                   (struct entry){
                       .start_ns = profile->events.items[issued->launch].start_ns,
                       .track = profile->events.items[outer == NONE ? issued->launch : outer].track,
                       .event = issued->work});
    }
}

static struct collective_note add_up(const struct entry *entries, size_t count)
{
    struct collective_note sum = *entries->note;
    for (size_t i = 1; i < count && sum.route; i++) {
        const struct collective_note *note = entries[i].note;
        uint32_t peer = route_peer(sum.route);
        sum.bytes += note->bytes;
        sum.route = note->group != sum.group || !note->route || route_peer(note->route) != peer
                        ? 0
                        : route_of(peer, route_sends(sum.route) + route_sends(note->route),
                                   route_receives(sum.route) + route_receives(note->route));
    }
    return sum;
}

/* A kernel carries the messages that its thread has noted since the previous such kernel. */
void message_notes_init(struct message_notes *messages, const struct execution *execution)
{
    const struct profile *profile = execution->profile;
    entry_array entries = {0};
    *messages = (struct message_notes){0};
    ARRAY_EACH(note, profile->collectives) {
        const struct event *event = &profile->events.items[note->event];
        if (note->is_message && event->category == CATEGORY_OPERATOR)
            ARRAY_PUSH(entries, (struct entry){event->start_ns, event->track, note->event, note});
    }
    if (!entries.count)
        return;
    add_kernels(execution, &entries);
    ARRAY_SORT(entries, compare_entries);
    for (size_t i = 0, first = 0; i < entries.count; i++) {
        first = entries.items[first].track == entries.items[i].track ? first : i;
        if (entries.items[i].note)
            continue;
        if (first < i) {
            table_put(&messages->of_kernel, entries.items[i].event,
                      (uint32_t)messages->notes.count);
            ARRAY_PUSH(messages->notes, add_up(entries.items + first, i - first));
        }
        first = i + 1;
    }
    free(entries.items);
}

void message_notes_deinit(struct message_notes *messages)
{
    free(messages->notes.items);
    table_deinit(&messages->of_kernel);
}
