"""Building, checking and explaining. Nothing here needs a GPU."""

import shutil

import holdfast as hf
import numpy as np
import pytest
from support import refused, script

FOUR = hf.Shape(grid=1, block=4)


def test_explain_names_the_users_lines(module):
    g = hf.GraphBuilder()
    x = g.upload(np.arange(4, dtype=np.float32)).named("x")
    g.kernel(module.kernel("scale"), FOUR, x, g.param(2.0, np.float32).named("a")).named("double")
    g.host(print, g.download(x))
    graph = g.build()
    assert "test_building.py:" in graph.explain()
    assert "double" in graph.to_dot()
    assert graph.check() == []
    assert graph.find(hf.Buffer, "x").dtype == graph.find(hf.Param, "a").dtype == np.float32
    assert isinstance(graph.find(hf.Node, "double"), hf.Node)
    with refused("nothing"):
        graph.find(hf.Node, "nothing")


def test_check_finds_an_access_outside_a_slice(module):
    g = hf.GraphBuilder()
    g.kernel(module.kernel("scale"), FOUR, g.device_buffer(8, "float32")[:3], 2)
    read, write = (finding.message for finding in g.build().check())
    assert read.startswith("test_building.py:") and "reads" in read and "writes" in write


def test_kernel_arguments_are_checked(module):
    g = hf.GraphBuilder()
    saxpy, x, y = module.kernel("saxpy"), g.scratch(4, "f4"), g.device_buffer(4, "f4")
    before = g.build().to_dot()
    with refused("expected 4 arguments, got 1"):
        g.kernel(saxpy, FOUR, 1.0)
    with refused("does not convert to an integer"):
        g.kernel(saxpy, FOUR, 1.0, x, y, 4.0)
    with refused("does not fit in int"):
        g.kernel(saxpy, FOUR, 1.0, x, y, 2**31)
    with refused("does not fit in 64 bits"):
        g.kernel(saxpy, FOUR, 1.0, x, y, 2**64)
    with refused("expected a device buffer of float"):
        g.kernel(saxpy, FOUR, 1.0, x.view(np.int32), y, 4)
    with refused("expected a device buffer of float"):
        g.kernel(saxpy, FOUR, 1.0, 0x7F0000000000, y, 4)
    with refused("read-only"):
        g.kernel(saxpy, FOUR, 1.0, x, y.readonly(), 4)
    with refused("upload it first"):
        g.kernel(saxpy, FOUR, 1.0, np.ones(4, np.float32), y, 4)
    with refused("got str"):
        g.kernel(saxpy, FOUR, "1", x, y, 4)
    with refused("expected a holdfast.Shape"):
        g.kernel(saxpy, 4, 1.0, x, y, 4)
    with refused("expected an integer, got float"):
        g.kernel(saxpy, hf.Shape(grid=8 / 4), 1.0, x, y, 4)
    with refused("negative"):
        g.kernel(saxpy, hf.Shape(grid=-1), 1.0, x, y, 4)
    assert g.build().to_dot() == before


def test_structs_and_small_floats_are_never_misread(module):
    g = hf.GraphBuilder()
    x, affine, halve = g.device_buffer(4, "f4"), module.kernel("affine"), module.kernel("halve")
    g.kernel(affine, FOUR, x, np.array((2, 1), "f4,i4")[()])
    g.kernel(halve, FOUR, g.device_buffer(4, np.float16), 0.5)
    with refused("other numbers"):
        g.kernel(affine, FOUR, x, np.array((2, 1), "i4,f4")[()])
    with refused("other numbers"):
        g.kernel(halve, FOUR, g.device_buffer(4, "bfloat16"), 0.5)
    with refused("align=True"):
        g.device_buffer(4, "i1,f4")
    with refused("would change"):
        g.param((1, 0.5), "f4,i4")
    with refused("is made of int"):
        module.global_("counter", np.float32)


def test_slices_and_windows():
    g = hf.GraphBuilder()
    x, n = g.device_buffer(10, np.int32), g.param(3)
    assert [len(part) for part in (x[2:], x[:-3], x[-4:-1], x.slice(1, 2), x[:n])] == [
        8,
        7,
        3,
        2,
        10,
    ]
    assert x.view(np.uint8).size == 40
    with refused("out of range"):
        x[4:11]
    with refused("no step"):
        x[::2]
    with refused("expected an integer"):
        x[: g.param(1.5)]
    with refused("only at a launch"):
        bool(n)
    with refused("needs most="):
        g.port("p", n, np.int32)
    with refused("not a possible size"):
        g.scratch(-1, np.int32)


@pytest.mark.parametrize("a, b", [(7, 2), (-7, 2), (7, -2), (-7, -2), (6, 3)])
def test_division_rounds_as_pythons_does(module, a, b):
    def findings(threads):
        g = hf.GraphBuilder()
        p = g.param(a)
        count = 100 + 10 * (p // b) + p % b
        g.kernel(
            module.kernel("scale"), hf.Shape(block=threads), g.device_buffer(200, "f4")[:count], 1
        )
        return len(g.build().check())

    expected = 100 + 10 * (a // b) + a % b
    assert (findings(expected), findings(expected + 1)) == (0, 2)


def test_a_body_that_raises_leaves_the_builder_as_it_was():
    g = hf.GraphBuilder()
    x = g.device_buffer(1, np.int32)
    before, escaped = g.build().to_dot(), []

    def body(inner):
        escaped.append(inner)
        inner.fill(x, 1)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        g.repeat(3, body)
    assert g.build().to_dot() == before
    with refused("body"):
        escaped[0].fill(x, 2)


def test_a_node_outlives_its_builder_harmlessly():
    node = hf.GraphBuilder().join()
    with refused("builder"):
        node.keep(object())


def test_manual_order_refuses_a_race():
    g = hf.GraphBuilder(hf.Order.manual)
    x = g.device_buffer(4, np.int32)
    first, second = g.fill(x, 1), g.fill(x, 2)
    with pytest.raises(hf.GraphError, match="test_building.py"):
        g.build()
    second.after(first)
    assert "after" in g.build().explain()


def test_files_and_loaded_code(tmp_path):
    path = tmp_path / "my kernels \u00e9.cu"
    path.write_text("__global__ void k(int* p) {\r\n *p = N; }", "utf-8-sig")
    assert hf.compile_file(path, flags=["-DN=1"]).kernel("k").name == "k"
    with refused('"N" is undefined', hf.CompileError):
        hf.compile_file(path)
    ptx = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k(.param .u64 p) { ret; }"
    for code in (ptx, ptx.encode()):
        assert "const float*" in repr(hf.load(code).kernel("k", [hf.Pointer("f4", const=True)]))
    with refused("it has 8 bytes", hf.CompileError):
        hf.load(ptx).kernel("k", [np.int32])


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_graph_shows_as_its_picture():
    g = hf.GraphBuilder()
    g.fill(g.device_buffer(4, "f4"), 1).named("<script>")
    picture = g.build()._repr_mimebundle_(include=None)["image/svg+xml"]
    assert "&lt;script&gt;" in picture


def test_without_graphviz_a_graph_shows_as_text(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "Install Graphviz" in hf.GraphBuilder().build()._repr_mimebundle_()["text/plain"]


def test_no_framework_is_imported_and_no_gpu_is_an_error():
    ran = script("""
        import os, sys
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        try:
            hf.GraphBuilder().instantiate()
        except hf.CudaError as error:
            print(error.code != 0, {"torch", "cupy", "jax", "triton", "cuda"} & set(sys.modules))
    """)
    assert (ran.stdout, ran.stderr) == ("True set()\n", "")


def test_all_that_is_public_has_a_docstring():
    assert [name for name in hf.__all__ if not getattr(hf, name).__doc__] == []


def test_habits_from_numpy_are_refused_by_name():
    g = hf.GraphBuilder()
    x, n = g.device_buffer(4, "i4"), g.param(1)
    with refused("only in an exec"):
        g.device_buffer(x)
    with refused("only in an exec"):
        x[0]
    with refused("use branch"):
        bool(x)
    with refused("use branch"):
        assert n != 0


def test_pointers_can_be_elements_and_derived():
    module = hf.compile("__global__ void k(float** rows, float* first) { **rows = *first; }")
    g, pointer = hf.GraphBuilder(), hf.Pointer("f4")
    x = g.device_buffer(4, "f4")
    g.fill(g.device_buffer(1, "f4"), 1)
    second = hf.derive(lambda address: address + 4, x, dtype=pointer)
    g.kernel(module.kernel("k"), hf.Shape(), g.device_buffer([1 << 40], pointer), second)
    assert "2 nodes and 1 edge" in g.build().explain()


def test_a_finding_has_a_kind_a_node_and_a_line():
    source = "__global__ void k(int* x) {\n*x += threadIdx.x; }"
    g = hf.GraphBuilder()
    kernel = hf.compile(source, name="k.cu").kernel("k")
    node = g.kernel(kernel, hf.Shape(block=4), g.device_buffer(1, "i4"))
    [found] = g.build().check()
    assert (found.kind, found.node) == (hf.Finding.Kind.race, node)
    assert (found.file, found.line) == ("k.cu", 2)
