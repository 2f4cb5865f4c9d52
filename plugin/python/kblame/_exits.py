"""Work for the end of a process."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from collections.abc import Callable


def at_exit(function: Callable[[], object]) -> None:
    """Also in a forked child of `multiprocessing`, which skips `atexit`. It may be called twice."""
    _register(function, os.getpid())


@functools.cache
def _register(function: Callable[[], object], pid: int) -> None:
    def call() -> None:
        if os.getpid() == pid:
            function()

    atexit.register(call)
    if helpers := sys.modules.get("multiprocessing.util"):
        helpers.Finalize(None, call, exitpriority=0)
