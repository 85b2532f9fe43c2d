"""What a host function gets, what it leaves alone, and the deadlocks that it must not cause."""

import asyncio
import collections
import ctypes
import functools
import gc
import os
import threading
import weakref

import holdfast as hf
import numpy as np
import pytest
from support import Described, goes, refused, script

Pair = collections.namedtuple("Pair", "first second")


def test_a_function_whose_call_would_not_run_it_is_refused():
    async def later(*_):
        pass

    def lazy(*_):
        yield

    g = hf.GraphBuilder()
    for add in (g.host, g.capture, functools.partial(g.repeat, 2)):
        with refused("nothing would await"):
            add(functools.partial(later, 1))
        with refused("generator"):
            add(lazy)


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: {"a": (1, [x])}, lambda x: Pair(0, x)])
def test_an_array_in_a_container_is_ordered_and_owned(wrap):
    g, x = hf.GraphBuilder(), Described()
    g.fill(x, 1)
    g.fill(g.device_buffer(1, "f4"), 1)
    g.capture(lambda *_: None, wrap(x)).reads(g.device_buffer(1, "f4"))
    assert "3 nodes and 1 edge" in g.build().explain()
    with refused("download"):
        g.host(print, wrap(x))


@pytest.mark.gpu
def test_buffers_and_params_in_containers_are_replaced_and_others_stay_themselves():
    def note(log, inputs):
        log.append((inputs["pair"].first.tolist(), inputs["pair"].second))

    log, g = [], hf.GraphBuilder()
    g.host(note, log, {"pair": Pair(g.download(g.upload([1, 2])), g.param(3))})
    g.instantiate().run()
    assert log == [([1, 2], 3)]


@pytest.mark.gpu
def test_a_coroutine_that_a_plain_function_returns_is_an_error():
    g = hf.GraphBuilder()
    g.host(lambda: asyncio.sleep(0))
    with pytest.raises(hf.GraphError, match="nothing would await"):
        g.instantiate().run()


@pytest.mark.gpu
def test_a_kept_view_keeps_its_values_and_writes_reach_the_buffer():
    def step(values):
        values += 1
        kept.append(values[1:])

    kept, g = [], hf.GraphBuilder()
    x = g.host_buffer([0, 10])
    g.host(step, x)
    on_device = g.upload(x)
    with g.instantiate() as run:
        for _ in range(3):
            run.launch()
        assert run.read(on_device).tolist() == [3, 13]
    assert np.concatenate(kept).tolist() == [11, 12, 13]


@pytest.mark.gpu
def test_only_what_a_function_changes_is_written_back():
    def step(head, whole):
        head[0], whole[1], np.asarray(memory)[2] = 1, 2, 3

    memory, g = hf.host_memory(3, "i4"), hf.GraphBuilder()
    g.host(step, memory[:1], memory)
    g.instantiate().run()
    assert np.asarray(memory).tolist() == [1, 2, 3]


class Cycle:
    def __init__(self, log):
        self.me, self.log = self, log

    def __del__(self):
        self.log.append(threading.get_ident())


@pytest.mark.gpu
def test_the_collector_works_on_while_a_node_runs_but_never_in_it():
    inside, leave, finalized, node = threading.Event(), threading.Event(), [], []

    def churn():
        node.append(threading.get_ident())
        for _ in range(5000):
            Cycle(finalized)
        inside.set()
        leave.wait()

    g, before = hf.GraphBuilder(), (gc.get_threshold(), list(gc.callbacks))
    g.host(churn)
    run = g.instantiate()
    run.launch()
    try:
        inside.wait()
        alive = weakref.ref(Cycle([]))
        assert gc.isenabled() and goes(alive)
        if (child := os.fork()) == 0:
            os._exit(not gc.isenabled())
        assert os.waitpid(child, 0)[1] == 0
        gc.disable()
    finally:
        leave.set()
        run.wait()
        was_enabled, _ = gc.isenabled(), gc.enable()
    assert not was_enabled
    assert (gc.get_threshold(), gc.callbacks) == before
    assert len(finalized) == 5000 and node[0] not in finalized


def stalled(nodes, call="holding_the_gil.cuCtxSynchronize()"):
    """Makes `call` while three launches of the nodes are queued."""
    return script(f"""
        import ctypes, sys, time
        holding_the_gil, log = ctypes.PyDLL("libcuda.so.1"), []
        context = ctypes.c_void_p()
        holding_the_gil.cuInit(0)
        holding_the_gil.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        holding_the_gil.cuCtxSetCurrent(context)
        code = "__global__ void k(int* x) {{ __nanosleep(1000000); ++*x; }}"
        g = hf.GraphBuilder()
        x = g.device_buffer(1, "i4")
        g.repeat(50, lambda body: body.kernel(hf.compile(code).kernel("k"), hf.Shape(), x))
        seen = g.download(x)
        {nodes}
        run = g.instantiate()
        sys.unraisablehook = lambda report: None
        for _ in range(3):
            run.launch()
        {call}
        run.wait()
        print(log)
    """)


NOTE = "g.host(lambda v: log.append(int(v[0])), seen)"


@pytest.mark.gpu
@pytest.mark.parametrize(
    "nodes, call",
    [
        (NOTE, "pass"),
        (NOTE.replace("seen", "seen.readonly()"), "pass"),
        (
            "g.copy(a := np.zeros((1, 1), 'i4'), x); g.host(lambda v: log.extend(*v.tolist()), a)",
            "pass",
        ),
        ("g.host(lambda v: (time.sleep(0.3), log.append(int(v[0]))), seen)", "time.sleep(0.2)"),
    ],
    ids=["a buffer", "read-only", "an array", "already running"],
)
def test_a_last_node_runs_late_to_end_a_deadlock(nodes, call):
    ran = stalled(nodes, f"{call}; holding_the_gil.cuCtxSynchronize()")
    assert (ran.stdout, ran.stderr) == ("[50, 100, 150]\n", "")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "nodes, error",
    [
        (f"{NOTE}; g.copy(x, seen)", "deadlock: this host function needs the GIL"),
        ("g.host(lambda v: v.fill(0), seen)", "too late"),
        ("g.host(lambda: 1 / 0)", "ZeroDivisionError"),
    ],
)
def test_any_other_node_fails_its_launch(nodes, error):
    assert error in stalled(nodes).stderr


@pytest.mark.gpu
@pytest.mark.parametrize("more", ["g.copy(x, seen)", "g.host(lambda v: v.fill(0), seen)"])
def test_a_long_call_that_holds_the_gil_fails_nothing(more):
    busy = "any(map((time.time() + 4).__lt__, iter(time.time, None)))"  # runs no bytecode
    ran = stalled(f"{NOTE}; {more}", busy)
    assert (ran.stdout, ran.stderr) == ("[50, 100, 150]\n", "")


@pytest.mark.gpu
def test_waiting_for_the_gpu_inside_a_node_raises():
    def wait():
        driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxSetCurrent(context)
        driver.cuCtxSynchronize()

    g = hf.GraphBuilder()
    g.host(wait)
    with pytest.raises(hf.GraphError, match="used CUDA"):
        g.instantiate().run()


@pytest.mark.gpu
def test_a_cuda_tensor_inside_a_node_raises_at_once_on_any_stream(torch):
    loss, seen, g = torch.ones(1, device="cuda"), [], hf.GraphBuilder()
    g.host(lambda: seen.append((loss.shape, torch.ones(2).sum().item())))
    g.host(lambda: loss.item())
    with pytest.raises(hf.GraphError, match="cannot use CUDA, as item"):
        g.instantiate().launch(hf.Stream()).wait()
    assert seen == [((1,), 2)]
