"""Runs jobs under the installed `kblame`, and reads its table of launches."""

import csv
import importlib.metadata
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

JOBS = Path(__file__).with_name("jobs")


def run(*command, check=True, **variables):
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def torch_release():
    return tuple(map(int, importlib.metadata.version("torch").split(".")[:2]))


def skip_without_a_gpu():
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    if run(sys.executable, "-c", probe, check=False).returncode:
        pytest.skip("there is no GPU")


def warnings(done):
    return [text for text in done.stderr.splitlines() if text.startswith("kblame: warning:")]


def launches(profile, maps):
    done = run("kblame", "report", profile, "--map", maps, "--by", "launch", "--format", "csv")
    return sorted(csv.DictReader(io.StringIO(done.stdout)), key=lambda row: float(row["ts_us"]))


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

    def __init__(self, script, folder, *scenarios, plugin=True, **variables):
        self.folder = folder
        self.maps = folder / "maps"
        folder.mkdir(exist_ok=True)
        prefix = ("kblame", "run", "-o", self.maps, "--") if plugin else ()
        done = run(*prefix, sys.executable, JOBS / script, folder, *scenarios, **variables)
        assert warnings(done) == []

    def profile(self, scenario):
        error = self.folder / f"{scenario}.error"
        assert not error.exists(), error.read_text()
        return self.folder / f"{scenario}.json"

    def events(self, scenario):
        events = json.loads(self.profile(scenario).read_text())["traceEvents"]
        return sorted((e for e in events if e.get("ph") == "X"), key=lambda e: e["ts"])

    def markers(self, scenario):
        return [e["name"] for e in self.events(scenario) if e["name"].startswith("kblame::run ")]

    def launches(self, scenario):
        return launches(self.profile(scenario), self.maps)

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
