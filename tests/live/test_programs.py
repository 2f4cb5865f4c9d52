"""Every way of using torch.compile gets the lines and modules that the program's text gives."""

import pytest

from live_harness import Job, blamed, block_forward, check_training, tag, torch_release

BOTH_BRANCHES = "before-branch left after-branch before-branch right after-branch"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Job("programs.py", tmp_path_factory.mktemp("programs"))


@pytest.mark.parametrize(
    "scenario",
    [
        "whole",
        "whole_without_autograd_cache",
        "whole_without_caches",
        "block_method",
        "block_wrapper",
        "block_without_parent_call",
        "blocks_as_arguments",
        "threads",
        "cpp_wrapper",
    ],
)
def test_training_step(job, scenario):
    check_training(job.launches(scenario))


def test_region_compiled_once(job):
    rows = job.launches("region")
    # Old releases do not link a region's backward call to its forward one.
    if torch_release() < (2, 12) and blamed(rows, "^cpp_", "backward") == [("erf", "")] * 3:
        assert blamed(rows, "aten::mm|^cpp_", "forward") == block_forward()
    else:
        check_training(rows)


def test_products_have_the_shapes_of_their_layers(job):
    """Does not rely on order, which leaves a backward pass some freedom."""
    shapes = {e["ts"]: e["args"].get("Input Dims") for e in job.events("block_method")}
    layer_of_weight = {(8, 16): "up", (16, 8): "down"}
    rows = [row for row in job.launches("block_method") if row["kernel"] == "aten::mm"]
    assert len(rows) == 18
    for row in rows:
        (m, k), (_, n) = shapes[min(shapes, key=lambda ts: abs(ts - float(row["ts_us"])))][:2]
        weight = (k, n) if row["phase"] == "forward" else (n, k) if m == 4 else (n, m)
        assert row["module"].split(".")[-1] == tag(row["source"]) == layer_of_weight[weight]


def test_graph_breaks_inside_blocks(job):
    check_training(job.launches("break_in_block"), prefix="broken-")


def test_recompiles_and_dynamic_shapes(job):
    assert job.counters("recompiles")["total"] == 2
    check_training(job.launches("recompiles"), steps=3)


@pytest.mark.parametrize("scenario", ["checkpointed", "checkpointed_blocks"])
def test_activation_checkpointing(job, scenario):
    calls = blamed(job.launches(scenario), "aten::mm")
    for block in range(3):
        assert calls.count(("up", f"blocks.{block}.up")) == 4  # One of them is recomputed.
        assert calls.count(("down", f"blocks.{block}.down")) in (3, 4)
    assert len(set(calls)) == 6


def test_several_models(job):
    blocks = ["encoder", "text-decoder.last 100%", "text-decoder.last 100%"]
    wanted = [(layer, f"{block}.{layer}") for block in blocks for layer in ("up", "down")]
    assert blamed(job.launches("several_models"), "aten::mm") == wanted


def test_borrowed_modules_belong_to_their_caller(job):
    modules = ["0.shared", "0", "1.shared", "1"]
    assert blamed(job.launches("borrowed_modules"), "aten::mm") == [
        ("borrowed", m) for m in modules
    ]


@pytest.mark.parametrize(
    ("scenario", "kernel", "wanted"),
    [
        ("sequential", "aten::mm", [("sequential", "0"), ("sequential", "1")]),
        ("patterns", "attention", [("attention", "first"), ("attention", "second")]),
    ],
)
def test_modules_without_lines_of_their_own(job, scenario, kernel, wanted):
    assert blamed(job.launches(scenario), kernel) == wanted


@pytest.mark.parametrize(
    ("scenario", "wanted"),
    [
        ("twins", "first-twin second-twin first-twin"),
        ("branches", BOTH_BRANCHES),
        ("branches_in_cpp_wrapper", BOTH_BRANCHES),
        ("loop", "body body body after-loop"),
        ("operators", "custom product fallback custom-again"),
    ],
)
def test_lines_of_functions(job, scenario, wanted):
    calls = blamed(job.launches(scenario), "aten::mm|square|cumsum")
    assert calls == [(line, "") for line in wanted.split()]


def test_autograd_function(job):
    lines = [line for line, _ in blamed(job.launches("autograd_function"), "aten::mm")]
    only_the_call = torch_release() < (2, 12) and lines == ["function-call"] * 2
    assert only_the_call or lines == ["function-forward", "function-backward"]


def test_compiled_optimizer(job):
    assert blamed(job.launches("optimizer"), "^cpp_", "optimizer") == [("optimizer", "")]


def test_template_with_fused_epilogue(job):
    rows = [row for row in job.launches("template") if row["kernel"].startswith("cpp_")]
    assert blamed(rows) == [call for call in block_forward() if call[0] != "erf"]
    lines = [sorted(map(tag, row["sources"].split(";"))) for row in rows]
    assert lines == [["erf", "up"], ["down"]] * 3


def test_eager_modules_need_no_stacks(job):
    rows = [row for row in job.launches("eager") if row["kernel"] in ("aten::linear", "aten::erf")]
    assert [row["module"] for row in rows] == [module for _, module in block_forward()]
    assert [tag(row["source"]) for row in rows if "linear" in row["kernel"]] == ["up", "down"] * 3


def test_no_tensor_is_kept_alive(job):
    assert len(job.markers("lifetimes")) == 1  # The job itself asserts.


def test_compiling_inside_a_profile(job):
    rows = [row for row in job.launches("compiled_in_profile") if row["kernel"].startswith("cpp_")]
    assert blamed(rows, phase="forward") == [("erf", f"blocks.{i}") for i in range(3)]
    rows = job.launches("compiled_in_profile")
    assert any("compilation" in row["reason"] for row in rows)
    for row in rows:
        if "compile" in row["kernel"] or "dynamo" in row["kernel"]:
            assert (row["source"], row["reason"].split()[0]) == ("", "compilation")
