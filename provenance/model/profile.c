#include "model/profile.h"

void profile_init(struct profile *profile, struct symbols *symbols, const char *name)
{
    *profile =
        (struct profile){.symbols = symbols, .name = format_text("%s", name), .rank = NO_RANK};
}

void profile_deinit(struct profile *profile)
{
    free(profile->name);
    free(profile->events.items);
    free(profile->listed_steps.items);
    free(profile->flows.items);
    free(profile->timing.boundaries_ns.items);
    free(profile->timing.samples.items);
    pool_deinit(&profile->tracks);
    sorted_table_deinit(&profile->launched_kernels);
    table_deinit(&profile->captured_by);
    sorted_table_deinit(&profile->site_of);
    sorted_table_deinit(&profile->given_stacks);
    pool_deinit(&profile->stack_lists);
    sorted_table_deinit(&profile->operands_of);
    pool_deinit(&profile->operand_lists);
    free(profile->memory_changes.items);
    free(profile->held_tensors.items);
    free(profile->collectives.items);
    table_deinit(&profile->collective_of);
    free(profile->allocator_states.items);
    free(profile->devices.items);
    free(profile->sync_notes.items);
    free(profile->process_ranges.items);
    table_deinit(&profile->names);
    table_deinit(&profile->labels);
    free(profile->label_list.items);
    pool_deinit(&profile->argument_lists);
    free(profile->arguments_of.items);
    *profile = (struct profile){0};
}

void profile_format_label(const struct profile *profile, uint32_t ordinal, struct buffer *out)
{
    if (profile->rank == NO_RANK)
        buffer_printf(out, "profile %u", ordinal + 1);
    else
        buffer_printf(out, "rank %d", profile->rank);
}

uint32_t profile_find_track(const struct profile *profile, struct track track)
{
    return pool_find(&profile->tracks, (struct slice){(const char *)&track, sizeof(track)});
}

struct track profile_track(const struct profile *profile, uint32_t track)
{
    return *(const struct track *)pool_get(&profile->tracks, track).data;
}

uint32_t profile_part_of(const struct profile *profile, text_id pid)
{
    struct slice text = text_get(profile->symbols, pid), mark;
    uint64_t number;
    if (parse_unsigned(text, &number))
        return (uint32_t)(number / PID_STRIDE);
    bool is_marked = slice_starts(text, "[") && slice_split(text, "] ", &mark, NULL); // SGLang's.
    return is_marked ? text_intern(profile->symbols, mark) : 0;
}

struct device profile_device_of(const struct profile *profile, uint32_t track)
{
    uint64_t id;
    bool has_id =
        track && parse_unsigned(text_get(profile->symbols, profile_track(profile, track).pid), &id);
    bool are_alike = profile->devices.count > 0;
    ARRAY_EACH(listed, profile->devices) {
        if (has_id && listed->id == id % PID_STRIDE)
            return listed->device;
        are_alike &= device_is_like(listed->device, profile->devices.items[0].device);
    }
    return are_alike ? profile->devices.items[0].device : (struct device){0};
}

text_id profile_pid(const struct profile *profile)
{
    ARRAY_EACH(event, profile->events)
        if (event->category == CATEGORY_OPERATOR || event->category == CATEGORY_LAUNCH)
            return profile_track(profile, event->track).pid;
    return 0;
}

static inline bool precedes(const struct event *a, const struct event *b)
{
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->duration_ns > b->duration_ns;
}

/* Merge two adjacent sorted runs, keeping the file's order among equals. */
static void merge_runs(const struct event *events, uint32_t *order, size_t middle, size_t count,
                       uint32_t *scratch)
{
    memcpy(scratch, order + middle, (count - middle) * sizeof(*order));
    for (size_t left = middle, right = count - middle; right;) {
        if (left && precedes(&events[scratch[right - 1]], &events[order[left - 1]]))
            order[--count] = order[--left];
        else
            order[--count] = scratch[--right];
    }
}

/* A profiler writes each kind of event in order, so a track is a few sorted runs. */
static void sort_track(const struct event *events, uint32_t *order, size_t count, uint32_t *scratch)
{
    size_t starts[66], depth = 0;
    for (size_t end = 0; end < count;) {
        starts[depth++] = end++;
        while (end < count && !precedes(&events[order[end]], &events[order[end - 1]]))
            end++;
        for (; depth > 1; depth--) {
            size_t first = starts[depth - 2], middle = starts[depth - 1];
            if (end < count && middle - first > 2 * (end - middle))
                break;
            merge_runs(events, order + first, middle - first, end - first, scratch);
        }
    }
}

void timeline_init(struct timeline *timeline, const struct profile *profile)
{
    size_t tracks = pool_size(&profile->tracks), count = profile->events.count;
    const struct event *events = profile->events.items;
    uint32_t *order = reallocate(NULL, count, sizeof(*order));
    size_t *ends = allocate_zeroed(tracks + 1, sizeof(*ends));
    for (size_t i = 0; i < count; i++)
        ends[events[i].track + 1]++;
    for (size_t track = 1; track < tracks; track++)
        ends[track] += ends[track - 1];
    for (size_t i = 0; i < count; i++)
        order[ends[events[i].track]++] = (uint32_t)i;
    SCOPED_FREE uint32_t *scratch = reallocate(NULL, count, sizeof(*scratch));
    for (size_t track = 1; track < tracks; track++)
        sort_track(events, order + ends[track - 1], ends[track] - ends[track - 1], scratch);
    *timeline = (struct timeline){order, ends};
}

void timeline_deinit(struct timeline *timeline)
{
    free(timeline->order);
    free(timeline->track_end);
    *timeline = (struct timeline){0};
}

size_t timeline_seek(const struct timeline *timeline, const struct profile *profile, uint32_t track,
                     int64_t time_ns)
{
    size_t low = timeline->track_end[track - 1];
    for (size_t high = timeline->track_end[track]; low < high;) {
        size_t middle = (low + high) / 2;
        if (profile->events.items[timeline->order[middle]].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
