"""The barriers of a block and of a cluster, mbarriers, and fences."""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder, Source
from fragprobe.ir.codes import Barrier, Code, Engine, Order, Proxy, Scope, Space, Team
from fragprobe.ir.instruction import SCOPES
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Basic
from fragprobe.ptx.parse.operands import Operand

MBARRIER_SIZE = 8
MAX_MBARRIER_COUNT = 2**20 - 1

_FENCE_ORDERS = ("sc", "acq_rel", "acquire", "release")
_RESTRICTIONS = tuple(
    f"sync_restrict::{what}"
    for what in ("read", "shared::cta", "shared::cluster", "shared::cta::read", "shared::cluster::read")
)
_PROXIES = {
    "async": Proxy.ASYNC,
    "async::generic": Proxy.ASYNC,
    "tensormap::generic": Proxy.TENSOR_MAP,
    "fabric::generic": Proxy.FABRIC,
    "generic::fabric": Proxy.FABRIC,
    "fabric::fabric": Proxy.FABRIC,
    "alias": Proxy.ALIAS,
}


@opcode("bar", "barrier")
def barrier(op: Builder) -> None:
    op.flag("cta")
    mode = op.require(("sync", "arrive", "red"))
    flags = Barrier.ALIGNED if op.flag("aligned") or op.name == "bar" else Barrier(0)
    least = 3 if mode == "red" else 2 if mode == "arrive" else 1
    has_count = mode == "arrive" or op.operand_count > least
    operands = list(op.operands(least + int(has_count and mode != "arrive")))
    target = operands.pop(0) if mode == "red" else None
    vote: Source = op.read(operands.pop(), "pred") if target else 0
    count: Source = op.read(operands[1], "u32") if has_count else 0
    flags |= Barrier.WAITS if mode != "arrive" else 0
    votes = op.emit(
        Code.BARRIER, op.read(operands[0], "u32"), count, vote, words=2 * bool(target), mode=flags
    )
    if target:
        reduction, kind = op.require(("popc", "and", "or")), op.take_type(("u32", "pred"))
        if (reduction == "popc") != (kind == "u32"):
            raise op.malformed(f"cannot give a .{kind}")
        result = votes[:1]
        if reduction != "popc":
            result = op.emit(Alu.EQUAL, votes) if reduction == "and" else op.emit(Alu.NOT_EQUAL, result, 0)
        op.write(target, kind, result)


@opcode("barrier.cluster.arrive")
def arrive_in_cluster(op: Builder) -> None:
    if op.flag("aligned"):
        op.emit(Code.TOGETHER, mode=Team.LIVING_LANES)
    op.emit(Code.CLUSTER_ARRIVE, order=op.take_order(("release", "relaxed"), "release"), scope=Scope.CLUSTER)


@opcode("barrier.cluster.wait")
def wait_in_cluster(op: Builder) -> None:
    op.flag("aligned")
    op.emit(Code.CLUSTER_WAIT, order=op.take_order(("acquire",), "acquire"), scope=Scope.CLUSTER)


def on_mbarrier(
    op: Builder,
    code: Code,
    address: Operand,
    *sources: Source,
    words: int = 0,
    mode: int = 0,
    engine: Engine = Engine.THREAD,
) -> Value:
    """Take the qualifiers that all instructions on an mbarrier have, and emit the operation."""
    default = "acquire" if code == Code.MBARRIER_TEST else "relaxed" if op.name.endswith("_tx") else "release"
    order, scope = op.take_order(("release", "acquire", "relaxed"), default), op.take_scope("cta")
    op.take_type(("b64",))
    space = op.take_space()
    if space not in (Space.GENERIC, Space.SHARED, Space.CLUSTER):
        raise op.unsupported()
    base, offset = op.address(address, space)
    place = {"space": space, "number": offset, "size": MBARRIER_SIZE}
    return op.emit(
        code, base, *sources, words=words, mode=mode, order=order, scope=scope, engine=engine, **place
    )


@opcode("mbarrier.init")
def initialise(op: Builder) -> None:
    address, operand = op.operands(2)
    count = op.read(operand, "u32")
    op.check(op.emit(Alu.LESS, op.plus(count, -1), MAX_MBARRIER_COUNT), Basic.MBARRIER_COUNT, count)
    on_mbarrier(op, Code.MBARRIER_INIT, address, count)


@opcode("mbarrier.inval")
def invalidate(op: Builder) -> None:
    on_mbarrier(op, Code.MBARRIER_INIT, op.operands(1)[0], 0)


@opcode("mbarrier.arrive", "mbarrier.arrive_drop")
def arrive(op: Builder) -> None:
    """The operation's mode says whether later phases expect that many fewer."""
    expects_bytes = op.flag("expect_tx")
    op.flag("noComplete")
    state, address, *rest = op.operands(3 if op.operand_count > 2 or expects_bytes else 2)
    amount: Source = op.read(rest[0], "u32") if rest else 1
    counts = (1, amount, 0) if expects_bytes else (amount, 0, 0)
    found = on_mbarrier(op, Code.MBARRIER_UPDATE, address, *counts, words=2, mode=op.name.endswith("drop"))
    op.write(state, "b64", found)


@opcode("mbarrier.expect_tx", "mbarrier.complete_tx")
def count_bytes(op: Builder) -> None:
    address, operand = op.operands(2)
    amount = op.read(operand, "u32")
    counts = (0, amount, 0) if op.name.endswith("expect_tx") else (0, 0, amount)
    on_mbarrier(op, Code.MBARRIER_UPDATE, address, *counts, words=2)


@opcode("mbarrier.pending_count")
def pending_count(op: Builder) -> None:
    target, state = op.operands(2)
    op.write(target, "u32", op.read(state, op.take_type(("b64",)))[1:])


@opcode("mbarrier.test_wait", "mbarrier.try_wait")
def wait(op: Builder) -> None:
    """The operation's mode says whether it knows only the phase's parity."""
    has_time_limit = op.operand_count == 4 and op.name.endswith("try_wait")
    target, address, phase, *_ = op.operands(4 if has_time_limit else 3)
    is_parity = op.flag("parity")
    value = op.read(phase, "u32" if is_parity else "b64")[:1]
    op.write(target, "pred", on_mbarrier(op, Code.MBARRIER_TEST, address, value, words=1, mode=is_parity))


@opcode("membar", "fence")
def fence(op: Builder) -> None:
    order = op.take_order(_FENCE_ORDERS, "sc" if op.name == "membar" else "acq_rel")
    is_for_init = op.choice(("mbarrier_init", "alias")) == "mbarrier_init"
    op.choice(_RESTRICTIONS)
    scope = SCOPES.get(op.require((*SCOPES, "gl")), Scope.DEVICE)
    op.emit(Code.FENCE, order=order, scope=scope, mode=is_for_init)


@opcode("membar.proxy", "fence.proxy")
def proxy_fence(op: Builder) -> None:
    proxy, order, scope = (
        _PROXIES[op.require(_PROXIES)],
        op.take_order(_FENCE_ORDERS, "acq_rel"),
        op.take_scope(),
    )
    op.flag("alias")
    space = Space.SHARED if op.choice(_RESTRICTIONS) else op.take_space()
    if (proxy, order) == (Proxy.TENSOR_MAP, Order.ACQUIRE):
        op.operands(2)
    op.emit(Code.PROXY_FENCE, proxy=proxy, order=order, scope=scope, space=space)
