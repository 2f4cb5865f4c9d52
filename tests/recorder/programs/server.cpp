// An optimized C++ program. Each line that launches has a tag, by which the tests find it.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "fake_gpu.h"

namespace model
{
static volatile int launched; // Keeps launches from becoming tail calls, which leave no frame.

__attribute__((always_inline)) inline void attend(uint64_t duration_ns)
{
    gpu_launch("_Z9attentionPKfPf", duration_ns); // @attend
    launched = 1;
}

__attribute__((noinline)) void infer()
{
    gpu_copy(4096, 2000); // @copy
    gpu_fill(512, 1000);  // @fill
    attend(5000);         // @infer
    const int layers[] = {1, 2};
    std::for_each(layers, layers + 2, [](int) {
        gpu_launch_twice_numbered("gemm", 3000); // @gemm
    });
    launched = 1;
}
} // namespace model

static void repeat(long count)
{
    for (long i = 0; i < count; i++)
        gpu_launch("tick", 1000); // @tick
}

static void threads(long count)
{
    std::vector<std::thread> workers(4);
    for (std::thread &worker : workers)
        worker = std::thread([count] {
            gpu_begin_capture();
            gpu_launch("node", 1000); // @node
            gpu_graph *instance = gpu_instantiate(gpu_end_capture());
            for (int part = 0; part < 4; part++) { // Long enough to meet the timer.
                repeat(count / 4);
                gpu_replay(instance);
                usleep(300000);
            }
        });
    for (std::thread &worker : workers)
        worker.join();
    printf("%zu\n", gpu_count_buffers());
}

// Twins: only their nodes' ids tell their replays apart.
static void graphs(long count)
{
    gpu_begin_capture();
    gpu_launch("step", 1000); // @first
    gpu_fill(64, 500);        // @first-fill
    gpu_graph *first = gpu_instantiate(gpu_end_capture());
    gpu_begin_capture();
    gpu_launch("step", 7000); // @second
    gpu_fill(64, 500);        // @second-fill
    gpu_graph *second = gpu_instantiate(gpu_instantiate(gpu_end_capture()));
    for (long i = 0; i < count; i++) {
        gpu_replay(first);
        gpu_replay(second);
    }
}

static void wrap_around()
{
    for (uint32_t next : {5U, 0x60000000U, 0xc0000000U, 0xfffffff0U}) {
        gpu_set_correlation(next);
        repeat(1);
        gpu_flush();
    }
    gpu_set_correlation(5);
    gpu_launch("late", 1000); // @late
    model::launched = 1;
}

static void with_child()
{
    repeat(3);
    if (!fork()) {
        repeat(100);
        exit(0);
    }
    wait(nullptr);
    repeat(2);
}

int main(int argc, char **argv)
{
    std::string scenario = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? std::stol(argv[2]) : 1;
    if (scenario == "taken")
        gpu_subscribe();
    gpu_init();
    gpu_init();
    if (scenario == "threads") {
        threads(count);
    } else if (scenario == "graphs") {
        graphs(count);
    } else if (scenario == "wrap") {
        wrap_around();
    } else if (scenario == "fork") {
        with_child();
    } else if (scenario == "losses") {
        repeat(1);
        gpu_launch("endless", 0);
        gpu_drop_records(17);
    } else if (scenario == "hang") {
        repeat(count);
        pause();
    } else {
        for (long i = 0; i < count; i++)
            model::infer(); // @main
    }
    puts("done");
}
