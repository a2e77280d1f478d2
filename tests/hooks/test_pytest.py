import json
import shutil
import sys
from pathlib import Path

import pytest

SUITE = Path(__file__).with_name("suites") / "suite_pytest.py"
PYTEST = (sys.executable, "-m", "pytest")


@pytest.fixture
def tests(tmp_path):
    """Writes a file of tests that can call `count`."""
    shutil.copy(SUITE, tmp_path)
    return lambda text: (tmp_path / "test_it.py").write_text(
        f"import pytest\nfrom suite_pytest import count, cuda\n{text}"
    )


@pytest.mark.parametrize("arguments", [(), ("-n", "2")])
def test_a_finding_fails_its_test_and_later_tests_go_on(check_suite, tmp_path, arguments):
    done = check_suite(sys.executable, "pytest", *arguments, options=["--report", "report.json"])
    assert "fragprobe does not implement cudaIpcGetMemHandle" in done.stderr
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert finding["command"].startswith("suite_pytest.py::test_faulty")


def test_python_gets_the_hooks_even_if_it_ignores_its_environment(under_exec):
    done = under_exec(sys.executable, "-I", "-c", "import sys; print('fragprobe_hooks' in sys.modules)")
    assert done.stdout == "True\n"


def test_a_suite_that_only_skips_is_told_why(under_exec, tests):
    tests("@pytest.mark.parametrize('n', range(3))\ndef test_it(n): pytest.skip('needs two GPUs')")
    last_line = under_exec(*PYTEST).stderr.splitlines()[-1]
    assert last_line.startswith("Warning: No kernel was launched")
    assert last_line.endswith("3 tests were skipped, most often for this reason: needs two GPUs")


def test_a_finding_while_a_module_is_imported_fails_that_module(under_exec, tests):
    tests("count(33)\ndef test_it(): pass")
    done = under_exec(*PYTEST)
    assert (done.returncode, "ERROR collecting test_it.py" in done.stdout) == (1, True)


def test_max_launches_counts_for_each_test_and_skips_the_rest_of_it(under_exec, tests):
    tests("@pytest.mark.parametrize('n', [2, 3, 2])\ndef test_it(n): assert not any(map(count, [1] * n))")
    done = under_exec(*PYTEST, options=["--max-launches", "2"])
    assert (done.returncode, "2 passed, 1 skipped" in done.stdout) == (0, True)
    assert "A test was ended at --max-launches 2" in done.stderr


def test_a_script_that_is_stopped_keeps_its_output_and_is_named(under_exec, tests):
    tests("print('so far')\ncuda.cudaIpcGetMemHandle(None, None)")
    done = under_exec(sys.executable, "test_it.py", PYTHONUNBUFFERED="")
    assert (done.returncode, done.stdout) == (3, "so far\n")
    assert done.stderr.startswith("Error: test_it.py:4: fragprobe does not implement cudaIpcGetMemHandle.")


def test_a_fixture_that_reaches_max_launches_skips_all_of_its_tests(under_exec, tests):
    fixture = "@pytest.fixture(scope='module')\ndef shared(): assert not any(map(count, [1] * 3))\n"
    tests(f"{fixture}def test_one(shared): pass\ndef test_two(shared): pass\ndef test_three(): pass")
    done = under_exec(*PYTEST, options=["--max-launches", "2"])
    assert (done.returncode, "1 passed, 2 skipped" in done.stdout) == (0, True)


def test_a_module_that_reaches_max_launches_is_skipped(under_exec, tests):
    tests("assert not any(map(count, [1] * 3))\ndef test_it(): pass")
    done = under_exec(
        *PYTEST, "test_it.py", f"{SUITE.name}::test_a_right_kernel_passes", options=["--max-launches", "2"]
    )
    assert (done.returncode, "1 passed, 1 skipped" in done.stdout) == (0, True)


STOPPED_IN_A_CAPTURE = """
import ctypes
def test_stopped():
    stream = ctypes.c_void_p()
    cuda.cudaStreamCreate(ctypes.byref(stream))
    cuda.cudaStreamBeginCapture(stream, 0)
    cuda.cudaIpcGetMemHandle(None, None)
    cuda.cudaStreamEndCapture(stream, ctypes.byref(ctypes.c_void_p()))
def test_next():
    assert count(32) == 0
"""
STOPPED_IN_A_LAUNCH = """
import ctypes
PTX = b'''.version 8.0
.target sm_80
.address_size 64
.visible .entry spin(.param .u64 out) {
  .reg .b64 %address;
  ld.param.u64 %address, [out];
  st.global.u32 [%address], 1;
  again: bra again;
}'''
def test_stopped():
    out, first, second, module, function = (ctypes.c_void_p() for _ in range(5))
    assert cuda.cudaMalloc(ctypes.byref(out), 4) == 0
    for stream in (first, second):
        cuda.cudaStreamCreateWithFlags(ctypes.byref(stream), 1)
    assert cuda.cuModuleLoadData(ctypes.byref(module), PTX) == 0
    cuda.cuModuleGetFunction(ctypes.byref(function), module, b"spin")
    cuda.cudaMemsetAsync(out, 0, 4, first)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(out))
    cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, second, arguments, None)
def test_next():
    assert count(32) == 0
"""


@pytest.mark.parametrize("text", [STOPPED_IN_A_CAPTURE, STOPPED_IN_A_LAUNCH], ids=["capture", "launch"])
def test_a_test_that_is_stopped_leaves_nothing_unfinished_for_the_next(under_exec, tests, text):
    tests(text)
    done = under_exec(*PYTEST, "-v", options=["--timeout", "1"])
    assert "test_next PASSED" in done.stdout, done.stdout
    assert done.returncode == 3


STOPPED_BESIDE_A_THREAD = """
import ctypes, threading
def call_with_the_gil():
    library = ctypes.PyDLL("libcuda.so.1")
    while True:
        library.cudaDeviceSynchronize()
count(32)
threading.Thread(target=call_with_the_gil, daemon=True).start()
print("so far")
cuda.cudaIpcGetMemHandle(None, None)
"""


def test_a_script_is_stopped_even_if_a_thread_with_the_gil_waits_for_its_turn(under_exec, tests):
    tests(STOPPED_BESIDE_A_THREAD)
    done = under_exec("sh", "-c", 'timeout 20 "$0" test_it.py; echo $?', sys.executable, PYTHONUNBUFFERED="")
    assert done.stdout == "so far\n3\n"


def test_a_python_that_is_too_old_is_refused(under_exec):
    done = under_exec(
        sys.executable, "-c", "import fragprobe_hooks as hooks; hooks._OLDEST_PYTHON = (4,); import pytest"
    )
    assert (done.returncode, "needs Python 3.9 or later to attach pytest" in done.stderr) == (3, True)


def test_a_library_whose_hook_has_moved_is_named_even_if_the_error_is_caught(under_exec, tmp_path):
    (tmp_path / "cupy.py").touch()
    done = under_exec(sys.executable, "-c", "try: import cupy\nexcept Exception: pass")
    assert (done.returncode, "cannot attach this version of cupy" in done.stderr) == (3, True)


TRITON = {
    "triton/__init__.py": "",
    "triton/runtime/autotuner.py": "",
    "triton/testing.py": "",
    "triton/compiler/compiler.py": "class CompiledKernel:\n  module = 1\n  def _init_handles(self): 1",
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, None),
        ({"triton/testing.py": None}, "no module triton.testing"),
        ({"triton/compiler/compiler.py": "class CompiledKernel: pass"}, "_init_handles"),
        ({"triton/compiler/compiler.py": "class CompiledKernel:\n  def _init_handles(self): 1"}, "'module'"),
    ],
)
def test_a_library_whose_hooks_have_moved_is_named(under_exec, tmp_path, change, words):
    for name, text in (TRITON | change).items():
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    done = under_exec(
        sys.executable, "-c", "import triton.compiler.compiler as c; c.CompiledKernel()._init_handles()"
    )
    assert done.returncode == (3 if words else 0), done.stderr
    assert not words or ("cannot attach this version of triton" in done.stderr and words in done.stderr)
