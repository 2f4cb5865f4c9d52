"""`kblame symbolize` as a stand-in for addr2line, and on damaged files."""

import os
import random
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from native_tools import (
    INPUTS,
    build,
    code_addresses,
    kblame,
    launches,
    place,
    script,
    section,
    symbolize,
    tool,
)


@pytest.mark.parametrize("flags", ["", "-f", "-a -i", "-C -f -s", "-afiCp", "-ips"])
def test_flags_mean_what_they_do_to_addr2line(server, flags):
    # GNU's gives a static inlined function its caller's name, so it is not asked for that one.
    address = hex(int(launches(server)[0], 16) + 1) if "f" in flags else launches(server)[0]
    words = [*flags.split(), "-e", server, address]
    assert kblame("symbolize", *words).stdout == tool("addr2line", *words)


def test_each_line_is_answered_before_the_next_is_sent(server):
    words = ["kblame", "-C", "-f", "-e", server]  # As PyTorch runs it.
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        for address in launches(server):
            print(address, file=child.stdin, flush=True)
            assert child.stdout.readline() == "attend\n"
            assert child.stdout.readline() == place("layers.h", "attend") + "\n"
    assert child.returncode == 0


def test_every_line_gets_one_answer(server):
    address = launches(server)[0]
    text = f"\ufeff{address}\r\n\nnonsense\n{'f' * 40}\n  {address[2:].upper()}"
    line = place("layers.h", "attend")
    found = tool("kblame", "symbolize", "-e", server, input=text)
    assert found.splitlines() == [line, "??:0", "??:0", "??:0", line]


def test_a_path_cannot_break_the_protocol():
    program = build("server", f"-fdebug-prefix-map={INPUTS}=/two\nlines\033[2J")
    (frames,) = symbolize(program, launches(program)[:1])
    assert len(frames) == 3
    assert all(where.startswith("/two") and where.isprintable() for _, where in frames)


def test_bad_usage():
    assert kblame("symbolize").returncode == 2
    assert kblame("symbolize", "-e", "x", "--nonsense").returncode == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "cannot find missing"),
        ("empty", "empty is not an ELF file"),
        ("text", "text is not an ELF file"),
        ("folder", "folder is not an ELF file"),
        ("pipe", "pipe is not an ELF file"),
        ("header", "header is cut short"),
        ("half", "half is cut short"),
        ("other.o", "other.o is neither an executable nor a shared library"),
    ],
)
def test_unusable_files(server, name, cause):
    whole = server.read_bytes()
    Path("empty").touch()
    Path("text").write_text("#!/bin/sh\n")
    Path("folder").mkdir()
    os.mkfifo("pipe")
    Path("header").write_bytes(whole[:20])
    Path("half").write_bytes(whole[: len(whole) // 2])
    tool("gcc", "-c", INPUTS / "other.c")
    result = kblame("symbolize", "-e", name, "0x1000")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"kblame: error: {cause}")


def test_a_damaged_unit_is_an_error_and_spares_the_others(server):
    image = bytearray(server.read_bytes())
    image[section(server, ".debug_line")[1] + 4] = 99  # The first line program's version.
    Path("damaged").write_bytes(image)
    result = kblame("symbolize", "-fC", "-e", "damaged", addresses=code_addresses(server))
    assert result.returncode == 1
    assert "the unit at byte 0 of .debug_info in damaged" in result.stderr
    assert "model::step(int)\n??:0\n" in result.stdout
    assert f"other_unit\n{INPUTS}/other.c:6\n" in result.stdout


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_rnglists", ".symtab"])
def test_random_damage_never_crashes(server, name, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    _, offset, size = section(server, name)
    chance = random.Random(name)
    addresses = code_addresses(server)
    for _ in range(15):
        image = bytearray(server.read_bytes())
        for _ in range(1 + size // 200):
            image[offset + chance.randrange(size)] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        Path("damaged").write_bytes(image)
        words = ["kblame", "symbolize", "-Ce", "damaged", *addresses]
        result = subprocess.run(words, capture_output=True, timeout=120)
        assert result.stdout.count(b"\n") == len(addresses)
        assert result.returncode == (1 if result.stderr else 0)
        assert not result.stderr or b"damaged" in result.stderr


TRACEBACK = """
import ctypes, json, sys
from torch._C._profiler import gather_traceback, symbolize_tracebacks

stacks = []
callback = ctypes.CFUNCTYPE(None)(lambda: stacks.append(gather_traceback(False, False, True)))
ctypes.CDLL(sys.argv[1]).call_back(callback)
for frame in symbolize_tracebacks(stacks)[0]:
    print(f"{frame['name']} {frame['filename']}:{frame['line']}")
"""


@pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
def test_pytorch_symbolizes_through_kblame(monkeypatch):
    source = Path("caller.c").resolve()
    source.write_text("void call_back(void (*callback)(void))\n{\n    callback();\n}\n")
    tool("gcc", "-g", "-shared", "-fPIC", source, "-o", "libcaller.so")
    script("addr2line", "exit 1")  # So that only kblame can have answered.
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("TORCH_ADDR2LINE_BINARY", "kblame")
    monkeypatch.setenv("TORCH_SYMBOLIZE_MODE", "addr2line")
    frames = tool(sys.executable, "-c", TRACEBACK, Path("libcaller.so").resolve()).splitlines()
    assert f"call_back {source}:3" in frames
    assert any(frame.startswith("torch::CapturedTraceback::gather(") for frame in frames)
