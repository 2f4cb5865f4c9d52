"""Finds the path of a module instance, as its model's `named_modules()` spells it.

A module does not know its parent, and hooks on construction would be traced by Dynamo. So the
models are found among the garbage collector's objects, which costs about one full collection.
"""

from __future__ import annotations

import gc
import itertools
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .._origins import join_paths

_COMPILER_PACKAGES = ("torch._dynamo", "torch._export", "torch._functorch", "torch.fx")

# By id(), since a module may define __eq__.
_paths: dict[int, tuple[weakref.ref[Any], str]] = {}


def is_module(value: object) -> bool:
    return issubclass(type(value), torch.nn.Module)  # isinstance() would wake lazy proxies.


def _children(module: Any) -> Iterator[tuple[str, Any]]:
    for name, child in list(vars(module).get("_modules", {}).items()):
        if is_module(child):
            yield "" if name == "_orig_mod" else name, child


def descendants(top: Any) -> dict[int, tuple[Any, str]]:
    """`top` and the modules below it, by id, each with its first path."""
    found: dict[int, tuple[Any, str]] = {}
    pending = [(top, "")]
    while pending:
        module, path = pending.pop()
        if id(module) not in found:
            found[id(module)] = module, path
            pending += [(child, join_paths(path, name)) for name, child in _children(module)][::-1]
    return found


def _is_users(module: Any) -> bool:
    while is_module(wrapped := vars(module).get("_modules", {}).get("_orig_mod")):
        module = wrapped
    return not str(type(module).__module__).startswith(_COMPILER_PACKAGES)


def _live_modules() -> list[Any]:
    # All in one call into C, so that no other thread runs while we hold every object: a second
    # reference to a tuple that it is still building would make that thread fail.
    items, again = itertools.tee(itertools.chain.from_iterable(map(gc.get_objects, [None])))
    is_module_class = type.__subclasscheck__.__get__(torch.nn.Module)
    return list(itertools.compress(items, map(is_module_class, map(type, again))))


def index(modules: Iterable[Any]) -> dict[int, tuple[Any, str]]:
    """Like descendants(), for several. A module that models share has its path in the largest."""
    unique = {id(module): module for module in modules if _is_users(module)}
    inner = {id(child) for module in unique.values() for _, child in _children(module)}
    trees = [descendants(module) for key, module in unique.items() if key not in inner]
    return {key: entry for tree in sorted(trees, key=len) for key, entry in tree.items()}


def scan(running: Iterable[Any]) -> None:
    """Index every model. The `running` modules are added, since gc.freeze() hides objects."""
    global _paths
    known = [reference() for reference, _ in list(_paths.values())]
    found = index([*_live_modules(), *running, *filter(is_module, known)])
    _paths = {key: (weakref.ref(module), path) for key, (module, path) in found.items()}


def known_path(module: Any) -> str | None:
    reference, path = _paths.get(id(module), (None, None))
    return path if reference is not None and reference() is module else None


def path_of(module: Any, running: Iterable[Any]) -> str:
    path = known_path(module)
    if path is None:
        scan([module, *running])
        path = known_path(module) or ""
        _paths[id(module)] = weakref.ref(module), path
    return path
