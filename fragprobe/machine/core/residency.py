"""What the resident blocks share: the room on the multiprocessors, and each one's tensor memory.

A GPU may place blocks as it likes. Here they are spread evenly, so a block waits only where it has to.
"""

from typing import Annotated

from fragprobe.ir.codes import TENSOR_COLUMNS, Setting
from fragprobe.machine.c import NULL, ON_STACK, Longs, Words
from fragprobe.machine.core.reports import allocate, ask
from fragprobe.machine.records.matrix import TensorMemory
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import Worker


def blocks_that_share(w: Worker, clusters: int) -> int:
    """On the fullest multiprocessor, if so many clusters want to run. It may ask Python."""
    settings = w.launch.settings
    wanted = (clusters * settings[Setting.BLOCKS_IN_CLUSTER] - 1) // _multiprocessors(w) + 1
    if wanted <= 1:
        return 1
    key: Annotated[Words, 1] = ON_STACK
    key[0] = settings[Setting.LAUNCH_NUMBER]
    return min(wanted, int(ask(w, Topic.OCCUPANCY, key, 1)))


def has_room_for_cluster(w: Worker) -> bool:
    clusters = min(w.resident_count + 1, w.launch.cluster_count)
    blocks = clusters * w.launch.settings[Setting.BLOCKS_IN_CLUSTER]
    return blocks <= _multiprocessors(w) * blocks_that_share(w, clusters)


def _multiprocessors(w: Worker) -> int:
    """However small the device is, one cluster fits."""
    return max(w.launch.settings[Setting.MULTIPROCESSORS], w.launch.settings[Setting.BLOCKS_IN_CLUSTER])


def reserve_columns(w: Worker, memory: TensorMemory, count: int) -> bool:
    """False if other blocks hold too many. A block goes to a multiprocessor when it first needs columns."""
    if w.held_columns == NULL:
        w.held_columns = Longs(allocate(w, 8 * _multiprocessors(w)))
    held = w.held_columns
    for number in range(0 if memory.reserved else _multiprocessors(w)):
        if held[number] < held[memory.multiprocessor]:
            memory.multiprocessor = number
    if held[memory.multiprocessor] + count > TENSOR_COLUMNS:
        return False
    held[memory.multiprocessor] += count
    memory.reserved += count
    return True


def release_columns(w: Worker, memory: TensorMemory, count: int) -> None:
    w.held_columns[memory.multiprocessor] -= count
    memory.reserved -= count
