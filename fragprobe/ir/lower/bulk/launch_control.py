"""Cluster launch control, from sm_100 on: a cluster cancels one that has not started, and does its work."""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import Code, Engine, Preset, Route, Setting, Space
from fragprobe.ir.lower.bulk.operands import COMPLETES_ON_MBARRIER, PLAIN_COPY, delivered_by, read_destination
from fragprobe.ir.opcodes import opcode

# The response is opaque. Ours has four words: x, y and z of the first block, and whether there is one.
_WORDS = {"get_first_ctaid::x": 0, "get_first_ctaid::y": 1, "get_first_ctaid::z": 2, "is_canceled": 3}


@opcode("clusterlaunchcontrol.try_cancel")
def try_cancel(op: Builder) -> None:
    for modifier in ("async", COMPLETES_ON_MBARRIER, "b128"):
        op.require((modifier,))
    space = Space.SHARED if op.flag("shared::cta") else Space.GENERIC
    route = Route(Route.MULTICAST * op.flag("multicast::cluster::all"))
    address, mbarrier = op.operands(2)
    blocks = op.preset(Preset.LAUNCH, Setting.BLOCKS_IN_CLUSTER)
    everyone = op.plus(op.emit(Alu.SHIFT_LEFT, 1, blocks), -1) if route else ()
    destination = read_destination(op, space, address, mbarrier, everyone, route)
    response = op.emit(Code.CANCEL, words=len(_WORDS))
    where = delivered_by(Engine.LAUNCH_CONTROL, route)
    op.emit(Code.SEND, destination, response, size=4 * len(_WORDS), **where, **PLAIN_COPY)


@opcode("clusterlaunchcontrol.query_cancel")
def query_cancel(op: Builder) -> None:
    query = op.require((*_WORDS, "get_first_ctaid"))
    kind = op.take_type(("pred",) if query == "is_canceled" else ("b32",))
    op.take_type(("b128",))
    target, source = op.operands(2)
    response = op.read(source, "b128")
    if query == "get_first_ctaid":
        op.require(("v4",))
        op.write_all(target, kind, response)
    else:
        word = (response[_WORDS[query]],)
        op.write(target, kind, op.emit(Alu.NOT_EQUAL, word, 0) if kind == "pred" else word)
