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
from . import frames, modules, tracing

_profiler = torch.autograd.profiler
_Event = torch._C._profiler._RecordFunctionFast

_UNSAFE = re.compile(rb"""[^!-~]|[%"'\\]""")
_UNKNOWN_ROOT = "?"


@functools.lru_cache(maxsize=4096)
def _encode(value: str) -> str:
    data = value.encode(errors="surrogateescape")
    return _UNSAFE.sub(lambda found: b"%%%02X" % found[0][0], data).decode()


def at_field(frame: FrameType | None) -> str:
    if frame is None:
        return ""
    code = frame.f_code
    place = f"{code.co_filename}:{frame.f_lineno}:{frames.function_name(code.co_name)}"
    return f" at={_encode(place)}"


class _HostKernel:
    """Stands in for a kernel in the wrapper's globals, until it finds the profiler off."""

    def __init__(self, namespace: dict[str, Any], name: str) -> None:
        self._namespace = namespace
        self._name = name
        self._kernel = namespace[name]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not _profiler._is_profiler_enabled:
            self._namespace[self._name] = self._kernel
            return self._kernel(*args, **kwargs)
        with _Event(self._name):
            return self._kernel(*args, **kwargs)


class _Graph:
    """What a run of one compiled graph needs."""

    def __init__(
        self, compiled: Any, graph_id: str, schedule: Schedule, program: tracing.Program | None
    ) -> None:
        self._marker = f"kblame::run id={graph_id}"
        self._backward = schedule.backward
        self._function = program and program.function
        self._root_expressions = program.root_expressions if program else []
        self._namespace = getattr(compiled.current_callable, "__globals__", {})
        self._host_kernels = [name for name in schedule.host_kernels if name in self._namespace]

    @guarded("some runs of compiled graphs have no marker in the profile")
    def prepare_run(self) -> str:
        """Returns the run's marker."""
        for name in self._host_kernels:
            if type(self._namespace[name]) is not _HostKernel:
                self._namespace[name] = _HostKernel(self._namespace, name)
        if self._backward:
            return self._marker + getattr(torch._C._current_autograd_node(), "kblame_binding", "")
        return self._marker + self._bind(sys._getframe(1))

    def _bind(self, innermost: FrameType) -> str:
        """Says who called the graph, and on which modules. Its backward pass will say the same."""
        if not self._function:
            return ""
        context = None
        binding = f" root={_UNKNOWN_ROOT}" * (1 + len(self._root_expressions))
        for frame in frames.outwards(innermost):
            code = frame.f_code
            if (code.co_filename, code.co_name) == self._function:
                roots = "".join(f" root={root}" for root in self._roots(frame))
                binding = at_field(frames.caller(frame)) + roots
                break
            if context is None and code.co_varnames[:1] == ("ctx",):
                context = frames.variables(frame).get("ctx")
        if isinstance(context, torch.autograd.function.BackwardCFunction):
            context.kblame_binding = binding
        return binding

    def _roots(self, traced: FrameType) -> list[str]:
        def path_of(module: Any) -> str:
            if not modules.is_module(module):
                return _UNKNOWN_ROOT
            return _encode(modules.path_of(module, frames.running_modules(traced)))

        running = next(frames.running_modules(traced), None)
        scopes = frames.variables(traced), traced.f_globals
        bound = [path_of(tracing.evaluate(code, *scopes)) for code in self._root_expressions]
        return ["" if running is None else path_of(running), *bound]


# By id(): a compiled graph is unhashable, and whatever it holds is pickled with it.
_graphs: dict[int, _Graph] = {}


def register(
    compiled: Any, graph_id: str, schedule: Schedule, program: tracing.Program | None
) -> None:
    _graphs[id(compiled)] = _Graph(compiled, graph_id, schedule, program)
    weakref.finalize(compiled, _graphs.pop, id(compiled), None).atexit = False


def hook_calls(compiled_class: Any) -> None:
    original: Callable[[Any, Any], Any] = compiled_class.__call__

    @functools.wraps(original)
    def call(compiled: Any, inputs: Any) -> Any:
        if _profiler._is_profiler_enabled:
            graph = _graphs.get(id(compiled))
            if graph and (marker := graph.prepare_run()):
                with _Event(marker):
                    return original(compiled, inputs)
        return original(compiled, inputs)

    never_trace(call)
    compiled_class.__call__ = call


def never_trace(function: Callable[..., Any]) -> None:
    """Keep Dynamo out of `function` and all that it calls."""
    evaluator = torch._C._dynamo.eval_frame
    skip = evaluator._FrameAction.SKIP
    evaluator.set_code_exec_strategy(function.__code__, evaluator._FrameExecStrategy(skip, skip))
