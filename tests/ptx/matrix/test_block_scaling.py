"""sm_120's block-scaled mma against numpy, with registers filled as the PTX ISA draws them."""

import ml_dtypes
import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe

DTYPES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "ue4m3": ml_dtypes.float8_e4m3fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
}


def words(matrix, dtype):
    """Each row as eight registers. With k = 32, an element takes a byte, and e2m1 its middle."""
    codes = matrix.astype(DTYPES[dtype]).view(np.uint8)
    if matrix.shape[1] == 64:
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    elif dtype == "e2m1":
        codes = codes << 2
    return codes.view(np.uint32)


def kernel(kind, k, blocks, types, selector):
    return module_text(
        f"""mad.wide.u32 %data, %t, 32, %data;
        ld.v4.b32 {{%r1, %r2, %r3, %r4}}, [%data]; ld.v4.b32 {{%r5, %r6, %r7, %r8}}, [%data+16];
        mov.b32 %r9, 0;
        mma.sync.aligned.m16n8k{k}.row.col.kind::{kind}.block_scale.scale_vec::{blocks}X.{types}
            {{%r1, %r2, %r3, %r4}}, {{%r1, %r2, %r3, %r4}}, {{%r5, %r6}}, {{%r9, %r9, %r9, %r9}},
            %r7, {{{selector}, 1}}, %r8, {{{selector}, 2}};
        st.v4.b32 [%data], {{%r1, %r2, %r3, %r4}};""",
        target="sm_120a",
    )


@pytest.mark.parametrize(
    ("kind", "k", "blocks", "a_type", "b_type", "scale_type"),
    [
        ("mxf8f6f4", 32, 1, "e4m3", "e2m1", "ue8m0"),
        ("mxf8f6f4", 32, 1, "e2m1", "e3m2", "ue8m0"),
        ("mxf4", 64, 2, "e2m1", "e2m1", "ue8m0"),
        ("mxf4nvf4", 64, 4, "e2m1", "e2m1", "ue4m3"),
        ("mxf4nvf4", 64, 4, "e2m1", "e2m1", "ue8m0"),
    ],
)
def test_each_block_is_scaled_by_the_byte_and_lane_that_are_selected(
    kind, k, blocks, a_type, b_type, scale_type
):
    rng = np.random.default_rng(1)
    a, b = (rng.integers(-4, 5, (rows, k)).astype(np.float32) for rows in (16, 8))
    factors = np.exp2(rng.integers(-2, 3, (2, 8, 4, 4))).astype(np.float32)  # operand, quad, lane, byte
    in_a, in_b = words(a, a_type), words(b, b_type)
    scales = factors.astype(DTYPES[scale_type]).view(np.uint32)[..., 0]
    quarters = in_a[:8, :4], in_a[8:, :4], in_a[:8, 4:], in_a[8:, 4:]
    registers = np.stack([*quarters, in_b[:, :4], in_b[:, 4:], *scales], axis=2)
    first_byte = 4 - blocks
    ptx = kernel(kind, k, blocks, f"f32.{a_type}.{b_type}.f32.{scale_type}", first_byte)

    report = fragprobe.launch(ptx, [registers], block=32)

    of_a, of_b = factors[..., first_byte:].repeat(k // blocks, axis=3)
    expected = (a * np.concatenate([of_a[:, 2], of_a[:, 3]])) @ (b * of_b[:, 2]).T
    d = registers.view(np.float32)
    assert np.array_equal(np.concatenate([d[..., :2], d[..., 2:4]]).reshape(16, 8), expected)
    assert report.ok and "from a formula only, not measured" in str(report)
    with pytest.raises(fragprobe.CannotMeasure, match="how sm_120a rounds this block-scaled mma"):
        fragprobe.launch(ptx, [registers], block=32, bit_exact=True)
