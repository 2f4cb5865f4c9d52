"""Events in PyTorch's profile, and the source files that their markers name."""

from __future__ import annotations

from types import FrameType
from typing import Any

import torch

from .. import _markers
from .._patch import Feature
from . import frames
from .private import HIDDEN_HOOKS

EVENTS = Feature("profiles will have no markers", HIDDEN_HOOKS)

# The profiler keeps a copy of each name. A shorter one fits into the scraps that glibc's memalign
# leaves beside a CPU tensor, whose memory is then never reused: every call faults in new pages.
_LEAST_LENGTH = 104

_named_files: dict[str, None] = {}


def event(text: str) -> Any:
    """A context that shows as an operator in any profile that is on when it is entered."""
    if "=" in text and text.startswith("kblame::"):  # Spaces can only follow a marker's fields.
        text = text.ljust(_LEAST_LENGTH)
    return torch._C._profiler._RecordFunctionFast(text)


def frame_field(frame: FrameType | None) -> str:
    if frame is None:
        return ""
    return at_field(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


def at_field(file: str, line: int, function: str) -> str:
    _named_files[file] = None
    return _markers.at_field(file, line, frames.function_name(function))


def users_field(file: str, line: int, function: str) -> str:
    """Empty for a frame that is not the user's."""
    return at_field(file, line, function) if frames.is_users_file(file) else ""


def take_named_files() -> list[str]:
    """The files that markers have named since the last call."""
    global _named_files
    files, _named_files = _named_files, {}
    return list(files)


def install() -> None:
    EVENTS.needs(
        "torch:_C._profiler._RecordFunctionFast", "torch.autograd.profiler:_is_profiler_enabled"
    )
