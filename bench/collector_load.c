/* Drives the collector through the double of CUPTI. usage: collector_load launches|runs|replays N
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "fake_gpu.h"

enum {
    KERNELS = 50
};

static const char kernel[] = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_"
                             "addIfEESt5arrayIPcLm3EEEEvi";

static void launch_all(void)
{
    for (int i = 0; i < KERNELS; i++)
        gpu_launch(kernel + i, 1000);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long rounds = strtol(argv[2], NULL, 10) / KERNELS;
    gpu_init();
    if (!strcmp(argv[1], "replays")) {
        gpu_begin_capture();
        launch_all();
        struct gpu_graph *instance = gpu_instantiate(gpu_end_capture());
        while (rounds--)
            gpu_replay(instance);
        return 0;
    }
    void *plugin = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
    int (*begin_run)(const char *) = (int (*)(const char *))dlsym(plugin, "kblame_run_begin");
    void (*end_run)(void) = (void (*)(void))dlsym(plugin, "kblame_run_end");
    while (rounds--) {
        if (!strcmp(argv[1], "runs"))
            begin_run("kblame::run id=0");
        launch_all();
        end_run();
    }
    return 0;
}
