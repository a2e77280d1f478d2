"""Kernels for clusters of four blocks, which run the same way on a GPU and in the interpreter."""

import random

import numpy as np

BLOCKS, THREADS = 8, 64

# Each block owns 2,048 bytes at %data. It starts with the first half of them in `tile`, which is also where
# its results go. %own is a thread's 16 bytes of the tile, and %next is the rank of the next block.
TEMPLATE = """\
.version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 data) .reqnctapercluster 4 {{
    .shared .align 1024 .b8 tile[1024]; .shared .align 128 .b8 spare[1024]; .shared .align 8 .b64 full;
    .reg .pred %p, %first; .reg .b16 %h; .reg .b32 %r<9>, %t, %rank, %next, %own;
    .reg .b64 %d<9>, %data, %mine;
    ld.param.u64 %data, [data]; mov.u32 %r1, %ctaid.x; mad.wide.u32 %data, %r1, 2048, %data;
    mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0; mad.wide.u32 %mine, %t, 16, %data;
    mov.u32 %rank, %cluster_ctarank; add.u32 %next, %rank, 1; and.b32 %next, %next, 3;
    mov.u32 %own, tile; mad.lo.u32 %own, %t, 16, %own;
    ld.v4.u32 {{%r1, %r2, %r3, %r4}}, [%mine]; st.shared.v4.u32 [%own], {{%r1, %r2, %r3, %r4}};
    mov.u32 %r5, spare; mad.lo.u32 %r5, %t, 16, %r5; st.shared.v4.u32 [%r5], {{%r4, %r3, %r2, %r1}};
    @%first mbarrier.init.shared.b64 [full], 1;
    fence.mbarrier_init.release.cluster; fence.proxy.async;
    barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;
    {body}
    barrier.cluster.arrive.release; barrier.cluster.wait.acquire;
    ld.shared.v4.u32 {{%r1, %r2, %r3, %r4}}, [%own]; st.v4.u32 [%mine], {{%r1, %r2, %r3, %r4}};
}}
"""
COUNTED = "mbarrier::complete_tx::bytes"
NEXT_BLOCK = """mov.u32 %r6, tile; mapa.shared::cluster.u32 %r6, %r6, %next;
    mov.u32 %r7, full; mapa.shared::cluster.u32 %r7, %r7, %next; mapa.shared::cluster.u32 %r8, %own, %next;"""
GLOBAL_REDUCTIONS = "add.f32 add.f64 add.noftz.f16 add.noftz.bf16 min.f16 max.bf16 min.s64 dec.u32 and.b64"
PREFETCHES = """prefetch.tensormap [%data];
    cp.async.bulk.prefetch.tensor.2d.L2.global.tile [%data, {0, %t}];
    cp.async.bulk.prefetch.tensor.2d.L2.global [%data, {-8, 99999}];"""
FINISH_GROUP = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"


def receive(size):
    return f"""@%first mbarrier.arrive.expect_tx.shared.b64 _, [full], {size};
    again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p, [full], 0; @!%p bra again;"""


def _map_from_zeros(element, size, before_copy=""):
    """Rows of 64 bytes from the second half of the block's data, through a map at the start of the first."""
    fields = f"""global_address.b64 %d1; rank.b32 1; box_dim.b32 0, {64 // size}; box_dim.b32 1, 16;
        global_dim.b32 0, {48 // size}; global_dim.b32 1, 15; global_stride.b64 0, 64;
        element_stride.b32 0, 1; element_stride.b32 1, 2; elemtype.b32 {element};
        interleave_layout.b32 0; swizzle_mode.b32 2; fill_mode.b32 {int(element > 5)}"""
    edits = ""
    for field in fields.split(";"):
        name, operands = field.split(maxsplit=1)
        edits += (
            f"@%first tensormap.replace.tile.{name.replace('.', '.shared::cta.b1024.')} [spare], {operands};"
        )
    return f"""st.shared.v4.u32 [%r5], {{0, 0, 0, 0}}; bar.sync 0; add.u64 %d1, %data, 1024; {edits}
    bar.sync 0; setp.lt.u32 %p, %t, 32;
    @%p tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
        [%data], [spare], 128;
    bar.sync 0; fence.proxy.tensormap::generic.acquire.gpu [%data], 128; {before_copy}
    @%first cp.async.bulk.tensor.2d.shared::cluster.global.tile.{COUNTED} [tile], [%data, {{0, 1}}], [full];
    {receive(512)}"""


BODIES = {
    "addresses": f"""{NEXT_BLOCK} getctarank.shared::cluster.u32 %r1, %r8; sub.u32 %r2, %r8, %own;
        cvta.shared.u64 %d1, tile; mapa.u64 %d2, %d1, %next; getctarank.u64 %r3, %d2;
        isspacep.shared %p, %d2; selp.u32 %r4, 1, 2, %p; st.shared.v4.u32 [%own], {{%r1, %r2, %r3, %r4}};""",
    "remote_accesses": f"""{NEXT_BLOCK} ld.shared::cluster.u32 %r1, [%r8];
        st.shared::cluster.u32 [%r8+4], %r1; red.shared::cluster.add.u32 [%r6+8], %r2;
        cvt.u64.u32 %d1, %own; cvta.shared.u64 %d1, %d1; mapa.u64 %d1, %d1, %next; st.u32 [%d1+12], %rank;""",
    "exits_count_as_arrived": f"""setp.ge.u32 %p, %t, 32; @%p exit; setp.eq.u32 %p, %rank, 3; @%p exit;
        rem.u32 %next, %next, 3; {NEXT_BLOCK} st.shared::cluster.u32 [%r8], %r2;""",
    "remote_arrival": f"""{NEXT_BLOCK} st.shared::cluster.u32 [%r8], %r3; fence.acq_rel.cluster; bar.sync 0;
        @%first mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r7];
        again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p, [full], 0; @!%p bra again;
        ld.shared.u32 %r1, [%own]; st.shared.u32 [%own+4], %r1;""",
    "multicast": f"""mov.u32 %r6, tile; mad.lo.u32 %r6, %rank, 256, %r6; mov.u16 %h, 15;
        @%first cp.async.bulk.shared::cluster.global.{COUNTED}.multicast::cluster
            [%r6], [%data+1024], 208, [full], %h; {receive(4 * 208)}""",
    "block_to_block": f"""{NEXT_BLOCK}
        @%first cp.async.bulk.shared::cluster.shared::cta.{COUNTED} [%r6+32], [spare+16], 512, [%r7];
        {receive(512)}""",
    "each_thread_its_own_size": f"""and.b32 %r1, %t, 16; add.u64 %d1, %mine, 1024;
        cp.async.bulk.prefetch.L2.global [%data], 64;
        cp.async.bulk.global.shared::cta.bulk_group [%d1], [%r5], %r1; {FINISH_GROUP}""",
    "st.async": f"""{NEXT_BLOCK} st.async.weak.shared::cluster.{COUNTED}.v2.b32 [%r8], {{%r4, %t}}, [%r7];
        st.async.weak.shared::cluster.{COUNTED}.b32 [%r8+12], %rank, [%r7]; {receive(12 * THREADS)}""",
    **{
        f"red.async.{form}": f"""{NEXT_BLOCK}
        red.async.relaxed.cluster.shared::cluster.{COUNTED}.{form} [%r6+4], %r3, [%r7];
        {receive(4 * THREADS)}"""
        for form in ("add.u32", "min.s32", "xor.b32")
    },
    **{
        f"reduce_in_cluster.{form}": f"""{NEXT_BLOCK}
        @%first cp.reduce.async.bulk.shared::cluster.shared::cta.{COUNTED}.{form} [%r6], [spare], 256, [%r7];
        {receive(256)}"""
        for form in ("add.u64", "max.s32", "inc.u32", "or.b32")
    },
    **{
        f"reduce_in_global.{form}": f"""
        @%first cp.reduce.async.bulk.global.shared::cta.bulk_group.{form} [%data+1024], [spare], 256;
        {FINISH_GROUP}"""
        for form in GLOBAL_REDUCTIONS.split()
    },
    **{
        f"map_from_zeros.{element}": _map_from_zeros(element, size)
        for element, size in ((0, 1), (5, 8), (6, 2), (8, 4), (9, 8), (10, 2), (11, 4))
    },
    "prefetches": _map_from_zeros(6, 2, PREFETCHES),
}


def ptx_of(name):
    return TEMPLATE.format(body=BODIES[name])


def changes(kernels):
    """The bits that a kernel flips in its data."""
    rng = random.Random(1)
    before = np.array(
        [rng.choice((0, 0x80, 0x7F, 0xFF, *rng.randbytes(5))) for _ in range(2048 * BLOCKS)], "u1"
    )
    data = before.copy()
    kernels.launch("k", [data], grid=BLOCKS, block=THREADS)
    return data ^ before
