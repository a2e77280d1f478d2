"""Kernels that a library such as CuPy writes for its own operations. hooks/literals.py names their files.

The user answers for the arrays that such a kernel gets, but not for how its threads work together.
"""

from fragprobe.findings.source_paths import GENERATED
from fragprobe.machine.launch import Launch
from fragprobe.ptx.errors import Finding


def is_generated(launch: Launch) -> bool:
    return any(map(GENERATED.search, launch.kernel.function.module.files.values()))


def with_callers(finding: Finding, launch: Launch) -> Finding:
    """The lines of such a kernel go on with those of the Python that launched it."""
    if not is_generated(launch):
        return finding
    lines = launch.python_lines()
    return finding._replace(sites=tuple(each._replace(stack=each.stack + lines) for each in finding.sites))
