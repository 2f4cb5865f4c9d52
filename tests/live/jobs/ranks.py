"""usage: torchrun ranks.py FOLDER"""

import sys

import torch
import torch.distributed as dist
from scenario import profile
from torch.distributed._functional_collectives import all_reduce

from programs import Net


@torch.compile
def combine(x):
    y = x @ x  # @before
    y = all_reduce(y, "sum", dist.group.WORLD)  # @all-reduce
    return y @ x  # @after


def step():
    combine(torch.eye(8))


def train():
    model(torch.randn(4, 8, requires_grad=True)).backward(torch.ones(4, 8))


dist.init_process_group("gloo")
# Buckets this small make Dynamo split the model into several graphs.
dist._DEFAULT_FIRST_BUCKET_BYTES = 512
model = torch.compile(torch.nn.parallel.DistributedDataParallel(Net(), bucket_cap_mb=0.0005))
for function in (step, train):
    function()
    profile(function, f"{sys.argv[1]}/{function.__name__}-{dist.get_rank()}.json")
dist.barrier()
dist.destroy_process_group()
