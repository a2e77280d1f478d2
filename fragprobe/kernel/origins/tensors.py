"""What the caller knows: the tensors, which outputs are wrong, and how to run the launches again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from fragprobe.findings.source_paths import SourcePaths
from fragprobe.layout.element_types import TYPE_BITS
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import BASE
from fragprobe.ptx.types import Array, Mask

CELL_BITS = 4
"""Registers and memory are followed in *cells* of this many bits: the narrowest element in common use."""
CELLS_PER_BYTE = 8 // CELL_BITS


@dataclass(frozen=True, eq=False)
class NamedTensor:
    """A row-major buffer in global memory. Elements that are narrower than a byte are packed."""

    name: str
    address: int
    shape: tuple[int, ...]
    dtype: str
    """As PTX spells it, such as f16."""
    contents: Array | None = None
    """Its numbers before the first launch, in its shape. None if it starts unwritten."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def width(self) -> int:
        """Labels see every tensor as a matrix, whose columns are the last axis."""
        return self.shape[-1] if self.shape else 1

    @property
    def element_cells(self) -> int:
        bits = TYPE_BITS.get(self.dtype) or int(self.dtype[1:])
        return max(1, bits // CELL_BITS)

    @property
    def cells(self) -> range:
        """Counted from the start of global memory."""
        start = (self.address - BASE) * CELLS_PER_BYTE
        return range(start, start + self.size * self.element_cells)

    def holds(self, cells: Array) -> Mask:
        return (cells >= self.cells.start) & (cells < self.cells.stop)

    def element_at(self, cells: Array) -> Array:
        elements: Array = (cells - self.cells.start) // self.element_cells
        return elements


class WrongOutput(NamedTuple):
    """All three arrays have the tensor's shape."""

    tensor: NamedTensor
    is_wrong: Mask
    expected: Array
    actual: Array
    expected_with: Callable[[str, Array], Array | None] | None = None
    """What would be expected if the named input had other contents. It gives None if that fails."""

    def changes(self, tensor: NamedTensor, elements: Array, fill: float = np.nan) -> Mask | None:
        """For each output, whether `fill` in some elements of an input changes what is expected of it.

        None where that cannot be told, as when the expectation takes the input's bits apart.
        """
        changed = None
        if self.expected_with and tensor.contents is not None:
            spoiled = tensor.contents.astype(np.float64)
            spoiled.flat[elements] = fill
            changed = self.expected_with(tensor.name, spoiled)
        return None if changed is None else np.ravel(changed != self.expected)

    def depending_on(self, tensor: NamedTensor, elements: Array, fill: float = np.nan) -> Mask:
        """As `changes`, but all are true where that cannot be told."""
        changes = self.changes(tensor, elements, fill)
        return np.ones(self.tensor.size, np.bool_) if changes is None else changes

    def ignores(self, element: int, tensor: NamedTensor, elements: Array) -> bool:
        """Whether some elements of an input make no difference to what is expected of one output.

        NaN alone cannot show that, since a comparison treats it like some ordinary numbers.
        """
        return not any(self.depending_on(tensor, elements, fill)[element] for fill in (np.nan, 1e6, -1e6))


Rerun = Callable[[Callable[[Launch], Launch]], object]
"""Puts memory back as it was, and runs every launch again, each as the given function has changed it.

The tensors must keep their addresses. The changed launches need no checks, and spoil the outputs.
"""


@dataclass(frozen=True)
class TracedCall:
    """Launches that have run to their end once."""

    tensors: Sequence[NamedTensor]
    rerun: Rerun
    paths: SourcePaths = field(default_factory=SourcePaths)
    macros: Sequence[str] = ()
    """As they follow -D. They tell which branch of an #if computed an address."""
    uses_libraries: bool = False
    """If so, what no kernel has written may have been written all the same."""
