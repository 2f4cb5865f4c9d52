"""The ways in which programs use torch.compile."""

import copy
import threading
import weakref

import torch
from scenario import main, scenario
from torch import nn
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(8, 16, bias=False)
        self.down = nn.Linear(16, 8, bias=False)

    def forward(self, x):
        h = self.up(x)  # @up
        h = torch.erf(h)  # @erf
        return self.down(h)  # @down


class Pause(nn.Module):
    def forward(self, x):
        torch._dynamo.graph_break()
        return x


class BrokenBlock(Block):
    """Its second half is resumed with `self.down` already on the interpreter's stack."""

    def __init__(self):
        super().__init__()
        self.pause = Pause()

    def forward(self, x):
        h = self.up(x)  # @broken-up
        h = torch.erf(self.pause(h))  # @broken-erf
        return self.down(self.pause(h))  # @broken-down


class RegionBlock(Block):
    @torch.compiler.nested_compile_region
    def forward(self, x):
        return super().forward(x)


class Net(nn.Module):
    def __init__(self, block=Block, call=lambda block, x: block(x)):  # @call
        super().__init__()
        self.blocks = nn.ModuleList(block() for _ in range(3))
        self.call = call

    def forward(self, x):
        for block in self.blocks[:3]:
            x = self.call(block, x)
        return x


def batch(rows=4):
    return torch.randn(rows, 8, requires_grad=True)


def training(model, rows=(4,)):
    def step():
        for count in rows:
            model(batch(count)).backward(torch.ones(count, 8))

    return step


@scenario
def whole():
    return training(torch.compile(Net()))


@scenario
def whole_without_autograd_cache():
    model = torch.compile(Net())
    return torch._functorch.config.patch(enable_autograd_cache=False)(training(model))


@scenario
def whole_without_caches():
    model = torch.compile(Net())
    return torch._inductor.config.patch(fx_graph_cache=False)(training(model))


@scenario
def block_method():
    net = Net()
    for block in net.blocks:
        block.compile()
    return training(net)


@scenario
def block_wrapper():
    net = Net()
    net.blocks = nn.ModuleList(map(torch.compile, net.blocks))
    return training(net)


@scenario
def block_without_parent_call():
    """The model is a copy, and its forward() is never on the stack."""
    net = copy.deepcopy(Net())
    for block in net.blocks:
        block.compile()
    return training(lambda x: net.blocks[2](net.blocks[1](net.blocks[0](x))))


@scenario
def break_in_block():
    return training(torch.compile(Net(BrokenBlock)))


@scenario
def blocks_as_arguments():
    @torch.compile
    def apply(blocks, x):
        for block in blocks:
            x = block(x)
        return x

    net = Net()
    return training(lambda x: apply(list(net.blocks), x))


@scenario
def region():
    return training(torch.compile(Net(RegionBlock)))


@scenario
def recompiles():
    return training(torch.compile(Net()), rows=(4, 6, 7))


@scenario
def checkpointed():
    def call(block, x):
        return checkpoint(block, x, use_reentrant=False)

    return training(torch.compile(Net(call=call)))


@scenario
def checkpointed_blocks():
    net = Net(call=lambda block, x: checkpoint(block, x, use_reentrant=False))
    for block in net.blocks:
        block.compile()
    return training(net)


@scenario
def several_models():
    first = nn.ModuleDict({"encoder": Block()})
    second = nn.ModuleDict({"text-decoder": nn.ModuleDict({"last 100%": Block()})})
    both = torch.compile(lambda x: second["text-decoder"]["last 100%"](first["encoder"](x)))
    alone = torch.compile(second["text-decoder"]["last 100%"])
    return torch.no_grad()(lambda: alone(both(batch())))


@scenario
def borrowed_modules():
    """One module is shared by two layers, and one belongs to no model."""

    class Layer(nn.Module):
        def __init__(self, shared):
            super().__init__()
            self.shared = shared

        def forward(self, x):
            return helper(self.shared(x))  # @borrowed

    helper, shared = nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False)
    model = torch.compile(nn.Sequential(Layer(shared), Layer(shared)))
    return torch.no_grad()(lambda: model(batch()))


@scenario
def threads():
    """The profiler sees one thread. Others compile the graph, and run it meanwhile."""
    net = Net()
    for block in net.blocks:
        block.compile()

    def work(block):
        for _ in range(50):
            block(batch()).backward(torch.ones(4, 8))

    def step():
        others = [threading.Thread(target=work, args=[block]) for block in net.blocks[1:]]
        for thread in others:
            thread.start()
        if torch.autograd._profiler_enabled():
            training(net)()
        for thread in others:
            thread.join()

    return step


@scenario
def sequential():
    model = torch.compile(nn.Sequential(nn.Linear(8, 16, bias=False), nn.Linear(16, 8, bias=False)))
    return torch.no_grad()(lambda: model(batch()))  # @sequential


@scenario
def twins():
    @torch.compile
    def first(x):
        return x @ x  # @first-twin

    @torch.compile
    def second(x):
        return x @ x  # @second-twin

    x = torch.randn(8, 8)
    return lambda: (first(x), second(x), first(x))


@scenario
def optimizer():
    weight = nn.Parameter(torch.randn(8))
    weight.grad = torch.randn(8)
    sgd = torch.optim.SGD([weight], lr=0.1, foreach=True)

    @torch.compile
    def step():
        sgd.step()  # @optimizer

    return lambda: step()  # @optimizer-call


def choosing(**options):
    def left(x):
        return x @ x  # @left

    def right(x):
        return torch.mm(x, x)  # @right

    @torch.compile(options=options)
    def choose(flag, x):
        y = x @ x  # @before-branch
        y = torch.cond(flag, left, right, (y,))
        return y @ x  # @after-branch

    x = torch.randn(8, 8)
    return lambda: [choose(torch.tensor(flag), x) for flag in (True, False)]


@scenario
def branches():
    return choosing()


@scenario
def branches_in_cpp_wrapper():
    return choosing(cpp_wrapper=True)


@scenario
def loop():
    def body(i, x):
        return i + 1, x @ x  # @body

    @torch.compile
    def repeat(i, x):
        _, y = torch.while_loop(lambda i, x: i < 3, body, (i, x))
        return y @ x  # @after-loop

    return lambda: repeat(torch.tensor(0), torch.eye(8))


@torch.library.custom_op("kblame_test::square", mutates_args=())
def square(x: torch.Tensor) -> torch.Tensor:
    return x @ x


square.register_fake(torch.empty_like)


@scenario
def operators():
    @torch.compile
    def compute(x):
        y = square(x)  # @custom
        y = y @ x  # @product
        y = torch.cumsum(y, 0)  # @fallback
        return square(y)  # @custom-again

    return lambda: compute(torch.eye(8))


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(weight)
        return x @ weight  # @function-forward

    @staticmethod
    def backward(ctx, gradient):
        return gradient @ ctx.saved_tensors[0].T, None  # @function-backward


@scenario
def autograd_function():
    weight = torch.eye(8)
    return training(torch.compile(lambda x: Product.apply(x, weight)))  # @function-call


class Attention(nn.Module):
    def forward(self, q, k, v):
        return torch.matmul(q, k.transpose(-2, -1)).div(4.0).softmax(dim=-1).matmul(v)  # @attention


@scenario
def patterns():
    """Inductor replaces these nodes with an attention operator."""
    model = nn.ModuleDict({"first": Attention(), "second": Attention()})
    attend = torch.compile(lambda q, k, v: model["second"](model["first"](q, k, v), k, v))
    inputs = [torch.randn(2, 4, 8, 16) for _ in range(3)]
    return torch.no_grad()(lambda: attend(*inputs))


@scenario
def cpp_wrapper():
    return training(torch.compile(Net(), options={"cpp_wrapper": True}))


@scenario
def template():
    model = torch.compile(Net().eval())
    x = torch.randn(4, 8)

    @torch._inductor.config.patch(
        freezing=True, max_autotune=True, max_autotune_gemm_backends="CPP"
    )
    @torch.no_grad()
    def step():
        model(x)

    return step


@scenario
def eager():
    return training(Net())


@scenario
def lifetimes():
    """Neither compiling nor profiling may keep a tensor alive that the program has dropped."""
    block = Block()
    block.compile()

    class Outer(nn.Module):
        def forward(self):
            x = torch.randn(4, 8)
            reference = weakref.ref(x)
            block(x)
            del x
            if torch.autograd._profiler_enabled():
                assert reference() is None

    return torch.no_grad()(Outer())


@scenario
def compiled_in_profile():
    """Only the profiled step compiles, and it must get the graphs that it would without kblame."""
    net = Net()
    compiled = torch.compile(net, fullgraph=True)
    return lambda: training(compiled if torch.autograd._profiler_enabled() else net)()


if __name__ == "__main__":
    main()
