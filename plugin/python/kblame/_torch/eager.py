"""Marks eager module calls in a profile, by replacing `Module._call_impl` while a profiler is on.

Dynamo must never notice: the original is back in place whenever it compiles, and once one of its
guards looks at that method, we leave the method alone for good.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import _output
from .._warnings import describe, guarded, warn_once
from . import frames, lines, modules, running, window, window_profile
from .hooks import Event, around, hide_from_dynamo, profiler, source_text

_UNMARKED = "eager modules have no marker in the profile"
_original = torch.nn.Module._call_impl

_lock = threading.RLock()
_thread = threading.local()  # `events`: the markers that are open.
_profiling = False
_compilations = 0
_watched = False  # Whether a guard of Dynamo's may depend on the method.


@functools.wraps(_original)
def _call_impl(module: Any, /, *args: Any, **kwargs: Any) -> Any:
    may_be_step = window.wants_module_calls() and window.begin_module_call(module)
    try:
        marker = _marker(module) if _profiling else None  # `Module.compile()` can hold on to us.
        if marker is None:
            return _original(module, *args, **kwargs)
        events = vars(_thread).setdefault("events", [])
        depth = len(events)
        events.append(Event(marker))
        events[depth].__enter__()
        try:
            return _original(module, *args, **kwargs)
        finally:
            if len(events) > depth:
                events.pop().__exit__(None, None, None)
    finally:
        if may_be_step:
            window.end_call()


def _marker(module: Any) -> str | None:
    try:
        path = modules.known_path(module)
        if path is None:  # Made just now, as loss modules often are, so it is part of no model.
            return None
        at = running.at_field(frames.users_frame(sys._getframe(1)))
        return f"kblame::module path={running.encode(path)}{at}"
    except Exception as error:  # Not @guarded, whose frame Dynamo would compile.
        warn_once(_UNMARKED, describe(error))
        return None


def _update() -> None:
    with _lock:
        needed = _profiling or window.wants_module_calls()
        wanted = _call_impl if needed and not _compilations and not _watched else _original
        unwanted = _original if wanted is _call_impl else _call_impl
        if torch.nn.Module._call_impl is unwanted:  # Someone else's replacement stays.
            torch.nn.Module._call_impl = wanted


@guarded(_UNMARKED)
def _profiler_switched(on: bool) -> None:
    global _profiling
    if on:
        modules.scan(frames.running_modules(sys._getframe()))
    else:  # If one ended under a later profiler, PyTorch would write to this one's freed events.
        vars(_thread).get("events", []).clear()
    _profiling = on
    _update()


def hook_profiler(_: Any) -> None:
    global _watched
    # What was compiled before we came has guards that we have not seen.
    dynamo = sys.modules.get("torch._dynamo.convert_frame")
    _watched = bool(getattr(dynamo, "FRAME_COUNTER", 0))
    original = profiler._set_is_profiler_enabled

    @functools.wraps(original)
    def switch(enable: bool) -> None:
        original(enable)
        _profiler_switched(enable)

    hide_from_dynamo(switch)
    hide_from_dynamo(_marker)
    hide_from_dynamo(_call_impl, callees=False)
    profiler._set_is_profiler_enabled = switch
    hide_from_dynamo(window.wants_module_calls)
    if _output.wants_profile():
        window.hook_torch(_update, _is_compiling)
    if _output.wants_lines(by_default=_output.wants_profile()):
        lines.hook_profiler(
            lambda: _output.wants_lines(by_default=window_profile.is_starting()), _is_compiling
        )
    if _output.wants_samples():
        from . import sampling

        sampling.hook_torch()


def _is_compiling() -> bool:
    return _compilations > 0


def _count_compilation(change: int) -> None:
    global _compilations
    with _lock:
        _compilations += change
        _update()


def _note_guards(arguments: list[Any]) -> None:
    global _watched
    try:
        output = next(argument for argument in arguments if hasattr(argument, "local_scope"))
        sources = (source_text(guard.originating_source) for guard in output.guards)
        _watched = _watched or any("_call_impl" in s.replace("_compiled_call", "") for s in sources)
    except Exception:
        _watched = True


def hook_dynamo_import(utilities: Any) -> None:
    """Dynamo has just noted the method. If that was ours, it would take the original for a patch,
    and trace and guard its insides at every call of a module."""
    for name in [name for name, value in vars(utilities).items() if value is _call_impl]:
        setattr(utilities, name, _original)


def hook_dynamo(convert_frame: Any) -> None:
    global _watched
    watched, _watched = _watched, True  # Until both hooks are in.

    @contextlib.contextmanager
    def compiling(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[Any]:
        _count_compilation(1)
        window.note_compilation()
        try:
            with original(*args, **kwargs) as context:
                yield context
        finally:
            _count_compilation(-1)

    def build_guards(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        _note_guards([*args, *kwargs.values()])

    around(convert_frame, "compile_context", compiling)
    around(convert_frame.CheckFunctionManager, "__init__", build_guards)
    _watched = watched
