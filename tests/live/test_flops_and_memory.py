"""FLOPs and memory on a CUDA device, against PyTorch's own counts."""

import re
import sys

import pytest

from live_harness import JOBS, PRODUCT, Job, cuda_prefix, report, run, tag, torch_release, warnings

MIB = 2**20


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("counted")
    return Job("counted.py", folder, device=cuda_prefix(), HF_HUB_OFFLINE=1)


@pytest.mark.parametrize(
    "name", ["products", "attention", "grouped-queries", "strided", "transposed"]
)
def test_an_operators_flops_are_pytorchs_count(counted, name):
    assert counted.flops(name) == counted.counted_flops(name)


@pytest.mark.parametrize("name", ["gpt2", "llama", "vit"])
def test_a_models_flops_are_pytorchs_count(counted, name):
    """PyTorch also counts the pairs that a causal mask leaves out."""
    assert counted.flops(name) == pytest.approx(counted.counted_flops(name), rel=0.02)


@pytest.fixture(scope="module")
def todays(tmp_path_factory):
    pytest.importorskip("transformers")
    if torch_release() < (2, 14):
        pytest.skip("this PyTorch lacks some of today's operators")
    folder = tmp_path_factory.mktemp("todays")
    return Job("todays_models.py", folder, device=cuda_prefix(), HF_HUB_OFFLINE=1)


def kernel_rates(job, name):
    return report(job.profile(name), "--map", job.maps, "--metric", "flops", by="kernel")


@pytest.mark.parametrize(
    "name", ["experts", "tensor_parallel", "dynamic", "dynamic_flex", "windowed_sequences", "flex"]
)
def test_todays_models_have_the_flops_that_their_sizes_give(todays, name):
    """A flex attention mask is only sampled."""
    tolerance = 0.002 if name == "flex" else 0
    assert todays.flops(name) == pytest.approx(todays.counted_flops(name), rel=tolerance)
    heavy = f"{PRODUCT}|flash|fmha|triton_tem"
    rows = [row for row in kernel_rates(todays, name) if re.search(heavy, row["kernel"])]
    assert rows and [row["counted_us"] for row in rows] == [row["time_us"] for row in rows]


def test_a_generated_kernels_bytes_follow_each_runs_sizes(todays):
    rows = kernel_rates(todays, "dynamic")
    (sine,) = (row for row in rows if re.match("triton_poi_fused_sin", row["kernel"]))
    assert int(sine["bytes"]) == 2 * 2 * 2 * (160 + 384 + 1000) * 1024


@pytest.mark.parametrize("name", ["own_formulas", "own_formulas_replayed"])
def test_the_jobs_own_formulas_count_its_operators_and_triton_kernels(todays, name):
    assert todays.flops(name) == todays.counted_flops(name)


def test_attention_packages_are_counted_in_a_cuda_graph(todays):
    name = "attention_packages_replayed"
    assert todays.flops(name) == todays.counted_flops(name)


def test_a_snapshot_has_the_allocators_peaks(todays):
    todays.profile("snapshot")
    path, flags = todays.folder / "snapshot.pickle", ("--metric", "memory")
    late = "begins after the first allocations"  # Earlier scenarios leave tensors behind.
    (whole,) = report(path, *flags, by="rank", may_warn=late)
    allocated, reserved = map(int, path.with_suffix(".peaks").read_text().split())
    assert int(whole["peak_bytes"]) == pytest.approx(allocated, rel=0.01)
    assert int(whole["reserved_bytes"]) == reserved
    held = {
        tag(row["line"]): int(row["peak_bytes"]) // MIB
        for row in report(path, *flags, by="line", may_warn=late)
    }
    assert (held["kept"], held["temporary"]) == (128, 256)


def test_a_cuda_graphs_pool_is_shown(todays):
    todays.profile("graph_pool")
    (whole,) = report(todays.folder / "graph_pool.kbsum", "--metric", "memory", by="rank")
    assert int(whole["reserved_bytes"]) > int(whole["graph_pool_bytes"]) >= 256 * MIB


def run_hungry(folder, *words, check=True):
    command = "kblame", "run", "-o", folder, "--profile", "--memory", "--"
    done = run(*cuda_prefix(), *command, sys.executable, JOBS / "hungry.py", *words, check=check)
    assert not check or warnings(done) == []
    return done


@pytest.mark.parametrize("way", ["eager", "compiled"])
def test_the_peak_is_the_allocators_and_on_its_lines(tmp_path, way):
    peak = int(run_hungry(tmp_path, way).stdout.split()[0])
    rows = {tag(row["line"]): row for row in report(tmp_path, "--metric", "memory", by="line")}
    held = {name: int(row["peak_bytes"]) for name, row in rows.items()}
    assert sum(held.values()) == peak
    on_lines = sum(held.get(name, 0) for name in ("hidden", "logits", "loss"))
    assert on_lines >= 0.9 * (peak - held["(before the profile)"])
    assert int(rows["hidden"]["activations"]) == 256 * MIB
    weights = 4 * (65 * 4096 + 4097 * 8192)
    assert int(rows["(before the profile)"]["weights"]) == weights
    assert int(rows["(before the profile)"]["optimizer"]) == pytest.approx(2 * weights, abs=100)


@pytest.mark.parametrize(("way", "line"), [("eager", "self.wide(hidden)"), ("compiled", "@hidden")])
def test_a_job_that_runs_out_gets_the_table(tmp_path, way, line):
    done = run_hungry(tmp_path, way, "starved", check=False)
    table = done.stdout.partition("ran out of memory")[2]
    assert done.returncode == 1 and "OutOfMemoryError" in done.stderr
    assert any("256.0" in row and line in row for row in table.splitlines())


def test_a_jobs_own_memory_history_is_left_alone(tmp_path):
    command = "kblame", "run", "-o", tmp_path, "--profile", "--memory", "--"
    done = run(*cuda_prefix(), *command, sys.executable, JOBS / "own_history.py", check=False)
    assert done.stdout.split()[0] == "50"
    assert "@held" in done.stdout.partition("ran out of memory")[2]
