import pytest


@pytest.mark.parametrize(("arch", "kib"), [("sm_75", 64), ("sm_80", 163), ("sm_88", 99), ("sm_90", 227)])
def test_an_address_must_lie_in_the_shared_memory_of_a_block(run, arch, kib):
    def last_lane_ends_at(end):
        return run("smem", "banks", "--address", f"lane*4 + {end - 128}", "--bytes", "4", "--arch", arch)

    assert last_lane_ends_at(kib * 1024).exit_code == 0
    beyond = last_lane_ends_at(kib * 1024 + 4)
    assert beyond.exit_code == 2 and f"the {kib * 1024:,} bytes" in beyond.stderr
