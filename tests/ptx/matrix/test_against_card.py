"""The interpreter against an sm_90 card, bit for bit: live, and through the checksums of record.py."""

from pathlib import Path

import numpy as np
import pytest
from ptx.matrix.cases import GROUPS, HOPPER, MmaCase, WgmmaCase, WmmaCase
from ptx.matrix.record import checksums, on_card

from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.machine.rounding_rules import CHECKED
from fragprobe.probe.instructions.assembly import module


def interpreted(cases, bit_exact):
    return InterpretedModule(module([case.text for case in cases], HOPPER).text, bit_exact=bit_exact)


def differences(case, ours, theirs):
    styles = zip(case.styles, ours, theirs, strict=True)
    return [f"{case.name}: {style}" for style, one, other in styles if not np.array_equal(one, other)]


@pytest.fixture(scope="module")
def recorded():
    with np.load(Path(__file__).with_name("checksums.npz")) as file:
        return dict(file)


def test_the_evidence_names_the_card_that_was_recorded(recorded):
    assert str(recorded["device"]).split()[1] in CHECKED


@pytest.mark.parametrize("group", GROUPS)
def test_the_interpreter_gives_the_bits_that_the_card_gave(recorded, group):
    cases, wrong = list(GROUPS[group]()), []
    loaded, inexact = interpreted(cases, bit_exact=True), interpreted(cases, bit_exact=False)
    for case in cases:
        exact = case.run(loaded)
        wrong += differences(case, checksums(exact), recorded[case.name])
        if isinstance(case, MmaCase | WmmaCase | WgmmaCase):
            # The first trial has small integers, which need no rounding. Only a zero's sign may differ.
            fast = case.run(inexact, trials=1)
            if not np.array_equal(fast[0].view(case.numpy_type), exact[0].view(case.numpy_type)):
                wrong.append(f"{case.name}: small integers, with bit_exact off")
    assert not wrong, "\n".join(wrong)


@pytest.mark.gpu
@pytest.mark.parametrize("group", GROUPS)
def test_the_interpreter_gives_the_bits_that_this_card_gives(gpu, toolchain, group):
    if gpu.arch.number != HOPPER.number:
        pytest.skip("the cases are those of sm_90")
    cases, wrong = list(GROUPS[group]()), []
    loaded = interpreted(cases, bit_exact=True)
    for case, on_gpu in on_card(gpu, toolchain, cases):
        for seed in range(4, 8):
            wrong += differences(case, case.run(loaded, seed), case.run(on_gpu, seed))
    assert not wrong, "\n".join(wrong)
