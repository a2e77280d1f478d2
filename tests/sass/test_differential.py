"""Compiled code gives in the emulator what it gives on the host, and on a GPU."""

import numpy as np
import pytest
from sass import float_c, programs, random_c, warp_c

from fragprobe.sass import Module

FUNCTIONS = 30
WARP_INPUTS = np.random.default_rng(0).integers(0, 2**64, 3 * programs.THREADS, np.uint64)


def emulated(toolchain, prelude, bodies, arch):
    if arch not in toolchain.numbers:
        pytest.skip(f"this nvcc cannot target sm_{arch}")
    cubin = toolchain.compile(programs.source(prelude, bodies), f"sm_{arch}")
    return Module(cubin, toolchain.disassemble(cubin))


@pytest.mark.parametrize("arch", [75, 80, 87, 90, 100, 120])
def test_random_integer_functions_give_what_the_host_computes(toolchain, tmp_path, arch):
    bodies = random_c.functions(arch, FUNCTIONS)
    host = programs.Host(toolchain.nvcc, programs.source(random_c.PRELUDE, bodies), tmp_path)
    module = emulated(toolchain, random_c.PRELUDE, bodies, arch)
    assert programs.disagreements(module, host, bodies, random_c.inputs(arch)) == []


@pytest.fixture(scope="module")
def float_host(toolchain, tmp_path_factory):
    bodies = programs.available(float_c.functions(), 120)
    return programs.Host(
        toolchain.nvcc, programs.source(float_c.PRELUDE, bodies), tmp_path_factory.mktemp("host")
    )


@pytest.mark.parametrize("arch", [80, 120])
def test_floating_point_and_conversions_round_as_the_host_does(toolchain, float_host, arch):
    bodies = programs.available(float_c.functions(), arch)
    module = emulated(toolchain, float_c.PRELUDE, bodies, arch)
    assert programs.disagreements(module, float_host, bodies, float_c.inputs(arch)) == []


def wrong_warp_results(module, bodies):
    x, y = (WARP_INPUTS[k::3].astype(np.uint32).astype(np.int64) for k in range(2))
    return [
        body
        for n, body in bodies.items()
        if (programs.results(module, n, WARP_INPUTS).astype(np.int64) != warp_c.CASES[n][2](x, y)).any()
    ]


@pytest.mark.parametrize("arch", [75, 90, 120])
def test_threads_exchange_data_as_the_ptx_manual_says(toolchain, arch):
    bodies = programs.available(warp_c.functions(), arch)
    assert wrong_warp_results(emulated(toolchain, warp_c.PRELUDE, bodies, arch), bodies) == []


def test_the_comparison_notices_one_changed_instruction(toolchain):
    bodies = {0: "return a ^ b;"}
    cubin = toolchain.compile(programs.source("", bodies), "sm_80")
    listing = toolchain.disassemble(cubin)
    changed = Module(cubin, listing.replace("0x3c, !PT", "0xfc, !PT", 1))
    assert programs.disagreements(changed, Module(cubin, listing), bodies, random_c.inputs(0))


@pytest.mark.gpu
@pytest.mark.parametrize("suite", ["integers", "floats", "warps"])
def test_the_emulator_gives_what_the_gpu_gives(toolchain, gpu, suite):
    arch = int(str(gpu.arch).removeprefix("sm_").rstrip("af"))
    prelude, bodies, inputs = {
        "integers": (random_c.PRELUDE, random_c.functions(arch, 600), map(random_c.inputs, range(2))),
        "floats": (
            float_c.PRELUDE,
            programs.available(float_c.functions(), arch),
            map(float_c.inputs, range(8)),
        ),
        "warps": (warp_c.PRELUDE, programs.available(warp_c.functions(), arch), [WARP_INPUTS]),
    }[suite]
    cubin = toolchain.compile(programs.source(prelude, bodies), gpu.arch)
    emulator, device = Module(cubin, toolchain.disassemble(cubin)), gpu.load(cubin)
    assert [line for x in inputs for line in programs.disagreements(emulator, device, bodies, x)] == []
