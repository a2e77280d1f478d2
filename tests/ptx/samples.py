"""Launches from every family of instructions, drawn from the other tests' kernels."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ptx.arithmetic.forms import SM_90_FORMS, SM_100_FORMS
from ptx.arithmetic.kernels import FormKernels
from ptx.handwritten import module_text
from ptx.hopper import cluster_kernels, tensor_copies
from ptx.matrix import cases
from ptx.tcgen05.images import Images, kernel_text
from ptx.tcgen05.products import Product
from ptx.tcgen05.test_mma import FORMS as PRODUCTS

from fragprobe.probe.instructions.assembly import module
from fragprobe.ptx.tensor_map import encode_tiled
from fragprobe.toolchain.nvcc import Toolchain

TESTS = Path(__file__).parents[1]
_DECLARATIONS = """
.file 1 "k.cu"
.const .align 4 .u32 table[4] = {5, 0x6, -7};
.global .u64 pointer = generic(table)+4;
.extern .shared .align 16 .b8 dynamic[];
.func (.param .b32 result) twice(.param .b32 x) {
    .reg .b32 %r; ld.param.b32 %r, [x]; shl.b32 %r, %r, 1; st.param.b32 [result], %r; ret;
}"""
_BODY = """
    .local .align 8 .b8 stack[16]; .reg .f32 %f<4>;
    .loc 1 4 2
    { .param .b32 a; .param .b32 b; st.param.b32 [a], %t; call.uni (b), twice, (a); ld.param.b32 %r1, [b]; }
    .loc 1 9 1, function_name $L, inlined_at 1 4 2
    cvt.rn.f32.u32 %f1, %r1; fma.rn.f32 %f2, %f1, 0f3F000000, 1.5; cvt.rn.f16x2.f32 %r2, %f1, %f2;
    shfl.sync.bfly.b32 %r3|%p1, %r2, 1, 31, -1; st.local.v2.b32 [stack+2*4], {%r2, %r3};
    ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r4, %r5}, [dynamic];
    mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r6, %r7}, {%r4, %r5}, {%r3}, {%r2, %r2};
    targets: .branchtargets first, second;
    and.b32 %r8, %t, 1; brx.idx %r8, targets;
first: atom.global.add.u32 %r9, [%data], %r6;
second: ld.global.u64 %d1, [pointer]; setp.lt.u32 %p2, %t, 4; @!%p2 ld.u32 %r9, [%d1];
"""
DECLARING = module_text(_BODY, _DECLARATIONS)
"""It has one of each kind of declaration."""
_CALLS = r"""
#include <cassert>
#include <cstdio>
#define KERNEL(name) extern "C" __global__ void name(int* data, int n)
__device__ __noinline__ int descend(int n, int* above) {
  int own[5] = {n, above[n & 3]};
  return n <= 0 ? own[1] : descend(n - 1, own) + descend(n - 3, above);
}
__device__ __noinline__ int halve(int n, int*) { __syncwarp(__activemask()); return n / 2; }
__device__ int (*functions[])(int, int*) = {descend, halve};
KERNEL(recursion) { data[threadIdx.x] = descend(threadIdx.x % 7 + n, data); }
KERNEL(pointers) { data[threadIdx.x] = functions[data[threadIdx.x] & 1](3 + n, data); }
KERNEL(stack) {
  int saved, *own = (int*)alloca(4 * (threadIdx.x + 5 + n));
  asm volatile("{ .reg .u64 top, more; stacksave.u64 top; alloca.u64 more, 64; st.local.u32 [more], 1;"
               "ld.local.u32 %0, [more]; stackrestore.u64 top; }" : "=r"(saved) :: "memory");
  for (int i = 0; i < 5; i++) own[i] = saved;
  data[threadIdx.x] = descend(4, own);
}
KERNEL(library) {
  if (threadIdx.x > 2) return;
  char* text = (char*)malloc(8 + n);
  text[0] = 'a' + n, text[1] = 0;
  printf("%s %*d %f %p\n", text, 3 + n, data[0], 1.5, text);
  assert(n < 2);
  free(text);
}
"""


class Sample(NamedTuple):
    ptx: str
    kernel: str
    args: list
    grid: int = 1
    block: int = 32
    cluster: int | None = None
    shared: int = 0
    bit_exact: bool = False


class _Recorder:
    """It stands in for a module, and notes the launch."""

    def __init__(self, ptx):
        self.ptx = ptx

    def launch(self, kernel, args, **shape):
        self.sample = Sample(self.ptx, kernel, args, **shape)


def _recorded(ptx, launch):
    launch(recorder := _Recorder(ptx))
    return recorder.sample


def _declaring(rng):
    return Sample(DECLARING, "k", [np.zeros(64, np.uint32)], 2, 64, shared=1024)


def _arithmetic(rng):
    kernels = FormKernels(rng.sample(SM_90_FORMS, 6) + rng.sample(SM_100_FORMS, 1), 128, "sm_100a")
    return _recorded(kernels.text, lambda recorder: kernels._run(recorder, seed=0))


def _clusters(rng):
    name = rng.choice(list(cluster_kernels.BODIES))
    return _recorded(cluster_kernels.ptx_of(name), cluster_kernels.changes)


def _tensor_copies(rng):
    case = rng.choice(rng.choice(list(tensor_copies.CASES.values())))
    return _recorded(case.ptx, lambda recorder: case.run(recorder, encode_tiled(*case.encoding)))


@cache
def _matrix_cases(group):
    return list(cases.GROUPS[group]())


def _matrices(group):
    def draw(rng):
        case = rng.choice(_matrix_cases(group))
        sample = _recorded(module([case.text], cases.HOPPER).text, lambda each: case.run(each, trials=2))
        return sample._replace(bit_exact=rng.random() < 0.3)

    return draw


def _tensor_memory(rng):
    if rng.random() < 0.75:
        case = Product(**rng.choice(PRODUCTS))
        images, body, blocks = case.images, case.body(), case.blocks
    else:
        images, blocks = Images(2), rng.choice((1, 2))
        shape = rng.choice(("128x256b", "4x256b", "32x128b.warpx4", "128x256b.b8x16.b6x16_p32"))
        descriptor = images.place(0, 1024, np.zeros((128, 32), np.uint8), rng.choice((16, 128)))
        body = f"add.u64 %a, %sm, {descriptor:#x}; tcgen05.cp.cta_group::{blocks}.{shape} [%tm+8], %a;"
    args = [images.shared, images.tensor]
    return Sample(
        kernel_text(body, blocks), "k", args, len(images.tensor), 128, blocks, 0, rng.random() < 0.3
    )


@cache
def _modules(source, arch):
    """One for each kernel, so that a change falls in the kernel that runs."""
    ptx = Toolchain().compile_with_ptx(source, arch)[1].partition(".section")[0]  # which only has names
    entry = re.compile(r"^\.visible \.entry (\w+)\(.*?^}", re.MULTILINE | re.DOTALL)
    return [
        (entry.sub("", ptx[: it.start()]) + it[0] + entry.sub("", ptx[it.end() :]), it[1])
        for it in entry.finditer(ptx)
    ]


def _compiled(source, arch="sm_90a", second=lambda rng: rng.choice((0, 0, 1, 2)), block=128):
    """The kernels take an array, and then what `second` draws."""

    def draw(rng):
        ptx, kernel = rng.choice(_modules(source, arch))
        threads = 160 if kernel == "specialised" else block
        return Sample(ptx, kernel, [np.arange(8192, dtype=np.int32), second(rng)], 4, threads)

    return draw


def _checks(*names):
    return "".join((TESTS / "kernel/checks" / name).read_text() for name in ("common.cuh", *names))


FAMILIES = {
    "declarations": _declaring,
    "arithmetic": _arithmetic,
    "calls": _compiled(_CALLS, block=40),
    "cooperation": _compiled(
        (TESTS / "ptx/threads/cooperation.cu").read_text(),
        second=lambda rng: np.frombuffer(rng.randbytes(4096), np.uint32).copy(),
        block=96,
    ),
    "barriers": _compiled(_checks("barriers.cu")),
    "pipelines": _compiled(_checks("hopper.cu")),
    "clusters": _clusters,
    "tensor-copies": _tensor_copies,
    **{group: _matrices(group) for group in cases.GROUPS},
    "tcgen05": _tensor_memory,
    "tensor-pipelines": _compiled(_checks("blackwell.cu"), "sm_100a"),
}
"""Each draws a `Sample` with a `random.Random`."""
