"""Eager code in which each kind of operator has one line, tagged with the operator's name."""

import contextlib
import copy
import sys
import weakref

import torch
from scenario import main, scenario
from torch import nn

x = torch.rand(4, 8)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(8, 8, bias=False)

    def forward(self, x):
        x = self.up(x)  # @linear
        with torch.profiler.record_function("activation"):
            x = x.erf()  # @erf
        return torch.add(  # @add
            x.sin(),  # @sin
            x.cos(),  # @cos
        )


@scenario
def training():
    model = nn.Sequential(Block(), Block())
    optimizer = torch.optim.SGD(model.parameters())

    def step():
        loss = model(x).sum()  # @sum
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)  # @clip
        optimizer.step()  # @step

    return step


def produce():
    for _ in range(2):
        yield (yield x.sin()).cos()  # @generator


def fail():
    x.tan()  # @tan
    raise KeyError


@scenario
def control_flow():
    def step():
        generator = produce()
        first = next(generator).exp()  # @exp
        generator.send(first).log()  # @log
        with contextlib.suppress(KeyError):
            fail()
        [t.abs() for t in (x, x)]  # @abs
        copy.deepcopy(x)  # @copy

    return step


def broken(x):
    x = x @ x.T  # @mm
    x = x.unique()  # @unique
    return x.cumsum(0)  # @cumsum


@scenario
def graph_break():
    compiled = torch.compile(broken)
    return lambda: compiled(x)


@scenario
def other_backend():
    compiled = torch.compile(lambda x: x.sinh(), backend="eager")
    return lambda: compiled(x).cosh()  # @compiled-call


def count(number):
    return len(x.tanh()) if number == 150_000 else number


@scenario
def busy():
    def step():
        sum(map(count, range(200_000)))  # @busy-call
        for number in range(200_000):
            count(-number)
        x.ceil()  # @ceil

    return step


@scenario
def lifetimes():
    def step():
        temporary = x + 1
        watcher = weakref.ref(temporary)
        del temporary
        assert watcher() is None

    assert sys.gettrace() is None
    return step


@scenario
def with_stack():
    def step():
        x.floor()  # @floor

    step.options = {"with_stack": True}
    return step


if __name__ == "__main__":
    main()
