"""Decides when the window of `kblame run --profile` opens and closes.

A step lasts from one beat of something that the loop repeats until its next. A later and better
kind of beat, or the first compilation, starts the search again, and the last profile stays.
"""

from __future__ import annotations

import enum
import os
import threading
from collections import Counter
from collections.abc import Callable

import torch

from .._warnings import warn_once
from . import window_profile
from .hooks import profiler

FAILED = "the profile may be missing or incomplete"
_ATTEMPTS = 4  # At a window in which nothing is compiled.
_STRAY_BEATS = 4096  # So many without the loop's own mean that the loop has ended.


class Beat(enum.IntEnum):
    """From the least telling up."""

    CALL = 0  # The start of a model's call or a graph's run, outside any other.
    COMPILED_OPTIMIZER = 1  # The end of its run.
    OPTIMIZER = 2  # The end of its step.


def _setting(name: str, default: int, least: int) -> int:
    text = os.environ.get(name) or str(default)
    if text.isdecimal() and int(text) >= least:
        return int(text)
    warn_once(f"{name} is ignored", f"it must be a whole number of at least {least}")
    return default


class Search:
    def __init__(self, on_change: Callable[[], None], on_open: Callable[[], None]) -> None:
        self._on_change, self._on_open = on_change, on_open
        self._wait = _setting("KBLAME_WAIT", 2, 0)
        self._steps = _setting("KBLAME_STEPS", 5, 1)
        self.active = True
        self.given_up = False
        self._kind = Beat.CALL
        self._beats: Counter[object] = Counter()  # Since the last compilation.
        self._compiled = False
        self._attempts = 0
        self._window: window_profile.Window | None = None
        self._loop: object = None  # The source of the window's beat.
        self._spoiled = self._saved_spoiled = False  # By a compilation.
        self._strays = 0

    def _set_active(self, active: bool) -> None:
        self.active = active and not self.given_up
        self._on_change()

    def note_compilation(self, *, has_graph: bool) -> None:
        self._beats.clear()
        self._spoiled |= self._window is not None
        if has_graph and not self._compiled:
            self._compiled = True
            self._set_active(True)

    def wants(self, kind: Beat) -> bool:
        return self.active or (kind > self._kind and not self.given_up)

    def beat(self, kind: Beat, source: object, *, outermost: bool) -> None:
        """`outermost` says that no event of the profiler is open, so that steps can be marked."""
        if self._window and not self.window_of_this_thread():
            return  # Only the thread that started a profiler can stop it.
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return
        if torch._C._current_graph_task_id() != -1:
            return  # Autograd restores the thread's profiler afterwards, even one that has ended.
        if kind > self._kind:
            self.close()
            self._kind = kind
            self._set_active(True)
        if self._window:
            self._continue(self._window, source == self._loop)
        elif kind == self._kind:
            self._beats[source] += 1
            if self._beats[source] > self._wait and not profiler._is_profiler_enabled:
                self._open(source, outermost)

    def _open(self, source: object, marks_steps: bool) -> None:
        self._attempts += 1
        self._loop = source
        self._spoiled, self._strays = False, 0
        self._on_open()
        self._window = window_profile.Window(marks_steps)

    def _continue(self, window: window_profile.Window, step_ended: bool) -> None:
        self._strays = 0 if step_ended else self._strays + 1
        try_again = self._spoiled and self._attempts < _ATTEMPTS
        if step_ended and window.steps < self._steps and not try_again:
            window.next_step()
        # At any beat: the graph that gave the loop's own may have been replaced.
        elif step_ended or try_again or self._strays > _STRAY_BEATS:
            self.close(step_ended=step_ended)
            self._set_active(try_again)

    def close(self, *, step_ended: bool = False, save: bool = True) -> None:
        window, was_open = self.window_of_this_thread(), self._window is not None
        self._window = None
        self._beats.clear()
        if window:
            # What follows the optimizer's last step, such as an evaluation, is no step.
            step_is_whole = step_ended or self._kind == Beat.CALL
            window.stop(step_is_whole=step_is_whole)
            if save and (step_is_whole or window.steps > 1):
                window.save()
                self._saved_spoiled = self._spoiled
        elif was_open:
            warn_once(FAILED, "the thread that runs the steps did not finish them; lower --steps")

    def window_of_this_thread(self) -> window_profile.Window | None:
        window = self._window
        return window if window and window.thread == threading.get_native_id() else None

    def end_thread(self) -> None:
        if self.window_of_this_thread():
            self.close()
            self._set_active(self._spoiled and self._attempts < _ATTEMPTS)

    def finish(self) -> None:
        self.close()
        if self._saved_spoiled and not self.given_up:
            warn_once("the profile includes compilation", "it had not settled; raise --wait")
        self.give_up()

    def give_up(self) -> None:
        self.given_up = True
        self._set_active(False)

    def forget_in_child(self) -> None:
        if self._window:  # The parent's, in a worker such as a data loader's.
            self._window = None
            self.give_up()
