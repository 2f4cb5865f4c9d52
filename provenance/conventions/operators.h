/* What the name of a call, an operator or a kernel says about it. */
#ifndef KBLAME_CONVENTIONS_OPERATORS_H
#define KBLAME_CONVENTIONS_OPERATORS_H

#include "model/profile.h"
#include "model/symbols.h"
#include "model/wall.h"

/* One spelling for the many names of a call: generated code's `extern_kernels.mm` and
 * `aoti_torch_cuda_mm_out`, and the profile's `aten::mm`, all give "mm". */
text_id call_token(struct symbols *symbols, struct slice name);

/* Whether the name is one that Inductor gives to the kernels it generates. */
bool is_generated_name(struct slice name);

/* Whether it is one of PyTorch's elementwise kernels, whose names spell their operators. */
bool is_elementwise_kernel(struct slice name);

enum family {
    FAMILY_OTHER,
    FAMILY_PRODUCT,
    FAMILY_CONVOLUTION,
    FAMILY_ATTENTION,
    FAMILY_COLLECTIVE,
    FAMILY_IDLE,     // An operator that launches nothing.
    FAMILY_PROLOGUE, // A device event that prepares for a library's main kernel,
    FAMILY_EPILOGUE, // or completes its work.
};

/* Of an operator, in any spelling. */
enum family operator_family(struct slice name);
/* Of a library's kernel, by its name on the device. */
enum family kernel_family(struct slice name);

/* Of a kernel if `on_device`, and otherwise of an operator. */
bool is_collective(struct slice name, bool on_device);
/* NCCL's kernel for a pipeline's messages, and for all_to_all. */
bool is_send_receive(struct slice kernel);
/* Whether an operator of this name shows that the job computes on a GPU, or on the CPU. */
bool is_gpu_only_operator(struct slice name);
bool is_cpu_only_operator(struct slice name);
/* `known` remembers the answers. */
enum activity launch_activity(const struct symbols *symbols, const struct event *event,
                              struct table *known);

/* Whether a product of fp32 tensors ran in TF32, by the name or the code of its kernel. */
bool uses_tf32(struct slice name, struct slice code);

/* How much of a fused kernel's work one node is taken to do (docs/attribution.md). */
uint32_t operator_weight(struct slice name);

/* operator_weight() of one of XLA's opcodes. */
uint32_t instruction_weight(struct slice opcode);

#endif
