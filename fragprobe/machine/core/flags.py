"""Fences, and the order that strong accesses to a *flag* carry (PTX ISA, 8.8 and 8.9).

A release reaches an acquire within some scope if the two accesses and their fences all have at least that
scope. What a fence has published or a relaxed read has observed also passes through barriers, so that one
thread may signal or wait for its block.
"""

from fragprobe.ir.codes import RANK_SHIFT, Code, Order, Proxy, Scope, Space
from fragprobe.machine.c import NULL, Longs, Words, u32, u64
from fragprobe.machine.core.clocks import (
    absorb,
    add_to_part,
    join_agents,
    knowledge_of,
    part_in,
    tick,
    with_plane,
)
from fragprobe.machine.core.lanes import lanes_equal_to
from fragprobe.machine.core.native import first_lane, inlined, memcpy, memset, size_of
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.core.trees import allow_merge, child_of, collect_garbage, merged
from fragprobe.machine.core.views import blank_clock, choose_learners, join_lanes, learn, release_to
from fragprobe.machine.records.order import (
    KEPT_SIGNALS,
    SCOPE_COUNT,
    TREE,
    Flag,
    Node,
    Part,
    Plane,
    Signals,
)
from fragprobe.machine.records.state import Worker

_GRANTED = SCOPE_COUNT
"""In place of a scope: what a volatile poll of shared memory learns, which needs no fence."""
_PASSED = SCOPE_COUNT + 1
"""The same, for `Plane.PASSED`."""
_PASSED_SLOTS = 16381
"""Each holds a tree of its own, and a look-back needs only the latest. A prime suits any stride."""
_FIRST_SHARED = 1 << 62
_FIRST_ROOM = 64


def forget_flags(w: Worker) -> None:
    if w.flag_count:
        memset(w.flags, 0, w.flag_room * size_of(Flag))
        w.flag_count = 0


def signals_of(w: Worker, order: int) -> Signals:
    if w.signals == NULL:
        w.signals = Signals(allocate(w, KEPT_SIGNALS * size_of(Signals)))
    return w.signals + order % KEPT_SIGNALS


def fence(w: Worker) -> None:
    op, lanes = w.op, w.group.lanes
    collect_garbage(w)
    tick(w)
    if op.order != Order.RELEASE:
        for scope in range(_scope_count(w)):
            _acquire(w, _part_of_lanes(w, Part.OBSERVED + scope))
    if op.order == Order.ACQUIRE:
        return
    known = blank_clock(w)
    join_lanes(w, known, lanes)
    for number in range(w.launch.warps_in_cluster):
        warp = w.cluster.warps + number
        warp.inits_fenced = max(warp.inits_fenced, known[number])
    if not op.mode and w.launch.signals:
        published = _release(w)
        for number in range(choose_learners(w, lanes)):
            for scope in range(_scope_count(w)):
                add_to_part(w, w.learners[number], Part.PUBLISHED + scope, published)


def fence_proxy(w: Worker) -> None:
    """It covers every access that precedes it, whichever thread made that."""
    op, launch = w.op, w.launch
    collect_garbage(w)
    tick(w)
    is_async = op.proxy == Proxy.ASYNC
    is_shared = is_async and op.space != Space.GLOBAL and launch.fenced_agents != 0
    is_global = is_async and op.space in (Space.GLOBAL, Space.GENERIC)
    known = blank_clock(w)
    release_to(w, known)
    fenced: Node = NULL
    if is_shared:
        fenced = with_plane(w, NULL, Plane.SHARED, child_of(part_in(known, Part.KNOWN), Plane.ORDERED))
    needs_tree = is_global or (op.proxy == Proxy.TENSOR_MAP and op.order == Order.ACQUIRE)
    if needs_tree and (w.cluster.has_history or known[TREE] != 0):
        ordered = child_of(knowledge_of(w, known), Plane.ORDERED)
        fenced = with_plane(w, fenced, Plane.ASYNC if is_async else Plane.TENSOR_MAP, ordered)
    for number in range(choose_learners(w, w.group.lanes)):
        add_to_part(w, w.learners[number], Part.KNOWN, fenced)
        join_agents(w.learners[number] + launch.first_fenced, known, 0, launch.fenced_agents * is_shared)


def arrive_relaxed(w: Worker, target: Longs, scope: int) -> None:
    """At a barrier. Of the threads' own accesses it passes on only those that a fence has published."""
    warp = w.warp
    join_agents(target, warp.clock, w.launch.generic_agents, w.cluster.agent_count)
    for number in range(warp.view_count):
        if warp.view_lanes[number] & w.group.lanes:
            join_agents(target, warp.views[number], w.launch.generic_agents, w.cluster.agent_count)
    absorb(w, target, _part_of_lanes(w, Part.PUBLISHED + scope))


def wait_relaxed(w: Worker, lanes: u32, other: Longs) -> None:
    """The mirror of that."""
    observed = knowledge_of(w, other)
    for number in range(choose_learners(w, lanes)):
        join_agents(w.learners[number], other, w.launch.generic_agents, w.cluster.agent_count)
        add_to_part(w, w.learners[number], Part.OBSERVED + Scope.BLOCK, observed)


@inlined
def read_flags(w: Worker, offsets: Words, lanes: u32) -> None:
    """For a strong read in the worker's window, before it is checked for races."""
    w.warp.block.latest_poll = w.cluster.time | w.site
    w.warp.block.polls_by_atomic = w.op.code == Code.ATOMIC
    if w.flag_count:
        _read(w, offsets, lanes)


def _read(w: Worker, offsets: Words, lanes: u32) -> None:
    op = w.op
    collect_garbage(w)
    if op.order == Order.VOLATILE and w.window.block != NULL:
        _acquire(w, _published_at(w, offsets, lanes, _GRANTED))
        return
    passed = _published_at(w, offsets, lanes, _PASSED) if w.window.block == NULL else Node(NULL)
    for number in range(choose_learners(w, w.group.lanes) if passed != NULL else 0):
        add_to_part(w, w.learners[number], Part.KNOWN, passed)
    for scope in range(_scope_count(w)):
        found = _published_at(w, offsets, lanes, scope) if w.launch.scopes >> scope & 1 else Node(NULL)
        if op.order in (Order.ACQUIRE, Order.ACQUIRE_RELEASE):
            _acquire(w, found)
        elif found != NULL:
            for number in range(choose_learners(w, w.group.lanes)):
                add_to_part(w, w.learners[number], Part.OBSERVED + scope, found)


def _published_at(w: Worker, offsets: Words, lanes: u32, scope: int) -> Node:
    found: Node = NULL
    while lanes:
        offset = offsets[first_lane(lanes)]
        lanes &= ~lanes_equal_to(offsets, offset)
        for part in range(_part_count(w)):
            place = _place_of(w, offset, part)
            flag = _slot(w, _key(place, scope), _audience(w, scope))
            allow_merge(w)
            if flag.tenant == _tenant(w, place, scope):
                found = merged(w, found, flag.knowledge)
    return found


@inlined
def write_flags(w: Worker, offsets: Words, lanes: u32) -> None:
    """For a strong write in the worker's window. The lanes of an atomic get each other's, too."""
    if w.launch.observes:
        _write(w, offsets, lanes)
        if w.op.result_count and lanes & lanes - 1:
            read_flags(w, offsets, lanes)


def _write(w: Worker, offsets: Words, lanes: u32) -> None:
    op = w.op
    is_shared = w.window.block != NULL
    is_release = op.order in (Order.RELEASE, Order.ACQUIRE_RELEASE) or (
        is_shared and op.order == Order.VOLATILE
    )
    is_granted = is_shared and w.launch.has_volatile_polls
    collect_garbage(w)
    tick(w)
    released = _release(w) if is_release or is_granted else Node(NULL)
    signals = signals_of(w, w.cluster.order)
    signals.write, signals.release = w.stamp, w.cluster.latest_release
    if is_granted:
        _publish(w, offsets, lanes, _GRANTED, released)
    elif not (is_shared or is_release) and op.code == Code.STORE and lanes & lanes - 1 == 0:
        _publish(w, offsets, lanes, _PASSED, _passed(w))  # as one thread does for its block in a look-back
    for scope in range(_scope_count(w)):
        if w.launch.scopes >> scope & 1:
            _publish(
                w,
                offsets,
                lanes,
                scope,
                released if is_release else _part_of_lanes(w, Part.PUBLISHED + scope),
            )


def _publish(w: Worker, offsets: Words, lanes: u32, scope: int, knowledge: Node) -> None:
    """An atomic carries on what the flag held, and so does another store by the same warp."""
    replaces = w.op.code == Code.STORE and w.op.size >= w.launch.flag_size and scope < SCOPE_COUNT
    writer = w.cluster.order * w.launch.warps_in_cluster + w.warp.number
    audience = _audience(w, scope)
    while lanes and (knowledge != NULL or (replaces and w.flag_count)):
        offset = offsets[first_lane(lanes)]
        lanes &= ~lanes_equal_to(offsets, offset)
        for part in range(_part_count(w)):
            if 2 * w.flag_count >= w.flag_room:
                _make_room(w)
            place = _place_of(w, offset, part)
            key, tenant = _key(place, scope), _tenant(w, place, scope)
            flag = _slot(w, key, audience)
            if flag.key == 0 and knowledge != NULL:
                flag.key, flag.audience = key, audience
                w.flag_count += 1
            if flag.tenant != tenant or (replaces and flag.writer != writer):
                flag.knowledge = NULL
            flag.tenant, flag.writer = tenant, writer
            allow_merge(w)
            flag.knowledge = merged(w, flag.knowledge, knowledge)


def _release(w: Worker) -> Node:
    w.cluster.latest_release = w.stamp
    return _known_to_group(w)


def _known_to_group(w: Worker) -> Node:
    clock = blank_clock(w)
    release_to(w, clock)
    return knowledge_of(w, clock)


def _passed(w: Worker) -> Node:
    known = _known_to_group(w)
    passed = merged(w, child_of(known, Plane.ORDERED), child_of(known, Plane.PASSED))
    return with_plane(w, NULL, Plane.PASSED, passed)


def _acquire(w: Worker, knowledge: Node) -> None:
    if knowledge != NULL:
        clock = blank_clock(w)
        absorb(w, clock, knowledge)
        learn(w, w.group.lanes, clock)


def _part_of_lanes(w: Worker, part: int) -> Node:
    warp = w.warp
    found = part_in(warp.clock, part)
    for number in range(warp.view_count):
        if warp.view_lanes[number] & w.group.lanes:
            found = merged(w, found, part_in(warp.views[number], part))
    return found


@inlined
def _scope_count(w: Worker) -> int:
    """Of those up to the operation's."""
    return min(w.op.scope + 1, SCOPE_COUNT)


@inlined
def _part_count(w: Worker) -> int:
    """A wide access is one to several flags."""
    return max(1, w.op.size >> first_lane(w.launch.flag_size))


@inlined
def _place_of(w: Worker, offset: int, part: int) -> int:
    window, size = w.window, w.launch.flag_size
    start = (offset & -size) + part * size
    if window.block != NULL:
        return _FIRST_SHARED + (window.block.rank << RANK_SHIFT) + start
    return (int(window.upper) << 32) + start


@inlined
def _key(place: int, scope: int) -> int:
    return 1 + place % _PASSED_SLOTS if scope == _PASSED else place


@inlined
def _is_for_all(w: Worker, scope: int) -> bool:
    return scope in (Scope.DEVICE, _PASSED) and w.window.block == NULL


@inlined
def _audience(w: Worker, scope: int) -> int:
    return scope + (
        0 if _is_for_all(w, scope) else int(w.warp.block) if scope == Scope.BLOCK else int(w.cluster)
    )


@inlined
def _tenant(w: Worker, place: int, scope: int) -> int:
    """The state of a block or a cluster serves others later, and its flags' slots with it."""
    if scope == _PASSED:
        return place
    return 0 if _is_for_all(w, scope) else w.cluster.order


def _slot(w: Worker, key: int, audience: int) -> Flag:
    """The flag's, or the empty one that it would get."""
    place: u64 = u64(key + audience * 31) * 0x9E3779B97F4A7C15 >> 32
    flag = w.flags + (place & w.flag_room - 1)
    while flag.key != 0 and (flag.key != key or flag.audience != audience):
        place += 1
        flag = w.flags + (place & w.flag_room - 1)
    return flag


def _make_room(w: Worker) -> None:
    old, count = w.flags, w.flag_room
    room = max(_FIRST_ROOM, 2 * count)
    w.flags = Flag(allocate(w, room * size_of(Flag)))
    w.flag_room = room
    for slot in range(count):
        flag = old + slot
        if flag.key != 0:
            memcpy(_slot(w, flag.key, flag.audience), flag, size_of(Flag))
