import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from toolkits import lacking, newest

from fragprobe.kernel.build.wrappers.linker import rewritten

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[2] / "examples/exec"


def place(comment):
    lines = (HERE / "processes.cu").read_text().splitlines()
    return f"processes.cu:{next(at for at, line in enumerate(lines, 1) if line.endswith(f'// {comment}'))}: "


@pytest.fixture(scope="module")
def built(execute, tmp_path_factory):
    """With no PTX in the fatbin, and no lines asked for."""
    folder = tmp_path_factory.mktemp("built")
    shutil.copy(HERE / "processes.cu", folder)
    done = execute(
        folder,
        "nvcc -c -Xcompiler -fPIC -gencode arch=compute_90a,code=sm_90a processes.cu && "
        "nvcc processes.o -o program && nvcc -shared processes.o -o library.so",
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.splitlines()[-1] == "Warning: No kernel was launched, so none was checked."
    return folder


def test_a_make_project_with_a_race_fails_at_its_line(execute, tmp_path):
    done = execute(shutil.copytree(EXAMPLE, tmp_path / "copy"), "make -k -j2 test test-broken")
    assert (done.returncode, done.kinds) == (1, ["race"]), done.stderr
    assert "\nFAIL transpose.cu:" in f"\n{done.stderr}"
    assert done.report["findings"][0]["command"] == "build/test_broken"
    assert done.stderr.splitlines()[-1] == "Checked 2 launches of 1 kernel in 2 processes: 1 finding."


@pytest.mark.slow
def test_a_cmake_project_works_with_the_toolkit_extra_alone(execute, tmp_path):
    if not (shutil.which("cmake") and shutil.which("ninja")):
        lacking("needs cmake and ninja")
    home = Path(newest().nvcc).parents[1]
    done = execute(
        tmp_path,
        f"cmake -S {EXAMPLE} -B . -G Ninja -DCMAKE_CUDA_SEPARABLE_COMPILATION=ON && ninja && ctest",
        arch="RTX 4090",
        environment={"CUDA_HOME": str(home)},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "100% tests passed" in done.stdout
    assert str(home) in (tmp_path / "CMakeCache.txt").read_text()
    assert (done.report["evidence"]["launches"], done.report["evidence"]["arch"]) == (1, "sm_89")


def test_a_finding_fails_the_command_even_if_that_hides_it(execute, built):
    done = execute(built, "./program stray; ./program stray; ./program right")
    assert (done.returncode, done.kinds) == (1, ["out-of-bounds"])
    assert done.stderr.startswith(f"FAIL {place('store')}")
    assert [each["findings"] for each in done.report["processes"]] == [1, 1, 0]


@pytest.mark.parametrize("ending", ["", "|| true"])
def test_a_call_that_we_lack_exits_3_with_its_line(execute, built, ending):
    done = execute(built, f"./program lacking {ending}")
    assert done.returncode == 3
    assert done.stderr.startswith(f"Error: {place('lacking')}fragprobe does not implement cudaGraphCreate.")


def test_a_crash_is_explained_only_if_the_command_fails(execute, built):
    done = execute(built, "./program crash; exit 5")
    assert done.returncode == 1
    assert f"FAIL {place('crash')}./program crash was killed by signal 11" in done.stderr
    assert "touched device memory" in done.stderr and "exited with status 5" in done.stderr
    assert execute(built, "! ./program crash").returncode == 0


def test_code_for_another_architecture_fails_as_on_the_card(execute, built):
    done = execute(built, "./program right", arch="B200")
    assert (done.returncode, done.kinds) == (1, ["refused-launch"])
    assert "cudaErrorNoKernelImageForDevice: it was built only for sm_90a" in done.stderr
    assert done.stderr.startswith(f"FAIL {place('launch')}")


def test_a_program_that_was_linked_elsewhere_is_refused(execute, built, toolchain):
    libraries = f"-L{Path(toolchain.nvcc).parent.with_name('lib')}"
    subprocess.run([toolchain.nvcc, libraries, "processes.o", "-o", "static"], cwd=built, check=True)
    done = execute(built, "./static right || true")
    assert done.returncode == 3
    assert "static has its own copy of the CUDA runtime" in done.stderr and "Build it again" in done.stderr


@pytest.mark.parametrize("option", ["-static", "-static-pie"])
def test_a_program_that_is_linked_statically_is_checked(execute, built, tmp_path, option):
    done = execute(
        tmp_path, f"nvcc -Xcompiler {option} {built}/processes.o && ./a.out right && ./a.out stray"
    )
    assert (done.kinds, done.report["evidence"]["launches"]) == (["out-of-bounds"], 2), done.stderr


def test_a_static_program_that_opens_the_driver_is_refused(execute, tmp_path):
    source = '#include <dlfcn.h>\nint main() { return !dlopen("libcuda.so.1", RTLD_NOW); }'
    subprocess.run(
        ["g++", "-static", "-x", "c++", "-", "-ldl"], input=source, text=True, cwd=tmp_path, check=True
    )
    done = execute(tmp_path, "./a.out || true")
    assert (done.returncode, "was linked with -static" in done.stderr) == (3, True), done.stderr


def test_a_library_can_be_loaded_late_and_a_process_can_fork_before_its_first_call(execute, built):
    script = "import ctypes; exit(ctypes.CDLL('./library.so').right())"
    done = execute(built, f'{sys.executable} -c "{script}" && ./program fork')
    assert done.returncode == 0, done.stderr
    assert [each["launches"] for each in done.report["processes"]] == [1, 1, 1]


def test_a_process_can_fork_once_it_has_asked_for_the_drivers_version(execute, tmp_path):
    (tmp_path / "fork.py").write_text(
        """import ctypes, os
cuda, versions = ctypes.CDLL("libcuda.so.1"), (ctypes.c_int * 2)()
cuda.cuDriverGetVersion(versions)
if os.fork():
    os.wait()
else:
    print(cuda.cuInit(0), cuda.cuDriverGetVersion(ctypes.byref(versions, 4)), versions[0] == versions[1])"""
    )
    assert execute(tmp_path, f"{sys.executable} fork.py").stdout == "0 0 True\n"


def test_a_process_that_forks_after_its_first_call_has_no_device(execute, built):
    done = execute(built, "./program late-fork")
    assert done.kinds == ["refused-launch"] and done.stderr.startswith(f"FAIL {place('late')}")
    assert "cudaErrorInitializationError" in done.stderr


def test_a_refused_launch_whose_result_is_dropped_fails(execute, built):
    done = execute(built, "./program ignored")
    assert done.kinds == ["refused-launch"] and done.stderr.startswith(f"FAIL {place('ignored')}")


@pytest.mark.parametrize(
    ("line", "words"),
    [("ulimit -v 2000000; ./program right", "ulimit -v"), ("./program closing", "closed a file")],
)
def test_a_process_that_cannot_reach_its_device_exits_3(execute, built, line, words):
    done = execute(built, f"{line}; true")
    assert done.returncode == 3 and words in done.stderr


def test_max_launches_ends_each_process_cleanly(execute, built):
    done = execute(built, "./program many && ./program many", "--max-launches=2")
    assert (done.returncode, done.stdout) == (0, "0\n1\nclean 0\n" * 2)
    assert "ended at --max-launches 2" in done.stderr


def test_the_time_limit_is_for_each_launch(execute, built):
    assert execute(built, "./program slow", "--timeout=0.9").returncode == 0
    done = execute(built, "./program spin", "--timeout=0.2")
    assert done.returncode == 3 and "at the time limit" in done.stderr


def test_half_of_the_machines_memory_can_be_allocated(execute, built):
    assert execute(built, "./program large").returncode == 0


def test_the_command_keeps_its_streams_and_gets_none_of_our_own_settings(execute, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    done = execute(tmp_path, 'cat; echo "[$OPENBLAS_NUM_THREADS]"; echo own >&2', input="in\n")
    assert (done.returncode, done.stdout, done.stderr.splitlines()[0]) == (0, "in\n[]\n", "own")


def test_nvidia_smi_answers_and_our_own_probes_are_not_fooled(execute, tmp_path):
    query = "nvidia-smi --query-gpu=compute_cap,name,temperature.gpu --format=csv"
    done = execute(
        tmp_path, f"{query}; {sys.executable} -m fragprobe map mma.m16n8k16 --source gpu", arch="B200"
    )
    assert done.stdout == "compute_cap, name, temperature.gpu\n10.0, fragprobe sm_100a on the CPU, [N/A]\n"
    assert "only fragprobe's stand-in" in done.stderr and done.report["program"]["status"] == 3


@pytest.mark.parametrize(
    ("word", "message"), [("absent", "no command 'absent'"), ("a b", "sh -c"), ("/", "Cannot run")]
)
def test_a_command_that_cannot_start_exits_2(execute, tmp_path, word, message):
    done = execute(tmp_path, [word])
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


def start(folder, line, *options, environment=(), **more):
    return subprocess.Popen(
        [sys.executable, "-m", "fragprobe", "exec", "--arch=H100", *options, "--", "sh", "-c", line],
        cwd=folder,
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(HERE.parents[2]), *sys.path]),
            **dict(environment),
        },
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        **more,
    )


@pytest.mark.parametrize(
    ("line", "kinds", "words", "sent"),
    [
        ("echo; sleep 100", [], "Interrupted.", signal.SIGINT),
        ("./program right; echo; sleep 100", [], "no findings before the interruption.", signal.SIGINT),
        ("./program stray; ./program spin", ["out-of-bounds"], f"FAIL {place('store')}", signal.SIGINT),
        ("./program stray-and-wait", ["out-of-bounds"], f"FAIL {place('store')}", signal.SIGTERM),
    ],
)
def test_ctrl_c_reports_what_was_found_and_never_a_pass(built, tmp_path, line, kinds, words, sent):
    path = tmp_path / "report.json"
    with start(built, line, f"--report={path}", stderr=subprocess.PIPE, start_new_session=True) as ours:
        ours.stdout.readline()
        os.killpg(ours.pid, sent)  # as a terminal does, or `timeout`
        _, stderr = ours.communicate(timeout=60)
    report = json.loads(path.read_text())
    assert (ours.returncode, report["ok"], report["interrupted"]) == (128 + sent, False, True)
    assert [each["kind"] for each in report["findings"]] == kinds and words in stderr
    assert report["unreached"] is None


@pytest.mark.parametrize(
    ("victim", "sent", "codes"),
    [
        (0, signal.SIGINT, [130]),
        (0, signal.SIGTERM, [143]),
        (1, signal.SIGKILL, [1, 3]),
    ],  # 3 within its launch
)
def test_a_signal_leaves_no_process_and_no_file(built, tmp_path, victim, sent, codes):
    line = "setsid sleep 1000 & echo $!; ./program spin"
    with start(built, line, environment={"TMPDIR": str(tmp_path)}) as ours:
        daemon, program = (int(ours.stdout.readline()) for _ in range(2))
        time.sleep(0.2)
        os.kill((ours.pid, program)[victim], sent)
        ours.communicate(timeout=60)  # which returns only when no process holds the pipe
    assert ours.returncode in codes
    assert not (is_alive(daemon) or is_alive(program) or list(tmp_path.iterdir()))


def test_a_process_that_was_there_before_the_command_is_spared(tmp_path, toolchain):
    line = f"exec {sys.executable} -m fragprobe exec -- true 2> >(cat)"
    assert "No kernel was launched" in subprocess.check_output(
        ["bash", "-c", line], cwd=HERE.parents[2], text=True
    )


def test_the_linker_gets_real_shared_libraries_and_never_a_stubs_folder(tmp_path):
    for name in ("real/libcudart.so", "real/stubs/libcurand.so", "real/libcurand.so", "own/libcublas.so"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    real, own = tmp_path / "real", str(tmp_path / "own")
    (tmp_path / "words").write_text(f"'a b.o' {real}/libcudart_static.a")
    given = [f"-L{real}/stubs", f"-L{real}", "-lcurand", "-lcublas", "-o", "libcudart_static.a"]
    shared = ["--push-state", "-Bdynamic", f"{real}/libcudart.so", "--pop-state"]
    assert rewritten([*given, f"@{tmp_path}/words"], own) == [
        *given,
        "a b.o",
        *shared,
        f"-L{own}",
        f"-rpath={real}",
    ]
    assert rewritten(["-r", "-lcudart_static"], own) == ["-r", "-lcudart_static"]
    assert rewritten(["-static", "a.o", "-lc"], own) == ["-static", "a.o", "-lc"]
