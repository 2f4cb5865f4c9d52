"""What every hook needs."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

# Frames in these folders are never the user's.
OWN_FILES = (
    os.path.join(os.path.dirname(sys.modules["torch"].__file__ or ""), ""),
    os.path.join(os.path.dirname(os.path.dirname(__file__)), ""),
)


def around(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Make `owner.name(...)` call `hook(original, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    setattr(owner, name, hooked)


def private(module: str) -> Any:
    """One of PyTorch's modules that its compiler has certainly imported by now."""
    return sys.modules[f"torch.{module}"]
