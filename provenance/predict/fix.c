#include "predict/fix.h"

#include "conventions/kernel_traits.h"

/* What launching a CUDA graph costs the host for each kernel in it. */
#define REPLAY_NS 1000.0

struct pattern_factors pattern_factors(enum pattern pattern)
{
    static const struct pattern_factors factors[PATTERN_COUNT] = {
        [PATTERN_NONE] = {1, 1},
        [PATTERN_ATTENTION] = {0.25, 0.25},
        // A fused Adam still reads and writes each tensor, about a quarter as often.
        [PATTERN_OPTIMIZER] = {0.25, 0.1},
        [PATTERN_PRECISION] = {0.4, 1},
        [PATTERN_ALIGNMENT] = {0.5, 1},
        [PATTERN_COPY] = {1, 0},
    };
    return factors[pattern];
}

static bool has_line(struct slice lines, struct slice wanted)
{
    for (struct slice line; slice_next(&lines, "\n", &line);) {
        if (line.length < wanted.length)
            continue;
        const char *end = line.data + line.length - wanted.length;
        if (!memcmp(end, wanted.data, wanted.length) &&
            (end == line.data || end[-1] == '/' || end[-1] == '\\' || *end == '/'))
            return true;
    }
    return false;
}

static double origins_part(const struct job_graph *graph, uint32_t id, struct slice line)
{
    struct slice list = pool_get(&graph->origins, id);
    const struct job_origin *origins = (const struct job_origin *)list.data;
    double all = 0, matching = 0;
    for (size_t i = 0; i < list.length / sizeof(*origins); i++) {
        all += origins[i].weight;
        matching += has_line(job_text(graph, origins[i].lines), line) ? origins[i].weight : 0;
    }
    return all > 0 ? matching / all : 0;
}

double line_part(const struct job_graph *graph, const struct job_label *label, struct slice line)
{
    return fmax(origins_part(graph, label->origins, line),
                origins_part(graph, label->backward_call, line));
}

bool is_long_upload(const struct job_graph *graph, uint32_t index)
{
    const struct label_totals *totals = &graph->totals[index];
    return job_label(graph, index)->traits & KERNEL_UPLOAD && totals->count > 0 &&
           totals->ns >= LONG_UPLOAD_NS * totals->count;
}

static bool waits_for_long_upload(const struct job_graph *graph, const struct job_label *label)
{
    if (label->kind != NODE_WAIT ||
        (label->pattern != PATTERN_COPY && label->pattern != PATTERN_UPLOAD))
        return false;
    for (uint32_t i = 0; i < job_label_count(graph); i++)
        if (job_label(graph, i)->place == label->place && is_long_upload(graph, i))
            return true;
    return false;
}

bool is_plain_wait(const struct job_label *label)
{
    return label->kind == NODE_WAIT && !(label->flags & NODE_MEASURES) &&
           label->pattern != PATTERN_COPY && label->pattern != PATTERN_ALLOCATOR &&
           label->pattern != PATTERN_RESULT;
}

static bool is_dispatch(const struct job_label *label)
{
    return label->kind == NODE_HOST && label->pattern != PATTERN_ALLOCATOR &&
           label->activity == ACTIVITY_DISPATCH;
}

static double replay_factor(const struct job_graph *graph, uint32_t index)
{
    const struct job_label *label = job_label(graph, index);
    const struct label_totals *totals = &graph->totals[index];
    if (label->kind == NODE_LAUNCH && !(label->flags & NODE_REPLAYED))
        return fmin(REPLAY_NS * totals->count / fmax(totals->ns, 1), 1);
    return !is_dispatch(label) &&
           !(label->flags & NODE_IS_JITTER && label->activity == ACTIVITY_STALL);
}

double fix_factor(const struct job_graph *graph, const struct fix *fix, uint32_t index)
{
    const struct job_label *label = job_label(graph, index);
    bool is_here = fix->place == ANY_PLACE || fix->place == label->place;
    switch (fix->kind) {
    case FIX_LINE:
        return 1 - line_part(graph, label, fix->line) * (1 - fix->factor);
    case FIX_CUDA_GRAPHS:
        return replay_factor(graph, index);
    case FIX_HOST:
        return !(is_here && label->kind == NODE_HOST && fix->activities & 1U << label->activity &&
                 !(fix->spared & 1U << label->pattern));
    case FIX_WAIT:
        return !(is_here && (is_plain_wait(label) || label->pattern == PATTERN_READ));
    case FIX_PATTERN:
        return label->pattern != fix->pattern ? 1
               : label->kind == NODE_WORK     ? pattern_factors(fix->pattern).work
                                              : pattern_factors(fix->pattern).host;
    case FIX_RECOMPUTE:
        return !label->is_recomputed;
    case FIX_KERNELS:
        return is_here && label->activity == ACTIVITY_COMPUTE &&
                       !(fix->spared & 1U << label->pattern)
                   ? fix->factor
                   : 1;
    case FIX_COMMUNICATION: // At 0 the ranks would no longer wait for one another.
        if (fix->spares_messages && label_is_message(label))
            return 1;
        return label->activity == ACTIVITY_COMMUNICATION ? 0x1p-40 : 1;
    case FIX_PREFETCH:
        return !is_long_upload(graph, index) && !waits_for_long_upload(graph, label);
    case FIX_JITTER:
        return !(label->flags & NODE_IS_JITTER);
    case FIX_TRACING:
        return is_dispatch(label) || label->kind == NODE_LAUNCH || label->flags & NODE_IS_TRACED
                   ? fix->factor
                   : 1;
    default:
        return 1;
    }
}
