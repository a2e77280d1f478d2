"""Load the build of the core that suits this processor."""

import os
import sysconfig
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from fragprobe.errors import Unavailable
from fragprobe.machine.variants import CORE, source_digest, usable_variant


@cache
def core() -> Any:
    """The functions of `core/entries.py`, which take a number for each pointer. Raises `Unavailable`."""
    name = f"_core_{usable_variant()}{sysconfig.get_config_var('EXT_SUFFIX')}"
    path = Path(os.environ.get("FRAGPROBE_CORE") or CORE.parent / name)
    spec = spec_from_file_location("_core", path)
    if not (spec and spec.loader and path.exists()):
        raise Unavailable(
            "fragprobe was installed without the compiled core that runs kernels. Install a C compiler and "
            "Python's headers (gcc and python3-dev on Debian), and then install fragprobe again."
        )
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if source_digest() != module.DIGEST:
        raise Unavailable("The core's source has changed. Build it again: python -m fragprobe.machine.build")
    return module
