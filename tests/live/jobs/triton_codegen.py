"""Generates CUDA wrappers with no GPU: the tensors are fake, and the code is saved, not run.

usage: triton_codegen.py FOLDER

Scenario NAME leaves its wrapper in FOLDER/NAME.txt, its map in the folder FOLDER/NAME, and in
FOLDER/NAME.json a profile with its run marker.
"""

import contextlib
import functools
import sys
import traceback
import types
from pathlib import Path
from unittest import mock

import torch
import torch._inductor.graph
import triton
import triton.language as tl
from scenario import profile
from torch import nn
from torch._subclasses import FakeTensorMode

import kblame

H100 = types.SimpleNamespace(
    name="NVIDIA H100",
    gcnArchName="NVIDIA H100",
    major=9,
    minor=0,
    multi_processor_count=132,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
    max_threads_per_block=1024,
    warp_size=32,
    total_memory=80 << 30,
    L2_cache_size=50 << 20,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_multiprocessor=228 << 10,
)


def tensor(*shape):
    return torch.empty(shape, device="cuda:0")


@triton.jit
def double(source, target, SIZE: tl.constexpr):
    offsets = tl.arange(0, SIZE)
    tl.store(target + offsets, 2 * tl.load(source + offsets))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(64, 64, bias=False, device="meta")
        self.linear.weight = nn.Parameter(tensor(64, 64))

    def forward(self, x):
        x = self.linear(x)  # @linear
        return torch.erf(x)  # @erf


def layers():
    return nn.Sequential(Layer(), Layer()), [tensor(64, 64)], {}


def users_kernel():
    def compute(x):
        y = torch.empty_like(x)
        double[(1,)](x, y, 64)  # @double
        return y.sin()  # @after-double

    return compute, [tensor(64)], {}


def foreach():
    def compute(first, second):
        return torch._foreach_add(first, second)  # @foreach

    return compute, [[tensor(64), tensor(32)], [tensor(64), tensor(32)]], {}


def combo():
    def compute(a, b, c, d):
        a = a.sin()  # @combo-sin
        b = b.cos()  # @combo-cos
        c = c.sum(1)  # @combo-sum
        d = d.amax(1)  # @combo-amax
        return a, b, c, d

    inputs = [tensor(64), tensor(128), tensor(32, 16), tensor(48, 16)]
    return compute, inputs, {"combo_kernels": True, "benchmark_combo_kernel": False}


def template():
    options = {
        "max_autotune": True,
        "max_autotune_gemm_backends": "TRITON",
        "benchmark_epilogue_fusion": False,
        "test_configs.max_mm_configs": 1,
    }
    return nn.Sequential(Layer(), Layer()), [tensor(64, 64)], options


def workspace():
    def compute(x):
        return x.cumsum(0)  # @scan

    return compute, [tensor(1 << 20)], {}


def partitions():
    def compute(x):
        y = x.sin()  # @first-part
        y = y.cpu()  # @to-host
        y = y.to("cuda:0")  # @to-device
        return y.cos()  # @second-part

    return compute, [tensor(64)], {"graph_partition": True, "triton.cudagraphs": True}


def multi_kernel():
    def compute(x):
        return x.sum(1)  # @either

    return compute, [tensor(64, 1024)], {"triton.multi_kernel": 1}


class NotRun(Exception):
    pass


def inductor(graph, inputs, options):
    with torch._guards.TracingContext.get().fake_mode:  # Not the mode that made our inputs.
        inputs = [tensor(*given.shape) for given in inputs]
    return torch._inductor.compile(graph, inputs, options)


def generate(scenario, folder):
    wrapper = folder / f"{scenario.__name__}.txt"

    def call(inputs):
        raise NotRun

    def save_instead_of_compiling(graph):
        wrapper.write_text(graph.codegen()[0].value)
        graph.cache_key, graph.cache_path, graph.cache_linemap = "unused", str(wrapper), []
        return types.SimpleNamespace(call=call)

    kblame.enable(folder / scenario.__name__)
    torch.compiler.reset()
    lowering = torch._inductor.graph.GraphLowering
    with (
        mock.patch.object(lowering, "compile_to_module", save_instead_of_compiling),
        FakeTensorMode(allow_non_fake_inputs=True),
        mock.patch("torch._inductor.output_code.cudagraph_partition_post_compile"),
        torch.no_grad(),
    ):
        function, inputs, options = scenario()
        backend = functools.partial(inductor, options=options)
        compiled = torch.compile(function, backend=backend, fullgraph=True)

        def step():
            with contextlib.suppress(NotRun):
                compiled(*inputs)

        step()
        profile(step, folder / f"{scenario.__name__}.json")


def main(folder):
    torch._inductor.config.force_disable_caches = True
    torch._inductor.config.compile_threads = 1
    torch._inductor.config.shape_padding = False
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    driver = mock.Mock(**{"get_current_target.return_value": target})
    triton.runtime.driver.set_active(driver)
    for name, result in {
        "torch.cuda.get_device_properties": H100,
        "torch.cuda.current_device": 0,
        "torch.cuda._lazy_init": None,
        "torch._dynamo.device_interface.CudaInterface.Worker.get_device_properties": H100,
        "torch._dynamo.device_interface.CudaInterface.get_device_properties": H100,
        "torch._inductor.scheduler.has_triton": True,
        "torch.utils._triton.has_triton": True,
    }.items():
        mock.patch(name, return_value=result).start()
    scenarios = layers, users_kernel, foreach, combo, template, workspace, partitions, multi_kernel
    for scenario in scenarios:
        try:
            generate(scenario, folder)
        except Exception:
            (folder / f"{scenario.__name__}.error").write_text(traceback.format_exc())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
