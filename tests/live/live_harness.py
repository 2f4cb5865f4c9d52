"""Runs jobs under the installed `kblame`, and reads its table of launches."""

import csv
import functools
import importlib.metadata
import io
import itertools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from forks import Forks

JOBS = Path(__file__).with_name("jobs")
SIMULATOR = JOBS.parents[1] / "simulated_gpu/run"
FORKS = Forks(SIMULATOR)
PRODUCT = "(?i)gemm|gemv|nvjet|cutlass"


def run(*command, check=True, **variables):
    done = subprocess.run(
        FORKS.rewrite([str(word) for word in command], variables),
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def torch_release():
    return tuple(map(int, importlib.metadata.version("torch").split(".")[:2]))


@functools.cache
def _cuda():
    """What to put before a command so that it has a CUDA device, or why it can have none."""
    probe = sys.executable, "-c", "import sys, torch; sys.exit(not torch.cuda.is_available())"
    for prefix in (), (SIMULATOR,):
        if not (done := run(*prefix, *probe, check=False)).returncode:
            return prefix
    return f"there is no GPU, and the simulated one does not run: {done.stderr.strip()[-200:]}"


def cuda_prefix():
    if isinstance(_cuda(), str):
        pytest.skip(_cuda())
    return _cuda()


def wait_for(path, job=None):
    deadline = time.monotonic() + 300
    while not path.exists():
        assert time.monotonic() < deadline and (not job or job.poll() is None)
        time.sleep(0.05)


def warnings(done):
    return [text for text in done.stderr.splitlines() if text.startswith("kblame: warning:")]


def launches(profile, maps):
    done = run("kblame", "report", profile, "--map", maps, "--by", "launch", "--format", "csv")
    return sorted(csv.DictReader(io.StringIO(done.stdout)), key=lambda row: float(row["ts_us"]))


def report(*arguments, by="launch", may_warn=None):
    done = run("kblame", "report", *arguments, "--by", by, "--format", "csv")
    assert [text for text in warnings(done) if not (may_warn and may_warn in text)] == []
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    return sorted(rows, key=lambda row: float(row["ts_us"])) if by == "launch" else rows


def explain(folder, *flags):
    return json.loads(run("kblame", "explain", folder, *flags, "--format", "json").stdout)


def working_statements(*inputs):
    """(model's line or "", code) for each generated line that computes, loads or stores a value.

    Setting an accumulator to its first value is no work.
    """
    listing = run("kblame", "annotate", *inputs, "--kernel", "_fused").stdout
    lines = re.findall(r"^ +(?:[\d.]+%)? +(\S+:\d+)?.*? \d+ \| (.*)", listing, re.M)
    work = re.compile(r"\b_?tmp\w*(\[.*\])? =( |$)|store\(|_ptr\d+\[.*\] =|atomic_add")
    start = re.compile(r"^\s*\S+ \w*acc\d\w* =|_arr\[\w+\] = [^t]*$|^\s*inductor_meta")
    return [(place, code) for place, code in lines if work.search(code) and not start.search(code)]


def distinct(items):
    """Without repeats in a row, since a library may launch several kernels for one call."""
    return [item for item, _ in itertools.groupby(items)]


def tag(source):
    """The `# @tag` on the line that `path:line` names; the text itself if there is none."""
    path, _, number = source.rpartition(":")
    if path and Path(path).is_file():
        text = Path(path).read_text().splitlines()[int(number) - 1]
        if found := re.search(r"# @(\S+)", text):
            return found[1]
    return source


def blamed(rows, kernel="", phase=None):
    """(tag, module) of the rows for kernels that match, all of which must be exact."""
    rows = [r for r in rows if re.search(kernel, r["kernel"]) and phase in (None, r["phase"])]
    assert [(r["kernel"], r["reason"]) for r in rows if r["match"] != "exact"] == []
    return [(tag(row["source"]), row["module"]) for row in rows]


class Job:
    """A finished run of a script made of scenarios (see jobs/scenario.py)."""

    def __init__(self, script, folder, *scenarios, plugin=True, device=(), **variables):
        self.folder = folder
        self.maps = folder / "maps"
        folder.mkdir(exist_ok=True)
        prefix = ("kblame", "run", "-o", self.maps, "--") if plugin else ()
        done = run(*device, *prefix, sys.executable, JOBS / script, folder, *scenarios, **variables)
        assert warnings(done) == []

    def profile(self, scenario):
        error = self.folder / f"{scenario}.error"
        assert not error.exists(), error.read_text()
        return self.folder / f"{scenario}.json"

    def events(self, scenario):
        events = json.loads(self.profile(scenario).read_text())["traceEvents"]
        return sorted((e for e in events if e.get("ph") == "X"), key=lambda e: e["ts"])

    def markers(self, scenario):
        names = (event["name"].rstrip() for event in self.events(scenario))
        return [name for name in names if name.startswith("kblame::run ")]

    def launches(self, scenario):
        return launches(self.profile(scenario), self.maps)

    def flops(self, scenario):
        rows = report(self.profile(scenario), "--map", self.maps, "--metric", "flops", by="line")
        return sum(int(row["flops"] or 0) for row in rows)

    def counted_flops(self, scenario):
        return int((self.folder / f"{scenario}.flops").read_text())

    def counters(self, scenario):
        return json.loads(self.profile(scenario).with_suffix(".counters").read_text())


def block_forward(prefix=""):
    """What jobs/programs.py's Net runs forwards, by its text."""
    steps = ("up", ".up"), ("erf", ""), ("down", ".down")
    return [(prefix + line, f"blocks.{i}{layer}") for i in range(3) for line, layer in steps]


def check_training(rows, prefix="", steps=1):
    """Net's step: a layer has one product forwards and two backwards, with blocks reversed."""
    assert blamed(rows, "aten::mm|^cpp_", "forward") == block_forward(prefix) * steps
    backward = blamed(rows, "aten::mm|^cpp_", "backward")
    products = [call for call in block_forward(prefix) if not call[0].endswith("erf")]
    assert sorted(backward) == sorted((block_forward(prefix) + products) * steps)
    activations = [module for line, module in backward if line.endswith("erf")]
    assert activations == ["blocks.2", "blocks.1", "blocks.0"] * steps
