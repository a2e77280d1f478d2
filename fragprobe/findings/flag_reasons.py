"""What the memory model lacks between two accesses: a release, an acquire, a scope or a meeting of lanes."""

from fragprobe.findings.race_parties import Parties, Reason, code_of, engine_of, operation_of, site_of
from fragprobe.ir.codes import Code, Engine, Order, Scope, Space
from fragprobe.machine.observations import Event
from fragprobe.ptx.errors import Site

_SCOPES = {Scope.BLOCK: "its block (.cta)", Scope.CLUSTER: "its cluster"}
_FENCES = {
    Scope.BLOCK: "__threadfence_block()",
    Scope.CLUSTER: "fence.acq_rel.cluster",
    Scope.DEVICE: "__threadfence()",
}


def missing_scope(parties: Parties) -> Reason | None:
    """If both accesses are strong."""
    events = (parties.later, parties.earlier)
    if parties.is_init or any(each.place.operation.order == Order.WEAK for each in events):
        return None
    narrow = [each for each in events if each.place.operation.scope < _needed_scope(parties)]
    return _too_narrow(parties, narrow[0], "access") if narrow else None


def plain_among_atomics(parties: Parties) -> Reason | None:
    """Between blocks, if one access is strong and the other is not."""
    events = (parties.later, parties.earlier)
    plain = [each for each in events if each.place.operation.order == Order.WEAK]
    if len(plain) != 1 or any(map(engine_of, events)):
        return None
    if code_of(plain[0]) == Code.LOAD:
        advice = "make it atomic too, as with cuda::atomic_ref, or move it to a later launch."
    else:
        advice = "use atomicExch() or st.release if it sets a flag or frees a lock, or else another launch."
    return Reason(f"The access at {parties.line(plain[0])} is plain, and nothing orders two blocks: {advice}")


def missing_sync_of_lanes(parties: Parties) -> Reason | None:
    if not parties.race.is_partly_known or engine_of(parties.earlier):
        return None
    return Reason(
        "What comes between them orders only some lanes of the two warps. A __syncwarp() is missing, "
        "before the lane that signals or after the lane that waits. If that lane stands for its whole "
        "block, use __syncthreads()."
    )


def missing_at_flag(parties: Parties) -> Reason | None:
    """If a strong write follows the earlier access, and a strong read precedes the later."""
    race, needed = parties.race, _needed_scope(parties)
    poll, signal, release = race.poll, race.signal, race.release
    fence = _FENCES[needed]
    if poll and race.is_observed:
        return Reason(
            f"An acquire is missing after the read of the flag at {parties.line(poll)}. "
            f"Put {fence} there, or make that read .acquire.",
            (Site("flag", poll.place.stack),),
        )
    if not (poll and signal):
        return None
    if signal.stamp < race.earlier.stamp:  # the thread that signals has run ahead of the earlier access
        return _uncovered(parties, release, poll) if parties.is_far and release else None
    if not parties.is_far and poll.stamp < race.earlier.stamp:
        return None
    if release is None or release.stamp < race.earlier.stamp:
        return Reason(
            f"A release is missing: the write of the flag at {parties.line(signal)} publishes nothing. "
            f"Put {fence} before it, or make it .release.\n"
            f"The read at {parties.line(poll)} needs the same after it, or .acquire.",
            (Site("flag", signal.place.stack),),
        )
    for event, name in ((release, "release"), (signal, "write of the flag"), (poll, "read of the flag")):
        if event.place.operation.scope < needed:
            return _too_narrow(parties, event, name)
    return _uncovered(parties, release, poll) if parties.is_far else None


def _uncovered(parties: Parties, release: Event, poll: Event) -> Reason:
    return Reason(
        f"The release at {parties.line(release)} and the read of the flag at {parties.line(poll)} do not "
        "order them.\nThe reader must wait for that flag's value. Where one thread signals or waits for its "
        "block, a __syncthreads() belongs before the release and after the acquire.",
        (Site("release", release.place.stack), Site("flag", poll.place.stack)),
    )


def missing_between_blocks(parties: Parties) -> Reason:
    text = "Nothing orders two blocks of one launch: __syncthreads() holds only for its own block."
    if "load" not in (parties.action, parties.earlier_action) or _is_update(parties):
        return Reason(f"{text} Give each block its own elements, or update them with atomics alone.")
    return Reason(f"{text} Use a second launch, a grid sync, or a flag with a release and an acquire.")


def weak_arrival(parties: Parties) -> Reason | None:
    """If the earlier warp has since arrived only in ways that release nothing, and the later has waited."""
    race = parties.race
    since = [each for each in race.syncs[parties.other] if each.stamp > race.earlier.stamp]
    waits = [each for each in race.syncs[race.warp] if each.stamp > race.earlier.stamp]
    addresses = {each.address for each in waits if code_of(each) in (Code.MBARRIER_TEST, Code.CLUSTER_WAIT)}
    arrivals = [
        each
        for each in since
        if each.address in addresses and (each.address or code_of(each) == Code.CLUSTER_ARRIVE)
        if code_of(each) != Code.MBARRIER_TEST
    ]
    if not arrivals:
        return None
    arrival, line = arrivals[-1], parties.line(arrivals[-1])
    if all(map(_releases, arrivals)):
        relaxed = [each for each in waits if code_of(each) == Code.MBARRIER_TEST and not _releases(each)]
        text = "is relaxed, and acquires nothing. Make it .acquire, or put a fence after it."
        return (
            Reason(f"The wait at {parties.line(relaxed[0])} {text}", (site_of(relaxed[0]),))
            if relaxed
            else None
        )
    if any(map(_releases, arrivals)):
        return None
    if engine_of(arrival):
        name = "cp.async.mbarrier.arrive" if engine_of(arrival) == Engine.CP_ASYNC else operation_of(arrival)
        text = f"The {name} at {line} orders only what it copies. The thread must arrive itself, too."
    elif parties.is_init:
        text = f"fence.mbarrier_init is missing before the relaxed arrival at {line}."
    else:
        text = f"The arrival at {line} is relaxed, and releases nothing. Make it .release, or fence first."
    return Reason(text, (site_of(arrival),))


def lacks_only_init_fence(parties: Parties) -> bool:
    """For an mbarrier that a warp uses only after others. Without any fence, the first of those races."""
    race = parties.race
    if not (parties.is_init and weak_arrival(parties)):
        return False
    waits = [each for each in race.syncs[race.warp] if code_of(each) == Code.MBARRIER_TEST]
    return any(each.stamp < race.later.stamp and each.phase >= 0 for each in waits)


def _releases(event: Event) -> bool:
    """Or acquires."""
    operation = event.place.operation
    return operation.order != Order.RELAXED and operation.engine in (Engine.THREAD, Engine.TCGEN05)


def _is_update(parties: Parties) -> bool:
    """As `x += y` is."""
    return parties.race.space == Space.GLOBAL and parties.later.place.stack == parties.earlier.place.stack


def _needed_scope(parties: Parties) -> Scope:
    return Scope.DEVICE if parties.is_far else Scope.BLOCK if parties.is_one_block else Scope.CLUSTER


def _too_narrow(parties: Parties, event: Event, name: str) -> Reason:
    wider = ".gpu" if parties.is_far else ".cluster"
    text = (
        f"A wider scope is missing: the {name} at {parties.line(event)} holds only for "
        f"{_SCOPES[event.place.operation.scope]}, and needs {wider}."
    )
    return Reason(text, () if name == "access" else (site_of(event, "flag"),))
