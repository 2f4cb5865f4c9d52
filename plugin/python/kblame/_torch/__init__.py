"""The adapter to PyTorch. No other part of kblame knows PyTorch's private names.

While compiling:
  tracing       the stacks and modules of the program that Dynamo traced
  roots         module paths that hold for every block that shares a graph
  rewrites      keeps them on the nodes that Inductor's passes make
  nodes         which FX nodes a kernel runs
  codegen       call sites in launch order
  cpp_wrapper   events for wrappers in C++
  compiling     the compiler's entry points and caches
  publishing    writes the map
While a profiler is on:
  running       the marker around each run of a compiled graph
  silent_calls  events for calls that have none
  eager         the marker around each eager call of a module
  lines         the marker around each line of eager code
Without the script's help:
  window          watches the job, `window_search` finds steady steps, `window_profile` takes them
  sampling        tells the sampler of each run, and `timed_wrapper` of each call site
All use `frames`, the live Python stack, and `modules`, the path of a module instance.
"""

from __future__ import annotations

import sys

from .._imports import when_imported

# PyTorch's module: our module, and its function that hooks the former once it is imported.
HOOKS = {
    "torch": ("eager", "hook_profiler"),
    "torch._dynamo.utils": ("eager", "hook_dynamo_import"),
    "torch._dynamo.convert_frame": ("eager", "hook_dynamo"),
    "torch._dynamo.variables.nn_module": ("roots", "hook_module_calls"),
    "torch._inductor.pattern_matcher": ("rewrites", "hook_patterns"),
    "torch._inductor.fx_passes.post_grad": ("rewrites", "hook_replacements"),
    "torch._inductor.scheduler": ("codegen", "hook_scheduler"),
    "torch._inductor.codegen.wrapper": ("codegen", "hook_wrapper"),
    "torch._inductor.codegen.cpp": ("codegen", "hook_cpp"),
    "torch._inductor.codegen.simd": ("codegen", "hook_simd"),
    "torch._inductor.config": ("compiling", "hook_config"),
    "torch._inductor.codecache": ("compiling", "hook_cache_keys"),
    "torch._inductor.compile_fx": ("compiling", "hook_compile_fx"),
    "torch._inductor.output_code": ("compiling", "hook_output_code"),
}

_installed = False


def install() -> None:
    global _installed
    if not _installed:
        _installed = True
        for name in HOOKS:
            when_imported(name, lambda _, name=name: _hook(name))  # type: ignore[misc]


def _hook(name: str) -> None:
    import importlib

    from .._warnings import describe, warn_once

    ours, function = HOOKS[name]
    try:
        getattr(importlib.import_module(f"{__name__}.{ours}"), function)(sys.modules[name])
    except Exception as error:
        warn_once(f"cannot hook {name}, so maps will be incomplete", describe(error))
