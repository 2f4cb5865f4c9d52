"""FLOPs and bytes of today's operators, devices' limits, and figures that cannot be true."""

import gzip
import random
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from test_efficiency import H100, HALF, MIB, Shaped, rates, steps
from timelines import findings, table
from traces import FIXTURES, kblame, message

GIB = 2**30


def tensor(*dims, dtype=HALF, strides=None):
    packed = [1] * len(dims)
    for i in reversed(range(len(dims) - 1)):
        packed[i] = packed[i + 1] * dims[i + 1]
    return [*dims], dtype, "", strides or packed


@contextmanager
def operator(job, name, *operands):
    """An operand is a tensor(), None, or a scalar."""
    described = [
        each if type(each) is tuple else ([], "", "" if each is None else str(each), [])
        for each in operands
    ]
    names = "Input Dims", "Input type", "Concrete Inputs", "Input Strides"
    with job.span(name, args=dict(zip(names, zip(*described, strict=True), strict=True))):
        job.now += 1
        yield
        job.now += 1


def call(job, line, name, *operands, kernels=(("gemm", 1000),), **options):
    with job.line(f"net.py:{line}"), operator(job, name, *operands):
        for kernel, duration in kernels:
            job.issue(kernel, duration, **options)
    job.now += 1


def pairs(queries, keys, left, right, from_last):
    shift = keys - queries if from_last else 0
    return sum(
        (left < 0 or key >= query + shift - left) and (right < 0 or key <= query + shift + right)
        for query in range(queries)
        for key in range(keys)
    )


def test_attention_counts_the_pairs_that_its_mask_keeps():
    draw, job, wanted = random.Random(0), Shaped(), {}
    for line in range(1, 200):
        queries, keys, causal = draw.randint(1, 40), draw.randint(1, 40), draw.random() < 0.5
        left, right = (draw.choice([-1, draw.randrange(50)]) for _ in "lr")
        query, key = tensor(2, queries, 6, 8), tensor(2, keys, 3, 8)
        kind, products, from_last = line % 4, 2, True
        if kind == 0:
            arguments = query, key, key, 0.0, 0.1, causal, left, right
            call(job, line, "flash_attn::_flash_attn_forward", *arguments)
        elif kind == 1:
            arguments = query, query, key, key, *[None] * 5, 0.0, 0.1, causal, left, right
            call(job, line, "flash_attn::_flash_attn_backward", *arguments)
            products = 5
        elif kind == 2:
            arguments = None, None, queries, keys, 0.0, causal, False, 0.1, left, right
            call(job, line, "aten::_flash_attention_forward", query, key, key, *arguments)
        else:
            mask, left, right = draw.randint(1, 2) * causal, -1, -1
            arguments = query, key, key, *[None] * 5, 0.0, mask
            call(job, line, "aten::_efficient_attention_forward", *arguments)
            from_last = mask == 2
        kept = pairs(queries, keys, left, 0 if causal else right, from_last)
        wanted[f"net.py:{line}"] = 2 * 2 * 6 * 8 * products * kept or None
    assert {line: row["flops"] for line, row in rates(job).items()} == wanted


def test_packed_sequences_are_exact_only_if_their_lengths_are_known():
    job = Shaped()
    for line, tokens in (1, 400), (2, 250):
        packed, starts = tensor(tokens, 4, 64), tensor(5, dtype="int")
        arguments = packed, packed, packed, starts, starts, 100, 100, 0.0, 0.1, False, -1, -1
        call(job, line, "flash_attn::_flash_attn_varlen_forward", *arguments)
    even, uneven = rates(job).values()
    assert (even["flops"], even["count"]) == (4 * 4 * 64 * 4 * 100**2, "exact")
    assert (uneven["flops"], uneven["count"]) == (4 * 4 * 64 * (100**2 + 3 * 50**2), "estimated")


FP4, FP8, SCALES = "c10::Float4_e2m1fn_x2", "c10::Float8_e4m3fn", ([[64]], "TensorList", "", [[1]])
INT8 = "signed char"
OFFSETS = tensor(8, dtype="int")
PRODUCTS = [
    ("_grouped_mm", tensor(64, 32), tensor(8, 32, 16), OFFSETS),
    ("_grouped_mm", tensor(64, 32), tensor(32, 16), OFFSETS),
    ("_grouped_mm", tensor(8, 64, 32), tensor(32, 16), OFFSETS),
    ("_grouped_mm", tensor(8, 8, 32), tensor(8, 32, 16)),
    ("_scaled_grouped_mm_v2", tensor(64, 32, dtype=FP8), tensor(8, 32, 16, dtype=FP8), SCALES),
    ("_scaled_mm_v2", tensor(64, 16, dtype=FP4), tensor(16, 16, dtype=FP4), SCALES),
    ("_weight_int4pack_mm", tensor(64, 32), tensor(2, 1, 8, 4, dtype="int"), 32, tensor(1, 16, 2)),
    ("_weight_int8pack_mm", tensor(64, 32), tensor(16, 32, dtype="signed char"), tensor(16)),
    ("mv", tensor(1024, 32), tensor(32)),
]


def test_every_kind_of_product_counts_its_rows_inner_size_and_columns():
    job = Shaped()
    for line, (name, *operands) in enumerate(PRODUCTS, 1):
        call(job, line, f"aten::{name}", *operands)
    assert [row["flops"] for row in rates(job).values()] == [2 * 64 * 32 * 16] * len(PRODUCTS)


@pytest.mark.parametrize("between", ["PythonSubclass", "redistribute"])
def test_a_tensor_subclass_counts_what_the_rank_runs(between):
    job, whole = Shaped(), (tensor(512, 256), tensor(256, 1024))
    with job.line("net.py:1"), operator(job, "aten::mm", *whole), operator(job, between, *whole):
        job.issue("ncclDevKernel_AllGather", 300)
        job.now += 1
        with operator(job, "aten::mm", tensor(512, 256), tensor(256, 128)):
            job.issue("gemm", 100)
    row = rates(job)["net.py:1"]
    assert (row["flops"], row["counted_us"]) == (2 * 512 * 256 * 128, 100)


def test_bytes_follow_strides():
    job = Shaped()
    call(job, 1, "aten::add", tensor(64, 128), tensor(64, 128, strides=[0, 1]))
    call(job, 2, "aten::add", tensor(64, 128), tensor(64, 128, strides=[1, 1]))
    moved = [row["bytes"] // 2 - 2 * 64 * 128 for row in rates(job).values()]
    assert moved == [128, 64 + 128 - 1]


def advice(make, device=H100, *flags):
    rows = table("explain", steps(make, device).save(), *flags)
    return " ".join(row["advice"] for row in rows.values())


def test_alignment_is_that_of_the_leading_dimensions():
    def gradient(tokens, words):
        left = tensor(words, tokens, strides=[1, words])
        return lambda job: call(job, 1, "aten::mm", left, tensor(tokens, 768), kernels=[("g", 9e3)])

    assert "multiple of 16" in advice(gradient(4096, 50257))
    assert "multiple of 16" not in advice(gradient(4095, 50304))


def test_the_kernels_of_one_call_share_its_count_and_its_precision():
    kernels = ("nchwToNhwcKernel", 400), ("dgrad_tf32", 300), ("wgrad_tf32", 100)
    operands = [tensor(4096, 4096, dtype="float")] * 2

    def make(job):
        call(job, 1, "aten::mm", *operands, kernels=kernels)

    rows = rates(steps(make), "--by", "kernel")
    whole = 3 * 2 * 4096**3
    assert sum(row["flops"] for row in rows.values()) == whole
    assert [rows[name]["flops"] / whole for name, _ in kernels] == pytest.approx(
        [0, 0.75, 0.25], abs=1e-4
    )
    assert "set_float32_matmul_precision" not in advice(make)


def test_given_limits_also_find_fp32_and_unknown_ones_are_mentioned():
    def make(job):
        job.product("net.py:1", 4096, 4096, 4096, 3000, dtype="float")

    flags = "--peak-tflops", 300, "--peak-gbs", 2000
    assert "set_float32_matmul_precision" in advice(make, "NVIDIA X1", *flags)
    assert "bandwidth of NVIDIA X1 are unknown" in kblame("explain", "profile.json").stdout


def test_a_rate_above_the_limit_is_no_fact():
    def make(job):
        job.product("net.py:1", 4096, 4096, 4096, 1000, dtype="float")
        job.operate("net.py:2", "aten::add", [[4096, 4096]], 10)
        job.product("net.py:3", 4096, 4096, 4096, 200)

    job = steps(make)
    rows = rates(job)
    for line, cause in (1, "FLOP/s"), (2, "bandwidth"):
        row = rows[f"net.py:{line}"]
        assert (row["count"], row["of_limit"], row["exact_us"]) == ("impossible", None, 0)
        assert cause in row["count_reason"] and row["impossible_us"] == row["time_us"]
    assert (rows["net.py:3"]["count"], rows["net.py:3"]["exact_us"]) == ("exact", 600)
    assert findings("profile.json") == []
    shown = kblame("report", "profile.json", "--metric", "flops").stdout
    assert "MFU: 11.5% " in shown and "impossible counts are left out" in shown
    assert "16.5% exact" in shown


def described(name, major, minor, units, gib):
    sizes = {"numSms": units, "totalGlobalMem": int(gib * GIB)}
    return {"name": name, "computeMajor": major, "computeMinor": minor} | sizes


# Each with its TFLOP/s in 16 bits and its GB/s.
DEVICES = [
    (described("Tesla T4", 7, 5, 40, 14.6), 65, 320),
    (described("NVIDIA A10G", 8, 6, 80, 22), 70, 600),
    (described("NVIDIA A100-PG509-200", 8, 0, 108, 39.4), 312, 1555),
    (described("NVIDIA A100-SXM4-80GB MIG 3g.40gb", 8, 0, 42, 39.3), 312 * 42 / 108, 2039 / 2),
    (described("NVIDIA H800", 9, 0, 132, 79.1), 989.5, 3350),
    (described("NVIDIA H20", 9, 0, 78, 95), 148, 4000),
    (described("NVIDIA H20-3e", 9, 0, 78, 139.8), 148, 4800),
    (described("NVIDIA GH200 480GB", 9, 0, 132, 94.5), 989.5, 4000),
    (described("NVIDIA GH200 144G HBM3e", 9, 0, 132, 142.5), 989.5, 4900),
    (described("NVIDIA GB200", 10, 0, 152, 184), 2500, 8000),
    (described("NVIDIA B300 SXM6 AC", 10, 3, 148, 267), 2250, 7700),
    (described("NVIDIA GB300", 10, 3, 152, 277), 2500, 8000),
    (described("", 9, 4, 304, 192), 1307.4, 5300),
    (described("AMD Radeon Graphics", 9, 4, 304, 256), 1307.4, 6000),
    (described("AMD Instinct MI300X", 9, 4, 38, 24), 1307.4 / 8, 5300 / 8),
    (described("AMD Instinct MI350X", 9, 5, 256, 288), 2309.6, 8000),
    (described("AMD Instinct MI355X", 9, 5, 256, 288), 2516.6, 8000),
    (described("AMD Instinct MI250X/MI250", 9, 0, 110, 64), 191.5, 1638),
    (described("AMD Instinct MI250X/MI250", 9, 0, 104, 64), 181, 1638),
    (described("AMD Instinct MI300A", 9, 4, 228, 94), 980.6, 5300),
    (described("NVIDIA H100 NVL", 9, 0, 132, 93.1), 835.5, 3900),
    (described("NVIDIA H100 NVL", 9, 0, 132, 0), 835.5, 3900),
    (described("NVIDIA H100 PCIe", 9, 0, 114, 79.1), 756.5, 2000),
    (described("NVIDIA H100", 9, 0, 132, 93), None, None),
    (described("NVIDIA A100-SXM-64GB", 8, 0, 124, 63.4), None, None),
    (described("", 9, 5, 256, 288), None, None),
    (described("NVIDIA L40", 8, 9, 142, 45), None, None),
]


@pytest.mark.parametrize("first", range(0, len(DEVICES), 7))
def test_each_kernel_has_its_own_devices_limits_also_in_a_summary(first):
    job, machine = Shaped(), DEVICES[first : first + 7]
    job.header["deviceProperties"] = [{"id": i} | each[0] for i, each in enumerate(machine)]
    square, time_s = tensor(8192, 8192), 0.1
    for i in reversed(range(len(machine))):
        options = {"kernels": [("k", time_s * 1e6)], "device": i}
        call(job, 2 * i + 1, "aten::mm", square, square, **options)
        call(job, 2 * i + 2, "aten::neg", tensor(GIB), **options)
    rows = rates(job)
    for i, (_, tflops, gbs) in enumerate(machine):
        shares = tflops and [2 * 8192**3 / tflops / 1e12 / time_s, 4 * GIB / gbs / 1e9 / time_s]
        found = [rows[f"net.py:{2 * i + n}"]["of_limit"] for n in (1, 2)]
        assert found == (pytest.approx(shares, abs=2e-6) if shares else [None, None])
    kblame("summarize", "profile.json", "-o", "job.kbsum")
    assert table("report", "job.kbsum", "--metric", "flops") == rows


@pytest.mark.parametrize(
    ("device", "peaks"),
    [
        (("NVIDIA B300 SXM6 AC", 10, 3, 148, 267), {"float": 75, FP8: 4500, INT8: 150, FP4: 14000}),
        (("NVIDIA GB300", 10, 3, 152, 277), {FP8: 5000, INT8: 165}),
        (("NVIDIA GeForce RTX 4090", 8, 9, 128, 23.6), {FP8: 330.3, INT8: 660.6}),
        (("NVIDIA H100 80GB HBM3", 9, 0, 132, 79.1), {FP8: 1979, INT8: 1979}),
    ],
)
def test_each_type_has_its_own_peak_also_in_a_summary(device, peaks):
    job, side, time_s = Shaped(), 2**15, 1
    job.header["deviceProperties"] = [{"id": 0} | described(*device)]
    for line, dtype in enumerate(peaks, 1):
        square = tensor(side, side, dtype=dtype)
        call(job, line, "aten::mm", square, square, kernels=[("k", time_s * 1e6)])
    rows = rates(job)
    for line, peak in enumerate(peaks.values(), 1):
        row = rows[f"net.py:{line}"]
        assert row["flops"] / time_s / row["of_limit"] / 1e12 == pytest.approx(peak, rel=1e-3)
    kblame("summarize", "profile.json", "-o", "job.kbsum")
    assert table("report", "job.kbsum", "--metric", "flops") == rows


def test_a_recording_knows_the_device_that_it_describes():
    shutil.copytree(FIXTURES / "simulated/recorded", "job")
    (last,) = Path("job").glob("*.1.kbrec.gz")
    device = message((1, message((13, message((2, H100), (5, 132))))))
    last.write_bytes(gzip.compress(gzip.decompress(last.read_bytes()) + device))
    kblame("summarize", "job", "-o", "job.kbsum")
    assert H100.encode() in gzip.decompress(Path("job.kbsum").read_bytes())


@pytest.mark.parametrize("has_device", [True, False])
def test_a_marked_call_has_the_count_of_its_own_formula(has_device):
    job = Shaped()
    job.header.pop("deviceProperties")
    for marker in "", " flops=1000 bytes=64 type=bfloat16":
        with job.line("net.py:1"):
            with job.span(f"kblame::count{marker}"):
                job.now += 1
            if not marker:
                with job.span("job::mix"), operator(job, "aten::mm", tensor(8, 8), tensor(8, 8)):
                    if has_device:
                        job.issue("first", 5), job.issue("second", 5)
    rows = rates(job, "--by", "line")
    assert [(row["flops"], row["bytes"]) for row in rows.values()] == [(1000, 64)]


def test_reserved_memory_and_a_large_temporary_are_shown():
    job = Shaped()
    state = {"device": 0, "reserved": 900 * MIB, "pools": 200 * MIB, "fragments": 30 * MIB}
    job.header["kblameAllocator"] = [state]
    job.allocate("net.py:1", 1, 100)
    with job.step():
        job.run("net.py:2", 100)
        job.allocate("net.py:2", 2, 256)
        job.allocate("net.py:3", 3, 256)
        job.change(2, -256), job.change(3, -256)
    kblame("summarize", job.save(), "-o", "job.kbsum")
    for path in "profile.json", "job.kbsum":
        shown = kblame("report", path, "--metric", "memory").stdout
        assert "reserved 900.0 MiB" in shown and "Peak memory, 612.000 MiB" in shown
        assert "200.0 MiB in CUDA graph pools, and 30.0 MiB of fragmentation" in shown
        (row,) = table("report", path, "--metric", "memory", "--by", "rank").values()
        assert (row["reserved_bytes"], row["graph_pool_bytes"]) == (900 * MIB, 200 * MIB)
        finding = table("explain", path)["large-temporary"]
        assert finding["source"] == "net.py:2" and "that is 84%" in finding["evidence"]


def test_a_result_that_is_given_counts_once():
    job, half, wide = Shaped(), tensor(64, 128), tensor(64, 128, dtype="float")
    call(job, 1, "aten::add", half, half, 1, half)
    call(job, 2, "aten::mul", half, half, wide)
    call(job, 3, "aten::exp", half, half)
    call(job, 4, "aten::addcmul", half, half, half, 1)
    call(job, 5, "aten::_softmax", half, 1, False, half)
    found = {line: row["bytes"] // (64 * 128) for line, row in rates(job).items()}
    assert [found[f"net.py:{line}"] for line in range(1, 6)] == [6, 8, 4, 8, 4]


def test_the_optimizers_slow_kernels_are_named_once():
    def make(job):
        with job.annotation("Optimizer.step#AdamW.step"):
            for _ in range(120):
                kernels = [("vectorized_elementwise_kernel", 100)]
                call(job, 1, "aten::mul_", tensor(512, 512), tensor(512, 512), kernels=kernels)
        for _ in range(20):
            call(job, 2, "aten::other", tensor(8), kernels=[("other", 500)])

    assert [found[0] for found in findings(steps(make).save())] == ["optimizer"]
