"""Wrong kernels and unknown instructions are errors that name the thread, never guesses."""

import re

import numpy as np
import pytest

from fragprobe.sass import BudgetExceeded, EmulationError, Fault, Module, Unsupported, scheduler

TYPES = {"u16": "unsigned short", "s16": "short", "u32": "unsigned", "s32": "int", "s64": "long long"}
TYPES["u64"] = "unsigned long long"

# Each kernel has `int *p`, `int n` and its thread's number `t`.
KERNELS = {
    "store": "p[t + n] = t;",
    "misaligned": "*(int *)((char *)p + 4 * t + 2 * (t == n)) = t;",
    "null": "*(t == n ? (int *)(size_t)p[0] : p + t + 1) = 0;",
    "trap": "if (t == n) __trap(); p[t] = 1;",
    "asserts": "assert(t != n); p[t] = 1;",
    "prints": 'if (t == n) printf("%d", t);',
    "endless": "while (((volatile int *)p)[t] != n);",
    "global_table": "p[t] = in_global[t == n ? 4 : t & 3];",
    "constant_table": "p[t] = in_constant[t == n ? 4 : t & 3];",
    "unwritten_local": "int l[40]; for (int i = 0; i < n; ++i) l[i] = p[i]; p[t] = l[t];",
    "unwritten_shared": "SHARED(n); p[t] = s[t];",
    "unwritten_address": "SHARED(n); p[s[t] & 31] = 1;",
    "unwritten_branch": "SHARED(n); for (int i = s[t]; i > 0; i = p[i]) p[i + 1] = i;",
    "discarded": "SHARED(n); p[t] = t < n ? s[t] * s[t] : 7;",
    "half_written": "SHARED(0); ((volatile short *)s)[2 * t] = t; p[t] = s[t] * 3 + 1 & n;",
    "absent_lane": "if (t < 16) p[t] = __shfl_sync(0xffff, t, t + n);",
    "deadlock": 'if (t < n) asm volatile("bar.sync 1;"); else asm volatile("bar.sync 2;");',
    "nested": "int x = p[t]; for (int i = 0; i < n; ++i) { for (int k = x & 3; k; --k) "
    "if (p[32 + k] == t) goto out; x += p[i]; } x = x / n; out: p[t] = x;",
    "counts": "if (!t) p[0] = counter += n;",
    "multiply": 'asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %2}, {%2}, {%0, %1};"'
    ' : "+r"(p[t]), "+r"(p[t + 32]) : "r"(n));',
    **{
        f"{name}_{kind}": f"{c} *q = ({c} *)p; q[t] = q[t + 32] {op} q[t];"
        for kind, c in TYPES.items()
        for name, op in (("divide", "/"), ("modulo", "%"))
    },
    "divide_twice": "p[t] = n / p[t] + t % p[t];",
    "guarded_division": "p[t] = p[t] ? n / p[t] : -1;",
    "guarded_in_loop": "int r = -1, d = p[t]; for (int i = 0; i < n; ++i) "
    "if (d && p[32 + i]) r += i / d; p[t] = r;",
    "float_division": "((float *)p)[t] = 1.0f / p[t];",
}
PRELUDE = """
#include <assert.h>
#include <stdio.h>
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define SHARED(n) __shared__ volatile int s[32]; if (t < n) s[t] = 0
__device__ int in_global[4] = {1, 2, 3, 4}, counter = 100;
__constant__ int in_constant[4] = {1, 2, 3, 4};
"""


@pytest.fixture(scope="module", params=["sm_80", "sm_120"])
def built(toolchain, request):
    entry = 'extern "C" __global__ void {}(int *p, int n) {{ int t = THREAD; {} }}\n'
    cubin = toolchain.compile(
        PRELUDE + "".join(entry.format(*item) for item in KERNELS.items()), request.param
    )
    return cubin, toolchain.disassemble(cubin)


@pytest.fixture(scope="module")
def module(built):
    return Module(*built)


def launch(module, kernel, n, data=None, **geometry):
    data = np.zeros(64, np.int32) if data is None else data
    module.launch(kernel, [data, np.int32(n)], **geometry)
    return data


@pytest.mark.parametrize(
    ("kernel", "n", "message", "thread"),
    [
        ("store", 40, "out of range: 4 bytes at offset 256 of argument 0, which has 256", 24),
        ("store", -1, "out of range: 4 bytes at offset -4 ", 0),
        ("misaligned", 5, "misaligned", 5),
        ("null", 6, "stray address 0x0", 6),
        ("trap", 7, "trapped", 7),
        ("asserts", 8, "assert(t != n) failed", 8),
        ("global_table", 9, "out of range: 4 bytes at offset 16 of in_global", 9),
        ("constant_table", 10, "index out of range", 10),
        ("unwritten_local", 11, "undefined value reaches global memory", 11),
        ("unwritten_shared", 12, "undefined value reaches global memory", 12),
        ("unwritten_address", 13, "undefined value reaches an address", 13),
        ("unwritten_branch", 14, "undefined value reaches a branch", 14),
        ("half_written", 0x1FFFF, "undefined value reaches global memory", 0),
        ("absent_lane", 1, "undefined value reaches global memory", 15),
    ],
)
def test_a_wrong_kernel_faults_in_the_thread_that_is_wrong(module, kernel, n, message, thread):
    with pytest.raises(Fault, match=re.escape(message)) as caught:
        launch(module, kernel, n)
    assert (caught.value.thread, caught.value.block) == (thread, 0)


def test_a_fault_names_its_block_even_when_blocks_are_not_whole_warps(module):
    with pytest.raises(Fault) as caught:
        launch(module, "trap", 47, grid=3, block=20)
    assert (caught.value.thread, caught.value.block) == (7, 2)
    assert launch(module, "store", 0, grid=3, block=20).tolist() == [*range(60), 0, 0, 0, 0]


def test_undefined_bits_that_are_discarded_do_no_harm(module):
    assert launch(module, "discarded", 3)[:32].tolist() == [0] * 3 + [7] * 29
    assert launch(module, "half_written", 0xFFFF)[:32].tolist() == [3 * t + 1 for t in range(32)]


@pytest.mark.parametrize("dividend", [100, -100])
@pytest.mark.parametrize("kernel", [name for name in KERNELS if name.startswith(("divide", "modulo"))])
def test_division_by_zero_names_its_thread(module, kernel, dividend):
    data = np.full(64, dividend, f"i{int(kernel[-2:]) // 8}" if kernel[-1].isdigit() else "i4")
    data[:32] = np.arange(32) - 19
    with pytest.raises(Fault, match="division by zero") as caught:
        launch(module, kernel, dividend, data)
    assert caught.value.thread == 19


def test_a_division_that_tests_its_divisor_is_no_fault(module):
    assert launch(module, "guarded_division", 6, np.arange(64, dtype="i4"))[:4].tolist() == [-1, 6, 3, 2]
    assert launch(module, "guarded_in_loop", 5, np.arange(64, dtype="i4"))[:3].tolist() == [-1, 9, 3]


def test_a_float_divided_by_zero_is_infinite(module):
    assert launch(module, "float_division", 0).view("f4")[0] == np.inf


def test_an_endless_loop_runs_out_of_steps(module, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_STEPS", 500)
    with pytest.raises(BudgetExceeded, match="500 steps") as caught:
        launch(module, "endless", 0, np.eye(1, 64, 21, "i4")[0])
    assert caught.value.thread == 21


def test_barriers_that_wait_for_each_other_are_a_fault(module):
    with pytest.raises(Fault, match="never reach it"):
        launch(module, "deadlock", 32, block=64)


def test_lanes_that_leave_unannounced_do_not_hold_up_the_rest(built, module):
    cubin, listing = built
    stripped = Module(cubin, re.sub(r"BREAK[^;]*", "NOP", listing))
    results = [launch(x, "nested", 1, np.arange(64, dtype="i4") % 32).tolist() for x in (module, stripped)]
    assert results[0] == results[1]


def test_variables_keep_their_values_between_launches(built):
    module = Module(*built)
    assert [launch(module, "counts", 5)[0] for _ in range(2)] == [105, 110]


def test_the_multiply_is_never_modelled(module):
    with pytest.raises(Unsupported, match=r"not emulated.*HMMA"):
        launch(module, "multiply", 0)


def test_printf_matters_only_when_it_is_reached(module):
    launch(module, "prints", -1)
    with pytest.raises(Unsupported, match="vprintf"):
        launch(module, "prints", 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("S2R ", "S3R ", "unknown opcode"),
        ("STG.E", "STG.E.NOVEL", "unknown modifier"),
        ("SR_TID.X", "SR_CLOCKLO", "unknown special register"),
        ("SR_TID.X", "SR_TID.X, R0", "unknown operands"),
        (".64]", ".64{1}]", "unknown operand"),
        (".64]", ".96]", "unknown address modifier"),
    ],
)
def test_an_unknown_form_is_quoted(built, old, new, message):
    cubin, listing = built
    with pytest.raises(Unsupported, match=f"{message}.*`.*{re.escape(new)}"):
        launch(Module(cubin, listing.replace(old, new)), "store", 0)


@pytest.mark.parametrize(
    ("kernel", "args", "message"),
    [
        ("missing", [], "no kernel named missing"),
        ("store", [np.zeros(32, "i4"), np.int64(0)], r"\[8, 4\] bytes, not \[8, 8\]"),
        ("store", [np.zeros(64, "i4")[::2], np.int32(0)], "not contiguous"),
    ],
)
def test_a_launch_has_to_match_the_kernel(module, kernel, args, message):
    with pytest.raises(EmulationError, match=message):
        module.launch(kernel, args)


def test_a_truncated_cubin_is_refused(built):
    with pytest.raises(EmulationError, match="truncated"):
        Module(built[0][:1000], built[1])
