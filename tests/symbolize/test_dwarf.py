"""The built-in reader, against the source and against llvm-addr2line."""

import random
import shutil
from pathlib import Path

import pytest

from native_tools import (
    build,
    build_id,
    code_addresses,
    kblame,
    launch_places,
    launches,
    need,
    parse,
    place,
    places,
    section,
    symbolize,
    tool,
)

BUILDS = [
    "g++ -gdwarf-5",
    "g++ -gdwarf-4 -no-pie",
    "g++ -gdwarf-3 -O0",
    "g++ -gdwarf-5 -gdwarf64",
    "g++ -g1",
    "g++ -flto",
    "g++ -ffunction-sections -Wl,--gc-sections",
    "clang++ -gdwarf-5 -ffunction-sections -Wl,--gc-sections",
    "clang++ -gdwarf-4",
]


def differences_from_llvm(binary, addresses):
    """The answers that differ, and the number of those that LLVM has a line for."""
    text = tool("llvm-addr2line", "-afi", "-e", binary, input="\n".join(addresses))
    rows = zip(addresses, parse(text), symbolize(binary, addresses), strict=True)
    resolved = [row for row in rows if not row[1][0][1].endswith(":0")]
    return [row for row in resolved if row[1] != row[2]], len(resolved)


@pytest.mark.parametrize("command", BUILDS)
def test_launches_show_their_inlined_calls(command):
    compiler, *flags = command.split()
    program = build("server", *flags, compiler=compiler)
    assert places(symbolize(program, launches(program))) == launch_places()


@pytest.mark.parametrize("command", ["g++ -fPIC -shared", "clang++ -gdwarf-5 -ffunction-sections"])
def test_every_address_agrees_with_llvm(command):
    compiler, *flags = command.split()
    binary = build("binary", *flags, compiler=compiler)
    different, resolved = differences_from_llvm(binary, code_addresses(binary))
    assert resolved > 300
    assert different == []


def test_python_agrees_with_llvm():
    python = shutil.which(need("python3.11d"))
    start, _, size = section(python, ".text")
    chosen = random.Random(0).choices(range(start, start + size), k=100_000)
    different, resolved = differences_from_llvm(python, list(map(hex, chosen)))
    assert resolved > 90_000
    assert len(different) <= resolved // 1000, different[:3]


def test_names_are_demangled_on_request(server):
    first = launches(server)[:1]
    assert [name for name, _ in symbolize(server, first, "-C")[0]] == [
        "attend",
        "model::Block<float>::forward(int) const",
        "model::step(int)",
    ]
    assert symbolize(server, first)[0][-1][0] == "_ZN5model4stepEi"


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(server, method):
    if method not in tool("objcopy", "--help"):
        pytest.skip(f"this objcopy lacks {method}")
    tool("objcopy", f"--compress-debug-sections={method}", server, "small")
    assert Path("small").stat().st_size < server.stat().st_size
    assert places(symbolize("small", launches(server))) == launch_places()


def split(program, debug_file, *flags):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", program, debug_file)
    tool("objcopy", "--strip-all", *flags, program, "stripped")


@pytest.mark.parametrize("path", ["server.debug", ".debug/server.debug"])
def test_debug_file_by_link(server, path):
    split(server, path, f"--add-gnu-debuglink={path}")
    assert symbolize("stripped", launches(server)) == symbolize(server, launches(server))


@pytest.mark.parametrize("layout", [".build-id/{}/{}.debug", "any/folder/any-name"])
def test_debug_file_by_build_id(server, layout):
    split(server, "store/" + layout.format(build_id(server)[:2], build_id(server)[2:]))
    assert places(symbolize("stripped", launches(server))) == [["??:0"], ["??:0"]]
    found = symbolize("stripped", launches(server), "--debug-dir", "store")
    assert found == symbolize(server, launches(server))


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debug_file_of_another_build_is_refused(identity):
    program = build("server", f"-Wl,--build-id={identity}")
    split(program, "server.debug", "--add-gnu-debuglink=server.debug")
    assert places(symbolize("stripped", launches(program))) == launch_places()

    tool("objcopy", "--only-keep-debug", build("other", "-O1"), "server.debug")
    result = kblame("symbolize", "-e", "stripped", addresses=launches(program))
    assert result.stdout == "??:0\n??:0\n"
    assert result.stderr.startswith("kblame: warning: ")
    assert "server.debug is another build" in result.stderr


def test_entries_shared_by_dwz(server):
    shutil.copy(server, "server")
    shutil.copy(server, "second")
    tool("dwz", "-m", "shared.debug", "server", "second")
    addresses = code_addresses(server)
    Path("shared.debug").rename("hidden")
    assert "cannot find shared.debug" in kblame("symbolize", "-e", "server", *addresses).stderr
    Path("hidden").rename("shared.debug")
    assert symbolize("server", addresses) == symbolize(server, addresses)


def test_split_dwarf_gives_the_innermost_line():
    program = build("server", "-gsplit-dwarf")
    assert places(symbolize(program, launches(program))) == [[place("layers.h", "attend")]] * 2


def test_without_dwarf_the_symbol_and_then_the_offset(server):
    first = launches(server)[0]
    tool("objcopy", "--strip-debug", server, "symbols")
    assert symbolize("symbols", [first], "-C") == [[("model::step(int)", "??:0")]]
    tool("objcopy", "--strip-all", server, "bare")
    assert symbolize("bare", [first, "0"]) == [[(f"bare+{first}", "??:0")], [("??", "??:0")]]


def test_exported_symbols_name_only_their_own_code():
    program = build("server", "-rdynamic", "-s")
    step, retry = launches(program)
    found = symbolize(program, [step, retry], "-C")
    assert found == [[("model::step(int)", "??:0")], [(f"server+{retry}", "??:0")]]
