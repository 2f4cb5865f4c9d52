"""Loops as people write them. usage: unchanged.py LOOP STEPS"""

import sys
import threading

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(24, 40, bias=False)
        self.down = nn.Linear(40, 24, bias=False)

    def forward(self, x):
        h = self.up(x)  # @up
        h = torch.erf(h)  # @erf
        return self.down(h)  # @down


model = nn.Sequential(Block(), Block())
x = torch.randn(7, 24)


def train(steps):
    """Evaluates first, and accumulates gradients for longer than a window lasts."""
    with torch.no_grad():
        for _ in range(10):
            model(x)
    compiled = torch.compile(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for _ in range(steps):
        for _ in range(9):
            compiled(x).sum().backward()
        optimizer.step()  # @step
        optimizer.zero_grad()


class Forwarding(torch.optim.Optimizer):
    """As trainers wrap an optimizer: with no annotation of its own."""

    def __init__(self, inner):
        self.inner = inner

    def step(self, closure):
        return self.inner.step(closure)  # @inner-step


class Wrapping(torch.optim.Optimizer):
    def __init__(self, inner):
        super().__init__(inner.param_groups, {})
        self.inner = inner

    step = Forwarding.step


def with_closure(steps, wrapper=Forwarding):
    optimizer = wrapper(torch.optim.SGD(model.parameters(), lr=0.001))

    @torch.compile
    def loss_of(y):
        return (y.T @ y).sum()  # @loss

    def closure():
        for _ in range(3):
            loss_of(model(x)).backward()

    for _ in range(steps):
        optimizer.step(closure)
        model.zero_grad()


def nested(steps):
    with_closure(steps, Wrapping)


def partly_compiled(steps):
    """Prints how many guards Dynamo made."""
    print(len(torch._dynamo.explain(model)(x).out_guards))
    compiled = torch.compile(model[0])
    for _ in range(steps):
        model[1](compiled(x))


def then_evaluate(steps):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for _ in range(steps):
        model(x).sum().backward()
        optimizer.step()
    model(x).argmax()


def group_by_group(steps):
    """As DeepSpeed steps its optimizer."""
    optimizer = torch.optim.SGD([{"params": [weight]} for weight in model.parameters()], lr=0.001)
    groups = optimizer.param_groups
    for _ in range(steps):
        model(x).sum().backward()
        for group in groups:
            optimizer.param_groups = [group]
            optimizer.step()


def in_backward(steps):
    for weight in model.parameters():
        optimizer = torch.optim.SGD([weight], lr=0.001)
        weight.register_post_accumulate_grad_hook(lambda _, own=optimizer: own.step())
    for _ in range(steps):
        model(x).sum().backward()


def thread_per_request(steps):
    for _ in range(steps):
        request = threading.Thread(target=lambda: [model(x) for _ in range(2)])
        request.start()
        request.join()


def serve(steps):
    """A function, which is compiled again in the fifth step."""
    weight = model[0].up.weight.detach()

    @torch.compile(dynamic=False)
    def answer(request):
        return request @ weight.T  # @answer

    for step in range(steps):
        answer(x if step < 4 else x[:3])


def eager(steps):
    for _ in range(steps):
        model(x)
    sys.exit(3)


globals()[sys.argv[1]](int(sys.argv[2]))
print("finished")
