#!/usr/bin/env python3
"""kblame symbolize on random addresses, beside LLVM's and GNU's addr2line.

Times are the best of several rounds, in which the programs take turns. CPU time includes kblame's
workers. "Cold" is with kblame's own cache empty; the binary is in memory for all.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PEER = "llvm-addr2line"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def random_addresses(binary: Path, count: int) -> str:
    table = subprocess.run(["readelf", "-SW", binary], capture_output=True, text=True).stdout
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", table)
    if not text:
        sys.exit(f"{binary} has no .text section")
    start, size = int(text[1], 16), int(text[2], 16)
    chosen = random.Random(0).choices(range(start, start + size), k=count)
    return "".join(f"{address:#x}\n" for address in chosen)


def cost(command: list[str], work: Path, name: str, limit: int) -> Cost | None:
    """None if it runs past `limit` seconds."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(work / "cache"), "KBLAME_ADDR2LINE": ""}
    with (work / "addresses").open() as questions, (work / name).open("w") as answers:
        start = time.perf_counter()
        child = subprocess.Popen(
            ["timeout", str(limit), *command], stdin=questions, stdout=answers, env=environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) == 124:
        return None
    if status:
        sys.exit(f"`{' '.join(command)}` failed")
    return Cost(seconds, usage.ru_utime + usage.ru_stime)


def read_answers(path: Path) -> list[str]:
    text = re.sub(r" \(discriminator \d+\)", "", path.read_text(errors="replace"))
    return re.split(r"(?m)^0x[0-9a-f]+\n", text)[1:]


def print_agreement(ours: Path, theirs: Path) -> None:
    pairs = zip(read_answers(ours), read_answers(theirs), strict=True)
    resolved = [(a, b) for a, b in pairs if not b.split("\n")[1].endswith(":0")]
    same = sum(a == b for a, b in resolved)
    print(f"  every frame is the same at {same:,} of the {len(resolved):,} that {PEER} resolves")


def measure(binary: Path, count: int, rounds: int, limit: int, work: Path) -> None:
    (work / "addresses").write_text(random_addresses(binary, count))
    programs = {
        PEER: [PEER],
        "GNU addr2line": ["addr2line"],
        "kblame, cold": ["kblame", "symbolize"],
        "kblame, warm": ["kblame", "symbolize"],
    }
    costs: dict[str, list[Cost]] = {name: [] for name in programs}
    for done in range(rounds):
        shutil.rmtree(work / "cache", ignore_errors=True)
        for name, program in programs.items():
            command = [*program, "-a", "-f", "-i", "-e", str(binary)]
            if len(costs[name]) == done and (found := cost(command, work, name, limit)):
                costs[name].append(found)
    if not costs[PEER]:
        sys.exit(f"{PEER} did not finish: raise --limit")

    best = {name: Cost(*map(min, zip(*all, strict=True))) for name, all in costs.items() if all}
    print(f"{binary.name}, {binary.stat().st_size / 1e6:.0f} MB, {count:,} addresses")
    print(f"  {'':16}{'wall s':>8}{'speed':>8}{'CPU s':>8}{'speed':>8}")
    for name in programs:
        if name not in best:
            print(f"  {name:16}{f'> {limit}':>8}")
            continue
        pairs = zip(best[name], best[PEER], strict=True)
        print(f"  {name:16}" + "".join(f"{own:8.2f}{peer / own:7.1f}x" for own, peer in pairs))
    print_agreement(work / "kblame, warm", work / PEER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="*", type=Path, default=[Path("/usr/bin/python3.11d")])
    parser.add_argument("--addresses", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--limit", type=int, default=120, help="seconds for one run")
    options = parser.parse_args()
    for program in ("kblame", PEER, "addr2line", "readelf"):
        if not shutil.which(program):
            sys.exit(f"{program} is not on PATH")
    for binary in options.binaries:
        with tempfile.TemporaryDirectory() as work:
            measure(binary, options.addresses, options.rounds, options.limit, Path(work))


if __name__ == "__main__":
    main()
