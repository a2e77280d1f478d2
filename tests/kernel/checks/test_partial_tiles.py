"""Libraries compute with the garbage of a partial tile. That is a finding only where it is stored."""

from pathlib import Path

import numpy as np
import pytest

import fragprobe

KERNELS = Path(__file__).with_name("partial_tiles.cu")


@pytest.fixture(scope="module", params=[[], ["-G"]], ids=["optimised", "-G"])
def kernels(toolchain, request):
    return toolchain.compile_with_ptx(f'#include "{KERNELS}"', "sm_80", request.param)[1]


@pytest.mark.parametrize(
    "kernel",
    [
        "warp_scan",
        "block_scan",
        "group_scan",
        "divided_halves",
        "either",
        "advanced",
        "raised",
        "tested_too_early",
        "indexed",
        "intersected",
    ],
)
@pytest.mark.parametrize("spill", [0, 1])
def test_only_a_result_that_garbage_can_change_is_a_finding(kernels, kernel, spill):
    report = fragprobe.launch(kernels, [np.zeros(64, np.int32), 9, spill], kernel=kernel, block=32)
    assert [each["sites"][0]["role"] for each in report.findings] == ["store"] * spill
