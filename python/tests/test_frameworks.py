"""Arrays, streams and captures of the real frameworks."""

import gc
import os
import weakref

import holdfast as hf
import numpy as np
import pytest
from support import goes, refused, script, slowly

pytestmark = pytest.mark.gpu
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(params=["torch", "cupy", "jax.numpy", "numba.cuda"])
def framework(request):
    """Its name, how an array gets to the device, how one comes back, and how it takes ours."""
    library = pytest.importorskip(request.param)
    return request.param, *{
        "torch": lambda: (
            lambda a: library.from_numpy(a).cuda(),
            lambda a: a.cpu().numpy(),
            library.from_dlpack,
        ),
        "cupy": lambda: (library.asarray, library.asnumpy, library.from_dlpack),
        "jax.numpy": lambda: (library.asarray, np.asarray, library.from_dlpack),
        "numba.cuda": lambda: (
            library.to_device,
            lambda a: a.copy_to_host(),
            library.as_cuda_array,
        ),
    }[request.param]()


def doubling(module, x):
    g = hf.GraphBuilder()
    g.kernel(module.kernel("scale"), hf.Shape(block=4), x, 2)
    return g.instantiate()


def test_arrays_go_in_and_memory_comes_out(module, framework):
    name, to_device, to_host, take = framework
    g = hf.GraphBuilder()
    port, y = g.port("x", 4, "f4"), g.device_buffer(4, "f4")
    g.kernel(module.kernel("spin"), hf.Shape(), 100_000_000).writes(y)
    for x in (port, to_device(np.full((2, 2), 10, "f4"))):
        g.kernel(module.kernel("saxpy"), hf.Shape(block=4), 1, x, y, 4)
    run = g.instantiate()
    run.bind(port, to_device(np.arange(4, dtype="f4")))
    del g, x
    gc.collect()
    others = [to_device(np.full(4, -1, "f4")) for _ in range(8)]
    assert to_host(others[-1])[0] == -1
    run.launch(hf.Stream())
    result = take(run.memory(y))
    with refused("the memory holds"):
        run.bind(port, to_device(np.zeros(4, "i4")))
    del run
    assert to_host(result).tolist() == [10, 11, 12, 13]

    x = to_device(np.ones(4, "f4"))
    if name == "jax.numpy":
        with pytest.raises(hf.GraphError, match="read-only"):
            doubling(module, x)
    else:
        doubling(module, x).run()
        assert to_host(x).tolist() == [2] * 4


def test_tensors_that_would_be_misread_are_refused(module, torch):
    g = hf.GraphBuilder()
    square, port = torch.ones(2, 2, device="cuda"), g.port("x", 4, torch.float32)
    with refused("not contiguous"):
        g.fill(square.T, 1)
    with refused("detach"):
        g.fill(square.clone().requires_grad_(), 1)
    with refused("is_conj"):
        g.fill(square.cfloat().conj(), 1)
    with refused("upload it first"):
        g.kernel(module.kernel("scale"), hf.Shape(block=4), square.cpu(), 2)
    with refused("other numbers"):
        g.kernel(module.kernel("halve"), hf.Shape(block=4), square.bfloat16(), 2)
    with refused("a device buffer takes"):
        g.instantiate().bind(port, square.cpu())
    with refused("expected a stream"):
        g.instantiate().launch(square)


def test_a_launch_joins_pytorchs_capture(module, torch):
    x, calls = torch.ones(4, device="cuda"), []

    def note():
        calls.append(None)

    g = hf.GraphBuilder()
    g.kernel(module.kernel("scale"), hf.Shape(block=4), x, 2)
    g.host(note)
    run, graph, alive = g.instantiate(), torch.cuda.CUDAGraph(), weakref.ref(note)
    note.cycle = run
    with torch.cuda.graph(graph):
        x += 1
        run.launch()
    del g, run, note
    gc.collect()
    for _ in range(2):
        graph.replay()
    torch.cuda.synchronize()
    assert (x.tolist(), len(calls)) == ([10] * 4, 2)
    del graph
    assert goes(alive)


def test_a_launch_joins_cupys_and_cuda_cores_captures(module):
    cupy, core = pytest.importorskip("cupy"), pytest.importorskip("cuda.core")
    x = cupy.ones(4, "f4")
    run = doubling(module, x)
    cupy.cuda.Device().synchronize()

    stream = cupy.cuda.Stream(non_blocking=True)
    stream.begin_capture()
    run.launch(stream)
    graph = stream.end_capture()
    graph.launch(stream)
    run.launch(stream.ptr).wait()
    assert x.tolist() == [4] * 4

    device = core.Device()
    device.set_current()
    stream, builder = device.create_stream(), device.create_graph_builder().begin_building()
    run.launch(builder.stream)
    graph = builder.end_building().complete()
    graph.launch(stream)
    run.launch(stream).wait()
    assert x.tolist() == [16] * 4


def test_parameters_and_cpu_tensors_are_taken(module, torch):
    weight, host = torch.nn.Parameter(torch.ones(4, device="cuda")), torch.zeros(4)
    g = hf.GraphBuilder()
    g.kernel(module.kernel("scale"), hf.Shape(block=4), weight, 3)
    g.copy(host, weight)
    g.instantiate().run()
    assert host.tolist() == weight.tolist() == [3] * 4


def test_no_framework_is_imported():
    ran = script("""
        import sys
        g = hf.GraphBuilder()
        g.host(print, [g.download(g.upload([1]))])
        g.capture(lambda stream, n: None, g.param(0))
        g.instantiate().run()
        print({"torch", "cupy", "triton"} & set(sys.modules))
    """)
    assert (ran.stdout, ran.stderr) == ("[array([1])]\nset()\n", "")


MOVES = {
    "resize_": lambda layer, x: x.resize_(1 << 20),
    "set_": lambda layer, x: x.set_(x.clone()),
    "data": lambda layer, x: setattr(x, "data", x.clone()),
    "further on": lambda layer, x: setattr(x, "data", x.view(-1)[1:]),
    "to": lambda layer, x: layer.half(),
    "a view's resize_": lambda layer, x: x.view(-1).resize_(1 << 20),
    "shrunk in place": lambda layer, x: [x.untyped_storage().resize_(n) for n in (0, 4)],
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("way", ["argument", "bound", "adopted", "closure"])
def test_a_tensor_that_has_moved_is_refused(module, torch, move, way):
    layer = torch.nn.Linear(2, 2, bias=False, device="cuda").requires_grad_(False)
    x, g = layer.weight.fill_(1), hf.GraphBuilder()
    port = g.port("x", 4, "f4")
    if way == "closure":
        g.capture(lambda _: x.mul_(2))
    else:
        given = {"argument": x, "bound": port, "adopted": hf.adopt(x)[:4]}[way]
        g.kernel(module.kernel("scale"), hf.Shape(block=4), given, 2)
    run = g.instantiate()
    if way == "bound":
        run.bind(port, x)
    run.run()
    assert x.sum().item() == 8
    MOVES[move](layer, x)
    with refused("has moved"):
        run.launch()
    if way == "bound":
        run.bind(port, other := torch.ones(4, device="cuda"))
        run.run()
        assert other.sum().item() == 8


def test_a_launch_keeps_the_storage_that_its_tensor_gives_up(module, torch):
    x, g = torch.ones(1 << 20, device="cuda"), hf.GraphBuilder()
    g.kernel(module.kernel("spin"), hf.Shape(), 200_000_000)
    g.fill(x, 5)
    launch = g.instantiate().launch(hf.Stream())
    x.data = torch.empty(0, device="cuda")
    del g
    others = [torch.zeros(1 << 20, device="cuda") for _ in range(8)]
    launch.wait()
    assert not any(other.any() for other in others)


def test_an_array_that_holds_its_exec_is_collected(module, torch, cupy):
    class Field(cupy.ndarray):
        pass

    for make in (lambda: torch.ones(4, device="cuda"), lambda: cupy.ones(4, "f4").view(Field)):
        x = make()
        x.run = doubling(module, x)
        x.run.launch()
        alive = weakref.ref(x)
        del x
        assert goes(alive)


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_run_read_and_write_follow_the_current_stream(module, torch, cupy, name):
    if name == "torch":
        x, stream = torch.zeros(4, device="cuda"), torch.cuda.Stream()
        current = torch.cuda.stream(stream)
    else:
        x, stream = cupy.zeros(4, "f4"), cupy.cuda.Stream(non_blocking=True)
        current = stream
    g = hf.GraphBuilder()
    port = g.port("x", 4, "f4")
    g.kernel(module.kernel("scale"), hf.Shape(block=4), port, 2)
    run, slow = g.instantiate(), slowly(module, 0.1)
    run.bind(port, x)

    def fill_late(value):
        slow.launch(stream)
        x[...] = value

    with current:
        fill_late(0), float((x + 0)[0])  # a kernel's first use waits for the GPU
        fill_late(1)
        run.run()
        assert float(x[0]) == 2
        fill_late(3)
        assert run.read(port)[0] == 3
        fill_late(4)
        run.write(port, [5] * 4)
        assert float((x + 0)[0]) == 5


def test_two_frameworks_must_agree_on_the_stream(module, torch, cupy):
    x, y, g = torch.ones(4, device="cuda"), cupy.zeros(4, "f4"), hf.GraphBuilder()
    g.copy(y, x)
    run, stream = g.instantiate(), torch.cuda.Stream()
    run.run()
    with torch.cuda.stream(stream):
        with refused("streams differ"):
            run.run()
        run.launch(stream).wait()
    assert y.tolist() == [1] * 4


def test_only_launch_joins_a_capture(module, torch):
    g = hf.GraphBuilder()
    x = g.device_buffer([1], "f4")
    g.kernel(module.kernel("scale"), hf.Shape(), x, 2)
    run, graph = g.instantiate(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run.launch()
        with refused("only launch"):
            run.run()
        with refused("only launch"):
            run.read(x)
    for _ in range(3):
        graph.replay()
    assert run.read(x)[0] == 8


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_exported_memory_outlasts_work_on_any_stream(module, torch, cupy, name):
    stream, slow = torch.cuda.Stream(), slowly(module, 0.3)
    take = torch.from_dlpack if name == "torch" else lambda m: torch.from_dlpack(cupy.asarray(m))
    taken, copy = take(hf.device_memory([1] * 1024, "i4")), torch.zeros(1024, device="cuda").int()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        slow.launch(stream)
        copy.copy_(taken)
    del taken
    others = [hf.device_memory([9] * 1024, "i4") for _ in range(16)]
    stream.synchronize()
    assert copy.tolist() == [1] * 1024 != torch.from_dlpack(others[0]).tolist()
