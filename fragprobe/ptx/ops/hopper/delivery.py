"""Write into the shared memory of a cluster's blocks, and count the bytes on an mbarrier there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fragprobe.ptx.decoder import Decoder
from fragprobe.ptx.memory import access
from fragprobe.ptx.observer import Access
from fragprobe.ptx.ops.hopper.clusters import rank_of, with_rank
from fragprobe.ptx.ops.mbarrier import Mbarriers
from fragprobe.ptx.parse.operands import Operand
from fragprobe.ptx.step import Reader
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import Array

ENGINE = "tma"
COMPLETES_ON_MBARRIER = "mbarrier::complete_tx::bytes"
_MBARRIER_SIZE = 8


class Delivery(NamedTuple):
    """Some of the issuing threads, each with one destination."""

    group: Group
    places: Array | slice
    """Where these threads are among the issuing ones."""
    addresses: Array
    """In shared::cluster."""
    mbarriers: Array
    """Offsets into the buffer of shared memory."""

    def store(self, target: Access, data: Array, engine: str = ENGINE) -> None:
        """`data` has a row for each of the issuing threads."""
        data = data[self.places]
        access.announce(target._replace(data=data, engine=engine, mbarriers=self.mbarriers))
        access.write(target, data)

    def complete(self, size: int, engine: str = ENGINE) -> None:
        if self.group.batch.is_rehearsing:
            return
        mbarriers = self.group.batch.state(Mbarriers)
        mbarriers.update(self.group, self.mbarriers, arrived_bytes=size, engine=engine)


class Destination:
    """The operands that say where the data goes, and which mbarrier counts it."""

    def __init__(
        self,
        op: Decoder,
        space: str,
        address: Operand,
        mbarrier: Operand,
        read_mask: Reader | None = None,
        may_signal_peer: bool = False,
    ) -> None:
        """The mask has a bit for each block of a multicast. Blocks 2n and 2n + 1 are each other's peer."""
        self._space, self._read_mask, self._may_signal_peer = space, read_mask, may_signal_peer
        self._read_address, self._read_mbarrier = op.address(address, space), op.address(mbarrier, space)
        op.step.is_visible = True

    def deliveries(self, group: Group) -> Iterator[Delivery]:
        addresses, mbarriers = (
            group.spread(access.shared_addresses(group, self._space, read(group)))
            for read in (self._read_address, self._read_mbarrier)
        )
        if self._read_mask:
            yield from self._multicast(group, group.spread(self._read_mask(group)), addresses, mbarriers)
            return
        if self._space == "shared":
            addresses = in_own_block(group, addresses)
            mbarriers = mbarriers if self._may_signal_peer else in_own_block(group, mbarriers)
        delivery = _delivery(group, slice(None), addresses, mbarriers)
        self._require_nearby(group, rank_of(addresses), rank_of(mbarriers))
        yield delivery

    def _multicast(
        self, group: Group, masks: Array, addresses: Array, mbarriers: Array
    ) -> Iterator[Delivery]:
        size = group.batch.launch.cluster_size
        masks = masks.astype(np.int64)
        if (wrong := masks >> size != 0).any():
            message = f"{group.who(int(wrong.argmax()))} multicasts with the mask {masks[wrong][0]:#b}"
            message += f", and the cluster has only {size} block{'s' if size > 1 else ''}."
            raise group.fault("out-of-bounds", "store", message, int(wrong.sum()))
        for rank in range(size):
            chosen = masks >> rank & 1 == 1
            if chosen.any():
                signalled = rank & ~1 | rank_of(mbarriers[chosen]) & 1 if self._may_signal_peer else rank
                targets = with_rank(addresses[chosen], rank), with_rank(mbarriers[chosen], signalled)
                yield _delivery(group.select(chosen), np.flatnonzero(chosen), *targets)

    def _require_nearby(self, group: Group, targets: Array, signalled: Array) -> None:
        if (wrong := targets ^ signalled > int(self._may_signal_peer)).any():
            place = int(wrong.argmax())
            message = (
                f"{group.who(place)} sends data to rank {targets[place]} of its cluster, and counts it on an "
                f"mbarrier of rank {signalled[place]}. Both must be in one "
                f"{'pair of blocks' if self._may_signal_peer else 'block'}."
            )
            raise group.fault("out-of-bounds", "mbarrier", message, int(wrong.sum()))


def in_own_block(group: Group, addresses: Array) -> Array:
    """shared::cta addresses as shared::cluster ones. One that is far out of bounds stays so."""
    own = with_rank(addresses, group.batch.cluster_ranks[group.threads.blocks])
    return np.where(rank_of(addresses) < group.batch.launch.cluster_size, own, addresses)


def split_by(group: Group, values: Array) -> Iterator[tuple[Array, Group]]:
    """Each different value or row of values, with the threads that have it."""
    if (values == values[0]).all():
        yield values[0], group
        return
    different, numbers = np.unique(values, axis=0, return_inverse=True)
    for number, value in enumerate(different):
        yield value, group.select(numbers.ravel() == number)


def _delivery(group: Group, places: Array | slice, addresses: Array, mbarriers: Array) -> Delivery:
    offsets = access.locate_in(group, "shared::cluster", mbarriers, _MBARRIER_SIZE, "atomic").offsets
    return Delivery(group, places, addresses, offsets)
