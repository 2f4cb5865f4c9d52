/* What a test program does in place of calling CUDA. cupti.c tells its subscriber of each call. */
#ifndef KBLAME_TESTS_FAKE_GPU_H
#define KBLAME_TESTS_FAKE_GPU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As cuInit(): loads CUDA_INJECTION64_PATH. */
void gpu_init(void);

/* `kernel` must stay valid. A duration of 0 never finishes. */
void gpu_launch(const char *kernel, uint64_t duration_ns);
/* The same through the runtime, whose inner driver call has a correlation of its own. */
void gpu_launch_twice_numbered(const char *kernel, uint64_t duration_ns);
void gpu_copy(size_t bytes, uint64_t duration_ns);
void gpu_fill(size_t bytes, uint64_t duration_ns);

/* The calling thread's calls between these two become the nodes of a graph. */
struct gpu_graph;
void gpu_begin_capture(void);
struct gpu_graph *gpu_end_capture(void);
struct gpu_graph *gpu_instantiate(const struct gpu_graph *graph);
void gpu_replay(const struct gpu_graph *instance);

/* Deliver every buffer, as happens in time. */
void gpu_flush(void);
void gpu_drop_records(size_t count);
void gpu_set_correlation(uint32_t next);
/* As another tool would. Returns CUPTI's result. */
int gpu_subscribe(void);
/* How many different buffers the subscriber has handed over. */
size_t gpu_count_buffers(void);

#ifdef __cplusplus
}
#endif

#endif
