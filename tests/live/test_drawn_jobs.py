"""A job drawn from its parts ends under kblame as it does alone. scripts/draw-jobs runs more."""

import json
import signal
import subprocess

import pytest

from drawn_runs import Runner
from drawn_specs import PROFILERS, describe, draw
from live_harness import run

# The seeds' jobs are cheap, since Inductor builds no kernel for them. If a change to the drawing
# takes a part from its seed, `scripts/draw-jobs 0 10000 --list` shows others.
SEEDS = {
    758: ("cuda", "compiled=function", "reduce-overhead", "range=step", "loader", "run --profile"),
    46: ("cpu", "compiled=caller", "checkpoint=", "range=across", "fork=_exit", "; profile("),
    5000: ("captured", "profile@between", "loader", "; profile(steps=2)"),
    8604: ("threads=loop", "range=across", "nvtx@forward", "exception=error", "run --profile"),
    610: ("captured", "legacy@between", "loader", "run --cupti"),
    1027: ("nvtx@before", "loader", "; profile(steps=5)"),
    1138: ("threads=step", "loader", "; profile(steps=1)"),
}

# Writes to an object of argv[1] bytes, which it has deleted if there is an argv[2].
WRITER = """
#include <cstdlib>
int main(int argc, char **argv) {
    volatile char *object = new char[atoi(argv[1])];
    if (argc > 2)
        delete[] object;
    object[0] = object[atoi(argv[1]) - 1] = 1;
    for (int i = 0; i < 40000; i++)
        delete[] new char[atoi(argv[1])];
}
"""


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with Runner(tmp_path_factory.mktemp("drawn")) as runner:
        yield runner


@pytest.mark.parametrize("seed", SEEDS)
def test_job_ends_as_it_does_alone(runner, seed):
    job, recorder = draw(seed)
    assert [part for part in SEEDS[seed] if part not in describe(job, recorder)] == []
    verdict = runner.judge(job, recorder)
    if verdict.outcome == "skipped":
        pytest.skip(verdict.reason)
    assert verdict.outcome == "passed", (
        f"{verdict.reason}\n{json.dumps([job, recorder])}\n{verdict.details}\n"
        f"Repeat it with: scripts/draw-jobs {seed} 1 --verbose"
    )


def test_allocator_faults_on_a_deleted_object(runner, tmp_path):
    writer = tmp_path / "writer"
    subprocess.run(["c++", "-xc++", "-", "-o", writer], input=WRITER, text=True, check=True)
    run(writer, 100_000, LD_PRELOAD=runner.allocator)
    done = run(writer, 100_000, "deleted", check=False, LD_PRELOAD=runner.allocator)
    assert done.returncode == -signal.SIGSEGV


def test_200_seeds_have_every_part():
    text = "\n".join(describe(*draw(seed)) for seed in range(200))
    parts = {
        "compiled={}": "module submodule function step caller optimizer",
        "graphs={}": "reduce-overhead captured",
        "checkpoint={}": "reentrant non-reentrant",
        "threads={}": "loop step",
        "range={}": "step across loop",
        "fork={}": "loader exit _exit",
        "exception={}": "error interrupt exit",
        " {}@": " ".join(PROFILERS),
        "@{}": "outside before between forward function backward",
        "--{}": "profile wait steps memory no-lines lines sample cupti",
    }
    wanted = [form.format(name) for form, names in parts.items() for name in names.split()]
    assert [part for part in wanted if part not in text] == []
