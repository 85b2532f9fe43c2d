"""Arrays, streams and captures of the real frameworks."""

import gc
import os
import weakref

import holdfast as hf
import numpy as np
import pytest
from support import goes, refused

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


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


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
        run.launch(torch.cuda.current_stream())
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


def test_a_capture_node_records_a_frameworks_work(torch):
    def add(stream, to, what):
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            torch.from_dlpack(to).add_(what)

    g = hf.GraphBuilder()
    x = g.upload([1, 2], "f4")
    g.capture(add, x, torch.ones(2, device="cuda").add_(1))
    with g.instantiate() as run:
        run.run()
        assert run.read(x).tolist() == [3, 4]
