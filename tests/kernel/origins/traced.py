"""Run PTX on named tensors, and ask for the cause of what is wrong."""

import subprocess
from pathlib import Path

import numpy as np

from fragprobe.findings.source_paths import SourcePaths
from fragprobe.kernel.arguments import passed
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.kernel.launch_shape import dim3, directive
from fragprobe.kernel.origins import NamedTensor, TracedCall, WrongOutput, explain
from fragprobe.machine.launch import Launch

TYPES = {"float16": "f16", "float32": "f32", "int8": "s8", "uint8": "u8", "uint32": "u32", "int32": "s32"}


def small_integers(*shape, dtype=np.float16, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def unwritten(*shape):
    return np.full(shape, np.nan, np.float32)


class Traced:
    """Tensors are given as arrays by name. Those in `outputs` start unwritten."""

    def __init__(self, ptx, arrays, outputs=("C",), macros=(), paths=None, arch=None):
        self.module = InterpretedModule(ptx, arch)
        self.memory, self.arrays, self.launches = self.module.device.memory, arrays, []
        self.tensors = {
            name: NamedTensor(
                name,
                self.memory.allocate(array.nbytes, name),
                array.shape,
                TYPES[array.dtype.name],
                None if name in outputs else array,
            )
            for name, array in arrays.items()
        }
        self.call = TracedCall(list(self.tensors.values()), self._rerun, paths or SourcePaths(), macros)

    def launch(self, name, args, grid=1, block=32, **options):
        """An argument is a tensor's name, a number or bytes."""
        kernels = self.module.module.kernels
        kernel = self.module.device.kernel(
            kernels.get(name) or next(kernels[k] for k in kernels if name in k)
        )
        args = [self.tensors[each].address if isinstance(each, str) else each for each in args]
        with passed(kernel, args, self.memory) as parameters:
            options.setdefault("cluster", directive(kernel, "reqnctapercluster"))
            self.launches.append(
                Launch(kernel, dim3("grid", grid), dim3("block", block), parameters, **options)
            )
        return self

    def compare(self, expected, name="C", tolerance=0):
        self._rerun(lambda launch: launch)
        tensor, like = self.tensors[name], self.arrays[name]
        actual = self.memory.view(tensor.address, like.nbytes).view(like.dtype).reshape(like.shape).copy()
        return WrongOutput(tensor, ~(np.abs(actual - expected) <= tolerance), expected, actual)

    def cause(self, expected, name="C", tolerance=0):
        """None if the result is right."""
        return next(iter(explain(self.call, [self.compare(expected, name, tolerance)])), None)

    def cause_against(self, formula):
        """As `cause`, for C. The formula takes the inputs by name, and can be evaluated again."""
        inputs = {
            name: each.astype(float)
            for name, each in self.arrays.items()
            if self.tensors[name].contents is not None
        }
        output = self.compare(formula(**inputs))
        output = output._replace(expected_with=lambda name, contents: formula(**inputs | {name: contents}))
        return next(iter(explain(self.call, [output])), None)

    def _rerun(self, adjust):
        for name, array in self.arrays.items():
            self.memory.write(self.tensors[name].address, array.tobytes())
        for launch in self.launches:
            self.module.device.run(adjust(launch))


class Source:
    """A CUDA file, whose lines of interest end in a comment that names them."""

    def __init__(self, toolchain, path, arch="sm_80"):
        self.path = str(Path(__file__).parent / path)
        command = [toolchain.nvcc, "-ptx", "-lineinfo", "-std=c++17", f"-arch={arch}", self.path, "-o", "-"]
        self.ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.lines = Path(self.path).read_text().splitlines()

    def traced(self, arrays, ptx=None, **options):
        return Traced(ptx or self.ptx, arrays, paths=SourcePaths([self.path]), **options)

    def number(self, name):
        return next(number for number, text in enumerate(self.lines, 1) if text.endswith(f"// {name}"))

    def named(self, cause):
        """For each site in turn, its innermost line of this file: by name, or else by its text."""
        stacks = [
            [each.line for each in site.stack if each.file == self.path] for site in cause.finding.sites
        ]
        names = []
        for stack in stacks:
            texts = [self.lines[line - 1] for line in stack]
            names.append(
                next((text for text in texts if "  // " in text), texts[0]).rpartition("// ")[2].strip()
            )
        return list(dict.fromkeys(names))


GEMM_A, GEMM_B = small_integers(2, 64, 128), small_integers(2, 128, 64)
GEMM_C = GEMM_A.astype(np.float32) @ GEMM_B


def traced_gemm(source, fault="none"):
    """Of gemm.cu."""
    traced = source.traced({"A": GEMM_A, "B": GEMM_B, "C": unwritten(2, 64, 64)})
    return traced.launch(f"{fault}_kernel", "ABC", grid=(2, 2), block=64)
