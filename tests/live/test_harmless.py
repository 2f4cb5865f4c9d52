"""A job under `kblame run --profile` does and sees what it would alone."""

import os
import pty
import signal
import subprocess
import sys
import time

import pytest

from live_harness import JOBS, report, run, wait_for, warnings

COUNTER = """
import signal, sys
awaited = {int(sys.argv[1])}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
open("ready", "w").close()
signal.sigwait(awaited)
count = 1
while signal.sigtimedwait(awaited, 0.5):
    count += 1
sys.exit(count)
"""

NEW_BUFFERS = """
import resource, torch
from kblame._torch.markers import event
torch.set_num_threads(1)
x = torch.ones(2**20)
with torch.profiler.profile():
    for length in [200, *range(24, 129, 8)]:
        name = "kblame::line at=".ljust(length, "x")
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(40):
            with event(name):
                x + x
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
        print(faults * resource.getpagesize() // x.nbytes)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compare(habit, *flags):
    job = sys.executable, JOBS / "habits.py", habit
    done = run("kblame", "run", "--profile", "--quiet", *flags, "--", *job)
    assert done.stdout == run(*job).stdout
    return done


@pytest.mark.parametrize("habit", ["stack", "forks", "hooked_and_compiled"])
def test_it_sees_the_same(habit):
    assert warnings(compare(habit)) == []
    assert report("kblame-out")


def test_markers_of_any_length_let_a_tensors_memory_be_reused():
    _warm_up, *counts = map(int, run(sys.executable, "-c", NEW_BUFFERS).stdout.split())
    assert len(counts) == 14 and max(counts) < 20


def test_no_exception_of_a_signal_handler_is_lost():
    done = compare("interrupted", "--steps", 40)
    assert (done.stdout, warnings(done)) == ("40\n", [])


@pytest.mark.parametrize(
    ("habit", "flag"),
    [("leaves_its_loop", "--no-lines"), ("leaves_its_loop_on_a_thread", "--lines")],
)
def test_the_window_closes_when_the_loop_has_ended(habit, flag):
    (warning,) = warnings(compare(habit, flag))
    assert "ends after 1 whole steps: the job's loop seemed to have ended" in warning


def start_counter(tmp_path, number):
    command = "kblame", "run", "--profile", "--", sys.executable, "-c", COUNTER, str(int(number))
    job = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    wait_for(tmp_path / "ready", job)
    return job


def signal_each_process(leader, number):
    """As Slurm and systemd do."""
    children = run("pgrep", "-P", leader).stdout.split()
    for pid in [*map(int, children), leader]:
        os.kill(pid, number)


@pytest.mark.parametrize("send", [os.kill, os.killpg, signal_each_process])
def test_a_signal_arrives_once(tmp_path, send):
    job = start_counter(tmp_path, signal.SIGRTMIN)  # These queue, so none can hide a twin.
    send(job.pid, signal.SIGRTMIN)
    assert job.wait(30) == 1


@pytest.mark.parametrize("name", ["HUP", "TERM", "USR1", "ALRM", "URG", "XCPU"])
def test_a_schedulers_warning_reaches_the_job(tmp_path, name):
    number = getattr(signal, f"SIG{name}")
    job = start_counter(tmp_path, number)
    job.send_signal(number)
    assert job.wait(30) == 1


def test_a_signal_for_every_kblame_reaches_the_job(tmp_path):
    job = start_counter(tmp_path, signal.SIGRTMIN)
    run("pkill", f"-{int(signal.SIGRTMIN)}", "-s", job.pid, "-f", "kblame run")
    assert job.wait(30) == 1


def test_a_shell_can_stop_and_continue_it(tmp_path):
    shell, terminal = pty.fork()
    if not shell:
        os.execvp("bash", ["bash", "--norc", "-i"])
    try:
        job = "touch ready; while [ ! -e go ]; do sleep 0.1; done; exit 5"
        os.write(terminal, f"kblame run --profile -- sh -c '{job}'\n".encode())
        wait_for(tmp_path / "ready")
        os.write(terminal, b"\x1a")
        time.sleep(0.5)  # Ctrl-Z discards what has been typed.
        os.write(terminal, b"touch go; fg; echo $? >partial; mv partial status\n")
        wait_for(tmp_path / "status")
        assert (tmp_path / "status").read_text() == "5\n"
    finally:
        os.close(terminal)
        os.waitpid(shell, 0)


@pytest.mark.parametrize(
    ("flags", "code", "reason"),
    [
        ([], "pass", "ran no PyTorch model"),
        (["--delay", 1000], "import torch; torch.nn.Linear(1, 1)(torch.ones(1))", "lower --delay"),
    ],
)
def test_one_line_says_why_there_is_no_profile(tmp_path, flags, code, reason):
    done = run("kblame", "run", "--profile", *flags, "--", sys.executable, "-c", code)
    assert [reason in line for line in done.stderr.splitlines()] == [True]
    assert list((tmp_path / "kblame-out").iterdir()) == []


def test_a_trigger_that_nobody_hears(tmp_path):
    done = run("kblame", "trigger", tmp_path, "--timeout", 1, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "no job answered" in done.stderr
    assert "nonesuch" in run("kblame", "trigger", "nonesuch", check=False).stderr
