"""Profiles for benchmarks: made up, or repeated to any size."""

import gzip
import hashlib
import json
import re
import shutil
from pathlib import Path

STACKS = "inductor_provenance_tracking_kernel_stack_traces"
# The whole part of each number that must differ from one copy of a profile to the next.
FRESH = re.compile(
    rb'"(ts|id|correlation|External id|Sequence number|Python id|Python parent id)": *(\d+)'
)


def unpack(source: Path, target: Path) -> None:
    opener = gzip.open if source.suffix == ".gz" else open
    with opener(source, "rb") as packed, target.open("wb") as plain:
        shutil.copyfileobj(packed, plain)


def pack(source: Path, target: Path) -> None:
    with source.open("rb") as plain, gzip.open(target, "wb", compresslevel=6) as packed:
        shutil.copyfileobj(plain, packed)


def repeat(source: Path, target: Path, copies: int) -> None:
    """Keeps the file's own layout, and gives each copy later times and new ids."""
    text = source.read_text()
    first = text.index("[", text.index('"traceEvents"'))
    events, end = json.JSONDecoder().raw_decode(text, first)
    timed = [e for e in events if e.get("ph") == "X" and e["ts"] > 0]
    span = int(max(e["ts"] + e["dur"] for e in timed) - min(e["ts"] for e in timed)) + 1000
    body = text[first + 1 : end - 1].encode()
    found = [(match[1] == b"ts", int(match[2])) for match in FRESH.finditer(body)]
    stride = max((number for is_time, number in found if not is_time), default=0) + 1
    template = FRESH.sub(rb'"\1": %d', body.replace(b"%", b"%%"))
    with target.open("wb") as out:
        out.write(text[: first + 1].encode())
        for copy in range(copies):
            out.write(b"," * bool(copy))
            out.write(template % tuple(n + copy * (span if time else stride) for time, n in found))
        out.write(text[end - 1 :].encode())


def write_log(path: Path, names: list[str]) -> None:
    labels = [f"{name.replace('aten::', 'extern_kernels.')}:{n}" for n, name in enumerate(names, 1)]
    code = "def call(args):\n" + "\n".join(f"    # [Provenance debug handles] {x}" for x in labels)
    stacks = {x: [f'  File "model.py", line {n}, in forward\n'] for n, x in enumerate(labels, 1)}
    with path.open("w") as log:
        for header, payload in (
            ({"inductor_output_code": {}}, code),
            ({"artifact": {"name": STACKS}}, json.dumps(stacks)),
            ({"artifact": {"name": "fx_graph_cache_miss"}}, '{"key": "K"}'),
        ):
            digest = hashlib.md5(payload.encode()).hexdigest()
            record = json.dumps({**header, "frame_id": 0, "has_payload": digest})
            log.write(f"V0101 00:00:00.000000 1 bench.py:1] {record}\n")
            log.writelines(f"\t{line}\n" for line in payload.split("\n"))


def generate(profile: Path, log: Path, sites: int, runs: int, frames: int, alike: bool) -> None:
    """Runs of one graph on a GPU, each call inside `frames` Python frames. If its names are all
    `alike`, every run also lacks a call, which is the hardest case for alignment."""
    names = ["aten::mm" if alike or n % 3 else f"triton_poi_fused_{n % 40}" for n in range(sites)]
    write_log(log, names)
    events: list[dict[str, object]] = []

    def add(category: str, name: str, start: float, length: float, **args: object) -> None:
        place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 99, "tid": 99}
        times = {"ts": round(start, 3), "dur": length}
        events.append({"ph": "X", "cat": category, "name": name, **place, **times, "args": args})

    now, number = 1e12 + 0.125, 0
    for _ in range(runs):
        add("cpu_op", "Torch-Compiled Region: 0/0", now, sites * 40 + 4)
        add("user_annotation", "## Call CompiledFxGraph K ##", now + 1, sites * 40 + 2)
        for name in names[alike:]:
            now, number = now + 40, number + 1
            link = {"External id": number}
            for depth in range(frames):
                ids = {
                    "Python parent id": number * 20 + depth,
                    "Python id": number * 20 + depth + 1,
                }
                frame = f"torch/_inductor/runtime/triton_heuristics.py({depth + 100}): run"
                add("python_function", frame, now - 20 + depth, 38 - 1.5 * depth, **ids)
            add("cpu_op", name, now, 6.5, **link, **{"Input Dims": [[64, 512], [512, 512]]})
            add("cuda_runtime", "cudaLaunchKernel", now + 1, 4.25, **link, correlation=number)
            kernel = name.replace("aten::mm", "sm90_xmma_gemm_bf16bf16_tilesize128x128x64")
            add("kernel", kernel, now + 9, 21.75, **link, correlation=number, grid=[128, 1, 1])
            for phase, end in (("s", events[-2]), ("f", events[-1])):
                place = {key: end[key] for key in ("pid", "tid", "ts")}
                events.append({"ph": phase, "id": number, **place, "cat": "ac2g", "name": "ac2g"})
        now += 100
    profile.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
