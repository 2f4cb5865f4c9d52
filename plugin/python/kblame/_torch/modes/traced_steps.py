"""A window's first profile: every operator, with its shapes and the markers of its lines."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ..._window import job_files
from .. import markers
from ..private import profiler
from ..runtime import kineto_log, line_tracer, open_events, profilers, steps
from . import cupti, inside, memory, profiler_state

_TAIL_BYTES = 4096

_has_started = False
_open: TracedSteps | None = None  # The one whose trace Kineto is collecting.
_abandoned: set[int | None] = set()  # The identities of profilers that are still on their threads.


def is_open() -> bool:
    return _open is not None


def traces_host() -> bool:
    return type(_open) is TracedSteps


def job_uses_device() -> bool:
    """A job on the CPU may have initialized CUDA too, as every block does."""
    return any(
        device.max_memory_reserved(index)
        for device in (torch.cuda, torch.xpu)
        if device.is_initialized()
        for index in range(device.device_count())
    )


@contextlib.contextmanager
def _without_kinetos_log() -> Iterator[None]:
    """On a CPU its errors are about GPUs."""
    silences = kineto_log.LOG_LEVEL not in os.environ
    if silences:
        os.putenv(kineto_log.LOG_LEVEL, str(kineto_log.SILENT))
    try:
        yield
    finally:
        if silences:
            os.unsetenv(kineto_log.LOG_LEVEL)


class TracedSteps:
    ending = job_files.KINETO_ENDING
    _owner = profilers.Owner.TRACED_STEPS

    def __init__(self, *, unrecorded_s: float) -> None:
        global _open, _has_started
        kinds = torch.profiler.ProfilerActivity
        sees_host = self._owner is profilers.Owner.TRACED_STEPS
        self._devices = []
        for device, kind in (torch.cuda, kinds.CUDA), (torch.xpu, kinds.XPU):
            if device.is_initialized():
                device.synchronize()  # Or the profile would begin with work that has no launch.
                self._devices.append(kind)
        sees_memory = self._sees_memory = sees_host and memory.is_wanted()
        self._held = memory.held_tensors() if sees_memory else None
        self._profile = torch.profiler.profile(
            activities=[kinds.CPU] * sees_host + self._devices,
            record_shapes=sees_host,
            profile_memory=sees_memory,
        )
        self._unrecorded_s = unrecorded_s
        self._step: Any = None
        self._steps = 0
        self._is_paused = False
        self._thread = threading.get_native_id()  # The next thread would reuse Python's id.
        self._identity: int | None = None
        open_events.end_annotations()
        open_events.pass_over_holders()
        self._kernel_sampler: inside.KernelSampler | None = None
        _open, _has_started = self, True
        if sees_host:
            self._kernel_sampler = inside.start(uses_device=self.has_device())
        quiet = contextlib.nullcontext() if self._devices else _without_kinetos_log()
        with profilers.as_our_own(self._owner), quiet:
            self._profile.start()
        self._identity = profiler_state.identity()
        self.next_step()

    def has_device(self) -> bool:
        return bool(self._devices) and job_uses_device()

    @property
    def kernel_samples(self) -> str | None:
        """Once it has stopped: the text of the file for `--inside`."""
        return self._kernel_sampler.text() if self._kernel_sampler else None

    def _stop_kernel_sampler(self) -> None:
        if self._kernel_sampler:
            self._kernel_sampler.stop()

    def _end_step(self) -> None:
        step, self._step = self._step, None
        if step:
            step.__exit__(None, None, None)

    def next_step(self) -> None:
        self._steps += 1
        with line_tracer.interrupted():
            self._end_step()
            step = markers.event(f"ProfilerStep#{self._steps}")
            step.__enter__()
            self._step = step

    def _is_reachable(self) -> bool:
        return self._thread == threading.get_native_id() and steps.is_between_passes()

    def can_stop(self) -> bool:
        return self._is_reachable() and not open_events.any_open()

    def pause(self) -> None:
        if self._is_reachable() and not self._is_paused:
            self._is_paused = True
            self._stop_kernel_sampler()
            line_tracer.stop_marking()
            if self._uses_cuda():
                torch.cuda.synchronize()
            with profilers.as_our_own(self._owner):
                self._profile.toggle_collection_dynamic(False, self._profile.activities)

    def stop(self, *, step_is_whole: bool, releases_device: bool) -> None:
        global _open
        line_tracer.stop_marking()
        if step_is_whole:
            self._end_step()
        self._stop_kernel_sampler()
        timing = self._timing() | {"usesDevice": self.has_device()}
        self._profile.add_metadata_json("kblameTiming", json.dumps(timing))
        if self._held:
            self._profile.add_metadata_json("kblameHeld", json.dumps(self._held))
        if self._sees_memory and (states := memory.allocator_states()):
            self._profile.add_metadata_json("kblameAllocator", json.dumps(states))
        with self._cupti_stopping(detaches=releases_device), profilers.as_our_own(self._owner):
            self._profile.stop()  # It flags a step that is still open, and reports leave that out.
        self._end_step()
        open_events.end_annotations()
        _open = None if _open is self else _open

    def abandon(self) -> bool:
        """Its events stay allocated, so those that are open may end under any profiler."""
        is_own_thread = self._thread == threading.get_native_id()
        self._stop_kernel_sampler()
        if _open is self:
            line_tracer.stop_marking()
        if is_own_thread:
            self._end_step()
        if self._identity is None and is_own_thread:  # Stopping is then the only way.
            return self._stop_for_nothing()
        profiler_state.drop(self._identity)  # Also a backward pass's copy, on whichever thread.
        self._end_kinetos_trace()
        is_gone = is_own_thread and not open_events.is_in_backward_pass()
        (_abandoned.discard if is_gone else _abandoned.add)(self._identity)
        return is_gone

    def _stop_for_nothing(self) -> bool:
        if profilers.is_foreign_on() or open_events.is_in_backward_pass():
            return False
        with profilers.as_our_own(self._owner):
            self._profile.profiler._prepare_trace()  # Another profiler may have ended its trace.
        self.stop(step_is_whole=False, releases_device=False)
        return True

    def _end_kinetos_trace(self, *, is_running: bool = True, detaches: bool = False) -> None:
        """Kineto has one trace for all threads. An empty profiler joins it, and ends it."""
        global _open
        if _open is self and not torch.autograd._profiler_enabled():
            with profilers.as_our_own(profilers.Owner.TIMED_STEPS):
                empty = profiler.profile(use_kineto=True)
                if not is_running:  # Or we cannot tell.
                    # If it is, newer releases cancel it, and older ones refuse to.
                    with contextlib.suppress(RuntimeError):
                        empty._prepare_trace()
                empty._start_trace()
                with self._cupti_stopping(detaches=detaches):
                    empty.__exit__(None, None, None)
            _open = None

    def clear_up(self) -> None:
        """No other profiler has started since this one, so whichever the thread has is ours."""
        line_tracer.stop_marking()
        self._end_step()
        self._stop_kernel_sampler()
        is_running = torch.autograd._profiler_enabled()
        if is_running and not profiler_state.drop(profiler_state.identity()):
            torch.autograd._disable_profiler()
            is_running = False
        profiler_state.clear_callbacks()  # They stay if the state was off its thread just then.
        self._end_kinetos_trace(is_running=is_running, detaches=True)

    def _cupti_stopping(self, *, detaches: bool) -> contextlib.AbstractContextManager[None]:
        return cupti.stopping(detaches=detaches) if self._uses_cuda() else contextlib.nullcontext()

    def _uses_cuda(self) -> bool:
        return torch.profiler.ProfilerActivity.CUDA in self._devices

    def _timing(self) -> dict[str, Any]:
        return {"unrecordedStepNs": round(self._unrecorded_s * 1e9)}

    def export(self, path: str) -> None:
        """Of a failed write, only newer releases say anything. Older ones leave a part."""
        try:
            self._profile.export_chrome_trace(path)
        except RuntimeError as error:
            if "Failed to save" not in str(error):
                raise
        if not _is_whole_trace(Path(path)):
            raise OSError(f"cannot write to {Path(path).parents[1]}; is the disk full?")

    def drop_in_child(self) -> None:
        self._stop_kernel_sampler()
        profiler._set_is_profiler_enabled(False)
        if not profiler_state.drop(self._identity) and torch.autograd._profiler_enabled():
            torch.autograd._enable_record_function(False)


def clear_up() -> bool:
    """Returns False if that must wait for the end of a backward pass or a capture."""
    if _open and _open._thread == threading.get_native_id():
        if not steps.is_between_passes():
            return False
        _open.clear_up()
    return True


def _is_whole_trace(path: Path) -> bool:
    """Kineto's JSON ends with the file's own name."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES - len(os.fsencode(path)), 0))
        tail = file.read().rstrip()
    return tail.endswith(b"}") and b'"traceName"' in tail


def forget_in_child() -> bool:
    """Returns whether the child can take a profile, which it cannot after its parent has."""
    global _open, _has_started
    opened, _open = _open, None
    if opened:
        opened.drop_in_child()
    while _abandoned:
        profiler_state.drop(_abandoned.pop())
    if _has_started:
        # Kineto's destructor would wait for ever for a thread that only the parent has. So the
        # child ends once its own exit handlers, which run first, are done.
        libc = ctypes.CDLL(None)
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)
    return not _has_started
