"""Where CUDA kernels are defined. nvcc builds them without a GPU."""

from pathlib import Path

import pytest

from native_tools import INPUTS, kblame, place, section, tool

KERNELS = {
    "_Z5scalePfi": "scale",
    "scale(float*, int)": "scale",
    "void ops::fill<int>(int*, int)": "fill",
    "clear": "clear",
}


def build_library(*arguments):
    flags = ["-shared", "-Xcompiler", "-fPIC", "-o", "libops.so"]
    tool("nvcc", *flags, *arguments)


def definitions(*names):
    result = kblame("symbolize", "-e", "libops.so", *(f"--kernel={name}" for name in names))
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


@pytest.mark.parametrize(
    "flags",
    [
        "-lineinfo -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90",
        "-lineinfo -Xfatbin -compress-all --compress-mode=speed -arch=sm_100",
        "-lineinfo -Xfatbin -compress-all -rdc=true",
        "-G",
    ],
)
def test_kernels_get_their_definitions(flags):
    if "--compress-mode" in flags and "--compress-mode" not in tool("nvcc", "--help"):
        pytest.skip("this nvcc is older than 12.8")
    build_library(INPUTS / "kernels.cu", *flags.split())
    expected = [place("kernels.cu", mark) for mark in KERNELS.values()]
    assert definitions(*KERNELS, "absent") == [*expected, "??:0"]
    assert definitions(*KERNELS) == expected  # From the cache.


def test_no_line_without_lineinfo():
    build_library(INPUTS / "kernels.cu")
    assert definitions("clear") == ["??:0"]


def test_namesakes_get_no_line_and_damage_is_an_error(monkeypatch):
    for name in "ab":
        Path(f"{name}.cu").write_text(
            "static __global__ void helper(int *out) { *out = 1; }\n"
            f"__global__ void {name}(int *out) {{ *out = 2; }}\n"
            f"void run_{name}() {{ helper<<<1, 1>>>(nullptr); }}\n"
        )
    build_library("-lineinfo", "a.cu", "b.cu")
    assert definitions("helper(int*)", "b(int*)") == ["??:0", f"{Path.cwd()}/b.cu:2"]

    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    image = bytearray(Path("libops.so").read_bytes())
    image[section("libops.so", ".nv_fatbin")[1] + 15] = 0xFF  # The first fatbin's size.
    Path("libops.so").write_bytes(image)
    result = kblame("symbolize", "-e", "libops.so", "--kernel", "b(int*)")
    assert result.returncode == 1
    assert "libops.so has damaged device code at byte 0" in result.stderr
