"""CuPy compiles most of its kernels with NVRTC, and they run like the user's.

Its wheel has the others, of CUB, Thrust and cuRAND, with a static runtime and no PTX for most cards. CuPy can
do without CUB, and the host does the work of the other two.
"""

from __future__ import annotations

import ast
import inspect
import math
import os
import re
import shutil
from importlib import import_module
from typing import Any

from .literals import calling_modules, mark, with_lines
from .runtime import Allocation, replaces

TESTED_ON = "CuPy 14.3"

_OWN_KERNEL = re.compile(
    r"(?s)<cupy/carray\.cuh>.*\bvoid (?:cupyx?_\w+|(?:arg)?partition(?:_merge)?_kernel)\("
    r"|\bvoid _tensordot_core_int_kernel_impl\("
)
"""A user may give a `RawKernel` such a name too, but CuPy adds its header only to its own."""
_OWN_MODULE = re.compile(r"cupy\.(?!testing|lib\._shape_base)|cupyx\.(?:scipy|signal|linalg)")
"""Those that never launch a kernel for the user.

Its compiled modules have no frames, hence the names above.
"""
_DRAWS = (
    *("random", "uniform", "integers", "beta", "binomial", "geometric", "hypergeometric", "logseries"),
    *("poisson", "standard_exponential", "standard_gamma", "standard_normal"),
)
"""The methods of `Generator` that launch a kernel of the wheel's. The others build on these."""


def attach(cupy: Any) -> None:
    for kind in ("elementwise", "reduction", "routine"):
        getattr(cupy._core, f"set_{kind}_accelerators")([])
    _replace_pools(cupy, cupy.cuda)
    _sort_on_the_host(cupy, import_module("numpy"))

    replaces(cupy._environment, "_get_nvcc_path")(lambda original: original() or shutil.which("nvcc"))

    @replaces(cupy.cuda.compiler, "_compile_module_with_cache")
    def _(original: Any, source: str, *arguments: Any, **options: Any) -> Any:
        """The marks are part of the cache's key, so a cubin with no PTX is never taken from there."""
        is_own = _OWN_MODULE.match(calling_modules()[0]) or _OWN_KERNEL.search(source)
        return original(with_lines(source, bool(is_own)), *arguments, **options)


def mark_statements(jit: Any) -> None:
    """cupyx.jit writes a line or a block of CUDA for each statement of Python."""

    @replaces(jit, "_parse_function_object")
    def _(original: Any, function: Any) -> Any:
        tree, source = original(function)
        code = inspect.unwrap(function).__code__
        for node in ast.walk(tree):
            offset = 0 if tree.name == "_lambda_kernel" else getattr(node, "lineno", 1) - 1
            vars(node)["mark"] = mark(code.co_firstlineno + offset, os.path.abspath(code.co_filename))
        return tree, source

    @replaces(jit, "_transpile_stmt")
    def _(original: Any, statement: Any, *arguments: Any) -> Any:
        parts = original(statement, *arguments)
        return (
            [each for part in parts for each in (statement.mark, part)]
            if hasattr(statement, "mark")
            else parts
        )


def _replace_pools(cupy: Any, cuda: Any) -> None:
    def allocate(size: int, is_pinned: bool) -> Allocation:
        allocation = Allocation(size, is_pinned)
        if size and not allocation.ptr:
            raise cuda.memory.OutOfMemoryError(size, 0)
        return allocation

    def on_device(size: int) -> Any:
        allocation = allocate(size, False)
        return cuda.MemoryPointer(cuda.UnownedMemory(allocation.ptr, size, allocation, 0), 0)

    def pinned(size: int) -> Any:
        return cuda.PinnedMemoryPointer(allocate(size, True), 0)

    def without_reuse(pool: Any, default: Any) -> Any:
        class Pool(pool):  # type: ignore[misc]
            def __init__(self, allocator: Any = None) -> None:
                super().__init__(allocator or default)
                self.malloc = allocator or default

        return Pool

    cuda.MemoryPool = cuda.memory.MemoryPool = without_reuse(cuda.MemoryPool, on_device)
    cuda.PinnedMemoryPool = without_reuse(cuda.PinnedMemoryPool, pinned)
    cupy._default_memory_pool, cupy._default_pinned_memory_pool = cuda.MemoryPool(), cuda.PinnedMemoryPool()
    cuda.set_allocator(on_device)
    cuda.set_pinned_memory_allocator(pinned)


def _sort_on_the_host(cupy: Any, numpy: Any) -> None:
    def array(address: int, shape: Any, dtype: Any) -> Any:
        memory = cupy.cuda.UnownedMemory(address, math.prod(shape) * numpy.dtype(dtype).itemsize, None, 0)
        return cupy.ndarray(tuple(shape), dtype, cupy.cuda.MemoryPointer(memory, 0))

    def order(values: Any, descending: bool) -> Any:
        """Either way it is stable, and has NaN last."""
        if descending:
            values = -values if values.dtype.kind not in "biu" else ~values
        return numpy.argsort(values, kind="stable")

    @replaces(cupy.cuda.thrust, "sort")
    def _(original: Any, dtype: Any, data: int, scratch: int, shape: Any, descending: bool = False) -> None:
        values = array(data, shape, dtype).get()
        array(data, shape, dtype).set(numpy.take_along_axis(values, order(values, descending), -1))

    @replaces(cupy.cuda.thrust, "argsort")
    def _(
        original: Any, dtype: Any, out: int, data: int, scratch: int, shape: Any, descending: bool = False
    ) -> None:
        array(out, shape, numpy.intp).set(order(array(data, shape, dtype).get(), descending))

    @replaces(cupy.cuda.thrust, "lexsort")
    def _(original: Any, dtype: Any, out: int, keys: int, count: int, length: int) -> None:
        array(out, [length], numpy.intp).set(numpy.lexsort(array(keys, [count, length], dtype).get()))


def draw_on_the_host(api: Any) -> None:
    """For `default_rng`. Its methods are numpy's, so the numbers follow the seed, but are not a card's."""
    cupy, numpy = import_module("cupy"), import_module("numpy")

    def generator(bits: Any) -> Any:
        if not hasattr(bits, "on_host"):
            bits.on_host = numpy.random.Generator(numpy.random.Philox(bits._seed_seq))
        return bits.on_host

    def replace(name: str) -> None:
        @replaces(api.Generator, name)
        def _(original: Any, self: Any, *arguments: Any, **options: Any) -> Any:
            given = inspect.signature(original).bind(self, *arguments, **options).arguments
            draw, out = getattr(generator(given.pop("self").bit_generator), name), given.pop("out", None)
            dtype = given.pop("dtype", None) if name in ("beta", "uniform") else given.get("dtype")
            if out is not None:
                self._check_output_array(dtype or float, given.get("size"), out, name == "standard_gamma")
                given["size"] = out.shape
            on_host = {
                key: each.get() if isinstance(each, cupy.ndarray) else each for key, each in given.items()
            }
            values = cupy.asarray(draw(**on_host), dtype)
            if out is None:
                return values
            out[...] = values
            return out

    for name in _DRAWS:
        replace(name)
    replaces(api, "init_curand")(lambda *_: None)

    @replaces(api, "random_raw")
    def _(original: Any, bits: Any, out: Any) -> None:
        out.set(numpy.frombuffer(generator(bits).bytes(out.nbytes), out.dtype).reshape(out.shape))
