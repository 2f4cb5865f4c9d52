"""`kblame run --lines`: eager work gets its statement."""

import json
import sys

import pytest

from live_harness import Job, blamed, launches, run, tag, warnings


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Job("eager_lines.py", tmp_path_factory.mktemp("lines"), KBLAME_LINES=1)


def test_a_training_step_has_a_line_for_everything(job):
    rows = job.launches("training")
    operators = "linear", "erf", "sin", "cos", "add"
    forward = blamed(rows, f"^aten::({'|'.join(operators)})$", "forward")
    assert forward[:10] == [
        (line, f"{i}.up" if line == "linear" else f"{i}") for i in range(2) for line in operators
    ]
    assert blamed(rows, "ErfBackward") == [("erf", "1"), ("erf", "0")]
    assert blamed(rows, "MmBackward") == [("linear", "1.up"), ("linear", "0.up")]
    assert set(blamed(rows, "norm")) == {("clip", "")}
    assert set(blamed(rows, phase="optimizer")) == {("step", "")}
    assert all(row["source"] for row in rows)
    assert {row["annotation"] for row in rows if row["kernel"] == "aten::erf"} == {"activation"}


def test_generators_exceptions_and_the_standard_library(job):
    calls = blamed(job.launches("control_flow"), "^aten::(sin|cos|exp|log|tan|abs|copy_)$")
    assert [line for line, _ in calls] == "generator exp generator log tan abs abs copy".split()


def test_the_operator_that_breaks_a_graph(job):
    calls = blamed(job.launches("graph_break"), "aten::mm|unique|cumsum")
    assert [line for line, _ in calls] == ["mm", "unique", "cumsum"]


def test_a_graph_without_a_map_is_not_blamed_on_one_of_its_lines(job):
    (row,) = [row for row in job.launches("other_backend") if row["kernel"] == "aten::sinh"]
    assert (tag(row["source"]), row["match"]) == ("compiled-call", "inferred")


def test_the_rest_of_a_line_that_calls_a_graph_is_exact(job):
    (row,) = [row for row in job.launches("other_backend") if row["kernel"] == "aten::cosh"]
    assert (tag(row["source"]), row["match"]) == ("compiled-call", "exact")


def test_busy_python_does_not_flood_the_profile(job):
    assert len(job.events("busy")) < 30_000
    rows = job.launches("busy")
    assert [(tag(row["source"]), row["match"]) for row in rows] == [
        ("busy-call", "inferred"),
        ("ceil", "exact"),
    ]


def test_no_tensor_is_kept_alive_and_the_hook_is_given_back(job):
    assert job.launches("lifetimes")  # The job itself asserts.


def test_beside_pytorchs_stacks_each_function_appears_once(job):
    merged = job.folder / "merged.json"
    run("kblame", "merge", job.profile("with_stack"), "--map", job.maps, "-o", merged)
    events = json.loads(merged.read_text())["traceEvents"]
    (arguments,) = [event["args"] for event in events if event.get("name") == "aten::floor"]
    assert (tag(arguments["source"]), arguments["match"]) == ("floor", "exact")
    assert arguments["stack"][0].count(", in step") == 1


def test_a_debuggers_hook_is_left_alone(tmp_path):
    code = """if True:
        import sys, torch
        sys.settrace(theirs := lambda *event: None)
        with torch.profiler.profile() as profiler:
            torch.ones(1)
        assert sys.gettrace() is theirs
        profiler.export_chrome_trace(sys.argv[1])
    """
    job = sys.executable, "-c", code, tmp_path / "profile.json"
    (warning,) = warnings(run("kblame", "run", "--lines", "-o", tmp_path, "--", *job))
    assert "a debugger or a coverage tool" in warning
    assert [row["match"] for row in launches(job[-1], tmp_path)] == ["none"]


def test_annotate_needs_no_file(tmp_path):
    script = tmp_path / "job.py"
    script.write_text(
        "import torch\nlayer = torch.nn.Linear(4, 4)\nfor _ in range(9):\n"
        "    y = layer(torch.ones(4))\n    y.repeat(9999).sort()\n"
    )
    run("kblame", "run", "--profile", "-o", tmp_path / "out", "--", sys.executable, script)
    script.unlink()
    listing = run("kblame", "annotate", tmp_path / "out").stdout.splitlines()
    (hottest,) = [line for line in listing if line.startswith(">")]
    assert hottest.endswith("y.repeat(9999).sort()")
