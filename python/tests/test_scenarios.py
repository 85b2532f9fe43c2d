"""The ways in which graphs have failed for users of cuda-python, CuPy and PyTorch."""

import ctypes
import weakref

import holdfast as hf
import numpy as np
import pytest
from support import goes, script

pytestmark = pytest.mark.gpu

PRODUCT = """extern "C" __global__ void product(const float* a, float* c, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * a[k * n + column];
  c[row * n + column] = sum;
}"""


def test_a_raw_graph_keeps_its_host_memory():
    pytest.importorskip("cuda.bindings")
    ran = script("""
        import gc
        from cuda.bindings import driver

        def ok(result):
            assert result[0] == 0, result
            return result[-1]

        def make():
            ok(driver.cuInit(0))
            device = ok(driver.cuDeviceGet(0))
            is_13 = driver.CUDA_VERSION >= 13000
            ok(driver.cuCtxCreate(*[None] * is_13, 0, device))
            code = 'extern "C" __global__ void show(const char* text) { printf("%s\\\\n", text); }'
            g = hf.GraphBuilder()
            g.kernel(hf.compile(code).kernel("show"), hf.Shape(), g.upload("hello from host"))
            g.instantiate().run()
            return g.build().to_native().release()

        graph = driver.CUgraph(make())
        gc.collect()
        litter = [bytearray(b"x" * 16) for _ in range(100_000)], hf.host_memory(b"x" * 4096)
        stream = ok(driver.cuStreamCreate(0))
        ok(driver.cuGraphLaunch(ok(driver.cuGraphInstantiate(graph, 0)), stream))
        ok(driver.cuStreamSynchronize(stream))
    """)
    assert (ran.stdout, ran.stderr) == ("hello from host\n" * 2, "")


def test_a_callback_under_cupys_capture(capsys):
    cupy, cupyx = pytest.importorskip("cupy"), pytest.importorskip("cupyx")
    n, runtime = 4096, cupy.cuda.runtime
    product = cupy.RawKernel(PRODUCT, "product")  # CuPy refuses cuBLAS during a capture
    product.compile()
    corner = cupyx.zeros_pinned(1, np.float32)

    def greet(corner):
        print("Hello Host Node", corner[0])
        corner[0] = 0

    alive = weakref.ref(greet)
    raw = runtime.streamCreateWithFlags(runtime.streamNonBlocking)
    with cupy.cuda.ExternalStream(raw) as stream:
        a, c = cupy.ones((n, n), "f4"), cupy.zeros((n, n), "f4")
        stream.begin_capture()
        c.fill(0)
        product((n // 256, n), (256,), (a, c, cupy.int32(n)))
        runtime.memcpyAsync(corner.ctypes.data, c[-1, -1:].data.ptr, 4, runtime.memcpyDefault, raw)
        hf.launch_host_func(stream, greet, corner)
        graph = stream.end_capture()
        del greet
        assert capsys.readouterr().out == ""
        for _ in range(5):
            graph.launch(stream)
        stream.synchronize()
    assert capsys.readouterr().out == "Hello Host Node 4096.0\n" * 5
    del graph
    assert goes(alive)


def test_a_callback_outside_a_capture_runs_once():
    stream, calls = pytest.importorskip("cupy").cuda.Stream(), []

    def note():
        calls.append(None)

    alive = weakref.ref(note)
    hf.launch_host_func(stream, note)
    del note
    stream.synchronize()
    assert goes(alive)
    assert len(calls) == 1


def test_a_callback_with_a_struct_under_pytorchs_capture():
    torch = pytest.importorskip("torch")

    class Data(ctypes.Structure):
        _fields_ = [("a", ctypes.c_int)]

    data, seen = Data(a=1), []
    alive = weakref.ref(data)
    counter, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counter += 1
        hf.launch_host_func(torch.cuda.current_stream(), lambda data: seen.append(data.a), data)
    del data
    assert seen == []
    for _ in range(10):
        graph.replay()
    torch.cuda.synchronize()
    assert (seen, counter.item()) == ([1] * 10, 10)
    del graph
    assert goes(alive)


def test_callbacks_run_in_order_and_not_after_a_fault():
    pytest.importorskip("cupy")
    ran = script("""
        import time, weakref, cupy
        Stream = cupy.cuda.Stream
        foreign = cupy.cuda.ExternalStream(cupy.cuda.runtime.streamCreate())
        for stream in (Stream.null, Stream.ptds, Stream(), foreign):
            order = []
            for i in range(5):
                hf.launch_host_func(stream, order.append, i)
            stream.synchronize()
            print(order)

        code = "for (auto end = clock64() + 500000000; clock64() < end;) {} __trap();"
        with foreign:
            cupy.RawKernel('extern "C" __global__ void k() {' + code + "}", "k")((1,), (1,), ())
        late = lambda: print("ran")
        alive = weakref.ref(late)
        hf.launch_host_func(foreign, late)
        del late
        try:
            foreign.synchronize()
        except cupy.cuda.runtime.CUDARuntimeError:
            for _ in range(1000):
                time.sleep(0.01 * (alive() is not None))
            print(alive())
    """)
    assert ran.stdout == "[0, 1, 2, 3, 4]\n" * 4 + "None\n", ran.stderr
