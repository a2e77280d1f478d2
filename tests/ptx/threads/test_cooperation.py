"""Branches, calls, shuffles, barriers, atomics and mbarriers give what a GPU gives."""

from pathlib import Path

import numpy as np
import pytest
from ptx.threads.cooperation import ARCH, KERNELS, SOURCE, output_of

from fragprobe.kernel.arrays import InterpretedModule


@pytest.fixture(scope="module")
def compiled(toolchain):
    return toolchain.compile_with_ptx(SOURCE, ARCH)


@pytest.fixture(scope="module")
def recorded():
    with np.load(Path(__file__).with_name("cooperation.npz")) as file:
        return dict(file)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_interpreter_gives_what_the_card_gave(kernel, compiled, recorded):
    assert recorded[kernel].any()
    np.testing.assert_array_equal(output_of(InterpretedModule(compiled[1]), kernel), recorded[kernel])


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_result_does_not_depend_on_the_number_of_cores(kernel, compiled, recorded, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(5))
    monkeypatch.setattr("fragprobe.machine.team._FIRST_SLICE", 1)
    np.testing.assert_array_equal(output_of(InterpretedModule(compiled[1]), kernel), recorded[kernel])


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_interpreter_gives_what_the_attached_gpu_gives(kernel, gpu, compiled):
    if str(gpu.arch) != ARCH:
        pytest.skip(f"needs {ARCH}")
    cubin, ptx = compiled
    np.testing.assert_array_equal(
        output_of(InterpretedModule(ptx), kernel), output_of(gpu.load(cubin), kernel)
    )
