"""1F1B schedules whose sends and receives wait on streams of their own, while the host goes on."""

import json
import random
from collections import defaultdict
from pathlib import Path

import pytest

import kblame as api
from test_pipelines import KERNEL, TRANSFER_US, note
from test_recorded_waits import MAIN, record, wait_on_stream
from timelines import explained, looping, predict
from traces import kblame

STEPS = 4


def schedule(stage, stages, microbatches):
    """Yields (direction, microbatch), with 1 for forward and -1 for backward."""
    ahead = min(stages - 1 - stage, microbatches)
    for turn in range(microbatches + ahead):
        if turn < microbatches:
            yield 1, turn
        if turn >= ahead:
            yield -1, turn - ahead


def exchange(job, kind, peer, stream, starts, buffers):
    """`starts` has the times at which the message's two ends began, as far as they are known."""
    wait_on_stream(job, stream, record(job, MAIN))
    with job.line(f"{kind}.py:1"), job.span("record_param_comms", args=note(kind, peer)):
        job.now += 1
        starts[kind] = start = max(job.now, job.free_at[0, stream])
        met = start if buffers and kind == "send" else max(starts.values())
        job.issue(KERNEL, met + TRANSFER_US - start, stream)["args"] |= note(kind, peer)
        job.now += 1
    if kind == "recv":
        wait_on_stream(job, MAIN, record(job, stream))


def clip_gradients(job, rank, starts):
    """An all-reduce of all stages, as of the gradients' norm."""
    starts[rank] = start = max(job.now + 1, job.free_at[0, MAIN])
    with job.line("clip.py:1"):
        job.now += 1
        work = job.issue("ncclDevKernel_AllReduce", max(starts.values()) + 30 - start)
        work["args"] |= {"Collective name": "allreduce", "Process Group Name": "0"}
        job.now += 1


def run_stage(stage, times, microbatches, buffers, starts, clips):
    def step(job):
        for way, batch in schedule(stage, len(times), microbatches):
            before, after = stage - way, stage + way
            if before in range(len(times)):
                message = starts[job.steps, batch, before, stage]
                exchange(job, "recv", before, 20 + way, message, buffers)
            job.run(f"stage{stage}.py:{1 if way > 0 else 2}", times[stage] * (1 if way > 0 else 2))
            if after in range(len(times)):
                message = starts[job.steps, batch, stage, after]
                exchange(job, "send", after, 30 + way, message, buffers)
        if clips:
            clip_gradients(job, stage, starts[job.steps])
        job.wait("cudaDeviceSynchronize")

    return looping(step, STEPS, rank=stage)


def run(times, microbatches=4, buffers=False, clips=False):
    """Runs the stages again and again, until they agree on when each message began."""
    starts, before = defaultdict(dict), None
    while before != starts:
        before = {key: dict(ends) for key, ends in starts.items()}
        jobs = [
            run_stage(i, times, microbatches, buffers, starts, clips) for i in range(len(times))
        ]
    return jobs


def steps_of(job):
    return [event for event in job.events if event["name"].startswith("ProfilerStep#")]


def save(jobs):
    """The first step, in which the stages begin together, is left out."""
    Path("job").mkdir()
    for rank, job in enumerate(jobs):
        first = steps_of(job)[1]["ts"]
        job.events[:] = [event for event in job.events if event.get("ts", first) >= first]
        job.save(f"job/rank-{rank}.json")
    return "job"


@pytest.mark.parametrize("seed", range(8))
def test_a_faster_stage_gains_what_the_schedule_allows(seed):
    draw = random.Random(seed)
    times = [draw.randrange(2000, 9000) for _ in range(draw.randint(2, 4))]
    options = {"microbatches": draw.randint(2, 5), "buffers": seed % 4 == 0}
    job = save(run(times, **options))
    for stage in range(len(times)):
        faster = [time / (4 if i == stage else 1) for i, time in enumerate(times)]
        flags = [f"--speed-up=stage{stage}.py:{line}=4" for line in (1, 2)]
        true_us = steps_of(run(faster, **options)[0])[-1]["dur"]
        assert predict(job, *flags)["predicted_us"] == pytest.approx(true_us, rel=0.01)


def test_each_direction_is_matched_in_its_own_order():
    calls = defaultdict(float)
    for row in api.collectives(save(run([2000, 4000], microbatches=5))):
        calls[row["group"]] += row["calls"]
    assert calls == {"5 (0->1)": 5, "5 (1->0)": 5}


def test_the_stage_with_the_most_work_is_named_with_its_line():
    job = save(run([2000, 5000, 2000]))
    found = explained(job)["pipeline"]
    assert found["source"] == "stage1.py:2"
    assert "Rank 1 has the most work: 60.000 ms" in found["evidence"]
    waited_us = 1000 * float(found["evidence"].split("waits ")[1].split()[0])
    assert waited_us <= predict(job)["step_us"] - 36_000


def test_even_stages_are_not_told_to_move_layers():
    found = explained(save(run([3000, 3000, 3000])))["pipeline"]
    assert "about equal work" in found["evidence"] and "layers" not in found["advice"]


def test_a_rank_that_lacks_the_last_step_is_matched_in_the_others():
    jobs = run([2000, 5000, 2000])
    end = steps_of(jobs[1])[-1]["ts"]
    jobs[1].events[:] = [event for event in jobs[1].events if event.get("ts", 0) < end]
    flags = "--speed-up=stage1.py:1=2.5", "--speed-up=stage1.py:2=2.5"
    true_us = steps_of(run([2000] * 3)[0])[-1]["dur"]
    assert predict(save(jobs), *flags)["predicted_us"] == pytest.approx(true_us, rel=0.01)


@pytest.mark.parametrize("command", ["explain", "predict", "collectives"])
def test_messages_with_no_match_get_a_warning(command):
    job = save(run([2000, 2000, 5000]))
    assert not kblame(command, job).stderr
    Path(job, "rank-2.json").unlink()
    assert "24 send and receive kernels have no match" in kblame(command, job).stderr


def explained_with(times, ranks):
    job = save(run(times))
    return explained(*(f"{job}/rank-{rank}.json" for rank in ranks))


@pytest.mark.parametrize("times", [[9000, 2000, 5000], [2000, 9000, 5000], [2000, 2000, 5000]])
@pytest.mark.parametrize("given", [slice(1), slice(1, 2), slice(2)], ids=["one", "other", "both"])
def test_a_missing_slow_stage_is_not_taken_for_the_network_or_a_straggler(times, given):
    found = explained_with(times, [rank for rank in range(3) if times[rank] < max(times)][given])
    assert list(found) == ["pipeline"] and found["pipeline"]["gain_us"] == 0
    assert "cannot tell" in found["pipeline"]["evidence"]
    assert "every rank's profile" in found["pipeline"]["advice"]


@pytest.mark.parametrize("ranks", [[0, 1], [1, 2]])
def test_the_slow_stage_is_named_though_a_faster_one_is_missing(ranks):
    found = explained_with([2000, 9000, 5000], ranks)
    assert list(found) == ["pipeline"] and found["pipeline"]["source"] == "stage1.py:2"


@pytest.mark.parametrize("seed", range(12))
def test_streams_that_wait_in_a_circle_still_give_a_time(seed):
    """With kernels moved among the streams, the ranks' orders contradict one another."""
    draw = random.Random(seed)
    jobs = run([2000, 3000, 2500], microbatches=3)
    for kernel in (event for job in jobs for event in job.events if event.get("cat") == "kernel"):
        if draw.random() < 0.3:
            kernel["tid"] = draw.choice([MAIN, 19, 21, 29, 31])
        if kernel["name"] != KERNEL and draw.random() < 0.1 * (seed % 2):
            kernel["name"] = "ncclDevKernel_AllReduce"
    job = save(jobs)
    for flags in [], ["--cuda-graphs"], ["--without=recv.py:1"], ["--without=stage1.py:1"]:
        answer = predict(job, *flags)
        assert 0 < answer["predicted_us"] < 20 * answer["step_us"]


@pytest.mark.parametrize("seed", range(6))
def test_an_all_reduce_of_all_stages_does_not_hide_the_slow_one(seed):
    draw = random.Random(seed)
    times = [2000] * draw.randint(3, 6)
    slow = draw.randrange(len(times))
    times[slow] = draw.randrange(4000, 9000)
    job = save(run(times, clips=True))
    found = explained(job)
    assert list(found) == ["pipeline"] and found["pipeline"]["source"] == f"stage{slow}.py:2"
    mean_work_us = 4 * 3 * sum(times) / len(times)
    left_us = predict(job)["step_us"] - found["pipeline"]["gain_us"]
    assert mean_work_us < left_us < 1.1 * mean_work_us


def test_notes_without_a_peer_are_not_taken_for_the_network():
    jobs = run([2000, 5000, 2000])
    for event in (event for job in jobs for event in job.events):
        for name in "Src Rank", "Dst Rank":
            event.get("args", {}).pop(name, None)
    job = save(jobs)
    found = explained(job)
    assert list(found) == ["pipeline"] and "cannot tell" in found["pipeline"]["evidence"]
    assert "have no match" in kblame("predict", job).stderr


@pytest.mark.parametrize("ranks", [range(1, 6), range(5), [2]])
def test_one_missing_stage_of_many_is_blamed_on_nothing_else(ranks):
    assert list(explained_with([2000] * 6, ranks)) == ["pipeline"]


def test_a_prediction_says_that_a_missing_rank_may_be_the_limit():
    job = save(run([2000, 6000, 4000]))
    for path in Path(job).iterdir():
        trace = json.loads(path.read_text())
        trace["distributedInfo"]["world_size"] = 3
        path.write_text(json.dumps(trace))
    assert "longer than predicted" not in " ".join(kblame("predict", job).stdout.split())
    Path(job, "rank-2.json").unlink()
    assert "longer than predicted" in " ".join(kblame("predict", job).stdout.split())


def test_a_report_names_only_a_stage_that_has_more_work():
    job = save(run([2000, 2000, 5000, 2000]))
    shown = " ".join(kblame("report", job).stdout.split())
    assert "the straggler is rank 2" in shown and "the others wait 36.000 ms" in shown
    Path(job, "rank-2.json").unlink()
    assert "the straggler is" not in kblame("report", job).stdout
