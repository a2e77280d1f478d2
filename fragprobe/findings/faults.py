"""The words for each rule that a single operation can break."""

from collections.abc import Callable
from typing import NamedTuple

from fragprobe.findings.names import UNNAMED_SHARED, block_name, shared_extent, shared_variable, thread_name
from fragprobe.ir.codes import MAX_CALL_DEPTH, MAX_STACK_BYTES, RANK_SHIFT, Space
from fragprobe.ir.lower.barriers import MAX_MBARRIER_COUNT
from fragprobe.ir.operation import Bounds
from fragprobe.ir.rules import Basic, Rule, Touch
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Fault, MbarrierState
from fragprobe.machine.records.state import BARRIER_COUNT
from fragprobe.ptx.errors import Finding, LimitReached, Site

VERBS = {Touch.LOAD: "reads", Touch.STORE: "writes", Touch.ATOMIC: "updates"}
SPACE_NAMES = {
    Space.GENERIC: "generic",
    Space.GLOBAL: "global",
    Space.CONSTANT: "const",
    Space.PARAMETER: "param",
    Space.LOCAL: "local",
    Space.SHARED: "shared",
    Space.CLUSTER: "shared",
    Space.TENSOR: "tensor",
}
LIMIT = "limit"
"""In place of a kind: fragprobe cannot go on, through no fault of the kernel."""


class Case(NamedTuple):
    fault: Fault
    launch: Launch
    memory: GlobalMemory

    @property
    def who(self) -> str:
        return thread_name(self.launch, self.fault.thread)

    @property
    def opcode(self) -> str:
        return self.fault.place.operation.statement.opcode

    def finding(self, kind: str, role: str, message: str) -> Finding:
        return Finding(kind, message, (Site(role, self.fault.place.stack),), self.fault.threads)


Wording = Callable[[Case], Finding]
WORDINGS: dict[Rule, Wording] = {}
"""Each family of instructions adds its own."""
WARNINGS: set[Rule] = {Basic.TOO_MANY_FLAGS}
"""The breaches that do no harm on a card. The others are findings."""


def plainly(kind: str, role: str, template: str) -> Wording:
    """The template follows the thread's name. It can use the rule's values by their numbers, and {opcode}."""
    return lambda case: case.finding(
        kind, role, f"{case.who} {template.format(*case.fault.values, opcode=case.opcode)}"
    )


def word_fault(case: Case) -> Finding:
    """Raises `LimitReached` for one that is only beyond our limits."""
    finding = WORDINGS[case.fault.rule](case)
    if finding.kind == LIMIT:
        raise LimitReached(finding.message, finding.sites)
    return finding


def describe_mbarrier(state: MbarrierState) -> str:
    arrivals = f"{state.expected:,} arrival{'' if state.expected == 1 else 's'}"
    text = f"the mbarrier at shared address {state.address:,}, whose phase {state.phase} expects "
    if state.pending or state.bytes_expected == state.bytes_arrived:
        text += f"{arrivals}; {state.expected - state.pending:,} came"
        if state.bytes_expected == state.bytes_arrived:
            return text
        text += ". It also expects "
    return text + f"{state.bytes_expected:,} bytes; {state.bytes_arrived:,} arrived"


def bad_access(case: Case) -> Finding:
    space, touch, size, address, _ = case.fault.values[:5]
    address, is_global = address % 2**64, space in (Space.GLOBAL, Space.CONSTANT)
    if is_global or space == Space.GENERIC:
        spelled = f"{address:#x}"
    elif space in (Space.SHARED, Space.CLUSTER) and address % 2**32 >> RANK_SHIFT < case.launch.cluster_size:
        spelled = f"{address % (1 << RANK_SHIFT):,}"
    else:  # a negative index wraps round in 32 bits
        spelled = f"{(address + 2**31) % 2**32 - 2**31:,}"
    action = f"{VERBS[touch]} {size} byte{'s' if size > 1 else ''} at" if size else "uses"
    where = _where(case, Space(space), Touch(touch), address)
    stop = "" if where.endswith("?") else "."
    message = f"{case.who} {action} {SPACE_NAMES[space]} address {spelled}, {where}{stop}"
    kind = "misaligned" if case.fault.rule == Basic.MISALIGNED else "out-of-bounds"
    finding = case.finding(kind, Touch(touch).name.lower(), message)
    return finding._replace(global_address=address if space == Space.GLOBAL else None)


def _where(case: Case, space: Space, touch: Touch, address: int) -> str:
    rule, launch = case.fault.rule, case.launch
    if rule == Basic.MISALIGNED:
        return f"which is not a multiple of {case.fault.values[4]}"
    if rule == Basic.NOT_SHARED:
        return f"but {case.opcode.partition('.')[0]} needs an address in shared memory"
    if rule == Basic.BLOCK_HAS_EXITED:
        first = case.fault.thread.block - case.fault.thread.block % launch.cluster_size
        return f"in {block_name(launch, first + (address % 2**32 >> RANK_SHIFT))}, which has exited"
    if space == Space.LOCAL:
        return f"outside the thread's local variables: {case.fault.values[4]:,} bytes from address 0"
    if space == Space.PARAMETER:
        if touch != Touch.LOAD:
            return "but parameters can only be read"
        return f"outside the kernel's parameters: {len(launch.parameters):,} bytes from address 0"
    if space in (Space.SHARED, Space.CLUSTER):
        return f"outside the block's shared memory: {shared_extent(launch)}"
    return case.memory.describe_stray((address + 2**63) % 2**64 - 2**63)


def _leaves_variable(case: Case) -> Finding:
    touch, offset, size, *variable = case.fault.values
    bounds = Bounds(*variable)
    name, neighbour = "a local variable", ""
    if bounds.space == Space.SHARED:
        name, (other, byte) = (
            shared_variable(case.launch, bounds.start)[0],
            shared_variable(case.launch, bounds.start + offset),
        )
        if other not in (name, UNNAMED_SHARED):
            neighbour = f" Here that is byte {byte:,} of {other}, though ptxas may choose another order."
    extent = f"which has {bounds.size:,} bytes" if offset >= 0 else "before its start"
    action = f"{VERBS[touch]} {size} byte{'s' if size > 1 else ''} at byte {offset:,} of {name}, {extent}."
    return case.finding("out-of-bounds", Touch(touch).name.lower(), f"{case.who} {action}{neighbour}")


def _may_have_exited(case: Case) -> Finding:
    block = case.fault.thread.block
    owner = block_name(case.launch, block - block % case.launch.cluster_size + case.fault.values[0])
    message = f"{case.who} accesses the shared memory of {owner}, which may have exited by then. "
    return case.finding("out-of-bounds", "access", message + "Is a cluster barrier missing before the exit?")


def _read_only(case: Case) -> Finding:
    _, touch, _, address, _ = case.fault.values[:5]
    where = case.memory.shadows.write_restriction(address)
    return case.finding("out-of-bounds", Touch(touch).name.lower(), f"{case.who} writes {where}.")


def _out_of_step(case: Case) -> Finding:
    skipped, later = case.fault.values
    message = (
        f"{case.who} goes round this barrier, and meets the threads that wait here from a later one. "
        "The barriers after that are out of step."
    )
    return Finding(
        "divergent",
        message,
        (Site("wait", skipped.stack), Site("later barrier", later.stack)),
        case.fault.threads,
    )


def _too_many_arrivals(case: Case) -> Finding:
    return case.finding(
        "deadlock",
        "mbarrier",
        f"{case.who} arrives once too often at {describe_mbarrier(case.fault.values[0])}.",
    )


def _large_alloca(case: Case) -> Finding:
    size = case.fault.values[1] << 32 | case.fault.values[0]
    message = f"{case.who} allocates {size:,} bytes on its stack, "
    message += f"which would then pass the limit of {MAX_STACK_BYTES:,} bytes."
    return case.finding(LIMIT, "instruction", message)


def _too_many_flags(case: Case) -> Finding:
    blocks = case.fault.values[0] * case.launch.cluster_size
    message = (
        f"After the first {blocks:,} blocks, this launch has too many locks or flags to follow exactly. "
        "A race with a block that had finished may be missed from there on.\n"
        "Check a launch of no more blocks than that as well."
    )
    return case.finding("partly-checked", "flag", message)


WORDINGS |= {
    Basic.TOO_MANY_FLAGS: _too_many_flags,
    **dict.fromkeys((Basic.STRAY, Basic.MISALIGNED, Basic.NOT_SHARED, Basic.BLOCK_HAS_EXITED), bad_access),
    Basic.BLOCK_MAY_HAVE_EXITED: _may_have_exited,
    Basic.LEAVES_VARIABLE: _leaves_variable,
    Basic.READ_ONLY: _read_only,
    Basic.LONG_COPY: plainly("out-of-bounds", "load", "asks for {0:,} bytes in a copy of {1}."),
    Basic.TRAP: plainly("trap", "trap", "executes {opcode}."),
    Basic.ASSERTION: plainly("trap", "assert", "fails the assertion `{0}`."),
    Basic.BAD_FREE: plainly(
        "out-of-bounds", "free", "frees {0:#x}, which is no live block from a kernel's malloc."
    ),
    Basic.BAD_JUMP: plainly("out-of-bounds", "branch", "jumps through entry {0} of a table of {1}."),
    Basic.NO_FUNCTION: plainly(
        "out-of-bounds", "call", "calls address {0:#x}, where there is no device function."
    ),
    Basic.WRONG_SIGNATURE: plainly(
        "trap", "call", "calls {0} with {1} arguments and {2} results, but it has {3} and {4}."
    ),
    Basic.DEEP_RECURSION: plainly(
        LIMIT,
        "call",
        "is {0:,} calls deep, with {1:,} bytes of stack. "
        f"The limits are {MAX_CALL_DEPTH:,} calls and {MAX_STACK_BYTES:,} bytes. Does the recursion end?",
    ),
    Basic.LARGE_ALLOCA: _large_alloca,
    Basic.BAD_STACK_POINTER: plainly(
        "out-of-bounds", "instruction", "restores a stack pointer that this call never had."
    ),
    Basic.DIVISION_BY_ZERO: plainly("trap", "division", "does a division by zero."),
    Basic.BARRIER_NUMBER: plainly(
        "out-of-bounds", "wait", f"uses barrier {{0}}, and a block has barriers 0 to {BARRIER_COUNT - 1}."
    ),
    Basic.BARRIER_COUNT: plainly(
        "divergent", "wait", "gives the barrier a count of {0} threads, which is not a number of whole warps."
    ),
    Basic.TORN_BARRIER: plainly(
        "divergent",
        "wait",
        "executes this barrier while other lanes of its warp wait at another one. "
        "All lanes of a warp must execute the same.",
    ),
    Basic.BARRIERS_OUT_OF_STEP: _out_of_step,
    Basic.NOT_A_MEMBER: plainly(
        "divergent", "wait", "executes {opcode} with the mask {0:#010x}, which leaves it out."
    ),
    Basic.SECOND_CLUSTER_ARRIVAL: plainly(
        "divergent", "arrive", "arrives at the cluster's barrier a second time, with no wait in between."
    ),
    Basic.MBARRIER_COUNT: plainly(
        "out-of-bounds",
        "mbarrier",
        f"gives an mbarrier the count {{0:,}}, outside 1 to {MAX_MBARRIER_COUNT:,}.",
    ),
    Basic.MBARRIER_NOT_INITIALISED: plainly(
        "uninitialized",
        "mbarrier",
        "uses the mbarrier at shared address {1:,}, which has not been initialised.",
    ),
    Basic.TOO_MANY_ARRIVALS: _too_many_arrivals,
    Basic.TOO_MANY_MBARRIERS: plainly(
        LIMIT,
        "mbarrier",
        "counts a copy on one more mbarrier than the {0:,} that fragprobe follows in a cluster.",
    ),
}
