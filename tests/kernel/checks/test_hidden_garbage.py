"""Garbage is no finding if the result is the same whatever it holds."""

import random

import numpy as np
import pytest
from ptx.handwritten import module_text

from fragprobe.kernel.arrays import InterpretedModule

# %r1 and %r2 are garbage, and %r3 is defined. The kernel stores %r9.
START = """.shared .align 8 .b32 unwritten[64]; mov.u32 %r1, unwritten; mad.lo.u32 %r1, %t, 8, %r1;
    ld.shared.v2.u32 {%r1, %r2}, [%r1]; mad.lo.u32 %r3, %t, 0x01010101, 77;"""
END = "add.u32 %r9, %r9, 1; mad.wide.u32 %d1, %t, 4, %data; st.global.u32 [%d1], %r9;"
DEFINED = np.arange(32, dtype=np.uint32) * 0x01010101 + 77
MERGES = {
    "plain": "xor.b32 %r4, %r1, %r3; and.b32 %r5, %r4, {mask}; xor.b32 %r9, %r1, %r5;",
    "the other way round": "xor.b32 %r4, %r3, %r1; and.b32 %r5, {mask}, %r4; xor.b32 %r9, %r5, %r1;",
    "in place": """mov.b32 %r9, {mask}; xor.b32 %r3, %r3, %r1; and.b32 %r9, %r9, %r3; mov.b32 %r4, %r1;
        xor.b32 %r9, %r9, %r4;""",
    "16 bits": """cvt.u16.u32 %h1, %r1; cvt.u16.u32 %h3, %r3; xor.b16 %h4, %h1, %h3; and.b16 %h4, %h4, {mask};
        xor.b16 %h1, %h1, %h4; cvt.u32.u16 %r9, %h1;""",
    "widened twice": """cvt.u16.u32 %h1, %r1; cvt.s32.s16 %r4, %h1; cvt.s32.s16 %r5, %h1;
        xor.b32 %r4, %r4, %r3; and.b32 %r4, %r4, {mask}; xor.b32 %r9, %r5, %r4;""",
    "64 bits": """mov.b64 %d2, {{%r2, %r1}}; mov.b64 %d3, {{%r3, %r3}}; mov.b64 %d4, {{0, {mask}}};
        xor.b64 %d3, %d3, %d2; and.b64 %d3, %d3, %d4; xor.b64 %d2, %d2, %d3; mov.b64 {{_, %r9}}, %d2;""",
}
SCAN = "mov.b32 %r4, %r3;" + "".join(
    f"shfl.sync.up.b32 %r5|%p1, %r4, {1 << step}, 0, -1; @%p1 add.u32 %r5, %r5, %r4; mov.b32 %r4, %r5;"
    for step in range(5)
)


def run(body):
    data = np.zeros(32, np.uint32)
    findings = InterpretedModule(module_text(START + body + END)).launch("k", [data]).findings
    return data - 1, [each.kind for each in findings]


@pytest.mark.parametrize("name", MERGES)
def test_a_merge_by_exclusive_or_defines_the_bits_of_its_mask(name):
    merge = MERGES[name].format(mask=0x0FF0)
    values, kinds = run(merge + "and.b32 %r9, %r9, 0x0FF0;")
    assert (values.tolist(), kinds) == ((DEFINED & 0x0FF0).tolist(), [])
    assert run(merge + "and.b32 %r9, %r9, 0x1FF0;")[1] == ["uninitialized"]


@pytest.mark.parametrize("change", ["mov.b32 %r1, %r2;", "setp.eq.u32 %p1, %t, 5; @%p1 mov.b32 %r1, %r2;"])
def test_it_is_no_merge_if_the_old_value_changes_on_the_way(change):
    body = f"xor.b32 %r4, %r1, %r3; and.b32 %r4, %r4, 255; {change} xor.b32 %r9, %r1, %r4;"
    assert run(body + "and.b32 %r9, %r9, 255;")[1] == ["uninitialized"]


@pytest.mark.parametrize("lane", [0, 1, 19, 31])
def test_an_exclusive_scan_is_defined_up_to_the_first_lane_with_garbage(lane):
    scan = f"setp.ge.u32 %p2, %t, {lane}; selp.b32 %r3, %r1, %r3, %p2; {SCAN} sub.u32 %r9, %r4, %r3;"
    values, kinds = run(scan + f"setp.gt.u32 %p2, %t, {lane}; @%p2 exit;")
    assert (values[lane], kinds) == (DEFINED[:lane].sum(dtype=np.uint32), [])
    assert run(scan)[1] == ["uninitialized"] * (lane < 31)


@pytest.mark.parametrize(("kind", "mask"), [("s16", 0xFFFF), ("u16", 0xFFFF), ("s8", 0xFF), ("u8", 0xFF)])
def test_so_is_a_scan_of_narrow_integers(kind, mask):
    scan = "setp.ge.u32 %p2, %t, 19; selp.b32 %r3, %r1, %r3, %p2; cvt.u16.u32 %h1, %r3; mov.b16 %h2, %h1;"
    for step in range(5):
        scan += f"""cvt.s32.{kind} %r4, %h2; shfl.sync.up.b32 %r5|%p1, %r4, {1 << step}, 0, -1;
            cvt.u16.u32 %h3, %r5; selp.b16 %h3, %h3, 0, %p1; add.s16 %h2, %h2, %h3;
            and.b16 %h2, %h2, {mask};"""
    scan += f"sub.s16 %h2, %h2, %h1; cvt.u32.u16 %r9, %h2; and.b32 %r9, %r9, {mask};"
    values, kinds = run(scan + "setp.gt.u32 %p2, %t, 19; @%p2 exit;")
    assert (values[19], kinds) == (DEFINED[:19].sum() & mask, [])
    assert run(scan)[1] == ["uninitialized"]


@pytest.mark.parametrize(
    ("name", "defined", "value"), [("and", 0x0F0F, 0x0F00), ("or", 0x0FF0, 0x0FF0), ("xor", 0x0F00, 0)]
)
def test_a_logical_reduction_is_defined_in_the_bits_that_no_garbage_decides(name, defined, value):
    body = f"""and.b32 %r4, %r1, 0xFF; or.b32 %r4, %r4, 0xF00; setp.eq.u32 %p1, %t, 7;
        selp.b32 %r4, 0xFF0, %r4, %p1; redux.sync.{name}.b32 %r9, %r4, -1;"""
    values, kinds = run(body + f"and.b32 %r9, %r9, {defined};")
    assert (set(values.tolist()), kinds) == ({value}, [])
    for bit in (0x01, 0x10):
        assert run(body + f"and.b32 %r9, %r9, {bit};")[1] == ([] if bit & defined else ["uninitialized"])


@pytest.mark.parametrize(
    "body",
    [
        "add.u32 %r4, %r3, %r1; sub.u32 %r9, %r4, %r1;",
        "sub.u32 %r4, %r1, %r3; sub.u32 %r9, %r1, %r4;",
        "setp.lt.u32 %p1, %t, 99; add.u32 %r4, %r1, %r3; selp.b32 %r4, %r4, %r2, %p1; sub.u32 %r9, %r4, %r1;",
        """mov.b64 %d2, {%r1, %r2}; mov.b64 %d3, {%r3, %r3}; add.u64 %d3, %d3, %d2; sub.u64 %d3, %d3, %d2;
        mov.b64 {_, %r9}, %d3;""",
        """.local .align 8 .b32 slots[2]; add.u32 %r4, %r1, %r3; st.local.v2.u32 [slots], {%r4, %r1};
        ld.local.v2.u32 {%r5, %r6}, [slots]; sub.u32 %r9, %r5, %r6;""",
        "sub.u32 %r4, %r3, %r1; add.u32 %r9, %r4, %r1;",
        """.shared .align 8 .b32 own[64]; mov.u32 %r7, own; mad.lo.u32 %r7, %t, 8, %r7; add.u32 %r4, %r1, %r3;
        st.shared.v2.u32 [%r7], {%r4, %r1}; ld.shared.v2.u32 {%r5, %r6}, [%r7]; sub.u32 %r9, %r5, %r6;""",
        """ld.shared.u32 %r4, [unwritten]; add.u32 %r4, %r4, %r3; ld.shared.u32 %r5, [unwritten];
        sub.u32 %r9, %r4, %r5;""",
        "or.b32 %r4, %r1, 64; popc.b32 %r4, %r4; setp.gt.s32 %p1, %r4, 0; selp.b32 %r9, %r3, 0, %p1;",
        "abs.f32 %r4, %r1; copysign.f32 %r4, %r4, 0f00000000; add.u32 %r9, %r4, %r3;",
        """mov.b32 %r4, %t; setp.lt.u32 %p1, %r1, %r2; @%p1 bra past; add.u32 %r4, %r4, 1;
        past: setp.lt.u32 %p1, %r4, %t; selp.b32 %r9, 0, %r3, %p1;""",
        "min.u32 %r4, %r1, 0; add.u32 %r9, %r4, %r3;",
        "max.s32 %r4, 0x7FFFFFFF, %r1; and.b32 %r4, %r4, 0x80000000; add.u32 %r9, %r4, %r3;",
        "or.b32 %r4, %r1, 0x80000000; min.u32 %r9, %r4, %r3;",
        "or.b32 %r4, %r1, 0x80000000; max.s32 %r9, %r3, %r4;",
        "or.b32 %r4, %r1, 0x80000000; clz.b32 %r4, %r4; add.u32 %r9, %r4, %r3;",
    ],
)
def test_garbage_that_cannot_change_the_result_is_no_finding(body):
    values, kinds = run(body)
    assert (values.tolist(), kinds) == (DEFINED.tolist(), [])


@pytest.mark.parametrize(
    "body",
    [
        "sub.u32 %r9, %r1, %r2;",
        "add.u32 %r4, %r1, %r2; sub.u32 %r9, %r4, %r1;",
        "sub.u32 %r4, %r3, %r1; sub.u32 %r9, %r4, %r1;",
        "add.u32 %r4, %r1, %r1; sub.u32 %r9, %r4, %r1;",
        "shfl.sync.bfly.b32 %r4, %r1, 1, 31, -1; sub.u32 %r9, %r4, %r1;",
        """.local .b32 slot; st.local.u32 [slot], %r1; cvt.u16.u32 %h1, %r2; st.local.u16 [slot], %h1;
        ld.local.u32 %r4, [slot]; sub.u32 %r9, %r4, %r1;""",
        "and.b32 %r4, %r1, 0xFFFF; sub.u32 %r9, %r4, %r1;",
        "and.b32 %r4, %r1, 0xFF; and.b32 %r4, %r4, 0xFFFF; sub.u32 %r9, %r4, %r1; and.b32 %r9, %r9, 0x100;",
        "and.b32 %r4, %r1, 0xFE; sub.u32 %r9, %r4, %r1; and.b32 %r9, %r9, 0xFF;",
        "or.b32 %r4, %r2, 0xFF00; and.b32 %r4, %r1, %r4; sub.u32 %r9, %r4, %r1; and.b32 %r9, %r9, 0xFF;",
        "shl.b32 %r4, %r1, 16; sub.u32 %r9, %r4, %r1; and.b32 %r9, %r9, 0xFF;",
        "shr.u32 %r4, %r1, 16; sub.u32 %r9, %r4, %r1; and.b32 %r9, %r9, 0xFF;",
        "shl.b32 %r4, %r1, 24; shr.s32 %r4, %r4, 16; sub.u32 %r9, %r4, %r1; and.b32 %r9, %r9, 0xFF;",
        "and.b32 %r4, %r1, 0xFF; add.u32 %r5, %r4, %r3; and.b32 %r5, %r5, 0xFF; sub.u32 %r9, %r5, %r4;",
        """.local .b32 slot; st.local.u32 [slot], %r1; st.local.u16 [slot], 5; ld.local.u32 %r4, [slot];
        sub.u32 %r9, %r4, %r1;""",
        "mov.b64 %d2, {%r1, %r2}; mov.b64 %d3, {%r1, %r3}; sub.u64 %d3, %d3, %d2; mov.b64 {_, %r9}, %d3;",
        "or.b32 %r4, %r1, 64; popc.b32 %r4, %r4; setp.gt.s32 %p1, %r4, 1; selp.b32 %r9, %r3, 0, %p1;",
        """mov.b32 %r4, %t; setp.lt.u32 %p1, %r1, %r2; @%p1 bra past; add.u32 %r4, %r4, 1;
        past: setp.le.u32 %p1, %r4, %t; selp.b32 %r9, 0, %r3, %p1;""",
        """.local .b32 slot; st.local.u32 [slot], 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra past;
        st.local.u32 [slot], 2; past: ld.local.u32 %r9, [slot];""",
        "min.s32 %r9, %r1, 0;",
        "or.b32 %r4, %r1, 0x80000000; max.u32 %r9, %r4, %r3;",
        "or.b32 %r4, %r1, 0x40000000; clz.b32 %r9, %r4;",
    ],
)
def test_garbage_that_can_is_a_finding(body):
    assert run(body)[1] == ["uninitialized"]


@pytest.mark.parametrize(("mask", "expected"), [(0xFFFF, []), (0x1FFFF, ["uninitialized"])])
def test_a_match_is_undefined_only_in_the_bits_of_the_lanes_with_garbage(mask, expected):
    body = "setp.ge.u32 %p1, %t, 16; selp.b32 %r4, %r1, 5, %p1; match.any.sync.b32 %r9, %r4, -1; @%p1 exit;"
    assert run(body + f"and.b32 %r9, %r9, {mask};")[1] == expected


@pytest.mark.parametrize(
    ("holes", "expected"),
    [([126, 127], ["uninitialized"]), ([5, *range(32, 128, 4)], [])],
    ids=["the end of a tile is missing", "many structs have no payload"],
)
def test_copied_garbage_is_padding_if_it_recurs_in_the_launch_whatever_one_warp_has(holes, expected):
    body = """.shared .align 4 .b32 tile[128]; mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1;
        mad.wide.u32 %d1, %t, 4, %data; ld.u32 %r2, [%d1]; setp.ne.u32 %p1, %r2, 0;
        @%p1 st.shared.u32 [%r1], %r2; ld.shared.u32 %r2, [%r1]; st.global.u32 [%d1], %r2;"""
    data = np.ones(128, np.uint32)
    data[holes] = 0
    findings = InterpretedModule(module_text(body)).launch("k", [data], block=128).findings
    assert [each.kind for each in findings] == expected


STEPS = [
    "add.u32 {0}, {1}, {2};",
    "sub.u32 {0}, {1}, {2};",
    "sub.u32 {0}, {1}, {2};",
    "add.u32 {0}, {1}, {small};",
    "and.b32 {0}, {1}, {mask};",
    "popc.b32 {0}, {1};",
    "setp.{order}.{sign}32 %p1, {1}, {2}; selp.b32 {0}, {small}, 1, %p1;",
    "setp.{order}.{sign}32 %p1, {1}, {small}; @%p1 bra past{n}; add.u32 {0}, {0}, {small}; past{n}:",
    "st.{space}.u{width} [{space}_slot], {1}; ld.{space}.u{width} {0}, [{space}_slot];",
    "mad.lo.u32 {0}, {1}, {small}, {2};",
    """mov.b64 %d2, {{{0}, {1}}}; mov.b64 %d3, {{{2}, {3}}}; {sum}.u64 %d2, %d2, %d3;
    mov.b64 {{{0}, {1}}}, %d2;""",
]


@pytest.mark.parametrize("seed", range(4))
def test_a_result_that_counts_as_defined_is_the_same_for_any_garbage(seed):
    chance, registers, hidden = random.Random(seed), ["%r1", "%r2", "%r3", "%r4"], 0
    for _ in range(60):
        body = """.shared .b32 shared_slot; .local .b32 local_slot; ld.v2.u32 {%r1, %r2}, [%data];
            mov.b32 %r3, %r1; mov.b32 %r4, 3;"""
        for n in range(chance.randint(2, 6)):
            choices = {
                "small": [-2, 0, 1, 2, 33],
                "mask": [3, 0xFF, 0xFFFF],
                "order": ["lt", "le", "eq"],
                "sign": "su",
                "space": ["shared", "local"],
                "width": [8, 16, 32],
                "sum": ["add", "sub"],
            }
            picked = {name: chance.choice(each) for name, each in choices.items()}
            body += chance.choice(STEPS).format(*chance.sample(registers, 4), n=n, **picked)
        module = InterpretedModule(module_text(body + "st.v4.u32 [%data+16], {%r1, %r2, %r3, %r4};"))
        memory, results = module.device.memory, []
        for _ in range(12):
            address = memory.allocate(32, "data")
            memory.shadows.forget_contents(address)
            garbage = [chance.choice([0, 1, 2**31, 2**32 - 1, chance.getrandbits(32)]) for _ in range(2)]
            memory.write(address, np.array(garbage, np.uint32).tobytes())
            module.launch("k", [address], block=1)
            results.append(
                (
                    memory.view(address + 16, 16).copy(),
                    memory.shadows.defined_at(address + 16 + np.arange(16)),
                )
            )
        for values, defined in results:
            assert not any(((values ^ other) & defined).any() for other, _ in results), body
        hidden += (results[0][1][:12].reshape(3, 4) == 0xFF).all(axis=1).any()
    assert hidden > 5
