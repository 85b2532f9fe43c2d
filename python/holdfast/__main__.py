"""The `holdfast` command."""

import os
import signal
import sys

from holdfast import _core


def main() -> int:
    # It runs in C++, where Python's handlers would get no turn.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    return _core._command([os.fsencode(word) for word in sys.argv])


if __name__ == "__main__":
    sys.exit(main())
