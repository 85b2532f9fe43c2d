"""Kernels from the real Triton, which compiles without a GPU too."""

import runpy
from pathlib import Path

import holdfast as hf
import numpy as np
import pytest
from support import Described, refused

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")
gluon = pytest.importorskip("triton.experimental.gluon")
gl = pytest.importorskip("triton.experimental.gluon.language")


@triton.jit
def axpy(a, x, y, n, stride, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(y + i, a * tl.load(x + i * stride, inside) + tl.load(y + i, inside), inside)


@triton.jit
def softmax(x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + i)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + i, powers / tl.sum(powers))


@triton.jit
def follow(table, y):
    tl.store(y, tl.load(tl.load(table).to(tl.pointer_type(tl.float32))))


def test_a_table_of_addresses_is_a_barrier():
    from triton.backends.compiler import GPUTarget

    source = triton.compiler.ASTSource(follow, {"table": "*i64", "y": "*fp32"})
    kernel, g = hf.from_triton(triton.compile(source, GPUTarget("cuda", 90, 32))), hf.GraphBuilder()
    x = Described()
    g.fill(x, 1)
    g.kernel(kernel, 1, g.device_buffer([hf.adopt(x).ptr], "i8"), g.device_buffer(1, "f4"))
    assert "2 nodes and 1 edge" in g.build().explain()


@triton.jit
def assign(y, value=7, step=2):
    tl.store(y, value + step)


def test_default_arguments_count():
    from triton.backends.compiler import GPUTarget

    source = triton.compiler.ASTSource(assign, {"y": "*i32", "value": "i32", "step": "i32"})
    kernel, g = hf.from_triton(triton.compile(source, GPUTarget("cuda", 90, 32))), hf.GraphBuilder()
    y = g.device_buffer(1, np.int32)
    g.kernel(kernel, (2, 3), y), g.kernel(kernel, 1, y, np.int64(1))
    assert "grid (2, 3)" in g.build().explain()
    with refused("takes 3 arguments", TypeError):
        g.kernel(kernel, 1)


def compile_axpy(block=512, aligned=(1, 2, 3), **options):
    """As a call with aligned tensors, a multiple of 16 and a stride of 1 would."""
    from triton.backends.compiler import GPUTarget

    types = ["fp32", "*fp32", "*fp32", "i32", "constexpr", "constexpr"]
    source = triton.compiler.ASTSource(
        axpy,
        dict(zip(axpy.arg_names, types, strict=True)),
        {"stride": 1, "BLOCK": block},
        {(i,): [["tt.divisibility", 16]] for i in aligned},
    )
    return triton.compile(source, GPUTarget("cuda", 90, 32), options)


def test_what_triton_assumed_is_checked():
    kernel, g = hf.from_triton(compile_axpy()), hf.GraphBuilder()
    x, y = g.device_buffer(1024, "f4"), g.device_buffer(1024, "f4")
    g.kernel(kernel, 2, 2.0, Described((1024,), read_only=True), y, 1024, 1)
    with refused("read-only"):
        g.kernel(kernel, 2, 2.0, x, y.readonly(), 1024, 1)
    with refused("a multiple of 16"):
        g.kernel(kernel, 2, 2.0, x, y, 1000, 1)
    with refused("16 bytes"):
        g.kernel(kernel, 2, 2.0, x[1:], y, 1008, 1)
    with refused("16 bytes"):
        g.kernel(kernel, 2, 2.0, Described((1024,), offset=4), y, 1008, 1)
    with refused("stride = 1"):
        g.kernel(kernel, 2, 2.0, x, y, 512, 2)
    with refused("takes 5 arguments"):
        g.kernel(kernel, 2, 2.0, x, y, 1024, 1, 512)
    with refused("128 threads"):
        g.kernel(kernel, hf.Shape(2, 256), 2.0, x, y, 1024, 1)
    with refused("warmup"):
        hf.from_triton(axpy)
    with refused("num_ctas"):
        hf.from_triton(compile_axpy(num_ctas=2))
    assert g.build().check() == []
    g.kernel(kernel, 4, 2.0, x, y, 2048, 1)
    assert g.build().check() != []


@pytest.mark.parametrize(
    "block, aligned", [(128, ()), (512, (1, 2, 3)), (1024, (1, 2, 3)), (1024, (1, 2))]
)
def test_triton_kernels_are_fused(block, aligned):
    kernel, g = hf.from_triton(compile_axpy(block, aligned)), hf.GraphBuilder()
    x, y = g.device_buffer(4096, "f4"), g.device_buffer(4096, "f4")
    for _ in range(4):
        g.kernel(kernel, 4096 // block, 0.5, x, y, 4096, 1)
        x, y = y, x
    assert "(fused): #1, #2, #3, #4" in g.build().explain()


@triton.heuristics({"WHOLE": lambda arguments: arguments["n"] % 128 == 0})
@triton.jit
def clear(x, n, WHOLE: tl.constexpr):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(x + i, 0.0, None if WHOLE else i < n)


def compile_clear():
    from triton.backends.compiler import GPUTarget

    types = {"x": "*fp32", "n": "i32", "WHOLE": "constexpr"}
    source = triton.compiler.ASTSource(clear.fn, types, {"WHOLE": True})
    return hf.from_triton(triton.compile(source, GPUTarget("cuda", 90, 32)))


def test_a_heuristic_judges_each_call_and_an_int64_is_not_cut():
    kernel, g = compile_clear(), hf.GraphBuilder()
    x = g.device_buffer(256, "f4")
    g.kernel(kernel, 2, x, 256)
    g.kernel(kernel, 2, x, g.param(256))
    with refused("WHOLE = True, and its heuristic gives False"):
        g.kernel(kernel, 2, x, 200)
    with refused(str(2**32 + 128)):
        g.kernel(kernel, 2, x, np.int64(2**32 + 128))
    with refused("cast it in the lambda"):
        g.transform(x, "[](int v) { return v; }", g.device_buffer(256, "i8"))


@pytest.mark.gpu
def test_a_heuristic_judges_each_value_of_a_param():
    g = hf.GraphBuilder()
    x, n = g.upload(np.ones(256, "f4")), g.param(256)
    g.kernel(compile_clear(), 1, x, n)
    with g.instantiate() as run:
        for value, error in ((200, "heuristic gives False"), (2**32, str(2**32))):
            run.set(n, value)
            with pytest.raises(hf.GraphError, match=error):
                run.run()
        run.set(n, 128)
        run.run()
        assert run.read(x).sum() == 128


@gluon.jit
def copy_one(x, y):
    gl.store(y, gl.load(x))


def test_a_gluon_kernel_is_taken():
    from triton.backends.compiler import GPUTarget
    from triton.experimental.gluon._runtime import GluonASTSource

    source = GluonASTSource(copy_one, {"x": "*fp32", "y": "*fp32"})
    kernel, g = hf.from_triton(triton.compile(source, GPUTarget("cuda", 90, 32))), hf.GraphBuilder()
    g.kernel(kernel, 1, g.device_buffer(1, "f4").readonly(), g.device_buffer(1, "f4"))
    assert g.build().check() == []


@pytest.mark.gpu
@pytest.mark.parametrize("n, block", [(4096, 128), (4000, 512), (4001, 1024), (4096, 1024)])
def test_results_are_tritons_bit_for_bit(n, block):
    torch = pytest.importorskip("torch")
    ours = [torch.randn(4096, device="cuda") for _ in range(2)]
    theirs = [tensor.clone() for tensor in ours]
    g, grid = hf.GraphBuilder(), (triton.cdiv(n, block),)
    for step in range(12):
        i, j = step % 2, 1 - step % 2
        kernel = hf.from_triton(axpy[grid](0.3, theirs[i], theirs[j], n, 1, block))
        g.kernel(kernel, grid, 0.3, ours[i], ours[j], n, 1)
        if step == 5:
            kernel = hf.from_triton(softmax[(8,)](theirs[i], theirs[j], 512))
            g.kernel(kernel, 8, ours[i], ours[j])
    g.instantiate().run()
    assert all(map(torch.equal, ours, theirs))


@pytest.mark.gpu
def test_later_values_are_checked_too():
    g = hf.GraphBuilder()
    x, n, extra = g.port("x", 1024, "f4"), g.param(512), g.param(0)
    kernel, y = hf.from_triton(compile_axpy()), g.device_buffer(1024, "f4")
    g.kernel(kernel, 2, 2.0, x, y, n, 1)
    g.kernel(kernel, 2, 2.0, x, y, n + extra, 1)
    with g.instantiate() as run:
        memory = hf.device_memory(np.ones(1025, "f4"))
        with refused("alignment of 16"):
            run.bind(x, memory[1:])
        run.bind(x, memory[:1024])
        with pytest.raises(hf.GraphError, match="a multiple of 16"):
            run.set(n, 100)
        run.run()
        run.set(extra, 1)
        with pytest.raises(hf.GraphError, match="a multiple of 16"):
            run.launch()
        assert run.read(y).sum() == 4 * 512


@pytest.mark.gpu
def test_the_second_example(capsys):
    pytest.importorskip("torch")
    runpy.run_path(str(Path(__file__).parents[1] / "examples/with_triton.py"), run_name="__main__")
    assert "equal to Triton's: True" in capsys.readouterr().out
