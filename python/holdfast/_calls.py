"""The user's functions, and what is inside their arguments. A refusal is a `ValueError`."""

import contextlib
import copy
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from holdfast._core import Buffer, Derived, Param
from holdfast._errors import GraphError

Assemble = Callable[[list[Any]], Any]
OURS = (Buffer, Derived, Param)
CONTAINERS = (list, tuple, dict)


def refuse_lazy(function: Any) -> None:
    for one in (function, type(function).__call__):
        if inspect.iscoroutinefunction(one) or inspect.isasyncgenfunction(one):
            raise ValueError(_NEVER_AWAITED)
        if inspect.isgeneratorfunction(one):
            raise ValueError("calling a generator function does not run its body; pass a plain one")


def refuse_coroutine(result: Any) -> None:
    if inspect.iscoroutine(result):
        result.close()
        raise ValueError(_NEVER_AWAITED)


_NEVER_AWAITED = (
    "nothing would await this async function; pass a plain one that calls asyncio.run or "
    "asyncio.run_coroutine_threadsafe"
)


def _is_array(item: Any) -> bool:
    return (
        hasattr(type(item), "__dlpack__")
        or hasattr(type(item), "__cuda_array_interface__")
        or "__cuda_array_interface__" in getattr(item, "__dict__", ())
    )


def leaves(item: Any, seen: set[int]) -> Iterator[Any]:
    """What is inside lists, tuples and dicts, other than those `seen`."""
    if not isinstance(item, CONTAINERS):
        yield item
    elif id(item) not in seen:
        seen.add(id(item))
        for inner in item.values() if isinstance(item, dict) else item:
            yield from leaves(inner, seen)


def has_arrays(item: Any) -> bool:
    return any(map(_is_array, leaves(item, set())))


def anchors_in(owner: Any) -> list[Any]:
    """What keeps the memory of the tensors in `owner`, even if they are given other memory."""
    if not (torch := sys.modules.get("torch")):
        return []
    found = [x for x in leaves(owner, set()) if type(x) in (torch.Tensor, torch.nn.Parameter)]
    return [x.untyped_storage() for x in found if x.layout == torch.strided]


def flatten(arguments: tuple[Any, ...], replaces_arrays: bool) -> list[Any]:
    """A function that makes the arguments of a list, or `None` if that list is they; then the list.

    A container that has something to replace is made anew at each call. Any other is passed as
    itself, so that the function can change it, and its arrays are listed beside it.
    """
    flat: list[Any] = []

    def is_replaced(item: Any) -> bool:
        return isinstance(item, OURS) or (replaces_arrays and _is_array(item))

    def plan(item: Any, around: tuple[int, ...]) -> Assemble:
        inside = list(leaves(item, set())) if isinstance(item, CONTAINERS) else []
        if not any(map(is_replaced, inside)):
            position = len(flat)
            flat.extend([item, *filter(_is_array, inside)])
            return functools.partial(_item, position)
        if id(item) in around:
            raise ValueError(f"this {type(item).__name__} holds a buffer or a param, and itself")
        values = item.values() if isinstance(item, dict) else item
        plans = [plan(x, (*around, id(item))) for x in values]
        return functools.partial(_container, copy.copy(item), plans)

    plans = [plan(argument, ()) for argument in arguments]
    is_plain = len(flat) == len(plans) and all(a is b for a, b in zip(flat, arguments, strict=True))
    return [None if is_plain else functools.partial(_container, [], plans), *flat]


def _item(position: int, flat: list[Any]) -> Any:
    return flat[position]


def _container(like: Any, plans: list[Assemble], flat: list[Any]) -> Any:
    values = [plan(flat) for plan in plans]
    if isinstance(like, dict):
        made = copy.copy(like)
        made.update(zip(like, values, strict=True))
        return made
    return getattr(like, "_make", type(like))(values)


def off_the_gpu(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a host function, in which PyTorch's work on the GPU raises, and CuPy's allocations."""
    with contextlib.ExitStack() as guards:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            guards.enter_context(_torch_guard()())
        if cupy := sys.modules.get("cupy"):
            guards.enter_context(cupy.cuda.using_allocator(lambda _: _refuse("a new CuPy array")))
        return function(*arguments)


def _refuse(what: str) -> NoReturn:
    raise GraphError(
        f"a host function cannot use CUDA, as {what} would; download what it needs, and take that "
        "as an argument"
    )


@functools.cache
def _torch_guard() -> Any:
    torch = sys.modules["torch"]
    harmless = {"__get__", "__len__", "__hash__", "data_ptr", "dim", "numel", "size"}

    def on_gpu(values: Any) -> bool:
        return any(isinstance(x, torch.Tensor) and x.is_cuda for x in leaves(values, set()))

    class Guard(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined, misc]
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            name = getattr(call, "__name__", "this call")
            if name in harmless:
                return call(*args, **(kwargs or {}))
            if on_gpu((args, kwargs)) or on_gpu(result := call(*args, **(kwargs or {}))):
                _refuse(f"{name} with this tensor")
            return result

    return Guard
