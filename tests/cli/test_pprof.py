"""pprof profiles, as the real pprof reads them."""

import re
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from small_job import FUSED, HOSTILE, PATH, SOURCE, TOTAL_US, hostile_job, job, two_ranks
from traces import kblame, rows, shared

PPROF = ["pprof"] if shutil.which("pprof") else ["go", "tool", "pprof"]
pytestmark = pytest.mark.skipif(
    not shutil.which(PPROF[0]), reason="needs pprof or Go (Debian: golang-go)"
)


def merge(*inputs):
    kblame("merge", *inputs, "-o", "out.pb.gz")


def pprof(*options):
    command = [*PPROF, "-unit=us", "-nodefraction=0", *options, "out.pb.gz"]
    done = subprocess.run(command, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert not re.sub(rb"tagfocus:Interpreted .*\n", b"", done.stderr)
    return done.stdout.decode()


def top(*options, column="flat"):
    row = r"^ *(?P<flat>[\d.]+)\w* +\S+% +\S+% +(?P<cum>[\d.]+)\w* +\S+%  (?P<name>.*)$"
    found = re.finditer(row, pprof("-top", *options), re.MULTILINE)
    return {each["name"]: Decimal(each[column]) for each in found if each[column] != "0"}


def test_top_has_kernels_under_methods():
    merge(*job())
    assert top() == {"gemm": 320, "stray": 100, FUSED: 80}
    assert top(column="cum") == top() | {
        "model.Net.forward": 400,
        "model.Block.forward": 400,
        "(unattributed)": 100,
        "aten::copy_": 100,
    }
    assert top("-sample_index=launches", "-unit=count") == {"gemm": 3, "stray": 1, FUSED: 2}
    assert "estimates" not in pprof("-comments")


def test_hiding_kernels_leaves_their_time_on_lines():
    merge(*job())
    assert top("-lines", r"-hide=^\[kernel\]$") == {
        f"model.Block.forward {PATH}:6": 60,
        f"model.Block.forward {PATH}:7": 320,
        f"model.Block.forward {PATH}:8": 20,
        "(unattributed)": 100,
    }


def test_list_annotates_the_source():
    merge(*job())
    Path("model.py").write_text(SOURCE)
    listing = pprof("-list=Block.forward", "-trim_path=/src", f"-source_path={Path.cwd()}")
    assert re.findall(r"(\d+)us +\d+: +(.*)", listing) == [
        ("60", "y = gelu(x)"),
        ("320", "y = self.down(y)"),
        ("20", "return x + y"),
    ]


def test_labels_select():
    merge(*two_ranks())
    assert top("-tagfocus=rank=0") == {"gemm": 320, "stray": 100, FUSED: 80}
    assert top("-tagfocus=rank=1") == {"gemm": 640, "stray": 200, FUSED: 160}
    assert top("-tagfocus=phase=backward") == {"gemm": 360}
    assert top(r"-tagfocus=module=^blocks\.0") == {"gemm": 300, FUSED: 120}
    assert top("-tagignore=match=exact") == {"stray": 300}
    assert top("-tagroot=module", column="cum")["blocks.1.down"] == 660


def test_samples_are_scaled_and_say_so():
    merge(*job(probability=0.1))
    assert sum(top().values()) == 10 * TOTAL_US
    assert "estimates" in pprof("-top")


def test_names_stay_whole_and_printable():
    merge(*hostile_job())
    printable = [name.replace("\n", r"\n").replace("\x1b", r"\x1b") for name in HOSTILE]
    assert top() == dict.fromkeys(printable, 10)


@pytest.mark.parametrize("name", ["ranks", "h100-qwen-eager.json.gz"])
def test_real_profiles_agree_with_report(name):
    profile = shared(f"data/profiles/{name}")
    merge(profile)
    expected = {row["kernel"]: Decimal(row["time_us"]) * 1000 for row in rows(profile, by="kernel")}
    assert top("-unit=ns") == {kernel: time for kernel, time in expected.items() if time}
