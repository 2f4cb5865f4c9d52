/* Chooses runs, and gathers each chosen one on its thread, so that it is recorded whole or not. */
#include "sampler.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kblame/sampling.h>

#include "process.h"

enum {
    LIST_BYTES_LIMIT = 16 << 20 // A run that overflows a list is dropped.
};

#define NO_TEXT SIZE_MAX

struct list {
    void *items;
    size_t bytes, capacity;
};

struct call {
    size_t name; // An offset in the run's texts, here and below.
    uint64_t start_ns, end_ns;
};

struct held_launch {
    struct launch launch;
    size_t function, kernel, nodes;
};

struct run {
    bool chosen, in_call, has_nodes, overflowed;
    uint64_t start_ns;
    struct list texts; // The marker comes first.
    struct list calls, launches, nodes;
};

static _Thread_local struct {
    int64_t countdown;  // Of runs, the next chosen one included.
    uint32_t depth;     // Of runs inside runs.
    uint32_t recording; // The depth of `run`; 0 if none is being recorded.
    uint32_t id;
    bool seeded;
    uint64_t random;
    struct run run;
} thread;

static atomic_uint_least64_t streams_begun; // Of random numbers: one for each thread and each fork.
static uint64_t lineage;                    // Tells a forked child's streams from its parent's.
static void (*_Atomic stop_collector)(void);

/* SplitMix64 */
static uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static uint64_t mix(uint64_t state, uint64_t more)
{
    return next_random(&state) ^ more;
}

/* Geometric, so that each run is chosen independently of all others. */
static int64_t draw_countdown(double probability)
{
    double uniform = (double)((next_random(&thread.random) >> 11) + 1) * 0x1p-53;
    double skipped = probability < 1 ? log(uniform) / log1p(-probability) : 0;
    return skipped < 0x1p62 ? (int64_t)skipped + 1 : INT64_MAX;
}

__attribute__((noinline)) static int restart_countdown(void)
{
    const struct recording_settings *settings = recording_settings();
    thread.countdown = 0;
    if (!settings)
        return 0;
    if (!thread.seeded) {
        uint64_t process = mix(mix(settings->seed, (uint64_t)process_rank()), lineage);
        thread.random = mix(mix(process, atomic_fetch_add(&streams_begun, 1)), 0);
        thread.seeded = true;
        thread.countdown = draw_countdown(settings->probability);
        if (--thread.countdown > 0)
            return 0;
    }
    thread.countdown = draw_countdown(settings->probability);
    return 1;
}

int kblame_run_choose(void)
{
    return --thread.countdown > 0 ? 0 : restart_countdown();
}

static void forget_run(void)
{
    struct run *run = &thread.run;
    free(run->texts.items);
    free(run->calls.items);
    free(run->launches.items);
    free(run->nodes.items);
    *run = (struct run){0};
    thread.recording = 0;
}

static void count_fork(void)
{
    atomic_fetch_add(&streams_begun, 1);
}

static void begin_anew_in_child(void)
{
    lineage = mix(lineage, streams_begun);
    forget_run();
    thread.countdown = thread.id = 0;
    thread.seeded = false;
    stop_collector = NULL;
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(count_fork, NULL, begin_anew_in_child);
}

static uint32_t thread_id(void)
{
    if (!thread.id)
        thread.id = (uint32_t)gettid();
    return thread.id;
}

/* Returns the offset of the copy. */
static size_t append(struct list *list, const void *item, size_t bytes)
{
    size_t offset = list->bytes;
    if (offset + bytes > list->capacity) {
        size_t capacity = 2 * (offset + bytes) + 4096;
        void *items = offset + bytes <= LIST_BYTES_LIMIT ? realloc(list->items, capacity) : NULL;
        if (!items) {
            thread.run.overflowed = true;
            return offset;
        }
        *list = (struct list){items, offset, capacity};
    }
    if (bytes)
        memcpy((char *)list->items + offset, item, bytes);
    list->bytes += bytes;
    return offset;
}

static size_t hold_text(const char *text)
{
    return text ? append(&thread.run.texts, text, strlen(text) + 1) : NO_TEXT;
}

static const char *held_text(size_t offset)
{
    return offset == NO_TEXT ? NULL : (const char *)thread.run.texts.items + offset;
}

static int record_run(const char *marker, bool chosen)
{
    if (!recording_settings())
        return 0;
    thread.recording = thread.depth;
    thread.run.chosen = chosen;
    hold_text(marker);
    thread.run.start_ns = recording_now_ns();
    return 1;
}

int kblame_run_begin(const char *marker)
{
    return ++thread.depth == 1 && marker ? record_run(marker, true) : 0;
}

int kblame_run_begin_captured(const char *marker)
{
    thread.depth++;
    return !thread.recording && marker ? record_run(marker, false) : 0;
}

static void end_call(void)
{
    struct run *run = &thread.run;
    if (run->in_call)
        ((struct call *)((char *)run->calls.items + run->calls.bytes))[-1].end_ns =
            recording_now_ns();
    run->in_call = false;
}

void kblame_call_begin(const char *name)
{
    if (!thread.recording || thread.recording != thread.depth)
        return;
    end_call();
    struct run *run = &thread.run;
    struct call call = {.name = hold_text(name)};
    size_t offset = append(&run->calls, &call, sizeof(call));
    run->in_call = !run->overflowed;
    if (run->in_call)
        ((struct call *)((char *)run->calls.items + offset))->start_ns = recording_now_ns();
}

void kblame_call_end(void)
{
    if (thread.recording == thread.depth)
        end_call();
}

static Kblame__Recording__Launch launch_message(struct page *page, const struct launch *launch)
{
    Kblame__Recording__Launch message = KBLAME__RECORDING__LAUNCH__INIT;
    message.thread = thread_id();
    message.function = page_text(page, launch->function);
    message.kernel = page_text(page, launch->kernel);
    message.start_ns = launch->start_ns;
    message.duration_ns = launch->end_ns - launch->start_ns;
    message.chosen = launch->fate == LAUNCH_CHOSEN || launch->fate == LAUNCH_IN_SAMPLE;
    message.correlation = launch->correlation;
    message.driver_correlation = launch->driver_correlation;
    message.n_node = launch->node_count;
    message.node = (uint64_t *)launch->nodes;
    return message;
}

/* `message` has its counts, and room for them. */
static void add_run(struct page *page, Kblame__Recording__Run *message,
                    Kblame__Recording__Launch *launches)
{
    const struct run *run = &thread.run;
    const struct call *calls = run->calls.items;
    message->marker = page_text(page, held_text(0));
    for (size_t i = 0; i < message->n_call_name; i++) {
        message->call_name[i] = page_text(page, held_text(calls[i].name));
        message->call_gap_ns[i] = calls[i].start_ns - (i ? calls[i - 1].end_ns : run->start_ns);
        message->call_duration_ns[i] = calls[i].end_ns - calls[i].start_ns;
    }
    for (size_t i = 0; i < message->n_launch; i++) {
        struct held_launch held = ((const struct held_launch *)run->launches.items)[i];
        held.launch.function = held_text(held.function);
        held.launch.kernel = held_text(held.kernel);
        if (held.launch.node_count)
            held.launch.nodes = (const uint64_t *)((const char *)run->nodes.items + held.nodes);
        launches[i] = launch_message(page, &held.launch);
        message->launch[i] = &launches[i];
    }
    PAGE_ADD(page, RUN, run, message);
}

static void finish_run(void)
{
    const struct run *run = &thread.run;
    end_call();
    size_t call_count = run->calls.bytes / sizeof(struct call);
    size_t launch_count = run->launches.bytes / sizeof(struct held_launch);
    Kblame__Recording__Run message = KBLAME__RECORDING__RUN__INIT;
    message.thread = thread_id();
    message.start_ns = run->start_ns;
    message.duration_ns = recording_now_ns() - run->start_ns;
    message.chosen = run->chosen;
    message.n_call_name = message.n_call_gap_ns = message.n_call_duration_ns = call_count;
    message.n_launch = launch_count;

    Kblame__Recording__Launch *launches =
        run->overflowed ? NULL
                        : malloc(launch_count * (sizeof(*launches) + sizeof(void *)) +
                                 call_count * (2 * sizeof(uint64_t) + sizeof(uint32_t)) + 1);
    if (!launches) {
        recording_count_loss(LOSS_BY_RECORDER, 1);
        return;
    }
    message.launch = (Kblame__Recording__Launch **)(launches + launch_count);
    message.call_gap_ns = (uint64_t *)(message.launch + launch_count);
    message.call_duration_ns = message.call_gap_ns + call_count;
    message.call_name = (uint32_t *)(message.call_duration_ns + call_count);
    struct page *page = page_open(run->has_nodes, 1);
    if (page) {
        add_run(page, &message, launches);
        page_close(page);
    }
    free(launches);
}

void kblame_run_end(void)
{
    if (!thread.depth || thread.depth-- != thread.recording)
        return;
    if (thread.run.chosen || thread.run.has_nodes)
        finish_run();
    forget_run();
}

enum launch_fate sampler_draw_launch(void)
{
    if (thread.recording)
        return thread.run.chosen ? LAUNCH_IN_SAMPLE : LAUNCH_IN_CAPTURED;
    return !thread.depth && kblame_run_choose() ? LAUNCH_CHOSEN : LAUNCH_SKIPPED;
}

void sampler_add_launch(const struct launch *launch)
{
    if (thread.recording) { // Its call site says more than a stack would.
        struct run *run = &thread.run;
        struct held_launch held = {*launch, .function = hold_text(launch->function)};
        held.kernel = hold_text(launch->kernel);
        held.nodes = append(&run->nodes, launch->nodes, launch->node_count * sizeof(uint64_t));
        append(&run->launches, &held, sizeof(held));
        run->has_nodes |= launch->node_count > 0;
        return;
    }
    struct native_stack stack;
    native_stack_take(&stack);
    struct page *page = page_open(launch->node_count > 0, 1);
    if (!page)
        return;
    Kblame__Recording__Launch message = launch_message(page, launch);
    message.stack = page_stack(page, &stack);
    PAGE_ADD(page, LAUNCH, launch, &message);
    page_close(page);
}

void sampler_set_collector(void (*stop)(void))
{
    stop_collector = stop;
}

int kblame_collector_is_on(void)
{
    return stop_collector != NULL;
}

void kblame_collector_stop(void)
{
    void (*stop)(void) = stop_collector;
    if (stop)
        stop();
}
