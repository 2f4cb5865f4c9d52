"""An AOTInductor package is compiled under the plugin, and profiled in a process without it."""

import sys
import zipfile

import pytest

from live_harness import JOBS, blamed, block_forward, launches, run, tag, warnings


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    job = sys.executable, JOBS / "package.py"
    assert not warnings(run("kblame", "run", "-o", folder / "maps", "--", *job, "compile", folder))
    run(*job, "profile", folder)
    return folder


def test_from_the_map(folder):
    rows = launches(folder / "profile.json", folder / "maps")
    assert blamed(rows, "aten::mm|^cpp_", "forward") == block_forward() * 2


def test_from_kernel_information(folder):
    with zipfile.ZipFile(folder / "net.pt2") as package:
        (member,) = (n for n in package.namelist() if n.endswith("/kernel_information.json"))
        information = package.extract(member, folder / "unpacked")
    rows = [r for r in launches(folder / "profile.json", information) if "cpp_" in r["kernel"]]
    assert [tag(row["source"]) for row in rows] == ["erf"] * 6
