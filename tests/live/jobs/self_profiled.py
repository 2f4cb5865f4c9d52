"""Starts a profiler of its own while kblame's is on. usage: self_profiled.py [TRACE]"""

import sys

import torch

model = torch.nn.Linear(8, 8)
x = torch.randn(4, 8)
for _ in range(4):
    model(x)
with torch.profiler.profile() as profile:
    for _ in range(20):
        model(x).cos()
for _ in range(20):
    model(x)
print(sum(event.count for event in profile.key_averages() if event.key == "aten::cos"))
for path in sys.argv[1:]:
    profile.export_chrome_trace(path)
