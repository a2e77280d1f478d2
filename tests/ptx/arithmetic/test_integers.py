"""What integer instructions do beyond computing a value."""

import numpy as np
import pytest
from ptx.handwritten import module_text, run_body

from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import KernelFault


def run_strictly(body):
    module = InterpretedModule(module_text(body), stops_at_division_by_zero=True)
    module.launch("k", [np.zeros(1, np.uint32)])


@pytest.mark.parametrize(
    "division", ["div.s32 %r2, 7, %r1", "rem.u32 %r2, 7, %r1", "div.u64 %d2, 7, %d1", "rem.s16 %h2, 7, %h1"]
)
def test_a_division_by_zero_can_stop_the_threads_that_made_it(division):
    divisors = "add.u32 %r1, %t, 5; and.b32 %r1, %r1, 15; cvt.u64.u32 %d1, %r1; cvt.u16.u32 %h1, %r1;"
    run_body(f"{divisors} {division};")
    run_strictly(f"{divisors} setp.ne.u32 %p1, %r1, 0; @%p1 {division}; div.s32 %r2, %r1, 7;")
    with pytest.raises(KernelFault, match="Thread 11 of block 0 does a division by zero") as caught:
        run_strictly(f"{divisors} {division};")
    assert caught.value.finding.count == 2


def test_each_thread_keeps_its_carry_across_a_branch():
    body = """add.cc.u32 %r1, %t, -16; and.b32 %r2, %t, 1; setp.eq.u32 %p1, %r2, 0;
        @%p1 bra even; mul.lo.u32 %r2, %r2, 10;
        even: addc.u32 %r3, %r2, 0; mad.wide.u32 %d1, %t, 4, %data; st.u32 [%d1], %r3;"""
    assert run_body(body, np.zeros(32, np.uint32)).tolist() == [0, 10] * 8 + [1, 11] * 8
