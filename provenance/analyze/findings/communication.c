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

void find_exposed_collectives(struct finder *finder)
{
    double exposed_ns = total_in(finder, ACTIVITY_BIT(COMMUNICATION));
    if (!reaches_threshold(finder, exposed_ns))
        return;
    struct fix fix = {.kind = FIX_COMMUNICATION};
    double gain_ns = gain_of(finder, fix, estimated_gain_ns(finder, exposed_ns));
    if (!reaches_threshold(finder, gain_ns))
        return;
    const struct job_graph *graph = &finder->evidence->graph;
    const struct report_row *row = largest_in(finder, ACTIVITY_BIT(COMMUNICATION));
    SCOPED_FREE char *part = part_here(finder, row, ACTIVITY_BIT(COMMUNICATION));
    struct collective_row total = collective_total(graph), messages = message_total(graph);
    total = messages.transfer_ns > total.transfer_ns ? messages : total;
    SCOPED_BUFFER(detail);
    describe_collectives(graph, total, &detail);
    add_at(finder, &finder->evidence->wall, row, gain_ns,
           (struct finding){
               .fix = fix,
               .evidence = format_text("Collectives run for %.3f ms a step with no compute beside "
                                       "them%s.%s",
                                       ms(exposed_ns), part, buffer_terminate(&detail)),
               .advice = advice_for(graph, total),
               .assumption = format_text("the transfers are hidden entirely, which is the most "
                                         "that any fix can do")});
}
