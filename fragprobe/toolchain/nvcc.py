"""Find nvcc and nvdisasm, and run them."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from fragprobe.arch import Arch
from fragprobe.errors import BadInput, CannotMeasure, Unavailable
from fragprobe.toolchain import environment
from fragprobe.toolchain.once import once
from fragprobe.toolchain.process import run

_PACKAGE = Path(__file__).parents[1]
CUDA_DIR = _PACKAGE / "cuda" if (_PACKAGE / "cuda").is_dir() else _PACKAGE.parent / "cuda"
"""Our CUDA sources. A wheel has them inside the package, and a clone beside it."""
INSTALL = "Install the toolkit extra (in the checkout: pip install '.[toolkit]'), or set CUDA_HOME."
# Code only, with no dataflow analysis: the fastest output. It may warn about jump tables, which is harmless.
_DISASSEMBLER_FLAGS = ("-c", "-ndf")
_OUT_OF_MEMORY = (
    r"^\S.*catastrophic error: out of memory|^(?:LLVM ERROR|cc1\w*): out of memory"
    r"|^virtual memory exhausted|^terminate called .*bad_alloc|^ptxas fatal.*Memory allocation failure"
)
_NO_HOST_COMPILER = (
    r"^nvcc fatal.*host compiler|host_config\.h.*unsupported|execute .cc1plus|^gcc: No such file"
)


class CompileError(CannotMeasure):
    """nvcc works, and rejected this source."""

    def __init__(self, output: str) -> None:
        super().__init__("\n".join(["nvcc could not compile the probe:", *output.splitlines()[:3]]))
        self.output = output


class Toolchain:
    """nvcc, nvdisasm and CUTLASS, each looked for when first needed."""

    def __init__(self, nvcc: str | None = None, cutlass: str | None = None) -> None:
        self._named, self._cutlass = nvcc, cutlass

    @once
    def nvcc(self) -> str:
        if self._named:
            from shutil import which

            found = which(self._named)
            if not found:
                raise CannotMeasure(f"--nvcc {self._named} is not a program. Give the path of nvcc itself.")
            return os.path.abspath(found)
        return _find("nvcc", _folders())

    @once
    def nvdisasm(self) -> str:
        # nvcc's own comes first, since another version may not read its cubins.
        return _find("nvdisasm", [os.path.dirname(os.path.realpath(self.nvcc)), *_folders()])

    @once
    def cutlass(self) -> Path:
        """The folder to include from."""
        packaged = [Path(site, "cutlass_library", "source") for site in sys.path if site]
        for root in [Path(self._cutlass)] if self._cutlass else packaged:
            for folder in (root / "include", root):
                if (folder / "cutlass" / "cutlass.h").is_file():
                    return folder.resolve()
        if self._cutlass:
            raise BadInput(
                f"--cutlass {self._cutlass} has no include/cutlass/cutlass.h. Name a CUTLASS checkout."
            )
        raise Unavailable(
            "CUTLASS was not found. Use --cutlass DIR, or: pip install --no-deps nvidia-cutlass"
        )

    @once
    def version(self) -> str:
        return _version(self.nvcc)

    @once
    def nvdisasm_version(self) -> str:
        return _version(self.nvdisasm)

    @once
    def numbers(self) -> list[int]:
        """The architectures that nvcc can target."""
        with scratch_folder() as folder:  # even for this, nvcc wants a TMPDIR that exists
            done = run([self.nvcc, "--list-gpu-code"], folder)
        if numbers := sorted({int(number) for number in re.findall(r"sm_(\d+)", done.stdout)}):
            return numbers
        raise CannotMeasure(
            f"{self.nvcc} lists no architectures. It must be from CUDA 11.1 or later.\n{done.stderr}".strip()
        )

    @property
    def identity(self) -> tuple[str, ...]:
        """All that could change nvcc's output, but for its input."""
        return (self.nvcc, self.version, *environment.identity())

    def refusal(self, arch: Arch) -> str | None:
        """Why nvcc cannot target `arch`, or None if it can."""
        if arch.number in self.numbers:
            return None
        known = ", ".join(f"sm_{number}" for number in self.numbers)
        needed = "CUDA 12.9" if arch.number in (70, 72, 101) else "a toolkit that knows it"
        return f"nvcc {self.version} cannot compile for {arch}, only for {known}. Use --nvcc with {needed}."

    def compile(self, text: str, arch: Arch | str, suffix: str = ".cu", flags: Sequence[str] = ()) -> bytes:
        """CUDA or PTX to a cubin for exactly `arch`. It holds no PTX, so no driver can retarget it."""
        return self._compile(text, arch, suffix, flags, ["cubin"])[0]

    def compile_with_ptx(
        self,
        text: str,
        arch: Arch | str,
        flags: Sequence[str] = (),
        on_output: Callable[[str], None] | None = None,
    ) -> tuple[bytes, str]:
        """CUDA to a cubin, and the PTX that it was made from, with lines. `on_output` gets the warnings."""
        cubin, ptx = self._compile(text, arch, ".cu", [*flags, "-lineinfo"], ["cubin", "ptx"], on_output)
        return cubin, ptx.decode(errors="replace")

    def _compile(
        self,
        text: str,
        arch: Arch | str,
        suffix: str,
        flags: Sequence[str],
        products: Sequence[str],
        on_output: Callable[[str], None] | None = None,
    ) -> list[bytes]:
        """The contents of the files with the endings `products`."""
        environment.require_no_target()
        with scratch_folder() as folder:
            source, cubin = Path(folder, f"probe{suffix}"), Path(folder, "probe.cubin")
            source.write_text(text, encoding="utf-8")
            options = [f"-arch={arch}", "-Wno-deprecated-gpu-targets", *flags, "-I", str(CUDA_DIR)]
            if not any(re.match(r"--?std\b", flag) for flag in flags):
                options.append("-std=c++17")
            if "ptx" in products:
                options += ["--keep", "--keep-dir", folder]
            done = run([self.nvcc, "-cubin", *options, "-o", str(cubin), str(source)], folder)
            output = (done.stderr + done.stdout).replace(folder + os.sep, "").strip()
            if done.returncode == 0 and cubin.exists():
                if on_output:
                    on_output(output)
                return [Path(folder, f"probe.{ending}").read_bytes() for ending in products]
        require_host_compiler(output)
        require_memory(output)
        if done.returncode > 0 and re.search(r"\berror\b|ptxas\s+fatal", output):
            raise CompileError(output)
        raise CannotMeasure(
            f"{self.nvcc} is broken: it wrote no cubin. Try another with --nvcc.\n{output}".strip()
        )

    def disassemble(self, cubin: bytes) -> str:
        with scratch_folder() as folder:
            path = Path(folder, "probe.cubin")
            path.write_bytes(cubin)
            done = run([self.nvdisasm, *_DISASSEMBLER_FLAGS, str(path)], folder)
        if done.returncode or not done.stdout:
            raise CannotMeasure(
                f"{self.nvdisasm} cannot read the output of nvcc {self.version}. "
                f"Put the nvdisasm of that toolkit beside nvcc.\n{done.stderr}".strip()
            )
        return done.stdout


def require_host_compiler(output: str) -> None:
    """Raise if this output of nvcc says that it has none."""
    if re.search(_NO_HOST_COMPILER, output, re.MULTILINE):
        raise CannotMeasure(
            f"nvcc has no working host compiler. Install g++, or name one in NVCC_CCBIN.\n{output}"
        )


def require_memory(output: str) -> None:
    """Raise if this output of nvcc says that one of its tools ran out. A quoted source line is indented."""
    if re.search(_OUT_OF_MEMORY, output, re.MULTILINE):
        raise CannotMeasure(f"nvcc ran out of memory. Give the process more.\n{output.strip()}")


def scratch_folder() -> AbstractContextManager[str]:
    import tempfile

    try:
        return tempfile.TemporaryDirectory(prefix="fragprobe-", ignore_cleanup_errors=True)
    except OSError as error:
        raise CannotMeasure(f"There is no folder to compile in: {error.strerror}. Set TMPDIR.") from None


def _folders() -> Iterator[str]:
    if home := os.environ.get("CUDA_HOME"):
        yield os.path.join(home, "bin")
    yield from os.get_exec_path()
    for site in filter(None, sys.path):  # where the toolkit extra puts them
        yield from map(str, sorted(Path(site, "nvidia").glob("cu[0-9]*/bin"), reverse=True))


def _find(tool: str, folders: Iterable[str]) -> str:
    for folder in folders:
        if os.path.isfile(found := os.path.join(folder, tool)) and os.access(found, os.X_OK):
            return os.path.abspath(found)
    raise Unavailable(f"{tool} was not found. {INSTALL}")


def _version(tool: str) -> str:
    done = run([tool, "--version"])
    if done.returncode == 0 and (version := re.search(r", V(\d+\.\d+\.\d+)", done.stdout)):
        return version[1]
    raise CannotMeasure(f"{tool} is broken: --version gives no version. Reinstall it.\n{done.stderr}".strip())
