"""No check changes a result, whether or not the kernel is right."""

import random
from contextlib import suppress

import numpy as np
import pytest
from ptx.damage import damaged_text
from ptx.handwritten import run_body
from ptx.samples import FAMILIES

from fragprobe.errors import FragprobeError
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import KernelFault


def results(sample, is_checked):
    """Its arrays and what it printed, or None if it does not run to its end."""
    args = [each.copy() if isinstance(each, np.ndarray) else each for each in sample.args]
    options = {"cluster": (sample.cluster, 1, 1)} if sample.cluster else {}
    options |= {"grid": sample.grid, "block": sample.block, "dynamic_shared": sample.shared}
    with suppress(FragprobeError, KernelFault):
        module = InterpretedModule(sample.ptx, bit_exact=sample.bit_exact)
        module.launch(sample.kernel, args, **options, is_checked=is_checked, jobs=1, max_steps=2_000_000)
        return [np.asarray(each).tobytes() for each in args], module.printed
    return None


@pytest.mark.parametrize("family", FAMILIES)
def test_right_and_damaged_kernels_give_the_same_bits_without_checks(toolchain, family):
    rng, ended = random.Random(family), 0
    for number in range(16):
        sample = FAMILIES[family](rng)
        if number >= 4:
            sample = sample._replace(ptx=damaged_text(sample.ptx, rng))
        if checked := results(sample, is_checked=True):
            assert checked == results(sample, is_checked=False), number
            ended += 1
    assert ended >= 3


@pytest.mark.parametrize(
    "body",
    [
        "cvt.u64.u32 %d1, %r9; alloca.u64 %d2, %d1; alloca.u64 %d3, 8; cvt.u32.u64 %r1, %d3;",
        "setp.eq.u32 %p1, %r9, 0; mov.u32 %r1, 5; @%p1 add.u32 %r1, %r1, %t;",
        ".shared .u32 s; st.shared.u32 [s], %t; ld.shared.u32 %r1, [s];",
    ],
)
def test_a_result_that_rests_on_garbage_or_a_race_is_the_same_without_checks(body):
    body += "mad.wide.u32 %data, %t, 4, %data; add.u32 %r1, %r1, 1; st.global.u32 [%data], %r1;"
    checked, unchecked = (run_body(body, block=64, is_checked=each) for each in (True, False))
    assert checked.all() and checked.tolist() == unchecked.tolist()


TICKET = "atom.global.add.u32 %r2, [%data+256], 1; add.u32 %r1, %r1, %r2;"


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(f".shared .u32 s; st.shared.u32 [s], %t; {TICKET}", id="a race"),
        pytest.param(
            f"""mov.u32 %r3, 0; add.u32 %r4, %r9, 1;
            again: {TICKET} setp.eq.u32 %p1, %r3, 5000; @%p1 st.global.u32 [%data+260], %r4;
            add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 30000; @%p1 bra again;""",
            id="garbage in a long loop",
        ),
    ],
)
def test_noticing_a_fault_does_not_change_the_order_of_the_warps(body):
    body = f"mov.u32 %r1, 0; {body} mad.wide.u32 %d1, %t, 4, %data; st.global.u32 [%d1], %r1;"
    checked, unchecked = (
        run_body(body, np.zeros(66, np.uint32), block=64, is_checked=each) for each in (True, False)
    )
    assert checked.any() and checked.tolist() == unchecked.tolist()
