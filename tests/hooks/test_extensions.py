import os
import re
import subprocess
from pathlib import Path

import pytest

KERNEL = """
__global__ void count_kernel(int *out) {
  out[threadIdx.x] = threadIdx.x;
}
extern "C" void count(int *out, int threads, cudaStream_t stream) {
  count_kernel<<<1, threads, 0, stream>>>(out);
}
"""
BINDINGS = """
#include <c10/cuda/CUDAStream.h>
#include <pybind11/pybind11.h>
extern "C" void count(int *out, int threads, cudaStream_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("count", [](size_t out, int size) { count((int *)out, size, c10::cuda::getCurrentCUDAStream()); });
}
"""
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension, get_default_build_root
print("cache:", get_default_build_root())
quick = {"cxx": ["-O0", "-g0"], "nvcc": []}
extension = CUDAExtension("counter", ["bindings.cpp", "kernel.cu"], extra_compile_args=quick)
setup(name="counter", py_modules=[], ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""
USE = """
import ctypes, sys, torch, counter
assert "torch.utils.cpp_extension" not in sys.modules
out = torch.zeros(4, dtype=torch.int32, device="cuda")
counter.count(out.data_ptr(), 4)
print(out.tolist())
counter.count(out.data_ptr(), 5)
"""


@pytest.fixture
def with_ninja(clients_python):
    """As if the clients' environment were active."""
    return {"PATH": os.pathsep.join([os.environ["PATH"], str(Path(clients_python).parent)])}


@pytest.mark.clients
def test_the_suite_passes_and_its_faults_are_found(check_suite, clients_python, with_ninja):
    has_cuda = any(Path(clients_python).parents[1].glob("lib/*/site-packages/torch/lib/libtorch_cuda.so"))
    check_suite(clients_python, "extensions", *["-k", "not cpu_build"] * has_cuda, **with_ninja)


@pytest.mark.gpu
def test_the_right_tests_pass_on_the_card(check_on_the_card):
    check_on_the_card("extensions", "torch", "ninja")


@pytest.mark.clients
def test_what_setup_py_builds_loads_in_a_later_process(under_exec, clients_python, with_ninja, tmp_path):
    for name, text in {"kernel.cu": KERNEL, "bindings.cpp": BINDINGS, "setup.py": SETUP}.items():
        (tmp_path / name).write_text(text)
    built = under_exec(clients_python, "setup.py", "build_ext", "--inplace", arch="A100", **with_ninja)
    assert built.returncode == 0, built.stdout + built.stderr
    assert "code=sm_80" in built.stdout
    assert "/extensions/sm_80\n" in built.stdout, "a real card must not find it in torch's own cache"
    done = under_exec(clients_python, "-c", USE, arch="A100")
    assert (done.returncode, done.stdout) == (1, "[0, 1, 2, 3]\n"), done.stderr
    assert "FAIL kernel.cu:3: Thread 4" in done.stderr


@pytest.mark.clients
def test_an_extension_without_ptx_must_be_built_again(under_exec, clients_python, toolchain, tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNEL)
    options = ["-shared", "-Xcompiler=-fPIC", "-cudart=none", "-gencode=arch=compute_90,code=sm_90"]
    subprocess.run([toolchain.nvcc, *options, "kernel.cu", "-o", "kernel.so"], cwd=tmp_path, check=True)
    done = under_exec(clients_python, "-c", "import ctypes, torch; ctypes.CDLL('./kernel.so').count(0, 1, 0)")
    assert done.returncode == 3
    assert re.search("no PTX for .*count_kernel.* Build it again under fragprobe exec", done.stderr)
