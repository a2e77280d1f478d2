"""How a claim was read and where it ran, in words."""

from collections.abc import Iterator

from fragprobe.check.comparison import BlockOutcome, Comparison
from fragprobe.check.views import per_register
from fragprobe.expr.threads import WARP_SIZE
from fragprobe.report import text


def how_it_was_read(comparison: Comparison) -> Iterator[str]:
    tile, unit, transposed, packed = comparison.view
    fragment = comparison.subject.fragment
    if transposed:
        yield "N x K" if fragment.operand == "b" else "transposed"
    if unit == "register" and packed:
        yield f"by 32-bit register, and {packed} counts packs of {per_register(fragment)} elements"
    elif unit == "register":
        yield "by 32-bit register, and row and col are those of its first element"
    if repeat := comparison.repeat:
        first, second = ("down", "across") if repeat.down_first else ("across", "down")
        order = f", numbered {first} and then {second}" if min(repeat.down, repeat.across) > 1 else ""
        yield f"a {tile.rows} x {tile.cols} tile of {repeat.down} x {repeat.across} fragments{order}"


def where_it_ran(outcome: BlockOutcome) -> str:
    (block, lanes), wrong = outcome
    noun = "warp" if lanes == WARP_SIZE else "warpgroup"
    groups = text.count(block.threads // lanes, noun)
    if not wrong:
        return f"{block} threads: right in {groups}"
    summary = f"{block} threads: wrong in {len(wrong)} of {groups}. What follows is of {noun} {wrong[0]}."
    if wrong[0] == 0:
        return summary
    return f"{summary}\nEvery {noun} must give the place within its own fragment."
