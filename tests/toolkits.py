"""Tools that only some tests need."""

import os
import sysconfig
from pathlib import Path

import pytest

from fragprobe.probe.toolchain import Toolchain


def lacking(reason):
    """A missing tool skips a test on a user's machine, and fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


def newest():
    found = max(Path(sysconfig.get_path("purelib"), "nvidia").glob("cu*/bin/nvcc"), default=None)
    return Toolchain(str(found or lacking("needs the toolkit extra")))


def cuda_12():
    return Toolchain(os.environ.get("NVCC_12") or lacking("needs CUDA 12.9's nvcc in NVCC_12"))
