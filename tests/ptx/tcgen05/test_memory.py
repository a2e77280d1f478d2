"""Allocating tensor memory, and moving values between it and registers."""

import numpy as np
import pytest
from ptx.handwritten import finding_of, module_text, run_body

import fragprobe
from fragprobe.ptx.errors import MalformedPtx, NotImplementedPtx

OPTIONS = {"target": "sm_100a", "before": ".shared .align 4 .b32 slot[2];"}
PAIR = {"grid": 2, "cluster": (2, 1, 1), **OPTIONS}


def allocate(columns, into="%r0", blocks=1):
    return f"""tcgen05.alloc.cta_group::{blocks}.sync.aligned.shared::cta.b32 [slot], {columns};
        bar.warp.sync -1; ld.shared.b32 {into}, [slot]; bar.warp.sync -1;"""


def free(columns, address="%r0", blocks=1):
    return f"tcgen05.dealloc.cta_group::{blocks}.sync.aligned.b32 {address}, {columns};"


def registers(name, count):
    return "{" + ", ".join(f"%{name}{number}" for number in range(count)) + "}"


def position(shape, thread, register):
    """The lane and the column, as the ISA's figures draw them. A second half starts 9 columns on."""
    return {
        "32x32b": (thread, register),
        "16x32bx2": (thread % 16, register + thread // 16 * 9),
        "16x64b": (thread // 4 + thread % 2 * 8, thread // 2 % 2 + 2 * register),
        "16x128b": (thread // 4 + register % 2 * 8, thread % 4 + register // 2 * 4),
        "16x256b": (thread // 4 + register // 2 % 2 * 8, thread % 4 * 2 + register % 2 + register // 4 * 8),
    }[shape]


@pytest.mark.parametrize("is_packed", (False, True))
@pytest.mark.parametrize(
    ("shape", "count"), [("32x32b", 4), ("16x32bx2", 4), ("16x64b", 4), ("16x128b", 2), ("16x256b", 1)]
)
def test_a_load_finds_each_value_where_the_isa_draws_it_and_a_store_puts_it_back(shape, count, is_packed):
    first_lane = 0 if shape == "32x32b" else 16
    half = f", {18 if is_packed else 9}" if shape == "16x32bx2" else ""
    load, store = (
        f".{shape}.x{count}{f'.{word}::16b' if is_packed else ''}.b32" for word in ("pack", "unpack")
    )
    numbered = "".join(f"mad.lo.u32 %v{column}, %t, 256, {column};" for column in range(32))
    body = f""".reg .b32 %v<32>, %w<4>; {allocate(64)} {numbered}
        tcgen05.st.sync.aligned.32x32b.x32.b32 [%r0], {registers("v", 32)};
        tcgen05.wait::st.sync.aligned;
        tcgen05.ld.sync.aligned{load} {registers("w", 4)}, [%r0+{first_lane << 16}]{half};
        tcgen05.wait::ld.sync.aligned;
        tcgen05.st.sync.aligned{store} [%r0+{first_lane << 16 | 32}]{half}, {registers("w", 4)};
        tcgen05.wait::st.sync.aligned;
        tcgen05.ld.sync.aligned.32x32b.x32.b32 {registers("v", 32)}, [%r0+32];
        tcgen05.wait::ld.sync.aligned;
        mad.wide.u32 %data, %t, 144, %data;
        st.global.v4.b32 [%data], {registers("w", 4)};
        {"".join(f"st.global.b32 [%data+{16 + 4 * column}], %v{column};" for column in range(32))}
        {free(64)}"""
    loaded, stored = np.hsplit(run_body(body, np.zeros((32, 36), np.uint32), **OPTIONS), [4])

    lanes, columns = position(shape, *np.indices((32, 4)))
    if is_packed:
        lanes, columns = lanes.repeat(2, axis=1), 2 * columns.repeat(2, axis=1) + np.arange(8) % 2
        loaded = loaded.copy().view(np.uint16)
    assert np.array_equal(loaded, 256 * (first_lane + lanes) + columns)
    never_written = np.full((32, 32), 0xFFFF_FFFF)
    never_written[first_lane + lanes, columns] = loaded
    assert np.array_equal(stored, never_written)


def test_allocations_do_not_overlap_and_freed_columns_are_used_again():
    body = f"""{allocate(256, "%r1")} {allocate(128, "%r2")} {free(256, "%r1")} {allocate(64, "%r3")}
        st.global.v4.b32 [%data], {{%r1, %r2, %r3, %r3}}; {free(128, "%r2")} {free(64, "%r3")}"""
    assert run_body(body, **OPTIONS)[:3].tolist() == [0, 256, 0]


def test_an_allocation_waits_until_another_warp_has_freed_its_columns():
    body = f"{allocate(512)} atom.global.add.u32 %r1, [%data], 1; {free(512)}"
    assert run_body(body, block=96, grid=2, **OPTIONS)[0] == 192


def test_both_blocks_of_a_pair_get_the_same_columns():
    body = f"""{allocate(64, "%r1", blocks=2)} {allocate(32, blocks=2)} atom.global.add.u32 %r2, [%data], %r0;
        {free(32, blocks=2)} {free(64, "%r1", blocks=2)}"""
    assert run_body(body, **PAIR)[0] == 2 * 32 * 64


def load_at(address, shape="32x32b"):
    return f"{allocate(32)} tcgen05.ld.sync.aligned.{shape}.x2.b32 {{%r1, %r2}}, [{address}]; {free(32)}"


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (allocate(64), "trap", "Block 0 exits with columns 0 to 63 of tensor memory still allocated"),
        (allocate(48), "out-of-bounds", "gives 48 as the number of columns"),
        (allocate(512) + allocate(32), "deadlock", "32 free columns of tensor memory; of 512, its block has"),
        (allocate(32) + free(64), "out-of-bounds", "frees 64 columns at address 0x0, but its block has"),
        (allocate(32) + 2 * free(32), "out-of-bounds", "has allocated no columns"),
        (
            "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" + allocate(32),
            "trap",
            "after its block's",
        ),
        ("setp.eq.u32 %p1, %t, 0; @%p1 " + allocate(32), "divergent", "the rest of its warp"),
        (allocate(32, blocks=2), "out-of-bounds", "needs a pair of blocks, in a cluster of 1"),
        (load_at("%r0+31"), "out-of-bounds", "columns 31 to 32 of tensor memory, but block 0 has allocated"),
        (
            load_at("%r0+0x200000"),
            "out-of-bounds",
            "from lane 32 (bits 16 to 31 of the address), but warp 0 can",
        ),
        (load_at("%r0+0x80000", "16x64b"), "misaligned", "no multiple of 16"),
        (load_at("%t"), "divergent", "as the tensor-memory address"),
    ],
)
def test_a_misuse_is_a_finding(body, kind, words):
    finding = finding_of(body, **OPTIONS)
    assert finding.kind == kind
    assert words in finding.message


def test_a_leak_is_blamed_on_the_allocation_that_was_not_freed():
    leaks_first, leaks_second = (
        finding_of(f"{allocate(32, '%r1')}\n{allocate(32, '%r2')} {free(32, freed)}", **OPTIONS)
        .sites[0]
        .stack[0]
        for freed in ("%r2", "%r1")
    )
    assert leaks_second.line == leaks_first.line + 2


def test_both_blocks_of_a_pair_must_free_their_columns():
    body = f"{allocate(32, blocks=2)} setp.eq.u32 %p1, %ctaid.x, 0; @%p1 {free(32, blocks=2)}"
    assert finding_of(body, **PAIR).message.startswith("Block 1 exits with columns 0 to 31")


def test_a_warp_that_counts_its_lanes_from_zero_gets_its_own_and_a_warning():
    body = f"""setp.lt.u32 %p1, %t, 32;
        @%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32;
        bar.sync 0; ld.shared.b32 %r0, [slot];
        and.b32 %r1, %t, 96; mad.lo.u32 %r1, %r1, 65536, %r0;
        tcgen05.st.sync.aligned.32x32b.x1.b32 [%r1], {{%t}}; tcgen05.wait::st.sync.aligned;
        tcgen05.ld.sync.aligned.32x32b.x1.b32 {{%r2}}, [%r0]; tcgen05.wait::ld.sync.aligned;
        mad.wide.u32 %d1, %t, 4, %data; st.u32 [%d1], %r2; bar.sync 0; @%p1 {free(32)}"""
    data = np.zeros(128, np.uint32)
    report = fragprobe.launch(module_text(body, **OPTIONS), [data], block=128)
    assert report.ok and data.tolist() == list(range(128))
    (warning,) = report.warnings
    assert "uses lane 0 of tensor memory, but its warp's lanes start at 32" in warning["message"]


def test_a_load_that_reduces_is_refused_by_name():
    with pytest.raises(NotImplementedPtx, match=r"\.red"):
        run_body("tcgen05.ld.red.sync.aligned.32x32b.x2.max.f32 {%r1, %r2}, %r3, [%r0];", target="sm_103a")


def test_only_the_datacentre_blackwells_have_tensor_memory():
    with pytest.raises(MalformedPtx, match=r"needs sm_100a.* this is sm_120a"):
        run_body(allocate(32), before=OPTIONS["before"], target="sm_120a")
