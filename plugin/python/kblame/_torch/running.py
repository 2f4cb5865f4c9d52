"""Events that tie a profile to the map. While no profiler is on, a run pays for one test."""

from __future__ import annotations

import functools
import re
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .._schedule import Schedule
from .._warnings import guarded
from . import frames, modules, roots, silent_calls, tracing
from .hooks import Event, hide_from_dynamo, profiler

_UNSAFE = re.compile(rb"""[^!-~]|[%"'\\]""")
_UNKNOWN_ROOT = "?"


@functools.lru_cache(maxsize=4096)
def encode(value: str) -> str:
    data = value.encode(errors="surrogateescape")
    return _UNSAFE.sub(lambda found: b"%%%02X" % found[0][0], data).decode()


def at_field(frame: FrameType | None) -> str:
    if frame is None:
        return ""
    code = frame.f_code
    place = f"{code.co_filename}:{frame.f_lineno}:{frames.function_name(code.co_name)}"
    return f" at={encode(place)}"


class Graph:
    """What a run of one compiled graph needs."""

    def __init__(
        self, compiled: Any, graph_id: str, schedule: Schedule, program: tracing.Program | None
    ) -> None:
        self._marker = f"kblame::run id={graph_id}"
        self._unbound = f" root={_UNKNOWN_ROOT}" * len(schedule.table.roots)
        self._backward = schedule.backward
        self._function = program and program.function
        self._root_expressions = program.root_expressions if program else []
        self._silent_calls = silent_calls.find(compiled, schedule)

    @guarded("some runs of compiled graphs have no marker in the profile")
    def prepare_run(self) -> str:
        """Returns the run's marker."""
        for call in self._silent_calls:
            call.record_while_profiling()
        return self.mark()[0]

    def mark(self) -> tuple[str, Any]:
        """Returns the marker of the run that is beginning, and its backward's node or None."""
        if self._backward:
            node = torch._C._current_autograd_node()
            return self._marker + getattr(node, "kblame_binding", ""), None
        binding, context = self._bind(sys._getframe(1))
        return self._marker + binding, context

    def _bind(self, innermost: FrameType) -> tuple[str, Any]:
        """Says who called the graph, and on which modules. Its backward pass will say the same."""
        if not self._function:  # Not Dynamo's, or loaded from a file, which any twin may have made.
            return self._unbound, None
        context = None
        binding = self._unbound
        for frame in frames.outwards(innermost):
            code = frame.f_code
            if (code.co_filename, code.co_name) == self._function:
                paths = "".join(f" root={root}" for root in self._roots(frame))
                binding = at_field(frames.caller(frame)) + paths
                break
            if context is None and code.co_varnames[:1] == ("ctx",):
                context = frames.variables(frame).get("ctx")
        if not isinstance(context, torch.autograd.function.BackwardCFunction):
            return binding, None
        context.kblame_binding = binding
        return binding, context

    def _roots(self, traced: FrameType) -> list[str]:
        def path_of(module: Any) -> str:
            if not modules.is_module(module):
                return _UNKNOWN_ROOT
            return encode(modules.path_of(module, frames.running_modules(traced)))

        running = next(frames.running_modules(traced), None)
        scopes = frames.variables(traced), traced.f_globals
        bound = [path_of(roots.evaluate(code, *scopes)) for code in self._root_expressions]
        return ["" if running is None else path_of(running), *bound]


# By id(): a compiled graph is unhashable, and whatever it holds is pickled with it.
_graphs: dict[int, Graph] = {}


def register(
    compiled: Any, graph_id: str, schedule: Schedule, program: tracing.Program | None
) -> Graph:
    graph = _graphs[id(compiled)] = Graph(compiled, graph_id, schedule, program)
    weakref.finalize(compiled, _graphs.pop, id(compiled), None).atexit = False
    return graph


def hook_calls(compiled_class: Any) -> None:
    original: Callable[[Any, Any], Any] = compiled_class.__call__

    @functools.wraps(original)
    def call(compiled: Any, inputs: Any) -> Any:
        if profiler._is_profiler_enabled:
            graph = _graphs.get(id(compiled))
            if graph and (marker := graph.prepare_run()):
                with Event(marker):
                    return original(compiled, inputs)
        return original(compiled, inputs)

    hide_from_dynamo(call)
    compiled_class.__call__ = call
