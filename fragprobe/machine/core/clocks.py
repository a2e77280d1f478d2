"""Vector clocks, after Mattern and Fidge: what some threads know to have happened.

A clock has an array for the agents of its own cluster, and a tree for all else. See `records/order.py`.
"""

from fragprobe.ir.codes import WARP
from fragprobe.machine.c import NULL, Longs, u32
from fragprobe.machine.core.native import inlined, is_rare, memcpy, memset
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.core.trees import child_of, collect_garbage, leaf_of, merged, merged_at, tree_of
from fragprobe.machine.records.order import CLOCK_HEADER, FAN, NEXT_CLOCK, SYNCED, TREE, Node, Part, Plane
from fragprobe.machine.records.program import SITE_BITS
from fragprobe.machine.records.state import KEPT_SYNCS, Warp, Worker

WARPS_IN_WARPGROUP = 4


def new_clock(w: Worker) -> Longs:
    clock = Longs(allocate(w, 8 * (CLOCK_HEADER + w.launch.most_agents))) + CLOCK_HEADER
    clock[NEXT_CLOCK] = int(w.clocks)
    w.clocks = clock
    return clock


@inlined
def clear_clock(w: Worker, clock: Longs) -> None:
    """For a new cluster it is enough to clear the tree: whatever is left in the array is in the past."""
    memset(clock + SYNCED, 0, 8 * (w.cluster.agent_count - SYNCED))


@inlined
def copy_clock(w: Worker, clock: Longs, other: Longs) -> None:
    memcpy(clock + SYNCED, other + SYNCED, 8 * (w.cluster.agent_count - SYNCED))


@inlined
def tick(w: Worker) -> None:
    """Time moves on. A clock's array takes its own warp for one thread, whose accesses are in order."""
    w.cluster.time += 1 << SITE_BITS
    w.stamp = w.cluster.time | w.site
    w.warp.clock[w.warp.number] = w.stamp


def tick_at_sync(w: Worker, address: int, phase: int) -> None:
    collect_garbage(w)
    tick(w)
    w.warp.clock[w.launch.first_passed + w.warp.number] = w.stamp
    sync = w.warp.syncs + w.warp.sync_count % KEPT_SYNCS
    w.warp.sync_count += 1
    sync.stamp = w.stamp
    sync.mbarrier = address
    sync.phase = phase


def join(w: Worker, clock: Longs, other: Longs) -> None:
    join_agents(clock, other, 0, w.cluster.agent_count)
    if is_rare(other[TREE] != 0):
        clock[TREE] = int(merged(w, Node(clock[TREE]), Node(other[TREE])))


@inlined
def join_agents(clock: Longs, other: Longs, first: int, end: int) -> None:
    for agent in range(first, end):
        clock[agent] = other[agent] if other[agent] > clock[agent] else clock[agent]


@inlined
def agent_of(w: Worker, warp: Warp, engine: int) -> int:
    return w.launch.first_agents[engine] + warp.number


@inlined
def part_in(clock: Longs, part: int) -> Node:
    return child_of(Node(clock[TREE]), part)


def add_to_part(w: Worker, clock: Longs, part: int, knowledge: Node) -> None:
    clock[TREE] = int(merged_at(w, Node(clock[TREE]), w.launch.plane_height + 2, part, knowledge))


def with_plane(w: Worker, knowledge: Node, plane: int, addition: Node) -> Node:
    return merged_at(w, knowledge, w.launch.plane_height + 1, plane, addition)


def knowledge_of(w: Worker, clock: Longs) -> Node:
    """All that it knows, in a form that other clusters can take."""
    key = w.cluster.order * w.launch.cluster_keys
    own = tree_of(w, key, clock, w.cluster.agent_count)
    return with_plane(w, part_in(clock, Part.KNOWN), Plane.ORDERED, own)


def absorb(w: Worker, clock: Longs, knowledge: Node) -> None:
    """The reverse."""
    add_to_part(w, clock, Part.KNOWN, knowledge)
    plane, count = child_of(knowledge, Plane.ORDERED), w.cluster.agent_count
    for leaf in range((count + FAN - 1) // FAN if plane != NULL else 0):
        stamps = leaf_of(plane, w.cluster.order * w.launch.cluster_keys + FAN * leaf)
        if stamps != NULL:
            join_agents(clock + FAN * leaf, stamps, 0, min(FAN, count - FAN * leaf))


def add_lanes(w: Worker, clock: Longs, agent: int, stamps: Longs) -> None:
    """For each lane of an agent of this cluster: up to which stamp the clock follows that lane."""
    lanes = tree_of(w, _lane_key(w, w.cluster.order, agent), stamps, WARP)
    add_to_part(w, clock, Part.KNOWN, with_plane(w, NULL, Plane.ORDERED, lanes))


@inlined
def stamp_in(w: Worker, knowledge: Node, plane: int, order: int, agent: int) -> int:
    stamps = leaf_of(child_of(knowledge, plane), order * w.launch.cluster_keys + agent)
    return stamps[0] if stamps != NULL else 0


def lanes_in(w: Worker, knowledge: Node, plane: int, order: int, agent: int, stamp: int) -> u32:
    """The single lanes of an agent that are followed up to a stamp."""
    lanes: u32 = 0
    for leaf in range(WARP // FAN if knowledge != NULL and agent < w.launch.first_fenced else 0):
        stamps = leaf_of(child_of(knowledge, plane), _lane_key(w, order, agent) + FAN * leaf)
        for place in range(FAN if stamps != NULL else 0):
            lanes |= u32(stamps[place] >= stamp) << FAN * leaf + place
    return lanes


@inlined
def _lane_key(w: Worker, order: int, agent: int) -> int:
    return (order + 1) * w.launch.cluster_keys - WARP * (agent + 1)
