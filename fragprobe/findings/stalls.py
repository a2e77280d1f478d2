"""Say who waits for what, when threads will never go on or a kernel does not end."""

from collections.abc import Sequence
from functools import singledispatch

from fragprobe.findings.faults import describe_mbarrier
from fragprobe.findings.names import thread_name
from fragprobe.ir.codes import WARP
from fragprobe.machine.launch import Launch
from fragprobe.machine.observations import (
    BarrierWait,
    Crowding,
    MaskWait,
    MbarrierState,
    PeerWait,
    RegisterWait,
    RoomWait,
    Stall,
    TeamWait,
    Waiter,
)
from fragprobe.ptx.errors import Finding, LimitReached, Site

_MOST_PLACES = 8


def word_stall(stall: Stall, launch: Launch) -> Finding:
    """Raises `LimitReached` unless it is a deadlock."""
    lacks_resource = stall.cause == "polling" and any(map(_lacks_resource, stall.waiters))
    if stall.crowding and (stall.crowding.without_columns or not lacks_resource):
        return _crowded(stall, stall.crowding, launch)
    if stall.cause == "deadlock" or lacks_resource:
        return _deadlock(stall.waiters, launch)
    account, sites = _whereabouts(sorted(stall.waiters, key=lambda each: each.wait is not None), launch)
    if stall.cause == "looping":
        raise LimitReached(f"The kernel goes round a loop in which nothing changes. {account}", sites)
    if stall.cause != "polling":
        limit = "at the time limit" if stall.cause == "time" else f"after {launch.max_steps:,} instructions"
        if stall.unstarted:
            limit += f", with {stall.unstarted:,} of its {launch.block_count:,} blocks to go"
        raise LimitReached(f"The kernel was still running {limit}. {account}".strip(), sites)
    if stall.unstarted:
        account += f" The device is full, and {stall.unstarted:,} of the launch's blocks cannot start."
    # This is no finding, because on a GPU the write could come from outside the launch.
    raise LimitReached(
        f"The kernel keeps reading memory that none of its running threads will change. {account} "
        "A GPU would hang, unless the host or another kernel wrote there. Neither runs during a launch here.",
        sites,
    )


@singledispatch
def explain_wait(wait: object) -> str:
    """In words that follow "It waits for"."""
    raise TypeError(wait)


@explain_wait.register
def _at_barrier(wait: BarrierWait) -> str:
    name = "the cluster's barrier" if wait.number is None else f"barrier {wait.number}"
    return f"{name}, which expects {wait.expected:,} threads; {wait.arrived:,} arrived"


@explain_wait.register
def _for_mask(wait: MaskWait) -> str:
    return (
        f"the lanes {wait.absent:#010x} of its mask {wait.mask:#010x}, which do not execute it with that mask"
    )


@explain_wait.register
def _for_team(wait: TeamWait) -> str:
    if not wait.needs_all:
        return "the other lanes of its warp"
    counts = (
        (wait.size - wait.existing, "do not exist in a block of this size"),
        (wait.existing - wait.alive, "have exited"),
        (wait.alive - wait.present, "are elsewhere"),
    )
    reasons = " and ".join(f"{count} {reason}" for count, reason in counts if count)
    team = "warp" if wait.size == WARP else "warpgroup"
    return f"the rest of its {team}: of the {wait.size} threads, {reasons}"


explain_wait.register(MbarrierState, describe_mbarrier)


def _deadlock(waiters: Sequence[Waiter], launch: Launch) -> Finding:
    """A divergent wait causes the others. A block's barrier seldom does: it waits for the stuck ones."""
    ranked = sorted(
        waiters,
        key=lambda each: (
            not _is_divergent(each),
            not _lacks_resource(each),
            not _suspects(each),
            not isinstance(each.wait, MbarrierState),
            each.wait is None,
        ),
    )
    (account, sites), first = _whereabouts(ranked, launch), ranked[0]
    opening = "No thread can go on."
    if _is_divergent(first):
        opening = (
            f"Only some of the threads that must execute {first.place.operation.statement.opcode} reach it."
        )
    count = sum(each.threads for each in ranked if _is_divergent(each) == _is_divergent(first))
    kind = "divergent" if _is_divergent(first) else "deadlock"
    return Finding(kind, f"{opening} {account}", (sites[0], *_suspects(first), *sites[1:]), count)


def _crowded(stall: Stall, crowding: Crowding, launch: Launch) -> Finding:
    ranked = sorted(stall.waiters, key=lambda each: each.wait is not None)
    count, resident, starved = crowding
    device = f"{count:,} multiprocessor{'s hold' if count > 1 else ' holds'}"
    if starved:
        problem = (
            f"Blocks share the tensor memory of their multiprocessor, and {starved:,} of the {resident:,} "
            f"that the device's {device} wait for columns which the others never free."
        )
    else:
        problem = (
            f"The device's {device} {resident:,} of the {launch.block_count:,} blocks, with at most "
            f"{launch.blocks_per_multiprocessor} on each. The others cannot start until one of those exits."
        )
    message = (
        f"{thread_name(launch, ranked[0].thread)} waits for blocks that cannot run. {problem} "
        "Launch fewer blocks, or wait only for earlier ones."
    )
    return Finding("deadlock", message, (Site("wait", ranked[0].place.stack),), ranked[0].threads)


def _lacks_resource(waiter: Waiter) -> bool:
    """Only the block itself or its peer could end such a wait."""
    return isinstance(waiter.wait, RegisterWait | RoomWait | PeerWait)


def _is_divergent(waiter: Waiter) -> bool:
    return isinstance(waiter.wait, MaskWait | TeamWait)


def _suspects(waiter: Waiter) -> list[Site]:
    """Where the bytes that an mbarrier lacks were announced or sent."""
    wait = waiter.wait
    if not isinstance(wait, MbarrierState) or wait.bytes_expected == wait.bytes_arrived:
        return []
    return list(
        dict.fromkeys(
            Site("copy" if each.operation.engine else "expected bytes", each.stack)
            for each in wait.byte_places
        )
    )


def _whereabouts(waiters: Sequence[Waiter], launch: Launch) -> tuple[str, tuple[Site, ...]]:
    """A sentence and a site for each."""
    sentences, sites = [], []
    for waiter in waiters[:_MOST_PLACES]:
        who = thread_name(launch, waiter.thread) + (
            f" (with {waiter.threads - 1:,} more)" if waiter.threads > 1 else ""
        )
        sentences.append(
            f"{who} is running." if waiter.wait is None else f"{who} waits for {explain_wait(waiter.wait)}."
        )
        sites.append(Site("running" if waiter.wait is None else "wait", waiter.place.stack))
    return " ".join(sentences), tuple(sites)
