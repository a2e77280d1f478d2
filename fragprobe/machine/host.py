"""The rare operations that the core leaves to Python: printf, assert, malloc and their like."""

import ctypes
from functools import partial, singledispatch

from fragprobe.ir.codes import ALL
from fragprobe.ir.operation import IsConstant, LibraryCall, Refusal
from fragprobe.ir.rules import Basic
from fragprobe.machine.loader import core
from fragprobe.machine.observations import Broken
from fragprobe.machine.printf import Read, formatted, read_string
from fragprobe.machine.scene import Scene, lanes_in
from fragprobe.machine.shadows import HEAP_NAME
from fragprobe.ptx.errors import NotImplementedPtx


class CoreFault(Exception):
    """The worker has the report."""


@singledispatch
def carry_out(detail: object, scene: Scene) -> None:
    """For the current operation's lanes. May raise `Broken` or `CannotRun`."""
    raise TypeError(detail)


@carry_out.register
def _refuse(detail: Refusal, scene: Scene) -> None:
    raise NotImplementedPtx(detail.message)


@carry_out.register
def _find_constants(detail: IsConstant, scene: Scene) -> None:
    for lane in lanes_in(scene.w.lanes):
        allocation = scene.memory.find(scene.wide_source(0, lane))
        scene.set_results(lane, ALL if allocation and allocation.space == "const" else 0)


@carry_out.register
def _call_library(detail: LibraryCall, scene: Scene) -> None:
    templates: dict[int, bytes] = {}
    for lane in lanes_in(scene.w.lanes):
        first, read, result = scene.wide_source(0, lane), partial(_read, scene, lane), 0
        if detail.name == "vprintf":
            result = _print(scene, read, templates, first, scene.wide_source(2, lane)) if first else -1
        elif detail.name == "__assertfail":
            raise Broken(Basic.ASSERTION, read_string(read, first).decode(errors="replace"))
        elif detail.name == "malloc":
            result = scene.memory.allocate(first, HEAP_NAME) or 0
            if result and first:
                scene.memory.shadows.forget_contents(result)
        elif first:
            allocation = scene.memory.find(first, 0)
            if not (allocation and allocation.name == HEAP_NAME and scene.memory.free(first)):
                raise Broken(Basic.BAD_FREE, first, lanes=1 << lane)
        scene.set_results(lane, result)
    scene.w.changes += 1


def _print(scene: Scene, read: Read, templates: dict[int, bytes], template: int, buffer: int) -> int:
    if template not in templates:
        templates[template] = read_string(read, template)
    text, count = formatted(read, templates[template], buffer)
    scene.output(text)
    return count


def _read(scene: Scene, lane: int, address: int, size: int) -> bytes:
    found = core().find_bytes(scene.w.address, (address + 2**63) % 2**64 - 2**63, size, lane)
    if not found:
        raise CoreFault
    return ctypes.string_at(found, size)
