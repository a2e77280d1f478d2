"""Sum up the bank conflicts that the workers of a launch have counted."""

from array import array
from collections.abc import Sequence
from struct import Struct

from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.loader import core
from fragprobe.machine.observations import BankCount
from fragprobe.machine.records.state import Worker
from fragprobe.ptx.errors import Stack

_ROW = Struct("6q")
"""As `take_bank_counts` writes it."""


class BankCounter:
    """For one program. A repeated launch mostly has the same counts, which are then not summed up again."""

    def __init__(self, encoded: EncodedProgram) -> None:
        self._encoded = encoded
        self._latest: tuple[bytes, int | None] = b"", None
        self._counts: list[BankCount] = []

    def take(self, workers: Sequence[Worker], last: int | None) -> list[BankCount]:
        """The core then counts from zero again. `last` is as in `Team._observations`."""
        rows = b"".join(map(_take_rows, workers))
        if (rows, last) != self._latest:
            self._latest, self._counts = (rows, last), self._sum_up(rows, last)
        return self._counts

    def _sum_up(self, rows: bytes, last: int | None) -> list[BankCount]:
        sums: dict[tuple[int, int], tuple[int, int]] = {}
        for site, ways, first_order, first_phases, address, phases in sorted(_ROW.iter_unpack(rows)):
            if last is None:
                earlier, address = sums.get((site, ways), (0, address))
                sums[site, ways] = earlier + phases, address
            elif first_order <= last:
                sums.setdefault((site, ways), (first_phases, address))
        by_line: dict[tuple[Stack, int], BankCount] = {}
        for site, ways in sorted(sums, key=lambda each: self._encoded.path(each[0])):
            place, (phases, address) = self._encoded.place(site), sums[site, ways]
            first = by_line.get(key := (place.stack, ways), BankCount(place, ways, 0, address))
            by_line[key] = first._replace(phases=first.phases + phases)
        return list(by_line.values())


def _take_rows(w: Worker) -> bytes:
    take = core().take_bank_counts
    if not (count := take(w.address, 0)):
        return b""
    rows = array("B", bytes(count * _ROW.size))
    take(w.address, rows.buffer_info()[0])
    return rows.tobytes()
