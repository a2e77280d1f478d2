"""The observer that follows garbage through registers and memory."""

from collections.abc import Callable

import numpy as np

from fragprobe.kernel.checks.unwritten.bit_fields import registers_of_filling_swap
from fragprobe.kernel.checks.unwritten.detours import Detours, harmless_detour
from fragprobe.kernel.checks.unwritten.libraries import is_in_library
from fragprobe.kernel.checks.unwritten.memory import ByteMarks, GlobalShadow, other_bytes
from fragprobe.kernel.checks.unwritten.registers import Garbage, RegisterShadow
from fragprobe.kernel.checks.unwritten.rehearsal import (
    AddressDiffers,
    Rehearsal,
    RehearsedWrite,
    can_rehearse,
)
from fragprobe.kernel.checks.unwritten.uses import GarbageUses
from fragprobe.kernel.checks.unwritten.values import (
    CLEAN,
    FROM_REGISTER,
    NEVER_WRITTEN,
    GarbageSource,
    GarbageSources,
    computed_garbage,
    garbage_like,
)
from fragprobe.ptx.batch import Batch
from fragprobe.ptx.errors import Finding
from fragprobe.ptx.memory.allocator import BASE, GlobalMemory
from fragprobe.ptx.memory.spaces import LocalMemory
from fragprobe.ptx.observer import Access, Observer
from fragprobe.ptx.parse.operands import Address, Name
from fragprobe.ptx.threads import Frame, Group
from fragprobe.ptx.types import Array, Mask

_USE_EVERY_ADDRESS = ("ld.", "ldu.", "st.", "atom.", "red.")
"""Unlike ldmatrix or cp.async, which ignore the addresses of some threads."""


class _BatchShadow:
    def __init__(self, batch: Batch) -> None:
        shared = ByteMarks(len(batch.shared.buffer))
        by_block = shared.marks.reshape(batch.block_count, -1)
        by_block[:, : batch.launch.kernel.shared_start] = CLEAN  # CUDA's own
        by_block[:, batch.shared.end :] = CLEAN
        self.spaces = {"shared": shared}
        self.frames: dict[Frame, RegisterShadow] = {}
        self.detours = Detours()

        self.step_number = -1
        """Of the step that the next four belong to."""
        self.accesses: list[Access] = []
        self.rehearsal: Rehearsal | None = None
        self.is_excused = False
        """Whether all that the step reads counts as written."""
        self.reads_absent_lane: Mask | None = None


class UnwrittenCheck(Observer):
    """One serves all launches on a device, since garbage can pass from one kernel to the next."""

    def __init__(
        self, memory: GlobalMemory, report: Callable[[Finding], None], has_structs: bool = True
    ) -> None:
        """Without `has_structs`, no store to global memory is excused as padding."""
        self.global_memory = GlobalShadow(memory)
        """Tell it what the host allocates and writes."""
        self._memory = memory
        self._sources = GarbageSources()
        self._uses = GarbageUses(report, self._sources, self.global_memory, has_structs)

    def function_entered(self, group: Group) -> None:
        live = group.frame.code.liveness.all_live(0)  # which some path reads before it writes them
        for register in filter(None, live):  # without the carry flag
            others = garbage_like(group.registers[register], register)
            self._registers(group).put(group, register, FROM_REGISTER, others)
        self._forget_stack(group)
        self._watch_if_needed(group)

    def before_guard(self, group: Group) -> None:
        registers, step = self._registers(group), group.step
        group.batch.state(_BatchShadow).detours.end(group, registers)
        registers.forget_dead(group)
        if step.reads and (marks := registers.marks(group, step.reads[0])) is not None:
            detour = harmless_detour(group)
            if detour is None:
                self._uses.steer(group, "branch", marks)
            elif not is_in_library(group):
                group.batch.state(_BatchShadow).detours.begin(group, detour, marks)
        self._watch_if_needed(group)

    def before_step(self, group: Group) -> None:
        registers, step = self._registers(group), group.step
        group.batch.state(_BatchShadow).detours.end(group, registers)
        operands = step.reads[1:] if step.guard else step.reads
        if step.successors is not None:
            for register in operands:
                if (marks := registers.marks(group, register)) is not None:
                    self._uses.steer(group, "branch", marks)
            registers.forget_dead(group)
            self._watch_if_needed(group)
        elif not registers.tainted.keys().isdisjoint(operands) and can_rehearse(step):
            self._check_address(group)
            self._excuse_filling_swap(group)
            garbage = {each: found for each in operands if (found := registers.get(group, each))}
            if garbage:
                garbage = {each: self._name_first_use(group, found) for each, found in garbage.items()}
                self._in_step(group.batch).rehearsal = Rehearsal(group, garbage)

    def accessed(self, access: Access) -> None:
        batch = access.group.batch
        state = self._in_step(batch)
        state.accesses.append(access)
        if access.space == "param":
            return
        shadow = self._shadow(access)
        if access.kind != "store" and not state.is_excused and (marks := shadow.marks_at(access)) is not None:
            if state.rehearsal is None:
                self._start_late_rehearsal(batch)
            if state.rehearsal:
                others = other_bytes(shadow, access, marks)
                state.rehearsal.loads_garbage(access, self._name_source(access, marks), others)
        if access.kind != "load":
            if state.rehearsal:
                state.rehearsal.will_write(access, shadow)
            shadow.clean(access)

    def shuffled_from_absent_lanes(self, group: Group, threads_mask: Mask) -> None:
        self._in_step(group.batch).reads_absent_lane = threads_mask
        group.batch.set_watching(self, True)

    def after_step(self, group: Group) -> None:
        state, registers, step = self._in_step(group.batch), self._registers(group), group.step
        if not state.rehearsal and not registers.tainted and state.reads_absent_lane is None:
            return
        results = self._rehearse(state.rehearsal, state.accesses) if state.rehearsal else {}
        for register in step.writes:
            if state.rehearsal and register in results:
                registers.put(
                    group, register, state.rehearsal.marks_for(group.threads.count), results[register]
                )
            else:
                registers.clean(group, register)
        if state.reads_absent_lane is not None:
            self._spoil_shuffle(group.select(state.reads_absent_lane))
        for register in step.dead:
            registers.clean(group, register)
        if not registers.tainted:
            self._watch_if_needed(group)

    def batch_finished(self, batch: Batch) -> None:
        self._uses.judge_copies(batch)

    def _rehearse(self, rehearsal: Rehearsal, accesses: list[Access]) -> dict[int, Array]:
        try:
            results, writes = rehearsal.run(accesses)
        except AddressDiffers as found:
            marks = np.where(found.threads, rehearsal.marks_for(len(found.threads)), CLEAN)
            self._uses.steer(found.group, "address", marks)
            return {}
        for write in writes:
            self._store_garbage(rehearsal, write)
        return results

    def _forget_stack(self, group: Group) -> None:
        """What earlier calls have left where this call's variables lie does not set them."""
        batch, frame, ids = group.batch, group.frame, group.threads.ids
        shadow, size = batch.state(_BatchShadow).spaces.get("local"), LocalMemory.CHUNK
        if shadow is None or frame.local_start == frame.fixed_end:
            return
        chunks = shadow.marks.reshape(-1, batch.size, size)
        threads = slice(None) if len(ids) == batch.size else ids
        for start in range(frame.local_start // size * size, min(frame.fixed_end, len(chunks) * size), size):
            own = slice(max(0, frame.local_start - start), frame.fixed_end - start)
            chunks[start // size, threads, own] = NEVER_WRITTEN
        shadow.forget_clean_pages()

    def _spoil_shuffle(self, group: Group) -> None:
        source = GarbageSource("a lane", (group.site("shuffle"),), "took no part in a shuffle")
        register = group.step.writes[0]
        others = computed_garbage(group.registers[register])
        self._registers(group).put(group, register, self._sources.mark_of(source), others)

    def _store_garbage(self, rehearsal: Rehearsal, write: RehearsedWrite) -> None:
        differs = write.real != write.other
        if differs.any():
            by_thread = rehearsal.marks_for(len(differs)).reshape(-1, *[1] * (differs.ndim - 1))
            marks = np.where(differs, by_thread, np.uint8(CLEAN))
            self._shadow(write.access).put(write.access, marks, write.other)
            if write.access.space == "global":
                self._uses.write_global(write, marks)

    def _start_late_rehearsal(self, batch: Batch) -> None:
        """The registers are clean, but memory is not. It is too late once the step has written something."""
        state, group = self._in_step(batch), batch.running
        if group and can_rehearse(group.step) and all(each.kind == "load" for each in state.accesses[:-1]):
            state.rehearsal = Rehearsal(group, {})
            batch.set_watching(self, True)

    def _name_source(self, access: Access, marks: Array) -> Array:
        """Bytes that were never written get the mark of this load."""
        is_fresh = marks == NEVER_WRITTEN
        if not is_fresh.any():
            return marks
        place = f"{access.space} memory"
        if access.space == "global":
            allocation = self._memory.find(BASE + int(access.offsets[is_fresh.any(axis=-1)][0]))
            place = f"a part of {allocation}" if allocation else place
        mark = self._sources.mark_of(GarbageSource(place, (access.group.site("load"),)))
        return np.where(is_fresh, np.uint8(mark), marks)

    def _name_first_use(self, group: Group, garbage: Garbage) -> Garbage:
        """A move says nothing, since the compiler gives it any line. A store is named anyway."""
        if FROM_REGISTER not in garbage.marks or group.step.statement.opcode.startswith(("mov.", "st.")):
            return garbage
        return garbage._replace(marks=self._sources.at_first_use(garbage.marks, group.site("first use")))

    def _check_address(self, group: Group) -> None:
        """Before the access, which may well stop the kernel."""
        statement, registers = group.step.statement, self._registers(group)
        if statement.opcode.startswith(_USE_EVERY_ADDRESS):
            for operand in statement.operands:
                if isinstance(operand, Address) and isinstance(operand.base, Name):
                    found = group.frame.code.register(statement, operand.base.text)
                    if found and (marks := registers.marks(group, found[0])) is not None:
                        self._uses.steer(group, "address", marks)
                        registers.clean(group, found[0])

    def _excuse_filling_swap(self, group: Group) -> None:
        """Other garbage would let other threads win, and loop another number of times, to the same end."""
        registers = self._registers(group)
        for register in registers_of_filling_swap(group, registers):
            registers.clean(group, register)
            self._in_step(group.batch).is_excused = True

    def _watch_if_needed(self, group: Group) -> None:
        state = group.batch.state(_BatchShadow)
        if group.frame in state.frames and not state.frames[group.frame].tainted:
            del state.frames[group.frame]
        group.batch.set_watching(
            self, state.detours.are_open or any(each.tainted for each in state.frames.values())
        )

    def _in_step(self, batch: Batch) -> _BatchShadow:
        state = batch.state(_BatchShadow)
        if state.step_number != batch.steps_begun:
            state.step_number, state.accesses, state.rehearsal = batch.steps_begun, [], None
            state.is_excused, state.reads_absent_lane = False, None
        return state

    def _registers(self, group: Group) -> RegisterShadow:
        frames = group.batch.state(_BatchShadow).frames
        if group.frame not in frames:
            frames[group.frame] = RegisterShadow()
        return frames[group.frame]

    def _shadow(self, access: Access) -> ByteMarks | GlobalShadow:
        if access.space == "global":
            return self.global_memory
        spaces, size = access.group.batch.state(_BatchShadow).spaces, len(access.buffer)
        if access.space not in spaces:
            spaces[access.space] = ByteMarks(size)
        elif len(spaces[access.space].marks) < size:  # the stacks have grown
            spaces[access.space] = spaces[access.space].grown(size)
        return spaces[access.space]
