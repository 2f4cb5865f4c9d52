"""The job that `kblame doctor` runs: two blocks that share one compiled graph.

usage: model.py FOLDER
"""

import sys

import torch


class Block(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.up = torch.nn.Linear(16, 32, bias=False)
        self.down = torch.nn.Linear(32, 16, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.up(x)  # calls up
        x = torch.erf(x)
        return self.down(x)  # calls down


def main(folder: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.ModuleDict({"blocks": torch.nn.Sequential(Block(), Block())}).to(device)
    for block in model["blocks"]:
        block.compile()
    x = torch.randn(8, 16, device=device, requires_grad=True)

    model["blocks"](x).sum().backward()
    with torch.profiler.profile() as profiler:
        model["blocks"](x).sum().backward()
    profiler.export_chrome_trace(f"{folder}/profile.json")
    print(torch.cuda.get_device_name() if device == "cuda" else "the CPU")


if __name__ == "__main__":
    main(sys.argv[1])
