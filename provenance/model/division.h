/* How a fused kernel's time was divided among its lines. Summaries and pages store that as the
 * words that users read. Only this file and the page's summary.js read the words back. */
#ifndef KBLAME_MODEL_DIVISION_H
#define KBLAME_MODEL_DIVISION_H

#include "model/attribution.h"

enum division_method {
    UNDIVIDED, // All of the kernel is one line's.
    DIVIDED_BY_RULE,
    DIVIDED_BY_ESTIMATE,
    DIVIDED_BY_SAMPLES,
    DIVIDED_BY_POOLED_SAMPLES, // Other lines compile to the same code, and share its samples.
    DIVISION_METHOD_COUNT,
};

text_id division_measured(struct symbols *symbols, double samples, bool on_gpu, bool is_pooled);
text_id division_estimated(struct symbols *symbols, bool has_instructions, bool lacks_samples);

enum division_method division_method(const struct symbols *symbols, struct blame blame,
                                     struct shares shares);
/* The number of samples that a division rests on; 0 unless it was measured. */
uint32_t division_samples(const struct symbols *symbols, text_id division);

#endif
