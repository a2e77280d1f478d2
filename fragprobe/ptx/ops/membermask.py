"""How the lanes that a member mask names come together for shfl.sync, vote.sync and their like.

They need not be at the same instruction: those with the same opcode and mask meet wherever they are.
"""

from collections.abc import Callable, Sequence

import numpy as np

from fragprobe.ptx.batch import Batch
from fragprobe.ptx.decoder import Decoder
from fragprobe.ptx.parse.operands import Operand
from fragprobe.ptx.step import Reader, Run, Wait, Writer
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import WARP, Array, Mask

LANES = np.arange(WARP, dtype=np.uint32)

Compute = Callable[..., Sequence[Array]]
"""Gets each lane's partners as bits, then each input, all with a row for each warp. Gives the outputs."""


def collective(
    op: Decoder, mask: Operand, inputs: Sequence[Reader], compute: Compute, outputs: Sequence[Writer]
) -> Run:
    """A step that waits for the lanes of `mask` that have not exited, and then computes with them."""
    instruction = _Collective(op.statement.opcode, op.source(mask, "u32"), inputs, compute, outputs)
    op.step.wait = instruction
    return instruction.run


def lane_bits(flags: Mask) -> Array:
    """For each row of 32 flags, a column of one word that has them as its bits."""
    return np.packbits(flags.reshape(-1, WARP), axis=1, bitorder="little").view("<u4")


def lane_flags(bits: Array) -> Mask:
    """The reverse, along a new last axis."""
    flags: Mask = (bits[..., None] >> LANES & 1).astype(np.bool_)
    return flags


class _Meeting:
    """The threads of a batch that are at one opcode but had to wait. All arrays are by thread id."""

    def __init__(self, size: int) -> None:
        self.waiting = np.zeros(size, np.bool_)
        self.served = np.zeros(size, np.bool_)
        self.masks = np.zeros(size, np.uint32)
        self.inputs: dict[int, Array] = {}
        self.outputs: dict[int, Array] = {}


def _meetings(batch: Batch) -> dict[str, _Meeting]:
    return {}


class _Collective(Wait):
    kind = "divergent"

    def __init__(
        self, name: str, mask: Reader, inputs: Sequence[Reader], compute: Compute, outputs: Sequence[Writer]
    ) -> None:
        self._name, self._mask = name, mask
        self._inputs, self._compute, self._outputs = inputs, compute, outputs

    def ready(self, group: Group) -> Mask | bool:
        batch, ids, masks = group.batch, group.threads.ids, self._mask(group)
        meetings = batch.state(_meetings)
        if self._name not in meetings:
            if group.threads.is_whole_warps and (masks == 2**WARP - 1).all():
                return True
            self._require_membership(group, masks)
            if _complete(batch, group.threads.mask, _by_id(group, masks))[ids].all():
                return True
            meetings[self._name] = _Meeting(batch.size)
        self._require_membership(group, masks)
        meeting = meetings[self._name]
        self._arrive(meeting, group, masks)
        self._serve(meeting, batch)
        served: Mask = meeting.served[ids]
        return served

    def run(self, group: Group) -> None:
        batch, threads = group.batch, group.threads
        meetings = batch.state(_meetings)
        if meeting := meetings.get(self._name):
            results = [values[threads.ids] for values in meeting.outputs.values()]
            meeting.served[threads.ids] = False
            if not (meeting.served | meeting.waiting).any():
                del meetings[self._name]
        elif not self._outputs:
            return
        elif threads.is_whole_warps:
            arguments = (group.spread(read(group)).reshape(-1, WARP) for read in (self._mask, *self._inputs))
            results = self._results(*arguments)
        else:
            masks, *inputs = (_by_id(group, read(group)) for read in (self._mask, *self._inputs))
            results = [each[threads.ids] for each in self._results(masks & lane_bits(threads.mask), *inputs)]
        for write, values in zip(self._outputs, results, strict=True):
            write(group, values)

    def explain(self, group: Group) -> str:
        first, mask = int(group.threads.ids[0]), int(self._mask(group)[0])
        meeting, start = group.batch.state(_meetings)[self._name], first - first % WARP
        lanes = slice(start, start + WARP)
        came = meeting.waiting[lanes] & (meeting.masks[lanes] == mask)
        absent = int(lane_bits(group.batch.alive[lanes] & ~came)[0, 0]) & mask
        return f"the lanes {absent:#010x} of its mask {mask:#010x}, which do not execute it with that mask"

    def _results(self, partners: Array, *inputs: Array) -> list[Array]:
        return [np.broadcast_to(each, partners.shape).ravel() for each in self._compute(partners, *inputs)]

    def _require_membership(self, group: Group, masks: Array) -> None:
        outside = masks >> group.threads.lanes & 1 == 0
        if outside.any():
            place = int(outside.argmax())
            mask = int(group.spread(masks)[place])
            message = (
                f"{group.who(place)} executes {self._name} with the mask {mask:#010x}, which leaves it out."
            )
            raise group.fault("divergent", "wait", message, int(outside.sum()))

    def _arrive(self, meeting: _Meeting, group: Group, masks: Array) -> None:
        ids = group.threads.ids
        meeting.waiting[ids] = ~meeting.served[ids]
        meeting.masks[ids] = masks
        for number, read in enumerate(self._inputs):
            values = read(group)
            meeting.inputs.setdefault(number, np.zeros(group.batch.size, values.dtype))[ids] = values

    def _serve(self, meeting: _Meeting, batch: Batch) -> None:
        masks = meeting.masks.reshape(-1, WARP)
        complete = _complete(batch, meeting.waiting, masks)
        if complete.any():
            inputs = (values.reshape(-1, WARP) for values in meeting.inputs.values())
            for number, values in enumerate(self._results(masks & lane_bits(complete), *inputs)):
                meeting.outputs.setdefault(number, np.zeros_like(values))[complete] = values[complete]
            meeting.waiting &= ~complete
            meeting.served |= complete


def _by_id(group: Group, values: Array) -> Array:
    """With a row for every warp of the batch, and zeros for the threads that are not in the group."""
    everyone = np.zeros(group.batch.size, values.dtype)
    everyone[group.threads.ids] = values
    return everyone.reshape(-1, WARP)


def _complete(batch: Batch, present: Mask, masks: Array) -> Mask:
    """The present threads whose living partners are all present too, with the same mask."""
    agreeing = np.zeros_like(masks)
    left = present.reshape(-1, WARP).copy()
    while left.any():  # a warp seldom has more than a few different masks
        first = np.take_along_axis(masks, left.argmax(axis=1)[:, None], axis=1)
        same = left & (masks == first)
        agreeing = np.where(same, lane_bits(same), agreeing)
        left &= ~same
    complete: Mask = present & (masks & lane_bits(batch.alive) & ~agreeing == 0).ravel()
    return complete
