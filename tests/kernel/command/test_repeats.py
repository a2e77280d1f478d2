from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(execute, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    assert execute(folder, ["nvcc", "-O1", Path(__file__).with_name("repeats.cu")]).returncode == 0
    return folder


@pytest.mark.parametrize("memory", ["device", "managed"])
def test_answered_launches_give_what_a_plain_model_does(execute, built, memory):
    done = execute(built, f"./a.out {memory} 1 && ./a.out {memory} 2")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert 0 < done.report["evidence"]["answered_launches"] < done.report["evidence"]["launches"]


@pytest.mark.parametrize(("name", "kinds"), [("plain", []), ("stream", ["race"]), ("host", ["race"])])
def test_an_answered_launch_still_races_with_what_follows(execute, built, name, kinds):
    done = execute(built, f"./a.out {name}")
    assert done.kinds == kinds, done.stderr
    assert done.report["evidence"]["answered_launches"] >= 28


def test_a_kernel_that_prints_runs_every_time(execute, built):
    assert execute(built, "./a.out printing").stdout == "0\n" * 30


@pytest.mark.parametrize(("name", "is_answered"), [("meet", True), ("stamp", False), ("branch", False)])
def test_a_kernel_that_reads_a_clock_is_answered_only_if_it_just_sleeps(execute, built, name, is_answered):
    done = execute(built, f"./a.out {name}")
    assert done.returncode == 0, done.stderr
    assert bool(done.report["evidence"]["answered_launches"]) == is_answered


def test_the_clock_rises_by_what_launches_sleep_even_if_they_are_answered(execute, built):
    done = execute(built, "./a.out nap")
    assert (done.returncode, bool(done.report["evidence"]["answered_launches"])) == (0, True), done.stderr
