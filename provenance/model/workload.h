/* What a call has to do, whatever it takes: its arithmetic, and the bytes that it must move. */
#ifndef KBLAME_MODEL_WORKLOAD_H
#define KBLAME_MODEL_WORKLOAD_H

#include <stdbool.h>
#include <stdint.h>

/* Of a product's arithmetic. Summaries store these numbers. */
enum precision {
    PRECISION_NONE,
    PRECISION_FP64,
    PRECISION_FP32,
    PRECISION_TF32,
    PRECISION_16_BITS,
    PRECISION_8_BITS, // Floating point, or raw bytes.
    PRECISION_4_BITS,
    PRECISION_INT8,
    PRECISION_COUNT,
};

/* A visible reason for a call to take longer than it need. Summaries store these numbers. */
enum inefficiency {
    INEFFICIENCY_NONE,
    INEFFICIENCY_FP32,
    INEFFICIENCY_MISALIGNED,
    INEFFICIENCY_UNFUSED, // Eager and pointwise, on as many elements as the one before.
    INEFFICIENCY_COUNT,
};

/* All zeros is unknown. Interned: no field may leave padding. */
struct workload {
    int64_t flops, bytes;
    int64_t elements; // Of a pointwise operator.
    uint8_t precision, inefficiency;
    uint8_t device;     // Which of the profile's kinds of device ran it.
    bool is_estimated;  // It depends on tensors' values, such as a mask or the sequences' lengths.
    uint32_t is_matmul; // So PyTorch's setting for matmuls decides whether fp32 runs as TF32.
};

/* The most that a device can do in a second; 0 if unknown. */
struct limits {
    double flops[PRECISION_COUNT];
    double bytes;
    bool is_given; // The user gave one figure for all precisions.
};

#endif
