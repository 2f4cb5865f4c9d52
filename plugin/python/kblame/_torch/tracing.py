"""The stacks and modules of the program that is being compiled, and which FX node has which."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import torch

from .._origins import NOWHERE, UNKNOWN, Frame, ModulePath, OriginTable, Place, Stack, join_paths
from .._warnings import guarded
from . import frames, modules
from .hooks import OWN_FILES, around, private, source_text
from .nodes import HEAVY, operator_name

_FRAME = re.compile(r'^ *File "(.*)", line (\d+), in (.*)$', re.MULTILINE)
_VARIABLE = re.compile(r"^[LG]\['[^']*'\]")
_INHERITED = "kblame_inherited"  # In a node's meta: the (stack, module) of the node it replaced.
_RUNNING_MODULE = 1  # The root of code that Dynamo saw in no module call.

_Calls = tuple[str, ...]  # Dynamo's names for the modules that are being called, outermost first.
_Origin = tuple[str, _Calls]  # A traceback's text, and the calls.

# The program on whose behalf the compiler is working.
current: contextvars.ContextVar[Program | None] = contextvars.ContextVar("kblame", default=None)


@functools.lru_cache(maxsize=8192)
def _parse_stack(text: str) -> Stack:
    found = _FRAME.findall(text)
    return tuple(Frame(file, int(line), frames.function_name(name)) for file, line, name in found)


def _stack_and_module(node: Any) -> _Origin:
    meta = node.meta
    if _INHERITED in meta:
        stack, module = meta[_INHERITED]
        return stack, module
    calls = meta.get("fwd_nn_module_stack") or meta.get("nn_module_stack")
    return meta.get("stack_trace") or "", tuple(call[0] for call in calls.values()) if calls else ()


def _graphs(module: Any) -> Iterator[Any]:
    return (sub.graph for sub in module.modules() if isinstance(sub, torch.fx.GraphModule))


def evaluate(expression: CodeType | str, local_scope: Any, global_scope: Any) -> Any:
    """The value of an expression of Dynamo's guards, such as `L['self'].head`; None if none."""
    try:
        helpers = private("_dynamo.guards")._get_closure_vars()
        return eval(expression, {"L": local_scope, "G": global_scope}, helpers)
    except Exception:
        return None


class Program:
    """One graph that was handed to Inductor. It keeps no module or tensor alive."""

    def __init__(self, graph_module: Any, *, traced: bool) -> None:
        self.traced = traced
        self.table = OriginTable()
        self.function: tuple[str, str] | None = None  # The file and name of the frame it replaces.
        self.root_expressions: list[CodeType] = []  # Of the roots after _RUNNING_MODULE.
        self.phase = "forward"
        self._stacks: dict[Stack, int] = {}
        self._modules: dict[_Calls, int] = {(): 0}
        self._modules_of_stack: dict[int, set[int]] = {}

        for graph in _graphs(graph_module):
            for node in graph.nodes:
                if node.op.startswith("call_"):
                    self._add(*_stack_and_module(node))
        self.table.stacks = list(self._stacks)
        self.table.modules = [ModulePath(0, _plain_path(calls)) for calls in self._modules]
        self._find_first_calls(graph_module)
        if traced and (output := _dynamo_output()):
            self._bind_roots(output)

    def _add(self, stack_text: str, calls: _Calls) -> None:
        module = self._modules.setdefault(calls, len(self._modules))
        if stack := _parse_stack(stack_text):
            index = self._stacks.setdefault(stack, len(self._stacks))
            self._modules_of_stack.setdefault(index, set()).add(module)

    def _find_first_calls(self, graph_module: Any) -> None:
        for graph in _graphs(graph_module):
            for call in graph.nodes:
                if operator_name(call) == "invoke_subgraph":
                    region = getattr(graph.owning_module, call.args[0].target)
                    for node in region.graph.nodes:
                        self.table.first_call.setdefault(self.place(node), self.place(call))

    def _bind_roots(self, output: Any) -> None:
        """Make each module's path relative to the variable through which the code reaches it."""
        code = output.root_tx.f_code
        self.function = code.co_filename, code.co_name
        value_of = functools.cache(
            lambda text: evaluate(text, output.local_scope, output.global_scope)
        )
        owners = list(frames.owners(sys._getframe()))
        owners[:0] = filter(_is_owner, [value_of("L['self']")])
        running = list(filter(modules.is_module, owners))
        self.table.roots = [modules.path_of(running[0], running) if running else ""]
        self.table.modules[0] = ModulePath(_RUNNING_MODULE, "")

        called = getattr(output, "kblame_modules", {})
        tree_of = functools.cache(lambda text: modules.descendants(value_of(text)))
        roots: dict[str, int] = {}

        def from_variable(source: Any, module: Any) -> ModulePath:
            root, text, path = module, source_text(source), ""
            for prefix in _prefixes(source):
                if modules.is_module(value_of(prefix)) and id(module) in tree_of(prefix):
                    root, text, path = value_of(prefix), prefix, tree_of(prefix)[id(module)][1]
                    break
            if text not in roots:
                self.table.roots.append(modules.path_of(root, running))
                self.root_expressions.append(_compile(text))
                roots[text] = len(self.table.roots)
            return ModulePath(roots[text], path)

        @functools.cache
        def from_calls(calls: _Calls) -> tuple[ModulePath, dict[int, tuple[Any, str]]]:
            """The innermost module's path, and the modules below it."""
            if not calls:
                return self.table.modules[0], {}
            source, module = called[calls[-1]]
            outer, below_outer = from_calls(calls[:-1])
            if id(module) in below_outer:  # So a module that layers share is seen in each layer.
                path = ModulePath(outer.root, join_paths(outer.path, below_outer[id(module)][1]))
            elif (calls[:-1] or running) and not modules.path_of(module, running):
                path = outer  # A helper that is part of no model, such as a global.
                return path, below_outer
            else:
                path = from_variable(source, module)
            return path, modules.descendants(module)

        for calls, index in self._modules.items():
            if all(name in called for name in calls):
                self.table.modules[index] = from_calls(calls)[0]

        optimizers = f"{OWN_FILES[0]}optim/"
        if private("_dynamo.compiled_autograd").in_compiled_autograd_region:
            self.phase = "backward"
        elif len(self._modules) == 1 and (
            (owners and not modules.is_module(owners[0]))
            or any(frame.file.startswith(optimizers) for stack in self._stacks for frame in stack)
        ):
            self.phase = "optimizer"

    def place(self, node: Any) -> Place:
        stack_text, calls = _stack_and_module(node)
        stack = self._stacks.get(_parse_stack(stack_text), UNKNOWN)
        if calls in self._modules and calls:
            return Place(stack, self._modules[calls])
        if stack == UNKNOWN:
            return NOWHERE
        # Some nodes, such as sums of gradients, keep a stack but lose their module.
        candidates = self._modules_of_stack[stack]
        if len(candidates) == 1:
            return Place(stack, next(iter(candidates)))
        return Place(stack, 0 if 0 in candidates else self._module_nearby(node, stack))

    def _module_nearby(self, node: Any, stack: int) -> int:
        """The module of the latest input that has the same stack."""
        while alike := [n for n in node.all_input_nodes if self._stack_of(n) == stack]:
            node = max(alike)
            if calls := _stack_and_module(node)[1]:
                return self._modules.get(calls, UNKNOWN)
        return UNKNOWN

    def _stack_of(self, node: Any) -> int:
        return self._stacks.get(_parse_stack(_stack_and_module(node)[0]), UNKNOWN)

    def digest(self, graph_module: Any) -> str:
        """Equal for two equal graphs only if one's cached schedule is right for the other."""
        places = [
            self.place(node)
            for graph in _graphs(graph_module)
            for node in graph.nodes
            if node.op.startswith("call_")
        ]
        # With no trace to resolve it against, a schedule keeps the lines that it was made with.
        return hashlib.sha256(ascii((places, self.traced or self.table)).encode()).hexdigest()


def _is_owner(value: object) -> bool:
    return issubclass(type(value), torch.nn.Module | torch.optim.Optimizer)


def _compile(text: str) -> CodeType:
    try:
        return compile(text, "<kblame>", "eval")
    except SyntaxError:  # Not every source has an expression.
        return compile("None", "<kblame>", "eval")


def _prefixes(source: Any) -> list[str]:
    """The expressions that lead to a source of Dynamo's, shortest first."""
    found = []
    while source is not None:
        with contextlib.suppress(NotImplementedError):
            found.append(source_text(source))
        source = getattr(source, "base", None)
    return found[::-1]


def _plain_path(calls: _Calls) -> str:
    """A module's path from its name alone, for a graph that Dynamo is not tracing right now."""
    name = calls[-1] if calls else ""
    name = re.sub(r"getattr\(|\._modules|\[slice\(None, \w+, None\)\]", "", name)
    name = re.sub(r", '([^']*)'\)|\['?([^]']*)'?\]", r".\1\2", _VARIABLE.sub("", name))
    return ".".join(part for part in name.split(".") if part not in ("", "_orig_mod"))


def _dynamo_output() -> Any:
    translator = getattr(private("_dynamo.symbolic_convert").tls, "current_tx", None)
    return translator and translator.output


def hook_module_calls(nn_module: Any) -> None:
    @contextlib.contextmanager
    def record(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[None]:
        with original(*args, **kwargs):
            _remember_module(*args, **kwargs)
            yield

    around(nn_module, "record_nn_module_stack", record)


@guarded("module paths may be incomplete")
def _remember_module(module_key: str, source: Any, tx: Any, mod: Any) -> None:
    name, _ = next(reversed(tx.nn_module_stack.values()))
    vars(tx.output).setdefault("kblame_modules", {})[name] = source, mod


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


@guarded("some kernels will have no source")
def _matched_origins(match: Any) -> list[tuple[str, _Origin]]:
    """Each matched node's operator and origin, the last node first."""
    origins = [(operator_name(node), _stack_and_module(node)) for node in reversed(match.nodes)]
    return [(op, origin) for op, origin in origins if any(origin)]


@guarded("some kernels will have no source")
def _hand_on(replaced: list[tuple[str, _Origin]], created: list[Any]) -> None:
    main = next((origin for op, origin in replaced if HEAVY.search(op)), replaced[0][1])
    by_operator = dict(reversed(replaced))
    for node in created:
        node.meta[_INHERITED] = by_operator.get(operator_name(node), main)
