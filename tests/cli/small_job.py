"""A training step whose cost per line is known, for the formats that add launches up.

Microseconds per step:   line 6 (GELU)   line 7 (down)   line 8 (residual)   no line
    FUSED, forward           2 x 30                           2 x 10
    gemm, forward                           2 x 100
    gemm, backward                            120
    stray                                                                      100
"""

from contextlib import nullcontext

from traces import Profile, graph, origin, save_map, site, source_file

PATH = "/src/model.py"
SOURCE = '''\
class Block(nn.Module):
    def forward(
        self, x
    ):
        """class Decoy: a docstring."""
        y = gelu(x)
        y = self.down(y)
        return x + y


class Net(nn.Module):
    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x
'''
FUSED = "triton_poi_fused_add_gelu_0"
CODE = "@triton.jit\ndef triton_poi_fused_add_gelu_0(x):\n    tl.store(x, 1 < 2)"
TOTAL_US = 500
INSIDE_TORCH = "/env/site-packages/torch/nn/modules/linear.py:125"

HOSTILE = [
    "</script><script>window.broken=1</script>",
    "<!--<script>",
    '"><img src=x onerror="window.broken=1">',
    "a;b\nc\x1b[31m\\ 12",
    "__proto__",
    "/* data */ \u2028 \N{GRINNING FACE} ${window.broken=1}",
]


def save_job_map(text=SOURCE, lines=True):
    """The map has the file's `text` if that is given, and the text of each frame if `lines`."""

    def at(line, module, ops=1, inside=()):
        places = [f"{PATH}:{n}:{SOURCE.splitlines()[n - 1].strip() * lines}" for n in (14, line)]
        return origin(*places, *inside, module=module, ops=["aten.add.Tensor"] * ops)

    def gemm(block):
        return site("extern_kernels.mm", at(7, f"{block}.down", inside=[INSIDE_TORCH]))

    sites = []
    for block in ("blocks.0", "blocks.1"):
        sites += [site(FUSED, at(6, block, ops=3), at(8, block), code=CODE), gemm(block)]
    records = [graph("F", *sites), graph("B", gemm("blocks.1"), phase=2)]
    return save_map(*records, *([source_file(PATH, text)] if text else []))


def save_job(path="profile.json", rank=None, slowdown=1, probability=None):
    profile = Profile(rank)
    with profile.span(f"kblame::sample p={probability}") if probability else nullcontext():
        with profile.graph("F"):
            for _ in range(2):
                profile.call(FUSED, duration=40 * slowdown)
                profile.call("aten::mm", "gemm", duration=100 * slowdown)
        with profile.graph("B"):
            profile.call("aten::mm", "gemm", duration=120 * slowdown)
        profile.call("aten::copy_", "stray", duration=100 * slowdown)
    return profile.save(path)


def job(**options):
    """Arguments for `kblame merge`."""
    return save_job(**options), "--map", save_job_map()


def two_ranks():
    """Rank 1 takes twice as long."""
    ranks = [save_job(f"rank-{rank}.json", rank, slowdown=rank + 1) for rank in (0, 1)]
    return *ranks, "--map", save_job_map()


def hostile_job():
    """Each of HOSTILE as a kernel, a file, a line, a module and code, for 10 microseconds."""
    profile, sites, files = Profile(), [], []
    with profile.graph("K"):
        for number, text in enumerate(HOSTILE):
            line = text.replace("\n", " ")
            profile.call(f"triton_poi_fused_{number}", text)
            place = origin(f"/src/{text}:1:{line}", module=text)
            sites.append(site(f"triton_poi_fused_{number}", place, code=text))
            files.append(source_file(f"/src/{text}", line))
    return profile.save("<b>.json"), "--map", save_map(graph("K", *sites), *files)
