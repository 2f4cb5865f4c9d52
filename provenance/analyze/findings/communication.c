/* Finds collectives whose transfers no compute overlaps. Waiting for other ranks is a straggler's.
 */
#include "analyze/findings/gains.h"
#include "analyze/findings/straggler.h"
#include "predict/collectives.h"

enum {
    MANY_COLLECTIVES = 100,
    SMALL_MESSAGE_BYTES = 1 << 20,
};

/* In bytes a nanosecond, or GB/s. NVLink and InfiniBand give far more, even to large groups. */
#define SLOW_BANDWIDTH 5.0

static void describe_collectives(const struct job_graph *graph, struct collective_row total,
                                 struct buffer *text)
{
    if (total.calls <= 0)
        return;
    SCOPED_FREE char *times = how_often(total.calls);
    buffer_printf(text, " The ranks meet %s a step", times);
    if (total.timed_ns > 0)
        buffer_printf(text, ", and exchange %.1f MB at %.1f GB/s", total.bytes / 1e6,
                      total.bytes / total.timed_ns);
    if (total.ranks > 1)
        buffer_printf(text, ": %.3f ms is transfer, and %.3f ms waiting for the last rank",
                      ms(total.transfer_ns), ms(total.waited_ns));
    buffer_add_char(text, '.');
    if (total.ranks < 2 || graph->rank_count < graph->world_size)
        buffer_add_text(text, " Waiting for ranks whose profiles are missing counts as transfer: "
                              "give every rank's profile to look for a straggler.");
}

static const char *advice_for(const struct job_graph *graph, struct collective_row total)
{
    bool is_small = total.bytes < SMALL_MESSAGE_BYTES * total.calls;
    if (total.calls >= MANY_COLLECTIVES && is_small)
        return "Send fewer and larger messages: put the tensors into one flat buffer, as DDP's "
               "buckets do.";
    if (!graph->on_cpu && !is_small && total.timed_ns > 0 &&
        total.bytes / total.timed_ns < SLOW_BANDWIDTH)
        return "That bandwidth is low. Unless a rank is late, check with NCCL_DEBUG=INFO that the "
               "fast links are used, and not sockets. Then send less, or less often.";
    return "Overlap them with compute (async_op=True), send less with a smaller type, or send less "
           "often.";
}

/* Without a graph: the host must still get through its own part of the step. */
static double estimated_gain_ns(const struct finder *finder, double exposed_ns)
{
    double gain_ns = exposed_ns - straggler_gain_ns(finder);
    if (finder->evidence->steps.on_cpu || finder->evidence->steps.unmarked)
        return gain_ns;
    return fmin(gain_ns, (double)(finder->steps.wall_ns - finder->steps.host_ns) /
                             (double)finder->steps.count);
}

static bool is_collective(const struct job_label *label, unsigned unused)
{
    (void)unused;
    return label->activity == ACTIVITY_COMMUNICATION && label->flags & NODE_COLLECTIVE;
}

void find_exposed_collectives(struct finder *finder)
{
    double exposed_ns = total_in(finder, ACTIVITY_BIT(COMMUNICATION));
    if (!reaches_threshold(finder, exposed_ns))
        return;
    // Unmatched sends and receives are mostly waiting, which the pipeline finding reports.
    struct fix fix = {.kind = FIX_COMMUNICATION,
                      .spares_messages = finder->graph && finder->graph->unmatched_messages > 0};
    double gain_ns = gain_of(finder, fix, estimated_gain_ns(finder, exposed_ns));
    if (!reaches_threshold(finder, gain_ns))
        return;
    const struct job_graph *graph = &finder->evidence->graph;
    struct collective_row total = collective_total(graph), messages = message_total(graph);
    if (!fix.spares_messages && messages.transfer_ns > total.transfer_ns)
        total = messages;
    SCOPED_BUFFER(detail);
    describe_collectives(graph, total, &detail);
    struct finding finding = {
        .fix = fix,
        .advice = advice_for(graph, total),
        .assumption = format_text(
            "the transfers are hidden entirely, which is the most that any fix can do")};
    if (fix.spares_messages) {
        SCOPED_SUMS sums = job_sum_places(graph, is_collective, 0);
        SCOPED_FREE char *part = largest_part(&sums);
        finding.evidence =
            format_text("Apart from sends and receives, collectives run for %.3f ms a step%s.%s",
                        ms(sums.ns), part, buffer_terminate(&detail));
        add_at_place(finder, sums.largest, gain_ns, finding);
        return;
    }
    const struct report_row *row = largest_in(finder, ACTIVITY_BIT(COMMUNICATION));
    SCOPED_FREE char *part = part_here(finder, row, ACTIVITY_BIT(COMMUNICATION));
    finding.evidence =
        format_text("Collectives run for %.3f ms a step with no compute beside them%s.%s",
                    ms(exposed_ns), part, buffer_terminate(&detail));
    add_at(finder, &finder->evidence->wall, row, gain_ns, finding);
}
