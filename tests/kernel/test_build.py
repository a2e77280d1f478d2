import os
import subprocess
from pathlib import Path

import pytest
from faults import raises

from fragprobe.errors import BadInput
from fragprobe.kernel.build.compiler import Compiler
from fragprobe.kernel.build.options import BuildOptions, Flags
from fragprobe.toolchain import build_cache, process

SEVERAL_FILES = {
    "my src,1/main,$1.cu": """
        #include <cstdio>
        #include "in c.h"
        extern "C" int from_c(void);
        int from_cpp(), from_other_file();
        static __device__ int own = 1;
        static __global__ void kernel(int *out) { *out = own + ROWS * COLS + shape[1]; }
        int main() {
          int *out;
          cudaMallocManaged(&out, 4);
          kernel<<<1, 1>>>(out);
          cudaStreamSynchronize(0);
          printf("%d %d %d %d %s\\n", *out, from_other_file(), from_c(), from_cpp(), TEXT);
        }""",
    "other.cu": """
        static __device__ int own = 2;
        static __global__ void kernel(int *out) { *out = own; }
        int from_other_file() {
          int *out, value;
          cudaMalloc(&out, 4);
          kernel<<<1, 1>>>(out);
          cudaMemcpy(&value, out, 4, cudaMemcpyDeviceToHost);
          return value;
        }""",
    "plain.c": "int from_c(void) { int class = 3; return class; }",
    "host.cpp": "#include <cuda_runtime.h>\nint from_cpp() { int n; cudaGetDeviceCount(&n); return n; }",
    "my inc,2/in c.h": "__constant__ int shape[] = {SHAPE};",
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text + "\n")


def nvcc_options(*words):
    return [f"--nvcc-option={word}" for word in words]


def test_files_of_several_languages_and_odd_names_make_one_program(run_program):
    write(SEVERAL_FILES)
    *sources, _ = SEVERAL_FILES
    macros = ["-DROWS=4,COLS=2", "-DSHAPE=10,20", '-DTEXT="a,b $HOME\\x21"']
    options = nvcc_options("-lcuda", "-lcudart", "-lcublas", "--default-stream=per-thread")
    result = run_program(*sources, "-I", "my inc,2", *macros, *options)
    assert (result.exit_code, result.printed) == (0, "29 2 3 1 a,b $HOME!\n"), result.stderr


def test_relocatable_debug_code_reports_a_call_stack_across_files(run_program):
    write(
        {
            "main.cu": "__device__ void put(int *); extern __device__ int table[2];\n"
            "static __global__ void kernel() { put(table); }\n"
            "int main() { kernel<<<1, 3>>>(); }",
            "put.cu": "__device__ int table[2];\n\n__device__ void put(int *to) { to[threadIdx.x] = 1; }",
        }
    )
    result = run_program("main.cu", "put.cu", *nvcc_options("-rdc=true", "-G"))
    assert result.exit_code == 1, result.stderr
    assert result.stderr.startswith("FAIL put.cu:3: Thread 2 of block 0 writes 4 bytes")
    assert "called from main.cu:2\n  out-of-bounds in kernel kernel\n" in result.stderr


USES_ALL_OF_SHARED_MEMORY = """#include <cstdio>
extern __shared__ volatile int tile[];
__global__ void kernel() { __shared__ volatile int fixed[256]; fixed[threadIdx.x] = tile[0] = 1; }
int main() {
  for (int more = 0; more < 2; ++more)
    kernel<<<1, 1, (47 << 10) + more>>>(), printf("%d", !cudaGetLastError());
}"""


def test_relocatable_code_for_sm_90_can_use_all_of_shared_memory_and_no_more(run_program):
    write({"main.cu": USES_ALL_OF_SHARED_MEMORY})
    result = run_program("main.cu", "--arch=sm_90", *nvcc_options("-rdc=true"))
    assert (result.exit_code, result.printed) == (0, "10"), result.stderr


@pytest.mark.gpu
def test_the_gpu_gives_relocatable_code_the_same_shared_memory(gpu, toolchain, tmp_path):
    (tmp_path / "main.cu").write_text(USES_ALL_OF_SHARED_MEMORY)
    libraries = f"-L{Path(toolchain.nvcc).parent.with_name('lib')}"
    command = [toolchain.nvcc, f"-arch=sm_{gpu.arch.number}", "-rdc=true", libraries, "main.cu"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], timeout=60) == b"10"


def test_a_build_is_reused_until_something_that_it_depends_on_changes(run_program, monkeypatch):
    source = '#include <stdio.h>\n#include "n.h"\nint main() { printf("%d", NUMBER + MORE); }'
    write({"src/main.c": source, "second/n.h": "#define NUMBER 1", "first/other.h": ""})
    commands, real = [], process.run
    monkeypatch.setattr(
        process, "run", lambda command, *rest: commands.append(command) or real(command, *rest)
    )

    def printed_and_built(more=0):
        commands.clear()
        printed = run_program("src/main.c", "-Ifirst", "-Isecond", f"-DMORE={more}").printed
        return printed, any("-o" in command for command in commands)

    assert printed_and_built() == ("1", True)
    assert printed_and_built() == ("1", False)
    before = os.stat("second/n.h")
    write({"second/n.h": "#define NUMBER 2"})
    os.utime("second/n.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert printed_and_built() == ("2", True)
    write({"first/n.h": "#define NUMBER 3"})
    assert printed_and_built() == ("3", True)
    write({"src/n.h": "#define NUMBER 4"})
    assert printed_and_built() == ("4", True)
    assert printed_and_built(more=1) == ("5", True)
    assert printed_and_built() == ("4", False)


def test_a_trace_is_compiled_again_only_when_its_file_changes(run, toolchain, monkeypatch):
    def trace():
        return run(
            "trace", "one.cu", "--tensor=C:s32[1]", "--call=fill<<<1, 1>>>(C)", "--expect=C = np.ones(1)"
        )

    write({"one.cu": "__global__ void fill(int *out) { *out = 1; }"})
    assert trace().exit_code == 0
    monkeypatch.setattr(Compiler, "nvcc", raises(BadInput("It was compiled again.")))
    assert trace().exit_code == 0
    write({"one.cu": "__global__ void fill(int *out) { *out = 2; }"})
    assert "It was compiled again." in trace().stderr


def test_the_cache_drops_what_was_used_longest_ago_and_ignores_damage(empty_cache, monkeypatch):
    monkeypatch.setattr(build_cache, "MAX_BYTES", 2500)
    for age, key in enumerate("ab"):
        build_cache.put(key, {"object": key.encode() * 1000})
        os.utime(empty_cache / "builds" / key, (age, age))
    assert build_cache.get("a") == {"object": b"a" * 1000}
    build_cache.put("c", {"object": b"c" * 1000})
    assert sorted(os.listdir(empty_cache / "builds")) == ["a", "c"]
    entry = empty_cache / "builds/c"
    entry.write_bytes(entry.read_bytes().replace(b"cccc", b"cccd"))
    assert build_cache.get("c") is None


@pytest.mark.parametrize(
    ("name", "source", "exit_code", "message"),
    [
        (
            "bad.cu",
            "int main() { return nothing; }",
            2,
            'bad.cu(1): error: identifier "nothing" is undefined',
        ),
        ("bad.cu", '__global__ void k() { asm("nonsense;"); }', 2, "ptxas"),
        (
            "bad.c",
            "void cudaHelper(void); int main() { cudaHelper(); }",
            2,
            "undefined reference to `cudaHelper'",
        ),
        ("bad.c", "#include <cudnn_absent.h>", 3, "does not implement the host functions of cuDNN"),
    ],
)
def test_a_program_that_does_not_build_shows_why(name, source, exit_code, message, run_program):
    write({name: source})
    result = run_program(name, "--report=report.json")
    assert result.exit_code == exit_code
    assert message in result.stderr
    assert Path("report.json").exists() == (exit_code == 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BuildOptions(includes=["absent"]), "no folder absent"),
        (BuildOptions(defines=["1=2"]), "Cannot define"),
        (BuildOptions(nvcc_options=["-arch=sm_80"]), "with --arch"),
        (BuildOptions(nvcc_options=["-o", "a.out"]), "Leave out --nvcc-option -o"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(BadInput, match=message):
        Flags(options)


def test_a_comma_in_brackets_belongs_to_its_macro():
    flags = Flags(BuildOptions(defines=["TILE=Shape<M,N>,BITS=1<<2,FAST", "ADD(a,b)=a+b"])).compile
    assert flags[-4:] == [r"-DTILE=Shape<M\,N>", "-DBITS=1<<2", "-DFAST", r"-DADD(a\,b)=a+b"]


@pytest.mark.parametrize(
    ("source", "has_them"),
    [
        ("#include <mma.h>\nint a[2] = {};", False),
        ("auto f = [=] __device__ (int) {};", True),
        ("auto f = []\nON_DEVICE (int) {};", True),
        ('#include "mine.h"', True),
        ("#include <thrust/sort.h>", True),
        ("#ifdef __CUDACC_EXTENDED_LAMBDA__", True),
    ],
)
def test_extended_lambdas_are_on_wherever_one_could_be(source, has_them):
    write({"main.cu": source})
    assert ("--extended-lambda" in Flags(BuildOptions()).for_source("main.cu")) == has_them
    assert "--extended-lambda" in Flags(BuildOptions(includes=["."])).for_source("main.cu")
