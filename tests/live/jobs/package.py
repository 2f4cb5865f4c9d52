"""usage: package.py compile|profile FOLDER"""

import sys
from pathlib import Path

import torch
import torch._inductor
from scenario import profile

from programs import Net

folder = Path(sys.argv[2])
package = str(folder / "net.pt2")
x = torch.randn(4, 8)
if sys.argv[1] == "compile":
    torch._inductor.aoti_compile_and_package(torch.export.export(Net(), (x,)), package_path=package)
else:
    model = torch._inductor.aoti_load_package(package)
    profile(lambda: (model(x), model(x)), folder / "profile.json")
