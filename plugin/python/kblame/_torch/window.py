"""`kblame run --profile`: finds the steps of an unchanged script, and profiles a few steady ones.

A step lasts from one beat of something that the loop repeats until its next. A later and better
kind of beat, or the first compilation, starts the search again, and the last profile stays.
"""

from __future__ import annotations

import enum
import functools
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .._exits import at_exit
from .._warnings import guarded, warn_once
from . import frames, window_profile
from .hooks import around, hide_from_dynamo, profiler

_FAILED = "the profile may be missing or incomplete"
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


class _Search:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._wait = _setting("KBLAME_WAIT", 2, 0)
        self._steps = _setting("KBLAME_STEPS", 5, 1)
        self.active = True
        self.given_up = False
        self._kind = Beat.CALL
        self._beats: Counter[object] = Counter()  # Since the last compilation.
        self._compiled = False
        self._attempts = 0
        self._window: window_profile.Window | None = None
        # The window's beat, and its thread's native id: the next thread reuses Python's id.
        self._loop: tuple[object, int] | None = None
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
            self._continue(self._window, self._loop == (source, threading.get_native_id()))
        elif kind == self._kind:
            self._beats[source] += 1
            if self._beats[source] > self._wait and not profiler._is_profiler_enabled:
                self._open(source, outermost)

    def _open(self, source: object, marks_steps: bool) -> None:
        self._attempts += 1
        self._loop = source, threading.get_native_id()
        self._spoiled, self._strays = False, 0
        at_exit(_finish)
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
            warn_once(_FAILED, "the thread that runs the steps did not finish them; lower --steps")

    def window_of_this_thread(self) -> window_profile.Window | None:
        is_here = self._window and self._loop and self._loop[1] == threading.get_native_id()
        return self._window if is_here else None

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


_search: _Search | None = None
_lock = threading.RLock()
_thread = threading.local()  # `inside`: whether a call that gave a beat is running.
_phases: dict[int, str] = {}  # By id() of the compiled graph; a new one overwrites a dead one's.


def wants_module_calls() -> bool:
    return _search is not None and _search.active


@guarded(_FAILED)
def _finish() -> None:
    if _search:
        with _lock:
            _search.finish()
    window_profile.save_scripts_profile()


@guarded(_FAILED)
def _end_thread() -> None:
    """No other thread could stop a profiler that this one started."""
    if _search and _search.active:
        with _lock:
            _search.end_thread()


@guarded(_FAILED)
def _beat(kind: Beat, source: object, *, outermost: bool) -> None:
    with _lock:
        if _search and _search.wants(kind):
            try:
                _search.beat(kind, (kind, id(source)), outermost=outermost)
            except Exception:
                _search.give_up()
                raise


def note_compilation(compiled: Any = None, phase: str = "") -> None:
    if _search:
        _phases[id(compiled)] = phase
        _search.note_compilation(has_graph=compiled is not None)


def begin_module_call(module: Any) -> bool:
    """Says whether end_call() must follow. Modules without weights are often data's transforms."""
    if getattr(_thread, "inside", False) or not _has_weights(module):
        return False
    _beat(Beat.CALL, module, outermost=True)
    _thread.inside = True
    return True


@guarded(_FAILED)
def _has_weights(module: Any) -> bool:
    return next(torch.nn.Module.parameters(module), None) is not None


def end_call() -> None:
    _thread.inside = False


def hook_calls(compiled_class: Any) -> None:
    original: Callable[[Any, Any], Any] = compiled_class.__call__

    @functools.wraps(original)
    def call(compiled: Any, inputs: Any) -> Any:
        phase = _phases.get(id(compiled))
        if phase == "forward" and wants_module_calls() and not getattr(_thread, "inside", False):
            _beat(Beat.CALL, compiled, outermost=False)
        result = original(compiled, inputs)
        if phase == "optimizer":
            _beat(Beat.COMPILED_OPTIMIZER, compiled, outermost=False)
        return result

    hide_from_dynamo(call)
    compiled_class.__call__ = call


@guarded(_FAILED)
def _end_optimizer_step(annotator: FrameType) -> None:
    """Only the outermost annotation counts. Trainers' own wrappers of an optimizer have none."""
    if any(outer.f_code is annotator.f_code for outer in frames.outwards(annotator.f_back)):
        return
    # Its first weight stands for it, since DeepSpeed steps one optimizer group by group.
    groups = getattr(next(frames.owners(annotator), None), "param_groups", [])
    weights = (weight for group in groups for weight in group["params"])
    _beat(Beat.OPTIMIZER, next(weights, None), outermost=True)


def _hook_annotations() -> None:
    """An optimizer's shows its steps. Dynamo ignores it, but would trace the optimizer's hooks."""
    begin, end = profiler.record_function.__enter__, profiler.record_function.__exit__

    @functools.wraps(begin)
    def enter(annotation: Any) -> Any:
        result = begin(annotation)
        if _search and (window := _search.window_of_this_thread()):
            window.annotations.add(annotation)
        return result

    @functools.wraps(end)
    def leave(annotation: Any, *exception: Any) -> Any:
        result = end(annotation, *exception)
        if str(annotation.name).startswith("Optimizer.step#") and _search:
            if _search.wants(Beat.OPTIMIZER):
                _end_optimizer_step(sys._getframe(1))
        return result

    hide_from_dynamo(enter)
    hide_from_dynamo(leave)
    profiler.record_function.__enter__ = enter
    profiler.record_function.__exit__ = leave


@guarded(_FAILED)
def _yield_to(profile: Any, is_compiling: bool) -> None:
    """The compiler's own use of a profiler, for benchmarks, only interrupts us."""
    with _lock:
        if _search and not window_profile.is_starting():
            _search.close(save=False)
            if not is_compiling:
                _search.give_up()
                window_profile.adopt(profile)
                at_exit(_finish)


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()  # A thread that the child lacks may have held it.
    if _search:
        _search.forget_in_child()


def hook_torch(on_change: Callable[[], None], is_compiling: Callable[[], bool]) -> None:
    """`on_change` is called when the answer of wants_module_calls() may have changed."""
    global _search

    def start(original: Callable[..., Any], profile: Any, *args: Any, **kwargs: Any) -> Any:
        if getattr(profile, "enabled", True):
            _yield_to(profile, is_compiling())
        return original(profile, *args, **kwargs)

    def run_thread(original: Callable[..., None], thread: threading.Thread) -> None:
        try:
            original(thread)
        finally:
            _end_thread()

    around(threading.Thread, "_bootstrap_inner", run_thread)
    around(profiler.profile, "_prepare_trace", start)
    around(profiler.emit_nvtx, "__enter__", start)
    around(profiler.emit_itt, "__enter__", start)
    window_profile.hook_export()
    _hook_annotations()
    for function in (begin_module_call, end_call):
        hide_from_dynamo(function)
    _search = _Search(on_change)
    os.register_at_fork(after_in_child=_after_fork)
    on_change()
