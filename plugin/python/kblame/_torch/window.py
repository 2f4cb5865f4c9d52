"""`kblame run --profile`: the hooks that tell `window_search` what an unchanged script does."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .._exits import at_exit
from .._warnings import guarded
from . import frames, window_profile
from .hooks import around, hide_from_dynamo, profiler
from .window_search import FAILED, Beat, Search

_search: Search | None = None
_lock = threading.RLock()
_thread = threading.local()  # `inside`: whether a call that gave a beat is running.
_phases: dict[int, str] = {}  # By id() of the compiled graph; a new one overwrites a dead one's.


def wants_module_calls() -> bool:
    return _search is not None and _search.active


@guarded(FAILED)
def _finish() -> None:
    if _search:
        with _lock:
            _search.finish()
    window_profile.save_scripts_profile()


@guarded(FAILED)
def _end_thread() -> None:
    """No other thread could stop a profiler that this one started."""
    if _search and _search.active:
        with _lock:
            _search.end_thread()


@guarded(FAILED)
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


@guarded(FAILED)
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


@guarded(FAILED)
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


@guarded(FAILED)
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
    _search = Search(on_change, on_open=lambda: at_exit(_finish))
    os.register_at_fork(after_in_child=_after_fork)
    on_change()
