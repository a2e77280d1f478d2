"""A wgmma adds to its registers in place where it can. No program may be able to tell."""

import random

import numpy as np
import pytest
from ptx.handwritten import run_body

THREADS, REGISTERS = 384, 10
USUAL = list(range(8))
ONES_IN_SHARED_MEMORY = """
    mov.b32 %r1, 0x3c003c00; mov.u32 %r2, tile; rem.u32 %r3, %t, 128; mad.lo.u32 %r2, %r3, 4, %r2;
    st.shared.b32 [%r2], %r1; bar.sync 0;"""
DESCRIPTOR = 1024 // 16 | 128 // 16 << 16 | 256 // 16 << 32


class Program:
    """PTX, and what each thread's registers should hold. A and B are all ones, so a wgmma adds 16."""

    def __init__(self):
        self.expected = np.arange(THREADS)[:, None] + 1000.0 * np.arange(REGISTERS)
        self.lines = [f".reg .f32 %a<{REGISTERS}>;", ONES_IN_SHARED_MEMORY]
        for register in range(REGISTERS):
            self.lines.append(f"cvt.rn.f32.u32 %a{register}, %t;")
            self.lines.append(f"add.f32 %a{register}, %a{register}, {1000.0 * register};")

    def multiply(self, registers, accumulates, threads):
        names = ", ".join(f"%a{each}" for each in registers)
        operands = f"{{{names}}}, {{%r1, %r1, %r1, %r1}}, {DESCRIPTOR}, {int(accumulates)}, 1, 1, 0"
        self._add(f"wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {operands};", threads)
        self.expected[:threads, registers] = 16 + accumulates * self.expected[:threads, registers]

    def move(self, target, source, threads):
        self._add(f"mov.b32 %a{target}, %a{source};", threads)
        self.expected[:threads, target] = self.expected[:threads, source]

    def run(self):
        stores = [f"st.global.f32 [%d1 + {4 * each}], %a{each};" for each in range(REGISTERS)]
        body = "\n".join([*self.lines, f"mad.wide.u32 %d1, %t, {4 * REGISTERS}, %data;", *stores])
        data = np.zeros((THREADS, REGISTERS), np.float32)
        return run_body(body, data, ".shared .align 1024 .b8 tile[512];", "sm_90a", block=THREADS)

    def _add(self, instruction, threads):
        """For the first `threads` threads. The others branch around it."""
        label = f"past_{len(self.lines)}"
        self.lines.append(f"setp.ge.u32 %p1, %t, {threads}; @%p1 bra {label}; {instruction} {label}:")


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_multiplies_moves_and_branches_gives_each_register_its_value(seed):
    choose, program = random.Random(seed), Program()
    for _ in range(24):
        if choose.random() < 0.7:
            others = [choose.sample(USUAL, 8), choose.sample(range(REGISTERS), 8)]
            registers = choose.choice([USUAL] * 6 + others)
            program.multiply(registers, choose.random() < 0.9, choose.choice([128, 256, *[THREADS] * 4]))
        else:
            program.move(*choose.sample(range(REGISTERS), 2), choose.choice([5, 128, THREADS, THREADS]))
    assert (program.run() == program.expected).all()


def test_a_register_can_get_its_old_value_back_after_a_multiply():
    program = Program()
    program.move(9, 8, threads=5)  # the threads part, and so save their registers
    program.move(8, 0, THREADS)
    program.multiply(USUAL, True, THREADS)
    program.move(0, 8, THREADS)
    program.move(9, 8, threads=5)
    assert (program.run() == program.expected).all()
