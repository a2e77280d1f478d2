"""Sparse clocks, as radix trees that share what they have in common. Null is the empty tree.

A grid has too many agents for an array. So a flag or a fence passes on a tree, which costs only as much as
it differs from what the receiver has.

With many locks, every tree differs from every other in most clusters. So that time still grows only with
the job, merges that have used up their allowance *widen*: they take a range of finished clusters for wholly
known if both trees know some of it. That can hide a race, but never invent one, and the
run says that it happened.
"""

from typing import Annotated

from fragprobe.ir.rules import Basic
from fragprobe.machine.c import NULL, ON_STACK, Longs, u64
from fragprobe.machine.core.native import inlined, is_rare, memcmp, memcpy, memset, size_of
from fragprobe.machine.core.reports import allocate, breach
from fragprobe.machine.records.order import (
    FAN,
    FAN_BITS,
    KEPT_MERGES,
    MOST_HEIGHTS,
    NEXT_CLOCK,
    TREE,
    Merge,
    Node,
)
from fragprobe.machine.records.state import Worker

_NODES_AT_ONCE = 64
_FEWEST_COLLECTED = 4096
_FREE_STEPS, _STEPS_FOR_A_FLAG = 1 << 22, 32
_LATEST = (1 << 63) - 1


@inlined
def child_of(node: Node, place: int) -> Node:
    return Node(node.items[place]) if node != NULL else Node(NULL)


def leaf_of(node: Node, key: int) -> Longs:
    """The stamps from a key to the next multiple of `FAN`, or null."""
    while node != NULL and node.height > 0:
        node = Node(node.items[key >> FAN_BITS * node.height & FAN - 1])
    return Longs(node.items) + (key & FAN - 1) if node != NULL else Longs(NULL)


def merged(w: Worker, one: Node, other: Node) -> Node:
    """The later stamp for each key. All warps of a block usually ask for the same two."""
    if one == other or other == NULL:
        return one
    if one == NULL:
        return other
    trees = w.trees
    trees.steps += 1
    end = max(one.first_key, other.first_key) + (FAN << FAN_BITS * one.height)
    if is_rare(end <= trees.widened_keys):
        return _full(w, one.height)
    merge = w.trees.merges + (u64(int(one) * 31 + int(other)) * 0x9E3779B97F4A7C15 >> 32) % KEPT_MERGES
    if merge.one == one and merge.other == other:
        return merge.result
    items: Annotated[Longs, FAN] = ON_STACK
    for place in range(FAN):
        if one.height == 0:
            items[place] = max(one.items[place], other.items[place])
        else:
            items[place] = int(merged(w, Node(one.items[place]), Node(other.items[place])))
    result = (
        other if memcmp(items, other.items, 8 * FAN) == 0 else _node(w, one, one.height, one.first_key, items)
    )
    merge.one, merge.other, merge.result = one, other, result
    return result


def merged_at(w: Worker, node: Node, height: int, place: int, addition: Node) -> Node:
    """With a tree merged into one child."""
    child = merged(w, child_of(node, place), addition)
    if child == child_of(node, place):
        return node
    items: Annotated[Longs, FAN] = ON_STACK
    _copy_items(items, node)
    items[place] = int(child)
    return _node(w, node, height, 0, items)


def tree_of(w: Worker, key: int, stamps: Longs, count: int) -> Node:
    """A plane, of stamps for some keys in a row. Those that an earlier cluster left behind are dropped."""
    return _subtree(w, w.launch.plane_height, 0, key, stamps, count)


def _subtree(w: Worker, height: int, first_key: int, key: int, stamps: Longs, count: int) -> Node:
    items: Annotated[Longs, FAN] = ON_STACK
    _copy_items(items, NULL)
    shift, start = FAN_BITS * height, key - first_key
    some: int = 0
    for place in range(max(0, start >> shift), min(FAN, (start + count - 1 >> shift) + 1)):
        if height > 0:
            items[place] = int(_subtree(w, height - 1, first_key + (place << shift), key, stamps, count))
        elif stamps[place - start] > w.cluster.started:
            items[place] = stamps[place - start]
        some |= items[place]
    return _node(w, NULL, height, first_key, items) if some else Node(NULL)


def _full(w: Worker, height: int) -> Node:
    """It follows everything, and serves for any keys."""
    if w.trees.full[height] == NULL:
        items: Annotated[Longs, FAN] = ON_STACK
        item = int(_full(w, height - 1)) if height else _LATEST
        for place in range(FAN):
            items[place] = item
        w.trees.full[height] = _node(w, NULL, height, 0, items)
    return w.trees.full[height]


def limit_merging(w: Worker, is_first: bool, order: int) -> None:
    """When a cluster is about to start."""
    trees, cluster = w.trees, w.cluster
    if is_first:
        trees.steps, trees.widened_keys = -_FREE_STEPS, 0
        trees.has_reported = False
    if trees.steps > 0 or trees.widened_keys:
        for _ in range(w.resident_count):
            order = min(order, cluster.order)
            cluster = cluster.following
        trees.widened_keys = order * w.launch.cluster_keys


@inlined
def allow_merge(w: Worker) -> None:
    """For each flag that is read or written."""
    trees = w.trees
    trees.steps -= _STEPS_FOR_A_FLAG
    if is_rare(trees.widened_keys != 0) and not trees.has_reported:
        trees.has_reported = True
        breach(w, Basic.TOO_MANY_FLAGS, 1, trees.widened_keys // w.launch.cluster_keys, 0)


@inlined
def _copy_items(items: Longs, node: Node) -> None:
    if node != NULL:
        memcpy(items, node.items, 8 * FAN)
    else:
        memset(items, 0, 8 * FAN)


def _node(w: Worker, like: Node, height: int, first_key: int, items: Longs) -> Node:
    if like != NULL and memcmp(like.items, items, 8 * FAN) == 0:
        return like
    trees = w.trees
    if is_rare(trees.free == NULL):
        nodes = Node(allocate(w, _NODES_AT_ONCE * size_of(Node)))
        for number in range(_NODES_AT_ONCE):
            (nodes + number).next_made = trees.made
            (nodes + number).items[0] = int(trees.free)
            trees.made = trees.free = nodes + number
    node = trees.free
    trees.free = Node(node.items[0])
    trees.count += 1
    memcpy(node.items, items, 8 * FAN)
    node.height, node.first_key = height, first_key
    return node


@inlined
def collect_garbage(w: Worker) -> None:
    """Only while nothing but clocks and flags holds a tree."""
    if is_rare(w.trees.count > 2 * w.trees.survivors + _FEWEST_COLLECTED):
        _collect(w)


def _collect(w: Worker) -> None:
    trees, clock = w.trees, w.clocks
    roots: int = w.flag_room
    while clock != NULL:
        _mark(Node(clock[TREE]))
        clock = Longs(clock[NEXT_CLOCK])
        roots += 1
    for slot in range(w.flag_room):
        _mark((w.flags + slot).knowledge)
    for height in range(MOST_HEIGHTS):
        _mark(trees.full[height])
    memset(trees.merges, 0, KEPT_MERGES * size_of(Merge))
    trees.free, trees.count = NULL, 0
    node = trees.made
    while node != NULL:
        if node.is_marked:
            trees.count += 1
        else:
            node.items[0] = int(trees.free)
            trees.free = node
        node.is_marked = False
        node = node.next_made
        roots += 1
    trees.survivors = max(trees.count, roots // 4)  # so that the next collection is worth its time


def _mark(node: Node) -> None:
    if node != NULL and not node.is_marked:
        node.is_marked = True
        for place in range(FAN if node.height > 0 else 0):
            _mark(Node(node.items[place]))
