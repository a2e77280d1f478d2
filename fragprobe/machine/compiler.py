"""The C compiler that builds the core, and what this machine lacks for that."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory


def compiler_command() -> list[str]:
    """For an extension module of this Python."""
    name = os.environ.get("CC") or next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    folders = dict.fromkeys(map(sysconfig.get_path, ("include", "platinclude")))
    return [*shlex.split(name), "-fPIC", "-shared", *(f"-I{each}" for each in folders)]


def missing_requirement() -> str | None:
    """Found by trying, so that a later error of the compiler can only be a fault in the core."""
    if sys.platform != "linux" or sys.maxsize < 2**32:
        return "64-bit Linux"
    if not _can_include("stdlib.h"):
        return f"a C compiler (gcc on Debian), and `{compiler_command()[0]}` is missing or does not work"
    if not _can_include("Python.h"):
        return f"Python's headers (python3-dev on Debian), which {sysconfig.get_path('include')} lacks"
    return None


def _can_include(header: str) -> bool:
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "trial.c")
        source.write_text(f"#include <{header}>\n")
        command = [*compiler_command(), str(source), "-o", str(source.with_suffix(".so"))]
        try:
            return subprocess.run(command, capture_output=True).returncode == 0
        except OSError:
            return False
