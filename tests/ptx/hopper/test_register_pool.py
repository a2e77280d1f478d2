"""setmaxnreg. An H200 (CUDA 13.0) ran kernels with the roles of the first test, and ended as it says."""

import random
import re

import pytest
from ptx.handwritten import kinds_in, module_text, report_of

from fragprobe.arch import parse_arch
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.kernel.assembled import assemble
from fragprobe.kernel.entry_registers import entry_registers
from fragprobe.kernel.images.resources import read_resources
from fragprobe.kernel.runtime.chips import CHIP_LIMITS

BOUNDS = ".maxntid 384 .minnctapersm 1"
SYNC = "bar.sync 0;"


def role(first, end, steps):
    """What some warps do, such as "dec 24"."""
    code = re.sub(r"(inc|dec) (\d+)", r"setmaxnreg.\1.sync.aligned.u32 \2;", steps)
    return f"""sub.u32 %r1, %t, {32 * first}; setp.ge.u32 %p1, %r1, {32 * (end - first)};
        @%p1 bra after{first}; {code} after{first}:"""


def split(given, taken):
    return role(0, 4, f"dec {given}") + role(4, 12, f"inc {taken}")


@pytest.mark.parametrize(
    ("directives", "warps", "body", "kind"),
    [
        (BOUNDS, 12, split(24, 240) + SYNC, None),
        (BOUNDS, 12, split(40, 240) + SYNC, "deadlock"),
        (BOUNDS, 12, split(40, 240), "deadlock"),
        (BOUNDS, 12, role(0, 4, "exit;") + role(4, 12, "inc 240") + SYNC, "deadlock"),
        (BOUNDS, 8, split(24, 240) + SYNC, None),
        (".maxnreg 96", 12, split(40, 128) + SYNC, "deadlock"),
        (".maxnreg 100", 12, split(24, 144) + SYNC, None),
        (".maxntid 288 .minnctapersm 1", 9, role(8, 9, "dec 24") + role(0, 8, "inc 176") + SYNC, "deadlock"),
        (BOUNDS, 12, role(0, 1, "dec 24") + role(5, 6, "inc 240") + SYNC, "deadlock"),
        (BOUNDS, 12, role(0, 12, f"dec 40 {SYNC} dec 64"), "trap"),
        (BOUNDS, 12, role(0, 4, "dec 24") + role(4, 12, "inc 200 bar.sync 1, 256; inc 176"), "trap"),
    ],
    ids=[
        "balanced",
        "too many",
        "too many with no barrier",
        "an exit frees none",
        "a smaller block",
        "only the block's own",
        "rounded up to eight",
        "one warp cannot supply a warpgroup",
        "every fourth warp shares",
        "dec to more",
        "inc to fewer",
    ],
)
def test_a_block_has_only_the_registers_that_it_started_with(directives, warps, body, kind):
    report = report_of(body + "ret;", target="sm_90a", directives=directives, block=32 * warps, grid=3)
    assert kinds_in(report) == ([kind] if kind else [], [])


@pytest.mark.parametrize(
    "ending",
    [
        SYNC,
        "mbarrier.init.shared.b64 [full], 1;"
        "L: mbarrier.try_wait.parity.shared.b64 %p2, [full], 0; @!%p2 bra L;",
        "L: ld.acquire.gpu.u32 %r2, [%data]; setp.eq.u32 %p2, %r2, 0; @%p2 bra L;",
    ],
    ids=["barrier", "mbarrier", "flag"],
)
def test_the_finding_gives_the_sum_whatever_the_others_wait_for(ending):
    body = f".shared .b64 full; {split(40, 240)} setp.eq.u32 %p3, %t, 0; @!%p3 exit; {ending}"
    (finding,) = report_of(body, target="sm_90a", directives=BOUNDS, block=384).findings[:1]
    first = finding["message"].split(" Thread ")[1]
    assert "40 + 240 + 240 = 520, but they started with only 3 x 168 = 504" in first


def test_without_a_limit_ptxas_ignores_setmaxnreg():
    assert report_of(split(40, 240) + SYNC, target="sm_90a", directives=".maxntid 384", block=384).ok


def test_the_warps_of_a_warpgroup_may_differ_in_the_count_but_none_may_skip_it():
    options = {"target": "sm_90a", "directives": BOUNDS, "block": 384}
    body = role(0, 3, "dec 32") + role(4, 12, "dec 40")
    assert report_of(body + role(3, 4, "dec 24") + SYNC, **options).ok
    (finding,) = report_of(body + SYNC, **options).findings
    assert finding["kind"] == "divergent" and "warp 3 of the same warpgroup" in finding["message"]


def test_the_registers_at_entry_are_those_that_ptxas_gives(toolchain):
    rng, kernels = random.Random(1), []
    for number in range(60):
        threads, blocks = rng.choice([128, 160, 256, 384, 416, 640, 1024]), rng.choice([1, 1, 2, 3, 4, 8])
        choices = [f".{rng.choice(['maxntid', 'reqntid'])} {threads}", f".minnctapersm {blocks}"]
        directives = [each for each in choices if rng.random() < 0.85]
        directives += [f".maxnreg {rng.randrange(32, 256)}"] * (rng.random() < 0.3)
        takers = [
            role(4 * n, 4 * n + 4, f"inc {rng.randrange(32, 257, 8)}") for n in range(1, rng.randint(1, 3))
        ]
        kernels.append(f""".visible .entry k{number}() {" ".join(directives)} {{
            .reg .pred %p1; .reg .b32 %r1, %t;
            mov.u32 %t, %tid.x; {role(0, 4, "dec 24")} {"".join(takers)} ret; }}""")
    ptx = module_text("ret;", "\n".join(kernels), "sm_90a")
    cubin = assemble([ptx], parse_arch("sm_90a"), toolchain, is_linked=False).cubin
    module = InterpretedModule(ptx)
    ours = {
        name: entry_registers(module.device.kernel(function), CHIP_LIMITS[90])
        for name, function in module.module.kernels.items()
    }
    assert ours == {
        name: each.registers * each.has_setmaxnreg for name, each in read_resources(cubin, 90).items()
    }
    assert 5 < list(ours.values()).count(0) < 40
