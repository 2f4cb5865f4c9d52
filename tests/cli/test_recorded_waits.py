"""Kineto's cuda_sync events, which say what a stream or the host waited for."""

import pytest

from test_predict import critical
from timelines import looping, predict
from traces import kblame

MAIN, SIDE, OTHER = 7, 8, 9


def call(job, name):
    job.correlation += 1
    event = job.add("cuda_runtime", name, job.now, 1, {"correlation": job.correlation})
    job.now += 1
    return event


def record(job, stream):
    call(job, "cudaEventRecord")
    args = {"wait_on_stream": stream, "wait_on_cuda_event_record_corr_id": job.correlation}
    return args, job.free_at.get((0, stream), 0)


def add_note(job, name, stream, args):
    job.add(
        "cuda_sync", name, job.now, 0, {"correlation": job.correlation} | args, pid=0, tid=stream
    )


def wait_on_stream(job, stream, event, **wrong):
    call(job, "cudaStreamWaitEvent")
    add_note(job, "Stream Wait Event", stream, event[0] | wrong)
    job.free_at[0, stream] = max(job.free_at.get((0, stream), 0), event[1])


def wait_on_host(job, name, event):
    with job.line("wait.py:1"):
        waiting = call(job, f"cuda{name}Synchronize")
        is_event = name == "Event"
        stream = -1 if is_event else event[0]["wait_on_stream"]
        add_note(job, f"{name} Sync", stream, event[0] if is_event else {})
        job.now = max(job.now, event[1])
        waiting["dur"] = job.now - waiting["ts"]


def told_before_another_launch(job, us):
    """The next launch is not on the stream that waits."""
    job.run("a.py:1", us["a"])
    wait_on_stream(job, SIDE, record(job, MAIN))
    job.run("b.py:1", us["b"])
    job.run("c.py:1", us["c"], stream=SIDE)


def unrelated_work_ended_in_time(job, us):
    job.run("a.py:1", us["a"])
    job.run("b.py:1", us["b"], stream=OTHER)
    wait_on_stream(job, SIDE, record(job, MAIN))
    job.run("c.py:1", us["c"], stream=SIDE)


def recorded_before_later_work(job, us):
    job.run("a.py:1", us["a"])
    event = record(job, MAIN)
    job.run("b.py:1", us["b"])
    job.run("d.py:1", 9000, stream=SIDE)
    wait_on_stream(job, SIDE, event)
    job.run("c.py:1", us["c"], stream=SIDE)


def through_an_idle_stream(job, us):
    job.run("a.py:1", us["a"])
    job.run("b.py:1", us["b"] + 4000, stream=SIDE)
    wait_on_stream(job, OTHER, record(job, MAIN))
    wait_on_stream(job, SIDE, record(job, OTHER))
    job.run("c.py:1", us["c"], stream=SIDE)


def host_waits(name):
    def program(job, us):
        job.run("a.py:1", us["a"], stream=SIDE)
        event = record(job, SIDE)
        job.run("b.py:1", us["b"] + 3000)
        job.host("d.py:1", us["c"])
        wait_on_host(job, name, event)
        job.host("e.py:1", 8000)

    return program


def loop(program, us, steps=4):
    def body(job):
        program(job, us)
        job.wait("cudaDeviceSynchronize")

    return looping(body, steps)


def step_us(program, us):
    return loop(program, us, 2).now - loop(program, us, 1).now


TIMES = {"a": 4000, "b": 2000, "c": 8000}


@pytest.mark.parametrize(
    "program",
    [
        told_before_another_launch,
        unrelated_work_ended_in_time,
        recorded_before_later_work,
        through_an_idle_stream,
        host_waits("Event"),
        host_waits("Stream"),
    ],
)
def test_a_change_moves_only_what_really_waits(program):
    path = loop(program, TIMES).save()
    for name, factor in ("a", 1), ("a", 10), ("a", 0.25):
        true_us = step_us(program, TIMES | {name: TIMES[name] / factor})
        answer = predict(path, "--speed-up", f"{name}.py:1={factor}")
        assert answer["predicted_us"] == pytest.approx(true_us, rel=0.01)


def test_the_critical_path_follows_the_noted_wait():
    def program(job, us):
        job.run("a.py:1", us["a"])
        job.run("b.py:1", us["a"] - 20, stream=OTHER, dispatch=30)
        wait_on_stream(job, SIDE, record(job, MAIN))
        job.run("c.py:1", us["c"], stream=SIDE)

    found = critical(loop(program, TIMES).save())
    assert found["a.py:1"] == pytest.approx(4 * TIMES["a"], rel=0.01)


@pytest.mark.parametrize(
    "wrong",
    [
        {"wait_on_stream": -1, "wait_on_cuda_event_record_corr_id": -1},
        {"wait_on_cuda_event_record_corr_id": 10**6},
        {"wait_on_cuda_event_record_corr_id": "next"},
        {"wait_on_stream": OTHER},
    ],
)
def test_a_note_that_cannot_be_true_gives_way_to_the_times(wrong):
    def program(job, us):
        job.run("b.py:1", 11_000, stream=OTHER)
        job.run("a.py:1", us["a"])
        event, later = record(job, MAIN), {"wait_on_cuda_event_record_corr_id": job.correlation + 3}
        wait_on_stream(job, SIDE, event, **(later if "next" in wrong.values() else wrong))
        job.run("c.py:1", us["c"], stream=SIDE)
        record(job, SIDE)

    path = loop(program, TIMES).save()
    true_us = step_us(program, TIMES | {"a": 8000})
    answer = predict(path, "--speed-up", "a.py:1=0.5")
    assert answer["predicted_us"] == pytest.approx(true_us, rel=0.01)


def test_kernels_that_run_side_by_side_take_no_more_than_the_step():
    def step(job):
        job.run("a.py:1", 9000)
        job.run("a.py:1", 9000, stream=SIDE)
        job.wait("cudaDeviceSynchronize")

    told = " ".join(kblame("predict", looping(step).save("job.json")).stdout.split())
    assert "The limit would be the GPU's kernels: 9.0 ms" in told
