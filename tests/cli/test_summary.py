import gzip
import itertools
from pathlib import Path

import pytest

from small_runs import SOURCE, keyed, numbers, save_run
from traces import FIXTURES, Profile, kblame, message, shared

VIEWS = [
    ["annotate"],
    ["report", "--by", "module"],
    ["report", "--name", "blocks", "--step", "2", "--phase", "forward", "--format", "csv"],
    *(["report", "--by", by, "--format", "json"] for by in ("line", "kernel", "step", "rank")),
]


def views(*inputs):
    return [kblame(*view, *inputs).stdout for view in VIEWS]


def summarize(target, *inputs):
    kblame("summarize", *inputs, "-o", target)
    return Path(target)


def test_summaries_give_the_profiles_report_in_any_order_and_grouping():
    runs = [
        save_run(f"node{rank}", {"up": up, "wait": 3}, {"fused": 33.333}, rank=rank, source=source)
        for rank, up, source in [(0, 100, SOURCE), (1, 170, SOURCE + "# More.\n"), (2, 170, SOURCE)]
    ]
    expected = views(*runs)
    Path("summaries").mkdir()
    parts = [summarize(f"summaries/{run}.kbsum", run) for run in runs]
    for first, second, third in itertools.permutations(parts):
        assert views(first, second, third, "--jobs", 1) == expected
    assert views(summarize("pair.kbsum", parts[2], runs[0]), parts[1]) == expected
    Path("joined.kbsum").write_bytes(b"".join(part.read_bytes() for part in reversed(parts)))
    assert views("joined.kbsum") == views("summaries") == expected
    assert kblame("diff", *parts[:2]).stdout == kblame("diff", *runs[:2]).stdout


def test_a_summary_keeps_samples_apart():
    profile = Profile()
    for duration in (10, 20, 70):
        with profile.span("kblame::sample p=0.03"):
            profile.call("op", "a", "b", duration=duration)
    assert views(summarize("s.kbsum", profile.save())) == views("profile.json")


def test_a_real_profile_reduces_to_a_small_summary_of_the_same_report():
    profile = shared("data/profiles/mi300-resnet-train.json.gz")
    summary = summarize("s.kbsum", profile)
    assert summary.stat().st_size < profile.stat().st_size / 20
    assert views(summary) == views(profile)


def test_a_summary_beside_its_profile_is_not_counted_twice():
    expected = views(save_run("run"))
    summarize("run/s.kbsum", "run")
    assert views("run") == expected


def test_version_1_still_opens():
    fixture = FIXTURES / "summary-v1.kbsum"
    table = keyed("report", fixture, "--fold")
    assert numbers(table) == {"blocks.*.up": 1000, "blocks.*": 320, "head": 320}
    assert table["blocks.*.up"]["straggler"] == "1"
    assert "class Block" in kblame("annotate", fixture).stdout


def record(*fields, version=1):
    return message((1, message((1, "kblame-summary"), (2, version), (5, ""), *fields)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b'{"traceEvents": []}', "damaged"),
        (record()[:-1], "cut short"),
        (record(version=2), "version 2 summary"),
        (record((7, message((1, 5)))), "damaged"),  # A text that is not there.
        (record((7, message((5, 0)))), "damaged"),  # Lists of unequal lengths.
        (record((7, b""), (8, message((3, 0), (4, 1), (5, 1)))), "damaged"),  # No probability.
    ],
)
def test_a_bad_summary_is_an_error_that_names_it(content, cause):
    Path("bad.kbsum").write_bytes(content)
    done = kblame("report", "bad.kbsum", status=1)
    assert "bad.kbsum" in done.stderr
    assert cause in done.stderr


def test_the_ranks_before_a_cut_are_kept():
    whole = gzip.decompress((FIXTURES / "summary-v1.kbsum").read_bytes())
    Path("cut.kbsum").write_bytes(whole[:-5])
    assert list(keyed("report", "cut.kbsum", "--by", "rank", status=1)) == ["0"]


def test_summarize_refuses_what_would_lose_something():
    summary = summarize("s.kbsum", save_run("run"))
    before = summary.read_bytes()
    assert "also an input" in kblame("summarize", summary, "-o", summary, status=1).stderr
    assert "absent.json" in kblame("summarize", "absent.json", "-o", summary, status=1).stderr
    assert summary.read_bytes() == before
    kblame("summarize", "run", "-o", "profile.json", status=2)
    assert "no launches" in kblame("report", summary, "--by", "launch", status=1).stderr
