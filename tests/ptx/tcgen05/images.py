"""Run tcgen05 instructions on images of shared and tensor memory that a test has laid out itself.

Nothing here uses the catalogue or the descriptor code: it follows the ISA's tables and CUTLASS's traits.
"""

import ml_dtypes
import numpy as np

from fragprobe.kernel.arrays import InterpretedModule

SHARED = 32 * 1024
WORDS = ", ".join(f"%w{number}" for number in range(64))

# In `body`, %tm is the first column of tensor memory, and %sm is to be added to a descriptor.
KERNEL = """\
.version 8.8
.target sm_100a
.address_size 64
.visible .entry k(.param .u64 shared_image, .param .u64 tensor_image) {{
    .shared .align 1024 .b8 image[{shared}];
    .shared .align 8 .b64 done;
    .shared .b32 slot;
    .reg .pred %p, %yes, %no, %issues;
    .reg .b16 %both;
    .reg .b32 %t, %block, %i, %at, %tm, %own, %r<4>, %w<64>;
    .reg .b64 %from, %words, %sm, %a, %b, %x;
    mov.u32 %t, %tid.x;
    mov.u32 %block, %ctaid.x;
    setp.eq.u32 %yes, 0, 0;
    not.pred %no, %yes;
    mov.b16 %both, 3;

    ld.param.u64 %from, [shared_image];
    mad.wide.u32 %from, %block, {shared}, %from;
    mul.lo.u32 %i, %t, 16;
FILL:
    mad.wide.u32 %x, %i, 1, %from;
    ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%x];
    mov.u32 %at, image;
    add.u32 %at, %at, %i;
    st.shared.v4.b32 [%at], {{%r0, %r1, %r2, %r3}};
    add.u32 %i, %i, 2048;
    setp.lt.u32 %p, %i, {shared};
    @%p bra FILL;
    fence.proxy.async;
    mov.u32 %at, image;
    bfe.u32 %at, %at, 4, 14;
    cvt.u64.u32 %sm, %at;

    setp.eq.u32 %p, %t, 0;
    @%p mbarrier.init.shared.b64 [done], {issuers};
    setp.lt.u32 %p, %t, 32;
    @%p tcgen05.alloc.cta_group::{blocks}.sync.aligned.shared::cta.b32 [slot], 256;
    bar.sync 0;
    ld.shared.b32 %tm, [slot];
    and.b32 %own, %t, 96;
    mad.lo.u32 %own, %own, 65536, %tm;
    ld.param.u64 %words, [tensor_image];
    mad.lo.u32 %i, %block, 128, %t;
    mad.wide.u32 %words, %i, 1024, %words;
    mov.u32 %i, 0;
WRITE:
    mad.wide.u32 %x, %i, 4, %words;
    {loads}
    add.u32 %at, %own, %i;
    tcgen05.st.sync.aligned.32x32b.x64.b32 [%at], {{{words}}};
    add.u32 %i, %i, 64;
    setp.lt.u32 %p, %i, 256;
    @%p bra WRITE;
    tcgen05.wait::st.sync.aligned;
    tcgen05.fence::before_thread_sync;
    barrier.cluster.arrive;
    barrier.cluster.wait;
    tcgen05.fence::after_thread_sync;

    rem.u32 %i, %block, {blocks};
    mad.lo.u32 %i, %i, 128, %t;
    setp.lt.u32 %issues, %i, {issuers};
    @!%issues bra WAIT;
    {body}
    tcgen05.commit.cta_group::{blocks}.mbarrier::arrive::one.shared::cluster{commit};
WAIT:
    mbarrier.try_wait.parity.shared.b64 %p, [done], 0;
    @!%p bra WAIT;
    tcgen05.fence::after_thread_sync;

    mov.u32 %i, 0;
READ:
    add.u32 %at, %own, %i;
    tcgen05.ld.sync.aligned.32x32b.x64.b32 {{{words}}}, [%at];
    tcgen05.wait::ld.sync.aligned;
    mad.wide.u32 %x, %i, 4, %words;
    {stores}
    add.u32 %i, %i, 64;
    setp.lt.u32 %p, %i, 256;
    @%p bra READ;
    barrier.cluster.arrive;
    barrier.cluster.wait;
    setp.lt.u32 %p, %t, 32;
    @%p tcgen05.dealloc.cta_group::{blocks}.sync.aligned.b32 %tm, 256;
}}
"""

NUMPY_TYPES = {
    "f32": np.float32,
    "tf32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
    "ue4m3": ml_dtypes.float8_e4m3fn,
    "s8": np.int8,
    "u8": np.uint8,
    "s32": np.int32,
}
SWIZZLE_FIELD = {16: 0, 32: 6, 64: 4, 128: 2, "atoms": 1}


def kernel_text(body, blocks=1, issuers=1):
    quads = [("{" + ", ".join(f"%w{4 * i + j}" for j in range(4)) + "}", f"[%x+{16 * i}]") for i in range(16)]
    return KERNEL.format(
        shared=SHARED,
        body=body,
        blocks=blocks,
        issuers=issuers,
        words=WORDS,
        loads="\n".join(f"ld.global.v4.b32 {quad}, {address};" for quad, address in quads),
        stores="\n".join(f"st.global.v4.b32 {address}, {quad};" for quad, address in quads),
        commit=".multicast::cluster.b64 [done], %both" if blocks == 2 else ".b64 [done]",
    )


class Images:
    """The memories of some blocks. They start full of noise, so that a stray read or write shows."""

    def __init__(self, count=1, seed=0):
        self.random = np.random.default_rng(seed)
        self.shared = self.random.integers(0, 256, (count, SHARED), np.uint8)
        self.tensor = self.random.integers(0, 2**32, (count, 128, 256), np.uint32)

    def run(self, body, blocks=1, issuers=1, bit_exact=False, **options):
        """Tensor memory afterwards. `blocks` is the cta_group."""
        after, module = (
            self.tensor.copy(),
            InterpretedModule(kernel_text(body, blocks, issuers), bit_exact=bit_exact),
        )
        module.launch(
            "k", [self.shared, after], grid=len(after), block=128, cluster=(blocks, 1, 1), **options
        )
        return after

    def place(self, block, start, data, span=16, major="k"):
        """Lay out rows of bytes, and return the descriptor. For the major mn, a row is one k."""
        width = 128 if span == "atoms" else span
        rows, panels = len(data), -(-data.shape[1] // width)
        padded = np.zeros((-(-rows // 8) * 8, panels * width), np.uint8)
        padded[:rows, : data.shape[1]] = data
        plain = padded.reshape(-1, panels, width).swapaxes(0, 1).ravel()
        address = np.arange(len(plain))
        if span == "atoms":
            address ^= (address // 128 % 4) * 32
        else:
            address ^= (address // 128 % (span // 16)) * 16
        self.shared[block, start + address] = plain
        leading, stride = len(padded) * width, (4 if span == "atoms" else 8) * width
        if major == "mn" and span == 16:
            leading, stride = stride, leading
        return start // 16 | leading // 16 << 16 | stride // 16 << 32 | 1 << 46 | SWIZZLE_FIELD[span] << 61


def codes(numbers, dtype):
    typed = np.ascontiguousarray(numbers).astype(NUMPY_TYPES[dtype])
    return typed.view(f"u{typed.itemsize}")


def packed(values, bits, padded=False):
    """Rows of narrow values as bytes, lowest first. With padding, every 16 values fill 16 bytes."""
    single = (values[..., None] >> np.arange(bits) & 1).astype(np.uint8)
    if padded:
        single = single.reshape(len(values), -1, 16 * bits)
        single = np.pad(single, ((0, 0), (0, 0), (0, 128 - 16 * bits)), constant_values=1)
    return np.packbits(single.reshape(len(values), -1), axis=1, bitorder="little")
