"""What the commands say, and refuse to say, when a fused kernel's division is in doubt."""

import json
import random
import re
from pathlib import Path

import pytest

from fused_job import (
    CODE,
    KERNEL,
    SOURCE,
    STATEMENTS,
    binary,
    job,
    origins,
    remark,
    samples_text,
    statement_fields,
    statement_rows,
)
from test_inside_kernels import line_table, sampled, times
from traces import FIXTURES, Profile, graph, kblame, save_map, site, source_file


def stepped(folder, samples=None, duration=1000, stall=0):
    """Five steps, each with one call of the kernel on the CPU."""
    Path(folder).mkdir()
    profile = Profile()
    for step in range(5):
        with profile.annotation(f"ProfilerStep#{step}"):
            with profile.graph("key"):
                profile.cpu_call(KERNEL, duration + step)
            with profile.frame("m.py(9): slow"):
                profile.now += stall
    profile.save(f"{folder}/job.pt.trace.json")
    fused = site(KERNEL, *origins(), code=CODE, more=statement_fields(STATEMENTS))
    save_map(graph("key", fused), source_file("m.py", SOURCE), path=f"{folder}/job.kbmap")
    if samples:
        lines = [[count, line] for count, line in zip(samples, (3, 5, 6), strict=True) if count]
        Path(f"{folder}/job.kbinside").write_text(samples_text(lines))
    return folder


def verdicts(old, new, by="line"):
    done = kblame("diff", old, new, "--by", by, "--format", "json")
    return {row[by]: row["verdict"] for row in json.loads(done.stdout)}, done.stderr


@pytest.mark.parametrize("command", ["report", "annotate", "explain"])
def test_footers_say_what_was_estimated(command):
    told = kblame(command, stepped("estimated")).stdout
    assert re.search(r"100.0% of the operators' time .* by an estimate.*--inside", told)
    assert "estimate" not in kblame(command, stepped("measured", (50, 50, 50))).stdout
    assert re.search(r"100.0% of the kernel time .*Nsight Compute", kblame(command, *job()).stdout)
    assert "rough estimate" in kblame(command, *job(statements=())).stdout


def test_the_page_says_what_was_estimated(report):
    told = report(stepped("estimated")).inner_text("#notices")
    assert re.search(r"100.0% of this time .* by an estimate", told)
    assert not report(stepped("measured", (50, 50, 50))).inner_text("#notices")


def test_a_table_of_whole_kernels_needs_no_such_footer():
    assert "estimate" not in kblame("report", *job(), "--by", "kernel").stdout


def test_an_unknown_function_costs_as_much_as_a_dear_one():
    statements = [(4, 0, "add", 1, 0), (5, 1, "special_new", 1, 0), (6, 2, "pow", 1, 0)]
    wanted = {"m.py:1": 1000 / 201, "m.py:2": 100_000 / 201, "m.py:3": 100_000 / 201}
    assert times(*job(statements=statements)) == pytest.approx(wanted, abs=0.01)


def test_diff_gives_no_verdict_that_the_method_explains():
    old, new = stepped("old"), stepped("new", (50, 900, 50))
    found, warning = verdicts(old, new)
    assert {found[f"m.py:{line}"] for line in (1, 2, 3)} == {"unknown"}
    assert "measured for 0% of their time in old, and for 100% in new" in warning
    assert verdicts(old, new, "kernel") == ({KERNEL: "same"}, "")
    gate = kblame("diff", old, new, "--name", "m.py:2", "--fail-above", 5, status=1)
    assert "cannot judge" in gate.stderr
    assert verdicts(old, stepped("slow", duration=2000), "line")[0]["m.py:2"] == "slower"


def test_diff_counts_the_samples_error_as_noise():
    draw = random.Random(24)
    runs = []
    for name in "abcdef":
        drawn = draw.choices(range(3), (1, 30, 69), k=200)
        runs.append(stepped(name, [drawn.count(line) for line in range(3)]))
    for new in runs[1:]:
        found, warning = verdicts(runs[0], new)
        assert set(found.values()) <= {"noise", "same"} and not warning
    found, _ = verdicts(runs[0], stepped("changed", (2, 140, 58)))
    assert (found["m.py:2"], found["m.py:3"]) == ("slower", "faster")


@pytest.mark.parametrize(("neighbour", "kept"), [("constant", 0), ("mul", 4)])
def test_a_functions_slow_path_does_not_inflate_its_neighbour(neighbour, kept):
    statements = [(4, 0, "add", 64, 0), (5, 1, "sin", 64, 0), (6, 2, neighbour, 64, 0)]
    table = line_table((1, 2, 1, 0), (1, 4, 1, 0), (19, 5, 1, 0), (160, 6, 1, 0), (1, 6, 1, 0))
    found = times(*job(binary(table=table, threads=64), statements=statements))
    assert found["m.py:2"] == pytest.approx(1000 * 19 / (20 + kept), abs=0.01)
    assert found.get("m.py:3", 0) == pytest.approx(1000 * kept / (20 + kept), abs=0.01)


def test_remarks_on_the_backward_pass_say_so():
    more = remark("layout copy", 0, 3, size=1 << 16) + remark("recomputed", 1, 5)
    told = kblame("annotate", *job(more=more, phase=2)).stdout
    assert "%: In the backward pass, it copies 64 KiB" in told
    assert "%: The backward pass computes it again." in told


def sampled_with_twin(twin_ran):
    profile, _, _ = sampled([[40, 3], [60, 5]])
    more = statement_fields(STATEMENTS)
    own = site(KERNEL, *origins(), code=CODE, more=more)
    twin = site(KERNEL, "m.py:7", "m.py:8", "m.py:9", code=CODE, more=more)
    inputs = profile, "--map", save_map(graph("key", own), graph("twin", twin))
    samples = json.loads(Path("job.kbinside").read_text())
    samples["kernels"][0]["sites"] += [["id-twin", KERNEL]] * twin_ran
    Path("job.kbinside").write_text(json.dumps(samples))
    return inputs


@pytest.mark.parametrize("twin_ran", [True, False])
def test_samples_that_other_lines_share_are_called_an_average(twin_ran):
    inputs = sampled_with_twin(twin_ran)
    assert ("averaged over several" in statement_rows(*inputs)[0]["division"]) == twin_ran
    assert ("averaged over several" in kblame("report", *inputs).stdout) == twin_ran


@pytest.mark.parametrize("twin_ran", [True, False])
def test_the_page_calls_shared_samples_an_average(report, twin_ran):
    told = report(*sampled_with_twin(twin_ran)).inner_text("#notices")
    assert ("averaged over several" in told) == twin_ran
    assert "estimate" not in told


def test_filters_do_not_misrepresent_a_kernel():
    chosen = "annotate", *job(), "--kernel", KERNEL
    assert "the filters keep no kernel" in kblame(*chosen, "--phase", "backward", status=1).stderr
    listing = kblame(*chosen, "--name", "m.py:2").stdout
    assert listing.startswith(f"{KERNEL}: 100.0%, 1.000 ms in 1 call\n")
    assert "--name keeps 0.150 ms of it" in listing and "15.0%  m.py:2  z = y.exp()" in listing


@pytest.mark.parametrize(
    ("content", "complaint"), [(b"", "is empty"), (b"NVR\0\2\0\0\0\x08\1", "is cut short")]
)
def test_a_report_with_nothing_in_it(content, complaint):
    Path("k.ncu-rep").write_bytes(content)
    assert complaint in kblame("report", "k.ncu-rep", status=1).stderr
    assert complaint in kblame("report", *job(), "k.ncu-rep", status=1).stderr


def test_the_limit_gives_a_line_only_its_part_of_a_kernel():
    inputs = stepped("job", (20, 50, 30), duration=10_000, stall=5000)
    assert "operators: 10 ms, 5.0 ms of it at m.py:2." in kblame("explain", inputs).stdout


def test_the_outlook_agrees_with_a_gain_that_the_flight_record_measured():
    """The job waited for a CPU, mostly inside its operators."""
    told = kblame("explain", FIXTURES / "starved").stdout
    assert "1. cpu: saves about 67 ms a step" in told
    assert "about 110 ms instead of 180 ms. The limit would be the operators: 110 ms" in told


@pytest.mark.parametrize(
    ("ending", "told"), [("kill -SEGV $$", "died of signal 11"), ("exit 3", "exit status 3")]
)
def test_a_job_that_fails_is_not_told_to_run_more_steps(ending, told):
    note = "echo 'run more, or lower --wait' > out/.kblame-$KBLAME_JOB-1.note"
    command = "run", "--profile", "-o", "out", "--", "sh", "-c", f"{note}; {ending}"
    warning = kblame(*command, status=(-11, 3)).stderr
    assert told in warning and "--wait" not in warning


def test_no_gain_exceeds_the_step_when_recording_slowed_the_sampled_steps():
    """Its sampled steps take 7 ms, one of them 53, and the job's others 0.47."""
    told = kblame("explain", FIXTURES / "simulated/inflated", "--all", "--format", "json").stdout
    gains_us = {each["kind"]: each["gain_us"] for each in json.loads(told)}
    assert gains_us["launch-bound"] == pytest.approx(469 - 13.5, abs=2)
    assert "host" not in gains_us
