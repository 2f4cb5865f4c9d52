"""`--metric wall` and `--metric sync`, on timelines whose answers follow from their making."""

import gzip
import json
import random
from collections import Counter
from pathlib import Path

import pytest

from timelines import Timeline, findings, table, wall
from traces import FIXTURES, Profile, kblame, rows

NCCL = "ncclDevKernel_AllReduce"


def stalled(steps=3, stall=5000, rank=None):
    job = Timeline(rank)
    for _ in range(steps):
        with job.step():
            with job.annotation("enumerate(DataLoader)#_Iter.__next__"):
                job.host("data.py:1", 2000)
            job.run("net.py:1", 1001)
            job.sync("net.py:2")
            job.host("log.py:1", stall)
    return job


def test_each_instant_goes_to_the_work_or_to_the_hosts_line():
    path = stalled().save()
    assert wall(path) == {"log.py:1": 15000, "data.py:1": 6000, "net.py:1": 3030}
    assert wall(path, column="idle_us")["net.py:1"] == 27
    assert wall(path, by="cause") == {"host": 15027, "data": 6000, "compute": 3003}
    assert wall(path, "--step", 2, column="per_step_us")["log.py:1"] == 5000
    assert "Step: 8.010 ms of wall time (mean of 3; median 8.010;" in kblame("report", path).stdout


def test_a_stall_behind_a_busy_device_costs_nothing():
    job = Timeline()
    with job.step():
        job.run("net.py:1", 9000)
        job.host("log.py:1", 5000)
        job.run("net.py:2", 100)
    assert wall(job.save()) == {"net.py:1": 9009, "net.py:2": 100}


@pytest.mark.parametrize("name", [NCCL, "rcclGenericKernel", "void vllm::cross_device_reduce_1s"])
def test_only_exposed_communication_counts(name):
    job = Timeline()
    job.run("net.py:1", 500, name, stream=9)
    job.run("net.py:2", 200)
    job.run("net.py:3", 600, "Memcpy HtoD", stream=3, category="gpu_memcpy")
    assert wall(job.save(), by="cause") == {"communication": 300, "compute": 200, "copy": 120}


@pytest.mark.parametrize(
    ("scope", "owner"),
    [
        ("autograd::engine::evaluate_function: torch::autograd::AccumulateGrad", "DDP"),
        ("FSDP::pre_forward (layers.0)", "FSDP"),
    ],
)
def test_the_collectives_of_wrappers_have_a_row_that_names_them(scope, owner):
    job = Timeline()
    with job.span(scope):
        job.run("net.py:1", 500, NCCL)
    path = job.save()
    assert [owner in name for name in wall(path)] == [True]
    assert list(table("report", path)) == ["net.py:1"]


def test_each_device_has_a_clock():
    job = Timeline()
    with job.step():
        job.run("net.py:1", 991, device=0)
        job.run("net.py:2", 100, device=1)
        job.sync("net.py:3")
    assert sum(wall(job.save()).values()) == 2 * 1000
    assert "Step: 1.000 ms of wall time, 45.5%" in kblame("report", "profile.json").stdout


def test_idle_time_goes_to_the_thread_that_launches_next():
    job = Timeline()
    with job.step(), job.line("train.py:1"):
        job.now += 3000  # Autograd's thread has nothing to do yet.
        job.tid = 200
        with job.span("autograd::engine::evaluate_function: Hook"):
            job.host("hook.py:1", 2000)
            job.run("hook.py:2", 1)
    assert wall(job.save()) == {"train.py:1": 3000, "hook.py:1": 2000, "hook.py:2": 10}


def test_waiting_in_the_standard_library_is_its_callers():
    job = Timeline()
    with job.step():
        with job.frame("train.py(5): fetch"), job.frame("queue.py(154): get"):
            with job.frame("/usr/lib/python3.12/threading.py(323): wait"):
                job.now += 4000
        job.run("net.py:1", 1)
    assert wall(job.save())["train.py:5"] == 4000


def test_on_a_cpu_it_is_the_main_threads_time():
    job = Timeline()
    with job.step():
        job.host("log.py:1", 3000)
        with job.line("net.py:1"), job.span("aten::mm"):
            job.now += 500
    job.add("cpu_op", "aten::copy_", 1100, 2000, tid=300)
    assert wall(job.save()) == {"log.py:1": 3000, "net.py:1": 500}


def test_compilation_goes_to_the_line_that_called():
    job = Timeline()
    with job.step():
        with job.line("train.py:1"), job.annotation("_compile.compile_inner (dynamo_timed)"):
            job.now += 9000
        job.run("net.py:1", 1)
    assert (wall(job.save(), by="cause")["compile"], wall("profile.json")["train.py:1"]) == (
        9000,
    ) * 2


def random_job(chance):
    job = Timeline()
    for _ in range(chance.randint(1, 4)):
        with job.step() if chance.random() < 0.9 or job.steps else job.annotation("warm-up"):
            for _ in range(chance.randint(1, 25)):
                place, roll = f"net.py:{chance.randint(1, 6)}", chance.random()
                if roll < 0.2:
                    job.host(place, chance.choice([3, 80, 1500]))
                elif roll < 0.3 and job.free_at:
                    job.sync(place)
                else:
                    name, category = chance.choice(
                        [("gemm", "kernel"), (NCCL, "kernel"), ("Memcpy", "gpu_memcpy")]
                    )
                    duration, stream = chance.choice([0, 2, 40, 900]), chance.randint(1, 3)
                    job.run(place, duration, name, stream=stream, category=category)
            job.run("net.py:1", 5, dispatch=2000)  # Or a last step might pass for a stub.
    chance.shuffle(job.events)
    return job


def causes_by_the_microsecond(job):
    launched = {e["args"].get("correlation"): e["ts"] for e in job.events if "Launch" in e["name"]}
    work = [e for e in job.events if e["pid"] == 0]
    steps = [e for e in job.events if e["name"].startswith("ProfilerStep")]

    def boundary(host):
        earlier = (e for e in work if launched[e["args"]["correlation"]] < host)
        return max([host, *(e["ts"] + e["dur"] for e in earlier)])

    start, end = min(e["ts"] for e in work), max(e["ts"] + e["dur"] for e in work)
    if steps:
        start = boundary(min(e["ts"] for e in steps))
        end = boundary(max(e["ts"] + e["dur"] for e in steps))
    causes = dict.fromkeys(range(start, end), "host")
    for name, cause in ("Memcpy", "copy"), (NCCL, "communication"), ("gemm", "compute"):
        for e in (e for e in work if e["name"] == name):
            causes |= dict.fromkeys(range(max(e["ts"], start), min(e["ts"] + e["dur"], end)), cause)
    return Counter(causes.values())


@pytest.mark.parametrize("seed", range(60))
def test_wall_time_adds_up_to_the_window(seed):
    job = random_job(random.Random(seed))
    path, truth = job.save(), causes_by_the_microsecond(job)
    assert wall(path, by="cause") == truth
    kblame("summarize", path, "-o", "all.kbsum")
    for by in "line", "module", "kernel", "operator", "annotation", "phase", "step":
        assert sum(wall(path, by=by).values()) == truth.total()
        assert sum(wall(path, by=by, column="idle_us").values()) == truth["host"]
    assert wall("all.kbsum") == wall(path)


def test_each_line_that_waits_has_its_count_and_time():
    job = Timeline()
    for step in range(4):
        with job.step():
            job.run("net.py:1", 301)
            with job.line("net.py:2"), job.span("aten::copy_"):  # As .cpu() does it.
                pageable = "Memcpy DtoH (Device -> Pageable)"
                job.issue(pageable, 0, category="gpu_memcpy", call="cudaMemcpyAsync")
                job.events[-2]["dur"] = 300
                job.now += 300
                job.wait()
            with job.line("net.py:3"):
                pinned = "Memcpy HtoD (Pinned -> Device)"
                job.issue(pinned, 5, category="gpu_memcpy", call="cudaMemcpyAsync")
                job.now += 9
            if step == 0:
                job.run("net.py:4", 81)
                job.sync("net.py:5")
    job.wait("cudaDeviceSynchronize")  # The profiler's own.
    found = table("report", job.save(), "--metric", "sync")
    assert {k: (r["calls"], r["sync_us"], r["per_step_us"]) for k, r in found.items()} == {
        "net.py:2": (4, 1204, 301),
        "net.py:5": (1, 80, 20),
    }


def test_the_recorders_cost_is_nobodys_line():
    job = Timeline()
    job.header["kblameTiming"] = {"unrecordedStepNs": 3_400_000}
    for _ in range(3):
        with job.step():
            job.host("log.py:1", 3000)
            for number in range(40):
                job.run(f"net.py:{number + 1}", 1, dispatch=50)
    found = wall(job.save(), column="per_step_us")
    assert found["(recording)"] == pytest.approx(1600, abs=1)
    assert found["log.py:1"] > 2950
    shown = kblame("explain", "profile.json").stdout
    assert "Step: 3.400 ms" in shown and "leaves out 1.600 ms a step" in shown


def test_python_too_hot_to_mark_is_not_blamed_for_being_traced():
    job = Timeline()
    job.header["kblameTiming"] = {"unrecordedStepNs": 30_000_000}
    for _ in range(3):
        with job.step():
            job.host("sleep.py:1", 20_000)
            with job.line("loop.py:1"), job.span("kblame::line"):
                job.now += 100_000
            job.run("net.py:1", 1)
    found = wall(job.save(), column="per_step_us")
    assert found["sleep.py:1"] == pytest.approx(20_000, abs=300)
    assert found["loop.py:1"] == pytest.approx(10_000, abs=300)


def save_timed_steps(kernels=("gemm", "gemm")):
    """Traced steps in which the host is slow, and the timed ones that follow."""
    traced, timed = Timeline(), Timeline()
    boundaries, samples = [timed.now * 1000], []
    for _ in range(2):
        with traced.step():
            traced.run("net.py:1", 100, dispatch=900)
            traced.run("net.py:2", 100, dispatch=900)
            traced.sync("net.py:3")
        for name in kernels:
            timed.now += 10
            timed.issue(name, 100)
        timed.wait()
        for turn in range(10):
            samples += [(timed.now + 500) * 1000, turn >= 7]
            timed.now += 1000
        boundaries.append(timed.now * 1000)
    places = ["kblame::place at=data.py:1:get cause=data", "kblame::place at=log.py:1:log"]
    samples = list(map(int, samples))
    timed.header["kblameTiming"] = {"boundaries": boundaries, "places": places, "samples": samples}
    timed.save("job.kbtime")
    return traced.save("job.pt.trace.json")


@pytest.mark.parametrize("kernels", [("gemm", "gemm"), ("gemm", "other_gemm")])
def test_times_come_from_the_timed_steps_and_lines_from_the_traced(kernels):
    path = save_timed_steps(kernels)
    expected = {"data.py:1": 7000, "log.py:1": 3000, "net.py:1": 110, "net.py:2": 100}
    assert wall(path, column="per_step_us") == expected
    assert wall(path, by="cause")["data"] == 14000
    assert sum(wall(path, column="exact_us").values()) == 0
    assert table("report", path, "--metric", "sync")["net.py:3"]["per_step_us"] == 190


def test_a_stall_between_two_samples_has_the_line_that_it_had_when_traced():
    traced, timed = Timeline(), Timeline()
    with traced.step():
        traced.host("log.py:1", 2000)
        traced.run("net.py:1", 1, dispatch=700)
    timed.now += 2100
    timed.issue("gemm", 1)
    timed.header["kblameTiming"] = {"boundaries": [1_000_000, 3_101_000]}
    timed.save("job.kbtime")
    assert wall(traced.save("job.pt.trace.json")) == {"log.py:1": 2000, "net.py:1": 101}


def save_sampled_stall(marker):
    """A stall of 4 ms that has one sample, where the traced step stalled on log.py:1."""
    traced, timed = Timeline(), Timeline()
    with traced.step():
        traced.host("log.py:1", 4000)
        traced.run("net.py:1", 1000)
        traced.sync("net.py:2")
    timed.now += 4000
    timed.issue("gemm", 1000)
    timed.wait()
    timed.header["kblameTiming"] = {
        "boundaries": [1_000_000, timed.now * 1000 + 1],
        "places": [f"kblame::place {marker}"],
        "samples": [3_000_000, 0],
    }
    timed.save("job.kbtime")
    return traced.save("job.pt.trace.json")


@pytest.mark.parametrize(
    ("marker", "cause", "row"),
    [
        ("at=other.py:1:work cause=gil", "gil", "other.py:1"),
        ("cause=gil", "gil", "(waiting for the GIL)"),
        ("cause=gc", "gc", "(garbage collection)"),
        ("cause=cpu", "cpu", "(waiting for a CPU)"),
    ],
)
def test_a_sampled_interruption_counts_for_more_than_the_traced_stall(marker, cause, row):
    path = save_sampled_stall(marker)
    kblame("summarize", path, "-o", "all.kbsum")
    for source in path, "all.kbsum":
        assert wall(source, by="cause")[cause] == wall(source, column="idle_us")[row] == 4000
    assert ("sync", "net.py:2", 1000) in findings(path, "--all")
    outputs = ["--output=out." + ending for ending in ("folded", "pb.gz", "html")]
    kblame("merge", path, "--metric", "wall", *outputs)
    assert row in Path("out.folded").read_text()
    assert cause.encode() in gzip.decompress(Path("out.pb.gz").read_bytes())
    page = Path("out.html").read_text()
    assert row.removesuffix(":1") in page and f"--{cause}:" in page


def test_other_samples_count_for_less_than_the_traced_stall():
    assert wall(save_sampled_stall("at=other.py:1:work"))["log.py:1"] == 4000


def save_uneven_steps(traced_steps, timed_steps):
    """A step is a list of (line, kernel), where the kernel None stands for a wait."""
    traced, timed = Timeline(), Timeline()
    for step in traced_steps:
        with traced.step():
            for line, name in step:
                traced.run(line, 100, name) if name else traced.sync(line)
    boundaries = [timed.now * 1000]
    for step in timed_steps:
        for _, name in step:
            timed.now += 1
            timed.issue(name, 100) if name else timed.wait()
        timed.now += 1
        boundaries.append(timed.now * 1000)
    timed.header["kblameTiming"] = {"boundaries": boundaries}
    timed.save("job.kbtime")
    return traced.save("job.pt.trace.json")


PLAIN = [("a.py:1", "count"), ("a.py:2", None), ("a.py:3", "gemm"), ("a.py:4", None)]
LOGGING = [("log.py:1", "mean"), ("log.py:2", None)]


@pytest.mark.parametrize(
    ("traced", "timed", "waits"),
    [
        ([PLAIN], [PLAIN, LOGGING + PLAIN], {"a.py:2": 2, "a.py:4": 2, "(unattributed)": 1}),
        ([PLAIN[:2]], [LOGGING + PLAIN[:2]], {"a.py:2": 1, "(unattributed)": 1}),
        ([LOGGING + PLAIN], [PLAIN], {"a.py:2": 1, "a.py:4": 1}),
        ([LOGGING + PLAIN, PLAIN], [LOGGING + PLAIN], {"log.py:2": 1, "a.py:2": 1, "a.py:4": 1}),
        ([PLAIN[:2]], [[*PLAIN[:2], LOGGING[1]]], {"(unattributed)": 2}),
    ],
    ids=["extra", "extra with the only name", "missing", "traced too", "side by side"],
)
def test_a_step_that_logs_costs_only_its_extra_waits_their_lines(traced, timed, waits):
    found = table("report", save_uneven_steps(traced, timed), "--metric", "sync")
    assert {line: row["calls"] for line, row in found.items()} == waits


def test_another_branch_does_not_get_the_traced_branchs_line():
    relu, tanh = ("a.py:5", "elementwise_kernel<relu>"), ("a.py:7", "elementwise_kernel<tanh>")
    assert "a.py:5" not in wall(save_uneven_steps([[relu, *PLAIN]], [[tanh, *PLAIN]]))


def test_a_generated_kernel_keeps_its_line_however_often_it_runs():
    fused = [("a.py:5", "triton_poi_fused_add_0")]
    assert wall(save_uneven_steps([fused + PLAIN], [fused * 3 + PLAIN]))["a.py:5"] >= 300


def test_top_gives_the_slowest_steps_and_ranks_first():
    job = Timeline()
    job.run("net.py:1", 9000)
    job.sync("net.py:2")
    for duration in 200, 400, 100, 300:
        with job.step():
            job.run("net.py:1", duration)
            job.sync("net.py:2")
    for metric in "time", "wall", "sync":
        by_step = "report", job.save(), "--metric", metric, "--by", "step"
        assert list(table(*by_step, "--top", 3)) == ["2", "4", "1"]
        assert list(table(*by_step))[:4] == ["1", "2", "3", "4"]
    ranks = [stalled(stall=s, rank=r).save(f"{r}.json") for r, s in enumerate([2000, 1000, 3000])]
    assert list(wall(*ranks, "--top", 2, by="rank")) == ["2", "0"]


def test_timed_steps_that_fit_no_traced_one_get_no_guess():
    assert "net.py:1" not in wall(save_timed_steps(["gemm"] * 3))


def test_damaged_timed_steps_are_done_without():
    path = save_timed_steps()
    Path("job.kbtime").write_text("{")
    assert "taken from the traced steps" in kblame("report", path, "--metric", "wall").stderr
    assert wall(path, column="per_step_us")["net.py:1"] > 900


def served(*names):
    job = Timeline()
    for name in names:
        with job.annotation(name):
            job.run("net.py:1", 991 if "EXTEND" in name or "context_2" in name else 91)
            job.sync("net.py:2")
    return job.save()


@pytest.mark.parametrize(
    ("prefill", "decode"),
    [
        ("step[EXTEND bs=2 toks=9]", "step[DECODE bs=8]"),
        ("execute_context_2(64)_generation_1(1)", "execute_context_0(0)_generation_8(8)"),
    ],
)
def test_a_servers_ranges_are_steps_with_prefill_and_decode_apart(prefill, decode):
    path = served(prefill, decode, decode)
    shown = kblame("report", path).stdout
    assert "Prefill step: 1.000 ms" in shown and "Decode step: 0.100 ms" in shown
    assert wall(path, "--stage", "decode", column="per_step_us") == {"net.py:1": 100}
    assert [row["step"] for row in rows(path, "--stage", "prefill")] == ["1"]


def test_without_lines_the_default_table_has_operators_and_annotations():
    profile = Profile()
    with profile.annotation("encode"):
        profile.call("aten::mm", "gemm", duration=30)
    profile.call("aten::relu", "pointwise")
    path = profile.save()
    shown = kblame("report", path).stdout
    assert "aten::mm" in shown and "encode" in shown and "(unattributed)" not in shown
    assert list(table("report", path)) == ["(unattributed)"]
    assert list(table("report", path, "--by", "annotation")) == ["encode", "(no annotation)"]


def test_a_range_around_backward_holds_the_work_of_autograds_thread():
    job = Timeline()
    with job.annotation("gradients"):
        job.tid = 200
        with job.span("autograd::engine::evaluate_function: MmBackward0"):
            job.run("net.py:1", 30)
        job.tid = 300
        job.run("prefetch.py:1", 10)
    assert [row["annotation"] for row in rows(job.save())] == ["gradients", ""]


def test_the_gate_follows_wall_time():
    old, new = stalled(stall=1000).save("old.json"), stalled().save("new.json")
    shown = kblame("diff", old, new, "--fail-above", 5).stdout
    assert shown.startswith("Wall time per step: 4.010 ms -> 8.010 ms, +99.8%")
    assert "`--metric wall` has the rest" in shown
    assert "has the rest" not in kblame("diff", old, new, "--metric", "wall").stdout
    assert "has the rest" not in kblame("diff", old, old).stdout
    kblame("diff", old, new, "--metric", "wall", "--fail-above", 50, status=1)
    kblame("diff", new, old, "--metric", "wall", "--fail-above", 0)
    changes = table("diff", old, new, "--metric", "wall", "--by", "line")
    assert changes["log.py:1"]["change_us"] == 4000


def test_among_many_unchanged_rows_chance_seldom_marks_one():
    chance, alarms = random.Random(1), 0
    for _ in range(20):
        for name in "old.json", "new.json":
            job = Timeline()
            for _ in range(5):
                with job.step():
                    for line in range(60):
                        job.run(f"net.py:{line + 1}", round(chance.gauss(100, 5), 3))
            job.save(name)
        changes = table("diff", "old.json", "new.json", "--by", "line").values()
        alarms += any(row["verdict"] in ("slower", "faster") for row in changes)
    assert alarms <= 3  # Row by row at 95%, it would be 19.


def test_the_other_outputs_take_the_metric():
    path = stalled().save()
    assert "(idle: host stall)" in kblame("annotate", path, "--metric", "wall").stdout
    outputs = ["--output=out." + ending for ending in ("folded", "pb.gz", "html")]
    kblame("merge", path, "--metric", "wall", *outputs)
    lines = Path("out.folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == 3 * 8_010_000
    assert b"cause" in gzip.decompress(Path("out.pb.gz").read_bytes())
    assert '"metric":"wall"' in Path("out.html").read_text()
    kblame("merge", path, "--metric", "wall", "-o", "out.pftrace", status=2)
    kblame("report", path, "--by", "cause", status=2)


def test_a_summary_from_before_wall_time_says_so():
    done = kblame("report", FIXTURES / "summary-v1.kbsum", "--metric", "wall", status=1)
    assert "has no wall time" in done.stderr


def test_default_data_has_no_new_columns():
    row = json.loads(kblame("report", stalled().save(), "--format", "json").stdout)[0]
    assert "idle_us" not in row and row["time_us"] == 3003
