"""The types of PTX's registers and operands, as numpy holds them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]

WARP = 32

DTYPES: dict[str, np.dtype[Any]] = {
    "pred": np.dtype(np.bool_),
    **{f"{letter}{8 * size}": np.dtype(f"u{size}") for letter in "bu" for size in (1, 2, 4, 8)},
    **{f"s{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    "b128": np.dtype("V16"),
    # numpy has no type for these, so it holds their bits.
    **dict.fromkeys(("e2m1x2",), np.dtype("u1")),
    **dict.fromkeys(("bf16", "e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "ue8m0x2"), np.dtype("u2")),
    **dict.fromkeys(("tf32", "f16x2", "bf16x2", "u16x2", "s16x2"), np.dtype("u4")),
    **dict.fromkeys(("f32x2",), np.dtype("u8")),
}


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
