"""A race in words: which two accesses, and what is missing between them."""

from typing import NamedTuple

from fragprobe.kernel.checks.names import line_name, shared_variable, warp_name
from fragprobe.kernel.checks.races.clocks import Clocks
from fragprobe.kernel.checks.races.engines import ENGINES, WARPS_PER_WARPGROUP
from fragprobe.kernel.checks.races.history import Event, Sync
from fragprobe.kernel.checks.races.race import Race
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.ptx.batch import Batch
from fragprobe.ptx.errors import Site

_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}
_BLOCKING = ("barrier", "mbarrier wait")
_TENSOR_COLUMNS = 512


class Reason(NamedTuple):
    text: str
    sites: tuple[Site, ...] = ()
    """The synchronisation that falls short."""
    short_wait: Sync | None = None
    """A wait that left the operation pending."""


class Explanation:
    """Of a race of the latest event, which is the *later* access."""

    def __init__(self, batch: Batch, clocks: Clocks, paths: SourcePaths, race: Race) -> None:
        self._batch, self._clocks, self._paths, self._race = batch, clocks, paths, race
        self._history = history = clocks.history
        self._later, self._earlier = history.events[history.now], history.events[race.time]
        self._agent = clocks.agents[race.agent]
        cluster, number = divmod(race.warp, clocks.warps_per_cluster)
        self._known = clocks.table[cluster, number]
        self.other_warp = race.warp - number + self._agent.number
        """The warp of the earlier access, unless an mbarrier stands for that."""
        self.sites = (_site(self._later), _site(self._earlier))

    def headline(self) -> str:
        later, earlier, line = self._later, self._earlier, self._line(self._earlier)
        if earlier.action == "init":
            return (
                f"{self._warp(self._race.warp).capitalize()} uses {self._mbarrier(self._race.offset)}, which "
                f"{self._warp(self.other_warp)} may not yet have initialised at {line}."
            )
        text = f"{self._subject()} {_VERBS[later.action]} {self._place()}"
        if earlier.engine:
            ending = " reading it" if earlier.action == "load" and self._race.space != "registers" else ""
            return f"{text} before the {_operation(earlier)} at {line} has finished{ending}."
        other = self._warp(self.other_warp)
        return f"{text}, and {other} {_VERBS[earlier.action]} it at {line}, in no fixed order."

    def missing_fence(self) -> str:
        return (
            f"{self._subject()} reads {self._place()}, which {self._warp(self.other_warp)} wrote at "
            f"{self._line(self._earlier)}, with no fence.proxy.async in between. It may get the old data."
        )

    def reason(self) -> Reason:
        engine = self._agent.engine
        if engine == "mbarrier":
            return self._unseen_arrival(self._agent.number)
        if not engine:
            return self._missing_barrier("them")
        if ENGINES[engine].wait and not (engine == "cp.async" and self._arrival_after(engine)):
            return self._missing_wait()
        if arrival := self._arrival_after(engine):
            return self._unseen_arrival(arrival.details[0])
        return Reason("No tcgen05.commit follows it, so no wait can cover it.")

    def last_sync(self) -> Sync | None:
        """The later warp's last barrier or wait for an mbarrier."""
        syncs = self._history.syncs_of(self._race.warp)
        return next((each for each in syncs if each.event.action in _BLOCKING), None)

    def _missing_wait(self) -> Reason:
        """The issuing warp must wait, and then tell the later warp."""
        race, name = self._race, self._agent.engine
        engine, issuer = ENGINES[name], self._issuer()
        is_own = issuer == race.warp
        told = self._history.now if is_own else int(self._known[issuer % self._clocks.warps_per_cluster])
        syncs = [each for each in self._history.syncs_of(issuer) if each.time > race.time]
        waits = [each for each in syncs if each.event[:2] == ("wait", name)]
        commits = [each.time for each in syncs if each.event[:2] == ("commit", name)]
        if (
            told < race.time or self._history.events[told].action == "commit"
        ):  # a wgmma's, which is no barrier
            return self._missing_barrier(f"{self._warp(issuer)}'s {engine.wait} and this access")
        if wait := next((each for each in waits if each.time < told), None):
            text, site = f"wait_group {wait.details[0]} at {self._line(wait.event)}", _site(wait.event)
            if not commits or commits[-1] > wait.time:
                return Reason(f"{text} does not cover it: no commit_group comes before that.", (site,))
            return Reason(f"{text} leaves that group pending.", (site,), wait)
        if is_own:
            return Reason(f"No {engine.wait} comes between them.")
        release = self._history.events[told]
        deed = "passes the barrier" if release.action == "barrier" else "releases it"
        text = (
            f"{self._warp(issuer).capitalize()} {deed} at {self._line(release)} with no {engine.wait} before."
        )
        if waits:
            problem = "needs a barrier after it" if release.action == "barrier" else "comes too late"
            text += f" The one at {self._line(waits[-1].event)} {problem}."
        return Reason(text, (Site("barrier" if release.action == "barrier" else "release", release.stack),))

    def _issuer(self) -> int:
        """The warp that should have waited. For a wgmma, any warp of the warpgroup will do."""
        if self._agent.engine != "wgmma" or self._race.space == "registers":
            return self.other_warp
        first = self._agent.number
        if 0 <= self._race.warp - self.other_warp < WARPS_PER_WARPGROUP:
            return self._race.warp
        return self.other_warp + int(self._known[first : first + WARPS_PER_WARPGROUP].argmax())

    def _arrival_after(self, engine: str) -> Sync | None:
        """The first by which the earlier warp announced that its operation is done."""
        arrivals = [
            each
            for each in self._history.syncs_of(self.other_warp)
            if each.time > self._race.time and each.event[:2] == ("arrive", engine)
        ]
        return arrivals[-1] if arrivals else None

    def _unseen_arrival(self, offset: int) -> Reason:
        name = self._mbarrier(offset)
        waits = (
            each for each in self._history.syncs_of(self._race.warp) if each.event.action == "mbarrier wait"
        )
        stride = self._batch.shared.stride
        if wait := next((each for each in waits if each.details[0] % stride == offset % stride), None):
            return self._short_mbarrier_wait(wait)
        if self._later.action == self._earlier.action == "store" and self._later.engine == "tma":
            return self._early_refill()
        return Reason(f"A wait is missing: {name} counts it, and this warp has not waited for that.")

    def _early_refill(self) -> Reason:
        """A producer does not wait for its own copies, but for the readers, who have waited for them."""
        text = "The same place is filled again, with no wait for its readers to release it."
        last = self.last_sync()
        if last is None or last.event.action != "mbarrier wait":
            return Reason(text)
        short_wait = self._short_mbarrier_wait(last)
        return short_wait._replace(text=f"{text} {short_wait.text}")

    def _short_mbarrier_wait(self, wait: Sync) -> Reason:
        offset, phase = wait.details
        text = f"The wait at {self._line(wait.event)} for {self._mbarrier(offset)}"
        if phase < 0:
            text += " ends at once: on a new mbarrier, parity 1 waits for nothing."
        else:
            text += " does not cover the phase that counts it. Check the parity, and the expected counts."
        return Reason(text, (_site(wait.event),))

    def _missing_barrier(self, between: str) -> Reason:
        """Where the two warps talk through mbarriers, the later warp's last wait is the likely fault."""
        per_block = self._clocks.warps_per_block
        is_one_block = self._race.warp // per_block == self.other_warp // per_block
        kind = "A block barrier, such as __syncthreads()," if is_one_block else "A cluster barrier"
        if self._earlier.action == "init":
            return Reason(f"{kind} is missing after the mbarrier.init.")
        if empty_wait := self._empty_wait_before_read():
            return self._short_mbarrier_wait(empty_wait)
        last = self.last_sync()
        if last and last.event.action == "mbarrier wait":
            offset, phase = last.details
            seen = f"phase {phase}" if phase >= 0 else "no phase"
            text = (
                f"No barrier or mbarrier comes between {between}. The last wait, at "
                f"{self._line(last.event)}, saw {seen} of {self._mbarrier(offset)}, which does not cover it."
            )
            return Reason(text, (_site(last.event),))
        text = f"{kind} is missing between {between}."
        if last and last.time < self._race.time and between == "them":
            # In a loop, the source may well show a barrier between the two lines, but the other way round.
            earlier = f"the {self._earlier.action} at {self._line(self._earlier)}"
            text += (
                f"\nIt belongs after {earlier} and before this {self._later.action}. "
                f"The barrier at {self._line(last.event)} comes before both."
            )
        return Reason(text)

    def _empty_wait_before_read(self) -> Sync | None:
        """A reader that waited for nothing has run ahead of the write that it was meant to read."""
        syncs = (each for each in self._history.syncs_of(self.other_warp) if each.time < self._race.time)
        last = next((each for each in syncs if each.event.action in _BLOCKING), None)
        is_empty = last and last.event.action == "mbarrier wait" and last.details[1] < 0
        return last if is_empty and self._earlier.action == "load" else None

    def _subject(self) -> str:
        warp = self._warp(self._race.warp)
        return f"The {_operation(self._later)} of {warp}" if self._later.engine else warp.capitalize()

    def _place(self) -> str:
        space, offset = self._race.space, self._race.offset
        if space == "registers":
            return "an accumulator" if self._later.action == "load" else "a register of A or D"
        if space == "tensor":
            return f"column {offset // 4 % _TENSOR_COLUMNS} of tensor memory"
        name, byte = shared_variable(self._batch, offset)
        is_dynamic = offset % self._batch.shared.stride >= self._batch.launch.kernel.dynamic_shared_start
        return f"{name} (byte {byte:,})" if is_dynamic else name

    def _mbarrier(self, offset: int) -> str:
        name, byte = shared_variable(self._batch, offset)
        return f"the mbarrier at byte {byte:,} of {name}"

    def _warp(self, warp: int) -> str:
        return warp_name(self._batch, warp)

    def _line(self, event: Event) -> str:
        return line_name(self._paths, event.stack, self._later.stack)


def _operation(event: Event) -> str:
    engine = ENGINES[event.engine]
    return engine.read if event.action == "load" else engine.write


def _site(event: Event) -> Site:
    if event.action in _VERBS and event.engine:
        return Site(_operation(event), event.stack)
    return Site("wait" if event.action == "mbarrier wait" else event.action, event.stack)
