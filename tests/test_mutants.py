"""A handful of mutants from each study, and the rules by which they are judged."""

import json
import shutil
import subprocess
import sys
from math import inf
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parents[1] / "scripts"


def test_seeded_mutants_are_right_or_fail_at_a_line_that_they_feed(tmp_path, toolchain):
    command = [sys.executable, SCRIPTS / "mutate.py", tmp_path, "--seed=1", "--count=1", "--jobs=1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    statuses = [json.loads(each.read_text())["status"] for each in tmp_path.glob("*/record.json")]
    assert sorted(statuses) == [0, 1, 1, 1]
    assert "Located: 100.0%" in done.stdout


@pytest.mark.parametrize(
    ("mutated", "fed", "not_fed"),
    [
        ("const size_t col", "(c + row * n + col)", "ldmatrix"),
        ("chunk = threadIdx.x % 8", "cp.async.cg", "ldmatrix"),
        ("const uint32_t address", "ldmatrix", "mma.sync"),
        ("cp.async.wait_group", "load_matrix<false>", "(c + row * n + col)"),
    ],
)
def test_a_mutation_feeds_its_access_and_not_what_comes_of_the_data(monkeypatch, mutated, fed, not_fed):
    monkeypatch.syspath_prepend(SCRIPTS)
    from mutants.feeds import fed_by
    from mutate import KERNELS, draw

    mutant = next(
        each for each in draw(KERNELS["ampere"], 1, 1000) if mutated in each.mutation.statement.text
    )
    text = " ".join(each.text for each in fed_by(mutant.mutation, mutant.statements))
    assert fed in text and not_fed not in text


@pytest.fixture
def entries(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from mutants.numeric.entries import read_entries

    return read_entries()


def test_trace_fails_the_numeric_mutants_of_a_kernel_that_the_card_fails(tmp_path, toolchain):
    command = [sys.executable, SCRIPTS / "mutate.py", tmp_path, "--numbers=trace", "--entry=silu_half2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| All | 2 | 2 | 0 | 0 |" in done.stdout


def test_the_card_has_judged_every_numeric_mutant_and_passed_every_original(entries):
    from mutants.numeric import variants, verdicts

    stored = verdicts.load()
    for name, entry in entries.items():
        keys = [each.key for each in variants.draw(entry)]
        assert keys == list(stored.get(name, {})), f"Run mutate.py --numbers card --entry {name} on a GPU."
        assert not stored[name][keys[0]]["fails"]


@pytest.mark.parametrize(
    ("file", "old", "new", "keeps_its_verdicts"),
    [
        ("softmax.cu", "// Softmax and", "// The softmax and", True),
        ("softmax.cu", "__logf", "logf", True),  # in another kernel
        ("softmax.cu", "+= expf", "+= __expf", False),
        ("reduce.cuh", "mask = 16", "mask = 8", False),
    ],
)
def test_only_a_change_to_its_code_voids_a_kernels_verdicts(
    entries, tmp_path, file, old, new, keeps_its_verdicts
):
    from mutants.numeric.variants import draw

    entry = entries["softmax"]
    shutil.copytree(entry.file.parent, tmp_path, dirs_exist_ok=True)
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new))
    before, after = draw(entry), draw(entry._replace(file=tmp_path / entry.file.name))
    assert (before[0].key == after[0].key) == keeps_its_verdicts


@pytest.mark.parametrize(
    ("original", "mutant", "fails"),
    [(1e-7, 5e-6, False), (1e-4, 3e-4, False), (1e-4, 5e-4, True), (1e-7, inf, True)],
)
def test_the_card_fails_an_error_above_both_the_floor_and_four_times_the_originals(
    entries, original, mutant, fails
):
    from mutants.numeric.verdicts import judge_mutant

    def errors(error):
        return {"1": {"Y": {"max": error, "rms": error}}}

    assert judge_mutant(entries["softmax"], errors(mutant), errors(original))["fails"] == fails
