"""What a pass did not reach, in a line or two."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fragprobe.findings.reach import LineRange
from fragprobe.kernel.result import Result

_SHOWN = 6


def unreached(result: Result) -> Iterator[str]:
    if result.reach is None:
        return
    if lines := result.reach.unreached_lines:
        yield f"Never ran: {_places(result, lines)}."
    if loops := sorted(result.reach.unrepeated_loops, key=lambda each: not each.is_persistent):
        places = _places(result, [LineRange(file, line, line) for (file, line), _ in loops])
        advice = f" {_advice(result)}" if loops[0].is_persistent else ""
        yield f"Never repeated: the loop{'s' * (len(loops) > 1)} at {places}.{advice}"


def _advice(result: Result) -> str:
    """The option helps only a program that asks the device for its size, which may need a whole cluster."""
    start = "To give a block a second tile, launch fewer blocks"
    fewest, given = result.largest_cluster, result.settings.multiprocessors
    if result.toolkit is None or (given and given <= fewest):
        return f"{start}, or give them more work."
    return f"{start}. If the grid follows the device, --multiprocessors {fewest} does that."


def _places(result: Result, ranges: Sequence[LineRange]) -> str:
    """Such as "gemm.cu:12-15, 40; tile.cuh:7"."""
    parts = [
        f"{result.paths.name(file)}:" + ", ".join(f"{a}-{b}" if a < b else str(a) for _, a, b in group)
        for file, group in groupby(ranges[:_SHOWN], lambda each: each.file)
    ]
    rest = len(ranges) - _SHOWN
    return "; ".join(parts) + (f", and {rest:,} more" if rest > 0 else "")
