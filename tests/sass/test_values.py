"""The two promises that every opcode builds on."""

from functools import partial

import numpy as np
import pytest

from fragprobe.sass.formats import F16, F32, FORMATS, Exact
from fragprobe.sass.values import Value, add, logic, multiply

OPERATIONS = [
    lambda a, b, c: add(a, b),
    lambda a, b, c: add(multiply(a, b), c),
    *(partial(logic, table) for table in range(0, 256, 5)),
]


def test_a_bit_called_defined_never_depends_on_an_undefined_one():
    rng = np.random.default_rng(1)

    def sparse():
        return rng.integers(0, 8, 2000, np.uint64) << rng.integers(0, 12, 2000, np.uint64)

    for operation in OPERATIONS:
        sources = [Value(sparse(), sparse() * rng.integers(0, 2, 2000, np.uint64)) for _ in range(3)]
        result = operation(*sources)
        assert (result.undefined == 0).any()
        for _ in range(8):
            junk = [Value(x.bits ^ x.undefined & rng.integers(0, 2**16, 2000, np.uint64)) for x in sources]
            assert not ((operation(*junk).bits ^ result.bits) & ~result.undefined).any()


@pytest.mark.parametrize("name", ["F16", "BF16", "E4M3", "E5M2"])
def test_every_finite_number_survives_a_round_trip(name):
    form = FORMATS[name]
    bits = np.arange(form.past_finite, dtype=np.uint64)
    bits = np.concatenate([bits, bits | 1 << form.width - 1])
    assert (form.encode(Exact(form.decode(bits))) == bits).all()


@pytest.mark.parametrize(("form", "dtype"), [(F16, "f2"), (F32, "f4")])
def test_rounding_agrees_with_numpy(form, dtype):
    rng = np.random.default_rng(2)
    x = rng.integers(-(2**26), 2**26, 50_000) >> rng.integers(0, 16, 50_000)
    x = x * 2.0 ** rng.integers(-180, 120, 50_000)
    with np.errstate(over="ignore"):
        assert (form.encode(Exact(x)) == x.astype(dtype).view(f"u{dtype[1]}")).all()
