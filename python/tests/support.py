import contextlib
import gc
import itertools
import re
import subprocess
import sys
import textwrap
import time

import holdfast as hf
import pytest


@contextlib.contextmanager
def refused(text, kind=hf.GraphError):
    """The block's one statement must raise an error that names its line and has `text`."""
    caller = sys._getframe(2)
    place = f"{caller.f_code.co_filename.rsplit('/', 1)[-1]}:{caller.f_lineno + 1}: "
    with pytest.raises(kind, match=re.escape(text)) as caught:
        yield
    assert str(caught.value).startswith(place)


def goes(reference):
    """Whether a weak reference dies soon: the release thread may be the last owner."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        gc.collect()
        if reference() is None:
            return True
        time.sleep(0.01)
    return False


def slowly(module, seconds):
    g = hf.GraphBuilder()
    g.kernel(module.kernel("spin"), hf.Shape(), int(seconds * 2e9))
    return g.instantiate()


def script(text):
    """Runs a program in a process of its own."""
    program = "import numpy as np, holdfast as hf\n" + textwrap.dedent(text)
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )


class Described:
    """Has a device array's description and no memory, which is all that a builder looks at."""

    addresses = itertools.count(1 << 40, 1 << 24)

    def __init__(self, shape=(4,), typestr="<f4", read_only=False, offset=0, **more):
        data = (next(self.addresses) + offset, read_only)
        self.__cuda_array_interface__ = dict(version=3, shape=shape, typestr=typestr, data=data)
        self.__cuda_array_interface__.update(more)
