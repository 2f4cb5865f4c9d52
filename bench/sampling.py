#!/usr/bin/env python3
"""What `kblame run --sample` adds to a small transformer's training step, beside torch.profiler.

usage: sampling.py [--steps N]      with kblame, PyTorch and a C compiler installed

Two processes differ by more than sampling costs. So inside one, kblame's hooks are put in and
taken out from step to step, and the process's CPU time, which includes the thread that writes, is
summed for each. Sums, since a median would hide the rare chosen run.
"""

import argparse
import inspect
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from plugin_cost import training_step

BATCHES = 20
PROFILED_STEPS = 10


def cpu_time(step: Callable[[], None], count: int = 1) -> float:
    start = time.process_time()
    for _ in range(count):
        step()
    return time.process_time() - start


def show(what: str, batches: list[tuple[float, float]], steps: int) -> None:
    """Each batch has the time of `steps` plain steps, and of as many measured ones."""
    added = [100 * (measured / plain - 1) for plain, measured in batches]
    margin = 2 * statistics.stdev(added) / len(added) ** 0.5
    step_ms = 1e3 * statistics.mean(plain for plain, _ in batches) / steps
    print(f"{what:46} {statistics.mean(added):+6.2f}% +- {margin:.2f}   of {step_ms:.2f} ms")


def measure(steps: int, with_profiler: bool) -> None:
    import torch
    from torch._inductor.output_code import CompiledFxGraph

    torch.set_num_threads(1)
    step = training_step()
    cpu_time(step, 50)
    hooked = CompiledFxGraph.__call__
    plain = inspect.unwrap(hooked)
    batches = []
    for _ in range(BATCHES):
        sums = {plain: 0.0, hooked: 0.0}
        for pair in range(steps // BATCHES):
            for call in (plain, hooked) if pair % 2 else (hooked, plain):
                CompiledFxGraph.__call__ = call
                sums[call] += cpu_time(step)
        batches.append((sums[plain], sums[hooked]))
    show(f"--sample {os.environ['KBLAME_SAMPLE']}", batches, steps // BATCHES)

    CompiledFxGraph.__call__ = plain
    for with_stack in (False, True) if with_profiler else ():
        batches = []
        for _ in range(BATCHES):
            before = cpu_time(step, PROFILED_STEPS)
            with torch.profiler.profile(with_stack=with_stack):
                step()
                batches.append((before, cpu_time(step, PROFILED_STEPS)))
        show(f"torch.profiler, with_stack={with_stack}, while it is on", batches, PROFILED_STEPS)


def measure_decision(folder: str) -> None:
    prefix = Path(shutil.which("kblame") or sys.exit("kblame is not on PATH")).resolve().parents[1]
    library = prefix / "share/kblame/boot/kblame/libkblame_plugin.so"
    source, program = Path(__file__).with_name("sampling_decision.c"), Path(folder, "decision")
    subprocess.run(["cc", "-O2", f"-I{prefix}/include", "-o", program, source, library], check=True)
    variables = {
        "KBLAME": folder,
        "LD_PRELOAD": str(library),
        "LD_LIBRARY_PATH": str(library.parent),
    }
    subprocess.run([program], env=os.environ | variables, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=10_000, help="of each kind, at P = 0.01")
    parser.add_argument("--job", choices=["alone", "with-profiler"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        measure(options.steps, options.job == "with-profiler")
        return
    with tempfile.TemporaryDirectory() as folder:
        measure_decision(folder)
        fewer = max(options.steps // 10, BATCHES)
        for probability, steps, job in (
            ("0.01", options.steps, "alone"),
            ("1", fewer, "with-profiler"),
        ):
            command = [sys.executable, __file__, f"--job={job}", f"--steps={steps}"]
            subprocess.run(
                ["kblame", "run", "-o", folder, "--sample", probability, "--", *command],
                env=os.environ | {"KINETO_LOG_LEVEL": "6"},
                check=True,
            )


if __name__ == "__main__":
    main()
