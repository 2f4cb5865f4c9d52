"""What the jobs share. A job is `python JOB.py FOLDER [SCENARIO...]`.

Each scenario leaves FOLDER/NAME.json, and PyTorch's counters in NAME.counters, or else
NAME.error. Many share one process, since starting the
compiler takes longer than most of them do. A comment `# @tag` names a line for the tests.
"""

import json
import sys
import traceback
from pathlib import Path

import torch
from torch._dynamo.utils import counters

SCENARIOS = {}


def scenario(function):
    """Register a function that returns its step, whose `options`, if any, go to the profiler."""
    SCENARIOS[function.__name__] = function
    return function


def profile(step, path, **options):
    with torch.profiler.profile(**options) as profiler:
        step()
    profiler.export_chrome_trace(str(path))


def main():
    folder = Path(sys.argv[1])
    for name in sys.argv[2:] or SCENARIOS:
        torch.compiler.reset()
        torch.manual_seed(0)
        counters.clear()
        try:
            step = SCENARIOS[name]()
            step()
            options = getattr(step, "options", {})
            # What kblame does in a profile must not fail a guard.
            with torch._dynamo.config.patch(error_on_recompile=True):
                profile(step, folder / f"{name}.json", record_shapes=True, **options)
            counts = counters["inductor"] + counters["aot_autograd"]
            (folder / f"{name}.counters").write_text(json.dumps(counts))
        except Exception:
            (folder / f"{name}.error").write_text(traceback.format_exc())
