"""Run NVIDIA's own CUTLASS programs, unmodified, under `fragprobe run`. Each checks its own result.
CUTLASS's default GEMMs run under `fragprobe trace`, which compares them with numpy's product.

    python scripts/check-cutlass.py
    python scripts/check-cutlass.py 70 tutorial-4

It needs the packages nvidia-cutlass and nvidia-curand. A program takes a minute or two to compile the first
time, which is why these are not among the tests.
"""

import argparse
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple


class Example(NamedTuple):
    source: str
    """Within CUTLASS's examples."""
    arch: str
    arguments: str
    success: str
    """What it prints if its result is right. It may exit with 0 after a wrong one, or without having run."""
    fault: str = ""
    """What must be reported, if the program has a real one."""


def gemm(source: str, arch: str, arguments: str = "--m=512 --n=256 --k=512 --iterations=0") -> Example:
    return Example(source, arch, arguments, "Passed")


def tutorial(name: str, fault: str = "") -> Example:
    return Example(
        f"cute/tutorial/blackwell/{name}.cu", "sm_100a", "512 1024 128", "Execution is successful.", fault
    )


_STREAM_K = "74_blackwell_gemm_streamk/blackwell_gemm_streamk.cu"
EXAMPLES = {
    "14": gemm(
        "14_ampere_tf32_tensorop_gemm/ampere_tf32_tensorop_gemm.cu",
        "sm_80",
        "--m=256 --n=256 --k=128 --iterations=1",
    ),
    "47": gemm(
        "47_ampere_gemm_universal_streamk/ampere_gemm_universal_streamk.cu",
        "sm_80",
        "--m=384 --n=384 --k=1024 --split=2 --iterations=1",
    ),
    "48": gemm("48_hopper_warp_specialized_gemm/48_hopper_warp_specialized_gemm.cu", "sm_90a"),
    "55": gemm(
        "55_hopper_mixed_dtype_gemm/55_hopper_int4_bf16_gemm.cu",
        "sm_90a",
        "--m=256 --n=256 --k=256 --iterations=1 --warmup=0",
    ),
    "70": gemm("70_blackwell_gemm/70_blackwell_fp16_gemm.cu", "sm_100a"),
    "72a": gemm("72_blackwell_narrow_precision_gemm/72a_blackwell_nvfp4_bf16_gemm.cu", "sm_100a"),
    "72c": gemm("72_blackwell_narrow_precision_gemm/72c_blackwell_mixed_mxfp8_bf16_gemm.cu", "sm_100a"),
    "74": gemm(_STREAM_K, "sm_100a", "--m=256 --n=256 --k=4096 --iterations=0 --decomposition=StreamK"),
    "74-split": gemm(
        _STREAM_K, "sm_100a", "--m=256 --n=256 --k=2048 --iterations=0 --decomposition=SplitK --splits=2"
    ),
    "83": gemm("83_blackwell_sparse_gemm/83_blackwell_sparse_gemm.cu", "sm_100a"),
    "tutorial-1": tutorial("01_mma_sm100", "with no fence.proxy.async in between"),
    "tutorial-2": tutorial("02_mma_tma_sm100"),
    "tutorial-3": tutorial("03_mma_tma_multicast_sm100"),
    "tutorial-4": tutorial("04_mma_tma_2sm_sm100"),
    "tutorial-5": tutorial("05_mma_tma_epi_sm100"),
}


class DefaultGemm(NamedTuple):
    arch: str
    input: str
    output: str
    """Both as `--tensor` spells them."""
    template_arguments: str


DEFAULT_GEMMS = {
    "default-s8": DefaultGemm("sm_75", "s8", "s32", "cutlass::arch::Sm75, int8_t"),
    "default-f16": DefaultGemm("sm_80", "f16", "f32", "cutlass::arch::Sm80, cutlass::half_t"),
}
NAMES = [*EXAMPLES, *DEFAULT_GEMMS]


def folder_with(package: str, file: str) -> Path:
    """The folder of an installed package that holds a file, given as the end of its path."""
    try:
        found = next(each for each in metadata.files(package) or () if each.match(file))
    except metadata.PackageNotFoundError:
        sys.exit(f"{package} is missing. Install it with: pip install --no-deps {package}")
    return Path(found.locate()).resolve().parents[file.count("/")]


def example_passes(name: str, cutlass: Path) -> bool:
    example, curand = EXAMPLES[name], folder_with("nvidia-curand", "curand_kernel.h")
    includes = ["include", "tools/util/include", "examples/common"]
    arguments = ["run", f"examples/{example.source}", "--arch", example.arch]
    arguments += [f"--include={folder}" for folder in includes]
    # cuRAND's folder is searched last, because it may hold the headers of another toolkit too.
    arguments += [f"--nvcc-option=-Xcompiler=-idirafter{curand}", "--", *example.arguments.split()]
    title = f"{name}: {example.source} on {example.arch}" + ", whose race is found" * bool(example.fault)
    return passes(title, arguments, cutlass, example.success, example.fault)


def default_gemm_passes(name: str, cutlass: Path) -> bool:
    case, source = DEFAULT_GEMMS[name], Path(__file__).resolve().with_name("cutlass-default-gemm.cuh")
    m, n, k = 200, 264, 208  # none is a multiple of the tile's size
    tensors = [f"A:{case.input}[{m},{k}]", f"B:{case.input}[{n},{k}]", f"C:{case.output}[{m},{n}]"]
    arguments = ["trace", str(source), "--arch", case.arch, "--include=include", "--expect=C = A @ B.T"]
    arguments += [f"--tensor={tensor}" for tensor in tensors]
    arguments += [f"--call=default_gemm<{case.template_arguments}>(A, B, C, {m}, {n}, {k})"]
    return passes(f"{name}: the default GEMM on {case.arch}", arguments, cutlass, "elements are equal")


def passes(title: str, arguments: list[str], cutlass: Path, success: str, fault: str = "") -> bool:
    command = [sys.executable, "-m", "fragprobe", *arguments]
    done = subprocess.run(command, cwd=cutlass, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == bool(fault) and success in done.stdout and fault in done.stderr:
        print(f"PASS {title}", flush=True)
        return True
    print(f"FAIL {title}, with exit code {done.returncode}")
    print(*done.stdout.splitlines()[-10:], done.stderr, sep="\n", flush=True)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Any of {', '.join(NAMES)}. Default: all.")
    names = parser.parse_args().names or list(NAMES)
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no example {unknown[0]!r}. The names are {', '.join(NAMES)}.")
    cutlass = folder_with("nvidia-cutlass", "include/cutlass/cutlass.h")
    results = [
        example_passes(name, cutlass) if name in EXAMPLES else default_gemm_passes(name, cutlass)
        for name in names
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
