/* Finds lines at which the host waits for the device. */
#include "account/key_totals.h"
#include "analyze/findings/gains.h"

enum {
    MOST_PREDICTED = 12,      // Of the places with the most waiting. Each costs a run of the graph.
    LONGEST_READ_NS = 100000, // What a read may cost the host besides its wait.
};

/* Not waiting would hide these behind the device's work, which their own findings count already. */
#define EARLIER_KINDS                                                                              \
    (KIND_BIT(DATA) | KIND_BIT(COPY) | KIND_BIT(ALLOCATOR) | KIND_BIT(STRAGGLER) |                 \
     KIND_BIT(LATE_START))

#define READ_ADVICE                                                                                \
    "Keep the value on the device, and read it every few steps. Turn a branch on it into "         \
    "torch.where or torch._assert_async."

/* The first rule with a word in the operator's or the call's name counts. */
static const struct {
    const char *operators, *calls, *advice;
} advices[] = {
    {"nonzero masked_select unique repeat_interleave bincount aten::index aten::where", "",
     "The result's size depends on the data, so the host must read it. Use an operator with a "
     "fixed "
     "size, such as torch.where(mask, a, b), masked_fill or nonzero_static, or pass output_size."},
    {"linalg cholesky inverse", "",
     "This checks its result on the host. Use its _ex form, such as torch.linalg.cholesky_ex."},
    {"", "DeviceSynchronize CtxSynchronize",
     "Remove this synchronize(): PyTorch orders the GPU's work by itself. To time the GPU, record "
     "CUDA events and read them later."},
    {"", "EventSynchronize",
     "Wait for this event a step later, or make a stream wait for it with stream.wait_event()."},
    {"item local_scalar equal allclose", "", READ_ADVICE},
    {"aten::to copy_", "",
     "Copy into a pinned tensor with non_blocking=True and use it a step later, or copy every few "
     "steps."},
};

static const char *advice_for(const struct job_graph *graph, const struct job_label *wait)
{
    if (wait->pattern == PATTERN_UPLOAD)
        return "This copies from the host, and waits. Create the tensor on the device, or once "
               "outside the loop, or copy it from pinned memory with non_blocking=True.";
    struct slice operator_name = job_text(graph, wait->operator_name);
    if (slice_has(operator_name, "is_nonzero"))
        return READ_ADVICE;
    for (size_t i = 0; i < COUNT_OF(advices); i++)
        if ((*advices[i].operators && slice_has_any(operator_name, advices[i].operators)) ||
            (*advices[i].calls && slice_has_any(job_text(graph, wait->name), advices[i].calls)))
            return advices[i].advice;
    return READ_ADVICE;
}

struct waiting_place {
    uint32_t place;
    const struct job_label *wait; // The most frequent one there.
    double count;
    const struct report_row *row;
    double gain_ns;
};

typedef ARRAY(struct waiting_place) waiting_place_array;

static bool names_earlier(const struct job_graph *graph, const struct job_label *a,
                          const struct job_label *b)
{
    return strcmp(advice_for(graph, a), advice_for(graph, b)) < 0;
}

/* The most waiting first. */
static waiting_place_array list_places(const struct finder *finder)
{
    const struct job_graph *graph = finder->graph;
    const struct report_table *waits = &finder->evidence->waits;
    SCOPED_FREE struct waiting_place *all = allocate_zeroed(graph->places.count, sizeof(*all));
    for (uint32_t i = 0; i < job_label_count(graph); i++) {
        const struct job_label *label = job_label(graph, i);
        struct waiting_place *place = &all[label->place];
        double count = graph->totals[i].count;
        if (is_plain_wait(label) && count > 0 &&
            (count > place->count ||
             (count == place->count && names_earlier(graph, label, place->wait))))
            *place = (struct waiting_place){.place = label->place, .wait = label, .count = count};
    }
    waiting_place_array places = {0};
    row_list rows = report_table_sorted(waits);
    ARRAY_EACH(row, rows) {
        uint32_t place = job_find_place(graph, report_table_text(waits, (*row)->name));
        if (place == NONE || !all[place].wait)
            continue;
        all[place].row = *row;
        ARRAY_PUSH(places, all[place]);
    }
    free(rows.items);
    return places;
}

static char *describe_waits(const struct finder *finder, const struct report_row *row,
                            const char *more)
{
    double steps = (double)finder->steps.count;
    SCOPED_FREE char *times = how_often((double)row->calls.value / CALL_PARTS / steps);
    return format_text("The host waits for the device here %s a step, for %.3f ms, and cannot "
                       "launch ahead meanwhile.%s",
                       times, ms((double)row->amount.value / steps), more);
}

/* NULL unless removing the waits would gain much more while the earlier findings are still there.
 */
static char *describe_alone(const struct finder *finder, double gain_ns)
{
    double alone_ns = gain_of(finder, (struct fix){.kind = FIX_WAIT, .place = ANY_PLACE}, 0);
    SCOPED_FREE char *time = rough_time(alone_ns);
    return reaches_threshold(finder, alone_ns - gain_ns)
               ? format_text("Until then, not waiting at all would save about %s, by hiding that "
                             "time behind the "
                             "GPU's work.",
                             time)
               : NULL;
}

/* The idle time per step that follows the row's waits, as far as they are long. */
static double idle_after_ns(const struct finder *finder, const struct report_row *row)
{
    const struct report_row *gain = report_table_find(
        &finder->evidence->wait_gains, report_table_text(&finder->evidence->waits, row->name));
    return (double)gain->amount.value / (double)finder->steps.count;
}

/* When one wait goes, the next one often takes its place, so each alone gains little. What they
 * gain only together is divided among the lines by their waiting. */
static void add_predicted(struct finder *finder)
{
    waiting_place_array places = list_places(finder);
    struct fix all = {.kind = FIX_WAIT, .place = ANY_PLACE};
    double together_ns = places.count ? gain_after(finder, all, EARLIER_KINDS) : 0;
    double alone_ns = 0, waited_ns = 0;
    for (size_t i = 0; i < places.count; i++) {
        struct waiting_place *place = &places.items[i];
        struct fix fix = {.kind = FIX_WAIT, .place = place->place};
        double most_ns = ((double)place->row->amount.value +
                          (double)place->row->calls.value / CALL_PARTS * LONGEST_READ_NS) /
                         (double)finder->steps.count;
        if (places.count == 1)
            place->gain_ns = together_ns;
        else if (i < MOST_PREDICTED && is_large(finder, together_ns, SMALLEST_SHARE) &&
                 is_large(finder, most_ns, SMALLEST_SHARE))
            place->gain_ns = gain_after(finder, fix, EARLIER_KINDS);
        alone_ns += place->gain_ns;
        waited_ns += (double)place->row->amount.value;
    }
    SCOPED_FREE char *condition = condition_text(finder, EARLIER_KINDS);
    ARRAY_EACH(place, places) {
        double part_ns =
            fmax(together_ns - alone_ns, 0) * (double)place->row->amount.value / fmax(waited_ns, 1);
        bool needs_others = part_ns > place->gain_ns / 4;
        double gain_ns = place->gain_ns + (needs_others ? part_ns : 0);
        // An unmatched receive that began earlier would only wait longer, which the graph misses.
        if (finder->graph->unmatched_messages > 0)
            gain_ns = fmin(gain_ns, idle_after_ns(finder, place->row));
        if (!place->row->location.file && !reaches_threshold(finder, gain_ns))
            continue;
        SCOPED_FREE char *others =
            format_text(" It also waits at %zu other place%s, and would wait there instead.",
                        places.count - 1, places.count == 2 ? "" : "s");
        struct fix fix = needs_others ? all : (struct fix){.kind = FIX_WAIT, .place = place->place};
        add_at_place(
            finder, place->place, gain_ns,
            (struct finding){
                .fix = fix,
                .caveat =
                    *condition && place == places.items ? describe_alone(finder, gain_ns) : NULL,
                .evidence = describe_waits(finder, place->row, needs_others ? others : ""),
                .advice = advice_for(finder->graph, place->wait),
                .assumption = format_text(
                    "%s%s", condition, needs_others ? "all of those waits go" : "this wait goes")});
    }
    free(places.items);
}

static void add_estimated(struct finder *finder)
{
    const struct report_table *waits = &finder->evidence->waits;
    row_list rows = report_table_sorted(waits);
    ARRAY_EACH(row, rows) {
        double gain_ns = idle_after_ns(finder, *row);
        if ((*row)->location.file || reaches_threshold(finder, gain_ns))
            add_at(finder, waits, *row, gain_ns,
                   (struct finding){.evidence = describe_waits(finder, *row, ""),
                                    .advice = READ_ADVICE});
    }
    free(rows.items);
}

void find_syncs(struct finder *finder)
{
    if (finder->graph)
        add_predicted(finder);
    else
        add_estimated(finder);
}
