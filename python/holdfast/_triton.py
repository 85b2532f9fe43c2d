"""Reads a compiled Triton kernel, without importing Triton. A refusal is a `ValueError`."""

from typing import Any, NamedTuple

from holdfast._heuristics import Premises, premises_of
from holdfast._values import Pointer

DTYPES = {
    "i1": "bool",
    "u1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
}
SCRATCH = ("global_scratch_size", "profile_scratch_size")  # each adds a last parameter


class Formal(NamedTuple):
    name: str
    type: Pointer | str = ""
    multiple: int = 1  # of its value or its address, as Triton assumed
    fixed: str = ""  # the `repr` of the value that was compiled in


class Described(NamedTuple):
    name: str
    ptx: str
    formals: list[Formal]
    defaults: tuple[Any, ...]  # of the last of those
    unused_pointers: int
    threads: int
    shared_bytes: int
    cooperative: bool
    premises: Premises | None


def describe(compiled: Any) -> Described:
    if not (hasattr(compiled, "asm") and hasattr(getattr(compiled, "src", None), "fn")):
        raise ValueError(
            f"expected a compiled Triton kernel, got {type(compiled).__name__}; "
            "pass what kernel.warmup(*arguments, grid=grid) returns"
        )
    metadata = compiled.metadata
    if "ptx" not in compiled.asm:
        raise ValueError("this Triton kernel was not compiled for CUDA")
    if metadata.num_ctas != 1:
        raise ValueError("a Triton kernel with num_ctas above 1 is not supported")
    if any(getattr(metadata, size, 0) for size in SCRATCH):
        raise ValueError("a Triton kernel that needs scratch from an allocator is not supported")
    parameters = [p for p in compiled.src.fn.params if not p.is_constexpr]
    return Described(
        metadata.name,
        compiled.asm["ptx"],
        [_formal(compiled.src, p) for p in parameters],
        tuple(p.default for p in parameters if p.has_default),
        sum(hasattr(metadata, size) for size in SCRATCH),
        32 * metadata.num_warps,
        metadata.shared,
        bool(getattr(metadata, "launch_cooperative_grid", False)),
        premises_of(compiled),
    )


def _formal(source: Any, parameter: Any) -> Formal:
    path = (parameter.num,)
    if path in source.constants:
        return Formal(parameter.name, fixed=repr(source.constants[path]))
    spelled = str(source.signature[parameter.name])
    dtype = DTYPES.get(spelled.removeprefix("*k").removeprefix("*"))
    if dtype is None:
        raise ValueError(f"the Triton argument '{parameter.name}' is a {spelled}: not supported")
    return Formal(
        parameter.name,
        Pointer(dtype, const=spelled.startswith("*k")) if spelled.startswith("*") else dtype,
        dict(source.attrs.get(path, ())).get("tt.divisibility", 1),
    )
