from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("looked_up.cpp")


@pytest.mark.parametrize("flags", ["", "-fsanitize=address"], ids=["plain", "sanitizer"])
def test_libraries_that_are_opened_by_path_are_attached(execute, toolkit_with_libraries, tmp_path, flags):
    """A sanitizer finds the C library's functions with RTLD_NEXT, before any constructor has run."""
    paths = " ".join(map(toolkit_with_libraries.shared_library, ("nvrtc", "cublas")))
    done = execute(tmp_path, f"g++ {flags} {SOURCE} -ldl && ./a.out {paths}")
    assert (done.stdout, done.kinds) == (f"{sum(range(32))}\n", ["out-of-bounds"])
    assert "count.cu:2: Thread 32" in done.stderr
