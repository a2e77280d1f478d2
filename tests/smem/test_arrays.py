"""The arithmetic gives the same for a numpy array of addresses as for each address alone."""

import subprocess
import sys

import numpy as np
import pytest

from fragprobe.smem.banks import WarpRequest
from fragprobe.smem.descriptor import Descriptor, WgmmaOperand
from fragprobe.smem.swizzle import SPANS, SwizzleMode, XorSwizzle

DTYPES = (np.int32, np.uint32, np.int64, np.uint64)
XORS = [*(SwizzleMode(span).xor for span in SPANS), XorSwizzle(5, 2, 5), XorSwizzle(2, 2, -3)]


def test_the_128_byte_mode_xors_the_row_into_the_chunk():
    for row, chunk in np.ndindex(16, 8):
        assert (
            SwizzleMode(128).xor.apply(128 * row + 16 * chunk + 5) == 128 * row + 16 * (chunk ^ row % 8) + 5
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_swizzle_takes_an_array_and_undoes_itself(dtype):
    offsets = np.arange(4096, dtype=dtype)
    offsets.flags.writeable = False
    for xor in XORS:
        swizzled = xor.apply(offsets)
        assert swizzled.tolist() == [xor.apply(offset) for offset in range(4096)]
        assert np.array_equal(xor.apply(swizzled), offsets)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("major", ["k", "mn"])
def test_a_descriptor_takes_arrays_even_below_the_start_of_its_pattern(dtype, major):
    operand = WgmmaOperand(2, major)
    for span in SPANS:
        descriptor = Descriptor(start=0, leading=256, stride=1024, span=span, base_offset=3)
        addresses = descriptor.address(operand, *np.indices((64, 16), dtype))
        assert addresses.ravel().tolist() == [descriptor.address(operand, *at) for at in np.ndindex(64, 16)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_bank_model_takes_an_array_of_a_warps_addresses(dtype):
    rng = np.random.default_rng(0)
    for size in (4, 8, 16):
        scattered = (size * rng.integers(64, size=32)).astype(dtype)
        for addresses in (scattered, scattered[::2].repeat(2)):
            expected = WarpRequest("ld", size, addresses.tolist()).phases()
            assert WarpRequest("ld", size, addresses).phases() == expected


def test_a_warp_whose_lanes_all_sit_out_costs_nothing():
    request = WarpRequest("ld", 16, [None] * 32)
    assert (request.ways, request.wavefronts) == (0, 0)


def test_the_package_loads_no_numpy():
    script = "import sys; from fragprobe.smem import banks, descriptor, swizzle; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "fragprobe.smem.descriptor" in loaded
    assert "numpy" not in loaded
