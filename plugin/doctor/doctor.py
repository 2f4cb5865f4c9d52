"""The checks behind `kblame doctor`: run a tiny model as a user would, and compare the answers.

usage: doctor.py KBLAME_EXECUTABLE
"""

from __future__ import annotations

import csv
import importlib.metadata
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

MODEL = Path(__file__).with_name("model.py")
OLDEST_PYTHON = (3, 10)
OLDEST_TORCH = (2, 9)
NEWEST_TESTED_TORCH = (2, 16)
REPORT_IT = "please report this output as a bug"

Rows = list[dict[str, str]]


class Missing(Exception):
    """What is wrong, and what to do about it."""


def run(*command: object) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        ending = "\n".join(done.stderr.strip().splitlines()[-12:])
        raise Missing(f"`{' '.join(words)}` exited with {done.returncode}:\n{ending}")
    return done


def check_python() -> str:
    found = f"Python {sys.version.split()[0]} at {sys.executable}"
    if sys.version_info < OLDEST_PYTHON:
        raise Missing(f"{found} is too old: name one of 3.10 or later with --python")
    return found


def check_torch() -> str:
    try:
        version = importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        advice = "run `pip install torch`, or name your job's Python with --python"
        raise Missing(f"this Python has no PyTorch: {advice}") from None
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if release < OLDEST_TORCH:
        raise Missing(f"PyTorch {version} is too old for the plugin: install 2.9 or later")
    untested = ", which is newer than any tested release" if release > NEWEST_TESTED_TORCH else ""
    return f"PyTorch {version}{untested}"


def check_compiler() -> str:
    compiler = os.environ.get("CXX", "g++")
    if not (path := shutil.which(compiler)):
        raise Missing(f"torch.compile needs a C++ compiler: install {compiler}, or set CXX")
    return f"C++ compiler at {path}"


def check_plugin(kblame: str, folder: Path) -> str:
    done = run(kblame, "run", "-o", folder / "maps", "--", sys.executable, MODEL, folder)
    if warnings := re.findall(r"^kblame: warning: (.*)", done.stderr, re.MULTILINE):
        raise Missing("\n".join(["the plugin could not do all of its work:", *warnings]))
    if not list(folder.glob("maps/*.kbmap")):
        raise Missing("the job wrote no map: check that nothing turns torch.compile off")
    return f"a model compiled and ran on {done.stdout.strip()}, and the plugin wrote its map"


def check_attribution(rows: Rows) -> Iterator[str]:
    """The model's lines say which layer they call."""
    lines = {
        found[1]: f"{MODEL}:{number}"
        for number, text in enumerate(MODEL.read_text().splitlines(), 1)
        if (found := re.search(r"# calls (\w+)$", text))
    }
    for phase in ("forward", "backward"):
        found_places = {
            (row["source"], row["module"])
            for row in rows
            if (row["phase"], row["match"]) == (phase, "exact")
        }
        for layer, line in lines.items():
            wanted = {f"blocks.{block}.{layer}" for block in range(2)}
            modules = {module for source, module in found_places if source == line}
            if not modules:
                raise Missing(f"no {phase} kernel was traced to {line}: {REPORT_IT}")
            if modules != wanted:
                got = f"modules {sorted(modules)} instead of {sorted(wanted)}"
                raise Missing(f"the {phase} kernels of {line} have {got}: {REPORT_IT}")
        yield f"{phase} kernels have the right lines and module paths"
    if not any("fused" in row["kernel"] and row["match"] == "exact" for row in rows):
        raise Missing(f"the profile shows no generated kernel with a source: {REPORT_IT}")
    yield "generated kernels show in the profile"


def checks(kblame: str, folder: Path) -> Iterator[str]:
    yield check_python()
    yield check_torch()
    yield check_compiler()
    yield check_plugin(kblame, folder)
    inputs = folder / "profile.json", "--map", folder / "maps"
    table = run(kblame, "report", *inputs, "--by", "launch", "--format", "csv").stdout
    yield from check_attribution(list(csv.DictReader(io.StringIO(table))))


def main(kblame: str) -> int:
    print("Compiling and profiling a tiny model, which can take a minute.", flush=True)
    with tempfile.TemporaryDirectory(prefix="kblame-doctor-") as folder:
        try:
            for passed in checks(kblame, Path(folder)):
                print(f"ok      {passed}", flush=True)
        except Missing as problem:
            print("FAILED ", str(problem).replace("\n", "\n        "))
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
