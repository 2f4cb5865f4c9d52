/* Built as libcupti.so.N, from CUPTI's own headers, with a fake GPU behind it. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>

#include "fake_gpu.h"

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
typedef CUpti_ActivityMemcpy6 copy_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
#endif

#define RUNTIME CUPTI_CB_DOMAIN_RUNTIME_API
#define DRIVER CUPTI_CB_DOMAIN_DRIVER_API
#define RUNTIME_CALL(name, version) RUNTIME, CUPTI_RUNTIME_TRACE_CBID_##name##_v##version, #name

enum {
    ID_LIMIT = 1024,
    THREAD_LIMIT = 64,
    NODE_LIMIT = 256,
    BUFFER_LIMIT = 4096,
};

enum call {
    LAUNCH,
    DRIVER_LAUNCH,
    COPY,
    FILL,
    REPLAY,
    INSTANTIATE,
    CALL_COUNT
};

static const struct {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char *name;
} calls[CALL_COUNT] = {
    {RUNTIME_CALL(cudaLaunchKernel, 7000)},
    {DRIVER, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "cuLaunchKernel"},
    {RUNTIME_CALL(cudaMemcpyAsync, 3020)},
    {RUNTIME_CALL(cudaMemsetAsync, 3020)},
    {RUNTIME_CALL(cudaGraphLaunch, 10000)},
    {RUNTIME_CALL(cudaGraphInstantiateWithFlags, 11040)},
};

struct work {
    CUpti_ActivityKind kind;
    const char *kernel;
    uint64_t bytes, duration_ns, node;
};

struct gpu_graph {
    uint64_t id;
    size_t count;
    struct work nodes[NODE_LIMIT];
};

/* One for each thread. */
struct stream {
    pthread_mutex_t lock;
    uint8_t *buffer;
    size_t size, used;
    uint64_t busy_until_ns;
};

static _Atomic CUpti_CallbackFunc listener;
static atomic_bool callback_enabled[CUPTI_CB_DOMAIN_SIZE][ID_LIMIT];
static atomic_bool kind_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static struct stream streams[THREAD_LIMIT];
static atomic_uint stream_count, next_correlation = 1;
static atomic_size_t drop_count, graph_count;
static uint8_t *_Atomic seen_buffers[BUFFER_LIMIT];
static _Thread_local struct stream *own_stream;
static _Thread_local struct gpu_graph *capture;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    CUpti_CallbackFunc none = NULL;
    *subscriber = userdata;
    return atomic_compare_exchange_strong(&listener, &none, callback)
               ? CUPTI_SUCCESS
               : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    listener = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    (void)subscriber;
    callback_enabled[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    for (size_t i = 0; i < CALL_COUNT; i++) {
        *name = calls[i].name;
        if (calls[i].domain == domain && calls[i].id == cbid)
            return CUPTI_SUCCESS;
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result ? "CUPTI_ERROR_UNKNOWN" : "CUPTI_SUCCESS";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
    *nodeId = ((const struct work *)node)->node;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    kind_enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    kind_enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    request_buffer = funcBufferRequested;
    complete_buffer = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context, (void)streamId;
    *dropped = atomic_exchange(&drop_count, 0);
    return CUPTI_SUCCESS;
}

static size_t record_size(CUpti_ActivityKind kind)
{
    return kind == CUPTI_ACTIVITY_KIND_MEMCPY   ? sizeof(copy_record)
           : kind == CUPTI_ACTIVITY_KIND_MEMSET ? sizeof(CUpti_ActivityMemset4)
                                                : sizeof(kernel_record);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
    if (next >= buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

static void hand_over(struct stream *stream)
{
    if (stream->buffer)
        complete_buffer(NULL, 0, stream->buffer, stream->size, stream->used);
    stream->buffer = NULL;
    stream->size = stream->used = 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    (void)flag;
    for (size_t i = 0; i < stream_count; i++) {
        pthread_mutex_lock(&streams[i].lock);
        hand_over(&streams[i]);
        pthread_mutex_unlock(&streams[i].lock);
    }
    return CUPTI_SUCCESS;
}

static void renew_buffer(struct stream *stream)
{
    size_t record_limit;
    hand_over(stream);
    request_buffer(&stream->buffer, &stream->size, &record_limit);
    if (!stream->buffer || (uintptr_t)stream->buffer % 8)
        abort();
    for (size_t i = 0; i < BUFFER_LIMIT; i++) {
        uint8_t *seen = NULL;
        if (atomic_compare_exchange_strong(&seen_buffers[i], &seen, stream->buffer) ||
            seen == stream->buffer)
            break;
    }
}

#define COMMON_FIELDS                                                                              \
    .kind = work->kind, .start = start, .end = work->duration_ns ? start + work->duration_ns : 0,  \
    .streamId = (uint32_t)(stream - streams) + 7, .correlationId = correlation,                    \
    .graphNodeId = work->node

static void run_on_device(const struct work *work, uint32_t correlation)
{
    if (!kind_enabled[work->kind])
        return;
    struct stream *stream = own_stream ? own_stream : (own_stream = &streams[stream_count++]);
    pthread_mutex_lock(&stream->lock);
    if (stream->used + record_size(work->kind) > stream->size)
        renew_buffer(stream);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t start = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    start = start > stream->busy_until_ns ? start : stream->busy_until_ns;
    stream->busy_until_ns = start + work->duration_ns;
    void *record = stream->buffer + stream->used;
    stream->used += record_size(work->kind);
    if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        *(copy_record *)record = (copy_record){COMMON_FIELDS, .bytes = work->bytes,
                                               .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        *(CUpti_ActivityMemset4 *)record =
            (CUpti_ActivityMemset4){COMMON_FIELDS, .bytes = work->bytes};
    else
        *(kernel_record *)record =
            (kernel_record){COMMON_FIELDS, .name = work->kernel, .gridX = 4,  .gridY = 1,
                            .gridZ = 1,    .blockX = 128,        .blockY = 1, .blockZ = 1};
    pthread_mutex_unlock(&stream->lock);
}

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc callback = listener;
    if (callback && callback_enabled[domain][id])
        callback(NULL, domain, id, data);
}

static void notify_call(enum call call, CUpti_ApiCallbackSite site, uint32_t correlation,
                        const char *kernel)
{
    // CUPTI leaves the name undefined for other calls, so reading it must crash.
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionName = calls[call].name,
                               .symbolName = kernel ? kernel : (const char *)8,
                               .correlationId = correlation};
    notify(calls[call].domain, calls[call].id, &data);
}

static void notify_node(CUpti_CallbackId id, const struct work *node, const struct work *original)
{
    CUpti_GraphData graph = {.node = (CUgraphNode)node, .originalNode = (CUgraphNode)original};
    notify(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.resourceDescriptor = &graph});
}

static struct work *add_node(struct gpu_graph *graph, struct work work)
{
    work.node = graph->id << 32 | graph->count;
    graph->nodes[graph->count] = work;
    notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &graph->nodes[graph->count], NULL);
    return &graph->nodes[graph->count++];
}

static void issue(enum call call, struct work work, bool renumbered)
{
    uint32_t correlation = next_correlation++;
    uint32_t inner = renumbered ? next_correlation++ : correlation;
    notify_call(call, CUPTI_API_ENTER, correlation, work.kernel);
    if (call == LAUNCH)
        notify_call(DRIVER_LAUNCH, CUPTI_API_ENTER, inner, work.kernel);
    if (capture)
        add_node(capture, work);
    else
        run_on_device(&work, inner);
    if (call == LAUNCH)
        notify_call(DRIVER_LAUNCH, CUPTI_API_EXIT, inner, work.kernel);
    notify_call(call, CUPTI_API_EXIT, correlation, work.kernel);
}

#define KERNEL CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL

void gpu_init(void)
{
    if (cuInit(0))
        abort();
}

void gpu_launch(const char *kernel, uint64_t duration_ns)
{
    issue(LAUNCH, (struct work){KERNEL, kernel, 0, duration_ns, 0}, false);
}

void gpu_launch_twice_numbered(const char *kernel, uint64_t duration_ns)
{
    issue(LAUNCH, (struct work){KERNEL, kernel, 0, duration_ns, 0}, true);
}

void gpu_copy(size_t bytes, uint64_t duration_ns)
{
    issue(COPY, (struct work){CUPTI_ACTIVITY_KIND_MEMCPY, NULL, bytes, duration_ns, 0}, false);
}

void gpu_fill(size_t bytes, uint64_t duration_ns)
{
    issue(FILL, (struct work){CUPTI_ACTIVITY_KIND_MEMSET, NULL, bytes, duration_ns, 0}, false);
}

static struct gpu_graph *new_graph(void)
{
    struct gpu_graph *graph = calloc(1, sizeof(*graph));
    if (!graph)
        abort();
    graph->id = ++graph_count;
    return graph;
}

void gpu_begin_capture(void)
{
    capture = new_graph();
}

struct gpu_graph *gpu_end_capture(void)
{
    struct gpu_graph *graph = capture;
    capture = NULL;
    return graph;
}

struct gpu_graph *gpu_instantiate(const struct gpu_graph *graph)
{
    uint32_t correlation = next_correlation++;
    struct gpu_graph *instance = new_graph();
    notify_call(INSTANTIATE, CUPTI_API_ENTER, correlation, NULL);
    for (const struct work *node = graph->nodes; node < graph->nodes + graph->count; node++)
        notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, add_node(instance, *node), node);
    notify_call(INSTANTIATE, CUPTI_API_EXIT, correlation, NULL);
    return instance;
}

void gpu_replay(const struct gpu_graph *instance)
{
    uint32_t correlation = next_correlation++;
    notify_call(REPLAY, CUPTI_API_ENTER, correlation, NULL);
    for (size_t i = 0; i < instance->count; i++)
        run_on_device(&instance->nodes[i], correlation);
    notify_call(REPLAY, CUPTI_API_EXIT, correlation, NULL);
}

void gpu_flush(void)
{
    cuptiActivityFlushAll(0);
}

void gpu_drop_records(size_t count)
{
    drop_count += count;
}

void gpu_set_correlation(uint32_t next)
{
    next_correlation = next;
}

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

int gpu_subscribe(void)
{
    CUpti_SubscriberHandle subscriber;
    return (int)cuptiSubscribe(&subscriber, ignore, NULL);
}

size_t gpu_count_buffers(void)
{
    size_t count = 0;
    while (count < BUFFER_LIMIT && seen_buffers[count])
        count++;
    return count;
}
