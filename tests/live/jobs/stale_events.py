"""An event that begins under one profiler and ends under the next must not write to the first's
freed memory. That is allocated again here, and watched. usage: stale_events.py CASE"""

import sys

import torch

BLOCK = 4000
x = torch.randn(4)
blocks = []


def watch_freed_memory():
    blocks.extend(bytearray(BLOCK) for _ in range(50_000))


def annotation():
    """It begins in the evaluation's window, and ends in the training's."""
    model = torch.nn.Linear(4, 4)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(4):
        model(x)
    with torch.autograd.profiler.record_function("epoch"):
        for step in range(5):
            model(x).sum().backward()
            optimizer.step()
            if step == 0:
                watch_freed_memory()


def module():
    """It restarts the script's profiler."""
    profilers = [torch.profiler.profile(), torch.profiler.profile()]

    class Restarting(torch.nn.Module):
        def forward(self):
            profilers[0].stop()
            watch_freed_memory()
            profilers[1].start()

    model = Restarting()
    profilers[0].start()
    model()
    profilers[1].stop()


globals()[sys.argv[1]]()
print(sum(block != bytes(BLOCK) for block in blocks), "of", len(blocks), "blocks changed")
