"""No more blocks run at once than the device holds."""

import numpy as np
import pytest
from ptx.handwritten import kinds_in, report_of

import fragprobe

ONE_THREAD = "setp.ne.u32 %p1, %t, 0; @%p1 exit;"
GRID_BARRIER = f"""{ONE_THREAD} red.release.gpu.add.u32 [%data], 1; mov.u32 %r2, %nctaid.x;
    again: ld.acquire.gpu.u32 %r1, [%data]; setp.lt.u32 %p1, %r1, %r2; @%p1 bra again;"""


def in_turn(place):
    """Each block waits until the counter has come to its place, which is in %r2."""
    return f"""{ONE_THREAD} {place} again: ld.acquire.gpu.u32 %r1, [%data]; setp.ne.u32 %p1, %r1, %r2;
        @%p1 bra again; red.release.gpu.add.u32 [%data], 1;"""


def assert_room_for(blocks, body=GRID_BARRIER, step=1, **options):
    assert report_of(body, grid=blocks, **options).ok
    (finding,) = report_of(body, grid=blocks + step, **options).findings
    assert finding["kind"] == "deadlock"
    assert f" {blocks} of the {blocks + step} blocks" in finding["message"]


@pytest.mark.parametrize(
    ("blocks", "options"),
    [
        (64, {}),
        (32, {"arch": "sm_86", "target": "sm_80"}),
        (4, {"block": 1024}),
        (4, {"shared": 100 << 10}),
        (2, {"shared": 100 << 10, "arch": "sm_80", "target": "sm_80"}),
        (12, {"shared": 60 << 10, "cluster": 4, "step": 4}),
        (4, {"shared": 200 << 10, "cluster": 4, "step": 4}),
    ],
)
def test_a_barrier_of_the_grid_needs_room_for_every_block(blocks, options):
    assert_room_for(blocks, multiprocessors=2, **options)


def test_the_registers_that_ptxas_gives_count_too(toolchain):
    loads = "".join(f"ld.volatile.global.u32 %v{each}, [%data+{4 + 4 * each}];" for each in range(90))
    stores = "".join(f"@%p2 st.volatile.global.u32 [%data+{4 + 4 * each}], %v{each};" for each in range(90))
    body = f".reg .b32 %v<90>; {loads} {GRID_BARRIER} setp.eq.u32 %p2, %r1, 99; {stores}"
    for grid, kinds in ((1, []), (2, ["deadlock"])):
        report = report_of(body, np.zeros(91, np.uint32), block=512, grid=grid, multiprocessors=1)
        assert kinds_in(report)[0] == kinds


def test_blocks_may_wait_for_earlier_ones_on_any_device_but_not_for_later_ones():
    data, options = np.zeros(1, np.uint32), {"grid": 50, "multiprocessors": 1, "shared": 200 << 10}
    assert report_of(in_turn("mov.u32 %r2, %ctaid.x;"), data, **options).ok
    assert data[0] == 50
    assert kinds_in(report_of(in_turn("mov.u32 %r2, %ctaid.x; xor.b32 %r2, %r2, 1;"), **options))[0] == [
        "deadlock"
    ]


def test_a_wait_that_no_block_could_end_is_not_blamed_on_the_device():
    body = "again: ld.volatile.global.u32 %r1, [%data]; setp.eq.u32 %p1, %r1, 0; @%p1 bra again;"
    with pytest.raises(fragprobe.CannotMeasure, match="unless the host"):
        report_of(body, grid=40, multiprocessors=1)


@pytest.mark.parametrize(("given", "count"), [(3, 3), (None, 132), (np.int8(5), 5)])
def test_a_kernel_sees_the_number_of_multiprocessors(given, count):
    body = "mov.u32 %r1, %nsmid; mov.u32 %r2, %smid; red.max.u32 [%data], %r1; red.max.u32 [%data+4], %r2;"
    data = np.zeros(2, np.uint32)
    report_of(body, data, grid=200, multiprocessors=given)
    assert data.tolist() == [count, count - 1]


@pytest.mark.parametrize("given", [0, -1, 2.5, "4", 1025])
def test_the_number_of_multiprocessors_is_checked(given):
    with pytest.raises(fragprobe.BadInput, match="multiprocessors must be"):
        report_of("ret;", multiprocessors=given)
