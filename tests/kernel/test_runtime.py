"""The stand-in runtime against the real one.

The recordings are the output of programs/edge_cases.cu on an H200 (driver 580.178.04), built by CUDA 12.9
and by 13.0. To record again, build it with `nvcc -arch=sm_90`, and for each group print
`== GROUP` and run it with that argument.
"""

import re
import subprocess
from pathlib import Path

import pytest
from toolkits import cuda_12, newest

from fragprobe.arch import NUMBERS
from fragprobe.kernel.runtime.chips import CHIP_LIMITS

FAULTS = {
    "null": "out-of-bounds",
    "misaligned": "misaligned",
    "assert": "trap",
    "trap": "trap",
    "breakpoint": "trap",
}


def without_late_output(text):
    """Nothing waits for the last kernel of "printing". The card may lose its line, and we always do."""
    return text.replace("device 7\n", "")


def recorded(major):
    text = (Path(__file__).with_name("recordings") / f"edge_cases-h200-cuda{major}.txt").read_text()
    _, *parts = re.split(r"^== (\w+)\n", without_late_output(text), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("major", [12, 13])
def test_edge_cases_get_the_answers_that_an_h200_gave(major, run_program, programs, toolchain):
    nvcc = cuda_12().nvcc if major == 12 else toolchain.nvcc
    if major == 13 and not toolchain.version.startswith("13"):
        nvcc = newest().nvcc
    for group, expected in recorded(major).items():
        result = run_program(programs / "edge_cases.cu", "--arch=sm_90", "--nvcc", nvcc, "--", group)
        assert result.printed.splitlines() == expected.splitlines(), result.stderr
        assert result.exit_code == (group in FAULTS), result.stderr
        if group in FAULTS:
            assert f"\n  {FAULTS[group]} in kernel " in result.stderr
        assert ("printf output was lost" in result.stderr) == (group == "printing")
        assert ("globalStrides[0] is 72" in result.stderr) == (group == "properties")


def test_a_grid_that_synchronises_is_told_to_launch_cooperatively(run_program, programs):
    result = run_program(programs / "edge_cases.cu", "--arch=sm_90", "--", "uncooperative")
    assert result.exit_code == 1
    assert "executes trap. To synchronise the whole grid, launch with cudaLaunchCoop" in result.stderr


def test_repeated_launches_get_their_own_arguments_and_checks(run_program, programs):
    result = run_program(programs / "repeats.cu", "--arch=sm_80")
    assert result.exit_code == 0, result.stderr
    assert result.printed.splitlines() == [
        f"mixed {2 * sum(1001 * each - 1 for each in range(20))}",
        "large 6",
        *("stack 0", "variable 0", "null 1", "refused before it is read 1"),
        *("shared 0", "shared 1", "shared 0"),
    ]
    crash = run_program(programs / "repeats.cu", "--arch=sm_80", "--", "wild")
    assert crash.exit_code == 1 and "killed by signal 11" in crash.stderr


@pytest.mark.gpu
def test_the_gpu_gives_the_recorded_answers(gpu, toolchain, programs, tmp_path):
    if gpu.arch.number != 90:
        pytest.skip("the recordings are of sm_90")
    libraries = f"-L{Path(toolchain.nvcc).parent.with_name('lib')}"  # where the toolkit extra has its runtime
    command = [toolchain.nvcc, "-arch=sm_90", libraries, programs / "edge_cases.cu", "-o", tmp_path / "a.out"]
    subprocess.run(command, check=True)

    def lines(text):  # the chips of one architecture differ in their number of multiprocessors
        return [
            line for line in text.splitlines() if not re.match("p.multiProcessorCount|attribute 16 ", line)
        ]

    for group, expected in recorded(toolchain.version.split(".")[0]).items():
        done = subprocess.run([tmp_path / "a.out", group], capture_output=True, text=True, timeout=60)
        assert lines(without_late_output(done.stdout)) == lines(expected)


@pytest.mark.parametrize(("arch", "toolkit"), [("V100", cuda_12), ("sm_80", None), ("H100", newest)])
@pytest.mark.slow
def test_thrust_cub_and_cooperative_groups_work(arch, toolkit, run_program, programs, toolchain):
    nvcc = (toolkit() if toolkit else toolchain).nvcc
    result = run_program(programs / "libraries.cu", "--arch", arch, "--nvcc", nvcc)
    assert result.exit_code == 0, result.stderr
    assert result.printed.splitlines() == [
        f"sum {2 * sum(range(1000))}",
        f"scan {2 * sum(range(101))}",
        f"block {sum(range(11))} {sum(range(64))}",
        f"tiles {sum(range(16))} {sum(range(16, 32))}",
    ]
    assert ("as sm_90a," in result.stderr) == (arch == "H100")


def test_every_architecture_has_limits():
    assert tuple(CHIP_LIMITS) == NUMBERS


def test_the_limits_are_those_of_nvidias_own_table():
    header = Path(newest().nvcc).parents[1] / "include/cccl/cuda/__device/arch_traits.h"
    tables = re.findall(
        r"arch_traits<arch_id::sm_(\d+)>\(\) noexcept\n\{(.*?)\n\}", header.read_text(), re.DOTALL
    )
    known = {}
    for number, body in tables:
        inherited = re.search(r"arch_traits<arch_id::sm_(\d+)>", body)
        own = {
            name: int(value) for name, value in re.findall(r"max_(\w+)_per_multiprocessor\s*= (\d+)", body)
        }
        known[int(number)] = (known[int(inherited[1])] if inherited else {}) | own
    assert set(CHIP_LIMITS) - set(known) <= {72, 101}
    for number in set(known) & set(CHIP_LIMITS):
        chip, limits = CHIP_LIMITS[number], known[number]
        ours = (chip.shared_kib, chip.resident_threads, chip.resident_blocks)
        assert ours == (limits["shared_memory"], limits["threads"], limits["blocks"]), number
