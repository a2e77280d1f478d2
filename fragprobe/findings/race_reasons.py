"""A race in words: which two accesses, and what is missing between them."""

from collections.abc import Hashable, Iterator, Sequence

from fragprobe.findings.flag_reasons import (
    missing_at_flag,
    missing_between_blocks,
    missing_scope,
    missing_sync_of_lanes,
    plain_among_atomics,
    weak_arrival,
)
from fragprobe.findings.race_parties import (
    ROLES,
    VERBS,
    Parties,
    Reason,
    code_of,
    engine_of,
    operation_of,
    site_of,
)
from fragprobe.ir.codes import RANK_SHIFT, Code, Engine, Order, Space
from fragprobe.ir.rules import Basic, Rule, Touch
from fragprobe.ir.used_loads import is_implied
from fragprobe.machine.observations import Event, Race
from fragprobe.machine.records.state import KEPT_SYNCS
from fragprobe.ptx.errors import Finding, Site, Stack

_BLOCKING = (Code.BARRIER, Code.CLUSTER_ARRIVE, Code.CLUSTER_WAIT, Code.MBARRIER_TEST)
_WAITS = {
    Engine.CP_ASYNC: "cp.async.wait_group",
    Engine.TMA: "cp.async.bulk.wait_group",
    Engine.WGMMA: "wgmma.wait_group",
    Engine.TCGEN05_LOAD: "tcgen05.wait::ld",
    Engine.TCGEN05_STORE: "tcgen05.wait::st",
}
"""Only an mbarrier can tell that the operations of the other engines have finished."""
_LANE_ENDINGS: dict[Rule, str] = {
    Basic.RACE: "A __syncwarp() is missing between them: the two lanes may have diverged.",
    Basic.LANES_IN_STEP: "No __syncwarp() comes between them, which works only while they stay converged.",
    Basic.LOST_UPDATE: "Both lanes read it and both write it, so one update is lost. Use an atomic.",
}


class Explanation(Parties):
    def finding(self) -> tuple[Finding, list[Hashable]]:
        """Races that have one of the keys in common have one cause."""
        later, earlier, last, sites = self.later, self.earlier, self._last_sync(), self.sites
        last_place = last.place.stack if last else ()
        if self.race.rule in (Basic.NO_PROXY_FENCE, Basic.CROSSED_PROXIES):
            kind = "race" if self.race.rule == Basic.NO_PROXY_FENCE else "proxy-fence"
            return Finding(kind, self._missing_fence(), sites), [(kind, engine_of(later), last_place)]
        if self.race.rule in (Basic.STALE_LOAD, Basic.READ_ONLY_LOAD):
            kind = "race" if self.race.rule == Basic.STALE_LOAD else "read-only-load"
            return Finding(kind, self._read_only_load(), sites), [(kind, "read-only", sites[1])]
        if self.is_one_warp and self.race.space:
            return self._finding_of_lanes(last_place)
        text, blamed, short_wait = self._reason()
        if short_wait and self._is_last_iteration(short_wait):
            text = f"Only in the last iteration: {text}"
        finding = Finding("race", f"{self._headline()}\n{text}", (*sites, *blamed))
        # A warp that runs ahead meets the same two the other way round.
        keys: list[Hashable] = [("later", sites[0]), frozenset(sites)]
        if self.is_far:
            return finding, [*keys, ("far", blamed or self.place().partition(" of ")[2])]
        # Without a wait to blame, what is missing belongs after the later warp's last barrier.
        gap = blamed or (last_place, self.action == "load", self.earlier_action == "load")
        keys += [("gap", engine_of(earlier), gap), ("cell", last_place, self.race.space, self.race.offset)]
        if engine_of(earlier) or self.is_init:
            keys.append(("earlier", earlier.place.stack))
        return finding, keys

    def _finding_of_lanes(self, last_place: Stack) -> tuple[Finding, list[Hashable]]:
        rule, sites = self.race.rule, self.sites
        if rule == Basic.CLASHING_LANES:
            text = (
                f"{self.subject()} and {self.earlier_thread()} write different values to {self.place()} "
                "in one instruction. The ISA does not say which one stays."
            )
            return Finding("lane-order", text, sites[:1]), [("lanes", rule, sites[0])]
        kind = "lane-order" if rule == Basic.LANES_IN_STEP else "race"
        text = (
            f"{self.subject()} {VERBS[self.action]} {self.place()}, and {self.earlier_thread()} "
            f"{VERBS[self.earlier_action]} it at {self.line(self.earlier)}, in no fixed order.\n"
            f"{_LANE_ENDINGS.get(rule, _LANE_ENDINGS[Basic.RACE])}"
        )
        return Finding(kind, text, sites), [
            ("lanes", kind, last_place, self.race.space),
            ("later" if kind == "race" else kind, sites[0]),
        ]

    def _headline(self) -> str:
        race, line, other = self.race, self.line(self.earlier), self.earlier_thread()
        if self.is_init:
            return (
                f"{self.warp(race.warp).capitalize()} uses {self.mbarrier(race.offset)}, which "
                f"{other} may not yet have initialised at {line}."
            )
        text = f"{self.subject()} {VERBS[self.action]} {self.place()}"
        if engine_of(self.earlier):
            ending = " reading it" if self.earlier_action == "load" and race.space else ""
            owner = f" of {other}" if self.is_far else ""
            return f"{text} before the {operation_of(self.earlier)}{owner} at {line} has finished{ending}."
        return f"{text}, and {other} {VERBS[self.earlier_action]} it at {line}, in no fixed order."

    def _read_only_load(self) -> str:
        risk = "may hold the old value" if self.race.rule == Basic.STALE_LOAD else "need not see that write"
        advice = "Use a plain load: no __ldg(), and no const __restrict__ on that pointer."
        if self.later.place.operation.statement.opcode.startswith("tex."):
            advice = "Read a texture only in a later launch than the one that writes its memory."
        return (
            f"{self.warp(self.race.warp).capitalize()} reads {self.place()} through the read-only cache, "
            f"but this launch writes it at {self.line(self.earlier)}. That cache {risk}.\n{advice}"
        )

    def _missing_fence(self) -> str:
        writer = f"the {operation_of(self.earlier)} of " if engine_of(self.earlier) else ""
        deed = "read" if self.earlier_action == "load" else "wrote"
        thread = self.warp(self.other) if self.is_one_warp else self.earlier_thread()
        subject = self.warp(self.race.warp) if self.is_one_warp else self.later_thread()
        fence, ending = "fence.proxy.async", "The ISA asks for one, though NVIDIA's libraries omit it too."
        if self.race.rule == Basic.NO_PROXY_FENCE:
            ending = "It may get the old data."
        elif self.action == "load" and self.race.space == Space.GLOBAL:
            fence, ending = "fence.proxy.tensormap", "It may use a cached copy of the old tensor map."
        fence += ".global" if fence == "fence.proxy.async" and self.race.space == Space.GLOBAL else ""
        return (
            f"The {operation_of(self.later)} of {subject} {VERBS[self.action]} {self.place()}, which "
            f"{writer}{thread} {deed} at {self.line(self.earlier)}, with no {fence} in between. {ending}"
        )

    def _reason(self) -> Reason:
        agent = self.race.agent
        if self.earlier_action == "free":
            return Reason(
                "The tcgen05.dealloc must come after this access has finished, and after a barrier."
            )
        if reason := missing_scope(self) or missing_sync_of_lanes(self):
            return reason
        if self.is_far:
            return self._reason_between_blocks()
        if agent.warp is None:
            return self._unseen_arrival(agent.mbarrier)
        if agent.engine == Engine.THREAD:
            return weak_arrival(self) or self._reason_in_cluster()
        if agent.engine == Engine.TMA_WRITE:
            return self._unfinished_write()
        arrivals = self._since_earlier(self.other, Code.MBARRIER_UPDATE)
        if agent.engine in _WAITS and not (agent.engine == Engine.CP_ASYNC and arrivals):
            return self._missing_wait()
        if arrivals:
            return self._unseen_arrival(arrivals[-1].address)
        return Reason("No tcgen05.commit follows it, so no wait can cover it.")

    def _reason_in_cluster(self) -> Reason:
        """An atomic may be meant as a flag, or may only count."""
        barrier, flag = self._missing_barrier("them"), missing_at_flag(self)
        orders = [each.place.operation.order for each in (self.later, self.earlier)]
        if flag is None and orders.count(Order.WEAK) == 1 and Touch.ATOMIC in self.race.touches:
            return barrier._replace(text=f"{barrier.text}\nOr, if they need no order, make both atomic.")
        if flag is None or self.race.is_observed:
            return flag or barrier
        return barrier._replace(text=f"{barrier.text}\nOr, if a flag is meant to order them: {flag.text}")

    def _reason_between_blocks(self) -> Reason:
        """Atomics whose sums are read behind a flag need that flag mended, and a lock's own word does not."""
        flags = [each.place.stack for each in (self.race.poll, self.race.signal) if each]
        is_on_flag = self.later.place.stack in flags or self.earlier.place.stack in flags
        if self.race.poll and self.race.signal and self.race.agent.engine == Engine.TMA_WRITE:
            return Reason(
                "Its thread must wait for it with cp.async.bulk.wait_group, without .read, before its block "
                "releases the flag."
            )
        reason = None if is_on_flag else missing_at_flag(self)
        return reason or plain_among_atomics(self) or missing_between_blocks(self)

    def _unfinished_write(self) -> Reason:
        waits = self._since_earlier(self.other, Code.AWAIT)
        if waits and all(each.place.operation.mode for each in waits):
            text = f"The wait at {self.line(waits[-1])} has .read, so it ends before the data is written."
            return Reason(text, (site_of(waits[-1]),))
        return self._missing_wait()

    def _is_last_iteration(self, wait: Event) -> bool:
        """Whether the warp had come to the wait before, and never came to it again."""
        syncs = self.race.later_syncs.get(self._issuer(), ())
        stamps = [each.stamp for each in syncs if each.place.stack == wait.place.stack]
        return len(stamps) > 1 and stamps[0] == wait.stamp

    def _syncs(self, warp: int, *codes: Code) -> Iterator[Event]:
        """The latest first."""
        return (each for each in self.race.syncs[warp] if code_of(each) in codes)

    def _since_earlier(self, warp: int, code: Code) -> Sequence[Event]:
        """Those of the earlier access's engine."""
        engine, stamp = engine_of(self.earlier), self.earlier.stamp
        return [each for each in self._syncs(warp, code) if each.stamp > stamp and engine_of(each) == engine]

    def _last_sync(self) -> Event | None:
        """The later warp's last barrier or wait for an mbarrier."""
        return next(self._syncs(self.race.warp, *_BLOCKING), None)

    def _missing_wait(self) -> Reason:
        """The issuing warp must wait, and then tell the later warp."""
        race, issuer, name = self.race, self._issuer(), _WAITS[engine_of(self.earlier)]
        told = self.later if issuer == race.warp else race.known[issuer]
        waits, commits = self._since_earlier(issuer, Code.AWAIT), self._since_earlier(issuer, Code.COMMIT)
        is_by_wgmma = told and issuer != race.warp and engine_of(told) == Engine.WGMMA  # which is no barrier
        covering, who = self._covering_wait(issuer), self.warp(issuer)
        if covering and is_implied(covering.place.operation):
            waits, covering = [], None
        if partial := next((each for each in waits if _leaves_out_lanes(each, race)), None):
            text = f"Only some lanes get past the wait at {self.line(partial)} with that copy done."
            advice = "Each thread waits only for its own copies. Other lanes need a __syncwarp() after that."
            return Reason(f"{text}\n{advice}", (site_of(partial),))
        if told is None or told.stamp < self.earlier.stamp or is_by_wgmma:
            if covering is None and self._has_all_later_syncs(issuer):
                kind = self._barrier_kind()
                return Reason(f"No {name} of {who} ever covers it. {kind} is missing too, after that wait.")
            return self._missing_barrier(f"{who}'s {name} and this access")
        is_barrier = issuer != race.warp and ROLES.get(code_of(told)) == "barrier"
        if is_barrier and covering and self._precedes_access(issuer, told, covering):
            return Reason(
                f"{who.capitalize()} waits for it at {self.line(covering)}, but only for itself. "
                f"{self._barrier_kind()} is missing after that wait.\n"
                f"The barrier at {self.line(told)} comes before the wait.",
                (site_of(covering), site_of(told)),
            )
        if wait := next((each for each in waits if each.stamp < told.stamp), None):
            text = f"wait_group {wait.place.operation.number} at {self.line(wait)}"
            if not commits or commits[-1].stamp > wait.stamp:
                return Reason(
                    f"{text} does not cover it: no commit_group comes before that.", (site_of(wait),)
                )
            return Reason(f"{text} leaves that group pending.", (site_of(wait),), wait)
        if issuer == race.warp:
            return Reason(f"No {name} comes between them.")
        deed = "passes the barrier" if is_barrier else "releases it"
        text = f"{who.capitalize()} {deed} at {self.line(told)} with no {name} before."
        if covering:
            text += f" The one at {self.line(covering)} comes too late."
        return Reason(text, (Site("barrier" if is_barrier else "release", told.place.stack),))

    def _has_all_later_syncs(self, warp: int) -> bool:
        """From the earlier access to the warp's end. Only its latest are kept."""
        syncs = self.race.later_syncs.get(warp)
        return syncs is not None and (len(syncs) < KEPT_SYNCS or syncs[-1].stamp <= self.earlier.stamp)

    def _syncs_after_earlier(self, warp: int) -> list[Event]:
        """In their order, and also those that our schedule ran only after the race."""
        both = (*self.race.syncs[warp], *self.race.later_syncs.get(warp, ()))
        return sorted({each for each in both if each.stamp > self.earlier.stamp}, key=lambda each: each.stamp)

    def _covering_wait(self, issuer: int) -> Event | None:
        """The first that does not leave the operation pending."""
        groups = 0
        for each in self._syncs_after_earlier(issuer):
            if engine_of(each) == engine_of(self.earlier):
                groups += code_of(each) == Code.COMMIT
                if code_of(each) == Code.AWAIT and groups > each.place.operation.number:
                    return each
        return None

    def _precedes_access(self, issuer: int, barrier: Event, wait: Event) -> bool:
        """Whether the wait lies between the barrier and the later access, before any other barrier."""
        for each in self._syncs_after_earlier(issuer):
            if barrier.stamp < each.stamp < wait.stamp and code_of(each) in (
                Code.BARRIER,
                Code.CLUSTER_ARRIVE,
            ):
                return False
        # What lies above the barrier is reached only in the next iteration of a loop.
        first, second = (
            (each.place.path < barrier.place.path, each.place.path) for each in (wait, self.later)
        )
        return first < second

    def _issuer(self) -> int:
        """The warp that should have waited. For a wgmma, any warp of the warpgroup will do."""
        race = self.race
        if race.agent.engine != Engine.WGMMA or race.space is None:
            return self.other
        if race.warp in race.known:
            return race.warp
        stamps = {warp: event.stamp if event else 0 for warp, event in race.known.items()}
        return max(stamps, key=stamps.__getitem__)

    def _unseen_arrival(self, address: int) -> Reason:
        waits = self._syncs(self.race.warp, Code.MBARRIER_TEST)
        if wait := next((each for each in waits if (each.address - address) % (1 << RANK_SHIFT) == 0), None):
            return self._short_mbarrier_wait(wait)
        if self.action == self.earlier_action == "store" and engine_of(self.later) == Engine.TMA:
            return self._early_refill()
        name = self.mbarrier(address)
        return Reason(f"A wait is missing: {name} counts it, and this warp has not waited for that.")

    def _early_refill(self) -> Reason:
        """A producer does not wait for its own copies, but for the readers, who have waited for them."""
        text = "The same place is filled again, with no wait for its readers to release it."
        last = self._last_sync()
        if last is None or code_of(last) != Code.MBARRIER_TEST:
            return Reason(text)
        short_wait = self._short_mbarrier_wait(last)
        return short_wait._replace(text=f"{text} {short_wait.text}")

    def _short_mbarrier_wait(self, wait: Event) -> Reason:
        text = f"The wait at {self.line(wait)} for {self.mbarrier(wait.address)}"
        if wait.phase < 0:
            text += " ends at once: on a new mbarrier, parity 1 waits for nothing."
        else:
            text += " does not cover the phase that counts it. Check the parity, and the expected counts."
        return Reason(text, (site_of(wait),))

    def _missing_barrier(self, between: str) -> Reason:
        """Where the two warps talk through mbarriers, the later warp's last wait is the likely fault."""
        kind = self._barrier_kind()
        if self.is_init:
            return Reason(f"{kind} is missing after the mbarrier.init.")
        if empty_wait := self._empty_wait_before_read():
            return self._short_mbarrier_wait(empty_wait)
        last = self._last_sync()
        if last and code_of(last) == Code.MBARRIER_TEST and not self._is_waited_for_by_both(last.address):
            if last.phase < 0:
                return self._short_mbarrier_wait(last)
            seen = f"phase {last.phase}"
            text = (
                f"No barrier or mbarrier comes between {between}. The last wait, at "
                f"{self.line(last)}, saw {seen} of {self.mbarrier(last.address)}, which does not cover it."
            )
            return Reason(text, (site_of(last),))
        text = f"{kind} is missing between {between}."
        if (
            last
            and ROLES[code_of(last)] == "barrier"
            and last.stamp < self.earlier.stamp
            and between == "them"
        ):
            # In a loop, the source may well show a barrier between the two lines, but the other way round.
            earlier = f"the {self.earlier_action} at {self.line(self.earlier)}"
            has_run_ahead = last.place.path < self.race.later.place.path < self.earlier.place.path
            place = (
                f"between this {self.action} and {earlier}"
                if has_run_ahead
                else f"after {earlier} and before this {self.action}"
            )
            text += f"\nIt belongs {place}. The barrier at {self.line(last)} comes before both."
        return Reason(text)

    def _barrier_kind(self) -> str:
        per_block = self.launch.warps_in_block
        is_one_block = self.race.warp // per_block == self.other // per_block
        return "A block barrier, such as __syncthreads()," if is_one_block else "A cluster barrier"

    def _is_waited_for_by_both(self, address: int) -> bool:
        """Such an mbarrier is not meant to order the two, unless the other warp goes on to arrive at it."""
        after = self._syncs_after_earlier(self.other)
        arrives = any(code_of(each) == Code.MBARRIER_UPDATE and each.address == address for each in after)
        return not arrives and any(
            each.address == address for each in self._syncs(self.other, Code.MBARRIER_TEST)
        )

    def _empty_wait_before_read(self) -> Event | None:
        """A reader that waited for nothing has run ahead of the write that it was meant to read."""
        syncs = self._syncs(self.other, *_BLOCKING)
        last = next((each for each in syncs if each.stamp < self.earlier.stamp), None)
        is_empty = last and code_of(last) == Code.MBARRIER_TEST and last.phase < 0
        if not last or not is_empty or self.earlier_action != "load":
            return None
        is_shared = any(
            each.address == last.address for each in self._syncs(self.race.warp, Code.MBARRIER_TEST)
        )
        return None if is_shared else last


def _leaves_out_lanes(wait: Event, race: Race) -> bool:
    """If it leaves groups pending too, those are the likelier fault."""
    return bool(wait.phase) or (race.is_partly_known and wait.place.operation.number == 0)
