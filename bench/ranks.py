#!/usr/bin/env python3
"""`kblame report` on a folder of ranks: parallel against serial, and memory against their number.

Each rank is a copy of one profile with its own rank number. Times are the best of several rounds,
in which the commands take turns.
"""

import argparse
import gzip
import os
import re
import subprocess
import tempfile
from pathlib import Path

import profile_files
from profiles import apart, best


def write_ranks(source: Path, folder: Path, count: int, packed: bool) -> None:
    plain = folder / ".source"
    profile_files.unpack(source, plain)
    text = re.sub(rb'"distributedInfo"', b'"formerInfo"', plain.read_bytes()).partition(b"{")[2]
    body = gzip.compress(text, compresslevel=6) if packed else text
    for rank in range(count):
        head = b'{"distributedInfo": {"rank": %d},' % rank
        name = f"rank-{rank}.json{'.gz' * packed}"
        (folder / name).write_bytes((gzip.compress(head) if packed else head) + body)


def peak_megabytes(*command: object) -> float:
    """By GNU time, since a child of this process would start with Python's peak."""
    words = ["time", "--format=%M", *map(str, command)]
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def measure(source: Path, count: int, packed: bool, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(write_ranks, source, folder, count, packed)
        report = ("kblame", "report", "--by", "module")
        few = sorted(folder.glob("rank-*"))[: count // 8]
        core = min(os.sched_getaffinity(0))
        each = 'for rank in "$0"/rank-*; do "$@" "$rank"; done'
        costs = best(
            {
                "in parallel": (*report, folder),
                "on one core": ("taskset", "-c", core, *report, folder),
                "with --jobs 1": (*report, folder, "--jobs", 1),
                "a command each": ("sh", "-c", each, folder, *report),
            },
            rounds,
        )
        peaks = peak_megabytes(*report, *few), peak_megabytes(*report, folder)
    print(f"{count} {'gzipped' if packed else 'plain'} copies of {source.name}")
    for label, cost in costs.items():
        ratio = costs["in parallel"].seconds / cost.seconds
        print(f"  {label:16}{cost.seconds:7.3f} s  parallel takes {ratio:.2f}x")
    print(f"  peak memory: {peaks[0]:.1f} MB for {len(few)} ranks, {peaks[1]:.1f} MB for {count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for packed in (True, False):
        measure(arguments.profile, arguments.ranks, packed, arguments.rounds)


if __name__ == "__main__":
    main()
