"""Clusters, their shared memory and plain bulk copies do what they did on an H200."""

from pathlib import Path

import numpy as np
import pytest
from ptx.hopper.cluster_kernels import BODIES, changes, ptx_of

from fragprobe.kernel.arrays import InterpretedModule


@pytest.mark.parametrize("name", BODIES)
def test_a_kernel_changes_the_bits_that_it_changed_on_the_card(name):
    recorded = np.load(Path(__file__).with_name("cluster_kernels.npz"))[name]
    assert recorded.any()
    np.testing.assert_array_equal(changes(InterpretedModule(ptx_of(name))), recorded)


@pytest.mark.gpu
@pytest.mark.parametrize("name", BODIES)
def test_a_kernel_changes_the_bits_that_it_changes_on_the_attached_gpu(name, hopper):
    ptx = ptx_of(name)
    np.testing.assert_array_equal(changes(InterpretedModule(ptx)), changes(hopper.load(ptx.encode())))
