"""CUDA and HIP graphs, whose replays show kernels but no operators."""

import gzip
import json

from test_compiled import ADD, MM, NORM, answers, exact, numbered
from traces import Profile, columns, kblame, rows, shared

ATTENTION = "torch.ops.aten._scaled_dot_product_flash_attention.default"
GEMM = "sm90_xmma_gemm_bf16"


def replayed(*kernels):
    profile = Profile()
    with profile.graph("K"):
        profile.call("aten::_foreach_copy_")
        profile.replay(*kernels)
    return profile


def test_generated_kernels_anchor_library_kernels():
    profile = replayed(GEMM, "splitKreduce_kernel", ADD, GEMM, GEMM, ADD, "flash_fwd")
    got = answers(profile, numbered(MM, ADD, MM, MM, ADD, ATTENTION))
    assert got == [("", "none"), *exact(1, 1, 2, 3, 4, 5, 6)]


def test_helpers_of_adjacent_library_calls_are_inferred_or_left_in_doubt():
    profile = replayed(GEMM, "splitKreduce_kernel", GEMM, "mystery", "flash_fwd", ADD)
    got = answers(profile, numbered(MM, MM, ATTENTION, ADD))[1:]
    inferred = [(f"m.py:{n}", "inferred") for n in (1, 1, 2)]
    assert got == [*inferred, ("", "ambiguous"), ("m.py:3", "inferred"), *exact(4)]


def test_a_lost_library_kernel_is_not_guessed():
    got = answers(replayed(ADD, GEMM, NORM), numbered(ADD, MM, MM, NORM))[1:]
    assert got == [*exact(1), ("", "ambiguous"), *exact(4)]


def two_streams(node_ids):
    profile = Profile()
    with profile.graph("K"):
        profile.launch("cudaGraphLaunch")
        for stream, node in ((8, 1), (7, 0)):
            profile.work(
                ADD, stream=stream, args={"graph node id": 5 << 32 | node} if node_ids else {}
            )
    return answers(profile, numbered(ADD, ADD))


def test_node_ids_give_the_order_across_streams():
    assert two_streams(node_ids=True) == exact(2, 1)
    assert {match for _, match in two_streams(node_ids=False)} == {"inferred"}


def test_partitions_with_a_call_between_them():
    profile = Profile()
    with profile.graph("K"):
        profile.replay(GEMM, ADD)
        profile.call("mylib::attend")
        profile.replay(GEMM, ADD)
    got = answers(profile, numbered(MM, ADD, "torch.ops.mylib.attend.default", MM, ADD))
    assert got == exact(1, 2, 3, 4, 5)


def test_a_graph_that_something_else_captured():
    profile = Profile()
    profile.replay(GEMM, ADD, GEMM, NORM)
    decoy = numbered(ADD, key="other", file="other.py")
    got = answers(profile, decoy, numbered(MM, ADD, MM, NORM))
    assert got == [(f"m.py:{n}", "inferred") for n in (1, 2, 3, 4)]


def capture(named):
    profile = Profile()
    profile.launch("cudaStreamBeginCapture")
    for line, kernel in enumerate(("scale", GEMM, "scale"), 1):
        with profile.frame(f"m.py({line}): step"), profile.span("aten::op"):
            profile.launch(**{"kernel": kernel} if named else {})
    profile.launch("cudaStreamEndCapture")
    return profile.save("capture.json")


def test_a_capture_explains_a_graph_that_inductor_did_not_make():
    profile = Profile()
    profile.replay("scale", GEMM, "scale")
    profile.replay("unrelated")
    for named, match in ((True, "exact"), (False, "inferred")):
        got = columns(rows(profile.save(), "--capture", capture(named)), "source", "match")
        assert got == [*((f"m.py:{n}", match) for n in (1, 2, 3)), ("", "none")]


def test_a_capture_file_without_a_capture_is_refused():
    path = replayed(ADD).save()
    assert (
        "profile.json shows no capture"
        in kblame("report", path, "--capture", path, status=1).stderr
    )


def test_a_recorded_capture_explains_its_recorded_replay():
    replay, recording = (
        shared(f"data/profiles/rocm-flux-graph-{n}.json.gz") for n in ("replay", "capture")
    )
    events = json.loads(gzip.decompress(recording.read_bytes()))["traceEvents"]
    begin, end = sorted(
        e["ts"] for e in events if e["name"].endswith(("BeginCapture", "EndCapture"))
    )
    operators = {
        e["args"].get("External id"): e["name"] for e in events if e.get("cat") == "cpu_op"
    }
    launches = [e for e in events if "kernel" in e.get("args", {}) and begin < e["ts"] < end]
    want = [operators[e["args"]["External id"]] for e in sorted(launches, key=lambda e: e["ts"])]
    table = sorted(rows(replay, "--capture", recording), key=lambda row: float(row["ts_us"]))
    first = next(i for i, row in enumerate(table) if row["operator"] == want[0])
    assert columns(table[first : first + len(want) - 1], "operator") == want[:-1]
