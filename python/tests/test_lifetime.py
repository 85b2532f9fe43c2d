"""No leak and no hang with Python's functions."""

import gc
import os
import signal
import sys
import threading
import traceback
import weakref

import holdfast as hf
import numpy as np
import pytest
from support import Described, goes, script, slowly


class Model:
    """Its graph calls its own methods, which makes cycles."""

    def __init__(self, log):
        self.log = log
        self.builder = hf.GraphBuilder()
        self.n = self.builder.param(1)
        self.window = self.builder.device_buffer(8, "i4")[
            : hf.derive(self.twice, self.n, dtype=int)
        ]
        self.builder.repeat(2, lambda body: body.fill(self.window, 7).keep(self))
        self.builder.host(self.note, self.builder.download(self.window))
        self.graph = self.builder.build()

    def twice(self, n):
        return 2 * n

    def note(self, values):
        self.log.append(values.tolist())


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_cycle_is_collected():
    alive = weakref.ref(Model([]))
    assert goes(alive)


def test_a_graph_that_outlives_the_cycle_keeps_it_whole():
    model = Model([])
    outer = hf.GraphBuilder()
    outer.subgraph(model.graph)
    graph, alive = outer.build(), weakref.ref(model)
    del model, outer
    gc.collect()
    assert alive().twice(2) == 4
    assert graph.check() == []
    del graph
    assert goes(alive)


@pytest.mark.parametrize("runs", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_ten_thousand_graphs_leave_nothing(module, runs):
    scale, array, token = module.kernel("scale"), np.ones(4, np.float32), object()

    def ignore(*_):
        pass

    def churn(count):
        for _ in range(count):
            g = hf.GraphBuilder()
            x = g.upload(array)
            g.kernel(scale, hf.Shape(block=4), x, g.param(2.0)).keep(token)
            g.copy(array, x.first(4))
            g.fill(x, 0)
            g.host(ignore, g.download(x), token, g)
            graph = g.build()
            if runs:
                with graph.instantiate(optimize=False) as run:
                    run.launch()
                array.fill(1)
        del g, graph, x
        if runs:
            del run
        for _ in range(2):
            gc.collect()
            if runs:
                hf.drain()
        return [sys.getrefcount(o) for o in (scale, array, token, ignore)], resident_bytes()

    counts, resident = churn(1000)
    counts_after, resident_after = churn(10_000)
    assert counts_after == counts
    assert resident_after - resident < 8 << 20


@pytest.mark.gpu
def test_an_exec_in_a_cycle_is_dropped_in_flight(module):
    log, stream = [], hf.Stream()
    model, slow = Model(log), slowly(module, 3)  # a busy machine collects slowly
    model.run = model.graph.instantiate()
    slow.launch(stream)
    launch = model.run.launch(stream)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert not launch.done()
    launch.wait()
    assert log == [[7, 7]]
    assert goes(alive)


@pytest.mark.gpu
def test_a_view_may_outlive_its_exec():
    kept = []
    g = hf.GraphBuilder()
    g.host(kept.append, g.download(g.upload([1, 2, 3])))
    with g.instantiate() as run:
        run.run()
    del g
    hf.drain()
    others = [hf.host_memory([9] * 3) for _ in range(8)]
    assert kept[0].tolist() == [1, 2, 3] != np.asarray(others[0]).tolist()


@pytest.mark.gpu
def test_a_host_nodes_exception_comes_back_with_its_traceback():
    def broken():
        raise KeyError("mine")

    g = hf.GraphBuilder()
    g.host(broken)
    run = g.instantiate()
    run.launch()
    with pytest.raises(KeyError, match="mine") as caught:
        run.wait()
    assert traceback.extract_tb(caught.tb)[-1].name == "broken"
    run.wait()
    run.launch()
    with pytest.raises(KeyError):
        run.close()
    with pytest.raises(hf.GraphError, match="closed"):
        run.launch()


@pytest.mark.gpu
def test_an_exception_that_nobody_waits_for_is_reported(monkeypatch):
    seen, stream = [], hf.Stream()
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    hf.launch_host_func(stream, lambda: 1 / 0)
    g = hf.GraphBuilder()
    g.host(lambda: {}[0])
    g.instantiate().launch(stream)
    stream.wait()
    hf.drain()
    assert seen == [ZeroDivisionError, KeyError]


@pytest.mark.gpu
def test_a_host_node_may_drop_its_exec_but_not_use_it():
    box = []
    g = hf.GraphBuilder()
    g.host(lambda: box.pop().wait())
    box.append(g.instantiate())
    launch = box[0].launch()
    with pytest.raises(hf.GraphError, match="inside a host node"):
        launch.wait()


@pytest.mark.gpu
def test_threads_share_an_exec_while_others_come_and_go():
    log = []
    model = Model(log)
    run = model.graph.instantiate()

    def work():
        stream = hf.Stream()
        for turn in range(100):
            run.set(model.n, turn % 4 + 1)
            run.launch(stream)
            if turn % 20 == 0:
                other = Model([])
                other.run = other.graph.instantiate()
                other.run.launch(stream)
                del other
                gc.collect(0)
                run.wait()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    run.close()
    assert len(log) == 400
    assert all(set(values) == {7} for values in log)


@pytest.mark.gpu
def test_ctrl_c_ends_a_wait(module):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    run = slowly(module, 1.5)
    launch = run.launch()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        run.wait()
    signal.signal(signal.SIGINT, previous)
    assert not launch.done()
    run.close()
    assert launch.done()


@pytest.mark.gpu
@pytest.mark.parametrize(
    "ending", ["pass", "del run", "threading.Thread(target=go, daemon=True).start()"]
)
def test_queued_host_nodes_run_at_exit(ending):
    ran = script(f"""
        import contextlib, threading, time
        g = hf.GraphBuilder()
        g.host(time.sleep, 0.05)
        g.host(print, "node")
        run = g.instantiate()
        def go():
            g = hf.GraphBuilder()
            g.host(time.sleep, 0.01)
            with contextlib.suppress(hf.Error), g.instantiate() as other:
                while True:
                    other.launch().wait()
        for _ in range(10):
            run.launch()
        hf.launch_host_func(0, print, "last")
        {ending}
    """)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "node\n" * 10 + "last\n", "")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "then, said",
    [("pass", "did not end within 8 s"), ("signal.alarm(1)", "KeyboardInterrupt")],
)
def test_the_wait_at_exit_is_bounded(then, said):
    ran = script(f"""
        import signal, time
        def forever():
            while True:
                time.sleep(0.01)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        g = hf.GraphBuilder()
        g.host(forever)
        run = g.instantiate()
        run.launch(), run.launch()
        {then}
    """)
    assert ran.returncode == 0
    assert said in ran.stderr


@pytest.mark.parametrize(
    "then", ["pass", pytest.param("kept = g.build().to_native()", marks=pytest.mark.gpu)]
)
def test_files_are_flushed_at_exit(tmp_path, then):
    ran = script(f"""
        log = open({str(tmp_path / "log")!r}, "w")
        log.write("results")
        g = hf.GraphBuilder()
        g.host(log.write, "more")
        g.host(lambda: None)
        {then}
    """)
    assert (ran.returncode, (tmp_path / "log").read_text()) == (0, "results")


@pytest.mark.parametrize(
    "call", ["g.repeat(1, lambda b: time.sleep(0.001))", "g.upload(list(range(1000)), 'i4')"]
)
def test_exit_while_a_daemon_thread_builds(call):
    ran = script(f"""
        import threading, time
        def build():
            while g := hf.GraphBuilder():
                {call}
        threading.Thread(target=build, daemon=True).start()
        time.sleep(0.2)
    """)
    assert (ran.returncode, ran.stderr) == (0, "")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "node, report",
    [
        ("g.host(time.sleep, 0.3)", ""),
        ("g.host(int, 'mine')", "ValueError"),
        (
            "g.kernel(hf.compile(code).kernel('k'), hf.Shape(), g.device_buffer(1, 'i4'))",
            "element 1",
        ),
    ],
)
def test_an_idle_exec_goes_late_in_the_shutdown(node, report):
    ran = script(f"""
        import functools, time
        code = "__global__ void k(int* p) {{ p[1] = 0; }}"
        g = hf.GraphBuilder()
        {node}
        class Slow:
            __del__ = staticmethod(functools.partial(time.sleep, 0.5))
        slow = Slow()
        slow.run = g.instantiate(check_bounds=True)
        for _ in range(4):
            slow.run.launch()
            time.sleep(0.1)
    """)
    assert ran.returncode == 0
    assert report in ran.stderr if report else ran.stderr == ""


class Field(Described):
    """Its memory is gone once the collector has cleared it."""


class Samples(np.ndarray):
    pass


def graph_on(array):
    g = hf.GraphBuilder()
    g.fill(array, 0)
    return g.build()


@pytest.mark.parametrize(
    "make, hold",
    [
        (Field, graph_on),
        (Field, hf.adopt),
        (Field, lambda owner: graph_on(hf.adopt(owner, 1 << 40, 4, "f4")[1:])),
        (lambda: np.zeros(4).view(Samples), graph_on),
    ],
)
def test_a_cycle_through_an_array_is_collected_once_nothing_else_has_it(make, hold):
    array = make()
    array.held = outside = hold(array)
    alive = weakref.ref(array)
    del array
    gc.collect()
    assert alive().held is outside
    del outside
    assert goes(alive)


def test_an_exported_view_keeps_an_owner_that_is_in_a_cycle():
    owner = Field()
    owner.values = np.arange(4, dtype="f4")
    owner.memory = hf.adopt(owner, owner.values.ctypes.data, 4, "f4", on_device=False)
    view, alive = np.asarray(owner.memory), weakref.ref(owner)
    del owner
    gc.collect()
    assert alive().values.tolist() == view.tolist()
    del view
    assert goes(alive)


@pytest.mark.gpu
@pytest.mark.parametrize("is_bound", [False, True])
def test_an_array_in_a_cycle_lasts_until_its_launch_has_ended(module, is_bound):
    field, g = Field(), hf.GraphBuilder()
    field.memory = hf.device_memory(4, "f4")
    field.__cuda_array_interface__ = field.memory.__cuda_array_interface__
    port = g.port("x", 4, "f4")
    g.kernel(module.kernel("spin"), hf.Shape(), 4_000_000_000)
    g.fill(port if is_bound else field, 1)
    field.run = g.instantiate()
    if is_bound:
        field.run.bind(port, field)
    launch, alive = field.run.launch(), weakref.ref(field)
    del field, g
    gc.collect()
    assert alive() is not None and not launch.done()
    assert goes(alive)


@pytest.mark.gpu
def test_a_cycle_through_an_exception_is_reported_and_collected(monkeypatch):
    class Failing:
        def __init__(self):
            g = hf.GraphBuilder()
            g.host(lambda: self.missing)
            self.run = g.instantiate()

    seen, stream = [], hf.Stream()
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    waited, unwaited = Failing(), Failing()
    launch, unwaited.launch = waited.run.launch(stream), unwaited.run.launch(stream)
    stream.wait()
    alive = weakref.ref(unwaited)
    del waited, unwaited
    assert goes(alive)
    assert seen == [AttributeError]
    with pytest.raises(AttributeError) as caught:
        launch.wait()
    assert isinstance(caught.value.obj.run, hf.GraphExec)


@pytest.mark.gpu
def test_replays_of_a_capture_run_at_exit():
    pytest.importorskip("cupy")
    ran = script("""
        import cupy, time
        stream = cupy.cuda.Stream(non_blocking=True)
        stream.begin_capture()
        hf.launch_host_func(stream, lambda: (time.sleep(0.05), print("replay")))
        graph = stream.end_capture()
        for _ in range(10):
            graph.launch(stream)
    """)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "replay\n" * 10, "")


@pytest.mark.gpu
def test_a_graph_without_kernels_can_be_built_before_a_fork():
    ran = script("""
        import os
        g = hf.GraphBuilder()
        x = g.upload([7])
        graph = g.build()
        hf.GraphBuilder().build()
        if os.fork() == 0:
            run = graph.instantiate()
            run.run()
            print(run.read(x), flush=True)
            os._exit(0)
        os.wait()
    """)
    assert (ran.stdout, ran.stderr) == ("[7]\n", "")
