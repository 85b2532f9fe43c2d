"""Frameworks' code as it is, through `from_capture` and `from_native`."""

import gc
import weakref

import holdfast as hf
import numpy as np
import pytest
from holdfast._importing import Extent, filled, joined
from support import goes, refused

gpu = pytest.mark.gpu
N = 4096


def steps_of(graph):
    return int(graph.explain().split("result: ")[1].split()[0])


@pytest.fixture
def cuda():
    try:
        return pytest.importorskip("numba.cuda")
    except AttributeError as error:
        pytest.skip(f"this Numba does not work with this NumPy: {error}")


def test_a_temporary_that_shares_bytes_with_a_live_array_is_none():
    found = joined(
        [Extent(0, 8, "temporary"), Extent(4, 12, "owned", (1,)), Extent(16, 24, "temporary")]
    )
    assert found == [Extent(0, 12, "owned", (1,)), Extent(16, 24, "temporary")]
    assert [x[:3] for x in filled(found, [Extent(0, 32, "pool")])][1::2] == [
        (12, 16, "pool"),
        (24, 32, "pool"),
    ]


def test_nodes_have_names_kinds_and_predecessors(module):
    g = hf.GraphBuilder()
    x = g.device_buffer(4, "f4")
    fill = g.fill(x, 1)
    g.kernel(module.kernel("scale"), hf.Shape(block=4), x, 2)
    nodes = g.build().nodes
    assert [(x.kind, x.name) for x in nodes] == [("fill", ""), ("kernel", "scale")]
    assert nodes[1].predecessors == [nodes[0].handle] == [fill]


def test_what_is_not_a_graph_or_a_kernel_is_refused():
    with refused("expected a cudaGraph_t"):
        hf.from_native("graph")
    with refused("expected a cupy.RawKernel"):
        hf.from_cupy(print)
    with refused("numba.cuda.jit"):
        hf.from_numba(print)


@gpu
def test_cupy_expressions_become_one_kernel_and_a_template(cupy):
    def work(x, y):
        for _ in range(5):
            y[...] = cupy.tanh(x * y + 0.5) - y / 3

    def expected(x):
        y = cupy.ones(N, "f4")
        work(x, y)
        return y

    x, other = cupy.random.rand(2, N, dtype="f4").copy()
    y, wanted = cupy.ones(N, "f4"), expected(x)
    graph = hf.from_capture(work, x=x, y=y)
    assert (y == 1).all()
    assert steps_of(graph) == 1, graph.explain()
    run = graph.instantiate()
    run.run()
    assert (y == wanted).all()
    y = cupy.ones(N, "f4")
    run.bind(graph.find(hf.Buffer, "x"), other)
    run.bind(graph.find(hf.Buffer, "y"), y)
    run.run()
    assert (y == expected(other)).all()


@gpu
def test_cupy_arrays_that_are_closed_over_or_made_inside_are_owned(cupy):
    arrays = {"x": cupy.arange(N, dtype="f4")}
    square = cupy.ElementwiseKernel("T x", "T y", "y = x * x", "square")
    square(arrays["x"]).sum()
    graph = hf.from_capture(lambda: arrays.update(y=square(arrays.pop("x") + 1)[:4].sum()))
    run = graph.instantiate()
    del graph
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()
    junk = [cupy.full(N, -1, "f4") for _ in range(20)]
    run.run()
    assert arrays["y"] == 30
    assert all((x == -1).all() for x in junk)


@gpu
def test_triton_kernels_are_fused_between_pytorch_operators(torch):
    from test_triton import axpy

    def work(x, y, weight):
        made = x @ weight
        for i in range(6):
            axpy[(N // 512,)](0.5 + i, made, y, N, 1, 512)
        y.mul_(torch.sigmoid(made))

    x, y, weight = torch.rand(3, 64, 64, device="cuda").unbind()
    wanted = y.clone()
    for _ in range(2):
        work(x, wanted, weight)
    graph = hf.from_capture(work, x, y, weight)
    assert [x.name for x in graph.nodes].count("axpy") == 6
    assert steps_of(graph) == len(graph.nodes) - 5, graph.explain()
    run = graph.instantiate()
    run.run()
    run.run()
    assert y.equal(wanted)


@gpu
def test_a_model_is_kept_until_its_graph_goes(torch):
    model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.GELU()).cuda()
    x, out = torch.rand(8, 32, device="cuda"), []
    with torch.no_grad():
        wanted, weight, models = model(x), weakref.ref(model[0].weight), [model]
        run = hf.from_capture(lambda x: out.append(models[0](x)), x).instantiate()
    del model, models[0]
    gc.collect()
    torch.cuda.empty_cache()
    junk = [torch.full((32, 32), -1.0, device="cuda") for _ in range(20)]
    run.run()
    assert out[-1].equal(wanted)
    assert all((x == -1).all() for x in junk)
    del run
    assert goes(weight)


@gpu
def test_each_replay_draws_new_random_numbers(torch):
    x = torch.zeros(N, device="cuda")
    run = hf.from_capture(lambda x: x.copy_(torch.rand_like(x)), x).instantiate()
    run.run()
    first = x.clone()
    run.run()
    assert 0.4 < first.mean() < 0.6
    assert not first.equal(x)


@gpu
def test_a_graph_of_pytorch_shows_its_nodes_and_may_go(torch):
    x, theirs = torch.ones(N, device="cuda"), torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(theirs):
        y = (x + 1) * 3
    graph = hf.from_native(theirs, x=x)
    del theirs
    gc.collect()
    torch.cuda.empty_cache()
    assert [x.kind for x in graph.nodes] == ["kernel", "kernel"]
    run = graph.instantiate()
    run.bind(graph.find(hf.Buffer, "x"), torch.full((N,), 2.0, device="cuda"))
    run.run()
    assert (y == 9).all()


@gpu
def test_a_bare_pointer_into_a_pool_is_refused(torch, cupy):
    kernel = cupy.RawKernel('extern "C" __global__ void k(float* p) { *p = 1; }', "k")
    kernel.compile()
    address = torch.cuda.caching_allocator_alloc(64)
    with refused("Pass the array"):
        hf.from_capture(lambda: kernel((1,), (1,), (np.uint64(address),)))
    torch.cuda.caching_allocator_delete(address)


@gpu
def test_a_function_that_raises_leaves_all_usable(cupy):
    x = cupy.zeros(N, "f4")

    def work(x, fails):
        x += 1
        if fails:
            raise KeyError("mine")

    with pytest.raises(KeyError):
        hf.from_capture(work, x, True)
    hf.from_capture(work, x, False).instantiate().run()
    assert (x == 1).all()


@gpu
def test_the_stream_that_cupy_uses_stays_current(cupy):
    x, own = cupy.zeros(N, "f4"), cupy.cuda.Stream()
    own.use()
    try:
        hf.from_capture(x.fill, 1)
        assert cupy.cuda.get_current_stream().ptr == own.ptr
    finally:
        cupy.cuda.Stream.null.use()


@gpu
def test_numba_launches_are_tiled(cuda):
    @cuda.jit
    def smooth(out, source):
        x, y = cuda.grid(2)
        if 0 < y < out.shape[0] - 1 and 0 < x < out.shape[1] - 1:
            out[y, x] = (source[y - 1, x] + source[y + 1, x] + source[y, x - 1]) * np.float32(0.3)

    def work(a, b):
        for _ in range(20):
            smooth[(4, 16), (32, 8)](b, a)
            smooth[(4, 16), (32, 8)](a, b)

    start = np.random.default_rng(0).random((128, 128), "f4")
    a, b, c, d = (cuda.to_device(start) for _ in range(4))
    work(c, d)
    graph = hf.from_capture(work, a, b)
    graph.instantiate().run()
    assert (a.copy_to_host() == c.copy_to_host()).all()
    assert steps_of(graph) < 20, graph.explain()


@gpu
def test_kernels_of_numba_and_cupy_are_nodes_that_fuse(cuda, cupy):
    @cuda.jit
    def scale(x, factor):
        i = cuda.grid(1)
        if i < x.size:
            x[i] *= factor

    shift = cupy.RawKernel(
        'extern "C" __global__ void shift(float* x, float by) { x[threadIdx.x] += by; }', "shift"
    )
    g = hf.GraphBuilder()
    x, factor = g.device_buffer([1, 2, 3], "f4"), g.param(2, np.float32)
    g.kernel(hf.from_numba(scale), hf.Shape(block=3), x, factor)
    g.kernel(hf.from_cupy(shift), hf.Shape(block=3), x, np.float32(1))
    assert steps_of(g.build()) == 1, g.build().explain()
    run = g.instantiate()
    run.set(factor, 10)
    run.run()
    assert run.read(x).tolist() == [11, 21, 31]
