"""tcgen05.mma against numpy. No GPU has run these kernels; ptxas has only accepted them."""

import numpy as np
import pytest
from ptx.tcgen05.images import kernel_text
from ptx.tcgen05.products import A_COLUMN, Product

from fragprobe.arch import Arch
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import KernelFault, NotImplementedPtx

TF32 = {"kind": "tf32", "a": "tf32", "b": "tf32"}
FP8 = {"kind": "f8f6f4", "a": "e4m3", "b": "e5m2"}
INT8 = {"kind": "i8", "a": "s8", "b": "u8", "d": "s32"}
MXFP8 = {"kind": "mxf8f6f4", "a": "e4m3", "b": "e2m1", "scales": ("ue8m0", 1, 3, 1)}
MXFP4 = {"kind": "mxf4", "a": "e2m1", "b": "e2m1", "scales": ("ue8m0", 2, 0, 2)}
NVFP4 = {"kind": "mxf4nvf4", "a": "e2m1", "b": "e2m1", "scales": ("ue4m3", 4, 0, 0)}
DATA_PATHS = [
    {"m": 64, "n": 24},
    {"m": 64, "lane": 16},
    {"m": 128},
    *({"m": m, "n": 64, "ws": True} for m in (32, 64, 128)),
    {"m": 128, "n": 48, "blocks": 2},
    {"m": 256, "blocks": 2},
]
FORMS = [
    *DATA_PATHS,
    *({**path, "a_in_tensor": True} for path in DATA_PATHS),
    *({**path, "sparse": True, "span": 64} for path in DATA_PATHS),
    *(
        {"span": span, "n": 128, "majors": majors}
        for span in (16, 32, 64, 128)
        for majors in (("mn", "k"), ("k", "mn"))
    ),
    {"a": "bf16", "b": "bf16", "accumulates": False},
    {"d": "f16"},
    {"sparse": True, "selector": 1},
    {"sparse": True, "m": 128, "blocks": 2, "a_in_tensor": True},
    TF32,
    {**TF32, "majors": ("mn", "mn"), "span": "atoms", "n": 64},
    {**TF32, "sparse": True, "a_in_tensor": True},
    {**FP8, "majors": ("mn", "mn"), "span": 128},
    {**FP8, "a": "e2m1", "b": "e3m2", "span": 128},
    {**FP8, "a": "e2m1", "b": "e2m3", "a_in_tensor": True},
    {**FP8, "sparse": True, "m": 64},
    INT8,
    {**INT8, "sparse": True, "m": 256, "blocks": 2},
    {**MXFP8, "n": 40},
    {**MXFP8, "n": 192, "m": 256, "blocks": 2},
    {**MXFP8, "n": 128, "m": 128, "blocks": 2},
    {**MXFP8, "sparse": True},
    {**MXFP4, "a_in_tensor": True},
    {**NVFP4, "n": 128, "span": 128},
    {**NVFP4, "sparse": True},
]


def spell(form):
    return "-".join(f"{name}={value}" for name, value in form.items()).replace(" ", "")


@pytest.mark.parametrize("form", FORMS, ids=spell)
def test_a_multiply_changes_d_and_nothing_else(form):
    case = Product(**form)
    assert np.array_equal(case.run(), case.with_d(case.product + case.c * case.accumulates))


@pytest.mark.parametrize("blocks", (1, 2))
def test_ptxas_takes_all_of_those(toolchain, blocks):
    bodies = [Product(**form).body() for form in FORMS if form.get("blocks", 1) == blocks]
    text = kernel_text("\n".join(bodies), blocks)
    assert toolchain.compile(text, Arch(100, "a"), ".ptx", ()).startswith(b"\x7fELF")


@pytest.mark.parametrize(("bits", "sign"), [(1 << 13, -1), (1 << 14, -1), (3 << 13, 1)])
def test_a_and_b_can_each_be_negated(bits, sign):
    case = Product()
    assert np.array_equal(case.run(case.body(flip=bits)), case.with_d(sign * case.product + case.c))


def test_scale_input_d_divides_the_old_d_by_a_power_of_two():
    case = Product()
    assert np.array_equal(case.run(case.body(after_enable="3")), case.with_d(case.product + case.c / 8))


def test_a_disabled_lane_keeps_its_values():
    case = Product(m=256, blocks=2)
    expected = case.product + case.c
    expected[[0, 33, 255]] = case.c[[0, 33, 255]]
    body = case.body(before_enable="{1, 2, 0, 0, 0, 0, 0, 0x80000000}")
    assert np.array_equal(case.run(body), case.with_d(expected))


def test_integers_wrap_unless_the_descriptor_saturates():
    case = Product(**INT8)
    case.images.tensor = case.with_d(np.full_like(case.c, 2**31 - 1))
    exact = case.product + 2**31 - 1
    assert np.array_equal(case.run(), case.with_d(exact))
    assert np.array_equal(case.run(case.body(flip=1 << 3)), case.with_d(exact.clip(max=2**31 - 1)))


def test_each_thread_that_issues_a_multiply_adds_its_own_product():
    case = Product()
    assert np.array_equal(case.run(issuers=3), case.with_d(3 * case.product + case.c))


def test_blocks_that_run_together_may_have_different_descriptors():
    case = Product()
    added, subtracted = case.with_d(case.c + case.product), case.with_d(case.c - case.product)
    case.images.shared, case.images.tensor = case.images.shared.repeat(3, 0), case.images.tensor.repeat(3, 0)
    negates_in_odd_blocks = f"and.b32 %r0, %block, 1; mad.lo.u32 %r0, %r0, 8192, {case.descriptor};"
    body = negates_in_odd_blocks + case.body().replace(f", {case.descriptor:#x},", ", %r0,")
    assert np.array_equal(case.run(body), np.concatenate([added, subtracted, added]))


def test_each_half_of_the_lanes_multiplies_its_own_copy_of_a():
    case = Product(m=64, n=64, ws=True, a_in_tensor=True)
    case.images.tensor[0, 64:, A_COLUMN : A_COLUMN + 8] = 0
    case.product[:, 32:] = 0
    assert np.array_equal(case.run(), case.with_d(case.product + case.c))


def test_a_bit_exact_multiply_rounds_toward_zero():
    case = Product()
    case.images.tensor = case.with_d(np.full(case.c.shape, 2**24))
    exact = case.product + 2**24
    truncated = np.where(exact > 2**24, exact // 2 * 2, exact)
    assert np.array_equal(case.run(bit_exact=True), case.with_d(truncated))
    assert not np.array_equal(case.run(), case.with_d(truncated))


def findings_in_pair(more="", before_wait=""):
    """`more` follows the multiply, in the thread that issues it. All threads execute `before_wait`."""
    case = Product(m=256, n=32, blocks=2)
    text = kernel_text(case.body() + more, blocks=2).replace("WAIT:", f"WAIT: {before_wait} AGAIN:")
    text = text.replace("@!%p bra WAIT", "@!%p bra AGAIN")
    arguments = [case.images.shared, case.images.tensor]
    return InterpretedModule(text).launch("k", arguments, grid=2, block=128, cluster=(2, 1, 1)).findings


def test_the_commit_of_a_pair_covers_both_blocks():
    assert not findings_in_pair()


@pytest.mark.parametrize("rank", (0, 1))
@pytest.mark.parametrize("descriptor", ("%a", "%b"))
def test_a_pair_reads_both_operands_in_both_blocks(descriptor, rank):
    (finding,) = findings_in_pair(f"""cvt.u32.u64 %i, {descriptor}; and.b32 %i, %i, 0x3fff; shl.b32 %i, %i, 4;
        mapa.shared::cluster.u32 %i, %i, {rank}; st.shared::cluster.b32 [%i], 0;""")
    assert "before the tcgen05 operation" in finding.message and "has finished reading it" in finding.message


@pytest.mark.parametrize("rank", (0, 1))
def test_a_pair_writes_d_in_both_blocks(rank):
    skip = f"""barrier.cluster.arrive; barrier.cluster.wait;
        mov.u32 %i, 0; setp.eq.u32 %p, %block, {rank}; @%p bra READ;"""
    (finding,) = findings_in_pair(before_wait=skip)
    assert f"of rank {rank} reads column 0 of tensor memory before the tcgen05 operation" in finding.message


def finding_of(case, body):
    with pytest.raises(KernelFault) as caught:
        case.run(body)
    line = caught.value.finding.sites[0].stack[0].line
    assert kernel_text(body, case.blocks).splitlines()[line - 1].startswith("tcgen05.mma")
    return caught.value.finding.message


@pytest.mark.parametrize(
    ("form", "flip", "words"),
    [
        ({}, 2 << 7, "the type of A (bits 7 to 9) is 2, and kind::f16 takes 0 for f16 or 1 for bf16"),
        ({"d": "f16"}, 1 << 10, "bf16 inputs need f32"),
        ({}, 1 << 23, "Bit 23 is set"),
        (INT8, 1 << 13, "Bit 13 is set"),
        ({}, 1 << 2, "sparsity (bit 2) must be 0"),
        ({}, 24 << 24, "M is 256, and tcgen05.mma.cta_group::1 takes 64 or 128"),
        ({"m": 256, "blocks": 2}, 1 << 17, "N is 40, and tcgen05.mma.cta_group::2 takes 16, 32,"),
        ({"a_in_tensor": True}, 1 << 15, "major of A (bit 15) must be 0"),
        ({**FP8, "n": 24}, 1 << 16, "multiple of 16 for an N-major B"),
        ({**FP8, "sparse": True}, 1, "sparsity selector (bits 0 to 1) must be 0"),
        (TF32, 1 << 15, "swizzle field must be 1"),
        (MXFP4, 1 << 29, "A's scale factor ID is 1"),
        (MXFP4, 1 << 16, "the major of B (bit 16) is 1"),
    ],
)
def test_an_illegal_instruction_descriptor_is_a_finding_that_names_the_field(form, flip, words):
    case = Product(**form)
    assert words in finding_of(case, case.body(flip=flip))


@pytest.mark.parametrize(
    ("flip", "words"),
    [
        (1 << 46, "descriptor of B. The version field (bits 46 to 48) is 0"),
        (3 << 61, "swizzle field (bits 61 to 63) is 3"),
        (1 << 61, "only MN-major tf32"),
        (1 << 55, "bits 53 to 60"),
        (1 << 45, "stride byte offset is 131,200"),
    ],
)
def test_an_illegal_matrix_descriptor_is_a_finding_that_names_the_field(flip, words):
    case = Product()
    case.b_descriptor ^= flip
    assert words in finding_of(case, case.body())


@pytest.mark.parametrize(
    ("form", "old", "new", "words"),
    [
        (
            {},
            "[%tm+0]",
            "[%tm+240]",
            "reads D in columns 240 to 271 of tensor memory, but block 0 has allocated",
        ),
        ({}, "[%tm+0]", "[%tm+0x100000]", "address of D. Its lane (bits 16 to 31) is 16, and must be 0"),
        ({"m": 64, "a_in_tensor": True}, "[%tm+0]", "[%tm+0x100000]", "must be that of D, which is 16"),
    ],
)
def test_a_stray_address_is_a_finding(form, old, new, words):
    case = Product(**form)
    assert words in finding_of(case, case.body().replace(old, new))


@pytest.mark.parametrize(
    ("form", "change", "words"),
    [
        ({"a_in_tensor": True}, {"more": ".ashift"}, "the modifier .ashift"),
        ({"ws": True, "n": 64}, {"after_enable": hex(1 << 39)}, "zero-column mask"),
        (NVFP4, {"flip": 1 << 31}, "K = 96"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(form, change, words):
    case = Product(**form)
    with pytest.raises(NotImplementedPtx, match=words):
        case.run(case.body(**change))
