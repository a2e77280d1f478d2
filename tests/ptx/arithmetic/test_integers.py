"""What integer instructions do beyond computing a value."""

import numpy as np
import pytest
from fragprobe.ptx.observer import Observer
from ptx.handwritten import run_body


class DivisionWatcher(Observer):
    def __init__(self):
        self.threads = []

    def divided_by_zero(self, group, threads_mask):
        self.threads += group.threads.ids[threads_mask].tolist()


@pytest.mark.parametrize("name", ["div.s32", "rem.u32"])
def test_a_division_by_zero_is_announced_for_the_threads_that_made_it(name):
    watcher = DivisionWatcher()
    run_body(f"and.b32 %r1, %t, 15; {name} %r2, 7, %r1; {name} %r2, %r1, 7;", observers=[watcher])
    assert watcher.threads == [0, 16]


def test_each_thread_keeps_its_carry_across_a_branch():
    body = """add.cc.u32 %r1, %t, -16; and.b32 %r2, %t, 1; setp.eq.u32 %p1, %r2, 0;
        @%p1 bra even; mul.lo.u32 %r2, %r2, 10;
        even: addc.u32 %r3, %r2, 0; mad.wide.u32 %d1, %t, 4, %data; st.u32 [%d1], %r3;"""
    assert run_body(body, np.zeros(32, np.uint32)).tolist() == [0, 10] * 8 + [1, 11] * 8
