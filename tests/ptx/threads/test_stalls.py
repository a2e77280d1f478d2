"""Threads that can never go on are a finding, and threads that only take long are a limit."""

from time import monotonic

import numpy as np
import pytest

from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import KernelFault, LimitReached

SOURCE = r"""
#include <cassert>
#include <cuda/barrier>
#define KERNEL(name) extern "C" __global__ void name(int *out)
#define T threadIdx.x
__device__ void wait(unsigned long long *barrier) {
  asm volatile("{ .reg .pred p; L: mbarrier.try_wait.parity.b64 p, [%0], 0; @!p bra L; }" ::"l"(barrier));
}
__device__ __noinline__ int forever(int *p) { return *p + forever(p + (*p != 0)) * 3; }

KERNEL(two_barriers_in_a_warp) {
  if (T % 2) { out[T] = 1; asm volatile("bar.sync 0;"); out[T + 64] = 2; }
  else { asm volatile("bar.cta.sync 0;"); }  // two_barriers_in_a_warp
}
KERNEL(shuffle_against_barrier) {
  if (T % 32 < 16) out[T] = __shfl_xor_sync(~0u, out[T], 1);  // shuffle_against_barrier
  __syncthreads();
}
KERNEL(mask_without_the_lane) { __syncwarp(0xffff + out[0]); }  // mask_without_the_lane
KERNEL(count_too_high) { asm volatile("bar.sync 1, 96;"); }  // count_too_high
KERNEL(different_barriers) { asm volatile("bar.sync %0, 64;" ::"r"(T / 32)); }  // different_barriers
KERNEL(bytes_missing) {
  __shared__ unsigned long long barrier;
  if (T == 0) {
    asm volatile("mbarrier.init.b64 [%0], 1; mbarrier.arrive.expect_tx.b64 _, [%0], 16384;"
                 "mbarrier.complete_tx.b64 [%0], 12288;" ::"l"(&barrier));
  }
  __syncthreads();
  if (T < 32) wait(&barrier);  // bytes_missing
  __syncthreads();
}
KERNEL(arrival_missing) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (T == 0) init(&barrier, 65);
  __syncthreads();
  barrier.arrive_and_wait();  // arrival_missing
}
KERNEL(never_initialised) { __shared__ unsigned long long barrier; wait(&barrier); }  // never_initialised
KERNEL(failed_assert) { assert(T < 60); }  // failed_assert
KERNEL(trapped) { if (T == 5) __trap(); }  // trapped
KERNEL(double_free) { int *p = (int *)malloc(4); free(p); free(p + out[0]); }  // double_free

KERNEL(endless) { for (;;) out[T] += 1, __syncthreads(); }  // endless
KERNEL(polling) { while (*(volatile int *)out == 0) {} }  // polling
KERNEL(waits_for_the_grid) {
  if (T) return;
  atomicAdd(out, 1);
  while (*(volatile int *)out < gridDim.x) {}  // waits_for_the_grid
  atomicAdd(out + 1, 1);
}
KERNEL(recursing) { out[1] = forever(out); }  // recursing

KERNEL(gives_up) {
  __shared__ unsigned long long barrier;
  if (T == 0) asm volatile("mbarrier.init.b64 [%0], 1;" ::"l"(&barrier));
  __syncthreads();
  int done = 0, tries = 0;
  for (; !done && tries < 300; ++tries) {
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.b64 p, [%1], 0; selp.s32 %0, 1, 0, p; }"
                 : "=r"(done) : "l"(&barrier));
  }
  out[T] = tries;
}
KERNEL(waits_for_the_clock) {
  for (long long start = clock64(); clock64() - start < 2000000000;) {}
  out[T] = 300;
}
KERNEL(prints) {
  if (T < 2) printf("%d|%5.2f|%s|%-3c|%#llx|%*u|%%|%e\n",
                    -(int)T, T + 0.5, T ? "one" : "zero", 'a' + T, 1ull << 40, 3, T, 1e9);
}
"""


@pytest.fixture(scope="module")
def ptx(toolchain):
    return toolchain.compile_with_ptx(SOURCE, "sm_90")[1]


def launch(ptx, kernel, **options):
    module, out = InterpretedModule(ptx), np.zeros(128, np.int32)
    module.launch(kernel, [out], block=64, **options)
    return out, module.printed


def marked_lines(sites):
    """The comments on the outermost lines of some sites."""
    return [SOURCE.splitlines()[site.stack[-1].line - 1].rpartition("// ")[2] for site in sites]


@pytest.mark.parametrize(
    ("kernel", "kind", "words"),
    [
        ("two_barriers_in_a_warp", "divergent", "other lanes of its warp wait at another one"),
        ("shuffle_against_barrier", "divergent", "the lanes 0xffff0000 of its mask 0xffffffff"),
        ("mask_without_the_lane", "divergent", "with the mask 0x0000ffff, which leaves it out"),
        ("count_too_high", "deadlock", "barrier 1, which expects 96 threads; 64 arrived"),
        ("different_barriers", "deadlock", "expects 64 threads; 32 arrived"),
        ("bytes_missing", "deadlock", "expects 16,384 bytes; 12,288 arrived"),
        ("arrival_missing", "deadlock", "expects 65 arrivals; 64 came"),
        ("never_initialised", "uninitialized", "has not been initialised"),
        ("failed_assert", "trap", "Thread 60 of block 0 fails the assertion `T < 60`"),
        ("trapped", "trap", "Thread 5 of block 0 executes trap"),
        ("double_free", "out-of-bounds", "no live block"),
    ],
)
def test_a_kernel_that_cannot_go_on_is_a_finding_at_its_line(ptx, kernel, kind, words):
    with pytest.raises(KernelFault) as caught:
        launch(ptx, kernel)
    finding = caught.value.finding
    assert finding.kind == kind
    assert words in finding.message
    assert marked_lines(finding.sites)[0] == kernel


@pytest.mark.parametrize("kernel", ["endless", "polling", "recursing"])
def test_an_endless_kernel_stops_at_a_limit_and_says_where_it_was(ptx, kernel):
    with pytest.raises(LimitReached) as caught:
        launch(ptx, kernel, max_steps=20_000)
    assert marked_lines(caught.value.sites) == [kernel]


def test_polling_that_no_thread_will_end_stops_long_before_any_limit(ptx):
    with pytest.raises(LimitReached, match="none of its running threads will change"):
        launch(ptx, "polling", max_steps=20_000)


def test_blocks_that_wait_for_one_another_must_all_fit_on_the_device(ptx):
    assert launch(ptx, "waits_for_the_grid", grid=512, max_steps=20_000)[0][:2].tolist() == [512, 512]
    with pytest.raises(KernelFault, match="hold 512 of the 520 blocks") as caught:
        launch(ptx, "waits_for_the_grid", grid=520, max_steps=20_000)
    assert marked_lines(caught.value.finding.sites)[0] == "waits_for_the_grid"


def test_an_endless_kernel_stops_at_the_deadline(ptx):
    with pytest.raises(LimitReached, match="at the time limit"):
        launch(ptx, "endless", deadline=monotonic() + 0.1)


@pytest.mark.parametrize("kernel", ["gives_up", "waits_for_the_clock"])
def test_a_wait_that_ends_by_itself_is_no_deadlock(ptx, kernel):
    out, _ = launch(ptx, kernel)
    assert (out[:64] == 300).all()


def test_printf_formats_as_c_does_in_the_order_of_the_threads(ptx):
    _, printed = launch(ptx, "prints")
    assert printed.decode().splitlines() == [
        "0| 0.50|zero|a  |0x10000000000|  0|%|1.000000e+09",
        "-1| 1.50|one|b  |0x10000000000|  1|%|1.000000e+09",
    ]
