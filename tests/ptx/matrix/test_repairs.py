"""What ptxas repairs around a wgmma is a warning. An H200 got the right numbers from such kernels."""

import re

import numpy as np
import pytest
from ptx.handwritten import kinds_in, module_text, report_of

from fragprobe.arch import parse_arch
from fragprobe.kernel.assembled import assemble

SHARED = ".shared .align 128 .b8 tile[2048];"
START = """.reg .f32 %c<4>, %e<4>, %x; mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 16, %r1;
    mov.b32 %r3, 0x3c003c00; st.shared.v4.b32 [%r2], {%r3, %r3, %r3, %r3}; fence.proxy.async; bar.sync 0;
    shr.u32 %r1, %r1, 4; cvt.u64.u32 %d1, %r1; or.b64 %d1, %d1, 0x1000080000;
    mad.wide.u32 %data, %t, 32, %data;
    ld.global.v4.f32 {%c0, %c1, %c2, %c3}, [%data]; ld.global.v4.f32 {%e0, %e1, %e2, %e3}, [%data+16];"""
MULTIPLY = """wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16
    {{%{0}0, %{0}1, %{0}2, %{0}3}}, %d1, %d1, 1, 1, 1, 0, 0;"""
STEPS = {
    "fence": "wgmma.fence.sync.aligned;",
    "c": MULTIPLY.format("c"),
    "e": MULTIPLY.format("e"),
    "commit": "wgmma.commit_group.sync.aligned;",
    "wait0": "wgmma.wait_group.sync.aligned 0;",
    "wait1": "wgmma.wait_group.sync.aligned 1;",
    "add": "add.f32 %c0, %c0, 1.0;",
    "add_and_move": "add.f32 %x, %c0, 1.0; mov.f32 %c0, %x;",
    "store": "st.global.v4.f32 [%data], {%c0, %c1, %c2, %c3};",
    "store_e": "st.global.v4.f32 [%data+16], {%e0, %e1, %e2, %e3};",
    "overwrite": "bar.sync 0; st.shared.b32 [%r2], 0;",
}
CASES = [
    ("fence c commit wait0 store", None, 16),
    ("add fence c commit wait0 store", None, 17),
    ("fence c commit wait0 c commit wait0 store", None, 32),
    ("fence c commit fence e commit wait1 store wait0 store_e", None, 16),
    ("c commit wait0 store", "wgmma-fence", 16),
    ("fence add c commit wait0 store", "wgmma-fence", 17),
    ("fence add_and_move c commit wait0 store", "wgmma-fence", 17),
    ("fence c commit wait0 add c commit wait0 store", "wgmma-fence", 33),
    ("fence c store", "wgmma-wait", 16),
    ("fence c commit store overwrite", "wgmma-wait", 16),
    ("fence c commit wait1 store wait0", "wgmma-wait", 16),
    ("fence e commit fence c commit wait1 store wait0 store_e", "wgmma-wait", 16),
    ("fence c commit add fence c commit wait0 store", "wgmma-wait", 33),
]


def body_of(steps):
    return START + "\n".join(STEPS[each] for each in steps.split()) + "ret;"


@pytest.mark.parametrize(("steps", "warning", "result"), CASES)
def test_the_kernel_goes_on_as_the_repaired_one_does(steps, warning, result):
    for _ in range(2):  # the second launch may find the first one's state
        data = np.zeros((128, 8), np.float32)
        report = report_of(body_of(steps), data, SHARED, "sm_90a", block=128)
        assert kinds_in(report) == ([], [warning] if warning else [])
        assert (data[:, 0] == result).all()


def test_the_warnings_come_just_where_ptxas_reports_a_repair(toolchain):
    texts = [module_text(body_of(steps), SHARED, "sm_90a").partition(".visible") for steps, _, _ in CASES]
    ptx = texts[0][0] + "".join(each[2].replace(" k(", f" k{number}(") for number, each in enumerate(texts))
    log = assemble([ptx], parse_arch("sm_90a"), toolchain, is_linked=False).log
    repairs = re.findall(r"\(C75\d\d\)(.*)'k(\d+)'", log)
    said = {int(number): "wgmma-fence" if "arrive" in text else "wgmma-wait" for text, number in repairs}
    assert said == {number: warning for number, (_, warning, _) in enumerate(CASES) if warning}


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ("ld.volatile.shared.v4.b32 {%r4, %r5, %r6, %r7}, [%r2];", "", (["race"], [])),
        ("", "add.u32 %r4, %r4, 1;", ([], ["wgmma-wait"])),
    ],
    ids=["ptxas says nothing", "ptxas serialises"],
)
def test_overwriting_a_too_early_is_a_finding_unless_ptxas_serialises(toolchain, before, after, kinds):
    """An H200 got wrong numbers from a loop of the first kind, and right ones from one of the second."""
    multiply = STEPS["c"].replace("%d1, %d1, 1, 1, 1, 0, 0", "{%r4, %r5, %r6, %r7}, %d1, 1, 1, 1, 0")
    body = f"""{START} ld.shared.v4.b32 {{%r4, %r5, %r6, %r7}}, [%r2]; mov.u32 %r8, %ntid.x;
        again: .pragma "nounroll"; {before} {STEPS["fence"]} {multiply} {STEPS["commit"]} {after}
        sub.u32 %r8, %r8, 64; setp.gt.s32 %p1, %r8, 0; @%p1 bra again;
        {STEPS["wait0"]} {STEPS["store"]} ret;"""
    assert kinds_in(report_of(body, np.zeros((128, 8), np.float32), SHARED, "sm_90a", block=128)) == kinds
