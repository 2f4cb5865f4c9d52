"""Runs of compiled graphs, aligned with their schedules."""

import json
import random
from pathlib import Path

import pytest

from traces import Profile, columns, graph, kblame, origin, rows, save_map, site

MM = "extern_kernels.mm"
ADD = "triton_poi_fused_add_0"
NORM = "triton_red_fused_norm_1"


def numbered(*names, key="K", file="m.py", **options):
    """A graph whose Nth site is on line N."""
    return graph(key, *(site(name, f"{file}:{n}") for n, name in enumerate(names, 1)), **options)


def run(profile, *names, key="K"):
    with profile.graph(key):
        for name in names:
            profile.call(name.replace("extern_kernels.", "aten::"))


def answers(profile, *records, flags=(), fields=("source", "match")):
    return columns(rows(profile.save(), "--map", save_map(*records), *flags), *fields)


def exact(*lines):
    return [(f"m.py:{line}", "exact") for line in lines]


def test_equal_names_get_their_own_sites():
    profile = Profile()
    for _ in range(2):
        run(profile, MM, ADD, MM, ADD)
    assert answers(profile, numbered(MM, ADD, MM, ADD)) == exact(1, 2, 3, 4) * 2


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("extern_kernels.convolution", "aten::convolution"),
        ("extern_kernels.bias_addmm", "aten::addmm"),
        ("torch.ops.aten._flash_attention_forward.default", "aten::_flash_attention_forward"),
        ("torch.ops.mylib.scale.default", "mylib::scale"),
        ("aten.index_put_", "aten::index_put_"),
        ("extern_kernels.mm", "aoti_torch_cpu_mm_out"),
        ("cpp_fused_add_0", "graph_12_cpp_fused_add_0"),
    ],
)
def test_spellings_of_one_call(name, event):
    profile = Profile()
    with profile.graph("K"):
        profile.call(event, "first", "second")
    assert answers(profile, numbered(name)) == exact(1, 1)


def test_cpu_profile_has_a_row_per_call_and_per_outermost_operator():
    profile = Profile()
    with profile.span("aten::linear"):
        profile.cpu_call("aten::addmm")
    with profile.span("Torch-Compiled Region: 0/0"), profile.span("CompiledFunction"):
        with profile.graph("K"), profile.span("aten::mm"):
            profile.cpu_call("aten::resolve_conj")
    got = answers(profile, numbered(MM), fields=("kernel", "kind", "source"))
    assert got == [("aten::linear", "cpu", ""), ("aten::mm", "cpu", "m.py:1")]


def test_launches_without_operators_are_known_by_their_kernel():
    profile = Profile()
    with profile.graph("K"):
        profile.kernel("my_kernel")
        profile.call("aten::mm", "gemm")
        profile.kernel("my_kernel")
    sites = [site(f"my_kernel_{n}", f"m.py:{n}", symbol="my_kernel") for n in (1, 3)]
    assert answers(profile, graph("K", sites[0], site(MM, "m.py:2"), sites[1])) == exact(1, 2, 3)


def test_a_lost_call_makes_only_its_twins_ambiguous():
    profile = Profile()
    run(profile, MM, ADD, MM, NORM)
    got = answers(
        profile, numbered(MM, ADD, MM, MM, NORM), fields=("source", "match", "candidates")
    )
    assert got[2] == ("", "ambiguous", "m.py:3;m.py:4")
    assert [row[:2] for row in got[:2] + got[3:]] == exact(1, 2, 5)


def test_candidates_on_one_line_keep_it():
    profile = Profile()
    run(profile, MM)
    layers = [site(MM, origin("m.py:7", module=f"blocks.{n}")) for n in range(2)]
    got = answers(profile, graph("K", *layers), fields=("source", "module", "match", "candidates"))
    assert got == [("m.py:7", "", "ambiguous", "m.py:7 (blocks.0);m.py:7 (blocks.1)")]


def test_an_unscheduled_call_is_not_blamed_on_a_neighbour():
    profile = Profile()
    run(profile, "aten::clone", MM, ADD)
    assert answers(profile, numbered(MM, ADD)) == [("", "none"), *exact(1, 2)]


def test_autotuning_is_not_blamed_on_a_neighbour():
    profile = Profile()
    with profile.graph("K"):
        profile.call("aten::mm")
        with profile.annotation("CachingAutotuner.benchmark_all_configs (dynamo_timed)"):
            for name in (ADD, "aten::zero_", "aten::mm", ADD):
                profile.call(name)
        profile.call(ADD)
    got = answers(profile, numbered(MM, ADD), fields=("source", "match", "reason"))
    assert [row[:2] for row in got] == [*exact(1), *[("", "none")] * 4, *exact(2)]
    assert "autotuning" in got[1][2]


@pytest.mark.parametrize("seed", range(4))
def test_time_is_conserved_and_exact_is_right_when_calls_are_lost_or_added(seed):
    chance = random.Random(seed)
    names = [chance.choice([MM, MM, ADD, NORM, "extern_kernels.bmm"]) for _ in range(60)]
    fused = [
        site(name, origin(f"m.py:{n}", ops=["aten.sum.default"]), f"other.py:{n % 7}")
        for n, name in enumerate(names, 1)
    ]
    profile, truth = Profile(), []
    for _ in range(30):
        calls = list(enumerate(names, 1))
        for _ in range(chance.randrange(4)):
            calls.insert(chance.randrange(len(calls)), (None, "aten::clone"))
        adding = chance.random() < 0.5
        for _ in range(chance.randrange(5)):
            place = chance.randrange(len(calls))
            calls[place : place + (not adding)] = [(None, chance.choice(names))] * adding
        truth += [line for line, _ in calls]
        with profile.graph("K"):
            for _, name in calls:
                profile.call(
                    name.replace("extern_kernels.", "aten::"), duration=chance.randrange(99)
                )
    got = answers(profile, graph("K", *fused))
    claimed = [
        (source, line) for (source, match), line in zip(got, truth, strict=True) if match == "exact"
    ]
    assert len(claimed) > len(truth) * 0.8
    assert all(source == f"m.py:{line}" for source, line in claimed)
    total = sum(e["dur"] for e in profile.events if e["cat"] == "kernel") * 1000
    for by in ("line", "module", "kernel"):
        table = rows("profile.json", "--map", "job.kbmap", by=by)
        assert sum(int(row["time_us"].replace(".", "")) for row in table) == total


def test_the_heaviest_origin_is_the_main_one_and_time_follows_weight():
    profile = Profile()
    with profile.graph("K"):
        profile.call(NORM, duration=90)
    view = origin("m.py:1", module="a", ops=["aten.view.default"])
    reduction = origin("m.py:3", module="c", ops=["aten.sum.default"])
    fused = graph("K", site(NORM, view, origin("m.py:2", module="b"), reduction))
    got = answers(profile, fused, fields=("source", "module", "sources"))
    assert got == [("m.py:3", "c", "m.py:3;m.py:2;m.py:1")]
    table = rows("profile.json", "--map", "job.kbmap", by="line")
    assert columns(table, "line", "time_us")[:2] == [("m.py:3", "80.000"), ("m.py:2", "10.000")]


STACK = (
    "/home/me/torch/train.py:5",
    "/envs/torch/lib/python3.12/site-packages/transformers/llama.py:6",
    "/envs/torch/lib/python3.12/site-packages/torch/nn/modules/linear.py:7",
    "/src/pytorch/torch/nn/functional.py:8",
    "<eval_with_key>.3:9",
)


@pytest.mark.parametrize(
    ("flags", "source"),
    [
        ((), STACK[1]),
        (("--hide", "transformers"), STACK[0]),
        (("--hide", "site-packages/*.py"), STACK[0]),
        (("--focus", "train.py"), STACK[0]),
        (("--focus", "nowhere"), STACK[1]),
        (("--hide", "*"), ""),
    ],
)
def test_whose_line(flags, source):
    profile = Profile()
    run(profile, MM)
    assert answers(profile, graph("K", site(MM, origin(*STACK))), flags=flags)[0][0] == source


def block_graph():
    return graph("K", site(MM, origin("m.py:1", module="up", root=1)), id="G", roots=["blocks.0"])


def test_run_markers_give_each_block_its_path():
    profile = Profile()
    for root in ("blocks.0", "my%20blocks.1", "?"):
        with profile.span(f"kblame::run id=G at=t.py:3:main root={root}"):
            run(profile, MM)
    got = answers(profile, block_graph(), fields=("module", "match"))
    assert got == [("blocks.0.up", "exact"), ("my blocks.1.up", "exact"), ("", "exact")]


def test_a_shared_graph_without_markers_is_only_inferred():
    profile = Profile()
    run(profile, MM)
    assert answers(profile, block_graph()) == [("m.py:1", "inferred")]


def test_graphs_that_share_a_key():
    twins = numbered(MM, id="A"), numbered(MM, id="B", file="n.py")
    profile = Profile()
    run(profile, MM)
    with profile.span("kblame::run id=B"):
        run(profile, MM)
    assert answers(profile, *twins) == [("", "ambiguous"), ("n.py:1", "exact")]


@pytest.mark.parametrize(("marker", "key"), [("kblame::run id=edited", "K"), ("other", "L")])
def test_a_map_of_another_run_is_named_and_not_used(marker, key):
    profile = Profile()
    with profile.span(marker):
        run(profile, MM, key=key)
    flags = profile.save(), "--map", save_map(numbered(MM))
    assert columns(rows(*flags), "source", "match") == [("", "none")]
    assert "warning: job.kbmap is from a different run" in kblame("report", *flags).stderr


def test_with_caches_off_the_compile_id_names_the_graph():
    profile = Profile()
    with profile.span("Torch-Compiled Region: 1/0"):
        run(profile, MM, ADD, key="None")
    other = numbered(MM, ADD, key="", id="A", file="other.py")
    own = numbered(MM, ADD, key="", id="B", compile_id="1/0")
    assert answers(profile, other, own) == exact(1, 2)


def test_branches_and_loops():
    names = [MM, "ops.true_0", MM, "ops.false_0", MM, "ops.body_0", MM, ADD, MM]
    branches = [0, 1, 1, 2, 2, 3, 3, 3, 0]
    sites = [site(n, f"m.py:{i}", branch=branches[i - 1]) for i, n in enumerate(names, 1)]
    lines = [1, 4, 5, *[6, 7, 8] * 3, 9]
    profile = Profile()
    run(profile, *(names[line - 1].replace("ops.", "ops::") for line in lines))
    assert answers(profile, graph("K", *sites)) == exact(*lines)


def test_a_graph_inside_a_custom_operator():
    profile = Profile()
    with profile.graph("K"):
        profile.call("aten::mm")
        with profile.span("mylib::op"):
            run(profile, MM, key="inner")
            profile.call("aten::mul")
        profile.call("aten::mm")
    outer, inner = (
        numbered(MM, "torch.ops.mylib.op.default", MM),
        numbered(MM, key="inner", file="n.py"),
    )
    assert answers(profile, outer, inner) == [*exact(1), ("n.py:1", "exact"), *exact(2, 3)]


def test_unmarked_runs_are_recognized_by_their_calls():
    profile = Profile()
    profile.call("aten::mm")
    for name in ["aten::mm", ADD, "aten::mm"] * 2:
        profile.call(name)
    got = answers(profile, numbered(MM, ADD, MM, key=""))
    assert got == [("", "none"), *exact(1, 2, 3) * 2]


def test_a_run_cut_by_the_profiles_start_is_not_exact():
    profile = Profile()
    for name in (ADD, "aten::mm", NORM):
        profile.call(name)
    got = answers(profile, numbered(ADD, MM, ADD, MM, NORM))
    assert got == [("", "ambiguous"), ("", "none"), ("m.py:5", "inferred")]


@pytest.mark.parametrize(
    ("handles", "match"),
    [((1, 2, 3), "exact"), ((2, 1, 3), "inferred")],
    ids=["ordered", "by-kind"],
)
@pytest.mark.parametrize("around", ["serve", "kblame::run id=package"])
def test_kernel_information(handles, match, around):
    names = "aoti_torch_cuda_mm_out", ADD, "aoti_torch_cuda_mm_out"
    listed = {
        f"{name}:{handle}": {"stack_traces": [f'  File "m.py", line {n}, in f\n    x = y\n']}
        for n, (name, handle) in enumerate(zip(names, handles, strict=True), 1)
    }
    Path("kernel_information.json").write_text(json.dumps(dict(sorted(listed.items()))))
    profile = Profile()
    for _ in range(2):
        with profile.annotation(around):
            profile.call("aten::mm")
            profile.kernel(ADD)
            profile.call("aten::mm")
    match = match if around == "serve" else "inferred"
    got = columns(rows(profile.save(), "--map", "kernel_information.json"), "source", "match")
    assert got == [(f"m.py:{n}", match) for n in (1, 2, 3)] * 2
