"""`kblame run --sample` and `--cupti`: tells the sampler, which is in C, of each graph's runs."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import _sampler
from .._exits import at_exit
from .._sampler import begin_run, end_run
from .._schedule import Schedule
from .._warnings import guarded, warn_once
from . import frames, running, timed_wrapper
from .hooks import around, hide_from_dynamo, profiler

_UNSAMPLED = "some runs of compiled graphs are not being sampled"
_WHOLE_RUN = b"whole run of a compiled graph"

# By thread: what each capture of a CUDA graph that is under way must undo at its end.
_captures: dict[int, contextlib.ExitStack] = {}


class _Graph:
    def __init__(self, compiled: Any, marked: running.Graph, schedule: Schedule) -> None:
        self._marked = marked
        self._backward = schedule.backward
        self._trains: bool | None = None  # Unknown until its first run.
        self.on_cpu = set(compiled.device_types) <= {"cpu"}
        self._draws = _sampler.draws()
        # Whether a run can hold launches or other runs, which must not get a draw of their own.
        self.encloses = not self.on_cpu or any(
            site.name.startswith("torch.ops.") and not site.name.startswith("torch.ops.aten.")
            for site in schedule.sites
        )
        self.timed = _build_timed_wrapper(compiled.current_callable, schedule)

    def draw(self) -> bytes | None:
        """Returns the run's marker if it is chosen.

        Only a forward run can see the modules that its backward run works for. So it makes the
        backward's draw too, a separate one, and looks for them if either is chosen.
        """
        if self._backward:
            chosen = getattr(torch._C._current_autograd_node(), "kblame_chosen", None)
            return self._mark_chosen() if chosen or (chosen is None and next(self._draws)) else None
        chosen = next(self._draws)
        backward_chosen = self._trains is not False and next(self._draws)
        if not (chosen or backward_chosen or self._trains is None):
            return None
        marker = self._mark_chosen(bool(backward_chosen))
        return marker if chosen else None

    @guarded(_UNSAMPLED)
    def _mark_chosen(self, backward_chosen: bool = False) -> bytes | None:
        self._trains = False
        if not (self.on_cpu or _sampler.collector_is_on()):
            warn_once(_UNSAMPLED, "only the CUPTI collector can time them, and it is not running")
            return None
        at_exit(_sampler.flush)
        marker, context = self._marked.mark()
        if context is not None:
            self._trains = True
            type(context).kblame_chosen = False
            context.kblame_chosen = backward_chosen
        return marker.encode()

    @guarded("the replays of a CUDA graph may be blamed less exactly")
    def mark(self) -> bytes:
        return self._marked.mark()[0].encode()


@guarded("some graphs are sampled as a whole, and not by call site")
def _build_timed_wrapper(entry: Any, schedule: Schedule) -> timed_wrapper.TimedWrapper | None:
    return timed_wrapper.build(entry, schedule)


_graphs: dict[int, _Graph] = {}


@guarded(_UNSAMPLED)
def register(compiled: Any, marked: running.Graph, schedule: Schedule) -> None:
    if _sampler.start():
        _graphs[id(compiled)] = _Graph(compiled, marked, schedule)
        weakref.finalize(compiled, _graphs.pop, id(compiled), None).atexit = False


@contextlib.contextmanager
def _recording(graph: _Graph, begin: Callable[[Any], int], marker: bytes | None) -> Iterator[None]:
    with graph.timed or contextlib.nullcontext():
        try:
            begin(marker)
            if graph.on_cpu and not graph.timed:
                _sampler.begin_call(_WHOLE_RUN)
            yield
        finally:
            end_run()


def hook_calls(compiled_class: Any) -> None:
    original: Callable[[Any, Any], Any] = compiled_class.__call__

    @functools.wraps(original)
    def sampled_call(compiled: Any, inputs: Any) -> Any:
        graph = _graphs.get(id(compiled))
        if graph is None:
            return original(compiled, inputs)
        if marker := graph.draw():
            with _recording(graph, begin_run, marker):
                return original(compiled, inputs)
        if _captures:
            with _recording(graph, _sampler.begin_captured_run, graph.mark()):
                return original(compiled, inputs)
        if not graph.encloses:
            return original(compiled, inputs)
        try:
            begin_run(None)
            return original(compiled, inputs)
        finally:
            end_run()

    hide_from_dynamo(sampled_call)
    compiled_class.__call__ = sampled_call


@guarded("the replays of a CUDA graph may be blamed less exactly")
def begin_capture() -> None:
    """From now on every run is recorded, also one that is itself making the capture."""
    end_capture()
    undo = _captures[threading.get_ident()] = contextlib.ExitStack()
    for frame in frames.outwards(sys._getframe()):
        if frame.f_code.co_name == "sampled_call" and frame.f_globals is globals():
            run = frames.variables(frame)
            if run["graph"] and not run["marker"]:
                graph = run["graph"]
                undo.enter_context(_recording(graph, _sampler.begin_captured_run, graph.mark()))
            return


def end_capture() -> None:
    if undo := _captures.pop(threading.get_ident(), None):
        undo.close()


def hook_torch() -> None:
    def begin(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        begin_capture()
        return result

    def end(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        end_capture()
        return original(*args, **kwargs)

    def prepare(original: Callable[..., Any], profile: Any, *args: Any, **kwargs: Any) -> Any:
        if profile.use_device:
            _sampler.stop_collector()
        return original(profile, *args, **kwargs)

    around(torch.cuda.CUDAGraph, "capture_begin", begin)
    around(torch.cuda.CUDAGraph, "capture_end", end)
    around(profiler.profile, "_prepare_trace", prepare)
