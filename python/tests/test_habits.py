"""What users of NumPy, CuPy and Numba take for granted."""

import ctypes
import signal
import subprocess
import time

import holdfast as hf
import numpy as np
import pytest
from support import Described, refused, slowly

C_SOURCE = """
void affine(float* x, long n, float a, double b, signed char c) {
  while (n--) x[n] = a * x[n] + b + c;
}
"""


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("c") / "affine.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=C_SOURCE, text=True, check=True
    )
    return str(path)


def with_ctypes(library):
    function = ctypes.CDLL(library).affine
    function.argtypes = [
        ctypes.POINTER(ctypes.c_float),
        ctypes.c_long,
        ctypes.c_float,
        ctypes.c_double,
        ctypes.c_byte,
    ]
    return function


def with_cffi(library):
    ffi = pytest.importorskip("cffi").FFI()
    ffi.cdef("void affine(float*, long, float, double, signed char);")
    with_cffi.loaded = ffi.dlopen(library)
    return with_cffi.loaded.affine


def with_numba(_):
    numba = pytest.importorskip("numba", exc_type=ImportError)

    @numba.cfunc("void(CPointer(float32), int64, float32, float64, int8)")
    def affine(x, n, a, b, c):
        for i in range(n):
            x[i] = a * x[i] + b + c

    return affine


def test_buffers_have_shapes():
    g = hf.GraphBuilder()
    x = g.device_buffer((2, 3, 4), np.float32).named("x")
    assert (x.shape, x.ndim, x.size) == ((2, 3, 4), 3, 24)
    like = np.empty(x.shape, np.float32)
    for key in (1, -1, np.s_[1:, :], np.s_[1, :2], np.s_[0, 2, 1:3], np.int64(0)):
        assert x[key].shape == like[key].shape
    assert x.reshape(-1, 6).shape == x.reshape((4, 6)).shape == (4, 6)
    assert x.view(np.float64).shape == (2, 3, 2) and x.readonly().shape == x.shape
    assert x.slice(1, 5).shape == x[1:6].shape == (5,) and x[g.param(1)].size == 12
    for made in (
        g.download(x),
        g.upload(like),
        g.scratch(x.shape, int),
        g.port("p", x.shape, int),
        g.build().find(hf.Buffer, "x"),
        hf.adopt(Described(x.shape)),
    ):
        assert made.shape == x.shape
    assert np.asarray(hf.adopt(like)).shape == np.from_dlpack(hf.adopt(like)).shape == x.shape
    with refused("not; copy it with copy_2d"):
        x[:, 1]
    with refused("out of range for axis 0"):
        x[2]
    with refused("24 elements cannot have the shape (5, 4)"):
        x.reshape(5, -1)
    with refused("give contents as a list", TypeError):
        g.device_buffer((1.5, 2.5), np.float32)


@pytest.mark.gpu
def test_read_and_host_nodes_give_the_shape_back():
    values, seen = np.arange(6, dtype=np.int32).reshape(2, 3), []
    g = hf.GraphBuilder()
    x, row = g.device_buffer(values), g.param(1)
    g.fill(x[row], 7)
    g.host(lambda array: seen.append(array.tolist()), g.download(x))
    with g.instantiate() as run:
        run.run()
        assert run.read(x).tolist() == seen[0] == [[0, 1, 2], [7, 7, 7]]
        assert run.memory(x).shape == (2, 3) and run.read(x[0, 1:]).tolist() == [1, 2]


def test_a_launch_is_a_pair_and_options_are_strings(module):
    g = hf.GraphBuilder(order="manual")
    x = g.device_buffer(np.int64(64), np.float32)
    g.kernel(module.kernel("scale"), ((2, np.int32(3)), np.int64(64)), x, 2).priority(np.int64(1))
    g.repeat(np.int64(2), lambda body: None)
    g.copy_2d(
        g.scratch(np.uint8(4), np.float32),
        g.port("p", 4, np.float32),
        width=np.int64(2),
        height=np.int64(2),
    )
    assert "grid (2, 3), block 64" in g.build().explain()
    assert hf.compile("__global__ void k() {}", compiler="nvrtc").kernel("k").name == "k"
    with refused("expected one of ['nvrtc', 'nvcc'], got 'gcc'", KeyError):
        hf.compile("", compiler="gcc")
    with refused("(grid, block), got (1, 2, 3)", TypeError):
        g.kernel(module.kernel("scale"), (1, 2, 3), x, 2)


def test_arithmetic_on_params_has_the_types_of_numpy():
    g = hf.GraphBuilder()
    rate, n = g.param(0.1, np.float32), g.param(1000, np.int32)
    for derived in (rate * 0.5, 1 - rate, -rate, np.float32(2) / rate, rate * 2 + rate):
        assert derived.dtype == np.float32
    for derived in (rate * np.float64(2), n / 2, n * 0.5, rate * n):
        assert derived.dtype == np.float64
    assert ((n + 255) // 256).dtype == (np.int64(2) * n).dtype == np.int64
    with refused("expected an integer", TypeError):
        rate // 2


@pytest.mark.gpu
def test_arithmetic_on_params_has_the_bits_of_numpy():
    def formulas(rate, n):
        return [rate * 0.3 + 1 / rate, -rate, n / 7 - rate, (n + 255) // 256]

    g = hf.GraphBuilder()
    rate, n = g.param(1, np.float32), g.param(1, np.int32)
    outputs = [g.device_buffer(1, x.dtype) for x in formulas(rate, n)]
    for out, value in zip(outputs, formulas(rate, n), strict=True):
        g.fill(out, value)
    with g.instantiate() as run:
        run.set(rate, 0.1), run.set(n, np.int64(1000)), run.run()
        assert [run.read(x)[0] for x in outputs] == formulas(np.float32(0.1), np.int32(1000))


@pytest.mark.parametrize("kind", [hf.GraphError, TypeError])
def test_a_wrong_type_is_both_kinds_of_error(module, kind):
    g = hf.GraphBuilder()
    x = g.device_buffer(4, np.int32)
    for mistake in (
        lambda: g.kernel(module.kernel("scale"), (1, 4), x, 2),
        lambda: g.kernel(module.kernel("scale"), (1, 4)),
        lambda: g.copy(x, g.device_buffer(4, np.float32)),
        lambda: g.fill(x, "a"),
        lambda: g.fill("x", 1),
        lambda: g.host(3),
        lambda: g.device_buffer(4, "no such dtype"),
    ):
        pytest.raises(kind, mistake)


@pytest.mark.parametrize("kind", [hf.GraphError, KeyError])
def test_an_unknown_name_is_both_kinds_of_error(module, kind):
    graph = hf.GraphBuilder().build()
    with refused('no buffer is called "x"', kind):
        graph.find(hf.Buffer, "x")
    with refused("absent", kind):
        module.kernel("absent")


def test_objects_say_what_they_are(module):
    g = hf.GraphBuilder()
    x, n = g.host_buffer((2, 3), np.int8), g.param(3).named("n")
    node = g.fill(x, n).named("start")
    graph = g.build()
    for one, part in (
        (g, "1 node, 1 buffer and 1 param"),
        (graph, "Graph of 1 node"),
        (x, "2 x 3 of int8 on the host"),
        (n, '"n" of int64'),
        (n / 2, "Derived of float64"),
        (node, 'fill ("start", test_habits.py'),
        (graph.nodes[0].handle, "start"),
        (module, "source.cu"),
        (hf.mapped(x), "6 of int8"),
        (hf.element_index, "holdfast.element_index"),
        (hf.Event(), "done"),
    ):
        assert part in repr(one)
    classes = [getattr(hf, name) for name in hf.__all__]
    assert not [x for x in classes if isinstance(x, type) and x.__repr__ is object.__repr__]


@pytest.mark.parametrize("make", [with_ctypes, with_cffi, with_numba])
def test_a_c_function_is_given_what_it_takes(library, make):
    g, function = hf.GraphBuilder(), make(library)
    x = g.host_buffer(4, np.float32)
    with refused("takes 5 arguments, got 1", TypeError):
        g.host(function, x)
    with refused("argument 1:\n  expected float*, got a buffer of int", TypeError):
        g.host(function, x.view(np.int32), 4, 1, 1, 1)
    with refused("argument 5:\n  200 does not fit"):
        g.host(function, x, 4, 1, 1, 200)


@pytest.mark.gpu
@pytest.mark.parametrize("make", [with_ctypes, with_cffi, with_numba])
def test_a_c_function_runs_while_python_holds_the_gil(library, make):
    g = hf.GraphBuilder()
    x, a = g.host_buffer([1, 2], np.float32), g.param(1.0)
    g.host(make(library), x, x.count(), a * 2, 0.5, -3)
    with g.instantiate() as run:
        run.set(a, 5)
        values = np.asarray(run.memory(x))
        run.launch()
        ctypes.PyDLL(None).usleep(300_000)
        assert values.tolist() == [7.5, 17.5]


@pytest.mark.gpu
def test_a_callback_into_python_runs_as_a_python_function():
    seen, g = [], hf.GraphBuilder()
    callback = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int))(lambda x: seen.append(x[1]))
    g.host(callback, g.host_buffer([3, 4], np.int32))
    g.instantiate().run()
    assert seen == [4]


@pytest.mark.gpu
@pytest.mark.parametrize("wait", ["stream", "event", "launch", "profile", "check", "drain"])
def test_ctrl_c_ends_each_wait(module, wait):
    g, stream, event = hf.GraphBuilder(), hf.Stream(), hf.Event()
    g.kernel(module.kernel("spin"), (1, 1), int(3e9))
    g.record(event)
    run, dropped = g.instantiate(), slowly(module, 1.5)
    launch = run.launch(stream)
    assert "pending" in repr(launch) and "GraphExec of 2 nodes" in repr(run)
    dropped.launch(stream)
    del dropped
    waits = dict(stream=stream.synchronize, event=event.synchronize, launch=launch.wait)
    waits |= dict(profile=run.profile, check=run.check, drain=hf.drain)
    before, start = signal.signal(signal.SIGALRM, signal.default_int_handler), time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        pytest.raises(KeyboardInterrupt, waits[wait])
        assert not launch.done(), time.monotonic() - start
    finally:
        signal.signal(signal.SIGALRM, before)
        stream.synchronize()
