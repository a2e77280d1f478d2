"""The check for races agrees with a plain oracle."""

from random import Random

import pytest
from kernel.checks.happens_before import BLOCK_SIZE, BLOCKS, CLUSTER, first_data, random_programs

import fragprobe

RACES = {"race", "unused-race", "lane-order", "relaxed-flag"}


@pytest.mark.parametrize("seeds", [range(first, first + 40) for first in (0, 320)], ids=str)
def test_random_programs_race_exactly_when_the_oracle_says_so(seeds):
    verdicts = []
    for seed in seeds:
        for program in random_programs(Random(seed)):
            report = fragprobe.launch(
                program.ptx(), [first_data()], grid=BLOCKS, block=BLOCK_SIZE, cluster=CLUSTER
            )
            kinds = {each["kind"] for each in report.findings + report.warnings}
            assert bool(kinds & RACES) == program.has_race and kinds <= {*RACES, "proxy-fence"}, (
                seed,
                report,
            )
            verdicts.append(program.has_race)
    assert 30 < sum(verdicts) < len(verdicts) - 30
