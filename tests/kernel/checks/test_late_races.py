"""A verdict is the same whether the warps keep in step, as in the first blocks, or each runs ahead."""

import numpy as np
import pytest
from ptx.handwritten import module_text

from fragprobe.kernel.arrays import InterpretedModule

# %p1 holds in thread 0. %r1 is the thread's word of the tile, and %r2 that of a thread in the other warp.
START = """.shared .align 4 .b32 flag, tile[64]; mov.u32 %r1, %ctaid.x; setp.ne.u32 %p1, %r1, {block};
    @%p1 exit; setp.eq.u32 %p1, %t, 0; mov.u32 %r3, tile; mad.lo.u32 %r1, %t, 4, %r3; xor.b32 %r2, %t, 32;
    mad.lo.u32 %r2, %r2, 4, %r3; st.shared.u32 [%r1], 0; @%p1 st.shared.u32 [flag], 9; bar.sync 0;"""
EXCHANGE = "st.shared.u32 [%r1], 1; {sync} ld.shared.u32 %r4, [%r2]; setp.eq.u32 %p4, %r4, 2; @%p4 trap;"
COUNT = "atom.shared.add.u32 %r5, [flag], 1; st.relaxed.gpu.u32 [%data], %r5;"
BODIES = {
    "a flag is cleared and set": "@%p1 st.shared.u32 [flag], 0; {sync} st.shared.u32 [flag], 1;",
    "lanes of one store disagree": """setp.lt.u32 %p2, %t, 32; setp.eq.u32 %p3, %t, 5;
        selp.b32 %r4, 1, 9, %p3; @%p2 st.shared.u32 [flag], %r4; {sync} @!%p2 st.shared.u32 [flag], %r4;""",
    "between atomics": COUNT + EXCHANGE + COUNT,
    "between volatile accesses": f"ld.volatile.u32 %r5, [flag]; {EXCHANGE} st.volatile.u32 [flag], 1;",
}
BLOCKS = 40


def kinds(body, block):
    module = InterpretedModule(module_text(START.format(block=block) + body))
    judgement = module.launch("k", [np.zeros(1, np.uint32)], grid=BLOCKS, block=64)
    return {each.kind for each in judgement.findings}


@pytest.mark.parametrize("block", [0, BLOCKS - 1])
@pytest.mark.parametrize("name", BODIES)
def test_a_missing_barrier_is_found_in_any_block(name, block):
    assert kinds(BODIES[name].format(sync=""), block) == {"race"}
    assert not kinds(BODIES[name].format(sync="bar.sync 0;"), block)


@pytest.mark.parametrize("block", [0, BLOCKS - 1])
@pytest.mark.parametrize("thread", [0, 5, 31, 32, 40, 63])
def test_one_store_races_if_any_thread_gives_the_flag_another_value(thread, block):
    body = f"setp.eq.u32 %p2, %t, {thread}; selp.b32 %r4, 1, 9, %p2; st.shared.u32 [flag], %r4;"
    assert kinds(body, block) == {"race"}


@pytest.mark.parametrize("block", [0, BLOCKS - 1])
@pytest.mark.parametrize(
    "body",
    [
        "st.shared.u32 [flag], 1; ld.volatile.shared.u32 %r4, [flag];",
        "st.shared.u32 [flag], 1; ld.shared.u32 %r4, [flag]; st.shared.u32 [flag], 1;",
    ],
)
def test_all_warps_may_write_one_value_and_read_it_back(body, block):
    assert not kinds(body, block)
