import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from native_tools import (
    build,
    build_id,
    code_addresses,
    launch_places,
    launches,
    places,
    section,
    symbolize,
)


def entries(cache):
    return {path: path.read_bytes() for path in cache.glob("*/*")}


def test_only_the_units_asked_about_are_read(server, cache):
    symbolize(server, launches(server))
    (folder,) = cache.iterdir()
    assert folder.name.startswith(build_id(server))
    first = len(entries(cache))
    symbolize(server, code_addresses(server))
    assert len(entries(cache)) == first + 1


def test_a_warm_cache_replaces_the_dwarf(server):
    expected = symbolize(server, launches(server))
    _, offset, size = section(server, ".debug_info")
    image = bytearray(server.read_bytes())
    image[offset : offset + size] = bytes(size)
    Path("blanked").write_bytes(image)
    assert symbolize("blanked", launches(server)) == expected


DAMAGE = {
    "emptied": lambda own, other: b"",
    "cut": lambda own, other: own[: len(own) // 2],
    "zeroed": lambda own, other: bytes(len(own)),
    "one bit": lambda own, other: own[:20] + bytes([own[20] ^ 1]) + own[21:],
    "swapped": lambda own, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entries_are_rebuilt(server, cache, damage):
    addresses = code_addresses(server)
    expected = symbolize(server, addresses)
    sound = entries(cache)
    contents = list(sound.values())
    for index, path in enumerate(sound):
        path.write_bytes(DAMAGE[damage](contents[index], contents[index - 1]))
    assert symbolize(server, addresses) == expected
    assert entries(cache) == sound


def test_processes_share_the_cache(server, cache):
    addresses = code_addresses(server)
    expected = symbolize(server, addresses)
    sound = entries(cache)
    shutil.rmtree(cache)
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(symbolize, [server] * 8, [addresses] * 8))
    assert found == [expected] * 8
    assert entries(cache) == sound


def test_it_works_without_a_cache(server, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert places(symbolize(server, launches(server))) == launch_places()


def test_a_rebuilt_binary_pushes_out_only_old_entries(server, cache):
    symbolize(server, launches(server))
    (recent,) = cache.iterdir()
    old = shutil.copytree(recent, cache / "old")
    os.utime(old, (0, 0))
    rebuilt = build("server", "-O1")
    assert places(symbolize(rebuilt, launches(rebuilt))) == launch_places()
    assert recent.exists()
    assert not old.exists()
