import numpy as np
import pytest

from fragprobe.ptx.formats import FORMATS

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


@pytest.mark.parametrize("special", [0, np.inf, -np.inf, np.nan, -np.nan])
@pytest.mark.parametrize("step", [1, 100])
def test_few_or_many_halves_decode_to_their_values_whatever_stands_beside_them(special, step):
    halves = np.append(EVERY_HALF[np.isfinite(EVERY_HALF)][::step], np.float16(special))
    numbers = FORMATS["f16"].decode(halves)
    assert numbers.dtype == np.float32
    assert np.array_equal(numbers, halves, equal_nan=True)
    assert np.array_equal(np.signbit(numbers), np.signbit(halves))
