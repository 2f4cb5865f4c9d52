"""Connects PyTorch to the drivers of `kblame run --profile` and `kblame.profile()`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..._patch import Feature
from ..._window import driver
from ..._window.hosts import JobHost
from ..._window.state import WarmupEvent, Window
from ..._window.step_detector import StepSignal
from .. import markers
from ..compile import compiler_work, compiling
from ..private import profiler
from ..runtime import captures, line_tracer, open_events, profilers, steps
from . import collectives, flight, inside, memory, scripts_profile, traced_steps
from .timed_steps import TimedSteps

_WINDOW = Feature("kblame will take no profile", open_events.TRACKING, markers.EVENTS)


class _Framework:
    def is_profiled(self) -> bool:
        if _WINDOW.is_lost:
            return False
        has_flag = profiler._is_profiler_enabled and not traced_steps.is_open()
        return profilers.is_foreign_on() or has_flag

    def can_start(self) -> bool:
        if _WINDOW.is_lost or self.is_profiled() or traced_steps.is_open():
            return False
        is_free = not (torch.autograd._profiler_enabled() or open_events.any_stale())
        return is_free and steps.is_between_passes()

    def start_traced_steps(self, *, unrecorded_s: float) -> traced_steps.TracedSteps:
        return traced_steps.TracedSteps(unrecorded_s=unrecorded_s)

    def start_timed_steps(self) -> TimedSteps:
        return TimedSteps()

    def clear_up(self) -> bool:
        return traced_steps.clear_up()

    def window_changed(self) -> None:
        steps.refresh()
        collectives.pause(not traced_steps.traces_host())

    def ask_profiled_thread(self, attend: Callable[[], None]) -> None:
        line_tracer.ask_marking_thread(attend)

    def keep_scripts_profile(self, host: JobHost) -> None:
        scripts_profile.save_unexported(host)

    def forget_in_child(self) -> bool:
        scripts_profile.forget()
        return traced_steps.forget_in_child()

    def wants_signals(self) -> bool:
        return any(each.window.wants_signals() for each in driver.drivers(self))

    def wants_calls(self) -> bool:
        return any(each.window.wants_calls() for each in driver.drivers(self))

    def signal(self, kind: StepSignal, source: object) -> None:
        driver.signal(self, kind, source)


framework = _Framework()


def _give_way(_: Any, owner: profilers.Owner) -> None:
    """The compiler's own use of a profiler, for benchmarks, only interrupts us."""
    is_scripts = owner is profilers.Owner.SCRIPT
    compiler = "Triton" if compiler_work.current().startswith("triton") else "torch.compile"
    cause = f"{'the script' if is_scripts else compiler} started a profiler of its own"
    driver.give_way(framework, cause, for_good=is_scripts)


def _warm_up(event: WarmupEvent, *_: Any, is_milestone: bool) -> None:
    driver.tell_all(framework, Window.warm_up, event, is_milestone=is_milestone)


def _note_compiler(begins: bool) -> None:
    if begins:
        _warm_up(WarmupEvent.COMPILATION, is_milestone=False)


@functools.cache
def install() -> None:
    open_events.install()
    collectives.install()
    inside.install()
    _WINDOW.needs("torch.autograd.profiler:_set_is_profiler_enabled")
    if _WINDOW.is_lost:
        return
    profilers.before_foreign_start.insert(0, _give_way)
    compiler_work.listeners.append(_note_compiler)
    compiling.on_graph.append(
        functools.partial(_warm_up, WarmupEvent.COMPILATION, is_milestone=True)
    )
    captures.on_capture.append(functools.partial(_warm_up, WarmupEvent.CAPTURE, is_milestone=True))
    flight.tracers.append(traced_steps.traces_host)
    steps.on_optimizer.append(memory.note_optimizer)
    steps.listen(framework)


def install_for_job() -> None:
    install()
    memory.install_for_job()
    scripts_profile.install(driver.start_job_window(framework))
