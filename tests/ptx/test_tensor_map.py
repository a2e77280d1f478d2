"""Encoding a tensor map, and reading it back."""

import pytest

from fragprobe.ptx.tensor_map import IllegalTensorMap, decode, encode_tiled

HALF_MATRIX = {
    "data_type": 6,
    "rank": 2,
    "address": 0x2000_0000_1000,
    "global_dims": (100, 2**32),
    "global_strides": (2**39 + 16,),
    "box_dims": (64, 256),
    "element_strides": (1, 8),
    "swizzle": 3,
}


def test_a_map_keeps_its_fields():
    tensor = decode(encode_tiled(**HALF_MATRIX))
    assert (tensor.element.name, tensor.address, tensor.swizzle.span) == ("f16", 0x2000_0000_1000, 128)
    assert (tensor.dims, tensor.strides, tensor.counts) == ((100, 2**32), (2**39 + 16,), (64, 32))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rank": 6}, "tensorRank is 6"),
        ({"address": 8}, "globalAddress is 0x8"),
        ({"global_dims": (0, 4)}, r"globalDim\[0\] is 0"),
        ({"global_strides": (200,)}, r"globalStrides\[0\] is 200"),
        ({"box_dims": (64, 257)}, r"boxDim\[1\] is 257"),
        ({"box_dims": (4, 8)}, r"boxDim\[0\] is 4, or 8 bytes"),
        ({"swizzle": 2}, "the swizzle 64B allows at most 64"),
        ({"data_type": 1, "oob_fill": 1}, "oobFill"),
        ({"data_type": 14}, "tensorDataType is 14"),
        ({"data_type": 14, "arch_number": 100, "global_strides": (64,)}, r"globalDim\[0\] is 100"),
    ],
)
def test_a_refusal_names_the_field(change, words):
    with pytest.raises(IllegalTensorMap, match=words):
        encode_tiled(**HALF_MATRIX | change)


@pytest.mark.parametrize(
    ("garbage", "words"),
    [
        (bytes(128), "Was it ever encoded"),
        (bytes(64) + b"\x3d" * 64, "Was it ever encoded"),
        (b"\xff" * 128, "Was it ever encoded"),
        (bytes(range(128)), "swizzle_atomicity|globalAddress"),
    ],
)
def test_garbage_is_no_map(garbage, words):
    with pytest.raises(IllegalTensorMap, match=words):
        decode(garbage)
