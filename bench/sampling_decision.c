/* What the C sampler costs a run that it does not choose. bench/sampling.py builds and runs it. */
#include <stdio.h>
#include <time.h>

#include <kblame/sampling.h>

enum {
    RUNS = 100000000
};

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
    KBLAME_OPTS(kblame_sampling_opts, opts, .probability = 0.01);
    if (kblame_sampling_start(&opts))
        return 1;
    long chosen = 0;
    double start = cpu_ns();
    for (long i = 0; i < RUNS; i++)
        chosen += kblame_run_choose();
    double middle = cpu_ns();
    for (long i = 0; i < RUNS; i++) {
        kblame_run_begin(NULL);
        kblame_run_end();
    }
    printf("%-46s %6.2f ns   (%.3f%% were chosen)\n", "a decision in C, at P = 0.01",
           (middle - start) / RUNS, 100.0 * (double)chosen / RUNS);
    printf("%-46s %6.2f ns\n", "the begin and end of an unchosen run", (cpu_ns() - middle) / RUNS);
    return 0;
}
