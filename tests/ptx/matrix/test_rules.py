"""What the tensor-core instructions refuse, and what they access."""

import numpy as np
import pytest
from ptx.handwritten import finding_of, module_text, run_body

from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import MalformedPtx, NotImplementedPtx

SHARED = ".shared .align 1024 .b8 tile[4096];"
ONES = "mov.b32 %r1, 0x3c003c00; mov.b32 %r2, 0;"
MMA_OPERANDS = "{%r3, %r4, %r5, %r6}, {%r1, %r1}, {%r1}, {%r2, %r2, %r2, %r2};"
MMA = f"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {MMA_OPERANDS}"
STORE = "mad.wide.u32 %d1, %t, 4, %data; st.global.b32 [%d1], %r3;"
EIGHT = "{%r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8}"
HOPPER = {"before": SHARED, "target": "sm_90a", "block": 128}


def wgmma(start=1024, leading=128, stride=256, more="", trans_b=0):
    """A is in registers, and %d2 describes B."""
    return f"""
        mov.u32 %r9, tile; mov.b64 %d2, {start // 16 | leading // 16 << 16 | stride // 16 << 32}; {more}
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16
            {EIGHT}, {{%r10, %r10, %r10, %r10}}, %d2, 0, 1, 1, {trans_b};
        wgmma.commit_group.sync.aligned;
        wgmma.wait_group.sync.aligned 1;"""


def test_qualifiers_may_come_in_any_order():
    shuffled = f"mma.aligned.f32.row.f16.f16.sync.col.f32.m16n8k8 {MMA_OPERANDS}"
    assert (run_body(ONES + shuffled + STORE).view(np.float32)[:32] == 8).all()


@pytest.mark.parametrize(
    ("target", "body", "message"),
    [
        ("sm_70", MMA, "needs sm_75 or later, and this is sm_70"),
        ("sm_90", wgmma(), "needs sm_90a, and this is sm_90"),
        ("sm_100a", wgmma(), "needs sm_90a, and this is sm_100a"),
        ("sm_89", "stmatrix.sync.aligned.m8n8.x1.shared.b16 [tile], {%r1};", "needs sm_90 or later"),
        ("sm_75", "wmma.load.a.sync.aligned.row.m8n8k4.f64 {%d1}, [%data];", "needs sm_80 or later"),
        ("sm_80", MMA.replace("{%r1}", "{%r1, %r1}"), "has 2 operands in braces, where it takes 1"),
        ("sm_80", MMA.replace(".m16n8k8", ""), "names no shape"),
        ("sm_80", "wmma.mma.sync.aligned.row.col.m16n16k16.f32 %r1, %r1, %r1, %r1;", "takes the types of D"),
        ("sm_90a", wgmma(trans_b=2), "has 2 as its trans-b, which must be 0 or 1"),
        (
            "sm_80",
            "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 "
            "{%r1, %r2}, {%r1, %r2}, {%r1, %r2}, {%r1, %r2}, %r3, 4;",
            "has the selector 4, and takes 0 or 1 or 2 or 3",
        ),
    ],
)
def test_what_ptxas_would_refuse_is_bad_input(target, body, message):
    with pytest.raises(MalformedPtx, match=message):
        run_body(body, before=SHARED, target=target)


@pytest.mark.parametrize(
    "body",
    [
        MMA.replace("row.col", "col.row"),
        MMA.replace("k8", "k24"),
        MMA.replace("sync", "sync.satfinite"),
        MMA.replace("sync", "sync.shared"),
    ],
)
def test_a_form_that_is_not_in_the_catalogue_is_refused_by_name(body):
    with pytest.raises(NotImplementedPtx, match=body.split()[0]):
        run_body(body)


@pytest.mark.parametrize(
    ("body", "options", "team"),
    [
        (f"setp.lt.u32 %p1, %t, 31; @%p1 {MMA}", {}, "warp"),
        (wgmma(), HOPPER | {"block": 96}, "warpgroup"),
        (wgmma(), HOPPER | {"block": 64, "grid": 2}, "warpgroup"),
    ],
)
def test_part_of_a_team_cannot_multiply(body, options, team):
    finding = finding_of(body, **options)
    assert finding.kind == "divergent"
    assert f"the rest of its {team}:" in finding.message


def test_only_turing_needs_valid_addresses_in_the_idle_lanes_of_ldmatrix():
    body = """mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 256, %r1;
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r2, %r3}, [%r1];"""
    run_body(body, before=SHARED, target="sm_80")
    finding = finding_of(body, before=SHARED, target="sm_75")
    assert (finding.kind, finding.count) == ("out-of-bounds", 16)
    assert finding.message.startswith("Thread 16 ")
    assert "On sm_75" in finding.message


def test_a_row_of_ldmatrix_must_be_aligned():
    finding = finding_of("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r2}, [tile + 8];", before=SHARED)
    assert finding.kind == "misaligned"


def wmma_load(address, stride):
    return f"wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {EIGHT}, [{address}], {stride};"


@pytest.mark.parametrize(
    ("address", "stride", "kind", "message"),
    [
        ("tile + 8", 16, "misaligned", "not a multiple of 16"),
        ("tile", 20, "misaligned", "the stride must be a multiple of 8"),
        ("tile", 144, "out-of-bounds", "outside the block's shared memory"),
        ("tile", "%t", "divergent", "Thread 1 of block 0 gives 1 as the stride"),
    ],
)
def test_wmma_needs_one_aligned_matrix_for_the_warp(address, stride, kind, message):
    finding = finding_of(wmma_load(address, stride), before=SHARED)
    assert finding.kind == kind
    assert message in finding.message


def test_a_wmma_stride_of_zero_repeats_one_row():
    body = f"""wmma.load.c.sync.aligned.row.m16n16k16.f32 {EIGHT}, [%data], 0;
        wmma.store.d.sync.aligned.row.m16n16k16.f32 [%data], {EIGHT};"""
    assert (run_body(body, np.arange(256, dtype=np.float32)).reshape(16, 16) == np.arange(16)).all()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"start": 0}, "descriptor whose start address is 0."),
        ({"start": 16384}, "descriptor whose start address is 16,384."),
        ({"leading": 16 * 256}, "descriptor whose leading byte offset is 4,096"),
        ({"stride": 16 * 256}, "descriptor whose stride byte offset is 4,096"),
    ],
)
def test_a_descriptor_that_leaves_shared_memory_is_a_finding_that_names_the_field(fields, words):
    finding = finding_of(wgmma(**fields), **HOPPER)
    assert (finding.kind, finding.count) == ("out-of-bounds", 1)
    assert f"reads B through a {words}" in finding.message


def test_the_warps_of_a_warpgroup_must_agree_on_a_descriptor():
    finding = finding_of(wgmma(more="div.u32 %r9, %t, 96; mad.wide.u32 %d2, %r9, 1, %d2;"), **HOPPER)
    assert (finding.kind, finding.count) == ("divergent", 32)
    assert "Thread 96 of block 0 gives 0x1000080041 as the descriptor of B" in finding.message


def findings_of(body, block):
    module = InterpretedModule(module_text(body, SHARED, "sm_90a"))
    return module.launch("k", [np.zeros(8, np.uint32)], block=block).findings


@pytest.mark.parametrize(("byte", "warps"), [(0, 8), (256, 8), (508, 8), (512, 0)])
def test_every_warp_of_every_warpgroup_reads_just_the_bytes_of_b(byte, warps):
    body = f"bra START; MULTIPLY: {wgmma()} ret; START: setp.lt.u32 %p1, %t, 32;"
    body += f"@%p1 st.shared.b32 [tile + {byte}], 1; setp.ge.u32 %p1, %t, 128; @%p1 bra MULTIPLY;"
    assert sum(each.count for each in findings_of(body, 384)) == warps


def test_a_wgmma_goes_on_reading_until_a_wait_covers_its_group():
    (finding,) = findings_of(wgmma() + "st.shared.b32 [tile], 1;", 128)
    assert "wait_group 1" in finding.message and "leaves that group pending" in finding.message
    assert not findings_of(wgmma() + "wgmma.wait_group.sync.aligned 0; st.shared.b32 [tile], 1;", 128)


def scaled(selector):
    """All of A and B is 1. The bytes of A's scale register are 1, 2, 4 and 8, and those of B's are 1."""
    return f"""mov.b32 %r1, 0x38383838; mov.b32 %r2, 0; mov.b32 %r7, 0x8281807f; mov.b32 %r8, 0x7f7f7f7f;
        {selector}; cvt.u16.u32 %h1, %r9;
        mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e4m3.e4m3.f32.ue8m0
            {{%r3, %r4, %r5, %r6}}, {{%r1, %r1, %r1, %r1}}, {{%r1, %r1}}, {{%r2, %r2, %r2, %r2}},
            %r7, {{%h1, 0}}, %r8, {{0, 0}}; {STORE}"""


def test_each_warp_may_select_its_own_scale_factors():
    data = run_body(scaled("div.u32 %r9, %t, 32"), np.zeros(128, np.float32), target="sm_120a", block=128)
    assert (data.reshape(4, 32).T == [32, 64, 128, 256]).all()


def test_a_selector_past_the_scale_register_is_a_finding():
    finding = finding_of(scaled("mov.u32 %r9, 4"), target="sm_120a")
    assert finding.kind == "out-of-bounds"
    assert "selects its scale factors with {4, 0}" in finding.message


def test_registers_that_all_threads_share_serve_groups_of_any_size():
    body = f"{ONES} setp.lt.u32 %p1, %t, 32; @%p1 {MMA} @!%p1 {MMA} {STORE}"
    assert (run_body(body, np.zeros(96, np.float32), block=96) == 8).all()


def test_ldmatrix_extends_the_sign_of_each_s4_in_rows_of_eight_bytes():
    values = np.random.default_rng(1).integers(-8, 8, (8, 16), np.int8)
    data = np.zeros(128, np.int8)
    data[:64] = (values[:, ::2] & 15 | values[:, 1::2] << 4).ravel()
    body = f"""
        mad.wide.u32 %d1, %t, 4, %data; ld.global.b32 %r1, [%d1]; mov.u32 %r9, tile;
        mad.lo.u32 %r2, %t, 4, %r9; st.shared.b32 [%r2], %r1; bar.sync 0;
        mad.lo.u32 %r2, %t, 8, %r9; ldmatrix.sync.aligned.m8n16.x1.shared.s8.s4 {{%r3}}, [%r2]; {STORE}"""
    assert np.array_equal(run_body(body, data, SHARED, "sm_90a"), values.ravel())
