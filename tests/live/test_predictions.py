"""Following a finding's advice saves what `explain` predicted."""

import json
import socket
import sys

import pytest

from live_harness import JOBS, SIMULATOR, cuda_prefix, explain, run, tag, warnings

KINDS = "data", "host", "sync", "copy", "allocator", "recompute", "launch-bound"


def measure(*loops):
    if cuda_prefix() != (SIMULATOR,):
        pytest.skip("the loops are sized for the simulator")
    done = run(SIMULATOR, sys.executable, JOBS / "fixes.py", *loops, SIMULATED_GPU_SLOWDOWN=50)
    return {result["kind"]: result for result in map(json.loads, done.stdout.splitlines())}


@pytest.fixture(scope="module")
def results():
    return measure()


def predicted_us(result):
    kind = result["kind"]
    return sum(
        row["gain_us"]
        for row in result["findings"]
        if (row["kind"], tag(row["source"])) == (kind, kind)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_fix_saves_what_was_predicted(results, kind):
    result = results[kind]
    if result["saved_us"] != pytest.approx(predicted_us(result), rel=0.2):
        result = measure(kind.replace("-", "_"))[kind]  # A busy machine can spoil one timing.
    assert result["saved_us"] == pytest.approx(predicted_us(result), rel=0.2), result["findings"]


@pytest.mark.parametrize(
    ("script", "late_us", "collective"),
    [("late_rank.py", 80_000, "gloo:all_reduce"), ("late_sender.py", 60_000, "gloo:wait")],
)
def test_on_gloo_the_late_rank_is_named(tmp_path, script, late_us, collective):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"
    job = *torchrun, "--master-addr=127.0.0.1", f"--master-port={port}", JOBS / script
    command = "kblame", "run", "--profile", "--quiet", "-o", tmp_path, "--", *job
    assert warnings(run(*command, GLOO_SOCKET_IFNAME="lo")) == []
    first = explain(tmp_path)[0]
    assert (first["kind"], tag(first["source"])) == ("straggler", "late")
    assert "ank 1" in first["evidence"]
    assert first["gain_us"] == pytest.approx(late_us, rel=0.25)
    rows = json.loads(run("kblame", "collectives", tmp_path, "--format=json").stdout)
    assert (rows[0]["collective"], rows[0]["last_rank"]) == (collective, 1)
