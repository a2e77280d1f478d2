"""Instructions through which the lanes of a warp share values."""

from collections.abc import Sequence

import numpy as np

from fragprobe.ptx.decoder import Decoder
from fragprobe.ptx.opcodes import opcode
from fragprobe.ptx.ops.atomics import REDUCTIONS
from fragprobe.ptx.ops.membermask import LANES, collective, lane_bits, lane_flags
from fragprobe.ptx.step import Run
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import WARP, Array, Mask

SHUFFLES = ("up", "down", "bfly", "idx")


@opcode("shfl")
def shuffle(op: Decoder) -> Run:
    op.require(("sync",))
    mode, kind = op.require(SHUFFLES), op.take_type(("b32",))
    results, value, lane, limits, mask = op.operands(5)
    target, in_range = op.pair(results)
    if op.register_number(target) is None:
        raise op.malformed("needs a register for its result")

    def compute(partners: Array, values: Array, lanes: Array, limits: Array) -> Sequence[Array]:
        sources, is_valid = shuffle_sources(mode, lanes, limits)
        return (
            np.take_along_axis(values, sources, axis=1),
            is_valid,
            partners >> sources.view(np.uint32) & 1 == 0,
        )

    inputs = [op.source(value, kind), op.source(lane, "s32"), op.source(limits, "s32")]
    outputs = [op.destination(target, kind), op.destination(in_range, "pred"), _announce_absent_lanes]
    return collective(op, mask, inputs, compute, outputs)


def _announce_absent_lanes(group: Group, is_absent: Mask) -> None:
    if is_absent.any():
        for observer in group.batch.observers:
            observer.shuffled_from_absent_lanes(group, is_absent)


def shuffle_sources(mode: str, operand: Array, limits: Array) -> tuple[Array, Mask]:
    """The lane that each lane reads, and whether that was in range. If not, it reads itself."""
    if (operand == operand[0]).all() and (limits == limits[0]).all():  # the same in every warp
        operand, limits = operand[:1], limits[:1]
    own, operand = LANES.view(np.int32), operand & 31
    segment = limits >> 8 & 31
    first = own & segment
    bound = first | (limits & 31 & ~segment)
    if mode == "up":
        source = own - operand
    elif mode == "down":
        source = own + operand
    elif mode == "bfly":
        source = own ^ operand
    else:
        source = first | (operand & ~segment)
    is_valid = source >= bound if mode == "up" else source <= bound
    return np.where(is_valid, source, own), is_valid


@opcode("vote")
def vote(op: Decoder) -> Run:
    op.require(("sync",))
    mode = op.require(("all", "any", "uni", "ballot"))
    kind = op.take_type(("b32",) if mode == "ballot" else ("pred",))
    target, predicate, mask = op.operands(3)

    def compute(partners: Array, votes: Mask) -> Sequence[Array]:
        ballot = lane_bits(votes) & partners
        everyone, anyone = ballot == partners, ballot != 0
        return ({"ballot": ballot, "all": everyone, "any": anyone, "uni": everyone | ~anyone}[mode],)

    return collective(op, mask, [op.source(predicate, "pred")], compute, [op.destination(target, kind)])


@opcode("match")
def match(op: Decoder) -> Run:
    op.require(("sync",))
    mode, kind = op.require(("any", "all")), op.take_type(("b32", "b64"))
    results, value, mask = op.operands(3)
    target, all_equal = op.pair(results)

    def compute(partners: Array, values: Array) -> Sequence[Array]:
        equal = lane_bits(values[:, :, None] == values[:, None, :]).reshape(-1, WARP) & partners
        agree = equal == partners
        return equal if mode == "any" else np.where(agree, partners, 0), agree

    outputs = [op.destination(target, "b32"), op.destination(all_equal, "pred")]
    return collective(op, mask, [op.source(value, kind)], compute, outputs)


@opcode("redux")
def reduce_across_lanes(op: Decoder) -> Run:
    op.require(("sync",))
    name, kind = op.require(REDUCTIONS), op.take_type(("u32", "s32", "b32", "f32"))
    function = REDUCTIONS[name]
    is_absolute = kind == "f32" and op.flag("abs")
    if kind == "f32" and not op.flag("NaN"):
        function = np.fmin if name == "min" else np.fmax
    target, value, mask = op.operands(3)

    def compute(partners: Array, values: Array) -> Sequence[Array]:
        values = np.abs(values) if is_absolute else values
        if (partners == 2**WARP - 1).all():
            return (function.reduce(values, axis=1, dtype=values.dtype, keepdims=True),)
        # A lane that is no partner stands in with a value that changes nothing.
        neutral = values.dtype.type(0) if name in ("add", "xor") else values[:, :, None]
        terms = np.where(lane_flags(partners), values[:, None, :], neutral)
        return (function.reduce(terms, axis=2, dtype=values.dtype),)

    return collective(op, mask, [op.source(value, kind)], compute, [op.destination(target, kind)])


@opcode("elect")
def elect(op: Decoder) -> Run:
    op.require(("sync",))
    results, mask = op.operands(2)
    lane, is_elected = op.pair(results)

    def compute(partners: Array) -> Sequence[Array]:
        lowest_bit = partners & (~partners + 1)
        leaders = np.frexp(lowest_bit.astype(np.float64))[1] - 1
        return leaders, leaders == LANES

    return collective(
        op, mask, [], compute, [op.destination(lane, "u32"), op.destination(is_elected, "pred")]
    )


@opcode("bar.warp.sync")
def synchronise_warp(op: Decoder) -> Run:
    (mask,) = op.operands(1)
    return collective(op, mask, [], lambda partners: (), [])


@opcode("activemask")
def active_mask(op: Decoder) -> Run:
    (target,) = op.operands(1)
    write = op.destination(target, op.take_type(("b32",)))

    def run(group: Group) -> None:
        write(group, lane_bits(group.threads.mask)[group.threads.ids // WARP, 0])

    return run
