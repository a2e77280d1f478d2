"""Load the build of the core that suits this processor."""

import os
import sysconfig
from functools import cache
from importlib.machinery import ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from fragprobe.errors import Unavailable
from fragprobe.machine.variants import CORE, file_name, source_digest, usable_variant

_REBUILD = "Install fragprobe again or, in a clone, run: python -m fragprobe.machine.build"


@cache
def core() -> Any:
    """The functions of `core/entries.py`, which take a number for each pointer. Raises `Unavailable`."""
    path = core_path()
    loader = ExtensionFileLoader("_core", str(path))
    spec = spec_from_loader(loader.name, loader)
    assert spec
    try:
        module = module_from_spec(spec)
    except ImportError as error:
        raise Unavailable(f"The compiled core cannot be loaded: {error}. {_REBUILD}") from None
    loader.exec_module(module)
    if source_digest() != module.DIGEST:
        raise Unavailable(f"The compiled core at {path} was built from another source. {_REBUILD}")
    return module


def core_path() -> Path:
    """Raises `Unavailable`."""
    if chosen := os.environ.get("FRAGPROBE_CORE"):
        return Path(chosen).absolute()
    folders = [CORE.parent]
    if (CORE.parents[2] / "hatch_build.py").exists():  # in a clone, the checkout hides an installed copy
        folders.append(Path(sysconfig.get_path("platlib"), "fragprobe/machine"))
    for folder in folders:
        if (path := folder / file_name(usable_variant())).exists():
            return path
    raise Unavailable(_explain_absence())


def _explain_absence() -> str:
    from fragprobe.machine.compiler import missing_requirement

    cause = "fragprobe was installed without the compiled core that runs kernels."
    remedy = "install fragprobe again, with pip's --force-reinstall and --no-cache-dir."
    if missing := missing_requirement():
        return f"{cause} Building it needs {missing}. When you have that, {remedy}"
    return f"{cause} This machine has what it takes to build it, so {remedy}"
