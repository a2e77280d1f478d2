"""Sparse clocks, as radix trees that share what they have in common. Null is the empty tree.

A grid has too many agents for an array. So a flag or a fence passes on a tree, which costs only as much as
it differs from what the receiver has.
"""

from typing import Annotated

from fragprobe.machine.c import NULL, ON_STACK, Longs, u64
from fragprobe.machine.core.native import inlined, is_rare, memcmp, memcpy, memset, size_of
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.records.order import FAN, FAN_BITS, KEPT_MERGES, NEXT_CLOCK, TREE, Merge, Node
from fragprobe.machine.records.state import Worker

_NODES_AT_ONCE = 64
_FEWEST_COLLECTED = 4096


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
    merge = w.trees.merges + (u64(int(one) * 31 + int(other)) * 0x9E3779B97F4A7C15 >> 32) % KEPT_MERGES
    if merge.one == one and merge.other == other:
        return merge.result
    items: Annotated[Longs, FAN] = ON_STACK
    for place in range(FAN):
        if one.height == 0:
            items[place] = max(one.items[place], other.items[place])
        else:
            items[place] = int(merged(w, Node(one.items[place]), Node(other.items[place])))
    result = other if memcmp(items, other.items, 8 * FAN) == 0 else _node(w, one, one.height, items)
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
    return _node(w, node, height, items)


def tree_of(w: Worker, height: int, key: int, stamps: Longs, count: int) -> Node:
    """Of stamps for some keys in a row. Those that an earlier cluster left behind are dropped."""
    items: Annotated[Longs, FAN] = ON_STACK
    _copy_items(items, NULL)
    shift = FAN_BITS * height
    some: int = 0
    for place in range(max(0, key >> shift), min(FAN, (key + count - 1 >> shift) + 1)):
        if height > 0:
            items[place] = int(tree_of(w, height - 1, key - (place << shift), stamps, count))
        elif stamps[place - key] > w.cluster.started:
            items[place] = stamps[place - key]
        some |= items[place]
    return _node(w, NULL, height, items) if some else Node(NULL)


@inlined
def _copy_items(items: Longs, node: Node) -> None:
    if node != NULL:
        memcpy(items, node.items, 8 * FAN)
    else:
        memset(items, 0, 8 * FAN)


def _node(w: Worker, like: Node, height: int, items: Longs) -> Node:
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
    node.height = height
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
