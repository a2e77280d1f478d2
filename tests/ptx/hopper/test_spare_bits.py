"""The bits of a tensor map that belong to no field matter as much as they did on an H200."""

from pathlib import Path

import numpy as np
import pytest
from ptx.handwritten import module_text
from ptx.hopper import spare_bits

import fragprobe
from fragprobe.ptx.tensor_map import IllegalTensorMap, decode, encode_tiled

# What the CuTe DSL packs for a 256 x 128 matrix of f16, with a box of 128 x 64 and the 128-byte swizzle.
PACKED_BY_CUTE = bytes.fromhex(
    "00100000 00200000 22630400 10000000 00100000 00000000 00000000 00000000"
    "7f000000 ff000000 00000000 00000000 00000000 0000003f 7f000000 00000000"
)
LOAD_A_BOX = """add.u64 %d1, %data, 128; tensormap.replace.tile.global_address.global.b1024.b64 [%data], %d1;
    {edits}
    fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%data], 128;
    mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 _, [full], 16384;
    cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes
        [tile], [%data, {{64, 128, 0}}], [full];
    wait: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra wait;
    ld.shared.u16 %h1, [tile]; st.u16 [%d1], %h1;"""
SET_BOX = "tensormap.replace.tile.box_dim.global.b1024.b32 [%data], 0, {};".format


def load_a_box(encoded, edits=""):
    """The findings' messages, and the box's first element. Each element of the matrix is its own index."""
    data = np.concatenate([np.frombuffer(encoded, np.uint16), np.arange(256 * 128, dtype=np.uint16)])
    shared = ".shared .align 1024 .b8 tile[16384]; .shared .align 8 .b64 full;"
    report = fragprobe.launch(module_text(LOAD_A_BOX.format(edits=edits), shared, "sm_90a"), [data], block=1)
    return [finding["message"] for finding in report.findings], data[64]


@pytest.mark.parametrize("rest", [bytes(64), b"\x3d\x7f" * 32, b"\xff" * 64], ids=["zeros", "stack", "ones"])
def test_a_map_that_cute_has_packed_is_accepted_whatever_follows_it(rest):
    assert load_a_box(PACKED_BY_CUTE + rest) == ([], 128 * 128 + 64)


def test_a_value_that_does_not_fit_is_a_finding_until_it_is_replaced():
    encoded = PACKED_BY_CUTE + b"\xff" * 64
    (message,), _ = load_a_box(encoded, SET_BOX(256 + 64))
    assert "box_dim[0] must be from 1 to 256" in message
    assert load_a_box(encoded, SET_BOX(256 + 64) + SET_BOX(64)) == ([], 128 * 128 + 64)


def test_each_flipped_bit_has_the_effect_that_it_had_on_the_card():
    encoded = encode_tiled(*spare_bits.CASES[0].encoding)

    def outcome(mask):
        try:
            return "same" if decode(spare_bits.flipped(encoded, mask)) == decode(encoded) else "differs"
        except IllegalTensorMap:
            return "error 715"  # CUDA_ERROR_ILLEGAL_INSTRUCTION

    _, *recorded = Path(__file__).with_name("spare_bits.txt").read_text().splitlines()
    assert [f"{spare_bits.spell(mask)}: {outcome(mask)}" for mask in spare_bits.flips()] == recorded
