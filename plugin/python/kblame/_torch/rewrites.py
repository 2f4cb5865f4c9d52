"""Hands origins on to the nodes that Inductor's passes make, which often get none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .._warnings import guarded
from .hooks import around
from .nodes import HEAVY, operator_name
from .tracing import INHERITED, Origin, current, origin_of

_LOST = "some kernels will have no source"


def hook_patterns(pattern_matcher: Any) -> None:
    for kind in ("Graph", "Lowering", "Replacement"):
        around(getattr(pattern_matcher, f"{kind}PatternEntry"), "apply", _apply_pattern)


def _apply_pattern(
    original: Callable[..., Any], entry: Any, match: Any, graph: Any, node: Any
) -> Any:
    """Nodes that replace a pattern lose its stack or its module, unless we hand them on."""
    replaced = _matched_origins(match)
    hooks = getattr(graph.owning_module, "_create_node_hooks", None)
    if not replaced or hooks is None:
        return original(entry, match, graph, node)
    created: list[Any] = []
    hooks.append(hook := created.append)
    try:
        return original(entry, match, graph, node)
    finally:
        hooks.remove(hook)
        _hand_on(replaced, created)


@guarded(_LOST)
def _matched_origins(match: Any) -> list[tuple[str, Origin]]:
    """Each matched node's operator and origin, the last node first."""
    origins = [(operator_name(node), origin_of(node)) for node in reversed(match.nodes)]
    return [(op, origin) for op, origin in origins if any(origin)]


@guarded(_LOST)
def _hand_on(replaced: list[tuple[str, Origin]], created: list[Any]) -> None:
    main = next((origin for op, origin in replaced if HEAVY.search(op)), replaced[0][1])
    by_operator = dict(reversed(replaced))
    for node in created:
        node.meta[INHERITED] = by_operator.get(operator_name(node), main)


def hook_replacements(_: Any) -> None:
    def replace(original: Callable[..., Any], old: Any, /, *args: Any, **kwargs: Any) -> Any:
        if args and current.get():
            _hand_on_to_fresh(old, args[0])
        return original(old, *args, **kwargs)

    around(torch.fx.Node, "replace_all_uses_with", replace)


@guarded(_LOST)
def _hand_on_to_fresh(old: Any, new: Any) -> None:
    """To `new` and to what was made only for it, if nothing uses them yet."""
    origin = origin_of(old)
    fresh: set[Any] = set()
    pending = [new] if any(origin) and isinstance(new, torch.fx.Node) else []
    while pending:
        node = pending.pop()
        if node.op == "call_function" and fresh.issuperset(node.users) and not any(origin_of(node)):
            fresh.add(node)
            node.meta[INHERITED] = origin
            pending += node.all_input_nodes
