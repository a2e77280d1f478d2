"""Going round a barrier or a shuffle is a finding exactly where it gave a wrong result on a card.

going_round.txt is what going_round.cu printed for each kernel on an H200, built by CUDA 13.0 for sm_90.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe

SOURCE = Path(__file__).with_name("going_round.cu")
ON_THE_CARD = {
    name: [int(word) for word in values.split()]
    for name, values in re.findall(r"(\w+):(.*)", SOURCE.with_suffix(".txt").read_text())
}
WRONG = {
    "reads_without_the_barrier": ("race", 32),
    "meets_at_the_wrong_barrier": ("divergent", 32),
    "meets_after_an_uneven_loop": ("divergent", 32),
    "shuffles_from_a_lane_that_went_round": ("uninitialized", 16),
}
"""The finding, and the distance to the thread whose value each should get."""


@pytest.fixture(scope="module")
def ptx(toolchain):
    """With a short delay, since the findings do not depend on which warp is faster."""
    return toolchain.compile_with_ptx(SOURCE.read_text().replace("100000", "2"), "sm_90")[1]


def launch(ptx, kernel):
    out = np.zeros(192, np.int32)
    return fragprobe.launch(ptx, [out], kernel=kernel, block=64), out[:64].tolist()


@pytest.mark.parametrize("kernel", [name for name in ON_THE_CARD if name not in WRONG])
def test_threads_that_need_no_barrier_may_go_round_it(ptx, kernel):
    report, out = launch(ptx, kernel)
    assert (report.findings, report.warnings, out) == ([], [], ON_THE_CARD[kernel])


@pytest.mark.parametrize("kernel", WRONG)
def test_what_went_wrong_on_the_card_is_a_finding(ptx, kernel):
    kind, distance = WRONG[kernel]
    assert ON_THE_CARD[kernel] != [100 + (thread ^ distance) for thread in range(64)]
    finding = launch(ptx, kernel)[0].findings[0]
    assert finding["kind"] == kind
    lines = [SOURCE.read_text().splitlines()[site["stack"][-1]["line"] - 1] for site in finding["sites"]]
    assert kind == "race" or any(line.endswith(f"// {kernel}") for line in lines)


@pytest.mark.parametrize("comment", ["", "// return", None], ids=["plain", "comment", "no file"])
def test_the_text_of_the_source_changes_no_verdict(ptx, tmp_path, comment):
    path = tmp_path / "kernels.cu"
    if comment is not None:
        path.write_text(f"{comment}\n" * 200)
    moved = re.sub(r'(\.file\s+\d+) "[^"]*"', rf'\1 "{path}"', ptx)
    kernels = ("half_a_warp_skips", "returns_early", "meets_at_the_wrong_barrier")
    assert [launch(moved, kernel)[0].ok for kernel in kernels] == [True, True, False]


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("@%p1 bar.sync 0; bar.sync 0; bar.sync 0; @!%p1 bar.sync 0;", []),
        ("@%p1 bar.sync 0; bar.sync 0; bar.sync 0;", ["divergent"]),
        ("@%p1 bra other; bar.sync 0; bra end; other: bar.sync 0; bar.sync 0; end: ret;", []),
    ],
    ids=["staggered and made up for", "staggered", "a barrier for each role"],
)
def test_warps_may_meet_at_different_barriers_unless_they_end_out_of_step(body, kinds):
    report = fragprobe.launch(module_text(f"setp.lt.u32 %p1, %t, 32; {body}"), [np.zeros(1)], block=64)
    assert [finding["kind"] for finding in report.findings] == kinds


@pytest.mark.parametrize(("guard", "kinds"), [("", ["uninitialized"]), ("@%p2", [])])
@pytest.mark.parametrize(("block", "mask"), [(20, -1), (32, 0xFFFFF)], ids=["short block", "mask"])
def test_a_lane_that_takes_no_part_gives_a_shuffle_an_undefined_value(block, mask, guard, kinds):
    body = f"""setp.lt.u32 %p1, %t, 20; @!%p1 bra end; shfl.sync.down.b32 %r1, %t, 4, 31, {mask};
        setp.lt.u32 %p2, %t, 16; mad.wide.u32 %d1, %t, 4, %data; {guard} st.u32 [%d1], %r1; end: ret;"""
    report = fragprobe.launch(module_text(body), [np.zeros(32, np.int32)], block=block)
    assert [finding["kind"] for finding in report.findings] == kinds
