"""The recording is the table that programs/occupancy.cu printed on an H200 (driver 580.178.04, CUDA 13.0)."""

from pathlib import Path

import pytest
from toolkits import newest

from fragprobe.kernel.runtime.chips import CHIP_LIMITS

RECORDING = Path(__file__).with_name("recordings") / "occupancy-h200.txt"


@pytest.fixture
def ask(run_program, programs):
    nvcc = newest().nvcc
    return lambda *mode: run_program(programs / "occupancy.cu", "--arch=sm_90", "--nvcc", nvcc, "--", *mode)


def test_barriers_and_the_carve_out_limit_occupancy_as_on_an_h200(ask):
    assert ask().printed == RECORDING.read_text()


def test_they_also_limit_a_cooperative_launch_and_the_available_shared_memory(ask):
    assert ask("consequences").printed == "720 49152 32768 8192 49152 4096 1024"  # as an H200 answered


def test_every_chip_has_the_occupancy_of_nvidias_header(ask, monkeypatch):
    """The same build serves them all, since only the runtime's answers differ."""
    for chip in list(CHIP_LIMITS.values()):
        monkeypatch.setitem(CHIP_LIMITS, 90, chip)
        ours, headers = ask().printed.splitlines(), ask("header").printed.splitlines()
        assert len(ours) > 20 and ours == headers, chip.number


def test_an_attribute_that_fragprobe_lacks_is_refused_by_name(ask):
    result = ask("attribute")
    assert result.exit_code == 3
    assert (
        "does not implement the function attribute 16 (cudaFuncAttributeSharedMemoryMode)." in result.stderr
    )


@pytest.fixture
def run_resources(run_program, programs):
    return lambda *words: run_program(programs / "resources.cu", "--arch=sm_90a", *words)


def test_just_the_blocks_that_the_runtime_promises_can_wait_for_each_other(run_resources):
    fitting, crowded = (run_resources("--multiprocessors=3", "--", "grid", more) for more in "01")
    assert (fitting.exit_code, fitting.printed) == (0, "3 3 7")
    assert crowded.exit_code == 1
    assert "3 multiprocessors hold 21 of the 22 blocks, with at most 7 on each" in crowded.stderr


def test_advice_on_a_smaller_device_leaves_room_for_a_cluster(run_resources):
    assert "--multiprocessors 4 does that" in run_resources("--", "clusters").stderr
    smallest, too_small = (run_resources("--multiprocessors", count, "--", "clusters") for count in "43")
    assert smallest.exit_code == 0 and "multiprocessors" not in smallest.stderr
    assert too_small.exit_code == 1 and "more blocks than 3, raise --multiprocessors" in too_small.stderr


def test_the_active_clusters_of_a_small_device_can_be_launched_together(run_resources):
    assert run_resources("--multiprocessors=1", "--", "active").exit_code == 0


def test_setmaxnreg_counts_only_in_the_kernels_where_ptxas_keeps_it(run_resources):
    assert "40 + 240 + 240 = 520" in run_resources("--", "bounded").stderr
    assert run_resources("--", "unbounded").exit_code == 0
    assert run_resources("--nvcc-option=-rdc=true", "--", "bounded").exit_code == 0


@pytest.mark.parametrize("count", ["0", "1025"])
def test_the_number_of_multiprocessors_is_checked(run_resources, count):
    result = run_resources("--multiprocessors", count)
    assert result.exit_code == 2 and "must be from 1 to 1,024" in result.stderr
