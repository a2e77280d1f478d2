"""Which value each cell of the registers and of memory holds at present."""

from collections.abc import Iterable, Iterator, Sequence
from types import EllipsisType

import numpy as np

from fragprobe.kernel.origins.graph import CONSTANT, UNWRITTEN, VALUE
from fragprobe.kernel.origins.keys import FIRST_KIND, label_of
from fragprobe.kernel.origins.tensors import CELL_BITS, NamedTensor
from fragprobe.ptx.types import Array, Mask

WORD_CELLS = 32 // CELL_BITS
_PAGE_BITS = 22


def constants(count: int, width: int) -> Array:
    return np.full((count, width), CONSTANT, VALUE)


def resized(cells: Array, width: int) -> Array:
    """The low cells of each row, or all of them followed by constants."""
    if cells.shape[1] >= width:
        return cells[:, :width]
    return np.concatenate((cells, constants(len(cells), width - cells.shape[1])), axis=1)


class RegisterShadows:
    """Of one function at one depth of calls. Only words that hold tensor data have an entry."""

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._cells: dict[int, Array] = {}
        """A row for each thread that is replayed in lockstep. An array is never changed, only replaced."""

    def __contains__(self, word: int) -> bool:
        return word in self._cells

    def read(self, threads: Array, word: int) -> Array:
        cells = self._cells.get(word)
        if cells is None:
            return constants(len(threads), WORD_CELLS)
        return cells if len(threads) == self._thread_count else cells[threads % self._thread_count]

    def write(self, threads: Array, word: int, cells: Array) -> None:
        if len(threads) < self._thread_count:
            everyone = self._cells[word].copy() if word in self else constants(self._thread_count, WORD_CELLS)
            everyone[threads % self._thread_count] = cells
            cells = everyone
        self._cells[word] = cells

    def clear(self, threads: Array, words: Iterable[int]) -> None:
        for word in filter(self.__contains__, words):
            self.write(threads, word, constants(len(threads), WORD_CELLS))
            if (self._cells[word] == CONSTANT).all():
                del self._cells[word]


class MemoryShadows:
    """Cells are counted from the start of their space, and come as a row for each thread."""

    def __init__(self, tensors: Sequence[NamedTensor]) -> None:
        self._tensors = tensors
        self._pages: dict[tuple[str, int], Array] = {}
        self._thread_count = 0

    def start_launch(self, thread_count: int) -> None:
        """Only global memory outlasts one."""
        self._pages = {key: page for key, page in self._pages.items() if key[0] == "global"}
        self._thread_count = thread_count

    def read(self, space: str, threads: Array, cells: Array) -> Array:
        values = np.zeros(cells.shape, VALUE)
        for page, inside, places in self._split(space, threads, cells):
            if page in self._pages:
                values[inside] = self._pages[page].take(places)
        return values

    def write(self, space: str, threads: Array, cells: Array, values: Array) -> None:
        for page, inside, places in self._split(space, threads, cells):
            if page not in self._pages:
                self._pages[page] = np.zeros(1 << _PAGE_BITS, VALUE)
            self._pages[page][places] = values[inside]

    def first_contents(self, cells: Array) -> tuple[Array, Array]:
        """What cells of global memory hold until a kernel writes them: a value, and a label or 0."""
        values, labels = np.full(cells.shape, CONSTANT, VALUE), np.zeros(cells.shape, np.int64)
        lowest, highest = cells.min(), cells.max()
        for kind, tensor in enumerate(self._tensors, FIRST_KIND):
            if lowest < tensor.cells.stop and highest >= tensor.cells.start:
                inside = tensor.holds(cells)
                values[inside] = UNWRITTEN
                if tensor.contents is not None:
                    labels[inside] = label_of(
                        kind, *np.divmod(tensor.element_at(cells[inside]), tensor.width)
                    )
        return values, labels

    def last_value(self, tensor: NamedTensor, element: int) -> int:
        cells = tensor.cells.start + element * tensor.element_cells + np.arange(tensor.element_cells)
        return int(self.read("global", np.zeros(1, np.int64), cells[None]).max())

    def _split(
        self, space: str, threads: Array, cells: Array
    ) -> Iterator[tuple[tuple[str, int], Mask | EllipsisType, Array]]:
        """Each page, which of the cells lie in it, and where."""
        if space == "local":  # the threads' words take turns, so that few pages are used
            cells = (
                cells // WORD_CELLS * self._thread_count + threads[:, None]
            ) * WORD_CELLS + cells % WORD_CELLS
        first, last = int(cells.min()) >> _PAGE_BITS, int(cells.max()) >> _PAGE_BITS
        places = cells & (1 << _PAGE_BITS) - 1
        if first == last:
            yield (space, first), ..., places
            return
        pages = cells >> _PAGE_BITS
        for page in np.unique(pages).tolist():
            yield (space, page), pages == page, places[pages == page]
