"""Compile caches stay warm, and a graph that comes from one has today's lines and modules."""

import shutil

import pytest

from live_harness import JOBS, Job, check_training, tag

WARM = ("whole", "whole_without_autograd_cache")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    script = shutil.copytree(JOBS, folder / "jobs") / "programs.py"

    def job(name, *scenarios, **options):
        return Job(script, folder / name, *scenarios, TORCH_COMPILE_CACHE_KEY_TAG="test", **options)

    done = {
        "without": job("without", "whole", plugin=False),
        "cold": job("cold", "whole"),
        "warm": job("warm", *WARM),
    }
    rows = {(name, s): done[name].launches(s) for name, s in [("cold", "whole"), ("warm", WARM[0])]}
    for launches in rows.values():
        check_training(launches)  # Now, since the tags are about to move.
    script.write_text("# moved\n" * 5 + script.read_text())
    return done | {"edited": job("edited", *WARM)}


def test_a_cache_filled_without_the_plugin_is_not_used(jobs):
    assert jobs["without"].counters("whole")["autograd_cache_saved"] == 1
    assert jobs["cold"].counters("whole")["fxgraph_cache_miss"] == 2


@pytest.mark.parametrize("name", ["warm", "edited"])
def test_caches_stay_warm(jobs, name):
    assert jobs[name].counters("whole")["autograd_cache_hit"] == 1
    for scenario in WARM:
        counters = jobs[name].counters(scenario)
        assert (counters["fxgraph_cache_hit"], counters.get("fxgraph_cache_miss", 0)) == (2, 0)


@pytest.mark.parametrize("scenario", WARM)
def test_warm_graphs_equal_cold_ones(jobs, scenario):
    """A graph's id is a hash of its sites and origins."""
    assert len(jobs["cold"].markers("whole")) == 2
    assert jobs["warm"].markers(scenario) == jobs["cold"].markers("whole")


@pytest.mark.parametrize("scenario", WARM)
def test_moved_lines_are_the_new_ones(jobs, scenario):
    check_training(jobs["edited"].launches(scenario))
    stale = {tag(row["source"]) for row in jobs["warm"].launches(scenario)}
    assert not stale & {"up", "down"}
