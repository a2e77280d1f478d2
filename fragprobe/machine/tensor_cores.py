"""What Python does for the tensor cores: their details, their descriptors and their waits."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.ir import matrices as ir
from fragprobe.ir.codes import PIECE, WARP, Code, Engine
from fragprobe.ir.operation import Operation
from fragprobe.ir.program import Routine
from fragprobe.ir.rules import Tensor
from fragprobe.ir.shared_operand import SharedOperand
from fragprobe.machine.c import Address, Words, record
from fragprobe.machine.core.clocks import WARPS_IN_WARPGROUP
from fragprobe.machine.encoding import encode_detail
from fragprobe.machine.observations import Broken, PeerWait, RegisterWait, RoomWait, TeamWait
from fragprobe.machine.plans import SHAPES, encode_copy, encode_product, encode_rearrangement
from fragprobe.machine.questions import answers
from fragprobe.machine.records.matrix import TensorMemory, Transfer
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import Group, Stage, Warp
from fragprobe.machine.rounding_rules import find_rule
from fragprobe.machine.scene import Scene, register_of
from fragprobe.machine.stalls import WAIT_READERS, groups_of, reads_wait
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.types import Array
from fragprobe.smem import tcgen05_descriptor
from fragprobe.smem.descriptor import Descriptor

_NEWER_DESCRIPTORS = 107
"""This architecture gives a meaning to bits that the others reserve."""

_table_of = lru_cache(maxsize=256)(encode_rearrangement)


@encode_detail.register
def _encode_rearrangement(detail: ir.Rearrangement, routine: Routine) -> Address:
    return _table_of(detail)


@encode_detail.register
def _encode_transfer(detail: ir.Transfer, routine: Routine) -> Address:
    sizes = {"lanes": detail.lanes, "columns": detail.columns, "parts": detail.parts}
    return record(Transfer, table=_table_of(detail.rearrangement), second_part=detail.second_part, **sizes)


def selected(scene: Scene, key: Sequence[int]) -> ir.Product | ir.Copy:
    """What the current operation does, given the values of its selecting sources."""
    detail = scene.operation.detail
    assert isinstance(detail, ir.Multiply)
    try:
        return scene.encoded.program.target.matrices.once((detail.number, *key), lambda: detail.select(key))
    except ir.Illegal as error:
        raise _broken(scene, error) from None


@answers(Topic.MULTIPLY)
def plan_multiply(scene: Scene, key: Sequence[int]) -> Address:
    work, target = selected(scene, key[1:]), scene.encoded.program.target
    if isinstance(work, ir.Copy):
        return target.matrices.once(work, lambda: encode_copy(work))
    rule = find_rule(target.arch, work, target.bit_exact, target.matrices.rounding_rules)
    return target.matrices.once((work, rule), lambda: encode_product(work, rule))


@answers(Topic.DESCRIPTOR)
def find_pieces(scene: Scene, key: Sequence[int]) -> Address:
    """The addresses of an operand's pieces, which all lie in shared memory."""
    operand, value, shared = SHAPES[key[0]], key[2] << 32 | key[1], scene.launch.shared_range
    descriptor = decode_descriptor(scene, operand, value)
    addresses, first, end = _pieces(operand, descriptor)
    if shared.start <= first and end <= shared.stop:
        return Words(addresses)

    def end_with(**fields: int) -> int:
        return _pieces(operand, descriptor._replace(**fields))[2]

    field = ""
    if first >= shared.start and end_with(leading=0, stride=0) <= shared.stop:
        field = "leading" if end_with(leading=0) < end_with(stride=0) else "stride"  # which reaches further
    lane = scene.w.lanes & -scene.w.lanes
    raise Broken(Tensor.STRAY_DESCRIPTOR, operand.name, descriptor, field, first, end - 1, lanes=lane)


def decode_descriptor(scene: Scene, operand: SharedOperand, value: int) -> Descriptor:
    """For the current operation."""
    if scene.operation.engine == Engine.WGMMA:
        return Descriptor.decode(value)
    try:
        descriptor = tcgen05_descriptor.decode(value)
        tcgen05_descriptor.require_swizzle(descriptor, operand.in_bytes)
    except BadInput as error:
        given = f"{value:#018x} as the descriptor of {operand.name}"
        raise _broken(scene, ir.Illegal(Tensor.ILLEGAL_DESCRIPTOR, given, error)) from None
    if tcgen05_descriptor.has_absolute_leading(value):
        raise _refusal(scene, "an absolute leading address (bit 52 of a descriptor)")
    return descriptor


@lru_cache(maxsize=1024)
def _pieces(operand: SharedOperand, descriptor: Descriptor) -> tuple[Array, int, int]:
    """With where they start and end."""
    addresses = operand.addresses(descriptor)
    return addresses.astype(np.uint32), int(addresses.min()), int(addresses.max()) + PIECE


def _broken(scene: Scene, error: ir.Illegal) -> Exception:
    if (
        error.rule == Tensor.ILLEGAL_DESCRIPTOR
        and scene.encoded.program.target.arch.number == _NEWER_DESCRIPTORS
    ):
        return _refusal(scene, f"{error.values[0]}, which is illegal on sm_100,")
    return Broken(error.rule, *error.values)


def _refusal(scene: Scene, what: str) -> NotImplementedPtx:
    return NotImplementedPtx(f"fragprobe does not implement {what} in {scene.operation.statement.opcode}.")


WAIT_READERS[Code.MULTIPLY] = WAIT_READERS[Code.TOGETHER]


@reads_wait(Code.WARPGROUP_MULTIPLY)
def _for_warpgroup(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    first = warp.number % scene.launch.warps_in_block // WARPS_IN_WARPGROUP * WARPS_IN_WARPGROUP
    warps = list(warp.block.warps.each(scene.launch.warps_in_block))[first:][:WARPS_IN_WARPGROUP]
    groups = [each for own in warps for each in groups_of(own)]
    return TeamWait(
        WARP * WARPS_IN_WARPGROUP,
        sum(each.existing.bit_count() for each in warps),
        sum(each.alive.bit_count() for each in warps),
        sum(
            each.lanes.bit_count()
            for each in groups
            if (each.place, each.sites) == (group.place, group.sites)
        ),
    )


@reads_wait(Code.SET_REGISTERS)
def _for_registers(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    """Other warps that wait as well count with what they ask for."""
    entry, operations = scene.w.launch.entry_registers, scene.encoded.program.operations
    warps, shares = list(warp.block.warps.each(scene.launch.warps_in_block)), []
    for each in warps[warp.number % len(warps) % WARPS_IN_WARPGROUP :: WARPS_IN_WARPGROUP]:
        waits = (operations[own.place] for own in groups_of(each))
        asked = (wait.number for wait in waits if wait.code == Code.SET_REGISTERS)
        shares.append(next(asked, entry + each.extra_registers))
    return RegisterWait(operation.number, entry, shares)


@reads_wait(Code.TENSOR_FREE)
@reads_wait(Code.TENSOR_ALLOCATE)
def _for_room(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    if group.stage == Stage.ARRIVED:
        return PeerWait()
    columns = int(register_of(warp, group, operation.sources[0])[0])
    return RoomWait(columns, TensorMemory(warp.block.tensor_memory).allocated)
