"""Every kind of node and update, on the GPU."""

import json
import runpy
from pathlib import Path

import holdfast as hf
import numpy as np
import pytest
from support import refused

pytestmark = pytest.mark.gpu
FOUR = hf.Shape(grid=1, block=4)


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"poll_host_nodes": True}])
def test_upload_compute_download(module, options):
    seen = []
    g = hf.GraphBuilder()
    x = g.upload(np.arange(4, dtype=np.float32))
    a = g.param(2.0, dtype=np.float32)
    node = g.kernel(module.kernel("scale"), FOUR, x, a)
    out = g.download(x)
    g.host(lambda *all: seen.append((all[0].tolist(), *all[1:])), out.readonly(), a, "text")
    with g.instantiate(**options) as run:
        run.run()
        run.set(a, 3)
        run.write(x, [1, 1, 2, 2])
        run.run()
        assert run.read(out).tolist() == [3, 3, 6, 6]
        run.set_enabled(node, False)
        run.run()
        with refused("expected elements of float32"):
            run.write(x, np.ones(4))
        with refused("does not fit"):
            run.set(a, 1e300)
    assert seen == [([0, 2, 4, 6], 2, "text"), ([3, 3, 6, 6], 3, "text"), ([1, 1, 2, 2], 3, "text")]


def test_copies_transforms_structs_and_variables(module):
    g = hf.GraphBuilder()
    x, corner, result = g.device_buffer(4, "f4"), g.device_buffer(2, "f4"), np.zeros(2, "f4")
    f = g.param((2, 1), "f4,i4")
    g.transform(
        x,
        "[](size_t i, float s) { return i + s; }",
        hf.element_index,
        hf.mapped(g.host_buffer([1], "f4")),
    )
    g.kernel(module.kernel("affine"), FOUR, x, f)
    g.copy_2d(corner, x, width=1, height=2, from_pitch=2)
    g.copy(result, corner)
    halves = g.upload([1, 2, 3, 4], np.float16)
    g.kernel(module.kernel("halve"), FOUR, halves, 0.5)
    g.kernel(module.kernel("tally"), hf.Shape())
    with g.instantiate() as run:
        run.run()
        assert result.tolist() == [3, 7]
        run.set(f, (10, -1))
        run.run()
        assert result.tolist() == [9, 29]
        assert run.read(halves).tolist() == [0.5, 1, 1.5, 2]
        assert run.read(module.global_("counter", np.int32)).tolist() == [0, 2]


def test_loops_and_branches(module):
    g = hf.GraphBuilder()
    left, turns, path = g.upload([5], "i4"), g.upload([0], "i4"), g.device_buffer(3, "i4")
    times = g.param(2)
    g.while_loop(left, lambda b: b.kernel(module.kernel("count_down"), hf.Shape(), left, turns))
    g.branch(left, lambda b: b.fill(path[:1], 1), lambda b: b.fill(path[:1], 2))
    g.switch_on(g.upload([1], "i4"), None, lambda b: b.fill(path[1:2], 3))
    g.repeat(times, lambda b: b.transform(path[2:], "[](int n) { return n + 1; }", path[2:]))
    with g.instantiate() as run:
        run.set(times, 4)
        run.run()
        assert (run.read(turns).tolist(), run.read(path).tolist()) == ([5], [2, 3, 4])


def test_subgraphs_ports_windows_and_arenas(module):
    inner = hf.GraphBuilder()
    y, a = inner.port("y", 8, "f4"), inner.param(1, "f4")
    ones = inner.scratch(8, "f4")
    inner.fill(ones, 1)
    inner.kernel(module.kernel("saxpy"), hf.cover(8), a, ones, y, 8)

    g = hf.GraphBuilder()
    n = g.param(8)
    total, out = g.device_buffer(8, "f4"), g.port("out", n, "f4", most=8)
    g.subgraph(inner.build(), {"y": total, a: 2.5})
    g.copy(out, total[:n])
    graph, memory = g.build(), hf.device_memory(3, "f4")
    with graph.instantiate(scratch=hf.Arena(graph.scratch_bytes() + 256)) as run:
        with refused("not bound"):
            run.launch()
        with refused("the memory holds"):
            run.bind(out, hf.device_memory(3, "i4"))
        run.bind(out, memory)
        run.set(n, 3)
        run.run()
        assert run.read(memory).tolist() == [2.5] * 3


def test_a_capture_follows_its_arguments(module):
    calls = []

    def record(stream, x, a):
        calls.append((x.size, a))
        hf.launch_host_func(stream, len, x)

    g = hf.GraphBuilder()
    a = g.param(1)
    g.capture(record, g.device_buffer(4, "f4"), a).memoize()
    with g.instantiate() as run:
        for value in (2, 1, 2):
            run.set(a, value)
            run.run()
    assert calls == [(4, 1), (4, 2)]
    g.capture(lambda stream: [][0])
    with pytest.raises(IndexError):
        g.instantiate()


def test_events_and_native_graphs():
    memory, event, seen = hf.device_memory(1, "i4"), hf.Event(), []
    first = hf.GraphBuilder()
    first.fill(memory, 7)
    first.host(seen.append, "embedded")
    native = first.build().to_native()
    producer, consumer = hf.GraphBuilder(), hf.GraphBuilder()
    producer.embed(native.handle)
    producer.record(event)
    consumer.wait_for(event)
    out = consumer.download(memory)
    del first, native
    with producer.instantiate() as one, consumer.instantiate() as other:
        one.launch(hf.Stream())
        other.launch()
        assert other.read(out).tolist() == [7]
    assert event.done() and seen == ["embedded"]


def test_bounds_and_profiles(module, tmp_path):
    g = hf.GraphBuilder()
    g.kernel(module.kernel("scale"), FOUR, g.device_buffer(8, "f4")[:3], 2).named("over")
    with pytest.raises(hf.AccessError, match="test_running.py"):
        g.instantiate(check_bounds=True).run()
    profile = g.instantiate().profile()
    assert "over" in profile.entries[0].name and profile.total_us > 0
    profile.save_trace(tmp_path / "a trace.json")
    assert json.loads((tmp_path / "a trace.json").read_text())


def test_the_first_example(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/pipeline.py"), run_name="__main__")
    assert "sum 2000.0" in capsys.readouterr().out


def test_an_exec_is_checked_with_its_contents():
    source = "__global__ void k(int* x) { x[1] = x[x[0]]; }"
    g = hf.GraphBuilder()
    x = g.device_buffer(2, "i4")
    g.kernel(hf.compile(source).kernel("k"), hf.Shape(), x)
    run = g.instantiate()
    assert run.check() == []
    run.write(x, [2, 0])
    assert [found.kind for found in run.check()] == [hf.Finding.Kind.out_of_bounds]
