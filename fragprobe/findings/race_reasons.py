"""A race in words: which two accesses, and what is missing between them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from fragprobe.findings.names import line_name, shared_variable, warp_name
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.ir.codes import RANK_SHIFT, Code, Engine, Space
from fragprobe.machine.launch import Launch
from fragprobe.machine.observations import Event, Race
from fragprobe.ptx.errors import Finding, Site

_VERBS = {"load": "reads", "store": "writes", "atomic": "updates", "free": "frees"}
_ROLES: dict[int, str] = {
    Code.BARRIER: "barrier",
    Code.CLUSTER_ARRIVE: "barrier",
    Code.CLUSTER_WAIT: "barrier",
    Code.MBARRIER_INIT: "init",
    Code.MBARRIER_UPDATE: "arrive",
    Code.MBARRIER_TEST: "wait",
    Code.COMMIT: "commit",
    Code.AWAIT: "wait",
}
_BLOCKING = (Code.BARRIER, Code.CLUSTER_ARRIVE, Code.CLUSTER_WAIT, Code.MBARRIER_TEST)
_OPERATIONS = {
    Engine.CP_ASYNC: "cp.async",
    Engine.ST_ASYNC: "st.async",
    Engine.LAUNCH_CONTROL: "try_cancel",
    Engine.WGMMA: "wgmma",
    Engine.TCGEN05: "tcgen05 operation",
    Engine.TCGEN05_LOAD: "tcgen05.ld",
    Engine.TCGEN05_STORE: "tcgen05.st",
}
_WAITS = {
    Engine.CP_ASYNC: "cp.async.wait_group",
    Engine.TMA: "cp.async.bulk.wait_group",
    Engine.WGMMA: "wgmma.wait_group",
    Engine.TCGEN05_LOAD: "tcgen05.wait::ld",
    Engine.TCGEN05_STORE: "tcgen05.wait::st",
}
"""Only an mbarrier can tell that the operations of the other engines have finished."""
_TENSOR_COLUMNS = 512


class _Reason(NamedTuple):
    text: str
    sites: tuple[Site, ...] = ()
    """The synchronisation that falls short."""
    short_wait: Event | None = None
    """A wait that left the operation pending."""


class Explanation:
    def __init__(self, race: Race, launch: Launch, paths: SourcePaths) -> None:
        self._race, self._launch, self._paths = race, launch, paths
        self._later, self._earlier = race.later, race.earlier
        self._other = race.warp if race.agent.warp is None else race.agent.warp
        """The warp of the earlier access, unless an mbarrier stands for that."""
        self._is_init = _code(race.earlier) == Code.MBARRIER_INIT
        self._action, self._earlier_action = (
            "free" if _code(event) == Code.TENSOR_FREE else touch.name.lower()
            for event, touch in zip((race.later, race.earlier), race.touches, strict=True)
        )

    def finding(self) -> tuple[Finding, list[Hashable]]:
        """Races that have one of the keys in common have one cause."""
        later, earlier, last = self._later, self._earlier, self._last_sync()
        sites = (_site(later, self._action), _site(earlier, self._earlier_action))
        last_place = last.place.stack if last else ()
        if self._race.lacks_only_fence:
            return Finding("proxy-fence", self._missing_fence(), sites), [
                ("fence", _engine(later), last_place)
            ]
        text, blamed, short_wait = self._reason()
        if short_wait and self._is_last_iteration(short_wait):
            text = f"Only in the last iteration: {text}"
        # Without a wait to blame, what is missing belongs after the later warp's last barrier.
        gap = blamed or (last_place, self._action == "load", self._earlier_action == "load")
        keys: list[Hashable] = [("gap", _engine(earlier), gap), ("later", sites[0])]
        keys.append(("cell", last_place, self._race.space, self._race.offset))
        keys.append(frozenset(sites))  # a warp that runs ahead meets the same two the other way round
        if _engine(earlier) or self._is_init:
            keys.append(("earlier", earlier.place.stack))
        return Finding("race", f"{self._headline()}\n{text}", (*sites, *blamed)), keys

    def _headline(self) -> str:
        race, line, other = self._race, self._line(self._earlier), self._warp(self._other)
        if self._is_init:
            return (
                f"{self._warp(race.warp).capitalize()} uses {self._mbarrier(race.offset)}, which "
                f"{other} may not yet have initialised at {line}."
            )
        text = f"{self._subject()} {_VERBS[self._action]} {self._place()}"
        if _engine(self._earlier):
            ending = " reading it" if self._earlier_action == "load" and race.space else ""
            operation = _operation(self._earlier, self._earlier_action)
            return f"{text} before the {operation} at {line} has finished{ending}."
        return f"{text}, and {other} {_VERBS[self._earlier_action]} it at {line}, in no fixed order."

    def _missing_fence(self) -> str:
        return (
            f"{self._subject()} reads {self._place()}, which {self._warp(self._other)} wrote at "
            f"{self._line(self._earlier)}, with no fence.proxy.async in between. It may get the old data."
        )

    def _reason(self) -> _Reason:
        agent = self._race.agent
        if self._earlier_action == "free":
            return _Reason(
                "The tcgen05.dealloc must come after this access has finished, and after a barrier."
            )
        if agent.warp is None:
            return self._unseen_arrival(agent.mbarrier)
        if agent.engine == Engine.THREAD:
            return self._missing_barrier("them")
        arrivals = self._since_earlier(self._other, Code.MBARRIER_UPDATE)
        if agent.engine in _WAITS and not (agent.engine == Engine.CP_ASYNC and arrivals):
            return self._missing_wait()
        if arrivals:
            return self._unseen_arrival(arrivals[-1].address)
        return _Reason("No tcgen05.commit follows it, so no wait can cover it.")

    def _is_last_iteration(self, wait: Event) -> bool:
        """Whether the warp had come to the wait before, and never came to it again."""
        syncs = self._race.later_syncs.get(self._issuer(), ())
        stamps = [each.stamp for each in syncs if each.place.stack == wait.place.stack]
        return len(stamps) > 1 and stamps[0] == wait.stamp

    def _syncs(self, warp: int, *codes: Code) -> Iterator[Event]:
        """The latest first."""
        return (each for each in self._race.syncs[warp] if _code(each) in codes)

    def _since_earlier(self, warp: int, code: Code) -> Sequence[Event]:
        """Those of the earlier access's engine."""
        engine, stamp = self._race.agent.engine, self._earlier.stamp
        return [each for each in self._syncs(warp, code) if each.stamp > stamp and _engine(each) == engine]

    def _last_sync(self) -> Event | None:
        """The later warp's last barrier or wait for an mbarrier."""
        return next(self._syncs(self._race.warp, *_BLOCKING), None)

    def _missing_wait(self) -> _Reason:
        """The issuing warp must wait, and then tell the later warp."""
        race, issuer, name = self._race, self._issuer(), _WAITS[self._race.agent.engine]
        told = self._later if issuer == race.warp else race.known[issuer]
        waits, commits = self._since_earlier(issuer, Code.AWAIT), self._since_earlier(issuer, Code.COMMIT)
        is_by_wgmma = told and issuer != race.warp and _engine(told) == Engine.WGMMA  # which is no barrier
        covering, who = self._covering_wait(issuer), self._warp(issuer)
        if told is None or told.stamp < self._earlier.stamp or is_by_wgmma:
            if covering is None and issuer in race.later_syncs:
                kind = self._barrier_kind()
                return _Reason(f"No {name} of {who} ever covers it. {kind} is missing too, after that wait.")
            return self._missing_barrier(f"{who}'s {name} and this access")
        is_barrier = issuer != race.warp and _ROLES.get(_code(told)) == "barrier"
        if is_barrier and covering and self._precedes_access(issuer, told, covering):
            return _Reason(
                f"{who.capitalize()} waits for it at {self._line(covering)}, but only for itself. "
                f"{self._barrier_kind()} is missing after that wait.\n"
                f"The barrier at {self._line(told)} comes before the wait.",
                (_site(covering), _site(told)),
            )
        if wait := next((each for each in waits if each.stamp < told.stamp), None):
            text = f"wait_group {wait.place.operation.number} at {self._line(wait)}"
            if not commits or commits[-1].stamp > wait.stamp:
                return _Reason(
                    f"{text} does not cover it: no commit_group comes before that.", (_site(wait),)
                )
            return _Reason(f"{text} leaves that group pending.", (_site(wait),), wait)
        if issuer == race.warp:
            return _Reason(f"No {name} comes between them.")
        deed = "passes the barrier" if is_barrier else "releases it"
        text = f"{who.capitalize()} {deed} at {self._line(told)} with no {name} before."
        if covering:
            text += f" The one at {self._line(covering)} comes too late."
        return _Reason(text, (Site("barrier" if is_barrier else "release", told.place.stack),))

    def _syncs_after_earlier(self, warp: int) -> list[Event]:
        """In their order, and also those that our schedule ran only after the race."""
        both = (*self._race.syncs[warp], *self._race.later_syncs.get(warp, ()))
        return sorted(
            {each for each in both if each.stamp > self._earlier.stamp}, key=lambda each: each.stamp
        )

    def _covering_wait(self, issuer: int) -> Event | None:
        """The first that does not leave the operation pending."""
        groups = 0
        for each in self._syncs_after_earlier(issuer):
            if _engine(each) == self._race.agent.engine:
                groups += _code(each) == Code.COMMIT
                if _code(each) == Code.AWAIT and groups > each.place.operation.number:
                    return each
        return None

    def _precedes_access(self, issuer: int, barrier: Event, wait: Event) -> bool:
        """Whether the wait lies between the barrier and the later access, before any other barrier."""
        for each in self._syncs_after_earlier(issuer):
            if barrier.stamp < each.stamp < wait.stamp and _code(each) in (Code.BARRIER, Code.CLUSTER_ARRIVE):
                return False
        # What lies above the barrier is reached only in the next iteration of a loop.
        first, second = (
            (each.place.path < barrier.place.path, each.place.path) for each in (wait, self._later)
        )
        return first < second

    def _issuer(self) -> int:
        """The warp that should have waited. For a wgmma, any warp of the warpgroup will do."""
        race = self._race
        if race.agent.engine != Engine.WGMMA or race.space is None:
            return self._other
        if race.warp in race.known:
            return race.warp
        stamps = {warp: event.stamp if event else 0 for warp, event in race.known.items()}
        return max(stamps, key=stamps.__getitem__)

    def _unseen_arrival(self, address: int) -> _Reason:
        waits = self._syncs(self._race.warp, Code.MBARRIER_TEST)
        if wait := next((each for each in waits if (each.address - address) % (1 << RANK_SHIFT) == 0), None):
            return self._short_mbarrier_wait(wait)
        if self._action == self._earlier_action == "store" and _engine(self._later) == Engine.TMA:
            return self._early_refill()
        name = self._mbarrier(address)
        return _Reason(f"A wait is missing: {name} counts it, and this warp has not waited for that.")

    def _early_refill(self) -> _Reason:
        """A producer does not wait for its own copies, but for the readers, who have waited for them."""
        text = "The same place is filled again, with no wait for its readers to release it."
        last = self._last_sync()
        if last is None or _code(last) != Code.MBARRIER_TEST:
            return _Reason(text)
        short_wait = self._short_mbarrier_wait(last)
        return short_wait._replace(text=f"{text} {short_wait.text}")

    def _short_mbarrier_wait(self, wait: Event) -> _Reason:
        text = f"The wait at {self._line(wait)} for {self._mbarrier(wait.address)}"
        if wait.phase < 0:
            text += " ends at once: on a new mbarrier, parity 1 waits for nothing."
        else:
            text += " does not cover the phase that counts it. Check the parity, and the expected counts."
        return _Reason(text, (_site(wait),))

    def _missing_barrier(self, between: str) -> _Reason:
        """Where the two warps talk through mbarriers, the later warp's last wait is the likely fault."""
        kind = self._barrier_kind()
        if self._is_init:
            return _Reason(f"{kind} is missing after the mbarrier.init.")
        if empty_wait := self._empty_wait_before_read():
            return self._short_mbarrier_wait(empty_wait)
        last = self._last_sync()
        if last and _code(last) == Code.MBARRIER_TEST and not self._is_waited_for_by_both(last.address):
            if last.phase < 0:
                return self._short_mbarrier_wait(last)
            seen = f"phase {last.phase}"
            text = (
                f"No barrier or mbarrier comes between {between}. The last wait, at "
                f"{self._line(last)}, saw {seen} of {self._mbarrier(last.address)}, which does not cover it."
            )
            return _Reason(text, (_site(last),))
        text = f"{kind} is missing between {between}."
        if (
            last
            and _ROLES[_code(last)] == "barrier"
            and last.stamp < self._earlier.stamp
            and between == "them"
        ):
            # In a loop, the source may well show a barrier between the two lines, but the other way round.
            earlier = f"the {self._earlier_action} at {self._line(self._earlier)}"
            text += (
                f"\nIt belongs after {earlier} and before this {self._action}. "
                f"The barrier at {self._line(last)} comes before both."
            )
        return _Reason(text)

    def _barrier_kind(self) -> str:
        per_block = self._launch.warps_in_block
        is_one_block = self._race.warp // per_block == self._other // per_block
        return "A block barrier, such as __syncthreads()," if is_one_block else "A cluster barrier"

    def _is_waited_for_by_both(self, address: int) -> bool:
        """Such an mbarrier is not meant to order the two, unless the other warp goes on to arrive at it."""
        after = self._syncs_after_earlier(self._other)
        arrives = any(_code(each) == Code.MBARRIER_UPDATE and each.address == address for each in after)
        return not arrives and any(
            each.address == address for each in self._syncs(self._other, Code.MBARRIER_TEST)
        )

    def _empty_wait_before_read(self) -> Event | None:
        """A reader that waited for nothing has run ahead of the write that it was meant to read."""
        syncs = self._syncs(self._other, *_BLOCKING)
        last = next((each for each in syncs if each.stamp < self._earlier.stamp), None)
        is_empty = last and _code(last) == Code.MBARRIER_TEST and last.phase < 0
        if not last or not is_empty or self._earlier_action != "load":
            return None
        is_shared = any(
            each.address == last.address for each in self._syncs(self._race.warp, Code.MBARRIER_TEST)
        )
        return None if is_shared else last

    def _subject(self) -> str:
        warp = self._warp(self._race.warp)
        if _engine(self._later) and self._race.space:
            return f"The {_operation(self._later, self._action)} of {warp}"
        return warp.capitalize()

    def _place(self) -> str:
        space, offset = self._race.space, self._race.offset
        if space is None:
            return "an accumulator" if self._action == "load" else "a register of A or D"
        if space == Space.TENSOR:
            return f"column {offset // 4 % _TENSOR_COLUMNS} of tensor memory"
        name, byte = shared_variable(self._launch, offset)
        return f"{name} (byte {byte:,})" if offset >= self._launch.kernel.dynamic_shared_start else name

    def _mbarrier(self, address: int) -> str:
        name, byte = shared_variable(self._launch, address % (1 << RANK_SHIFT))
        return f"the mbarrier at byte {byte:,} of {name}"

    def _warp(self, warp: int) -> str:
        return warp_name(self._launch, warp)

    def _line(self, event: Event) -> str:
        return line_name(self._paths, event.place.stack, self._later.place.stack)


def _code(event: Event) -> int:
    return event.place.operation.code


def _engine(event: Event) -> Engine:
    return event.place.operation.engine


def _operation(event: Event, action: str) -> str:
    """A TMA store is what reads shared memory."""
    return _OPERATIONS.get(_engine(event)) or ("TMA store" if action == "load" else "TMA load")


def _site(event: Event, action: str = "") -> Site:
    role = _ROLES.get(_code(event)) or (_operation(event, action) if _engine(event) else action)
    return Site(role, event.place.stack)
