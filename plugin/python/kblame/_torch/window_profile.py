"""Takes a window's profile, and saves it or the script's own as this process's one profile."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import socket
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from .. import _output
from .._files import write_whole
from .._warnings import guarded
from . import lines
from .hooks import Event, around, profiler

_LOG_LEVEL = "KINETO_LOG_LEVEL"
_STARTED = time.strftime("%Y%m%dT%H%M%S.000Z", time.gmtime())

_starting = False
_unsaved: Any = None  # The script's latest profiler, unless it has been exported.


def is_starting() -> bool:
    """Whether the profiler that is being prepared is ours."""
    return _starting


def _save(write: Callable[[str], object]) -> None:
    """The name says which job and rank it is of: see provenance/read/recording_folder.h."""
    rank, ranks = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
    place = f"-rank{rank}of{ranks}" if rank.isdecimal() and ranks.isdecimal() else ""
    job = os.environ.get("KBLAME_JOB") or _STARTED
    name = f"kblame-{job}{place}-{socket.gethostname()}-{os.getpid()}.pt.trace.json"
    folder = Path(_output.directory())
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / name, write)


@contextlib.contextmanager
def _quietly(*, has_device: bool) -> Iterator[None]:
    """The profiler's advice is for those who chose it, and on a CPU its errors are about GPUs."""
    silences = not has_device and _LOG_LEVEL not in os.environ
    if silences:
        os.environ[_LOG_LEVEL] = "6"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        if silences:
            del os.environ[_LOG_LEVEL]


class Window:
    def __init__(self, marks_steps: bool) -> None:
        global _starting
        kinds = torch.profiler.ProfilerActivity
        activities = [kinds.CPU]
        for device, kind in (torch.cuda, kinds.CUDA), (torch.xpu, kinds.XPU):
            if device.is_initialized():
                device.synchronize()  # Or the profile would begin with work that has no launch.
                activities.append(kind)
        self._profile = torch.profiler.profile(activities=activities)
        _starting = True
        try:
            with _quietly(has_device=len(activities) > 1):
                self._profile.start()
        finally:
            _starting = False
        self._marks_steps = marks_steps
        self._step: Any = None
        self.steps = 0
        self.thread = threading.get_native_id()  # The next thread would reuse Python's id.
        self.annotations: weakref.WeakSet[Any] = weakref.WeakSet()  # That began on its thread.
        self.next_step()

    def _end_step(self) -> None:
        if self._step:
            self._step.__exit__(None, None, None)
            self._step = None

    def next_step(self) -> None:
        self.steps += 1
        if self._marks_steps:
            with lines.interrupted():
                self._end_step()
                self._step = Event(f"ProfilerStep#{self.steps}")
                self._step.__enter__()

    def stop(self, *, step_is_whole: bool) -> None:
        lines.stop()
        if step_is_whole:
            self._end_step()
        self._profile.stop()  # It flags a step that is still open, and reports leave that out.
        self._end_step()
        # If one ended under a later profiler, PyTorch would write to this one's freed events.
        for annotation in list(self.annotations):
            if annotation.run_callbacks_on_exit:
                torch.ops.profiler._record_function_exit._RecordFunction(annotation.record)

    def save(self) -> None:
        _save(self._profile.export_chrome_trace)


def adopt(profile: Any) -> None:
    global _unsaved
    _unsaved = profile


def save_scripts_profile() -> None:
    """A profile can be exported only once, so we wait until the script no longer might."""
    global _unsaved
    profile, _unsaved = _unsaved, None
    if getattr(profile, "kineto_results", None):
        _save(profile.export_chrome_trace)


@guarded("the script's own profile was not copied")
def _copy_export(profile: Any, path: str) -> None:
    global _unsaved
    if profile is _unsaved:
        _unsaved = None
        if os.path.isfile(path):
            _save(functools.partial(shutil.copyfile, path))


def hook_export() -> None:
    def export(original: Callable[..., Any], profile: Any, path: str, *args: Any, **kw: Any) -> Any:
        result = original(profile, path, *args, **kw)
        _copy_export(profile, path)
        return result

    around(profiler.profile, "export_chrome_trace", export)
