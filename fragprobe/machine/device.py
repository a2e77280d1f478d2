"""A GPU of one architecture, played by the CPU: load modules into it, and launch their kernels."""

from collections.abc import Callable, Iterator
from functools import reduce
from importlib import import_module
from operator import or_
from time import perf_counter
from typing import cast

from fragprobe.arch import Arch
from fragprobe.catalog.fragment import Fragment
from fragprobe.errors import OUT_OF_MEMORY
from fragprobe.ir.matrices import KnownMatrices
from fragprobe.ir.opcodes import lowerings
from fragprobe.ir.program import Instrument, Program
from fragprobe.ir.symbols import Target
from fragprobe.layout import Layout
from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.launch import Launch
from fragprobe.machine.loader import core
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Observations
from fragprobe.machine.records.program import PROGRAM_SHIFT, REGION_SHIFT
from fragprobe.machine.repeats import LEAST_SECONDS, Repeats, list_marks, repeat_marks
from fragprobe.machine.team import Team
from fragprobe.ptx.errors import LimitReached
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.linker import Linker
from fragprobe.ptx.parse.module import Function, Module, parse_module

_FAMILIES: tuple[str, ...] = ("tensor_cores", "tensor_maps")
"""The modules that register details, answers and readers of waits."""
_KEPT_TEAMS, _KEPT_BYTES = 64, 1 << 26
"""A program's loop may go through many kernels, and a new team costs more than a small launch."""

for _name in _FAMILIES:
    import_module(f"{__package__}.{_name}")


def load_engine() -> None:
    """Ahead of the first launch, as while nvcc works. Raises `Unavailable`."""
    core()
    lowerings()


class Device:
    def __init__(
        self,
        arch: Arch,
        memory: GlobalMemory,
        layout_of: Callable[[Fragment], Layout],
        output: Callable[[bytes], object],
        bit_exact: bool = False,
        stops_at_division_by_zero: bool = False,
    ) -> None:
        """`layout_of` gives a fragment's layout on this architecture. `output` gets what kernels print."""
        self.arch, self.memory, self.output = arch, memory, output
        self.multiprocessors = 16
        self.linker = Linker(memory)
        self.target = Target(
            arch, self.linker, layout_of, KnownMatrices(), bit_exact, stops_at_division_by_zero
        )
        self.repeats = Repeats(memory.shadows)
        self.answered_launches = 0
        self._launch_count = self._clock = 0
        self._kernels: dict[Function, Kernel] = {}
        self._programs: dict[tuple[Kernel, Instrument | None], EncodedProgram] = {}
        self._by_number: dict[int, EncodedProgram] = {}
        self._teams: dict[tuple[object, ...], Team] = {}

    @property
    def rounding_rules(self) -> dict[str, str]:
        """For each kind of multiply that `bit_exact` has rounded, how its rule is known."""
        return self.target.matrices.rounding_rules

    def load(self, ptx: str, group: object = None) -> Module:
        """It is linked with the other modules of its group."""
        module = parse_module(ptx)
        self.linker.add(module, group)
        return module

    def kernel(self, function: Function) -> Kernel:
        if function not in self._kernels:
            self._kernels[function] = Kernel(function, self.linker, self.arch.number)
        return self._kernels[function]

    def program(self, kernel: Kernel, instrument: Instrument | None = None) -> EncodedProgram:
        """Raises `MalformedPtx`."""
        if (kernel, instrument) not in self._programs:
            number = len(self._programs) % (1 << REGION_SHIFT - PROGRAM_SHIFT)
            self._programs[kernel, instrument] = self._by_number[number] = EncodedProgram(
                Program(self.target, kernel, instrument), number
            )
        return self._programs[kernel, instrument]

    def marks(self) -> Iterator[tuple[Program, bytes]]:
        """Each program that has run since the last reset, with the `Mark`s of its operations."""
        for encoded in self._programs.values():
            if encoded.marks:
                yield encoded.program, reduce(or_, encoded.marks).tobytes()

    def program_of(self, launch: Launch) -> EncodedProgram:
        return self.program(launch.kernel, launch.log.instrument if launch.log else None)

    def reset(self) -> None:
        """The modules stay loaded, and their variables get their first values."""
        self._launch_count = self._clock = 0
        if self.rounding_rules:  # a worker asks for each rule only once
            self.target.matrices.rounding_rules = {}
            self._teams.clear()
        for encoded in self._programs.values():
            for marks in encoded.marks:
                marks.fill(0)
        self.memory.keep_only_variables()
        self.linker.initialise_again()

    def run(self, launch: Launch) -> Observations:
        """Run a launch until it ends or is stopped. Raises `CannotRun`."""
        try:
            return self._run(launch)
        except MemoryError:
            self._teams.clear()
        raise LimitReached(OUT_OF_MEMORY)

    def _run(self, launch: Launch) -> Observations:
        self._launch_count += 1
        encoded = self.program_of(launch)
        key = (
            encoded,
            launch.block,
            launch.cluster,
            launch.dynamic_shared,
            launch.is_checked,
            self.multiprocessors,
        )
        if not self.repeats.is_enabled:
            observations, _ = self._run_team(key, encoded, launch)
            self.memory.shadows.forget_touched()
            return observations
        work, shadows, started = launch.work, self.memory.shadows, perf_counter()
        inputs = (*key, launch.grid, launch.parameters, launch.entry_registers, work and work.followed)
        may_repeat = launch.may_be_answered and not (launch.environment or encoded.program.depends_on_time)
        if earlier := self.repeats.find(inputs if may_repeat else None):
            observations, marks, ticks = earlier.outcome
            self._clock += ticks
            if work:
                repeat_marks(work, marks, shadows)
            self.repeats.restore(earlier)
            self.answered_launches += 1
            return cast(Observations, observations)
        clock = self._clock
        observations, team = self._run_team(key, encoded, launch)
        read, written = shadows.take_touched(team.epoch)
        seconds = perf_counter() - started
        may_repeat = may_repeat and seconds > LEAST_SECONDS and not (observations.stop or team.has_used_host)
        uses = self.repeats.uses(read, written) if may_repeat else None
        for region in written:
            shadows.note_change(region)
        if uses is not None:
            marks = list_marks(work, {*read, *written}) if work else {}
            size = sum(each.nbytes for each in marks.values())
            outcome = observations, marks, self._clock - clock
            self.repeats.keep(inputs, uses, seconds, outcome, not observations.undefined, size)
        return observations

    def _run_team(
        self, key: tuple[object, ...], encoded: EncodedProgram, launch: Launch
    ) -> tuple[Observations, Team]:
        if not (team := self._teams.pop(key, None)):
            self._drop_oldest_teams()
            team = Team(encoded, launch, self.memory, self.multiprocessors)
        team.clock = start = self._clock if encoded.program.depends_on_time else 0
        self.memory.shadows.forget_touched()
        observations = team.run(launch, self._launch_count, self.output, self._by_number)
        self._clock += team.clock - start
        if team.is_reusable:
            self._teams[key] = team
        return observations, team

    def _drop_oldest_teams(self) -> None:
        size = 0
        for count, (key, team) in enumerate(reversed(list(self._teams.items()))):
            size += team.allocated_bytes
            if count >= _KEPT_TEAMS or size > _KEPT_BYTES:
                del self._teams[key]
