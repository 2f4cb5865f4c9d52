"""Records which line and which module each kernel of `torch.compile` came from."""

from __future__ import annotations

import os

__all__ = ["enable"]


def enable(directory: str | os.PathLike[str]) -> None:
    """Write a map of every graph that this process compiles from now on into `directory`.

    This is what `KBLAME=directory` does at start-up. It imports no part of PyTorch and creates
    nothing until a graph is compiled. A later call changes the directory.
    """
    from . import _output, _torch

    _output.set_directory(os.path.abspath(directory))
    _torch.install()
