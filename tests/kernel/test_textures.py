"""Arrays, textures and surfaces against the real ones.

The recording is the output of command/textures.cu on an H100 (driver 580.178.04), built by CUDA 13.0 with
`nvcc -arch=sm_90 -lcuda`. The same run gave the statuses of the faults.
"""

import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("command") / "textures.cu"
RECORDING = Path(__file__).with_name("recordings") / "textures-h100.txt"
FAULTS = {
    "outside": (700, "at byte 24 of row 0 in layer 0, outside its surface of 24 bytes x 3 x 1"),
    "misaligned": (716, "x = 2, which is not a multiple of 4"),
    "clamped": (716, "x = 2, which is not a multiple of 4"),
}
MISTAKES = {
    "unwritten": (1, "uninitialized"),
    "blocks": (1, "race"),
    "streams": (1, "race"),
    "stale": (0, "Read a texture only in a later launch"),
    "long": (1, "just past the end of allocation 1"),
    "null": (1, "on the handle 0"),
    "destroyed": (1, "from cudaCreateTextureObject (224 bytes), which has been freed"),
    "freed": (1, "from cudaMallocArray (64 bytes), which has been freed"),
    "shape": (3, "for a texture over linear memory, on a texture over two dimensions"),
    "gather": (3, "does not implement tld4"),
    "level": (3, "does not implement mipmaps"),
    "srgb": (3, "does not implement sRGB"),
    "compressed": (3, "no compressed"),
}


def test_textures_and_surfaces_give_what_an_h100_gave(run_program):
    result = run_program(PROGRAM, "--arch=sm_90")
    assert result.printed.splitlines() == RECORDING.read_text().splitlines(), result.stderr
    assert result.exit_code == 0, result.stderr
    for fault, (status, words) in FAULTS.items():
        result = run_program(PROGRAM, "--arch=sm_90", "--", fault)
        assert result.exit_code == 1 and f"status {status}," in result.printed
        assert words in result.stderr


def test_the_checks_see_through_textures_and_what_we_lack_is_named(run_program, programs):
    right = run_program(programs / "texture_mistakes.cu", "--arch=sm_90", "--strict", "--", "none")
    assert (right.exit_code, right.printed) == (0, "1\n"), right.stderr
    for mistake, (exit_code, words) in MISTAKES.items():
        result = run_program(programs / "texture_mistakes.cu", "--arch=sm_90", "--", mistake)
        assert result.exit_code == exit_code and words in result.stderr, (mistake, result.stderr)


@pytest.mark.gpu
def test_the_gpu_gives_the_recorded_texels(gpu, toolchain, tmp_path):
    if gpu.arch.number != 90:
        pytest.skip("the recording is of sm_90")
    libraries = f"-L{Path(toolchain.nvcc).parent.with_name('lib')}"  # where the toolkit extra has its runtime
    program = tmp_path / "a.out"
    subprocess.run([toolchain.nvcc, "-arch=sm_90", libraries, PROGRAM, "-lcuda", "-o", program], check=True)

    def output(*arguments):
        return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=60).stdout

    assert output().splitlines() == RECORDING.read_text().splitlines()
    for fault, (status, _) in FAULTS.items():
        assert f"status {status}," in output(fault)
