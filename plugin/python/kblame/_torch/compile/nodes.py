"""Which nodes of the FX graph a kernel really runs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ..private import private

_ATTENTION = re.compile(r"attention|attn|\bf?mha_")
# Matrix products, convolutions and attention.
HEAVY = re.compile(rf"mm(?:\b|_)|matmul|linear|conv(?:olution|\d|_)|{_ATTENTION.pattern}")
_FREE = re.compile(r"getitem|aten\.(_unsafe_view|full|reshape|scalar_tensor)\.default")


def operator_name(node: Any) -> str:
    target = node.target
    name = str(target if hasattr(target, "_schema") else getattr(target, "__name__", target))
    # A backend's own product, such as `_mkl_linear`, goes by the operator that it stands for.
    stand_in = hasattr(target, "_inductor_lowering_function") or HEAVY.search(name)
    if stand_in and not name.startswith("aten.") and node.meta.get("original_aten"):
        return str(node.meta["original_aten"])
    return name


def is_a(node: Any, *class_names: str) -> bool:
    """For a node of Inductor's IR or scheduler, whose classes come and go between releases."""
    return any(base.__name__ in class_names for base in type(node).__mro__)


def _calls(nodes: Iterable[Any]) -> list[Any]:
    calls = [node for node in nodes if getattr(node, "op", "").startswith("call_")]
    # In a subgraph, `origins` also hold the outer nodes that led to it.
    graph = private("_inductor.virtualized").V.graph.graph
    return sorted([node for node in calls if node.graph is graph] or calls)


def of_operator(kernel: Any) -> list[Any]:
    """The node that an extern kernel or a template was made for.

    Its `origins` also hold the nodes that compute its inputs.
    """
    for node in (getattr(kernel, "fx_node", None), kernel.origin_node):
        if node in kernel.origins and (found := _calls([node])):
            return found
    return _calls(kernel.origins)[-1:]


def _of_loops(scheduled: Any) -> list[Any]:
    """A buffer's `origins`, less those whose result it only loads from another buffer."""
    graph = private("_inductor.virtualized").V.graph
    loaded = {
        getattr(graph.name_to_buffer.get(read.name), "origin_node", None)
        for read in scheduled.read_writes.reads
    }
    origins = set(_calls(scheduled.node.origins))
    if not origins:  # An input is copied into the layout that a user of it wants.
        users = _calls(user for node in scheduled.node.origins for user in node.users)
        return ([user for user in users if HEAVY.search(operator_name(user))] or users)[:1]
    pending = [node for node in origins if origins.isdisjoint(node.users)]
    pending += origins & {scheduled.node.get_origin_node()}
    found = set(pending)
    while pending:
        for node in pending.pop().all_input_nodes:
            if node in origins and node not in found and node not in loaded:
                found.add(node)
                pending.append(node)
    return sorted([node for node in found if not is_free(node)] or found)


def is_free(node: Any) -> bool:
    """Views only change indexes. Constants are shared, and keep the line of their first use."""
    return bool(getattr(node.target, "is_view", False) or _FREE.fullmatch(operator_name(node)))


def loop_operator(node: Any, *, is_reduction: bool = False) -> str:
    """Plain loops do only the chores of a product or the like, such as its bias or its layout."""
    op = operator_name(node)
    return "pointwise" if HEAVY.search(op) and (_ATTENTION.search(op) or not is_reduction) else op


def of_kernel(scheduled_nodes: Iterable[Any]) -> dict[Any, str]:
    """The nodes that a generated kernel runs, each with the operator that it runs of them."""
    found: dict[Any, str] = {}
    for fused in scheduled_nodes:
        for scheduled in fused.get_nodes():
            if scheduled.node is None:
                continue
            if scheduled.is_template() or scheduled.is_extern():
                found |= {node: operator_name(node) for node in of_operator(scheduled.node)}
                continue
            for node in _of_loops(scheduled):
                found.setdefault(node, loop_operator(node, is_reduction=scheduled.is_reduction()))
    return found
