/* Maps, TORCH_TRACE logs with the code and graphs in them, and kernel lists. */
#include "pipeline.h"

static const char profile[] =
    "[{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"## Call CompiledFxGraph K "
    "##\",\"ts\":1,\"dur\":9},"
    "{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"aten::mm\",\"ts\":2,\"dur\":1},"
    "{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"triton_poi_fused_add_0\",\"ts\":4,\"dur\":1},"
    "{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"aten::mm\",\"ts\":20,\"dur\":1},"
    "{\"ph\":\"X\",\"cat\":\"cpu_op\",\"name\":\"triton_poi_fused_add_0\",\"ts\":22,\"dur\":1}]";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    run_pipeline(slice_of(profile), (struct slice){(const char *)data, size}, &tlparse_writer);
    return 0;
}
