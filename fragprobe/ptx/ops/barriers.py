"""A block's sixteen barriers: bar.sync, bar.arrive and bar.red, which is also spelled `barrier`.

As on the hardware, a thread first waits for the living lanes of its warp, and then the warp arrives.
"""

import numpy as np

from fragprobe.ptx.batch import Batch
from fragprobe.ptx.decoder import Decoder
from fragprobe.ptx.opcodes import opcode
from fragprobe.ptx.step import Reader, Run, Wait
from fragprobe.ptx.threads import Group, ThreadSet
from fragprobe.ptx.types import WARP, Array, Mask

_BARRIER_COUNT = 16
_WHOLE_BLOCK = 0

# How far each thread has got.
_ABSENT, _AWAITS_WARP, _AWAITS_BLOCK, _RELEASED = range(4)


@opcode("bar", "barrier")
def barrier(op: Decoder) -> Run:
    op.flag("cta")
    mode = op.require(("sync", "arrive", "red"))
    is_aligned = op.flag("aligned") or op.statement.opcode.startswith("bar.")
    least = 3 if mode == "red" else 2 if mode == "arrive" else 1
    has_count = mode == "arrive" or op.operand_count > least
    operands = list(op.operands(least + int(has_count and mode != "arrive")))
    if mode == "red":
        reduction, kind = op.require(("popc", "and", "or")), op.take_type(("u32", "pred"))
        write, vote = op.destination(operands.pop(0), kind), op.source(operands.pop(), "pred")
    count = op.source(operands[1], "u32") if has_count else None
    number = op.source(operands[0], "u32")
    op.step.wait = _BarrierWait(number, count, vote if mode == "red" else None, mode != "arrive", is_aligned)

    def run(group: Group) -> None:
        state, ids = group.batch.state(_Barriers), group.threads.ids
        state.stage[ids] = _ABSENT
        if mode == "red":
            yes, everyone = state.yes_votes[ids], state.voters[ids]
            write(group, {"popc": yes, "and": yes == everyone, "or": yes > 0}[reduction])

    return run


class _Barriers:
    """The arrays are by thread id."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.stage = np.zeros(batch.size, np.int8)
        self.numbers = np.zeros(batch.size, np.uint32)
        self.counts = np.zeros(batch.size, np.uint32)
        self.places = np.zeros(batch.size, np.int64)
        """A hash of the instruction's position."""
        self.blocks_thread = np.zeros(batch.size, np.bool_)
        """False for bar.arrive, which does not wait for the other warps."""
        self.votes = np.zeros(batch.size, np.bool_)
        self.yes_votes = np.zeros(batch.size, np.int64)
        self.voters = np.zeros(batch.size, np.int64)
        self.queues: dict[tuple[int, int], list[tuple[int, int, bool]]] = {}
        """For a block and a barrier, the warps that have arrived: each with its count, and if it waits."""

    def advance(self) -> None:
        """Let complete warps arrive, and release complete barriers."""
        batch = self._batch
        alive = batch.alive.reshape(-1, WARP)
        here = (self.stage == _AWAITS_WARP).reshape(-1, WARP)
        leaders = np.arange(0, batch.size, WARP) + here.argmax(axis=1)
        agreeing = here & (self.numbers.reshape(-1, WARP) == self.numbers[leaders, None])
        warps = np.flatnonzero(here.any(axis=1) & (agreeing == alive).all(axis=1))
        for warp, leader in zip(warps.tolist(), leaders[warps].tolist(), strict=True):
            key = (leader // batch.block_stride, int(self.numbers[leader]))
            self.queues.setdefault(key, []).append(
                (warp, int(self.counts[leader]), self.blocks_thread[leader])
            )
        next_stages = np.where(self.blocks_thread.reshape(-1, WARP)[warps], _AWAITS_BLOCK, _RELEASED)
        self.stage.reshape(-1, WARP)[warps] = np.where(alive[warps], next_stages, _ABSENT)

        living_warps = alive.any(axis=1).reshape(batch.block_count, -1).sum(axis=1).tolist()
        completed: dict[tuple[int, int, bool], list[tuple[int, int, bool]]] = {}
        for key, queue in list(self.queues.items()):
            turn = 0
            while queue and len(queue) >= (needed := queue[0][1] // WARP or max(1, living_warps[key[0]])):
                self._release(queue[:needed])
                completed.setdefault((turn, key[1], queue[0][1] == _WHOLE_BLOCK), []).extend(queue[:needed])
                del queue[:needed]
                turn += 1
            if not queue:
                del self.queues[key]
        for (_, number, is_whole_block), arrivals in sorted(completed.items()):  # all blocks in one event
            waits = {warp: waits for warp, _, waits in sorted(arrivals)}
            arrived = ThreadSet(batch, self._threads(list(waits)))
            for observer in batch.observers:
                observer.barrier_completed(
                    arrived, np.repeat([*waits.values()], WARP), number, is_whole_block
                )

    def _release(self, warps: list[tuple[int, int, bool]]) -> None:
        waited = self._threads([warp for warp, _, waits in warps if waits])
        waited = waited[self._batch.alive[waited]]
        self.stage[waited] = _RELEASED
        self.yes_votes[waited], self.voters[waited] = self.votes[waited].sum(), len(waited)

    def _threads(self, warps: list[int]) -> Array:
        return (np.array(sorted(warps), np.int64)[:, None] * WARP + np.arange(WARP)).ravel()


class _BarrierWait(Wait):
    def __init__(
        self, number: Reader, count: Reader | None, vote: Reader | None, blocks_thread: bool, is_aligned: bool
    ) -> None:
        self._number, self._count, self._vote = number, count, vote
        self._blocks_thread, self._is_aligned = blocks_thread, is_aligned
        self.is_for_whole_block = count is None

    def ready(self, group: Group) -> Mask | bool:
        state, threads = group.batch.state(_Barriers), group.threads
        numbers = self._number(group)
        counts = self._count(group) if self._count else np.full(1, _WHOLE_BLOCK)
        self._check_operands(group, numbers, counts)
        stages = state.stage[threads.ids]
        if not state.queues and not stages.any() and self._is_everyone(group, numbers, counts):
            self._pass_at_once(state, group, numbers)
            return True
        if (is_new := stages == _ABSENT).any():
            ids = threads.ids[is_new]
            state.stage[ids], state.blocks_thread[ids] = _AWAITS_WARP, self._blocks_thread
            state.numbers[threads.ids], state.counts[threads.ids] = numbers, counts
            state.votes[threads.ids] = self._vote(group) if self._vote else False
            state.places[ids] = hash(group.position)
            self._require_one_instruction(state, group)
            for observer in group.batch.observers:
                observer.barrier_arrived(group if is_new.all() else group.select(is_new), state.numbers[ids])
        state.advance()
        released: Mask = state.stage[threads.ids] == _RELEASED
        return released

    def explain(self, group: Group) -> str:
        batch, first = group.batch, int(group.threads.ids[0])
        state, block = batch.state(_Barriers), first // batch.block_stride
        number, count = int(state.numbers[first]), int(state.counts[first])
        if count == _WHOLE_BLOCK:
            ids = slice(block * batch.block_stride, (block + 1) * batch.block_stride)
            arrived = int(((state.stage[ids] != _ABSENT) & (state.numbers[ids] == number)).sum())
            count = batch.alive_per_block[block]
        else:
            arrived = WARP * len(state.queues.get((block, number), ()))
        return f"barrier {number}, which expects {count:,} threads; {arrived:,} arrived"

    def missing(self, group: Group) -> Mask:
        state, batch = group.batch.state(_Barriers), group.batch
        holds = np.zeros(batch.block_count, np.bool_)
        holds[group.threads.blocks[state.stage[group.threads.ids] != _RELEASED]] = True
        missing: Mask = np.repeat(holds, batch.block_stride) & (state.stage == _ABSENT)
        return missing

    def _is_everyone(self, group: Group, numbers: Array, counts: Array) -> bool:
        """The usual case: all living threads of some blocks are here."""
        batch, present = group.batch, group.threads.per_block
        if len(numbers) > 1 or len(counts) > 1 or not self._blocks_thread:
            return False
        if counts[0] == _WHOLE_BLOCK:
            return bool(((present == 0) | (present == batch.alive_per_block)).all())
        return counts[0] == batch.launch.block_size and bool(((present == 0) | (present == counts[0])).all())

    def _pass_at_once(self, state: _Barriers, group: Group, numbers: Array) -> None:
        threads = group.threads
        if self._vote:
            yes = np.bincount(threads.blocks, group.spread(self._vote(group)))
            state.yes_votes[threads.ids] = yes[threads.blocks]
            state.voters[threads.ids] = threads.per_block[threads.blocks]
        for observer in group.batch.observers:
            observer.barrier_arrived(group, group.spread(numbers))
            observer.barrier_completed(threads, np.ones(threads.count, np.bool_), int(numbers[0]), True)

    def _check_operands(self, group: Group, numbers: Array, counts: Array) -> None:
        if numbers.max() >= _BARRIER_COUNT:
            who = group.who(int(numbers.argmax()))
            message = (
                f"{who} uses barrier {numbers.max()}, and a block has barriers 0 to {_BARRIER_COUNT - 1}."
            )
            raise group.fault("out-of-bounds", "wait", message)
        if (wrong := counts % WARP != 0).any():
            message = (
                f"{group.who(int(wrong.argmax()))} gives the barrier a count of {counts[wrong][0]} threads"
            )
            raise group.fault("divergent", "wait", f"{message}, which is not a number of whole warps.")

    def _require_one_instruction(self, state: _Barriers, group: Group) -> None:
        if not self._is_aligned or group.threads.is_whole_warps:
            return
        elsewhere = (state.stage == _AWAITS_WARP) & (state.places != hash(group.position))
        torn = elsewhere.reshape(-1, WARP).any(axis=1)[group.threads.ids // WARP]
        if torn.any():
            message = (
                f"{group.who(int(torn.argmax()))} executes this barrier while other lanes of its warp "
                "wait at another one. All lanes of a warp must execute the same."
            )
            raise group.fault("divergent", "wait", message, int(torn.sum()))
