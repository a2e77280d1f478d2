"""What we read from fatbins and cubins, against what NVIDIA's tools say of them."""

import random
import re
import subprocess
from contextlib import suppress

import pytest
from toolkits import cuda_12

from fragprobe.arch import Arch
from fragprobe.kernel.assembled import assemble
from fragprobe.kernel.build.wrappers.assembler import ptx_in, with_ptx
from fragprobe.kernel.images import elf, fatbins
from fragprobe.kernel.images.resources import read_resources

SOURCE = """
__device__ __noinline__ int pick(int i) {
  int a[40];
  for (int j = 0; j < 40; ++j) a[j] = j * i;
  return a[i % 40];
}
extern "C" __global__ void plain(int *p) { *p = 1; }
extern "C" __global__ void hungry(int *p) {
  __shared__ int s[28];
  s[threadIdx.x] = *p;
  asm volatile("bar.sync 3;");
  *p = s[1] + pick(*p);
}
"""


def compiled(toolchain, folder, *flags):
    (folder / "a.cu").write_text(SOURCE)
    done = subprocess.run(
        [toolchain.nvcc, *flags, "a.cu", "-o", "out"], cwd=folder, capture_output=True, check=True
    )
    return (folder / "out").read_bytes(), done.stderr.decode()


@pytest.mark.parametrize(
    ("number", "is_linked"), [(70, False), (80, False), (90, False), (90, True), (100, True), (120, False)]
)
def test_the_resources_are_those_that_the_tools_print(number, is_linked, toolchain, tmp_path):
    flags = ["-cubin", f"-arch=sm_{number}", "--resource-usage", *["-dlink", "-rdc=true"] * is_linked]
    cubin, log = compiled(cuda_12() if number == 70 else toolchain, tmp_path, *flags)
    found = read_resources(cubin, number)
    own = log.rpartition("'hungry'")[2]
    registers, stack = (
        int(re.search(each, own)[1]) for each in (r"(\d+) registers", r"(\d+) (?:bytes )?stack")
    )
    assert found["hungry"] == (registers, 112, stack, 4, False) and stack >= 160
    assert found["plain"][1:] == (0, 0, 0, False)


@pytest.mark.parametrize("packing", ["speed", "size"])
def test_a_gpu_gets_the_latest_cubin_that_fits_and_otherwise_ptx(packing, toolchain, tmp_path):
    targets = ["86,code=[sm_86,compute_86]", "90a,code=sm_90a", "100f,code=[sm_100f,compute_100f]"]
    flags = [f"-gencode=arch=compute_{each}" for each in targets]
    image, _ = compiled(toolchain, tmp_path, "-fatbin", f"--compress-mode={packing}", *flags)

    def chosen(number):
        code = fatbins.choose(image, number)
        return bool(code.cubin), [re.search(rb"\.target (\w+)", text)[1].decode() for text in code.ptx]

    assert [chosen(each) for each in (89, 90, 103, 120)] == [
        (True, ["sm_86"]),
        (True, []),
        (True, ["sm_100f"]),
        (False, ["sm_86"]),
    ]
    with pytest.raises(fatbins.OtherArchitecture, match="sm_86 and sm_90a and sm_100f"):
        fatbins.choose(image, 80)
    choose = random.Random(1)
    for _ in range(300):
        damaged = bytearray(image[: choose.choice([len(image), choose.randrange(len(image))])])
        damaged[choose.randrange(min(len(damaged), 200))] = choose.randrange(256)
        with suppress(fatbins.DamagedImage, fatbins.OtherArchitecture):
            fatbins.choose(bytes(damaged), choose.choice([89, 120]))


def test_ptx_in_a_cubin_changes_none_of_its_sections(toolchain, tmp_path):
    cubin, _ = compiled(toolchain, tmp_path, "-cubin", "-arch=sm_90")
    whole = with_ptx(cubin, [b"one", b"two"])
    assert (ptx_in(cubin), ptx_in(whole)) == ([], [b"one", b"two"])
    assert (elf.Elf(whole).sections, elf.file_size(whole[:64])) == (elf.Elf(cubin).sections, len(whole))


def test_ptx_of_a_later_version_is_assembled_if_it_uses_nothing_new(toolchain):
    ptx = ".version 9.9\n.target sm_80\n.address_size 64\n.visible .entry empty() { ret; }"
    assert "empty" in read_resources(assemble([ptx], Arch(80), toolchain, False).cubin, 80)
