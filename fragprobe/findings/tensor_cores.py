"""The words for what a kernel can do wrong with the tensor cores and their memory."""

import re

from fragprobe.findings.faults import VERBS, WARNINGS, WORDINGS, Case, bad_access, plainly
from fragprobe.findings.names import block_name, shared_extent, warp_name
from fragprobe.findings.stalls import explain_wait
from fragprobe.ir.codes import PIECE, TENSOR_COLUMNS, TENSOR_LANES, WARP, Code
from fragprobe.ir.rules import Basic, Tensor, Touch, Uniform
from fragprobe.machine.observations import PeerWait, RegisterWait, RoomWait
from fragprobe.machine.records.matrix import ALLOCATION_UNIT, Role
from fragprobe.ptx.errors import Finding, Site

_UNIFORMS = {
    Uniform.ADDRESS: "address",
    Uniform.STRIDE: "stride",
    Uniform.A_DESCRIPTOR: "descriptor of A",
    Uniform.B_DESCRIPTOR: "descriptor of B",
    Uniform.SCALE_D: "scale-d",
    Uniform.TENSOR_ADDRESS: "tensor-memory address",
    Uniform.COLUMN_COUNT: "number of columns",
}
_ROLES = {
    Role.A: "A",
    Role.C: "D",
    Role.METADATA: "the metadata",
    Role.A_SCALES: "A's scale factors",
    Role.B_SCALES: "B's scale factors",
}


def _columns(allocated: int) -> str:
    """Such as "columns 0 to 63"."""
    runs = (each.span() for each in re.finditer("1+", f"{allocated:b}"[::-1]))
    spans = " and ".join(f"{ALLOCATION_UNIT * start} to {ALLOCATION_UNIT * end - 1}" for start, end in runs)
    return f"columns {spans}" if spans else "no columns"


@explain_wait.register
def _for_room(wait: RoomWait) -> str:
    held = _columns(wait.allocated)
    return (
        f"{wait.columns} free columns of tensor memory; of {TENSOR_COLUMNS}, its block has allocated {held}"
    )


@explain_wait.register
def _for_peer(wait: PeerWait) -> str:
    return "the other block of its pair, since a cta_group::2 allocation or free may block until both come"


@explain_wait.register
def _for_registers(wait: RegisterWait) -> str:
    shares, count = " + ".join(map(str, wait.shares)), len(wait.shares)
    return (
        f"{wait.wanted} registers. One thread of each warpgroup would then have {shares} = "
        f"{sum(wait.shares):,}, but they started with only {count} x {wait.entry} = {count * wait.entry:,}"
    )


def _part_of_warpgroup(case: Case) -> Finding:
    message = (
        f"{case.who} executes setmaxnreg, and {warp_name(case.launch, case.fault.values[0])} of the same "
        "warpgroup exits without doing so. All its warps must."
    )
    return case.finding("divergent", "instruction", message)


def _no_fence(case: Case) -> Finding:
    gap = "since it last wrote the accumulator" if case.fault.values[0] else "before it"
    message = f"{case.who} starts a wgmma with no wgmma.fence {gap}. ptxas adds one, which can cost speed."
    return case.finding("wgmma-fence", "wgmma", message)


def _no_wait(case: Case) -> Finding:
    wgmma, touch = case.fault.values[:2]
    deed = "reads an accumulator" if touch == Touch.LOAD else "writes a register of A or D"
    message = (
        f"{case.who} {deed} before a commit_group and a wait_group have covered its wgmma. "
        "ptxas makes it wait, and may run all multiplies one after the other for that."
    )
    finding = case.finding("wgmma-wait", Touch(touch).name.lower(), message)
    return finding._replace(sites=(*finding.sites, Site("wgmma", wgmma.stack)))


def _not_uniform(case: Case) -> Finding:
    name, own, first, size, count = case.fault.values[:5]
    own, first = (int(each != 0) if name == Uniform.SCALE_D else each % 2**64 for each in (own, first))
    spelling = "#x" if max(own, first) >> 24 else ","
    message = (
        f"{case.who} gives {own:{spelling}} as the {_UNIFORMS[name]}, where the first thread of its "
        f"{'warp' if size == WARP else 'warpgroup'} gives {first:{spelling}}. All must give the same."
    )
    return case.finding("divergent", "instruction", message)._replace(count=count)


def _matrix_address(case: Case) -> Finding:
    space, touch, lower, upper, alignment = case.fault.values[:5]
    rule = Basic.MISALIGNED if alignment else Basic.NOT_SHARED
    fault = case.fault._replace(rule=rule, values=(space, touch, 0, upper << 32 | lower, alignment))
    return bad_access(case._replace(fault=fault))


def _bad_access(case: Case) -> Finding:
    finding = bad_access(case)
    if case.fault.place.operation.code != Code.CHECK_ADDRESS:
        return finding
    reason = "On sm_75, ldmatrix needs a valid address even in the lanes whose rows it does not return."
    return finding._replace(message=f"{finding.message} {reason}")


def _stride(case: Case) -> Finding:
    stride, touch, is_row_major, alignment, step = case.fault.values[:5]
    message = (
        f"{case.who} gives a stride of {stride:,} elements. Each {'row' if is_row_major else 'column'} "
        f"must start at a multiple of {alignment} bytes, so the stride must be a multiple of {step}."
    )
    return case.finding("misaligned", Touch(touch).name.lower(), message)


def _stray_descriptor(case: Case) -> Finding:
    name, descriptor, field, first, last = case.fault.values
    cause = f"whose {field} byte offset is {getattr(descriptor, field):,} and " if field else ""
    message = (
        f"{case.who} reads {name} through a descriptor {cause}whose start address is {descriptor.start:,}. "
        f"That spans addresses {first:,} to {last:,}, and the block's shared memory is "
        f"{shared_extent(case.launch)}. The descriptor's fields count in units of {PIECE} bytes."
    )
    return case.finding("out-of-bounds", "load", message)


def _wrong_lanes(case: Case) -> Finding:
    (count, lane), warp = case.fault.values[:2], case.fault.thread.number // WARP
    kind, problem, own = "misaligned", f"which is no multiple of {count}", warp * WARP % TENSOR_LANES
    if case.fault.rule == Tensor.OTHER_QUARTER:
        kind, problem = "out-of-bounds", f"but warp {warp} can reach only lanes {own} to {own + WARP - 1}"
    message = (
        f"{case.who} uses {count} lanes of tensor memory from lane {lane:,} (bits 16 to 31 of the address), "
        f"{problem}."
    )
    return case.finding(kind, "instruction", message)


def _illegal_lane(case: Case) -> Finding:
    name, address, legal = case.fault.values
    if case.fault.rule == Tensor.LANE_UNLIKE_D:
        wanted = f"that of D, which is {legal}"
    else:
        wanted = " or ".join(map(str, legal)) if len(legal) < 3 else f"below {len(legal)}"
    message = (
        f"{case.who} gives {address:#x} as the address of {name}. "
        f"Its lane (bits 16 to 31) is {address >> 16:,}, and must be {wanted}."
    )
    return case.finding("misaligned", "instruction", message)


def _stray_columns(case: Case) -> Finding:
    first, last, touch, role, block, allocated = case.fault.values
    names: dict[int, str] = {Code.TENSOR_MULTIPLY: _ROLES[role], Code.TENSOR_FILL: "the copy"}
    message = (
        f"{case.who} {VERBS[touch]} {names.get(case.fault.place.operation.code, 'its values')} in columns "
        f"{first:,} to {last:,} of tensor memory, but {block_name(case.launch, block)} has allocated "
        f"{_columns(allocated)}."
    )
    return case.finding("out-of-bounds", Touch(touch).name.lower(), message)


def _not_allocated(case: Case) -> Finding:
    count, address, allocated = case.fault.values[:3]
    problem = (
        f"frees {count} columns at address {address:#x}, but its block has allocated {_columns(allocated)}"
    )
    return case.finding("out-of-bounds", "instruction", f"{case.who} {problem}.")


def _leak(case: Case) -> Finding:
    message = (
        f"{block_name(case.launch, case.fault.thread.block).capitalize()} exits with "
        f"{_columns(case.fault.values[0])} of tensor memory still allocated. "
        "It must free them with tcgen05.dealloc."
    )
    return case.finding("trap", "alloc", message)


WORDINGS[Basic.STRAY] = WORDINGS[Basic.MISALIGNED] = _bad_access
WORDINGS |= {
    Tensor.NOT_UNIFORM: _not_uniform,
    Tensor.MATRIX_ADDRESS: _matrix_address,
    Tensor.STRIDE: _stride,
    Tensor.SELECTOR: plainly(
        "out-of-bounds", "multiply", "selects its scale factors with {0}, and this instruction takes {1}."
    ),
    Tensor.STRAY_DESCRIPTOR: _stray_descriptor,
    Tensor.ILLEGAL_DESCRIPTOR: plainly("out-of-bounds", "descriptor", "gives {0}. {1}"),
    Tensor.NO_PAIR: plainly(
        "out-of-bounds",
        "instruction",
        "uses cta_group::2, which needs a pair of blocks, in a cluster of {0}.",
    ),
    Tensor.MULTICAST_MASK: plainly(
        "out-of-bounds", "mbarrier", "gives {0:#b} as the multicast mask, in a cluster of {1}."
    ),
    **dict.fromkeys((Tensor.OTHER_QUARTER, Tensor.LANE_MISALIGNED), _wrong_lanes),
    **dict.fromkeys((Tensor.ILLEGAL_LANE, Tensor.LANE_UNLIKE_D), _illegal_lane),
    Tensor.STRAY_COLUMNS: _stray_columns,
    Tensor.COLUMN_COUNT: plainly(
        "out-of-bounds",
        "instruction",
        "gives {0:,} as the number of columns, which must be 32, 64, 128, 256 or 512.",
    ),
    Tensor.RELINQUISHED: plainly(
        "trap", "instruction", "allocates after its block's tcgen05.relinquish_alloc_permit."
    ),
    Tensor.PAIR_DISAGREES: plainly(
        "divergent", "instruction", "allocates {0} columns, and the other block of its pair {1}."
    ),
    Tensor.NOT_ALLOCATED: _not_allocated,
    Tensor.FREED_TWICE: plainly(
        "out-of-bounds", "instruction", "frees the {0} columns at address {1} a second time."
    ),
    Tensor.LEAK: _leak,
    Tensor.OFFSET_AS_ADDRESS: plainly(
        "out-of-bounds",
        "mbarrier",
        "gives the shared offset {0:,} to a tcgen05.commit that takes a generic address. "
        "That works only because ptxas drops the address's upper half. Add .shared::cluster.",
    ),
    Tensor.LANE_OF_PAIR: plainly(
        "out-of-bounds",
        "instruction",
        "uses lane {0} of tensor memory, whose last is 127. The second block of a pair counts its lanes "
        "from 0 too. Published kernels count on a GPU to ignore the extra bit.",
    ),
    Tensor.LANE_WITHOUT_QUARTER: plainly(
        "out-of-bounds",
        "instruction",
        "uses lane {0} of tensor memory, but its warp's lanes start at {1}, and it gets those. "
        "Published kernels count on a GPU to ignore the bits of the address that name the warp.",
    ),
    Tensor.GROWING_ALLOCATION: plainly(
        "allocation",
        "alloc",
        "allocates {0} columns after its block has allocated {1}. The ISA says that the number should not "
        "grow. Allocate the larger part first.",
    ),
    Tensor.HOLDS_AND_WAITS: plainly(
        "allocation",
        "alloc",
        "allocates {0} columns while it holds {1}. {2} such blocks fit on a multiprocessor, and if each got "
        "its first columns, all would wait for ever. Allocate them at once.",
    ),
    Tensor.REGISTERS_WRONG_WAY: plainly(
        "trap", "instruction", "has {1} registers, so {opcode} cannot make them {0}."
    ),
    Tensor.REGISTERS_OF_PART: _part_of_warpgroup,
    Tensor.NO_WGMMA_FENCE: _no_fence,
    Tensor.NO_WGMMA_WAIT: _no_wait,
}
WARNINGS |= {
    Tensor.OFFSET_AS_ADDRESS,
    Tensor.LANE_OF_PAIR,
    Tensor.LANE_WITHOUT_QUARTER,
    Tensor.GROWING_ALLOCATION,
    Tensor.HOLDS_AND_WAITS,
    Tensor.NO_WGMMA_FENCE,
    Tensor.NO_WGMMA_WAIT,
}
