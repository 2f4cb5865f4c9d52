"""Folders such as `kblame run` writes, for a small model whose every time is chosen by a test."""

import csv
import fcntl
import io
import os
import struct
import subprocess
import termios
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from traces import Profile, graph, kblame, origin, save_map, site, source_file

SOURCE = """\
class Block(nn.Module):
    def forward(self, x):
        h = self.up(x)
        h = gelu(h)
        return x + h





class Model(nn.Module):
    def forward(self, x):
        x = self.blocks(x)
        return self.head(x)
"""
CODE = {"up": "self.up(x)", "act": "gelu(", "add": "return x + h", "head": "self.head(x)"}
# Microseconds per call. The fused kernel is half `act` and half `add`.
TIMES = {"up": 100, "fused": 40, "head": 30, "head_backward": 50}
STEP_US = 2 * (100 + 40) + 30 + 50


def save_run(folder, *steps, source=SOURCE, path="/job/model.py", rank=None, **options):
    """Each of `steps` overrides TIMES in one step; a key "wait" adds a collective.

    `fuse=False` gives `act` and `add` a kernel each. `keep_text=False` records only the lines.
    """
    lines = source.splitlines()

    def at(what, module):
        number = next(n for n, line in enumerate(lines, 1) if CODE[what] in line)
        return origin(f"{path}:{number}:{lines[number - 1].strip()}", module=module)

    calls = []
    for block in ("blocks.0", "blocks.1"):
        calls.append(("up", 1, site("triton_mm_0", at("up", f"{block}.up"))))
        act, add = at("act", block), at("add", block)
        if options.get("fuse", True):
            calls.append(("fused", 1, site("triton_fused_1", act, add)))
        else:
            calls += [("fused", 2, site("triton_a", act)), ("fused", 2, site("triton_b", add))]
    calls.append(("head", 1, site("triton_mm_2", at("head", "head"))))
    backward = [("head_backward", 1, site("triton_mm_3", at("head", "head")))]

    profile = Profile(rank)
    for number, changes in enumerate(steps or [{}], 1):
        with profile.annotation(f"ProfilerStep#{number}"):
            for key, scheduled in (("F", calls), ("B", backward)):
                with profile.graph(key):
                    for name, parts, called in scheduled:
                        profile.call(called["name"], duration=(TIMES | changes)[name] / parts)
            if "wait" in changes:
                profile.call(
                    "c10d::allreduce_", "ncclDevKernel_AllReduce", duration=changes["wait"]
                )
    Path(folder).mkdir(exist_ok=True)
    save_map(
        graph("F", *(called for *_, called in calls)),
        graph("B", backward[0][2], phase=2),
        *[source_file(path, source)] * options.get("keep_text", True),
        path=Path(folder, f"{rank}.kbmap"),
        rank=-1 if rank is None else rank,
    )
    profile.save(Path(folder, f"rank-{rank}.json"))
    return Path(folder)


def keyed(*words, **options):
    """A command's CSV rows by their first column, in order."""
    text = kblame(*words, "--format", "csv", **options).stdout
    return {next(iter(row.values())): row for row in csv.DictReader(io.StringIO(text, newline=""))}


def numbers(table, column="time_us"):
    return {name: Decimal(row[column]) for name, row in table.items()}


def on_terminal(width, *words, **variables):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, width, 0, 0))
    command = ["kblame", *map(str, words)]
    shown = b""
    with subprocess.Popen(command, stdout=theirs, env=os.environ | variables) as child:
        os.close(theirs)
        with suppress(OSError):  # How a terminal says that its program has gone.
            while more := os.read(ours, 1 << 16):
                shown += more
    os.close(ours)
    assert child.returncode == 0
    return shown.decode().replace("\r\n", "\n")
