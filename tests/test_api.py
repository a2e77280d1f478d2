import pytest

import fragprobe


def ampere(lane, slot):
    return lane // 4 + 8 * (slot // 2 % 2), 2 * (lane % 4) + slot % 2 + 8 * (slot // 4)


def accumulator(arch):
    return fragprobe.get_layout("wmma.m16n16k16.c.f32", arch, source="atlas")


def test_lookups_run_both_ways_and_name_their_evidence():
    layout = accumulator("A100")
    assert (layout.arch, layout.rows, layout.cols, layout.lanes, layout.slots) == ("sm_80", 16, 16, 32, 8)
    assert layout.element(6, 3) == (9, 5)
    assert layout.owners(9, 5) == [(6, 3)]
    assert (layout.evidence.source, layout.evidence.measured_by) == ("atlas", "emulator")


def test_amperes_index_code_passes_on_ampere_and_fails_on_volta_with_the_diagnosis():
    accumulator("sm_80").check(ampere)
    with pytest.raises(AssertionError, match=r"(?s)248 of 256.*sm_75 and later"):
        accumulator("sm_70").check(ampere)


def test_a_layout_with_parts_passes_its_own_check():
    layout = fragprobe.get_layout("mma.m8n8k4.c.f32", source="atlas")
    assert layout.element(4, 0) == (0, 0, 1)
    layout.check(layout.element)


def test_failures_are_the_two_public_errors():
    with pytest.raises(fragprobe.BadInput, match="0 to 31"):
        accumulator("sm_80").element(32, 0)
    with pytest.raises(fragprobe.BadInput, match="unit"):
        accumulator("sm_80").check(ampere, unit="word")
    with pytest.raises(fragprobe.CannotMeasure):
        fragprobe.get_layout("mma.m16n8k16.c.f32", source="emulator")
