"""Building the test programs, and asking kblame and its peers about them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

INPUTS = Path(__file__).resolve().parent / "inputs"


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return program


def tool(program, *arguments, **options):
    words = [need(str(program)), *map(str, arguments)]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def build(output, *flags, compiler="g++"):
    sources = [INPUTS / "server.cpp", "-x", "c", INPUTS / "other.c"]
    tool(compiler, "-O2", "-g", "-Wl,--build-id", *flags, *sources, "-o", output, "-ldl")
    return Path(output).resolve()


def place(file, mark):
    """The `path:line` of the line that ends in the comment `mark`."""
    lines = (INPUTS / file).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return f"{INPUTS / file}:{number}"


def launches(program):
    return tool(program).split()


def launch_places():
    attend = place("layers.h", "attend")
    return [
        [attend, place("layers.h", "forward"), place("server.cpp", "step")],
        [attend, place("server.cpp", "lambda")],
    ]


def section(binary, name):
    """Its address, offset and size."""
    table = tool("readelf", "-SW", binary, stderr=subprocess.DEVNULL)
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)", table)
    return [int(number, 16) for number in found.groups()]


def code_addresses(binary):
    start, _, size = section(binary, ".text")
    return [hex(address) for address in range(start, start + size)]


def build_id(binary):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", binary))[1]


def kblame(*arguments, addresses=()):
    words = ["kblame", *map(str, arguments)]
    text = "".join(f"{address}\n" for address in addresses)
    return subprocess.run(words, input=text, capture_output=True, text=True, timeout=120)


def parse(text):
    """The output of -a -f: for each address, its (function, place) pairs, innermost first."""
    text = re.sub(r" \(discriminator \d+\)", "", text)
    answers = [answer.splitlines() for answer in re.split(r"(?m)^0x[0-9a-f]+\n", text)[1:]]
    return [list(zip(lines[::2], lines[1::2], strict=True)) for lines in answers]


def symbolize(binary, addresses, *flags):
    result = kblame("symbolize", "-afi", "-e", binary, *flags, addresses=addresses)
    assert (result.returncode, result.stderr) == (0, "")
    return parse(result.stdout)


def places(answers):
    return [[where for _, where in frames] for frames in answers]


def script(name, body):
    path = Path(name).resolve()
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
