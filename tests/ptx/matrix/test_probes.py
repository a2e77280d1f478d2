"""The layout probes, run on the interpreter. They were written for GPUs, and share no logic with it."""

import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from probe.instructions.record import OPCODES, Recorder, recorded

from fragprobe.arch import Arch
from fragprobe.catalog.families import fragments
from fragprobe.catalog.names.select import lookup
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.probe import wmma
from fragprobe.probe.instructions import probe_for

RECORDINGS = Path(__file__).parents[2] / "probe"


def interpreted(fragment):
    arch = fragment.instructions[0].targets.default()
    return InterpretedModule(probe_for(fragment).source([fragment], arch, True).text, arch)


def beyond_hopper():
    """A fragment of each kind that no card has measured, with the last of its selectors."""
    kinds = {}
    for family in ("mma", "mma.sp", "ldmatrix", "stmatrix"):
        for fragment in fragments(family):
            is_factor = fragment.operand in ("a", "b", "meta") and fragment.dtype != "e2m1"
            is_unmeasured = not fragment.targets.fit(Arch(90, "a")) or "ldmatrix.m8n16" in fragment.name
            if is_unmeasured and not is_factor:
                kinds[family, fragment.shape, fragment.operand, fragment.dtype, fragment.variant] = fragment
    return list(kinds.values())


@cache
def h200_outputs():
    with np.load(RECORDINGS / "instructions" / "recordings.npz") as file:
        return dict(file)


@pytest.mark.parametrize("opcode", OPCODES)
def test_a_probe_gets_the_raw_output_that_it_got_on_an_h200(opcode):
    outputs = {}
    batch = [fragment for fragment in recorded() if fragment.instructions[0].opcode == opcode]
    module = InterpretedModule(probe_for(batch[0]).source(batch, Arch(90, "a"), True).text)
    for fragment in batch:
        probe_for(fragment).read(Recorder(module, outputs), fragment, True)
    assert outputs
    for key, output in outputs.items():
        assert np.array_equal(output, h200_outputs()[key]), key


@pytest.mark.parametrize("fragment", beyond_hopper(), ids=lambda fragment: fragment.name)
def test_a_blackwell_probe_finds_the_layout_that_the_interpreter_was_given(fragment):
    module = interpreted(fragment)
    assert probe_for(fragment).read(module, fragment, True).layout == module.layouts.layout_of(fragment)


@pytest.mark.parametrize(
    "name",
    [
        "mma.m16n8k16.c.f32",
        "mma.sp.m16n8k16.meta.f16.sel2",
        "ldmatrix.m8n8.x2.trans.b16",
        "movmatrix.m8n8.trans.b16",
    ],
)
def test_the_interpreter_follows_whatever_layout_it_is_given(name):
    fragment = lookup(name)
    module = interpreted(fragment)
    real = module.layouts.layout_of(fragment)
    slots = [element for lane in real.elements for element in lane]
    random.Random(1).shuffle(slots)
    scrambled = real._replace(elements=tuple(zip(*[iter(slots)] * real.slots, strict=True)))
    module.device.target = module.device.target._replace(
        layout_of=lambda each: scrambled if each.name == name else module.layouts.layout_of(each)
    )
    assert probe_for(fragment).read(module, fragment, True).layout == scrambled != real


@pytest.mark.parametrize("number", [70, 90])
def test_the_wmma_probe_finds_each_layout_of_the_architecture(toolchain_for, number):
    arch = Arch(number)
    wide = [each for each in fragments("wmma") if each.targets.fit(arch) and each.shape.m <= each.shape.n]
    _, ptx = toolchain_for(arch).compile_with_ptx(wmma.source(wide, arch, False).text, arch)
    module = InterpretedModule(ptx)
    for fragment in wide:
        assert wmma.read(module, fragment, False).layout == module.layouts.layout_of(fragment), fragment.name


def test_wmma_multiplies_only_the_copy_that_the_card_does(toolchain):
    fragment, arch = lookup("wmma.m32n8k16.b.f16.col"), Arch(90)
    module = InterpretedModule(toolchain.compile_with_ptx(wmma.source([fragment], arch, True).text, arch)[1])
    products = np.zeros((32, 16, 32 * wmma.LANE_WORDS), np.float32)
    module.launch("wmma_m32n8k16_b_f16_col_multiply", [products], grid=32 * 16)
    with np.load(RECORDINGS / "wmma" / "sm_90.npz") as file:
        assert np.array_equal(products, file["wmma_m32n8k16_b_f16_col_multiply.0"])
