/*
 * A toy compiler that tells kblame where its kernels came from, then prints a profile of one run.
 *
 *     cc other_compiler.c -lkblame_plugin -o other_compiler
 *     ./other_compiler maps > profile.json
 *     kblame report profile.json --map maps
 */
#include <kblame/plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The program being compiled. Two statements share a kernel, so only the order tells them apart.
static const struct statement {
    const char *text, *module, *op, *kernel;
} program[] = {
    {"h = up * x", "mlp.up", "matmul", "toy_matmul"},
    {"h = max(h, 0)", "mlp", "relu", "toy_relu"},
    {"y = down * h", "mlp.down", "matmul", "toy_matmul"},
};
enum {
    STATEMENTS = sizeof(program) / sizeof(*program)
};

// A real compiler would warn and go on without a map.
static uint32_t must(int result)
{
    if (result < 0) {
        fprintf(stderr, "other_compiler: %s\n", strerror(-result));
        exit(EXIT_FAILURE);
    }
    return (uint32_t)result;
}

int main(int argc, char **argv)
{
    struct kblame_recorder *recorder;
    KBLAME_OPTS(kblame_recorder_opts, recorder_opts, .producer = "toy 1.0");
    must(kblame_recorder_create(argc > 1 ? argv[1] : "maps", &recorder_opts, &recorder));

    struct kblame_graph *graph;
    KBLAME_OPTS(kblame_graph_opts, graph_opts, .phase = KBLAME_PHASE_FORWARD);
    must(kblame_graph_create(&graph_opts, &graph));
    for (uint32_t i = 0; i < STATEMENTS; i++) {
        const struct statement *s = &program[i];
        uint32_t frame = must(kblame_graph_add_frame(graph, "model.toy", i + 1, "main", s->text));
        KBLAME_OPTS(kblame_origin_opts, origin_opts, .stack = &frame, .stack_count = 1,
                    .module = s->module, .node_ops = &s->op, .node_count = 1);
        uint32_t origin = must(kblame_graph_add_origin(graph, &origin_opts));
        KBLAME_OPTS(kblame_site_opts, site, .name = s->kernel, .origins = &origin,
                    .origin_count = 1);
        must(kblame_graph_add_site(graph, &site));
    }
    must(kblame_recorder_write_graph(recorder, graph));

    // At run time, an event that names the graph encloses its calls.
    const char *event = "\"ph\": \"X\", \"cat\": \"cpu_op\", \"pid\": 1, \"tid\": 1";
    printf("{\"traceEvents\": [\n{%s, \"name\": \"kblame::run id=%s\", \"ts\": 100, \"dur\": 100}",
           event, kblame_graph_id(graph));
    for (int i = 0; i < STATEMENTS; i++)
        printf(",\n{%s, \"name\": \"%s\", \"ts\": %d, \"dur\": 20}", event, program[i].kernel,
               110 + 30 * i);
    puts("\n]}");

    kblame_graph_destroy(graph);
    kblame_recorder_destroy(recorder);
    return EXIT_SUCCESS;
}
