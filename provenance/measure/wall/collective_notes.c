#include "measure/wall/collective_notes.h"

enum {
    MOST_HOPS = 4 // From a kernel through its launch to the operator that describes it.
};

static uint32_t note_of(const struct collective_notes *notes, uint32_t event)
{
    const struct execution *execution = notes->context->joined->execution;
    uint32_t message = table_get(&notes->messages.of_kernel, event);
    if (message != NONE)
        return (uint32_t)execution->profile->collectives.count + message;
    for (int hops = 0; event != NONE && hops < MOST_HOPS; hops++) {
        uint32_t note = table_get(&execution->profile->collective_of, event);
        if (note != NONE)
            return note;
        event = execution->parent[event];
    }
    return NONE;
}

static uint64_t key_of(const struct wall_context *context, text_id name, blame_id blame)
{
    return pair_key(name, blame_get(context->joined->blames, blame).shares);
}

void collective_notes_init(struct collective_notes *notes, const struct wall_context *context)
{
    const struct joined *joined = context->joined;
    *notes = (struct collective_notes){.context = context};
    if (!joined->profile->collectives.count)
        return;
    message_notes_init(&notes->messages, joined->execution);
    ARRAY_EACH(launch, context->traced_launches) {
        uint32_t note = note_of(notes, launch->event);
        if (note == NONE)
            continue;
        uint64_t key = key_of(context, joined->events[launch->event].name, launch->blame);
        if (table_get(&notes->traced_of_key, key) == NONE) {
            table_put(&notes->traced_of_key, key, (uint32_t)notes->traced.count);
            ARRAY_PUSH(notes->traced, (struct traced_collectives){0});
        }
        ARRAY_PUSH(notes->traced.items[table_get(&notes->traced_of_key, key)].notes, note);
    }
}

void collective_notes_deinit(struct collective_notes *notes)
{
    ARRAY_EACH(traced, notes->traced)
        free(traced->notes.items);
    free(notes->traced.items);
    message_notes_deinit(&notes->messages);
    table_deinit(&notes->traced_of_key);
}

static uint32_t find_note(struct collective_notes *notes, const struct launch *launch, text_id name)
{
    const struct wall_context *context = notes->context;
    if (!context->traced)
        return note_of(notes, launch->event);
    uint32_t index = table_get(&notes->traced_of_key, key_of(context, name, launch->blame));
    if (index >= notes->traced.count)
        return NONE;
    struct traced_collectives *traced = &notes->traced.items[index];
    return traced->notes.items[traced->next++ % traced->notes.count];
}

bool describe_collective(struct collective_notes *notes, const struct launch *launch,
                         struct step_label *label)
{
    const struct profile *profile = notes->context->joined->profile;
    uint32_t index = find_note(notes, launch, label->name);
    if (index == NONE)
        return !slice_has_any(text_get(profile->symbols, label->name), "send recv");
    size_t count = profile->collectives.count;
    struct collective_note note = index < count ? profile->collectives.items[index]
                                                : notes->messages.notes.items[index - count];
    label->route = note.route;
    label->group = note.group;
    label->bytes = note.bytes;
    return !note.is_point_to_point;
}
