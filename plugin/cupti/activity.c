/* Later releases' records only add to the structs that are read here. */
#include "activity.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "launches.h"
#include "recorder/recording.h"

enum {
    BUFFER_BYTES = 1 << 20,
    POOLED_BUFFERS = 16,
    BATCH = 64, // Records for one hold of the recording's lock, which launches also need.
    SHAPE_NUMBERS = 6,
};

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

#define KIND_COUNT (sizeof(kinds) / sizeof(kinds[0]))

/* Without a lock, since CUPTI holds its own when it asks for a buffer. */
static uint8_t *_Atomic pool[POOLED_BUFFERS];

struct work {
    Kblame__Recording__Work message;
    const char *name;
    uint64_t end_ns;
    uint32_t correlation;
    uint32_t shape[SHAPE_NUMBERS];
};

/* An empty pool is no reason to refuse: that can crash CUPTI before 12.9. */
static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    *buffer = NULL;
    for (size_t i = 0; i < POOLED_BUFFERS && !*buffer; i++)
        *buffer = atomic_exchange(&pool[i], NULL);
    if (!*buffer)
        *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *record_limit = 0;
}

static void take_back(uint8_t *buffer)
{
    for (size_t i = 0; i < POOLED_BUFFERS && buffer; i++)
        buffer = atomic_exchange(&pool[i], buffer);
    free(buffer);
}

static const char *copy_name(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return "Memcpy HtoD";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return "Memcpy DtoH";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
        return "Memcpy DtoD";
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return "Memcpy HtoH";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return "Memcpy PtoP";
    default:
        return "Memcpy";
    }
}

/* The kinds of record name these fields alike, but place them differently. */
#define READ_COMMON_FIELDS(work, record, KIND)                                                     \
    do {                                                                                           \
        (work)->message = (Kblame__Recording__Work)KBLAME__RECORDING__WORK__INIT;                  \
        (work)->message.kind = KBLAME__RECORDING__WORK_KIND__WORK_KIND_##KIND;                     \
        (work)->message.start_ns = (record)->start;                                                \
        (work)->message.device = (record)->deviceId;                                               \
        (work)->message.stream = (record)->streamId;                                               \
        (work)->message.node = (record)->graphNodeId;                                              \
        (work)->end_ns = (record)->end;                                                            \
        (work)->correlation = (record)->correlationId;                                             \
    } while (0)

static void read_kernel(const CUpti_ActivityKernel9 *kernel, struct work *work)
{
    READ_COMMON_FIELDS(work, kernel, KERNEL);
    work->name = kernel->name;
    const int32_t shape[SHAPE_NUMBERS] = {kernel->gridX,  kernel->gridY,  kernel->gridZ,
                                          kernel->blockX, kernel->blockY, kernel->blockZ};
    work->message.n_shape = SHAPE_NUMBERS;
    work->message.shape = memcpy(work->shape, shape, sizeof(shape));
}

static bool read_work(const CUpti_Activity *record, struct work *work)
{
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = (const void *)record;
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        read_kernel((const void *)record, work);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        READ_COMMON_FIELDS(work, copy, MEMCPY);
        work->name = copy_name(copy->copyKind);
        work->message.bytes = copy->bytes;
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        READ_COMMON_FIELDS(work, peer_copy, MEMCPY);
        work->name = copy_name(peer_copy->copyKind);
        work->message.bytes = peer_copy->bytes;
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        READ_COMMON_FIELDS(work, fill, MEMSET);
        work->name = "Memset";
        work->message.bytes = fill->bytes;
        return true;
    default:
        return false;
    }
}

static bool is_worth_keeping(const struct work *work)
{
    if (recording_settings()->probability < 1 && !launches_was_chosen(work->correlation))
        return false;
    bool finished = work->message.start_ns && work->end_ns >= work->message.start_ns;
    recording_count_loss(LOSS_UNFINISHED, !finished);
    return finished;
}

static void add_batch(struct work *batch, size_t count)
{
    struct page *page = count ? page_open(false, count) : NULL;
    if (!page)
        return;
    for (struct work *work = batch; work < batch + count; work++) {
        work->message.name = page_text(page, work->name);
        work->message.duration_ns = work->end_ns - work->message.start_ns;
        work->message.correlation = launches_extend(work->correlation);
        PAGE_ADD(page, WORK, work, &work->message);
    }
    page_close(page);
}

/* CUPTI is never called while the recording is locked, which could deadlock. */
static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t valid_bytes)
{
    (void)size;
    size_t dropped = 0, count = 0;
    if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
        recording_count_loss(LOSS_BY_CUPTI, dropped);
    struct work batch[BATCH];
    CUpti_Activity *record = NULL;
    while (valid_bytes &&
           cupti.ActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
        count += read_work(record, &batch[count]) && is_worth_keeping(&batch[count]);
        if (count == BATCH) {
            add_batch(batch, count);
            count = 0;
        }
    }
    add_batch(batch, count);
    take_back(buffer);
}

CUptiResult activity_enable(void)
{
    CUptiResult result = cupti.ActivityRegisterCallbacks(lend_buffer, read_buffer);
    for (size_t i = 0; i < KIND_COUNT && result == CUPTI_SUCCESS; i++)
        result = cupti.ActivityEnable(kinds[i]);
    if (result != CUPTI_SUCCESS)
        activity_disable();
    return result;
}

void activity_disable(void)
{
    for (size_t i = 0; i < KIND_COUNT; i++)
        cupti.ActivityDisable(kinds[i]);
}
