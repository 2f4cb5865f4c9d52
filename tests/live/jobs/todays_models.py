"""Steps of today's models on a CUDA device. Each leaves the FLOPs of its sizes in NAME.flops."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
import transformers
import triton
import triton.language as tl
from scenario import main, scenario
from torch import nn
from torch.distributed.tensor import parallel
from torch.nn.attention import flex_attention, varlen
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.flop_counter import register_flop_formula

import kblame

BATCH, LENGTH, WIDTH, INNER, HEADS, KEY_HEADS, WORDS = 2, 256, 1024, 512, 16, 8, 512
HEAD = WIDTH // HEADS
SIZES = {
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "num_hidden_layers": 1,
    "vocab_size": WORDS,
}


def expect(flops):
    Path(sys.argv[1], f"{sys._getframe(1).f_code.co_name}.flops").write_text(str(round(flops)))


def on_device(*shape, **options):
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16, **options)


def trained_attention(pairs, width):
    """Two products forwards, and five backwards."""
    return 7 * 2 * pairs * width


def layer_flops(feed_forwards):
    weights = 2 * WIDTH * HEAD * (HEADS + KEY_HEADS) + feed_forwards * 3 * WIDTH * INNER
    pairs = BATCH * HEADS * LENGTH * (LENGTH + 1) // 2
    return 6 * BATCH * LENGTH * weights + trained_attention(pairs, HEAD)


def build(kind, config):
    with torch.device("meta"):
        return kind(config).bfloat16().to_empty(device="cuda")


def train(model):
    words = torch.zeros(BATCH, LENGTH, dtype=torch.long).cuda()
    return lambda: model(words, use_cache=True).logits.sum().backward()


@scenario
def experts():
    config = transformers.MixtralConfig(**SIZES, num_local_experts=8, num_experts_per_tok=2)
    config._experts_implementation = "grouped_mm"
    expect(layer_flops(2) + 6 * BATCH * LENGTH * WIDTH * (WORDS + 8))
    return train(build(transformers.MixtralForCausalLM, config))


@scenario
def tensor_parallel():
    dist.init_process_group("fake", rank=0, world_size=8, store=FakeStore())
    model = build(transformers.LlamaForCausalLM, transformers.LlamaConfig(**SIZES))
    plan = {f"self_attn.{name}_proj": parallel.ColwiseParallel() for name in "qkv"}
    plan |= {f"mlp.{name}_proj": parallel.ColwiseParallel() for name in ("gate", "up")}
    plan |= {name: parallel.RowwiseParallel() for name in ("self_attn.o_proj", "mlp.down_proj")}
    mesh = dist.init_device_mesh("cuda", (8,))
    parallel.parallelize_module(model.model.layers[0], mesh, plan, src_data_rank=None)
    expect(layer_flops(1) / 8 + 6 * BATCH * LENGTH * WIDTH * WORDS)
    return train(model)


LENGTHS = 160, 384, 1000


@scenario
def dynamic():
    weight = on_device(WIDTH, WIDTH, requires_grad=True)

    @torch.compile(dynamic=True)
    def block(x):
        heads = (x @ weight).unflatten(-1, (HEADS, HEAD)).transpose(1, 2)
        attended = nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        return attended.sin()  # @sine

    pairs = sum(BATCH * HEADS * length * (length + 1) // 2 for length in LENGTHS)
    expect(4 * BATCH * sum(LENGTHS) * WIDTH**2 + trained_attention(pairs, HEAD))
    return lambda: [block(on_device(BATCH, length, WIDTH)).sum().backward() for length in LENGTHS]


@scenario
def windowed_sequences():
    packed = on_device(4 * LENGTH, HEADS, HEAD, requires_grad=True)
    starts = torch.arange(0, 5 * LENGTH, LENGTH, dtype=torch.int32).cuda()
    arguments = packed, packed, packed, starts, starts, LENGTH, LENGTH
    expect(trained_attention(4 * HEADS * sum(min(i + 1, 32) for i in range(LENGTH)), HEAD))
    return lambda: varlen.varlen_attn(*arguments, window_size=(31, 0)).sum().backward()


@torch.library.custom_op("job::mix", mutates_args=())
def mix(x: torch.Tensor, rounds: int) -> torch.Tensor:
    return x.cos().sin()


mix.register_fake(lambda x, rounds: torch.empty_like(x))


@register_flop_formula(torch.ops.job.mix)
def mix_flops(shape, rounds, out_shape):
    return shape[0] * out_shape[1] * rounds


@triton.jit
def clear(pointer, count, BLOCK: tl.constexpr):
    tl.store(pointer + tl.arange(0, BLOCK), count)


@register_flop_formula(clear)
def clear_flops(*_, kwargs, **__):
    return 3 * kwargs["count"] + kwargs["BLOCK"]


def own_kernels(x):
    mixed = mix(x, 7)
    clear[(1,)](mixed, x.size(0), BLOCK=16)
    return mixed


@scenario
def own_formulas():
    compiled = torch.compile(own_kernels, dynamic=True)
    expect(2 * sum(length * (64 * 7 + 3) + 16 for length in LENGTHS))
    return lambda: [run(on_device(n, 64)) for run in (own_kernels, compiled) for n in LENGTHS]


@scenario
def own_formulas_replayed():
    compiled = torch.compile(own_kernels, mode="reduce-overhead")
    for _ in range(2):
        compiled(on_device(100, 64))
    expect(100 * (64 * 7 + 3) + 16)
    return lambda: compiled(on_device(100, 64))


def packaged_attention(name):
    """Stands in for an attention package's operator, with its first arguments."""
    schema = "(Tensor q, Tensor k, Tensor v, float p, float scale, bool causal, int l, int r)"
    op = torch.library.custom_op(name, mutates_args=(), schema=f"{schema} -> Tensor")(
        lambda q, *_: q.sin()
    )
    op.register_fake(lambda q, *_: torch.empty_like(q))
    return op


@scenario
def attention_packages_replayed():
    names = "flash_attn::_flash_attn_forward", "aiter::mha_fwd", "aiter::fmha_v3_fwd"
    ops = list(map(packaged_attention, names))

    @torch.compile(mode="reduce-overhead")
    def attend(heads):
        return [op(heads, heads, heads, 0.0, 1.0, True, -1, -1) for op in ops]

    for _ in range(2):
        attend(on_device(BATCH, LENGTH, HEADS, HEAD))
    expect(len(ops) * 4 * BATCH * HEADS * HEAD * LENGTH * (LENGTH + 1) // 2)
    return lambda: attend(on_device(BATCH, LENGTH, HEADS, HEAD))


@scenario
def flex():
    attend = torch.compile(flex_attention.flex_attention)
    mask = flex_attention.create_block_mask(lambda b, h, q, k: q >= k, None, None, 1024, 1024)
    heads = on_device(BATCH, 4, 1024, HEAD, requires_grad=True)
    expect(trained_attention(BATCH * 4 * 1024 * 1025 // 2, HEAD))
    return lambda: attend(heads, heads, heads, block_mask=mask).sum().backward()


@scenario
def dynamic_flex():
    attend = torch.compile(flex_attention.flex_attention, dynamic=True)
    expect(sum(4 * BATCH * 4 * length**2 * HEAD for length in LENGTHS))
    return lambda: [attend(*[on_device(BATCH, 4, n, HEAD) for _ in "qkv"]) for n in LENGTHS]


@scenario
def snapshot():
    """Leaves snapshot.pickle, and in snapshot.peaks what the allocator says of the same time."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.memory._record_memory_history(stacks="python")
    kept = torch.empty(2**26, device="cuda", dtype=torch.bfloat16)  # @kept
    kept.float().sum()  # @temporary
    torch.cuda.memory._dump_snapshot(f"{sys.argv[1]}/snapshot.pickle")
    torch.cuda.memory._record_memory_history(None)
    peaks = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    Path(sys.argv[1], "snapshot.peaks").write_text(" ".join(map(str, peaks)))
    return lambda: None


@scenario
def graph_pool():
    graph, small = torch.cuda.CUDAGraph(), on_device(1024)
    with torch.cuda.graph(graph):
        small.expand(2**17, -1).sin().amax()  # Its 256 MiB stay in the graph's pool.
    with kblame.profile(memory=True) as block:
        graph.replay()
    block.save(f"{sys.argv[1]}/graph_pool.kbsum")
    return lambda: None


main()
