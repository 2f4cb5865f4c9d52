"""Checks kblame's times and findings for stalled_job.py against that job's own clock.

usage: stalls.py record FOLDER [CASE...]   records the cases and checks them; needs the device alone
       stalls.py check FOLDER [CASE...]    checks such a folder again, on any machine

A case is FORM-RECORDER, as in `graph-cupti`, or `lost-records`.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

JOB = Path(__file__).with_name("stalled_job.py")
FORMS, RECORDERS = ("eager", "compiled", "graph"), ("profile", "cupti")
CASES = [f"{form}-{recorder}" for recorder in RECORDERS for form in FORMS] + ["lost-records"]
LIMITED_STEPS = 8  # The window of `lost-records`, which outgrows Kineto's smallest buffer.
STEPS = {"profile": 16, "cupti": 8, "records": 6 + 2 * LIMITED_STEPS}
WARM_UP_STEPS = 2
PEAK_IN_RATES = 10  # The limit that kblame is told, so that the finding is the same on any device.
LINES = {
    found[1]: f"{JOB.name}:{number}"
    for number, text in enumerate(JOB.read_text().splitlines(), 1)
    if (found := re.search(r"# @(\w+)", text))
}


class Skip(Exception):
    pass


def form_of(case):
    return "eager" if case == "lost-records" else case.partition("-")[0]


def start(folder, case, sizes):
    recorder = case.partition("-")[2]
    flags, variables = [f"--{recorder}"], {}
    if case == "lost-records":  # Kineto stops collecting once it has used this much.
        (folder / "kineto.conf").write_text("ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB=1\n")
        flags = ["--profile", f"--steps={LIMITED_STEPS}"]
        variables = {"KINETO_CONFIG": folder / "kineto.conf"}
    job = sys.executable, JOB, form_of(case), json.dumps(sizes), str(STEPS[recorder])
    with open(folder / f"{case}.stderr", "w") as errors:
        return subprocess.Popen(
            ["kblame", "run", *flags, "--quiet", "-o", folder / case, "--", *job],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )


def record(folder, cases):
    """Yields each case as it ends. The jobs start side by side, and then run in turn."""
    folder.mkdir(parents=True, exist_ok=True)
    done = subprocess.run([sys.executable, JOB, "size"], capture_output=True, text=True)
    if done.returncode:
        raise Skip(f"the job fails without kblame: {done.stderr.strip()[-300:]}")
    (folder / "plan.json").write_text(done.stdout.splitlines()[-1])
    sizes = json.loads((folder / "plan.json").read_text())["sizes"]
    print(f"A matmul of width {sizes['width']} takes {1e6 * sizes['matmul_s']:.0f} us.")
    with contextlib.ExitStack() as stack:
        jobs = {case: stack.enter_context(start(folder, case, sizes)) for case in cases}
        for job in jobs.values():
            job.stdout.readline()
        for case, job in jobs.items():
            output = job.communicate("\n")[0]
            outcome = {"status": job.returncode, "output": output}
            (folder / f"{case}.json").write_text(json.dumps(outcome))
            for page in (folder / case).glob("kblame.*"):
                page.unlink()
            yield case


class Run:
    """One recorded job: what kblame says of it, and what its own clock says."""

    def __init__(self, folder, case, output):
        self.folder, self.warnings, self.flags = folder / case, set(), []
        clocks = json.loads(output.splitlines()[-1])[WARM_UP_STEPS:]
        if case.endswith("cupti"):  # A recording has the start-up too.
            steps = [str(row["step"]) for row in self.ask("report", "--by", "step")]
            last = max((int(step) for step in steps if step.isdigit()), default=len(clocks))
            self.flags = ["--step", f"{last - len(clocks) + 1}-{last}"]
        else:  # The first timed step only warms the profiler up.
            clocks = [clock for clock in clocks if clock["is_timed"]][1:] or clocks
        self.clock = {name: statistics.mean(c[name] for c in clocks) for name in clocks[0]}

    def ask(self, command, *flags):
        words = ["kblame", command, self.folder, *self.flags, *flags, "--format", "json"]
        done = subprocess.run(words, capture_output=True, text=True)
        self.warnings.update(done.stderr.splitlines())
        return json.loads(done.stdout or "[]")


def total(rows, column, tag=None):
    """Over the rows of a tagged line, or over all."""
    places = [(row.get("line") or row.get("source") or "", row[column] or 0) for row in rows]
    return sum(value for place, value in places if not tag or place.endswith(LINES[tag]))


def near(truth, share):
    return (1 - share) * truth, (1 + share) * truth


def times(run, alone, matmuls):
    """Yields (what, kblame's figure, least, most). Lost records make times and launches too low."""
    clock = run.clock
    wall = run.ask("report", "--metric", "wall")
    step_us = total(wall, "per_step_us")
    yield "step", step_us, *near(clock["step"], 0.1)
    yield "step, against the job without kblame", step_us, *near(alone["step"], 0.25)
    idle_us = step_us * total(wall, "idle_us") / (total(wall, "wall_us") or 1)
    stalls_us = clock["host"] + clock["data"]
    yield "idle", idle_us, 0.8 * stalls_us, stalls_us + 0.1 * clock["step"]
    device = run.ask("report")
    steps = total(device, "time_us") / (total(device, "per_step_us") or 1) or 1
    for tag, count in matmuls.items():
        truth = clock["busy"] * count / sum(matmuls.values())
        yield f"wall time of line `{tag}`", total(wall, "per_step_us", tag), *near(truth, 0.2)
        # cuBLAS may add a memset and a reduction to each matmul.
        launches = total(device, "calls", tag) / steps
        yield f"launches of line `{tag}`", launches, 0.99 * count, 3.01 * count
    waits = run.ask("report", "--metric", "sync")
    yield "waiting in .cpu()", total(waits, "per_step_us", "sync"), *near(clock["sync"], 0.25)


def gains(run, alone, plan, case):
    """Yields (what, kblame's figure, least, most) for the findings."""
    clock, matmuls = run.clock, plan["matmuls"]
    tflops = 2 * plan["sizes"]["width"] ** 3 * sum(matmuls.values()) / clock["busy"] / 1e6
    limits = f"--peak-tflops={PEAK_IN_RATES * tflops}", "--peak-gbs=1000000"
    findings = run.ask("explain", *limits)
    for finding in findings:
        print(
            f"    {finding['kind']} at {Path(finding['source'] or '-').name}:", finding["gain_us"]
        )

    def gain(kinds, tag=None):
        return total([row for row in findings if row["kind"] in kinds], "gain_us", tag)

    stalls_us = clock["host"] + clock["data"]
    if case.endswith("profile"):
        yield "gain of `host` on its line", gain({"host"}, "host"), *near(clock["host"], 0.3)
        yield "gain of `data` on its line", gain({"data"}, "data"), *near(clock["data"], 0.3)
    # A recording has no stack samples, so it has the stalls without their lines.
    yield "gain of both stalls", gain({"host", "data"}), *near(stalls_us, 0.25)
    yield "gain of the hidden stall", gain({"host"}, "hidden"), 0, 0
    # A sync's gain assumes that `data` is fixed first, which leaves one stall to hide.
    yield "gain of `sync`", gain({"sync"}, "sync"), *near(min(clock["sync"], clock["host"]), 0.3)
    others = {finding["kind"] for finding in findings} - {"host", "data", "sync", "roofline"}
    yield "gain of what was not planted", gain(others), 0, 0
    if case in ("eager-profile", "compiled-profile", "compiled-cupti"):  # The rest have no FLOPs.
        line_us = clock["busy"] * matmuls["four"] / sum(matmuls.values())
        excess_us = line_us * (1 - 1 / PEAK_IN_RATES)
        # A recorder's own work leaves the host less to spare. If waiting for room in the queue
        # counted as the host's work, the gain would be about a third of this.
        least_us = 0.6 * min(excess_us, alone["step"] - alone["hosts_own"])
        yield "gain of `roofline`", gain({"roofline"}, "four"), least_us, 1.15 * excess_us


def lost_records(run, matmuls):
    """Steps without records are not idle: a warning says so, and the host gets no more blame."""
    launches = run.ask("report", "--by", "step")
    whole = [row for row in launches if row["calls"] >= sum(matmuls.values())]
    if len(whole) >= LIMITED_STEPS:
        raise Skip("Kineto lost no records, though its buffers were limited")
    findings = run.ask("explain")
    blamed = [row for row in findings if row["kind"] in ("host", "data", "launch-bound")]
    yield "warnings", len(run.warnings), 1, float("inf")
    stalls_us = run.clock["host"] + run.clock["data"]
    yield "gain blamed on the host", total(blamed, "gain_us"), 0, 1.5 * stalls_us


def faults(folder, case):
    plan = json.loads((folder / "plan.json").read_text())
    alone = plan["alone"][form_of(case)]
    if "error" in alone:
        raise Skip(f"the job fails without kblame: {alone['error']}")
    if alone["hosts_own"] > 0.8 * alone["step"] or alone["sync"] < 0.05 * alone["step"]:
        raise Skip("the device does not bound the job without kblame; is the machine busy?")
    outcome = json.loads((folder / f"{case}.json").read_text())
    errors = (folder / f"{case}.stderr").read_text(errors="replace")
    if outcome["status"]:
        print(errors[-2000:])
        yield f"the job's exit status is {outcome['status']}"
        return
    run = Run(folder, case, outcome["output"])
    if case == "lost-records":
        figures = list(lost_records(run, plan["matmuls"]))
    else:
        figures = [*times(run, alone, plan["matmuls"]), *gains(run, alone, plan, case)]
        yield from sorted(run.warnings | set(re.findall(r"^kblame: warning:.*", errors, re.M)))
    for what, figure, least, most in figures:
        text = f"{what} is {figure:.0f}, and should be {least:.0f} to {most:.0f}"
        print(f"  {text}")
        if not least <= figure <= most:
            yield text


def verdict(folder, case):
    print(f"{case} (times are in microseconds a step):")
    try:
        found = list(faults(folder, case))
    except Skip as reason:
        print(f"SKIPPED {case}: {reason}")
        return True
    print(f"FAILED {case}: {'; '.join(found)}" if found else f"{case}: right")
    return not found


def main(action, folder, *cases):
    folder, cases = Path(folder).resolve(), cases or CASES
    try:
        ready = record(folder, cases) if action == "record" else cases
        verdicts = [verdict(folder, case) for case in ready]
    except Skip as reason:
        print(reason)
        return 77
    return int(not all(verdicts))


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("record", "check"):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
