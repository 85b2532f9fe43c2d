"""Holds a compiled Triton kernel to the `triton.heuristics` that chose its constexprs."""

import contextlib
import gc
import sys
import weakref
from collections.abc import Callable
from typing import Any

from holdfast._core import Derived, Param, derive
from holdfast._errors import GraphError

Rules = dict[str, Callable[[dict[str, Any]], Any]]
_known: weakref.WeakKeyDictionary[Any, Rules] = weakref.WeakKeyDictionary()


class _Varies(BaseException):
    """A rule has read an argument that is known only at a launch."""


class _Arguments(dict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        if isinstance(value := super().__getitem__(name), Param | Derived):
            raise _Varies(name)
        return value

    def get(self, name: str, otherwise: Any = None) -> Any:
        return self[name] if name in self else otherwise


class Premises:
    def __init__(self, rules: Rules, names: list[str], constants: dict[str, Any]) -> None:
        self._rules, self._names, self._constants = rules, names, constants

    def __call__(self, given: tuple[Any, ...], place: str) -> tuple[Any, ...]:
        """The arguments to launch with. One that varies is checked whenever it changes."""
        arguments = dict(zip(self._names, given, strict=True))
        varying = {k: v for k, v in arguments.items() if isinstance(v, Param | Derived)}
        fixed = {k: v for k, v in arguments.items() if k not in varying}
        read = set()
        for name in self._rules:
            try:
                if problem := self._problem(name, _Arguments(self._constants | arguments)):
                    raise ValueError(problem)
            except _Varies as varies:
                read.add(varies.args[0])
        if not read:
            return given
        names, carrier = list(varying), min(read)

        def checked(*values: Any) -> Any:
            now = dict(zip(names, values, strict=True))
            for name in self._rules:
                if problem := self._problem(name, self._constants | fixed | now):
                    raise GraphError(f"{place}: {problem}")
            return now[carrier]

        arguments[carrier] = derive(checked, *varying.values(), dtype=varying[carrier].dtype)
        return tuple(arguments.values())

    def _problem(self, name: str, arguments: dict[str, Any]) -> str | None:
        try:
            chosen = self._rules[name](arguments)
        except Exception as error:
            return f"Triton's heuristic for {name} cannot judge these arguments: {error!r}"
        if chosen == self._constants[name]:
            return None
        return (
            f"Triton compiled this kernel for {name} = {self._constants[name]!r}, and its "
            f"heuristic gives {chosen!r} for these arguments; compile it for them"
        )


def premises_of(compiled: Any) -> Premises | None:
    function, metadata = compiled.src.fn, compiled.metadata
    constants = {
        p.name: compiled.src.constants[(p.num,)]
        for p in function.params
        if p.is_constexpr and (p.num,) in compiled.src.constants
    }
    constants |= {name: getattr(metadata, name) for name in ("num_warps", "num_stages", "num_ctas")}
    # Warps and stages change only the speed.
    names = [p.name for p in function.params if p.is_constexpr]
    rules = {k: rule for k, rule in _rules_of(function).items() if k in names} if names else {}
    given = [p.name for p in function.params if not p.is_constexpr]
    return Premises(rules, given, constants) if rules else None


def _rules_of(function: Any) -> Rules:
    """A compiled kernel does not refer to the decorators above its function, so they are sought."""
    with contextlib.suppress(KeyError):
        return _known[function]
    kind = sys.modules["triton.runtime.autotuner"].Heuristics
    rules: Rules = {}
    for wrapper in (*gc.get_objects(), *_chain(function.fn.__globals__.get(function.__name__))):
        if issubclass(type(wrapper), kind) and any(one is function for one in _chain(wrapper)):
            rules |= wrapper.values
    _known[function] = rules
    return rules


def _chain(wrapper: Any) -> list[Any]:
    return [] if wrapper is None else [wrapper, *_chain(getattr(wrapper, "fn", None))]
