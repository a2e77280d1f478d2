"""A rule without words would turn a kernel's fault into a traceback."""

from importlib import import_module

from fragprobe.findings.faults import WORDINGS
from fragprobe.ir.rules import RACE_RULES, Basic, Rule


def test_each_rule_that_stops_a_kernel_has_its_own_number_and_words():
    import_module("fragprobe.findings.judge")  # which loads each family's
    rules = [each for family in Rule.__subclasses__() for each in family]
    notes = set(RACE_RULES)
    notes |= {
        Basic.UNDEFINED_ADDRESS,
        Basic.UNDEFINED_BRANCH,
        Basic.UNDEFINED_STORE,
        Basic.UNDEFINED_SYNC,
        Basic.UNDEFINED_ARGUMENT,
    }
    assert len(set(rules)) == len(rules)
    assert set(rules) - set(WORDINGS) == notes
