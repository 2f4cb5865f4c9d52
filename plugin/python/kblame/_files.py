"""Files that appear whole or not at all."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path


def write_whole(target: Path, write: Callable[[str], object]) -> None:
    """A report that runs meanwhile passes over hidden files."""
    hidden = target.with_name(f".{target.name}")
    try:
        write(str(hidden))
        hidden.replace(target)
    finally:
        hidden.unlink(missing_ok=True)
