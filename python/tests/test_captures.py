"""PyTorch's and CuPy's operators inside `g.capture`."""

import gc

import holdfast as hf
import pytest
from support import script

pytestmark = pytest.mark.gpu
N = 1 << 20


def test_plain_calls_are_recorded_on_buffers_too():
    pytest.importorskip("torch")
    ran = script("""
        import sys, torch
        g = hf.GraphBuilder()
        x = g.device_buffer([1, 2], "f4")
        g.capture(lambda _, memory: torch.from_dlpack(memory).mul_(2), x)
        with g.instantiate() as run:
            run.run(), run.run()
            print(run.read(x), {"cupy", "triton"} & set(sys.modules))
    """)
    assert (ran.stdout, ran.stderr) == ("[4. 8.] set()\n", "")


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_temporaries_belong_to_the_graph_and_go_with_it(torch, cupy, name):
    def full(value):
        return torch.full((N,), value, device="cuda") if name == "torch" else cupy.full(N, value)

    def empty_caches():
        gc.collect(), hf.drain(), torch.cuda.empty_cache()
        cupy.get_default_memory_pool().free_all_blocks()

    def is_allocated(address):
        return cupy.cuda.runtime.pointerGetAttributes(address).type != 0

    def work(_, x, y, step):
        terms = [x + step for _ in range(32)]
        addresses.append(hf.adopt(terms[-1]).ptr)
        y[...] = sum(terms)

    x, y, addresses = full(1.0), full(0.0), []
    work(0, x, y, 1)
    g = hf.GraphBuilder()
    g.capture(work, x, y, step := g.param(1))
    run = g.instantiate()
    for value in (1, 2, 3):
        run.set(step, value)
        run.launch()
        empty_caches()
        others = [full(7.0) for _ in range(8)]
        run.run()
        assert float(y[-1]) == 32 * (1 + value)
        assert all(float(other.min()) == float(other.max()) == 7 for other in others)
    assert is_allocated(addresses[-1])
    run.close()
    empty_caches()
    assert not is_allocated(addresses[-1])


def test_recording_again_and_again_takes_no_more_memory(torch):
    x, g = torch.ones(16 * N, device="cuda"), hf.GraphBuilder()
    g.capture(lambda _, x, n: x.copy_(x * 0 + n), x, step := g.param(0))
    run, before = g.instantiate(), torch.cuda.memory_reserved()
    for value in range(1, 30):
        run.set(step, value)
        run.run()
        g.instantiate().close()
    assert x[0].item() == 29
    assert torch.cuda.memory_reserved() - before <= 12 * x.nbytes


def test_a_module_is_watched_even_if_no_operator_is_seen_to_use_it(torch):
    layer, x = torch.nn.Linear(2, 2).cuda(), torch.zeros(1, device="cuda")
    g = hf.GraphBuilder()
    g.capture(lambda _: x.fill_(layer.weight.data_ptr() != 0))
    run = g.instantiate()
    layer.half()
    with pytest.raises(hf.GraphError, match="has moved"):
        run.run()


def test_a_training_step_gives_pytorchs_own_bits(torch):
    def make():
        torch.manual_seed(1)
        layers = torch.nn.Linear(64, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1)
        model = torch.nn.Sequential(*layers).cuda()
        return model, torch.optim.SGD(model.parameters(), 0.01)

    def step(_, model, optimizer, batch):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    batch, eager = torch.randn(32, 64, device="cuda"), make()
    for _ in range(3):
        step(0, *eager, batch)
    ours, g = make(), hf.GraphBuilder()
    g.capture(step, *ours, batch)
    with g.instantiate() as run:
        torch.cuda.empty_cache()
        for _ in range(3):
            run.launch()
    assert all(map(torch.equal, eager[0].parameters(), ours[0].parameters()))


def test_the_generator_gives_what_it_would_without_a_graph(torch):
    x, y, g = torch.empty(100, device="cuda"), torch.empty(100, device="cuda"), hf.GraphBuilder()
    for out in (x, y):
        g.capture(lambda _, out: out.normal_(), out)
    run = g.instantiate()

    def draws(both):
        torch.manual_seed(7)
        return [(both(), torch.cat([x, y, torch.rand(4, device="cuda")]))[1] for _ in range(3)]

    assert all(map(torch.equal, draws(run.launch), draws(lambda: (x.normal_(), y.normal_()))))
    with pytest.raises(hf.GraphError, match="random generator.*outside any capture"):
        g.build().to_native()
    g.repeat(2, lambda body: body.capture(lambda _: x.normal_()))
    with pytest.raises(hf.GraphError, match="random generator.*out of the body"):
        g.instantiate()


def test_an_array_that_is_no_argument_is_ordered(module, torch):
    x, y, g = torch.zeros(4, device="cuda"), torch.zeros(4, device="cuda"), hf.GraphBuilder()
    g.kernel(module.kernel("spin"), hf.Shape(), 100_000_000).writes(x)
    g.fill(x, 5)
    g.capture(lambda _, out: out.copy_(x), y)
    g.instantiate().run()
    assert y.tolist() == [5] * 4


def test_a_function_that_breaks_its_capture_leaves_pytorch_usable(torch):
    x, g = torch.ones(4, device="cuda"), hf.GraphBuilder()
    g.capture(lambda _, x: (x + 1).sum().item(), x)
    with pytest.raises(RuntimeError, match="captur"):
        g.instantiate()
    torch.cuda.empty_cache()
    g = hf.GraphBuilder()
    g.capture(lambda _, x: x.add_(torch.rand(4, device="cuda") < 2), x)
    g.instantiate().run()
    assert (x + torch.rand(4, device="cuda").floor()).tolist() == [2] * 4


def test_a_function_that_records_nothing_is_refused(torch):
    g = hf.GraphBuilder()
    g.capture(lambda _: torch.ones(4))
    with pytest.raises(hf.GraphError, match="recorded nothing"):
        g.instantiate()


def test_a_function_that_allocates_with_cuda_is_recorded_too(torch, cupy):
    def work(stream, x):
        cupy.cuda.runtime.freeAsync(cupy.cuda.runtime.mallocAsync(64, stream), stream)
        x.copy_(x * 2)

    x, g = torch.ones(N, device="cuda"), hf.GraphBuilder()
    g.capture(work, x)
    run = g.instantiate()
    torch.cuda.empty_cache()
    other = torch.zeros(N, device="cuda")
    run.run(), run.run()
    assert (x[0].item(), other.sum().item()) == (4, 0)
