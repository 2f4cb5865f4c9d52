"""Each fuzz target runs for a few seeded seconds, from a corpus of the tests' own files.

FUZZ_SECONDS=600 makes that a real search. An input that fails is left in the test's folder.
"""

import gzip
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

import fused_job
import ncu_reports
import small_job
from other_files import rocpd
from test_golden import INPUTS
from test_pipelines import one_forward_one_backward, save
from test_recorded_waits import TIMES, loop, through_an_idle_stream
from test_snapshot import made_up
from test_vendor_defaults import RUN
from traces import FIXTURES, kblame

TESTS = FIXTURES.parent
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in TESTS.glob("fuzz/fuzz_*.c"))
RUNS = 1000  # A count repeats from run to run, where a time would not.


def read(path):
    data = Path(path).read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def fixtures(*patterns):
    return [read(path) for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def golden_input(name):
    return read(INPUTS[name]()[0])


def pipeline():
    return save(one_forward_one_backward(4000, 7000), is_batched=True)


def profiles():
    """A map may follow a profile, after a zero byte."""
    profile, _, map_path = small_job.job()
    seeds = [read(profile) + b"\0" + read(map_path)]
    profile, _, map_path = fused_job.job(more=fused_job.remark("unfused", 0, 2, size=1 << 20))
    return [
        *seeds,
        read(profile) + b"\0" + read(map_path),
        read(loop(through_an_idle_stream, TIMES, 1).save()),
        read(Path(pipeline(), "rank-0.json")),
        *fixtures("odd-profiles/*.json", "**/*.kboom"),
    ]


def maps():
    inputs = small_job.job()
    kblame("merge", *inputs, "-o", "job.log")
    return [read(inputs[-1]), read("job.log"), *fixtures("simulated/profiled/*.kbmap.gz")]


def summaries():
    kblame("summarize", *INPUTS["simulated-timed"](), "-o", "timed.kbsum")
    kblame("summarize", pipeline(), "-o", "pipeline.kbsum")
    return [read("timed.kbsum"), read("pipeline.kbsum"), *fixtures("*.kbsum")]


def built(compiler, source, *flags):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    subprocess.run(
        [compiler, *flags, TESTS / "symbolize/inputs" / source, "-o", "built"], check=True
    )
    return read("built")


def rocprof_rows():
    (folder,) = INPUTS["rocprof-csv"]()
    return [read(folder / "9_kernel_trace.csv").partition(b"\n")[2]]


# Some targets put their format's first bytes before each input, so their seeds lack those.
CORPORA = {
    "addr2line": lambda: [
        b"0x1\nf\na.c:3\n0x2\ng\nb.h:4 (discriminator 1)\nf\na.c:9\n0x0\n??\n??:0\n"
    ],
    "cubin": lambda: [
        built("nvcc", "kernels.cu", kind, "-lineinfo") for kind in ("-cubin", "-fatbin")
    ],
    "cpu_samples": lambda: [fused_job.samples_text([[40, 2], [9, 1, 3]]).encode()],
    "elf": lambda: [built("cc", "other.c", "-c", "-g", each) for each in ("-gdwarf-4", "-gz")],
    "flight": lambda: fixtures("flight-v1/*.kbflight"),
    "maps": maps,
    "ncu": lambda: [ncu_reports.two_kernels()[4:]],
    "nsight": lambda: [golden_input("nsight").removeprefix(b"SQLite format 3")],
    "pftrace": lambda: fixtures("simulated/pytorch.pftrace.gz"),
    "profile": profiles,
    "recording": lambda: fixtures("recording-v1/*.kbrec"),
    "rocpd": lambda: [read(rocpd(*RUN))],
    "rocprof_csv": rocprof_rows,
    "rocprof_json": lambda: [golden_input("rocprof-json").removeprefix(b'{"rocprofiler-sdk-tool"')],
    "snapshot": lambda: [pickle.dumps(made_up(0, 20)[0], 4)],
    "summary": summaries,
    "trace_scan": lambda: fixtures("odd-profiles/*.json"),
    "xla": lambda: [golden_input("xla")],
}


@pytest.mark.parametrize("target", TARGETS)
def test_target_survives_its_corpus_and_mutations_of_it(target):
    if not (build := os.environ.get("KBLAME_SANITIZED")):
        pytest.skip("the sanitized build is not named in KBLAME_SANITIZED; run scripts/test")
    seeds = CORPORA[target]()
    assert seeds and all(seeds)
    Path("corpus").mkdir()
    for number, seed in enumerate(seeds):
        Path("corpus", str(number)).write_bytes(seed)
    seconds = os.environ.get("FUZZ_SECONDS")
    limits = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={RUNS}"]
    command = Path(build, "tests", f"fuzz_{target}"), *limits, "corpus"
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, f"in {Path.cwd()}:\n{done.stderr[-4000:]}"
