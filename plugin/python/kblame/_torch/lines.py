"""Marks each line of the user's Python while a profiler is on, to give eager work its statement.

PyTorch's own stacks name only functions. This uses Python's trace hook, on the profiler's thread.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
import sysconfig
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import FrameType
from typing import Any

from .._warnings import describe, guarded, warn_once
from . import frames, publishing, running
from .hooks import Event, around, hide_from_dynamo, profiler

_FAILED = "some eager code has no lines in the profile"
_MARKER = "kblame::line"  # With no place it is coarse: it covers lines that have no marker.
_RUNS_PER_LINE = 5_000
_MARKERS_PER_PROFILE = 500_000
_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_STANDARD_LIBRARY = os.path.join(sysconfig.get_path("stdlib"), "")
# By module, not by path, since generated code can be anywhere.
_COMPILER_PACKAGES = {"kblame", "mpmath", "sympy", "torch", "triton"}


def _is_users(frame: FrameType) -> bool:
    file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
    if file.startswith("<"):
        return module == "__main__"
    if file.startswith(_STANDARD_LIBRARY) and "-packages" not in file:
        return False
    return module.partition(".")[0] not in _COMPILER_PACKAGES


def _calls_graph(frame: FrameType) -> bool:
    """Dynamo's rewrite of a function runs the work of many lines on its first."""
    code = frame.f_code
    return frame.f_lineno == code.co_firstlineno and "__compiled_fn" in "".join(code.co_names)


@dataclasses.dataclass(slots=True)
class _Line:
    marker: str
    runs: int = 0


@dataclasses.dataclass(slots=True)
class _Span:
    depth: int  # Of the frame whose next line or return ends it.
    event: Any
    coarse: bool
    spent: bool  # Coarse because its line has had all its markers.


class _Frame:
    """Follows one call. It must not refer to the frame, whose tensors it would keep alive."""

    __slots__ = "depth", "lines", "tracer"

    def __init__(self, tracer: _Tracer, frame: FrameType) -> None:
        self.tracer = tracer
        self.depth = tracer.depth = tracer.depth + 1
        self.lines = tracer.lines[frame.f_code.co_filename, frame.f_code.co_name]

    def __call__(self, frame: FrameType, kind: str, _: Any) -> _Frame:
        tracer = self.tracer
        try:
            if tracer.active and kind == "line":
                tracer.begin_line(self, frame)
            elif tracer.active and kind == "return":
                tracer.end_call(self.depth)
        except Exception as error:
            tracer.fail(error)
        return self


class _Tracer:
    def __init__(self, is_compiling: Callable[[], bool]) -> None:
        self._is_compiling = is_compiling
        self._thread = threading.get_ident()
        self._spans: list[_Span] = []  # Outermost first.
        self._markers = 0
        self.users_files: dict[str, bool] = {}
        self.lines: defaultdict[tuple[str, str], dict[int, _Line]] = defaultdict(dict)
        self.depth = 0
        self.active = False

    def __call__(self, frame: FrameType, _: str = "", __: Any = None) -> _Frame | None:
        try:
            if not self.active:  # It was stopped from another thread.
                sys.settrace(None)
                return None
            code = frame.f_code
            if (is_users := self.users_files.get(code.co_filename)) is None:
                is_users = self.users_files[code.co_filename] = _is_users(frame)
            if not is_users or self._is_compiling():
                return None
            follower = _Frame(self, frame)
            if code.co_flags & _RESUMABLE:  # It may go on in the middle of a line.
                self.begin_line(follower, frame)
            return follower
        except Exception as error:
            self.fail(error)
            return None

    def begin_line(self, follower: _Frame, frame: FrameType) -> None:
        spans, depth = self._spans, follower.depth
        self.depth = depth
        if (line := follower.lines.get(frame.f_lineno)) is None:
            line = follower.lines[frame.f_lineno] = _Line(_MARKER + running.at_field(frame))
        line.runs += 1
        spent = line.runs > _RUNS_PER_LINE or self._markers >= _MARKERS_PER_PROFILE
        coarse = spent or _calls_graph(frame)
        if coarse and self._is_only_coarse_from(depth):
            return
        self._close_from(depth)
        if coarse and spans and spans[-1].coarse:
            return
        self._markers += 1
        event = Event(_MARKER if coarse else line.marker)
        spans.append(_Span(depth, event, coarse, spent))
        event.__enter__()

    def _is_only_coarse_from(self, depth: int) -> bool:
        spans = self._spans
        return bool(spans) and spans[-1].coarse and (len(spans) == 1 or spans[-2].depth < depth)

    def end_call(self, depth: int) -> None:
        self.depth = depth - 1
        if self._is_only_coarse_from(depth) and self._spans[-1].spent:
            # It lasts to the end of the caller's line, which may make a million more such calls.
            self._spans[-1].depth = min(self._spans[-1].depth, depth - 1)
        else:
            self._close_from(depth)

    def _close_from(self, depth: int) -> None:
        while self._spans and self._spans[-1].depth >= depth:
            self._spans.pop().event.__exit__(None, None, None)

    def start(self) -> None:
        self.active, self.depth = True, 0
        for frame in reversed(list(frames.outwards(sys._getframe(1)))):
            if follower := self(frame):
                frame.f_trace = follower
                self.begin_line(follower, frame)
        sys.settrace(self)

    def stop(self) -> None:
        hooked = sys.gettrace() is self
        was_active, self.active = self.active, False
        if threading.get_ident() != self._thread:
            return
        if hooked:
            sys.settrace(None)
        elif was_active:
            cause = "Python's trace hook was taken away, as by a debugger or Ctrl-C"
            warn_once("the last lines of eager code in the profile may be wrong", cause)
        for frame in frames.outwards(sys._getframe(1)):
            if isinstance(frame.f_trace, _Frame):
                frame.f_trace = None
        self._close_from(0)

    def fail(self, error: Exception) -> None:
        self.active = False
        with contextlib.suppress(Exception):  # Near the recursion limit, even this can fail.
            self.stop()
            warn_once(_FAILED, describe(error))


_tracer: _Tracer | None = None


@contextlib.contextmanager
def interrupted() -> Iterator[None]:
    """No marker is open in here, so an event that begins or ends will nest with them."""
    tracer = _tracer if _tracer and _tracer.active else None
    if tracer:
        tracer.stop()
    yield
    if tracer:
        tracer.start()


@guarded(_FAILED)
def _start(is_compiling: Callable[[], bool]) -> None:
    global _tracer
    if sys.gettrace() is not None:
        warn_once(_FAILED, "a debugger or a coverage tool has Python's trace hook")
        return
    _tracer = _Tracer(is_compiling)
    _tracer.start()


@guarded(_FAILED)
def stop(*, keep_sources: bool = True) -> None:
    global _tracer
    tracer, _tracer = _tracer, None
    if tracer:
        tracer.stop()
        if keep_sources:
            publishing.write_sources(dict.fromkeys(file for file, _ in tracer.lines))


def hook_profiler(is_wanted: Callable[[], bool], is_compiling: Callable[[], bool]) -> None:
    def start(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if is_wanted() and not is_compiling():
            _start(is_compiling)
        return result

    def leave(original: Callable[..., Any], profile: Any, *args: Any, **kwargs: Any) -> Any:
        if getattr(profile, "enabled", True):
            stop()
        return original(profile, *args, **kwargs)

    for function in (_Tracer.__call__, _Frame.__call__):
        hide_from_dynamo(function)
    around(profiler.profile, "_start_trace", start)
    around(profiler.profile, "__exit__", leave)
    os.register_at_fork(after_in_child=lambda: stop(keep_sources=False))
