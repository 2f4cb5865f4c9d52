"""A pipeline's sends and receives, with the notes that PyTorch's NCCL backend makes of them."""

import json
from pathlib import Path

import pytest

import kblame as api
from timelines import Timeline, explained, predict
from traces import kblame

KERNEL = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
TRANSFER_US = 200
STEPS = 4


def note(kind, peer):
    args = {"Collective name": kind, "Process Group Name": "5", "dtype": "BFloat16"}
    args |= {"In msg nelems": 1_000_000, "Out msg nelems": 1_000_000}
    return args | {"Dst Rank" if kind == "send" else "Src Rank": peer}


def run(programs, buffers=False, steps=STEPS):
    """A program is a list of kernels' times and of calls, each a list of (kind, peer). Return each
    rank's durations, and the last step's length. With `buffers` a send needs no receiver."""
    todo = [program * steps for program in programs]
    now, durations, ends = [0] * len(todo), [[] for _ in todo], []
    sent = {(a, b): [] for a in range(len(todo)) for b in range(len(todo))}

    def advance(rank, until):
        durations[rank].append(until - now[rank])
        now[rank] = until
        todo[rank].pop(0)
        if rank == len(todo) - 1 and len(todo[rank]) % len(programs[rank]) == 0:
            ends.append(until)

    while any(todo):
        for rank, rest in enumerate(todo):
            if not rest:
                continue
            if type(rest[0]) is not list:
                advance(rank, now[rank] + rest[0])
                continue
            kind, peer = rest[0][0]
            if buffers and kind == "send":
                sent[rank, peer].append(now[rank])
                advance(rank, now[rank] + TRANSFER_US)
            elif buffers and sent[peer, rank]:
                advance(rank, max(now[rank], sent[peer, rank].pop(0)) + TRANSFER_US)
            elif not buffers and todo[peer] and type(todo[peer][0]) is list:
                if todo[peer][0][0][1] == rank:
                    until = max(now[rank], now[peer]) + TRANSFER_US
                    advance(rank, until)
                    advance(peer, until)
    return durations, ends[-1] - ends[-2]


def save(programs, buffers=False, is_batched=False):
    """The first steps, in which the pipeline fills, are left out. No two clocks agree."""
    Path("job").mkdir(exist_ok=True)
    all_durations, _ = run(programs, buffers, 2 * STEPS)
    for rank, program in enumerate(programs):
        job, durations = Timeline(rank), iter(all_durations[rank][STEPS * len(program) :])
        job.now += 7777 * rank
        for _ in range(STEPS):
            with job.step():
                for item in program:
                    if type(item) is list:
                        exchange(job, item, next(durations), is_batched)
                    else:
                        job.run(f"stage{rank}.py:1", next(durations), dispatch=1)
                job.sync("loop.py:1")
        job.save(f"job/rank-{rank}.json")
    return "job"


def exchange(job, messages, duration, is_batched):
    with job.line(f"{'_'.join(kind for kind, _ in messages)}.py:1"):
        for message in messages:
            with job.span("record_param_comms", args=note(*message)):
                job.now += 1
                if not is_batched:
                    job.issue(KERNEL, duration)["args"] |= note(*message)
                job.now += 1
        if is_batched:
            with job.annotation("nccl:coalesced"):
                job.issue(KERNEL, duration)
                job.now += 1


def send(peer):
    return [("send", peer)]


def recv(peer):
    return [("recv", peer)]


def there_and_back(first, second, third):
    return [
        [first, send(1), recv(1), first],
        [recv(0), second, send(2), recv(2), second, send(0)],
        [recv(1), third, third, send(1)],
    ]


def one_forward_one_backward(first, second):
    """Three microbatches. A stage sends one's result while it receives another's."""
    down, up = send(1) + recv(1), send(0) + recv(0)
    return [
        [first, send(1), first, down, first, first, down, first, recv(1), first],
        [recv(0), second, second, up, second, second, up, second, second, send(0)],
    ]


def onwards(first, second):
    return [[first, send(1)], [recv(0), second]]


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_receive_is_divided_into_transfer_and_waiting(is_batched):
    assert api.collectives(save(onwards(8000, 5000), is_batched=is_batched)) == [
        {
            "source": "recv.py:1",
            "collective": KERNEL,
            "calls": 1,
            "transfer_us": TRANSFER_US,
            "wait_us": 3000 / 2,
            "last_rank": 0,
            "last_share": 1,
            "gb_per_s": 10,
            "group": "5 (0->1)",
            "ranks": 2,
            "bytes": 2_000_000,
        }
    ]


@pytest.mark.parametrize(
    ("programs", "times", "options"),
    [
        (onwards, (8000, 5000), {}),
        (onwards, (5000, 8000), {}),
        (onwards, (8000, 5000), {"buffers": True}),
        (there_and_back, (4000, 6000, 9000), {}),
        (there_and_back, (4000, 6000, 9000), {"buffers": True}),
        (one_forward_one_backward, (4000, 7000), {"is_batched": True}),
        (one_forward_one_backward, (7000, 4000), {"is_batched": True}),
    ],
)
def test_a_faster_stage_shortens_the_others_waits(programs, times, options):
    job = save(programs(*times), **options)
    for stage in range(len(times)):
        for factor in 1, 4:
            faster = [time / (factor if i == stage else 1) for i, time in enumerate(times)]
            _, true_us = run(programs(*faster), options.get("buffers", False))
            answer = predict(job, "--speed-up", f"stage{stage}.py:1={factor}")
            assert answer["predicted_us"] == pytest.approx(true_us, rel=0.01)


def test_the_bubble_is_not_blamed_on_the_network():
    found = explained(save(there_and_back(5000, 5000, 5000)))
    assert list(found) == ["pipeline"] and found["pipeline"]["source"] == "recv.py:1"
    step_us, own_us = 30_000 + 4 * TRANSFER_US, 10_000 + 8 * TRANSFER_US / 3
    assert found["pipeline"]["gain_us"] == pytest.approx(step_us - own_us, rel=0.01)


def test_a_slower_stage_is_no_straggler():
    found = explained(save(onwards(8000, 3000)))
    assert list(found) == ["pipeline"]
    assert found["pipeline"]["gain_us"] == pytest.approx((8000 - 3000) / 2, abs=5)


def test_replicas_of_a_pipeline_wait_for_one_another():
    def replica(a, b):
        return [[4000, send(b), recv(b), 300], [recv(a), 6000, send(a), 300]]

    job = save(replica(0, 1) + replica(2, 3))
    for rank in range(4):
        path = Path(job, f"rank-{rank}.json")
        trace = json.loads(path.read_text())
        for event in trace["traceEvents"]:
            if event.get("cat") == "kernel" and event["dur"] == 300:
                event["name"] = "ncclDevKernel_AllReduce"
                event["args"] |= {
                    "Collective name": "allreduce",
                    "Process Group Name": f"{rank % 2}",
                }
        path.write_text(json.dumps(trace))
    step_us = 10_300 + 2 * TRANSFER_US
    one = ["--speed-up", "stage1.py:1=2"]
    assert predict(job, *one)["predicted_us"] == pytest.approx(step_us, rel=0.02)
    both = predict(job, *one, "--speed-up", "stage3.py:1=2")
    assert both["predicted_us"] == pytest.approx(step_us - 3000, rel=0.02)


def test_summaries_keep_the_routes():
    job = save(one_forward_one_backward(4000, 7000), is_batched=True)
    summaries = [api.summarize(path) for path in sorted(Path(job).iterdir(), reverse=True)]
    assert api.collectives(*summaries) == api.collectives(job)
    assert {row["group"] for row in api.collectives(job)} == {"5 (0->1)", "5 (0<->1)", "5 (1->0)"}
    assert api.explain(*summaries) == api.explain(job)


def edit(rank, change):
    path = Path(f"job/rank-{rank}.json")
    trace = json.loads(path.read_text())
    change([event for event in trace["traceEvents"] if "Collective name" in event.get("args", {})])
    path.write_text(json.dumps(trace))


@pytest.mark.parametrize(
    "wrong", [{"Dst Rank": None}, {"Dst Rank": 2}, {"In msg nelems": 2**22}, {"Dst Rank": 2**40}]
)
def test_messages_that_the_ranks_disagree_on_keep_their_time(wrong):
    job = save(onwards(8000, 5000))
    edit(0, lambda events: [event["args"].update(wrong) for event in events])
    with pytest.warns(UserWarning, match="have no match"):
        assert api.collectives(job) == []
    assert "needs both ranks' profiles" in " ".join(kblame("collectives", job).stdout.split())
    assert predict(job)["predicted_us"] == pytest.approx(8000 + TRANSFER_US, rel=0.01)


def test_collectives_keep_their_own_gain_beside_unmatched_messages():
    job = Timeline(0)
    for _ in range(STEPS):
        with job.step():
            job.run("net.py:1", 5000, dispatch=1)
            exchange(job, recv(1), 9000, is_batched=False)
            with job.line("reduce.py:1"):
                job.issue("ncclDevKernel_AllReduce", 4000)
                job.now += 1
            job.sync("loop.py:1")
    found = explained(job.save("rank-0.json"))
    assert set(found) == {"pipeline", "communication"}
    assert found["pipeline"]["source"] == "recv.py:1"
    assert float(found["pipeline"]["evidence"].split()[8]) == pytest.approx(9, rel=0.01)
    assert found["communication"]["source"] == "reduce.py:1"
    assert found["communication"]["gain_us"] == pytest.approx(4000, rel=0.01)


def test_a_batch_for_two_ranks_leaves_its_steps_unmatched():
    def redirect(events):
        for event in events:
            event["args"]["Src Rank"] = 2 if event["args"]["Collective name"] == "recv" else None

    job = save(one_forward_one_backward(4000, 7000), is_batched=True)
    edit(0, redirect)
    with pytest.warns(UserWarning, match="have no match"):
        assert api.collectives(job) == []


def test_receives_that_are_posted_early_do_not_spoil_the_step():
    Path("job").mkdir()
    for rank in 0, 1:
        job = Timeline(rank)
        for _ in range(STEPS):
            with job.step():
                with job.span("record_param_comms", args=note("recv", 1 - rank)):
                    job.issue(KERNEL, 5000 + TRANSFER_US, stream=20)
                    job.now += 1
                job.run("net.py:1", 5000)
                exchange(job, send(1 - rank), TRANSFER_US, is_batched=False)
                job.wait("cudaDeviceSynchronize")
        job.save(f"job/rank-{rank}.json")
    answer = predict("job")
    assert answer["predicted_us"] == pytest.approx(answer["step_us"], rel=0.01)
    assert "pipeline" not in explained("job")
