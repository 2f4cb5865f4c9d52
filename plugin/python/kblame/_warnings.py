"""A fault of ours must never reach the user's job: it is reported once and the job goes on."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_reported: set[str] = set()


def warn_once(consequence: str, cause: str) -> None:
    if consequence not in _reported:
        _reported.add(consequence)
        with contextlib.suppress(AttributeError, OSError, ValueError):  # stderr may be gone.
            sys.stderr.write(f"kblame: warning: {consequence}: {cause}\n")


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error} (`kblame doctor` checks this installation)"


def guarded(
    consequence: str,
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result | None]]:
    """Make a function warn and return None where it would raise."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result | None]:
        @functools.wraps(function)
        def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result | None:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                warn_once(consequence, describe(error))
                return None

        return call

    return decorate
