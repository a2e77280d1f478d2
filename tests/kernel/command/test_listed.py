from pathlib import Path


def test_the_kernels_of_a_library_and_a_module_can_be_listed(execute, tmp_path):
    done = execute(tmp_path, f"nvcc {Path(__file__).with_name('listed.cu')} -lcuda && ./a.out")
    *numbers, one, other = done.stdout.split()
    assert (numbers, {one, other}) == (["2", "2", "1", "1"], {"first", "second"}), done.stderr
    assert done.report["program"]["status"] == 0
