"""Builds the test doubles of CUDA's libraries, and programs that use them."""

import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent


def toolkit():
    return Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def cupti_headers():
    """The folders to include, or an empty list."""
    folders = [toolkit() / "include", toolkit() / "extras/CUPTI/include"]
    return folders if any((folder / "cupti_activity.h").exists() for folder in folders) else []


def prefix():
    return Path(shutil.which("kblame")).resolve().parent.parent


def plugin_library():
    return prefix() / "share/kblame/boot/kblame/libkblame_plugin.so"


def compile_with(*command):
    subprocess.run([str(word) for word in command], check=True)


def link_flags(folder, *libraries):
    names = [f"-l:{library}" for library in libraries]
    return [f"-I{HERE / 'double'}", f"-L{folder}", f"-Wl,-rpath,{folder}", *names, "-pthread"]


def build_library(folder, name, source, *flags):
    compiler = "c++" if source.endswith(".cpp") else "cc"
    options = ["-O2", "-g", "-Wall", "-Wextra", "-shared", "-fPIC", f"-Wl,-soname,{name}"]
    compile_with(compiler, *options, "-o", folder / name, HERE / "double" / source, *flags)


def build_double(folder, *flags, major=13, headers=None):
    includes = [f"-isystem{path}" for path in headers or cupti_headers()]
    build_library(folder, "libcuda.so.1", "driver.c", "-ldl", *flags)
    driver = link_flags(folder, "libcuda.so.1")
    build_library(folder, f"libcupti.so.{major}", "cupti.c", *includes, *driver, *flags)


def build_program(folder, source, *flags, major=13):
    program = folder / source.stem
    compiler = "c++" if source.suffix == ".cpp" else "cc"
    double = link_flags(folder, f"libcupti.so.{major}")
    compile_with(compiler, "-O2", "-g", "-o", program, source, *double, *flags)
    return program
