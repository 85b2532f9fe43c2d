"""What is taken for an array, and what is refused. Nothing here needs a GPU."""

import weakref

import holdfast as hf
import numpy as np
import pytest
from support import Described, goes, refused


class Exporter:
    """Offers DLPack alone."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("offer", [lambda array: array, Exporter, OldExporter])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "f2", "f4", "f8", "c8"])
def test_an_array_is_shared_and_kept(offer, dtype):
    array = np.zeros((2, 3), dtype)
    alive = weakref.ref(array)
    memory = hf.adopt(offer(array))
    assert (memory.size, memory.dtype, memory.ptr) == (6, dtype, array.ctypes.data)
    view = np.from_dlpack(memory[4:])
    array[1, 2] = 1
    del array, memory
    assert alive() is not None
    assert view.tolist() == [0, 1]
    del view
    assert goes(alive)


@pytest.mark.parametrize("offer", [lambda array: array, Exporter])
def test_strided_and_read_only_arrays_are_refused(offer):
    g = hf.GraphBuilder()
    square = np.zeros((4, 4), np.float32)
    for strided in (square.T, square[:, :2], square[::-1], np.broadcast_to(square[0], (4, 4))):
        with refused("not contiguous"):
            g.upload(offer(strided))
    assert g.upload(offer(square[1:2, :2])).size == 2
    square.flags.writeable = False
    with refused("read-only"):
        g.fill(offer(square), 1)
    assert not np.asarray(hf.adopt(offer(square))).flags.writeable


def test_odd_arrays_are_refused():
    g = hf.GraphBuilder()
    with refused("byte order"):
        g.upload(np.zeros(4, ">f4"))
    with refused("no counterpart"):
        g.upload(np.array([object()]))
    with refused("mask"):
        g.upload(np.ma.zeros(4))
    with refused("not aligned"):
        hf.adopt(np.zeros(17, np.uint8)[1:].view(np.float32))
    with refused("expected elements of float32, got float64"):
        g.upload(np.zeros(4), np.float32)
    with refused("on the device"):
        g.upload(Described())


def test_lists_keep_their_values():
    g = hf.GraphBuilder()
    assert g.upload([1, 2], np.float32).dtype == np.float32
    assert g.upload("h\u00e9").size == 4
    for values, dtype in [([1.5], "int32"), ([300], "uint8"), ([1e300], "float32"), ([2], "bool")]:
        with refused(dtype):
            g.upload(values, dtype)
    with refused("needs a dtype"):
        g.device_buffer(4)


def test_the_cuda_array_interface(module):
    g = hf.GraphBuilder()
    scale, shape = module.kernel("scale"), hf.Shape(block=4)
    g.kernel(scale, shape, Described((2, 2), strides=(8, 4)), 2)
    with refused("not contiguous"):
        g.kernel(scale, shape, Described((2, 2), strides=(4, 8)), 2)
    with refused("expected a device buffer of float"):
        g.kernel(scale, shape, Described(typestr="<f8"), 2)
    with refused("read-only"):
        g.kernel(scale, shape, Described(read_only=True), 2)
    with refused("not aligned"):
        g.kernel(scale, shape, Described(offset=2), 2)
    padded = Described(typestr="|V8", descr=[("a", "|i1"), ("", "|V3"), ("b", "<f4")])
    assert hf.adopt(padded).dtype.names == ("a", "b")


def test_an_array_that_is_passed_twice_is_one_buffer(module):
    def explain(share):
        g = hf.GraphBuilder()
        x = share(Described())
        for _ in range(3):
            g.kernel(module.kernel("scale"), hf.Shape(block=4), x, 2)
        return g.build().explain().count("\n")

    assert explain(lambda array: array) == explain(hf.adopt)


def test_bfloat16_comes_from_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    array = np.array([1.5, 2], ml_dtypes.bfloat16)
    assert np.asarray(hf.adopt(array)).tolist() == [1.5, 2]


def test_structs_that_differ_anywhere_are_different_types():
    g = hf.GraphBuilder()
    one, other = (np.dtype([("w", "f4", 24), ("n", last)]) for last in ("i4", "f4"))
    x, y = g.device_buffer(1, one), g.device_buffer(1, other)
    assert (x.dtype, y.dtype) == (one, other)
    with refused("struct"):
        g.copy(x, y)
    with refused("no counterpart"):
        g.device_buffer(1, [("w", "f8", 24), ("o", object)])
    with refused("cannot name a NumPy struct"):
        g.transform(x, "[](auto v) { return v; }", x)


@pytest.mark.parametrize(
    "value, dtype",
    [
        (1e3, "float8_e4m3fn"),
        (1e6, "float8_e5m2"),
        (1e39, "bfloat16"),
        (2049, "f2"),
        (2**24 + 1, "f4"),
        ("1.5", "f4"),
        (None, "f4"),
        (3, "f4,i4"),
        ((1.0, 2**31), "f4,i4"),
    ],
)
def test_no_conversion_changes_a_value(value, dtype):
    pytest.importorskip("ml_dtypes")
    g = hf.GraphBuilder()
    with refused(": "):
        g.upload([value], dtype)
    with refused(": "):
        g.param(value, dtype)


def test_a_host_node_is_ordered_by_an_array_that_it_takes():
    g, array = hf.GraphBuilder(), np.zeros(4, "f4")
    g.copy(array, g.device_buffer(4, "f4"))
    g.host(print, array, g.host_buffer(1, "i4"))
    assert "2 nodes and 1 edge" in g.build().explain()


def test_each_array_at_one_address_is_kept():
    g, alias, owner = hf.GraphBuilder(), Described(), Described()
    alias.__cuda_array_interface__ = owner.__cuda_array_interface__
    g.fill(alias, 1)
    g.fill(owner, 2)
    graph, alive = g.build(), weakref.ref(owner)
    del g, owner
    assert alive() is not None
    del graph
    assert goes(alive)


def test_a_move_shows_in_the_words_that_a_launch_looks_at(torch):
    for move in (
        lambda x: x.resize_(1 << 20),
        lambda x: x.set_(x.clone()),
        lambda x: setattr(x, "data", x[1:]),
        lambda x: x.share_memory_(),
        lambda x: torch.utils.swap_tensors(x, torch.ones(4)),
    ):
        memory = hf.adopt(x := torch.ones(4))
        assert memory.ptr == x.data_ptr()
        move(x)
        with refused("has moved"):
            np.asarray(memory)
