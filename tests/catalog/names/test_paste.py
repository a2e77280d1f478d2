"""Code pasted in place of a name."""

import random

import pytest

from fragprobe.arch import parse_arch
from fragprobe.catalog.families import fragments
from fragprobe.catalog.names.parse import parse
from fragprobe.catalog.names.product import instruction_of
from fragprobe.catalog.names.select import Query, resolve, select
from fragprobe.errors import BadInput

FOUR = "{%0, %1, %2, %3}"
INSTRUCTIONS = {each.opcode: each for fragment in fragments() for each in fragment.instructions}
MMA = "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
SPARSE = "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"
SCALED = "mma.sync.aligned.kind::mxf4nvf4.block_scale.scale_vec::4X.m16n8k64.row.col.f32.e2m1.e2m1.f32"
MIXED = "mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f16"

PASTED = [
    # PTX
    (MMA, None, "mma.m16n8k16.c.f32"),
    (f"@%p1 {MMA} {FOUR}, {FOUR}, {{%r1, %r2}}, {FOUR};", "a", "mma.m16n8k16.a.bf16"),
    (f'asm volatile("{MMA[:25]}"\r\n  "{MMA[25:]}\\n\\t" "{FOUR};" : "=f"(*d));', "b", "mma.m16n8k16.b.bf16"),
    ("mma.m16n8k16.f32.bf16.bf16.f32", "a", "mma.m16n8k16.a.bf16"),
    ("mma.sync.aligned.m16n8k16", None, "mma.m16n8k16.c.f32"),
    ("mma.sync.aligned.m16n8k32.row.col.satfinite.s32.u8.s8.s32", "a", "mma.m16n8k32.a.u8"),
    ("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.rn", "b", "mma.m8n8k4.b.f64"),
    ("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc", "a", "mma.m16n8k256.a.b1"),
    (MIXED, "a", "mma.m8n8k4.a.f16.col"),
    (MIXED, "c", "mma.m8n8k4.c.f16"),
    (MIXED, "d", "mma.m8n8k4.c.f32"),
    (f"{SPARSE} {{d}}, {{a}}, {{b}}, {{c}}, %r9, 0x1;", "meta", "mma.sp.m16n8k32.meta.f16.sel1"),
    (f"{SPARSE} {{d}}, {{a}}, {{b}}, {{c}}, %16, %17;", "meta", "mma.sp.m16n8k32.meta.f16"),
    (
        f"{SCALED}.ue4m3 {{d}}, {{a}}, {{b}}, {{c}}, x, {{0, 1}}, y, {{0, 3}};",
        "sfb",
        "mma.m16n8k64.sfb.ue4m3.4x.sel0_3",
    ),
    (f"{SCALED}.ue8m0", "a", "mma.m16n8k64.a.e2m1"),
    (f"{SCALED}.ue8m0", "sfb", "mma.m16n8k64.sfb.ue8m0.4x"),
    (
        "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n24k16.f32.f16.f16 {d}, a, b, p;",
        None,
        "wgmma.m64n24k16.c.f32",
    ),
    (
        "ldmatrix.sync.aligned.x4.trans.m8n8.shared::cta.b16 {%0,%1,%2,%3}, [%4];",
        None,
        "ldmatrix.m8n8.x4.trans.b16",
    ),
    ("stmatrix.sync.aligned.m8n8.x2.b16", "addr", "stmatrix.m8n8.x2.addr.b16"),
    ("ldmatrix.sync.aligned.m8n16.x2.shared.s8.s4", None, "ldmatrix.m8n16.x2.s8"),
    ("ldmatrix.m8n16.x4.s8.s4", "addr", "ldmatrix.m8n16.x4.addr.s8"),
    ("tcgen05.ld.red.sync.aligned.32x32b.x2.max.f32", None, "tcgen05.ld.32x32b.x2.b32"),
    # WMMA
    ("wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major>", None, "wmma.m16n16k16.a.f16.row"),
    ("nvcuda::wmma::fragment<accumulator,32,8,16,int> acc[2];", None, "wmma.m32n8k16.c.s32"),
    ("fragment<matrix_b, 8, 8, 32, experimental::precision::u4, col_major>", None, "wmma.m8n8k32.b.u4.col"),
    ("fragment<matrix_b, 8, 32, 16, unsigned char, row_major>", None, "wmma.m8n32k16.b.u8.row"),
    (
        "wmma.load.b.sync.aligned.col.m16n16k8.global.tf32 {a,b,c,d}, [%rd1], 16;",
        None,
        "wmma.m16n16k8.b.tf32.col",
    ),
    ("wmma.store.d.sync.aligned.col.m16n16k16.shared.f16", None, "wmma.m16n16k16.c.f16"),
    ("wmma.mma.sync.aligned.row.col.m16n16k16.f16.f32", None, "wmma.m16n16k16.c.f16"),
    ("wmma.mma.xor.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32", "b", "wmma.m8n8k128.b.b1.col"),
    # CuTe
    ("SM80_16x8x16_F32F16F16F32_TN", "a", "mma.m16n8k16.a.f16"),
    ("using Atom = cute::MMA_Atom<SM80_16x8x32_S32U8S8S32_TN_SATURATE>;", "a", "mma.m16n8k32.a.u8"),
    ("SM70_8x8x4_F32F16F16F32_NT", "b", "mma.m8n8k4.b.f16.row"),
    ("SM80_16x8x256_S32U1U1S32_TN_XORPOPC", "b", "mma.m16n8k256.b.b1"),
    ("SM90::MMA_16x8x4_F64F64F64F64_TN", None, "mma.m16n8k4.c.f64"),
    ("SM90_64x128x16_F32BF16BF16_SS<GMMA::Major::K, GMMA::Major::K>", None, "wgmma.m64n128k16.c.f32"),
    ("SM90::GMMA::MMA_64x24x32_F16E5M2E4M3_RS_TN<>", "a", "wgmma.m64n24k32.a.e5m2"),
    (
        "SM90::GMMA::SPARSE::GMMA_64x8x32_F16F16F16_RS<K, K, One, One, GMMA::SparseSel::One>",
        "meta",
        "wgmma.sp.m64n8k32.meta.f16.sel1",
    ),
    ("SM75_U16x8_LDSM_T", None, "ldmatrix.m8n8.x4.trans.b16"),
    ("Copy_Atom<SM75_U32x2_LDSM_N, half_t>", None, "ldmatrix.m8n8.x2.b16"),
    ("SM90_U16x2_STSM_T", None, "stmatrix.m8n8.x1.trans.b16"),
    ("SM75_U32x1_MOVM_T", None, "movmatrix.m8n8.trans.b16"),
    ("SM100_U8x16_STSM_T", None, "stmatrix.m16n8.x4.trans.b8"),
    ("SM100_SU6_DU8x16_x2_LDSM_N", None, "ldmatrix.m8n16.x2.b6x16_p32"),
    ("SM100_TMEM_STORE_16dp32b4x_16b", None, "tcgen05.st.16x32bx2.x4.unpack.b16"),
    ("SM100_MMA_F16BF16_2x1SM_SS<half_t, half_t, float, 128, 256>", None, "tcgen05.m128n256.c.f32.2cta"),
    ("SM100_MMA_S8_2x1SM_SS_SPARSE<int8_t, int8_t, int, 128, 64>", None, "tcgen05.m128n64.c.s32.2cta.sparse"),
    ("SM100_MMA_MXF4_2x1SM_SS<A, B, float, float_ue8m0_t, 256, 64, 32>", None, "tcgen05.m256n64.c.f32.2cta"),
    ("SM100_MMA_TF32_2x1SM_TS<tfloat32_t, tfloat32_t, float, 128, 64>", "a", "tcgen05.m128k8.a.tf32.2cta"),
    ("SM100_MMA_F16BF16_SS<half_t, half_t, float, 128, 256, UMMA::Major::K>", None, "tcgen05.m128n256.c.f32"),
    ("SM120_16x8x32_TN<float_e2m1_t, cutlass::float_e3m2_t, float>", "b", "mma.m16n8k32.b.e3m2.f8f6f4"),
    (
        "SM120_SPARSE_16x8x128_TN_VS<float_e2m1_t, float_e2m1_t, float, float_ue4m3_t, 32>",
        "sfa",
        "mma.sp.m16n8k128.sfa.ue4m3.4x",
    ),
    # SASS, as nvdisasm prints it
    ("HMMA.16816.F32.BF16", "a", "mma.m16n8k16.a.bf16"),
    ("/*0130*/  @!P0 HMMA.1688.F16 R4, R2.reuse, R8, R4 ;", None, "mma.m16n8k8.c.f16"),
    ("HMMA.884.F32.F32.STEP0 R4, R2.reuse.COL, R8.ROW, R4 ;", "a", "mma.m8n8k4.a.f16.col"),
    ("HMMA.884.F32.F16.STEP2", "c", "mma.m8n8k4.c.f16"),
    ("HMMA.SP.16816.F32.TF32", "meta", "mma.sp.m16n8k16.meta.tf32"),
    ("IMMA.8816.U8.S8.SAT R2, R0.ROW, R1.COL, RZ", "a", "mma.m8n8k16.a.u8"),
    ("BMMA.168256.AND.POPC", "b", "mma.m16n8k256.b.b1"),
    ("DMMA.8x8x4", None, "mma.m8n8k4.c.f64"),
    ("QMMA.SF.16832.F32.E2M1.E4M3.E8", "sfa", "mma.m16n8k32.sfa.ue8m0.1x"),
    ("OMMA.SF.SP.168128.F32.E2M1.E2M1.E8.4X", "sfa", "mma.sp.m16n8k128.sfa.ue8m0.4x"),
    ("OMMA.SF.SP.168128.F32.E2M1.E2M1.UE4M3.4X", "a", "mma.sp.m16n8k128.a.e2m1"),
    ("HGMMA.64x128x16.F32.BF16 R24, gdesc[UR4], R24", "a", "wgmma.m64n128k16.a.bf16"),
    ("IGMMA.SP.64x8x64.S8.S8", None, "wgmma.sp.m64n8k64.c.s32"),
    ("LDSM.16.MT88.4", None, "ldmatrix.m8n8.x4.trans.b16"),
    ("LDSM.U4x16P64TO8.M816", None, "ldmatrix.m8n16.x1.b4x16_p64"),
    ("MOVM.16.MT88", None, "movmatrix.m8n8.trans.b16"),
    ("LDTM.x2", None, "tcgen05.ld.32x32b.x2.b32"),
    ("STTM.16dp256bit.x2.EXPAND16BIT", None, "tcgen05.st.16x256b.x2.unpack.b16"),
]


@pytest.mark.parametrize(("text", "operand", "name"), PASTED)
def test_pasted_code_names_its_operands(text, operand, name):
    assert resolve(Query(text, operand=operand)).fragment.name == name


def test_every_opcode_resolves_to_itself_with_its_qualifiers_in_any_order():
    rng = random.Random(3)
    ordered = {
        "row",
        "col",
        "b8x16",
        *(dtype for each in INSTRUCTIONS.values() for dtype in each.types.values()),
    }
    ordered.discard("b16")
    for opcode, instruction in INSTRUCTIONS.items():
        head, *words = opcode.split(".")
        shuffled = [word for word in words if word in ordered]
        for word in (word for word in words if word not in ordered):
            shuffled.insert(rng.randint(0, len(shuffled)), word)
        query = Query(".".join((head, *shuffled)))
        subject = resolve(query)
        assert (instruction_of(subject, parse(query).pasted), subject.arch) == (
            instruction,
            instruction.targets.default(),
        )


@pytest.mark.parametrize(
    ("text", "reason", "nearest"),
    [
        ("ldmatrix.sync.aligned.m8n8.x8.trans.shared.b16", "silently emits .x1", "m8n8.x4.trans.shared.b16"),
        ("ldmatrix.sync.aligned.m16n16.x1.shared.b8", "it needs .trans", "m16n16.x1.trans.shared.b8"),
        ("ldmatrix.sync.aligned.m8n8.x1.global.b16", "no qualifier .global", "m8n8.x1.shared.b16"),
        (
            MMA.replace("bf16", "tf32"),
            "shape must be m16n8k8 or m16n8k4",
            "m16n8k8.row.col.f32.tf32.tf32.f32",
        ),
        (MMA.replace(".col", ".row"), "it takes .row.col, not .row.row", MMA),
        (MMA.replace("f32", "f16"), "no form with the types .f16.bf16.bf16.f16", "f16"),
        (f"{MMA}.satfinite", "only for 8-bit and 4-bit integers", MMA),
        (f"{MMA}.rn", "only f64", MMA),
        ("mma.sync.aligned.m16n8k32.row.col.f32.e2m1.e2m1.f32", "it needs .kind::f8f6f4", "e2m1.e2m1.f32"),
        ("mma.sync.aligned.m16n8k16.row.col.kind::f8f6f4.f32.e4m3.e3m2.f32", "must be m16n8k32", "e3m2.f32"),
        ("wgmma.mma_async.sync.aligned.m64n40k32.s32.s8.s8", "the shape must be", "m64n48k32.s32.s8.s8"),
        ("wgmma.mma_async.sync.aligned.m64n8k256.s32.b1.b1.xor.popc", "no qualifier .xor", "and.popc"),
        ("tcgen05.ld.sync.aligned.16x256b.x64.b32", "it takes .x32, not .x64", "16x256b.x32.b32"),
        ("HMMA.16832.F32", "the shape must be m16n8k16", "m16n8k16.row.col.f32.f16.f16.f32"),
    ],
)
def test_an_illegal_form_gets_the_reason_and_the_nearest_legal_one(text, reason, nearest):
    with pytest.raises(BadInput) as refusal:
        resolve(Query(text))
    cause, _, first, *_ = str(refusal.value).splitlines()
    assert reason in cause
    assert first.strip() in INSTRUCTIONS and first.endswith(nearest)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MMA, {"shape": "16x8x8"}, "contradicts"),
        (MMA, {"operand": "a", "dtype": "f16"}, "The choices are bf16"),
        (f"{MMA}; {SPARSE};", {}, "Paste one at a time"),
        (f"{SPARSE} d, a, b, c, e, 2;", {}, "selector 2. The choices are 0, 1"),
        ("wgmma.wait_group.sync.aligned 0;", {}, "has no fragments"),
        ("tcgen05.mma.cta_group::2.kind::f16 [d], a, b, i, p;", {}, "tcgen05.m128n256.c.f32.2cta"),
        ("tcgen05.mma.sp.cta_group::2.kind::mxf4", {}, "tcgen05.m256n256.c.f32.2cta"),
        ("tcgen05.mma.ws.cta_group::2.kind::f16", {}, "is illegal"),
        ("SM100_MMA_F16BF16_2x1SM_SS<half_t, half_t, float, 64, 64>", {}, "takes 128 or 256"),
        ("tcgen05.mma.cta_group::1.kind::f16 [d], a, b, i, p;", {}, "tcgen05.m128n256.c.f32"),
        ("wmma::fragment<wmma::accumulator, WMMA_M, 16, 16, float>", {}, "the value of WMMA_M"),
        ("wmma::fragment<wmma::matrix_a, 8, 8, 32, precision::s4, wmma::col_major>", {}, "choices are row"),
        ("wmma.mma.sync.aligned.row.col.m16n16k16.f32.s8.s8.f32", {}, "does not go with"),
        ("SM90_64x8x16_F32F16F16_SS", {"operand": "a"}, "reads A from shared memory"),
        ("SM100_U8x8_LDSM_T", {}, "permutes the bytes"),
        ("SM80_CP_ASYNC_CACHEALWAYS<uint128_t>", {}, "no CuTe atom that wraps one matrix instruction"),
        ("add.f32 %f1, %f2, %f3;", {}, "has no matrix instruction in it"),
    ],
)
def test_code_that_names_no_one_fragment_is_told_why(text, options, message):
    with pytest.raises(BadInput, match=message):
        resolve(Query(text, **options))


@pytest.mark.parametrize(
    ("text", "arch", "needs"),
    [
        ("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32", "T4", "sm_80 or later, and T4 is sm_75"),
        ("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.and.popc", "sm_75", "sm_80 or later"),
        ("mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e4m3.f32", "B200", "sm_120a or sm_121a"),
        ("wmma.mma.sync.aligned.row.col.m16n16k16.f32.bf16.bf16.f32", "sm_75", "sm_80 or later"),
        ("SM120_16x8x32_TN", "H100", "sm_120a or sm_121a"),
    ],
)
def test_an_instruction_may_need_more_than_its_accumulator_does(text, arch, needs):
    with pytest.raises(BadInput, match=f"needs {needs}"):
        resolve(Query(text), parse_arch(arch))


def test_a_sweep_over_an_opcode_takes_all_its_operands():
    assert [str(subject) for subject in select(Query(f"{MMA}@sm_86"), [])] == [
        f"mma.m16n8k16.{operand}@sm_86" for operand in ("a.bf16", "b.bf16", "c.f32")
    ]


def test_mangled_code_is_answered_or_refused_but_never_crashes():
    rng = random.Random(4)
    texts = [text for text, _, _ in PASTED]
    answered = 0
    for _ in range(300):
        text, other = rng.choice(texts), rng.choice(texts)
        start, at = rng.randrange(len(text)), rng.randrange(len(other))
        text = text[:start] + other[at : at + rng.randrange(6)] + text[start + rng.randrange(6) :]
        try:
            answered += resolve(Query(text)).fragment in fragments()
        except BadInput as error:
            assert len(str(error)) < 1000
    assert 20 < answered < 280


@pytest.mark.parametrize(
    ("qualifiers", "options", "name"),
    [
        ("cta_group::1.kind::f16", {"shape": "128x64"}, "m128n64.c.f32"),
        ("cta_group::2.kind::f16", {"shape": "128x64"}, "m128n64.c.f32.2cta"),
        ("sp.cta_group::2.kind::i8", {"shape": "128x64"}, "m128n64.c.s32.2cta.sparse"),
        ("sp.cta_group::2.kind::tf32", {"shape": "256x64"}, "m256n64.c.f32.2cta"),
        ("ws.cta_group::1.kind::f16", {"shape": "64x64", "dtype": "half"}, "m64n64.c.f16.ws"),
        ("cta_group::2.kind::tf32", {"shape": "m128k8"}, "m128k8.a.tf32.2cta"),
        ("cta_group::1.kind::mxf4.block_scale", {"shape": "128x64x64"}, "m128n64k64.sfb.ue8m0.2x"),
    ],
)
def test_the_qualifiers_of_tcgen05_mma_choose_its_layout(qualifiers, options, name):
    assert resolve(Query(f"tcgen05.mma.{qualifiers}", **options)).fragment.name == f"tcgen05.{name}"
