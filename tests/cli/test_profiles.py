"""Profiles as they are found: damaged, re-saved, piped, or not profiles at all."""

import csv
import gzip
import json
import os
import re
from pathlib import Path

import pytest

from traces import FIXTURES, Profile, columns, kblame, rows

ODD = FIXTURES / "odd-profiles"
with (ODD / "expected.tsv").open() as table:
    CASES = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def strict(path):
    def refuse(word):
        raise ValueError(word)

    return json.loads(Path(path).read_text(encoding="utf-8"), parse_constant=refuse)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_faults_that_kineto_has_shipped(case):
    path = ODD / case["file"]
    if case["outcome"] == "refuse":
        assert case["file"] in kblame("report", path, status=1).stderr
        return
    kernels = [row for row in rows(path) if row["kind"] == "kernel"]
    assert len(kernels) == int(case["kernels"])
    assert sum(float(r["dur_us"]) for r in kernels if r["source"]) == int(case["attributed_us"])
    done = kblame("merge", path, "-o", "out.json", "-o", "out.pftrace")
    assert ("kblame: warning:" in done.stderr) == (case["outcome"] == "warn")
    assert strict("out.json")["traceEvents"]


def three_kernels():
    profile = Profile()
    for name in ("first", "MIDDLE", "last"):
        with profile.frame(f"{name}.py(1): f"):
            profile.kernel(name, args={"note": "NOTE"})
    return profile


LAYOUTS = {
    "one-line": json.dumps,
    "key-per-line": lambda trace: json.dumps(trace, indent=2),
    "compact": lambda trace: json.dumps(trace, separators=(",", ":")),
    "sorted": lambda trace: json.dumps(trace, sort_keys=True),
}
TEXTS = {
    b'say "hi"': 'say "hi"',
    b'5" disk': '5" disk',
    b'{"a": "b", "c": "d"}': '{"a": "b", "c": "d"}',
    b'f("a", "b")': 'f("a", "b")',
    b'x["k"]}': 'x["k"]}',
    b"C:\\new\\lib\\x.py": "C:\\new\\lib\\x.py",
    b"C:\\lib\\": "C:\\lib\\",
    b"line\nbreak\x01": "line\nbreak\x01",
    b"caf\xe9 \xc3\xa9": "caf\ufffd \xe9",
    b"half \\ud800": "half \ufffd",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("raw", TEXTS)
def test_damaged_text_is_kept_in_names_and_arguments(raw, layout):
    profile = three_kernels()
    text = LAYOUTS[layout]({"traceEvents": profile.events}).encode()
    Path("p.json").write_bytes(text.replace(b'"MIDDLE"', b'"%b"' % raw).replace(b"NOTE", raw, 1))
    assert "warning" in kblame("merge", "p.json", "-o", "out.json").stderr
    events = strict("out.json")["traceEvents"]
    kernels = [e for e in events if e["cat"] == "kernel"]
    assert len(events) == len(profile.events)
    assert [e["name"] for e in kernels] == ["first", TEXTS[raw], "last"]
    assert [e["args"]["note"] for e in kernels] == [TEXTS[raw], "NOTE", "NOTE"]


@pytest.mark.parametrize(
    ("raw", "value"),
    [
        ("", None),
        ("N/A", "N/A"),
        ("-inf", "-inf"),
        ("NaN", "NaN"),
        ("[1, 2,]", [1, 2]),
        ("[1, 2", [1, 2]),
        ("007", "007"),
        ('1,, "more": 2,', 1),
    ],
)
def test_damaged_values(raw, value):
    text = json.dumps({"traceEvents": three_kernels().events})
    Path("p.json").write_text(text.replace('"NOTE"', raw))
    warnings = kblame("merge", "p.json", "-o", "out.json").stderr
    assert re.search(r"p\.json: .* \(\d+, the first at byte \d+\)", warnings)
    kernels = [e for e in strict("out.json")["traceEvents"] if e["cat"] == "kernel"]
    assert [e["args"]["note"] for e in kernels] == [value] * 3


def test_one_warning_per_kind_with_count_and_offset():
    text = json.dumps({"traceEvents": three_kernels().events}).replace('"NOTE"', "N/A")
    Path("p.json").write_text(text)
    (warning,) = kblame("report", "p.json").stderr.splitlines()
    assert warning.endswith(f"(3, the first at byte {text.index('N/A')})")


SAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "gzip": gzip.compress,
    "gzip-members": lambda text: gzip.compress(text[:999]) + gzip.compress(text[999:]),
    "bare-array": lambda text: json.dumps(json.loads(text)["traceEvents"]).encode(),
    "reversed": lambda text: json.dumps(json.loads(text)["traceEvents"][::-1]).encode(),
    "exponents": lambda text: text.replace(b'"dur": 10,', b'"dur": 1.0e1,'),
    "floats": lambda text: re.sub(rb'("correlation": \d+)', rb"\1.0", text),
    "quoted-numbers": lambda text: re.sub(rb'": (\d+)', rb'": "\1"', text),
}


@pytest.mark.parametrize("saved", SAVED)
def test_the_same_profile_saved_another_way_or_piped(saved):
    clean = json.dumps({"traceEvents": three_kernels().events}, indent=1).encode()
    Path("clean.json").write_bytes(clean)
    Path("p.json").write_bytes(SAVED[saved](clean))
    want = kblame("report", "clean.json").stdout
    done = kblame("report", "p.json")
    assert (done.stdout, done.stderr) == (want, "")
    kblame("merge", "-", "-o", "out.json.gz", input=SAVED[saved](clean))
    assert kblame("report", "out.json.gz", env=os.environ | {"KBLAME_NO_SIMD": "1"}).stdout == want


def test_nineteen_digit_times_are_exact():
    text = three_kernels().save().read_text()
    Path("p.json").write_text(re.sub(r'"ts": (\d+)', r'"ts": 170000000000\1.125', text))
    assert columns(rows("p.json"), "ts_us")[0] == "1700000000001004.125"


def test_a_cut_gzip_file_is_read_up_to_the_cut():
    profile = Profile()
    for number in range(2000):
        profile.kernel(f"k{number}")
    packed = gzip.compress(profile.save().read_bytes())
    Path("p.json.gz").write_bytes(packed[: len(packed) // 2])
    assert "totals are partial" in kblame("report", "p.json.gz").stderr
    names = columns(rows("p.json.gz"), "kernel")
    assert len(names) > 800
    assert names == [f"k{number}" for number in range(len(names))]


def flipped_checksum():
    packed = bytearray(gzip.compress(three_kernels().save().read_bytes()))
    packed[-6] ^= 1
    return packed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "is empty"),
        (lambda: b"\x0a\x03abc", "not a profile"),
        (lambda: '{"traceEvents": []}'.encode("utf-16"), "UTF-8"),
        (lambda: b'{"model_type": "gpt2"}', "traceEvents"),
        (lambda: b'{"traceEvents": []}', "has no events"),
        (lambda: b'[{"ph": "X", "args": ' + b"[" * 100_000, "limit of 256 levels"),
        (lambda: b'[{"ph": "X", "name": "' + b"x" * (65 << 20) + b'"}]', "limit of 64 MiB"),
        (flipped_checksum, "gzip data is damaged"),
    ],
)
def test_what_is_no_profile_is_refused_by_name(content, message):
    Path("given.json").write_bytes(content())
    error = kblame("merge", "given.json", "-o", "out.json", status=1).stderr
    assert "given.json" in error
    assert message in error
    assert not [path for path in Path().iterdir() if path.name.startswith(("out", "."))]


def test_a_missing_file_is_named():
    error = kblame("report", "absent.json", status=1).stderr
    assert "cannot open absent.json: No such file or directory; check the path" in error
