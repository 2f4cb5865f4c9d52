"""What other profilers write unless told otherwise: rocpd, command buffers and the job's ranges."""

import random
import sqlite3
from collections import Counter

import pytest

from other_files import Export, hlo, instruction, plane, rocpd, rocprof_json
from test_xla import on_gpu, ran
from timelines import table
from traces import columns, kblame, message, rows, varint

RUN = (
    [("gemm<float>", 1200, 5200, 1), ("norm", 5300, 5800, 2)],
    [("hipLaunchKernel", 1100, 1150, 1), ("hipLaunchKernel", 3000, 3050, 2)],
    [('layer "one"', 1000, 2000, 7)],
)


def test_rocpd_gives_what_the_json_of_the_same_run_gives():
    assert rows(rocpd(*RUN)) == rows(rocprof_json(*RUN))
    assert columns(rows("9_results.db"), "annotation") == ['layer "one"', ""]
    assert len(rows(".")) == 2


def test_the_processes_of_a_merged_rocpd_keep_their_own_ids():
    rocpd(*RUN)
    path = rocpd([("other", 9000, 9100, 1)], [], [], pid=10, ending="_b")
    assert columns(rows(path), "kernel", "annotation")[-1] == ("other", "")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("region", "start", "start_id"), ("kernel_dispatch", "agent_id", "track_id")],
)
def test_a_newer_rocpd_says_what_to_record(name, old, new):
    database = sqlite3.connect(rocpd(*RUN))
    database.execute(f"ALTER TABLE rocpd_{name}_0197_c0de RENAME {old} TO {new}")
    database.close()
    said = kblame("report", "9_results.db", status=1).stderr
    assert f"no column {old}" in said and "--output-format json" in said


@pytest.mark.parametrize("page_bytes", [512, 4096, 65536])
def test_pages_are_read_as_sqlite_reads_them(page_bytes):
    """Values of every width, names that span pages, and rows that have been deleted."""
    draw, export = random.Random(page_bytes), Export()
    export.database.executescript(f"PRAGMA page_size = {page_bytes}; VACUUM")
    for number in range(3000):
        start = draw.randrange(1 << draw.randrange(1, 50)) * draw.choice([1, 1, -1])
        name = "k" * draw.choice([1, 60, 470, 490, 4070, 70_000][: 6 if number < 50 else 3])
        export.kernel(name, draw.choice([start, float(start)]), start + number + 1, None)
    export.database.execute("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid % 7 = 0")
    query = "SELECT value, end - start FROM CUPTI_ACTIVITY_KIND_KERNEL, StringIds"
    wanted = Counter()
    for name, duration in export.database.execute(f"{query} WHERE id = demangledName"):
        wanted[name] += duration
    found = table("report", export.save(), "--by", "kernel")
    assert {name: round(row["time_us"] * 1000) for name, row in found.items()} == wanted


def test_a_start_end_range_covers_every_thread_of_its_process():
    draw, export = random.Random(0), Export()
    ranges = [(start, start + draw.randrange(5, 900)) for start in range(1, 5000, 250)]
    for number, (start, end) in enumerate(ranges):
        export.range(f"request {number}", start * 10, end * 10, tid=100 + number, kind=60)
    export.range("elsewhere", 0, 10**6, pid=8, kind=60)
    export.range("pushed", 0, 10**6, tid=99)
    wanted = []
    for number, time in enumerate(range(0, 6500, 37), 1):
        export.launch("k", time * 10 + 5, 1, number)
        open_ones = [n for n, (start, end) in enumerate(ranges) if start <= time < end]
        wanted.append(f"request {open_ones[-1]}" if open_ones else "")
    assert columns(rows(export.save()), "annotation") == wanted


def looped(*names):
    export = Export()
    for number, name in enumerate(names, 1):
        export.range(name, number * 10_000, number * 10_000 + 5000)
        export.range("aten::mm, op_id = 1", number * 10_000 + 5, number * 10_000 + 50)
        export.launch("gemm", number * 10_000 + 10, 3000, number)
    return export.save()


@pytest.mark.parametrize(
    ("names", "flags", "steps"),
    [
        (["training_step_40", "training_step_41", "training_step_50"], [], ["40", "41", "50"]),
        (["Iteration 7/9 fwd", "Iteration 7/9 bwd", "Iteration 8/9 fwd"], [], ["7", "8"]),
        (["layer_0", "layer_1", "layer_2"], [], ["(no step)"]),
        (["step_0", "step_1", "step_0"], [], ["(no step)"]),
        (["micro_batch_0", "micro_batch_1"], [], ["(no step)"]),
        (["forward", "backward", "forward"], ["--step-range", "forward"], ["1", "2"]),
        (["tick 4", "tick 5"], ["--step-range", "tick *"], ["4", "5"]),
    ],
)
def test_steps_come_from_numbered_or_named_ranges(names, flags, steps):
    assert columns(rows(looped(*names), *flags, by="step"), "step") == steps


def test_a_step_range_that_is_not_there_is_an_error():
    said = kblame("report", looped("forward"), "--step-range", "train", status=1).stderr
    assert "no range that --step-range 'train' matches" in said


def test_a_table_of_kernels_is_the_same_without_its_operators():
    path = looped("step 1", "step 2", "step 3")
    spared = kblame("report", path, "--by", "kernel")
    whole = kblame("report", path, "--by", "kernel", "--step-range", "step *")
    assert "Step: " in spared.stdout
    assert (spared.stdout, spared.stderr) == (whole.stdout, whole.stderr)


def test_kernels_in_a_command_buffer_are_known_by_name():
    buffered = {"hlo_op": "command_buffer.1"}
    path = on_gpu(ran("add_2", 0, 5000, **buffered), ran("nvjet", 6000, 1000, **buffered))
    assert columns(rows(path), "source", "match") == [("net.py:9", "inferred"), ("", "none")]
    assert "xla_gpu_enable_command_buffer" in kblame("report", path).stderr


def test_a_gpus_matmuls_are_counted_from_the_hlo(tmp_path):
    def shaped(name, opcode, number, dims, *fields):
        shape = message((2, 16), (3, b"".join(map(varint, dims))))
        return instruction(name, opcode, "jit(f)/dot", 3) + message(
            (3, shape), (35, number), *fields
        )

    operands, config = (36, bytes([1, 2])), '{"lhs_contracting_dimensions":["1"]}'
    program = hlo(
        [
            shaped("a", "parameter", 1, [512, 256]),
            shaped("b", "parameter", 2, [256, 128]),
            shaped("dot.1", "dot", 3, [512, 128], operands, (30, message((1, b"\1")))),
            shaped(
                "gemm", "custom-call", 4, [512, 128], operands, (28, "__cublas$gemm"), (43, config)
            ),
        ]
    )
    events = [ran("dot.1", 0, 9000), ran("gemm", 10_000, 9000)]
    metadata = plane("/host:metadata", kinds=[("jit_f(14)", {"Hlo Proto": program})])
    path = tmp_path / "host.xplane.pb"
    path.write_bytes(plane("/device:GPU:0", [("Stream #1", events)]) + metadata)
    counted = table("report", path, "--metric", "flops", "--by", "kernel")
    assert [row["flops"] for row in counted.values()] == [2 * 512 * 256 * 128] * 2


def test_a_jax_job_gets_no_advice_for_pytorch():
    path = on_gpu(*(ran("add.2", start, 2000) for start in range(0, 400_000, 8000)))
    advice = " ".join(row["advice"] for row in table("explain", path).values())
    assert "jax.jit" in advice and "torch" not in advice
