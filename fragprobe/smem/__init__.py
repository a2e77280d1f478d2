"""How shared memory behaves: its banks, swizzles, and wgmma's descriptors.

Everything here is arithmetic on byte addresses. Nothing reads an option, and nothing knows of fragments.
"""

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

IntOrArray = TypeVar("IntOrArray", int, "NDArray[Any]")
"""One number, or a numpy array that is worked on element by element. Arrays are never changed in place."""

CHECKED_ON = "NVIDIA H100 80GB HBM3"
"""Where the wavefront counters and wgmma's reads were recorded. The tests replay them."""
