"""No leak and no hang with Python's functions."""

import gc
import os
import signal
import sys
import threading
import time
import traceback
import weakref

import holdfast as hf
import numpy as np
import pytest
from support import goes, script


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


def slowly(module, seconds):
    g = hf.GraphBuilder()
    g.kernel(module.kernel("spin"), hf.Shape(), int(seconds * 2e9))
    return g.instantiate()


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
    model, slow = Model(log), slowly(module, 0.3)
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
def test_exit_with_work_queued(ending):
    started = time.monotonic()
    ran = script(f"""
        import contextlib, threading, time
        g = hf.GraphBuilder()
        g.host(lambda x: time.sleep(1), g.download(g.upload([1])))
        run = g.instantiate()
        def go():
            with contextlib.suppress(hf.Error):
                while True:
                    run.launch().wait()
        for _ in range(40):
            run.launch()
        {ending}
        time.sleep(0.15)
    """)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert time.monotonic() - started < 25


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
