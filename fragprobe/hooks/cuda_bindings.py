"""cuda.bindings has a static copy of the runtime. Its users get the stand-in's functions instead.

Its driver and its NVRTC need no hook, since it looks their functions up.
"""

from __future__ import annotations

import ctypes
import os
from importlib import import_module
from typing import Any

from .runtime import device, stand_in

TESTED_ON = "cuda-bindings 13.5"

_OF_CUDA_12 = {"cudaGetDeviceProperties": ["cudaGetDeviceProperties_v2"]}
"""What its header renames."""
_set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)


def replace_runtime(cyruntime: Any) -> None:
    """Every Cython module that calls the runtime takes its functions from this one's table.

    What stays with the static copy is refused when that asks the driver for its private tables. So is all of
    another major version, whose structs differ from ours.
    """
    if import_module("cuda.bindings").__version__.partition(".")[0] != device().toolkit.partition(".")[0]:
        return
    is_per_thread = int(os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM") or 0)
    suffixes = ("_ptsz", "_ptds", "") if is_per_thread else ("",)
    for name, capsule in cyruntime.__pyx_capi__.items():
        symbols = [*_OF_CUDA_12.get(name, ()), *(name + suffix for suffix in suffixes)]
        if symbol := next((each for each in symbols if hasattr(stand_in, each)), None):
            _set_pointer(capsule, ctypes.cast(stand_in[symbol], ctypes.c_void_p))
