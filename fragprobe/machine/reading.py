"""Copy the core's reports into observations."""

from dataclasses import replace
from typing import Any

from fragprobe.ir.codes import RANK_SHIFT, Code, Engine, Space
from fragprobe.ir.rules import EARLIER_WRITES, LATER_WRITES, Basic, Rule, Tensor, Touch
from fragprobe.machine.core.clocks import WARPS_IN_WARPGROUP
from fragprobe.machine.observations import Agent, Broken, Event, Fault, Race
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.reports import Report
from fragprobe.machine.records.state import KEPT_SYNCS
from fragprobe.machine.scene import Scene, first_lane
from fragprobe.machine.stalls import mbarrier_state


def read_fault(scene: Scene, report: Report) -> Fault:
    rule = next(each for family in Rule.__subclasses__() for each in family if each == report.rule)
    values: list[Any] = report.values.array(6).tolist()
    if rule == Basic.TOO_MANY_ARRIVALS:
        values = [mbarrier_state(scene, (scene.w.cluster.blocks + values[0]).mbarriers[values[1] // 8])]
    elif rule == Basic.BARRIERS_OUT_OF_STEP:
        values = [scene.encoded.place(site) for site in values[:2]]
    elif rule == Tensor.NO_WGMMA_WAIT:
        values[0] = scene.encoded.place(values[0])
    thread = scene.thread(report.cluster_number, report.warp, first_lane(report.lanes))
    return Fault(rule, scene.encoded.place(report.site), thread, report.count, values)


def fault_of(scene: Scene, broken: Broken) -> Fault:
    w = scene.w
    lanes = broken.lanes or w.lanes
    thread = scene.thread(w.cluster.number, w.warp.number, first_lane(lanes))
    return Fault(broken.rule, scene.encoded.place(w.site), thread, lanes.bit_count(), broken.values)


def read_race(scene: Scene, report: Report) -> Race:
    """At once, while the clocks are as they were."""
    stamp, number, space, rank, offset, writes = report.values.array(6).tolist()
    conflict, chosen = report.conflict, scene.launch.only_clusters
    order = conflict.order_plus_one - 1
    is_near = order == report.order
    agent, clock = _agent(scene, number, is_near), (scene.w.cluster.warps + report.warp).clock
    others: range = range(0)
    if agent.warp is not None and is_near:
        in_block = agent.warp % scene.launch.warps_in_block
        first = agent.warp - in_block % WARPS_IN_WARPGROUP
        others = range(
            first, min(first + WARPS_IN_WARPGROUP, agent.warp - in_block + scene.launch.warps_in_block)
        )
    known = {
        each: _event(scene, clock[each]) if clock[each] > scene.w.cluster.started else None for each in others
    }
    syncs = {each: read_syncs(scene, each) for each in (report.warp, *others)}
    later, earlier = _event(scene, report.stamp), _event(scene, stamp)
    touches = _touch(later, writes & LATER_WRITES), _touch(earlier, writes & EARLIER_WRITES)
    where = Space(space) if space else None
    poll, signal, release = (
        _event(scene, each) if each else None
        for each in (conflict.poll, conflict.signals.write, conflict.signals.release)
    )
    race = Race(
        Basic(report.rule),
        where,
        rank,
        offset,
        report.warp,
        later,
        earlier,
        touches,
        agent,
        known,
        syncs,
        report.cluster_number,
        chosen[order] if chosen else order,
        (conflict.lane, conflict.earlier_lane),
        bool(conflict.is_observed),
        bool(conflict.is_partly_known),
        poll,
        signal,
        release,
    )
    return _turned_round(race) if order > report.order and scene.w.launch.is_parallel else race


def _turned_round(race: Race) -> Race:
    """As one core would have found it, which runs the clusters in their order."""
    warp = race.agent.warp or 0
    return replace(
        race,
        warp=warp,
        later=race.earlier,
        earlier=race.later,
        touches=(race.touches[1], race.touches[0]),
        agent=Agent(race.later.place.operation.engine, race.warp),
        syncs={warp: ()},
        cluster=race.earlier_cluster,
        earlier_cluster=race.cluster,
    )


def read_syncs(scene: Scene, number: int) -> list[Event]:
    """Of a warp, the latest first."""
    warp = scene.w.cluster.warps + number
    syncs = (warp.syncs + each % KEPT_SYNCS for each in range(warp.sync_count)[-KEPT_SYNCS:][::-1])
    place = scene.encoded.place
    return [Event(each.stamp, place(each.stamp & SITE_MASK), each.mbarrier, each.phase) for each in syncs]


def _touch(event: Event, writes: int) -> Touch:
    if not writes and event.place.operation.code != Code.ATOMIC:
        return Touch.LOAD
    return Touch.ATOMIC if event.place.operation.is_atomic else Touch.STORE


def _event(scene: Scene, stamp: int) -> Event:
    return Event(stamp, scene.encoded.place(stamp & SITE_MASK))


def _agent(scene: Scene, number: int, is_near: bool) -> Agent:
    launch = scene.w.launch
    if number >= launch.fixed_agents and not is_near:
        return Agent(Engine.TMA, 0)
    if number >= launch.fixed_agents:
        mbarrier = scene.w.cluster.agent_mbarriers[number]
        return Agent(Engine.TMA, None, mbarrier.block.rank << RANK_SHIFT | mbarrier.offset)
    first = number - number % launch.warps_in_cluster
    return Agent(next(each for each in Engine if launch.first_agents[each] == first), number - first)
