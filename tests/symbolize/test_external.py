"""A chosen addr2line."""

import shutil
from pathlib import Path

import pytest

from native_tools import kblame, launch_places, launches, need, parse, places, script, symbolize


@pytest.mark.parametrize("program", ["addr2line", "llvm-addr2line", "eu-addr2line"])
def test_real_programs_answer_as_the_built_in_reader(server, program, cache):
    addresses = [*launches(server), "0"] * 2
    found = symbolize(server, addresses, "-C", "--addr2line", need(program))
    assert not cache.exists()
    assert places(found) == [*launch_places(), ["??:0"]] * 2
    assert [name for name, _ in found[0][1:]] == [
        "model::Block<float>::forward(int) const",
        "model::step(int)",
    ]


def logging_program(name):
    return script(name, f'echo "{name} $*" >> log; exec {need("addr2line")} "$@"')


def test_the_flag_outranks_our_variable_which_outranks_pytorchs(server, monkeypatch):
    def chosen(*flags):
        Path("log").write_text("")
        symbolize(server, launches(server), *flags)
        return {line.split()[0] for line in Path("log").read_text().splitlines()}

    monkeypatch.setenv("TORCH_ADDR2LINE_BINARY", str(logging_program("torch")))
    assert chosen() == {"torch"}
    monkeypatch.setenv("KBLAME_ADDR2LINE", str(logging_program("ours")))
    assert chosen() == {"ours"}
    assert chosen("--addr2line", logging_program("flag")) == {"flag"}
    assert chosen("--addr2line", "") == set()


def test_one_process_serves_a_binary_and_no_shell_reads_its_name(server):
    binary = shutil.copy(server, "a b; $(touch injected)")
    addresses = launches(server) * 10_000  # More than a pipe holds, in both directions.
    found = symbolize(binary, addresses, "--addr2line", logging_program("my addr2line"))
    assert places(found) == launch_places() * 10_000
    assert Path("log").read_text().count(binary) == 1
    assert not Path("injected").exists()


@pytest.mark.parametrize("through_script", [False, True])
def test_kblame_does_not_run_itself_forever(server, monkeypatch, through_script):
    wrapper = script("wrapper", 'exec kblame symbolize "$@"')
    monkeypatch.setenv("TORCH_ADDR2LINE_BINARY", str(wrapper) if through_script else "kblame")
    assert places(symbolize(server, launches(server))) == launch_places()


FAULTS = {
    "dies": ("exit 3", "ended without answering"),
    "hangs": ("sleep 60", "gave no answer"),
    "babbles": ("yes 0x123", "does not answer as addr2line does"),
}


def test_a_typo_fails_at_once(server):
    result = kblame("symbolize", "-e", server, "--addr2line", "addr2lime")
    assert result.returncode == 1
    assert "addr2lime: No such file or directory" in result.stderr


@pytest.mark.parametrize("fault", FAULTS)
def test_a_program_that_never_works_is_an_error(server, monkeypatch, fault):
    monkeypatch.setenv("KBLAME_ADDR2LINE_TIMEOUT", "2")
    body, cause = FAULTS[fault]
    result = kblame("symbolize", "-e", server, "--addr2line", script("faulty", body))
    assert result.returncode == 1
    assert f"faulty {cause}" in result.stderr


@pytest.mark.parametrize("fault", FAULTS)
def test_a_later_fault_is_a_warning(server, monkeypatch, fault):
    monkeypatch.setenv("KBLAME_ADDR2LINE_TIMEOUT", "2")
    body, cause = FAULTS[fault]
    works_once = f'[ -e tried ] || {{ touch tried; exec {need("addr2line")} "$@"; }}\n{body}'
    words = ["symbolize", "-afi", "-e", server, "--addr2line", script("faulty", works_once)]
    result = kblame(*words, addresses=launches(server))
    assert result.returncode == 0
    assert places(parse(result.stdout)) == launch_places()
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("kblame: warning: ")
    assert f"faulty {cause}" in warning
