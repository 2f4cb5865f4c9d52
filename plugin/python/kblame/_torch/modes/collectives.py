"""Keeps gloo's asynchronous operations out of the traced steps.

Such an operation's event ends when the operation does, and then writes to the profiler that saw it
begin. If that profiler has stopped meanwhile, the write is to freed memory. NCCL ends its events at
the launch, and a synchronous operation has ended when its call returns, so those are recorded.
The wait for a hidden operation gets an event instead, which ends before its call returns.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from ..._patch import Feature, Scope
from ..private import HIDDEN_HOOKS

_HIDING = Feature("gloo operations that outlast a profile window may crash the job", HIDDEN_HOOKS)
_WAITS = Feature("waits for gloo will count as the host's time", _HIDING)

_OPERATIONS = """
    _allgather_base _reduce_scatter_base all_gather_single all_gather_single_coalesced
    all_to_all_single allgather allgather_coalesced allgather_into_tensor_coalesced allreduce
    allreduce_coalesced alltoall alltoall_base barrier broadcast gather gather_into_tensor
    gather_single recv recv_anysource reduce reduce_scatter reduce_scatter_single
    reduce_scatter_single_coalesced reduce_scatter_tensor_coalesced scatter send
"""
_ON_A_STREAM = "nccl", "xccl"
_WAIT = "gloo:wait"  # Reports know gloo's own events by this prefix.

_hidden: weakref.WeakSet[Any] = weakref.WeakSet()  # Their `Work` objects.


@contextlib.contextmanager
def _unrecorded() -> Iterator[None]:
    torch.autograd._enable_record_function(False)
    yield
    torch.autograd._enable_record_function(True)


def _tensors(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _tensors(value)
        elif isinstance(value, torch.Tensor):
            yield value


def _is_outstanding(group: Any, *args: Any, **kwargs: Any) -> bool:
    arguments = *args, *kwargs.values()
    if any(getattr(options, "asyncOp", None) is False for options in arguments):
        return False
    tensor = next(_tensors(arguments), None)
    if tensor is None or tensor.is_cpu:
        return True
    return group._get_backend(tensor.device).name() not in _ON_A_STREAM


def _hide_if_outstanding(*args: Any, **kwargs: Any) -> Scope:
    return _unrecorded() if _is_outstanding(*args, **kwargs) else None


def _note_work(work: Any, *args: Any, **kwargs: Any) -> None:
    if work is not None and _is_outstanding(*args, **kwargs):
        _hidden.add(work)


def _mark_wait(work: Any, *_: Any, **__: Any) -> Scope:
    if work not in _hidden:
        return None
    _hidden.discard(work)
    event: Scope = torch.autograd.profiler.record_function(_WAIT)
    return event


def pause(is_paused: bool) -> None:
    _HIDING.pause(is_paused)
    _WAITS.pause(is_paused)


def install() -> None:
    """The hooks stay off until steps are traced."""
    pause(True)
    for operation in _OPERATIONS.split():
        target = f"?torch.distributed:ProcessGroup.{operation}"
        _HIDING.scope(target, _hide_if_outstanding)
        _WAITS.after(target, _note_work)
    _WAITS.scope("?torch.distributed:Work.wait", _mark_wait)
