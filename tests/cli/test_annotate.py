import os
from pathlib import Path

from small_runs import SOURCE, keyed, on_terminal, save_run
from traces import Profile, kblame

EAGER = """\
import torch

@torch.no_grad()
def encode(x):
    x = x.sin()
    return x.cos()
"""


def eager_profile(*frames):
    profile = Profile()
    for duration, frame in enumerate(frames, 1):
        with profile.frame(frame):
            profile.call("aten::sin", "sin_kernel", duration=10 * duration)
    return profile.save()


def test_the_recorded_source_is_shown_without_the_file():
    assert kblame("annotate", save_run("run"), "--context", 1).stdout.startswith("""\
/job/model.py: 100.0%, 0.360 ms
  share  forward  backward  line | (times in us)
                               1 | class Block(nn.Module):
                               2 |     def forward(self, x):
> 55.6%    200.0               3 |         h = self.up(x)
                                 |         `- 55.6% 2x triton_mm_0
  11.1%     40.0               4 |         h = gelu(h)
                                 |         `- 11.1% 2x triton_fused_1
  11.1%     40.0               5 |         return x + h
                                 |         `- 11.1% 2x triton_fused_1
                               6 |
                                 | ...
                              13 |         x = self.blocks(x)
  22.2%     30.0      50.0    14 |         return self.head(x)
                                 |         `- 13.9% 1x triton_mm_3
                                 |         `- 8.3% 1x triton_mm_2

Hottest, at 55.6%: /job/model.py:3
    h = self.up(x)
""")


def test_a_changed_file_is_flagged_but_other_line_endings_are_not():
    model = Path("model.py").absolute()
    run = save_run("run", path=str(model))
    model.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    unchanged = kblame("annotate", run).stdout
    assert "has changed" not in unchanged
    model.write_text("# New.\n" + SOURCE)
    flag = "(the file has changed since the run; this is the text that ran)\n"
    changed = kblame("annotate", run).stdout
    assert flag in changed
    assert changed.replace(flag, "") == unchanged


def test_without_recorded_text_the_disk_serves_only_if_it_fits_the_recorded_lines():
    run = save_run("run", keep_text=False)
    Path("checkout").mkdir()
    Path("checkout/model.py").write_text(SOURCE)
    assert "class Block" in kblame("annotate", run, "--source", "checkout").stdout
    Path("checkout/model.py").write_text("# New.\n" + SOURCE)
    for flags, remark in [(["--source", "checkout"], "has changed"), ([], "only these lines")]:
        shown = kblame("annotate", run, *flags).stdout
        assert remark in shown
        assert "3 | h = self.up(x)" in shown
        assert "class Block" not in shown


def test_a_function_s_time_is_not_passed_off_as_its_first_line_s():
    Path("eager.py").write_text(EAGER)
    profile = eager_profile("eager.py(3): encode")
    lines = kblame("annotate", profile).stdout.splitlines()
    marked = next(number for number, line in enumerate(lines) if line.startswith(">"))
    assert lines[marked].endswith("3 | @torch.no_grad()")
    assert lines[marked + 1].endswith("| ^ all of encode, not one line")
    assert keyed("report", profile)["eager.py:3"]["scope"] == "function"
    assert "(all of encode)" in kblame("report", profile).stdout
    Path("eager.py").write_text(EAGER.replace("encode", "other"))
    assert "has changed" in kblame("annotate", profile).stdout


def test_a_line_that_only_called_the_module_is_flagged():
    profile = Profile()
    with profile.span("kblame::module path=encoder at=eager.py:5:encode"):
        profile.call("aten::sin")
    shown = kblame("annotate", profile.save()).stdout
    assert "5 | (in encode)\n" in shown
    assert "^ 100% not exact" in shown
    assert keyed("report", "profile.json")["eager.py:5"]["exact_us"] == "0.000"


def test_with_no_source_it_lists_files_and_functions_hottest_first():
    os.mkfifo("pipe.py")  # Opening it would block.
    profile = eager_profile("pipe.py(4): first", "gone.py(9): second", "gone.py(2): third")
    shown = kblame("annotate", profile, "--kernels", 0).stdout
    places = [shown.index(text) for text in ("gone.py: 83.3%", "third", "second", "pipe.py: 16.7%")]
    assert places == sorted(places)
    assert "pipe.py" not in kblame("annotate", profile, "--top", 1).stdout


def test_a_terminal_gets_fitted_lines_and_no_escapes_but_ours():
    source = SOURCE.replace("gelu(h)", "gelu(h)\t# \x1b[2J" + "é" * 200)
    run = save_run("run", source=source, path="/long" * 30 + "/model.py")
    assert "\x1b" not in kblame("annotate", run).stdout
    plain = on_terminal(70, "annotate", run, TERM="xterm", NO_COLOR="1")
    bold = on_terminal(70, "annotate", run, TERM="xterm", NO_COLOR="")
    assert "\x1b" not in plain
    assert max(map(len, plain.splitlines())) == 70
    assert "\x1b[1m> 55.6%" in bold
    assert bold.replace("\x1b[1m", "").replace("\x1b[m", "") == plain


def test_a_profile_with_no_lines_says_why():
    profile = Profile()
    profile.call("aten::mm")
    shown = kblame("annotate", profile.save()).stdout
    assert shown.startswith("No time is traced to a line")
    assert "with_stack=True" in shown
