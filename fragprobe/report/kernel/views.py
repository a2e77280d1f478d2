"""The output of `trace --at` and `trace --element`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any

from fragprobe.kernel.result import Result
from fragprobe.kernel.trace.outcome import ElementView, LineView
from fragprobe.layout import Owner
from fragprobe.report import text
from fragprobe.report.drawing import svg
from fragprobe.report.drawing.grids import Cell, Grid
from fragprobe.report.kernel.fields import site_fields
from fragprobe.report.kernel.table import evidence, users_lines

if TYPE_CHECKING:
    from fragprobe.kernel.origins import Holdings

Position = tuple[int | None, int | None]
"""A row and a column. None is a sum or a maximum along that axis."""


def line_table(view: LineView) -> str:
    from fragprobe.report.drawing import terminal  # which loads rich

    return f"{_title(view)}\n{_legend(view.holdings)}\n\n{terminal.draw(list(_grids(view.holdings)))}"


def line_picture(view: LineView, result: Result) -> str:
    grids = list(_grids(view.holdings))
    return svg.picture(svg.shelved(grids), _title(view), [_legend(view.holdings), evidence(result)])


def line_fields(view: LineView) -> dict[str, Any]:
    holdings = view.holdings
    registers = [
        {
            "name": register.name,
            "lanes": [[element and element._asdict() for element in lane] for lane in register.lanes],
        }
        for register in holdings.registers
    ]
    return {**view.line._asdict(), "block": holdings.block, "warp": holdings.warp, "registers": registers}


def element_table(view: ElementView, result: Result) -> str:
    from fragprobe.kernel.origins import different_numbers  # which loads numpy

    value, expected = different_numbers(view.value, view.value if view.expected is None else view.expected)
    heading = f"{view.name} is {value}"
    if view.expected is not None:
        heading += f", and {expected} is expected"
    if not view.history.steps:
        return f"{heading}. No line stores a value there that comes from a tensor."
    rows = [("Line", "Step", "Leaves", "Threads")]
    for site, threads, elements in view.history.steps:
        lines = " from ".join(map(str, users_lines(result, site.stack)))
        rows.append((lines, site.role, ", ".join(elements), threads))
    return f"{heading}. It comes from {' and '.join(view.history.inputs) or 'no input'}.\n{text.table(rows)}"


def element_fields(view: ElementView, result: Result) -> dict[str, Any]:
    steps = [
        {**site_fields(result, step.site), "threads": step.threads, "elements": step.elements}
        for step in view.history.steps
    ]
    return {
        "name": view.name,
        "value": _json_number(view.value),
        "expected": _json_number(view.expected),
        "inputs": view.history.inputs,
        "steps": steps,
    }


def _json_number(value: float | None) -> float | str | None:
    """JSON has no NaN and no infinity."""
    return value if value is None or isfinite(value) else str(value)


def _title(view: LineView) -> str:
    return f"After {view.line}, in warp {view.holdings.warp} of {view.holdings.block}"


def _legend(holdings: Holdings) -> str:
    widths = {len(register.lanes[0]) for register in holdings.registers}
    each = f", {widths.pop()} to each" if len(widths) == 1 else ""
    registers = text.count(len(holdings.registers), "register")
    return f"The line writes {registers}. Slots count their elements in that order{each}."


def _grids(holdings: Holdings) -> Iterator[Grid]:
    """Slot and Lane, as `map` draws them, over the rows and columns of each matrix that the warp holds."""
    for matrix, owners in _owners(holdings).items():
        rows, cols = (sorted({each[axis] for each in owners}, key=_order) for axis in (0, 1))
        for kind in ("slot", "lane"):
            cells = [[_cell(owners.get((row, col), ()), kind) for col in cols] for row in rows]
            yield Grid(f"{kind.title()} of {matrix}", cells, _labels(rows), _labels(cols))


def _owners(holdings: Holdings) -> dict[str, dict[Position, list[Owner]]]:
    owners: dict[str, dict[Position, list[Owner]]] = {}
    first_slot = 0
    for register in holdings.registers:
        for lane, elements in enumerate(register.lanes):
            for slot, element in enumerate(elements, first_slot):
                if element:
                    of_matrix = owners.setdefault(element.matrix, {})
                    of_matrix.setdefault((element.row, element.col), []).append(Owner(lane, slot))
        first_slot += len(register.lanes[0])
    return owners


def _cell(owners: Sequence[Owner], kind: str) -> Cell:
    if not owners:
        return Cell("-")
    numbers = dict.fromkeys(str(getattr(owner, kind)) for owner in owners)
    return Cell(",".join(numbers), owners[0].lane)


def _order(index: int | None) -> int:
    return -1 if index is None else index


def _labels(indices: Sequence[int | None]) -> list[str]:
    return ["all" if index is None else str(index) for index in indices]
