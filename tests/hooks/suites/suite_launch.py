"""fragprobe.launch on torch's tensors. It runs without exec."""

import pytest
import torch

import fragprobe

HEADER = ".version 8.7\n.target sm_90\n.address_size 64\n"
# Thread t copies a byte from `source + t * stride` to `target + t * stride`.
COPY = f"""{HEADER}.entry copy(.param .align 8 .b8 job[24]) {{
    .reg .b32 %r<4>; .reg .b64 %d<3>;
    ld.param.u64 %d1, [job]; ld.param.u64 %d2, [job+8]; ld.param.u32 %r1, [job+16];
    mov.u32 %r2, %tid.x; mad.wide.s32 %d1, %r1, %r2, %d1; mad.wide.s32 %d2, %r1, %r2, %d2;
    ld.u8 %r3, [%d1]; st.u8 [%d2], %r3;
}}"""
ADDRESS = f"""{HEADER}.entry address(.param .u64 out, .param .u64 x) {{
    .reg .b64 %d<3>; ld.param.u64 %d1, [out]; ld.param.u64 %d2, [x]; st.u64 [%d1], %d2;
}}"""
TYPES = sorted({each for each in vars(torch).values() if isinstance(each, torch.dtype)}, key=str)


def copy(source, target, count, stride=1):
    return fragprobe.launch(COPY, [(source, target, stride.to_bytes(4, "little"))], block=count)


@pytest.mark.parametrize("dtype", [each for each in TYPES if not str(each).startswith("torch.q")], ids=str)
def test_a_tensor_of_any_type_is_updated_in_place(dtype):
    source, target = torch.arange(32, dtype=torch.uint8), torch.zeros(32, dtype=torch.uint8)
    assert copy(source.view(dtype), target.view(dtype), 32).ok
    assert torch.equal(source, target)


def test_a_view_keeps_its_strides_and_its_bounds():
    source, target = torch.arange(12, dtype=torch.uint8).view(4, 3), torch.zeros(4, 3, dtype=torch.uint8)
    assert copy(source[:, 2], target[:, 1], 4, stride=3).ok
    assert target.T.tolist() == [[0] * 4, [2, 5, 8, 11], [0] * 4]
    assert copy(source, target[:2], 7).findings[0]["kind"] == "out-of-bounds"
    assert copy(source, target[:0], 1).findings[0]["kind"] == "out-of-bounds"


def test_a_view_is_as_misaligned_as_on_a_card():
    out = torch.zeros((), dtype=torch.int64)
    assert fragprobe.launch(ADDRESS, [out, torch.zeros(8, dtype=torch.bfloat16)[3:]], block=1).ok
    assert out % 256 == 6


def test_a_parameter_that_requires_a_gradient_is_updated():
    weights = torch.nn.Parameter(torch.zeros(4))
    assert copy(torch.ones(4, requires_grad=True) * 2, weights, 16).ok
    assert weights.tolist() == [2] * 4


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_a_tensor_map_knows_the_type_and_keeps_its_tensor(dtype):
    ptx = f"""{HEADER}.entry fetch(.param .u64 out, .param .u64 map) {{
        .reg .b64 %d<4>; .reg .pred %p; .shared .align 128 .b8 tile[32]; .shared .align 8 .b64 full;
        ld.param.u64 %d1, [out]; ld.param.u64 %d2, [map];
        mbarrier.init.shared.b64 [full], 1; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [full], 32;
        cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes
            [tile], [%d2, {{0}}], [full];
        wait: mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra wait;
        ld.shared.b64 %d3, [tile]; st.b64 [%d1], %d3; ld.shared.b64 %d3, [tile+24]; st.b64 [%d1+8], %d3;
    }}"""
    count = 16 // dtype.itemsize
    tiled = fragprobe.tensor_map(torch.full((count,), 3, dtype=dtype), [2 * count], nan_fill=True)
    out = torch.zeros(2, count // 2, dtype=dtype)
    assert fragprobe.launch(ptx, [out, tiled], block=1).ok
    assert (out[0] == 3).all() and out[1].isnan().all()


def freed():
    tensor = torch.zeros(4)
    tensor.untyped_storage().resize_(0)
    return tensor


def fake():
    with torch._subclasses.FakeTensorMode():
        return torch.zeros(4)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.zeros(4, device="meta"), "a tensor on meta. launch takes CPU tensors"),
        (lambda: torch.eye(2).to_sparse(), "a sparse"),
        (lambda: torch.zeros(4, dtype=torch.complex64).conj(), "resolve_conj"),
        (freed, "has no memory"),
        (fake, "a FakeTensor that has no memory"),
    ],
)
def test_a_tensor_without_plain_memory_is_refused(make, words):
    with pytest.raises(fragprobe.BadInput, match=f"Argument 1 .* was given .*{words}"):
        fragprobe.launch(ADDRESS, [0, make()], block=1)
    with pytest.raises(fragprobe.BadInput, match=words):
        fragprobe.tensor_map(make(), [4])
