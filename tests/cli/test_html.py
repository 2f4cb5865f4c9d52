"""The HTML report, in headless Chromium."""

import json
from pathlib import Path

import pytest

from small_job import (
    CODE,
    FUSED,
    HOSTILE,
    SOURCE,
    hostile_job,
    job,
    save_job,
    save_job_map,
    two_ranks,
)
from traces import Profile, graph, origin, rows, save_map, shared, site, source_file


def cells(page, selector, *names):
    """The texts of the cells with these classes, in each row that has them all."""
    script = """(rows, names) => rows.map((row) =>
        names.map((name) => row.querySelector(`.${name}`)?.textContent.trim() ?? null))"""
    found = page.locator(selector).evaluate_all(script, names)
    return [tuple(row) if names[1:] else row[0] for row in found if None not in row]


def kernels(page, *names):
    return cells(page, "#kernels .row", *(names or ("name", "time")))


def hot_lines(page, *names):
    return cells(page, "#source .row:not(.idle)", "number", *(names or ("share",)))


def boxes(page):
    """The share of the graph's width that each labelled box has, in percent."""
    script = """(boxes) => boxes.map((box) =>
        [box.textContent, Math.round(100 * box.offsetWidth / box.parentNode.offsetWidth)])"""
    return dict(page.locator(".box:not(.outer)").evaluate_all(script))


def click(page, pane, text):
    page.locator(pane).get_by_text(text).first.click()


def test_the_top_says_how_much_is_attributed_and_why_not_all(report):
    page = report(*job())
    assert page.inner_text("#totals") == "500 µs of GPU time in 6 calls of 3 kernels"
    assert page.inner_text("#attributed") == "80.0% attributed to a line"
    assert page.locator("#matches span").all_inner_texts() == ["80.0% exact", "20.0% none"]
    (reason,) = page.locator("#reasons li").all_text_contents()
    assert reason.startswith("20.0%none") and "with_stack=True" in reason
    assert page.inner_text("#notices").startswith("16.0% of this time is in fused kernels")


def test_the_margin_has_each_lines_time(report):
    page = report(*job())
    assert hot_lines(page, "total", "share", "forward", "backward", "code") == [
        ("6", "12.0%", "12.0%", "60.0 µs", "", "y = gelu(x)"),
        ("7", "64.0%", "64.0%", "200 µs", "120 µs", "y = self.down(y)"),
        ("8", "4.0%", "4.0%", "20.0 µs", "", "return x + y"),
        ("14", "80.0%", "", "", "", "x = block(x)"),
    ]
    assert cells(page, "#source .row", "code") == [line.strip() for line in SOURCE.splitlines()]
    click(page, "#source-by", "Hottest first")
    assert hot_lines(page) == [("7", "64.0%"), ("6", "12.0%"), ("8", "4.0%")]


def test_a_kernel_shows_its_lines_and_code_and_a_line_its_kernels(report):
    page = report(*job())
    click(page, "#kernels", FUSED)
    assert page.inner_text("#details h3 >> nth=0") == "Lines fused into it"
    assert cells(page, "#details .row", "share", "place", "code", "note") == [
        ("75.0%", "model.py:6", "y = gelu(x)", "blocks.*"),
        ("25.0%", "model.py:8", "return x + y", "blocks.*"),
    ]
    assert page.text_content("#details pre") == CODE
    assert cells(page, "#source .linked", "number") == ["6", "8"]

    click(page, "#details", "return x + y")
    assert kernels(page) == [(FUSED, "20.0 µs")]
    click(page, "#source", "self.down(y)")
    assert kernels(page) == [("gemm", "320 µs")]
    assert page.inner_text("#details h2") == "gemm"
    page.keyboard.press("ArrowUp")
    assert kernels(page) == [(FUSED, "60.0 µs")]
    click(page, "#source", "x = block(x)")
    assert kernels(page) == [("gemm", "320 µs"), (FUSED, "80.0 µs")]
    page.click("#line-chip")
    assert kernels(page, "name") == ["gemm", "stray", FUSED]


def test_kernels_sort_and_filter(report):
    page = report(*job())
    assert kernels(page, "name", "share", "time", "launches", "mean", "place") == [
        ("gemm", "64.0%", "320 µs", "3", "107 µs", "model.py:7"),
        ("stray", "20.0%", "100 µs", "1", "100 µs", "(unattributed)"),
        (FUSED, "16.0%", "80.0 µs", "2", "40.0 µs", "model.py:6 +1"),
    ]
    for column, order in (
        ("calls", ["gemm", FUSED, "stray"]),
        ("calls", ["stray", FUSED, "gemm"]),
        ("hottest line", ["stray", FUSED, "gemm"]),
        ("kernel", ["gemm", "stray", FUSED]),
    ):
        click(page, "#kernel-columns", column)
        assert kernels(page, "name") == order
    page.fill("#search", "GELU")
    assert kernels(page, "name") == [FUSED]


def test_the_flame_graph_narrows_the_page(report):
    page = report(*job())
    expected = {"blocks.0 · 28.0%": 28, "blocks.1 · 52.0%": 52, "(unattributed) · 20.0%": 20}
    assert boxes(page).items() >= expected.items()
    click(page, "#flame", "blocks.0")
    assert boxes(page)["blocks.0 · 28.0%"] == 100
    assert kernels(page) == [("gemm", "100 µs"), (FUSED, "40.0 µs")]
    assert hot_lines(page)[:3] == [("6", "6.0%"), ("7", "20.0%"), ("8", "2.0%")]
    page.keyboard.press("Escape")
    assert boxes(page)["blocks · 80.0%"] == 100

    page.check("#fold")
    assert boxes(page).items() >= {"blocks.* · 80.0%": 80, "down · 64.0%": 64}.items()
    click(page, "#flame-by", "By stack")
    expected = {"Net.forward model.py:14 · 80.0%": 80, "Block.forward model.py:6 · 12.0%": 12}
    assert boxes(page).items() >= expected.items()
    click(page, "#flame", FUSED)
    assert page.text_content("#details pre") == CODE


def test_ranks_and_phases_filter(report):
    page = report(*two_ranks())
    assert page.inner_text("#totals").startswith("1.50 ms")
    page.select_option("#rank", label="Rank 1: 1.00 ms")
    assert kernels(page) == [("gemm", "640 µs"), ("stray", "200 µs"), (FUSED, "160 µs")]
    click(page, "#flame", "blocks.0")
    click(page, "#phases", "backward")  # Which blocks.0 has none of.
    assert kernels(page) == [("gemm", "240 µs")]
    assert page.inner_text("#attributed").startswith("100.0%")


def test_samples_are_scaled_and_say_so(report):
    page = report(*job(probability=0.01))
    assert page.inner_text("#totals") == "about 50.0 ms of GPU time in 600 calls of 3 kernels"
    assert "estimates" in page.inner_text("#notices")


@pytest.mark.parametrize(
    ("text", "lines", "shown"),
    [
        ("\ufeff" + SOURCE.replace("\n", "\r\n"), False, "y = self.down(y)"),
        (None, True, "y = self.down(y)"),
        ("# Of another version.\n" + SOURCE, True, "y = self.down(y)"),
        (None, False, "in forward"),
    ],
    ids=["file only", "lines only", "stale file", "neither"],
)
def test_source_degrades(report, text, lines, shown):
    page = report(save_job(), "--map", save_job_map(text, lines))
    assert ("7", "64.0%", shown) in hot_lines(page, "share", "code")


def test_eager_frames_stand_for_functions_and_recursion_counts_once(report):
    profile = Profile()
    with profile.frame("a/net.py(1): main"), profile.frame("b/net.py(5): walk"):
        with profile.frame("b/net.py(5): walk"):
            profile.call("aten::add", "add")
    page = report(profile.save())
    assert hot_lines(page, "total", "code", "place") == [("5", "100.0%", "all of walk", "b/net.py")]
    assert len(boxes(page)) == 3
    page.uncheck("#fold")
    assert page.locator(".box").count() == 5


def test_cold_lines_open_on_a_click(report):
    profile = Profile()
    with profile.graph("K"):
        profile.call(FUSED)
    text = "".join(f"line_{n}\n" for n in range(1, 21))
    page = report(
        profile.save(),
        "--map",
        save_map(graph("K", site(FUSED, "m.py:10")), source_file("m.py", text)),
        "--whole-files",
    )
    assert cells(page, "#source .row", "code") == [f"line_{n}" for n in range(7, 14)]
    click(page, "#source", "6 lines")
    assert cells(page, "#source .row", "code") == text.split()


def test_hostile_names_stay_text(report):
    page = report(*hostile_job())
    assert page.inner_text("#title") == "<b>.json"
    for number, name in enumerate(HOSTILE):
        page.locator("#kernels .row").nth(number).click()
        assert page.text_content("#details h2") == name
        assert page.text_content("#details pre") == name
        assert cells(page, "#details .row", "code") == [name.replace("\n", " ")]
    for by in ("By stack", "By module"):
        click(page, "#flame-by", by)
        for box in page.locator(".box").all():
            box.hover()
    assert page.evaluate("[window.broken, document.images.length, document.scripts.length]") == [
        None,
        0,
        2,
    ]


def test_long_lists_draw_only_what_is_in_sight(report):
    names = [f"triton_poi_fused_{n}" for n in range(3000)]
    profile = Profile()
    with profile.graph("K"):
        for number, name in enumerate(names):
            profile.call(name, duration=5000 - number)
    sites = [site(name, origin(f"m.py:{n}", module=f"m{n}")) for n, name in enumerate(names, 1)]
    page = report(profile.save(), "--map", save_map(graph("K", *sites)))
    assert page.locator("*").count() < 2000
    page.eval_on_selector("#kernels", "(list) => { list.scrollTop = list.scrollHeight; }")
    click(page, "#kernels", names[-1])
    assert cells(page, "#source .linked", "number") == ["3000"]


def test_a_cut_profile_whose_launches_are_filtered_out(report):
    profile = Profile()
    profile.call("aten::mm", duration=10)
    for _ in range(2):
        with profile.annotation("idle"):
            pass
    Path("cut.json").write_text(json.dumps({"traceEvents": profile.events})[:-20])
    page = report("cut.json", "--name", "absent")
    assert page.inner_text("#kernels") == "Nothing ran."
    assert "cut.json" in page.inner_text("#notices")


@pytest.mark.parametrize("name", ["ranks", "h100-qwen-eager.json.gz"])
def test_real_profiles_agree_with_report(report, name):
    profile = shared(f"data/profiles/{name}")
    table = rows(profile, by="kernel")
    total = sum(float(row["time_us"]) for row in table)
    expected = [(f"{float(row['time_us']) / total:.1%}", row["calls"]) for row in table[:5]]
    page = report(profile)
    assert kernels(page, "share", "launches")[:5] == expected
    assert page.inner_text("#kernel-count").startswith(f"{len(table)} kernels")
