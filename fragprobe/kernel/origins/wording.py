"""Put elements, threads, addresses and lines into words."""

from collections.abc import Iterable, Sequence

import numpy as np

from fragprobe.findings.source_paths import SourcePaths
from fragprobe.ir.codes import TENSOR_COLUMNS, TENSOR_LANES
from fragprobe.kernel.origins.axes import MatrixKind
from fragprobe.kernel.origins.graph import Node, Transfer
from fragprobe.kernel.origins.keys import POOLED, SUMMED
from fragprobe.kernel.origins.tensors import CELLS_PER_BYTE, NamedTensor
from fragprobe.ptx.errors import Stack
from fragprobe.ptx.types import WARP, Array, Mask

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_MOST_LISTED = 4


def span(start: int, stop: int) -> str:
    return str(start) if stop == start + 1 else f"{start}:{stop}"


def spans(indices: Array) -> str:
    """Such as "0:8 and 16:24"."""
    indices = np.unique(indices)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return listed([span(run[0], run[-1] + 1) for run in runs])


def listed(words: Sequence[object]) -> str:
    shown = [str(word) for word in words]
    if len(shown) > _MOST_LISTED:
        return ", ".join(shown[: _MOST_LISTED - 1]) + ", ..., " + shown[-1]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def different_numbers(first: float, second: float) -> tuple[str, str]:
    """With enough digits to tell them apart, if they differ."""
    if isinstance(first, int) and isinstance(second, int):
        return str(first), str(second)
    digits = next((each for each in range(5, 17) if f"{first:.{each}g}" != f"{second:.{each}g}"), 5) + 1
    return f"{first:.{digits}g}", f"{second:.{digits}g}"


def k_step(number: int) -> str:
    """Counted from 0."""
    return f"{_ORDINALS[number]} k step" if number < len(_ORDINALS) else f"k step {number + 1}"


def region(kind: MatrixKind, rows: Array, cols: Array, counts_rest: bool = True) -> str:
    """The first rectangle among some elements, such as "A[2, 48:56]", and how many others there are."""
    top, left = int(rows.min()), int(cols.min())
    mask = np.zeros((rows.max() - top + 2, cols.max() - left + 2), np.bool_)
    mask[rows - top, cols - left] = True
    first = int(mask[0].argmax())
    last = first + int(mask[0, first:].argmin())
    height = int(mask[:, first:last].all(axis=1).argmin())
    shape = kind.tensor.shape if kind.tensor else tuple(axis.length for axis in kind.axes)
    batch: list[str] = []
    if len(shape) > 2 and top >= 0:
        *batch, _ = map(str, np.unravel_index(min(top, kind.axes[0].length - 1), shape[:-1]))
        top %= shape[-2]
        height = min(height, shape[-2] - top)
    parts = [_part(top, height, kind.axes[0].period), _part(left + first, last - first, kind.axes[1].length)]
    text = f"{kind.name}[{', '.join(batch + parts[-max(1, len(shape)) :])}]"
    rest = int(mask.sum()) - height * (last - first)
    return f"{text} and {rest:,} more" if rest and counts_rest else text


def tensor_region(tensor: NamedTensor, chosen: Mask, counts_rest: bool = True) -> str:
    rows, cols = np.divmod(np.flatnonzero(chosen), tensor.width)
    return region(MatrixKind.of(tensor), rows, cols, counts_rest)


def _part(start: int, count: int, length: int) -> str:
    return ":" if start in (SUMMED, POOLED) or 1 < count == length else span(start, start + count)


def line(paths: SourcePaths, stack: Stack) -> str:
    """The innermost line in a source file, or else in a header. The first source goes without its name."""
    places = paths.as_given(paths.without_libraries(stack))
    place = next((each for each in places if each.file in paths.files), places[0])
    return f"line {place.line}" if not paths.files or place.file == paths.files[0] else str(place)


def who(node: Node, value: int, names_lane: bool = True) -> str:
    """Such as "Warp 0, lane 2". The first block of the grid goes without saying."""
    batch = node.execution.batch
    block, thread = divmod(int(node.threads_of(np.array([value]))[0]), batch.block_stride)
    words = [batch.describe_block(block)] if batch.blocks[block] else []
    words += [f"warp {thread // WARP}", f"lane {thread % WARP}"][: 1 + names_lane]
    return ", ".join(words).capitalize()


def warps(numbers: Iterable[int]) -> str:
    different = sorted(set(numbers))
    return f"Warp{'s' if len(different) > 1 else ''} {listed(different)}"


def block_cells(node: Transfer) -> int:
    """How many cells of shared or tensor memory each block has."""
    size = node.execution.batch.shared_stride if node.space == "shared" else 4 * TENSOR_LANES * TENSOR_COLUMNS
    return size * CELLS_PER_BYTE


def address(node: Transfer, cell: int) -> str:
    """In shared or tensor memory."""
    byte = cell % block_cells(node) // CELLS_PER_BYTE
    if node.space == "shared":
        return f"{byte:,}"
    lane, column = divmod(byte // 4, TENSOR_COLUMNS)
    return f"lane {lane}, column {column} of tensor memory"
