"""Tells whether a tensor has moved.

PyTorch's calls for that take 0.1 µs each, at every launch. So a launch first looks at the words in
which PyTorch keeps those numbers. A probe shows where they are, and if it does not, the calls are
always made.
"""

import ctypes
import functools
import sys
from typing import Any

WORD = ctypes.sizeof(ctypes.c_size_t)


class Watch:
    """Keeps a tensor's storage, but not the tensor."""

    def __init__(self, tensor: Any) -> None:
        self._storage = storage = tensor.untyped_storage()
        self._start, self._bytes = storage.data_ptr(), storage.nbytes()
        self._address = tensor.data_ptr()
        words = [base + at for (base, _, _), at in zip(_facts(tensor), _layout(), strict=False)]
        self.tensor_words, self.storage_words = words[:3], words[3:]

    def __call__(self, tensor: Any) -> bool:
        """Whether it has moved. `tensor` is `None` once nobody has it."""
        return bool(
            self._storage.data_ptr() != self._start
            or self._storage.nbytes() < self._bytes
            or (tensor is not None and tensor.data_ptr() != self._address)
        )


def _facts(tensor: Any) -> list[tuple[int, int, int]]:
    """For each number: the object that holds it, how many words that surely has, and its value."""
    storage = tensor.untyped_storage()
    return [
        (id(tensor), 4, tensor._cdata),
        (tensor._cdata, 22, storage._cdata),
        (tensor._cdata, 22, tensor.storage_offset()),
        (storage._cdata, 10, storage.data_ptr()),
        (storage._cdata, 10, storage.nbytes()),
    ]


@functools.cache
def _layout() -> list[int]:
    """The offset of each of those, or none at all."""
    torch = sys.modules["torch"]
    probe = torch.empty(1237, dtype=torch.int32, device="cpu")[1201:]
    try:
        return [
            WORD * list((ctypes.c_size_t * words).from_address(base)).index(value)
            for base, words, value in _facts(probe)
        ]
    except ValueError:
        return []
