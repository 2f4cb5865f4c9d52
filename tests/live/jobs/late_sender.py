"""A rank waits for another's message on gloo, which is 60 ms late in each step.

usage: torchrun late_sender.py
"""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.Linear(64, 64)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
message = torch.ones(8, 64)
for _ in range(20):
    time.sleep(0.06 * dist.get_rank())  # @late
    work = dist.isend(message, 0) if dist.get_rank() else dist.irecv(message, 1)
    work.wait()
    model(message).sum().backward()
    optimizer.step()
dist.destroy_process_group()
