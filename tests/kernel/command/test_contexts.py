from pathlib import Path


def test_a_function_runs_only_in_its_context_and_a_kernel_in_any(execute, tmp_path):
    done = execute(tmp_path, f"nvcc {Path(__file__).with_name('contexts.cu')} -lcuda && ./a.out")
    assert done.stdout.splitlines() == ["0 400 400"] * 3 + ["0 0 0"], done.stderr
    assert (done.report["program"]["status"], done.report["evidence"]["refused_launches"]) == (0, 6)
