/* Finds a pipeline's bubble: the time for which stages wait for one another's messages. */
#include "analyze/findings/gains.h"
#include "predict/collectives.h"

/* These also make other stages wait, and have findings of their own. */
#define CAUSES (KIND_BIT(DATA) | KIND_BIT(HOST) | KIND_BIT(STRAGGLER) | KIND_BIT(IMBALANCE))

static uint32_t place_of_longest_waits(const struct job_graph *graph)
{
    SCOPED_FREE double *waited_ns = allocate_zeroed(graph->places.count, sizeof(*waited_ns));
    ARRAY_EACH(collective, graph->collectives)
        if (collective->link)
            waited_ns[job_label(graph, collective->label)->place] += collective->waited_ns;
    uint32_t longest = 0;
    for (uint32_t i = 1; i < graph->places.count; i++)
        if (waited_ns[i] > waited_ns[longest] ||
            (waited_ns[i] == waited_ns[longest] &&
             strverscmp(job_place_name(graph, i).data, job_place_name(graph, longest).data) < 0))
            longest = i;
    return longest;
}

void find_pipeline_bubble(struct finder *finder)
{
    struct collective_row total = message_total(finder->graph);
    if (!reaches_threshold(finder, total.waited_ns))
        return;
    struct fix fix = {.kind = FIX_PIPELINE};
    double gain_ns = gain_after(finder, fix, CAUSES);
    if (!reaches_threshold(finder, gain_ns))
        return;
    SCOPED_FREE char *condition = condition_text(finder, CAUSES);
    add_at_place(
        finder, place_of_longest_waits(finder->graph), gain_ns,
        (struct finding){
            .fix = fix,
            .evidence = format_text("Each pipeline stage waits %.3f ms a step on average at sends "
                                    "and receives whose transfers take %.3f ms.",
                                    ms(total.waited_ns), ms(total.transfer_ns)),
            .advice = "Give the stages equal work, and use more microbatches or an interleaved "
                      "schedule. `kblame collectives` shows which rank waits for which.",
            .assumption = format_text("%sthe stages share the work evenly and never wait, which is "
                                      "the most that any fix can do",
                                      condition)});
}
