"""Imports the extension module, and says what to do if it cannot find CUDA."""

import importlib
import re

try:
    importlib.import_module("holdfast._core")
except ImportError as error:
    if missing := re.search(r"lib(?:cudart|nvrtc)\.so\.(\d+)", str(error)):
        raise ImportError(
            f"this Holdfast needs CUDA {missing[1]} ({error}). Install holdfast[cu{missing[1]}] "
            f"with pip, or cuda-version={missing[1]} cuda-cudart-dev cuda-nvrtc with conda, or put "
            "a Toolkit's libraries on LD_LIBRARY_PATH"
        ) from error
    raise
