"""The words for the rules of bulk copies."""

from fragprobe.findings.faults import SPACE_NAMES, WARNINGS, WORDINGS, Case, bad_access, plainly
from fragprobe.findings.names import block_name, shared_extent
from fragprobe.ir.codes import CLEARED_UNIT, PARAMETER_WINDOW, PIECE
from fragprobe.ir.rules import Basic, Bulk
from fragprobe.ptx.errors import Finding
from fragprobe.ptx.tensor_map import IllegalTensorMap, decode
from fragprobe.ptx.tensor_map_bits import SIZE
from fragprobe.ptx.tensor_map_modes import ELEMENTS


def _bad_address(case: Case) -> Finding:
    rule, space, touch, lower, upper, alignment = case.fault.values
    values = (space, touch, 0, upper << 32 | lower, alignment)
    return bad_access(case._replace(fault=case.fault._replace(rule=Basic(rule), values=values)))


def _stray_box(case: Case) -> Finding:
    finding, address = bad_access(case), case.fault.values[4]
    if address >> 32 == PARAMETER_WINDOW:
        encoded = case.launch.parameters[address % 2**32 :][:SIZE]
    else:
        encoded = case.memory.view(address, SIZE).tobytes()
    try:
        tensor = decode(encoded)
    except IllegalTensorMap:  # the kernel has overwritten it since
        return finding
    advice = (
        f" Its tensor map has globalAddress {tensor.address:#x}, globalDim {list(tensor.dims)} "
        f"and globalStrides {list(tensor.strides)}."
    )
    return finding._replace(message=finding.message + advice)


def _illegal_map(case: Case, problem: str) -> Finding:
    return case.finding("out-of-bounds", "tensor map", f"{case.who} uses an illegal tensor map: {problem}")


def _misplaced_map(case: Case) -> Finding:
    space = SPACE_NAMES[case.fault.values[0]]
    return _illegal_map(case, f"it is in {space} memory. It must be global, constant or __grid_constant__.")


def _huge_box(case: Case) -> Finding:
    room = f"the block's shared memory: {shared_extent(case.launch)}"
    return _illegal_map(case, f"boxDim makes {case.fault.values[0]:,} bytes, more than {room}.")


def _misaligned_corner(case: Case) -> Finding:
    column, multiple, element = case.fault.values[:3]
    message = (
        f"{case.who} starts a box at coordinate {column:,} of axis 0. "
        f"For {ELEMENTS[element].name} elements it must be a multiple of {multiple}."
    )
    return case.finding("misaligned", "copy", message)


def _negative_corner(case: Case) -> Finding:
    count, *words = case.fault.values
    corner = [(word + 2**31) % 2**32 - 2**31 for word in words[:count]]
    message = f"{case.who} stores a box at the coordinates {corner}. Only a load may have negative ones."
    return case.finding("out-of-bounds", "store", message)


def _partial_clearing(case: Case) -> Finding:
    size = case.fault.values[1] << 32 | case.fault.values[0]
    message = f"{case.who} clears {size:,} bytes, which is not a multiple of {CLEARED_UNIT}."
    return case.finding("misaligned", "store", message)


def _wide_multicast(case: Case) -> Finding:
    size = case.launch.cluster_size
    message = f"{case.who} multicasts with the mask {case.fault.values[0]:#b}"
    message += f", and the cluster has only {size} block{'s' if size > 1 else ''}."
    return case.finding("out-of-bounds", "store", message)


def _far_mbarrier(case: Case) -> Finding:
    target, signalled, is_paired = case.fault.values[:3]
    message = (
        f"{case.who} sends data to rank {target} of its cluster, and counts it on an mbarrier of rank "
        f"{signalled}. Both must be in one {'pair of blocks' if is_paired else 'block'}."
    )
    return case.finding("out-of-bounds", "mbarrier", message)


def _outlives_own_block(case: Case) -> Finding:
    message = (
        f"{case.who} starts a copy that uses its block's shared memory, and the block exits without waiting "
        "for it. CUDA does not promise to keep the memory until then, although an H200 does."
    )
    return case.finding("early-exit", "copy", message)


def _outlives_other_block(case: Case) -> Finding:
    message = (
        f"{case.who} starts a copy to the shared memory of {block_name(case.launch, case.fault.values[0])}, "
        "which can exit before the data has come. That block must wait for the copy's mbarrier."
    )
    return case.finding("race", "copy", message)


WORDINGS |= {
    Bulk.BAD_ADDRESS: _bad_address,
    Bulk.PARTIAL_PIECE: plainly(
        "misaligned", "copy", f"asks for {{0:,}} bytes, which is not a multiple of {PIECE}."
    ),
    Bulk.HUGE_COPY: plainly(
        "out-of-bounds", "copy", "copies {0:,} bytes, which is more than shared memory holds."
    ),
    Bulk.WIDE_MARGIN: plainly(
        "out-of-bounds", "copy", f"ignores {{0:,}} bytes at one end of a copy, and the most is {PIECE - 1}."
    ),
    Bulk.PARTIAL_CLEARING: _partial_clearing,
    Bulk.WIDE_MULTICAST: _wide_multicast,
    Bulk.FAR_MBARRIER: _far_mbarrier,
    Bulk.ILLEGAL_MAP: lambda case: _illegal_map(case, case.fault.values[0]),
    Bulk.MISPLACED_MAP: _misplaced_map,
    Bulk.HUGE_BOX: _huge_box,
    Bulk.MISALIGNED_CORNER: _misaligned_corner,
    Bulk.NEGATIVE_CORNER: _negative_corner,
    Bulk.STRAY_BOX: _stray_box,
    Bulk.OUTLIVES_OWN_BLOCK: _outlives_own_block,
    Bulk.OUTLIVES_OTHER_BLOCK: _outlives_other_block,
}
WARNINGS |= {Bulk.OUTLIVES_OWN_BLOCK}
