#!/usr/bin/env python3
"""What the plugin adds to torch.compile, as a ratio to the same job without it.

usage: plugin_cost.py [--rounds N]      with kblame and PyTorch installed

Compile time is the CPU time of whole jobs and their children, from after `import torch` to the end
of the first training step. A job with the plugin and one without share one core at the same time,
so that both meet the same noise. Each round's model has one more layer. There are three states:
  cold     empty caches
  kernels  the C++ kernels are built, but Dynamo, AOTAutograd and Inductor do all their work
  warm     every cache hits, so that the plugin's share is at its largest
Step time is compared inside one process, where the plugin's only hook on that path is put in and
taken out in turn, since two processes differ by more than it costs. The last row is for
`--lines`: a profiled eager step of examples/transformer.py, on an input so small that it is all
Python and dispatch.
"""

import argparse
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LEAST_LAYERS = 2
STEP_PAIRS = 1500
PROFILE_PAIRS = 60
EXAMPLE = Path(__file__).resolve().parents[1] / "examples/transformer.py"


def training_step(layers: int = 4) -> Callable[[], None]:
    """Of a transformer so small that Python's share of a step is large."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers)
    compiled = torch.compile(model)
    x = torch.randn(2, 16, 64)

    def step() -> None:
        compiled(x).sum().backward()
        model.zero_grad()

    return step


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def time_compile() -> float:
    import torch  # noqa: F401

    start = cpu_seconds()
    training_step(int(os.environ["LAYERS"]))()
    return cpu_seconds() - start


def time_steps() -> tuple[float, float]:
    """The median step without the plugin, and with it."""
    from torch._inductor.output_code import CompiledFxGraph

    step = training_step()
    step()
    hooked = CompiledFxGraph.__call__
    calls = hooked.__wrapped__, hooked
    seconds: tuple[list[float], list[float]] = [], []
    for turn in range(2 * STEP_PAIRS):
        which = (turn + 1) // 2 % 2  # ABBA, which cancels drift.
        CompiledFxGraph.__call__ = calls[which]
        start = time.perf_counter()
        step()
        seconds[which].append(time.perf_counter() - start)
    return statistics.median(seconds[0]), statistics.median(seconds[1])


def time_lines() -> tuple[float, float]:
    """The median profiled step without line markers, and with them."""
    import torch

    torch.set_num_threads(1)
    model = runpy.run_path(str(EXAMPLE))["Transformer"]()
    tokens = torch.zeros(1, 3, dtype=torch.long)
    seconds: tuple[list[float], list[float]] = [], []
    for turn in range(2 * PROFILE_PAIRS):
        which = (turn + 1) // 2 % 2
        os.environ["KBLAME_LINES"] = str(which)
        with torch.profiler.profile():
            for _ in range(5):
                start = time.perf_counter()
                model(tokens).backward()
                seconds[which].append(time.perf_counter() - start)
    return statistics.median(seconds[0]), statistics.median(seconds[1])


def job(task: str, cache: Path, plugin: bool, **variables: str) -> list[float]:
    prefix = ["kblame", "run", "-o", str(cache / "maps"), "--"] if plugin else []
    # One compile thread: the time of a worker pool's children would be missing from os.times().
    variables |= {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    command = [*prefix, sys.executable, __file__, "--job", task]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [float(word) for word in done.stdout.split()]


def compile_pair(folder: Path, layers: int, tag: str = "") -> list[float]:
    """Seconds without the plugin, and with it."""

    def seconds(plugin: bool) -> float:
        cache = folder / f"{layers}-{plugin}"
        return job("compile", cache, plugin, LAYERS=str(layers), TORCH_COMPILE_CACHE_KEY_TAG=tag)[0]

    with ThreadPoolExecutor() as pool:
        return list(pool.map(seconds, (False, True)))


def show(name: str, without: float, with_plugin: float, unit: str) -> None:
    change = with_plugin / without - 1
    print(f"{name:18}{without:9.3f} {unit:3}{with_plugin:9.3f} {unit:3}{change:+8.1%}", flush=True)


def compare(folder: Path, rounds: int) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"{'':18}{'without':>13}{'with':>13}{'change':>8}")
    shared = folder / "shared"
    compile_pair(folder, 1)  # Builds the precompiled header, which outlives a cache.
    for state, tag in ("cold", ""), ("kernels", "other"), ("warm", ""):
        pairs = [compile_pair(folder, LEAST_LAYERS + turn, tag) for turn in range(rounds)]
        without, with_plugin = map(statistics.mean, zip(*pairs, strict=True))
        show(f"compile, {state}", without, with_plugin, "s")
    without, with_plugin = job("step", shared, plugin=True)
    show("step", without * 1e3, with_plugin * 1e3, "ms")
    without, with_lines = job("lines", shared, plugin=True, KBLAME_LINES="1")
    show("profiled, --lines", without * 1e3, with_lines * 1e3, "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=6, help="pairs of jobs for each state")
    parser.add_argument("--job", choices=("compile", "step", "lines"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job == "compile":
        print(time_compile())
    elif options.job == "step":
        print(*time_steps())
    elif options.job == "lines":
        print(*time_lines())
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), options.rounds)


if __name__ == "__main__":
    main()
