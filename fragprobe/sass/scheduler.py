"""Run a launch to its end. All threads at the same instruction take it together, lowest offset first."""

import numpy as np

from fragprobe.sass import bitwise, control, convert, floats, halves, integer, memory, warp
from fragprobe.sass.errors import BudgetExceeded, EmulationError
from fragprobe.sass.listing import INSTRUCTION_BYTES, Instruction
from fragprobe.sass.machine import Machine
from fragprobe.sass.opcodes import Form, Jump, Wait, find
from fragprobe.sass.values import DEFINED, Array

# The budget counts work, so that it runs out after much the same time whatever the code and the launch size.
# A step is one integer instruction, and each THREADS_PER_STEP threads in the launch add as much again.
MAX_STEPS = 30_000
THREADS_PER_STEP = 2500
# Importing these modules also fills the opcode table.
_WEIGHTS = {integer: 1, bitwise: 1, control: 1, warp: 3, memory: 4, floats: 8, convert: 8, halves: 12}
STEPS = {module.__name__: weight for module, weight in _WEIGHTS.items()}


class Scheduler:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.ready: dict[int, Array] = {0: machine.alive}
        self.waiting: dict[int, tuple[Wait, Array]] = {}
        self.decoded: dict[int, tuple[Instruction, Form]] = {}

    def run(self) -> None:
        m = self.machine
        try:
            while m.steps < MAX_STEPS:
                if not self.ready:
                    self._release()
                m.pc = min(self.ready)
                m.present = self.ready.pop(m.pc)
                self._step()
                if not self.ready and not self.waiting:
                    return
            m.fail(f"still running after {MAX_STEPS} steps (an endless loop?)", m.present, BudgetExceeded)
        except EmulationError as error:
            error.args = (f"{error}, at `{m.code.lines.get(m.pc, hex(m.pc))}`",)
            raise

    def _step(self) -> None:
        m = self.machine
        if m.pc not in self.decoded:
            if m.pc not in m.code.lines:
                m.fail("a jump out of the kernel", m.present)
            instruction = m.code.instruction(m.pc)
            self.decoded[m.pc] = instruction, find(instruction.name, instruction.shape)
        instruction, form = self.decoded[m.pc]
        self._charge(STEPS[form.run.__module__])

        m.active, m.unsure, m.guarded = m.present, None, bool(instruction.guard)
        if instruction.guard:
            guard = m.read(instruction.guard)
            if form.effect:
                m.require(guard, "a branch")
            elif guard.undefined is not DEFINED:
                m.unsure = m.present & (guard.undefined != 0)
            m.active = m.present & (guard.bits & ~guard.undefined != 0)
        active = np.count_nonzero(m.active)
        m.everyone = active == m.count
        outcome = form.run(m, instruction) if active or m.unsure is not None else None

        following = m.pc + INSTRUCTION_BYTES
        if outcome is None:
            self._resume(following, m.present)
            return
        if isinstance(outcome, Jump):
            self._resume(following, m.present & ~outcome.threads)
            self._jump(outcome.threads, outcome.targets)
        else:
            self._resume(following, m.present & ~m.active)
            earlier = self.waiting[m.pc][1] if m.pc in self.waiting else False
            self.waiting[m.pc] = outcome, m.active | earlier

    def _charge(self, steps: int) -> None:
        self.machine.steps += steps * (1 + self.machine.count / THREADS_PER_STEP)

    def _resume(self, pc: int, threads: Array) -> None:
        if np.count_nonzero(threads):
            self.ready[pc] = self.ready[pc] | threads if pc in self.ready else threads

    def _jump(self, threads: Array, targets: int | Array | None) -> None:
        if targets is None:
            self.machine.alive = self.machine.alive & ~threads
        elif isinstance(targets, int):
            self._resume(targets, threads)
        else:
            for target in set(targets[threads].tolist()):
                self._resume(target, threads & (targets == target))

    def _release(self) -> None:
        """Nobody can run: wake the threads whose partners have all arrived, or have exited."""
        m = self.machine
        self._charge(3 * len(self.waiting))
        arrived: dict[str, Array] = {}
        masks: dict[str, Array] = {}
        for wait, threads in self.waiting.values():
            arrived[wait.point] = arrived.get(wait.point, False) | threads
            if wait.lanes:
                masks[wait.point] = np.where(threads, wait.lanes(), masks.get(wait.point, DEFINED))
        for m.pc, (wait, threads) in list(self.waiting.items()):
            if wait.lanes:
                # A lane with another mask is at another meeting, say one level deeper in a recursion.
                met = m.ballot(arrived[wait.point]) & m.peers(masks[wait.point])
                held = masks[wait.point] & m.ballot(m.alive) & ~met != 0
            else:
                missing = m.alive & ~arrived[wait.point]
                held = missing.reshape(-1, m.block_size).any(axis=1).repeat(m.block_size)
            self._resume(m.pc + INSTRUCTION_BYTES, threads & ~held)
            self.waiting[m.pc] = wait, threads & held
            if not (threads & held).any():
                del self.waiting[m.pc]
        if not self.ready:
            m.pc = min(self.waiting, key=lambda pc: (self.waiting[pc][0].failure is not None, pc))
            wait, threads = self.waiting.pop(m.pc)
            if wait.failure:
                m.fail("a barrier waits for threads that never reach it", threads, wait.failure)
            self._resume(m.pc + INSTRUCTION_BYTES, threads)
