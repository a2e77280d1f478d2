"""Which probe measures which family, and where it can run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fragprobe.catalog.fragment import Fragment

if TYPE_CHECKING:
    from pathlib import Path

    from fragprobe.probe.interface import Probe
    from fragprobe.toolchain.nvcc import Toolchain

_EMULATED = ("wmma", "simt")
_UNPROBED = ("tcgen05",)


def refusal(fragment: Fragment, executor: str) -> str | None:
    """Why an executor can never measure a fragment, or None if it can."""
    if fragment.family in _UNPROBED:
        return f"{fragment.family} has no probe: its layouts are only documented. Use --source formula."
    if executor == "emulator" and fragment.family not in _EMULATED:
        return (
            "Only a GPU can show where an instruction takes its operands: the emulator would replay a table."
        )
    return None


def needs_new_toolkit(fragment: Fragment) -> bool:
    return _oldest_toolkit(fragment) is not None


def toolkit_refusal(fragment: Fragment, toolchain: Toolchain) -> str | None:
    """Why a toolkit that knows the architecture still cannot compile a fragment's probe."""
    oldest = _oldest_toolkit(fragment)
    if oldest and tuple(map(int, toolchain.version.split(".")[:2])) < oldest:
        return (
            f"{fragment.name} needs CUDA {oldest[0]}.{oldest[1]} or later, and this is {toolchain.version}."
        )
    return None


def _oldest_toolkit(fragment: Fragment) -> tuple[int, int] | None:
    """For an instruction that came later than its architecture."""
    if fragment.family == "ldmatrix" and fragment.dtype == "s8":
        return 13, 4
    if fragment.is_ue8m0_4x:
        return 13, 1
    return None


def includes(fragment: Fragment, toolchain: Toolchain) -> list[Path]:
    """The folders of other people's headers that its probe needs."""
    return [toolchain.cutlass] if fragment.family == "simt" else []


def probe(fragment: Fragment) -> Probe:
    if fragment.family == "wmma":
        from fragprobe.probe import wmma

        return wmma
    if fragment.family == "simt":
        from fragprobe.probe import simt

        return simt
    from fragprobe.probe.instructions import probe_for

    found = probe_for(fragment)
    assert found is not None, "ask `refusal` first"
    return found
