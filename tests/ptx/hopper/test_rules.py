"""What the ISA says of clusters and bulk copies, where a card cannot show it."""

import numpy as np
import pytest
from ptx.handwritten import finding_of, module_text, run_body
from ptx.hopper.cluster_kernels import COUNTED, FINISH_GROUP

from fragprobe.ir.codes import Code, Order, Proxy, Space
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import MalformedPtx, NotImplementedPtx

SHARED = ".shared .align 128 .b8 tile[256]; .shared .align 8 .b64 full;"
START = f"""{SHARED} mov.u32 %r9, %cluster_ctarank; setp.eq.u32 %p8, %r9, 0;
    mbarrier.init.shared.b64 [full], 1; barrier.cluster.arrive; barrier.cluster.wait;"""
WAIT = "again: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra again;"
LOAD = f"cp.async.bulk.shared::cluster.global.{COUNTED}"
TENSOR_LOAD = f"cp.async.bulk.tensor.1d.shared::cluster.global.{COUNTED}"
TRIMMED_LOAD = f"cp.async.bulk.shared::cta.global.{COUNTED}.ignore_oob"
FILL = "st.shared.v4.u32 [tile], {7, 7, 7, 7};"
STORE = "cp.async.bulk.global.shared::cta.bulk_group [%data], [tile], 16;"
SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
PAIR = {"grid": 2, "block": 1, "cluster": (2, 1, 1)}


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (f"{LOAD} [tile], [%data], 24, [full];", "misaligned", "24 bytes, which is not a multiple of 16"),
        (f"{LOAD} [tile+8], [%data], 16, [full];", "misaligned", "not a multiple of 16"),
        (f"{LOAD} [tile], [%data+8], 16, [full];", "misaligned", "not a multiple of 16"),
        (f"{TRIMMED_LOAD} [tile], [%data], 32, 16, 0, [full];", "out-of-bounds", "the most is 15"),
        (f"{TRIMMED_LOAD} [tile], [%data+4], 32, 1, 0, [full];", "misaligned", "not a multiple of 16"),
        (f"{LOAD} [tile], [%data], -16, [full];", "out-of-bounds", "more than shared memory holds"),
        (f"{LOAD} [tile], [%data+16], 256, [full];", "out-of-bounds", "past the end of argument 0"),
        (
            f"mbarrier.arrive.expect_tx.shared.b64 _, [full], 64; {LOAD} [tile], [%data], 48, [full]; {WAIT}",
            "deadlock",
            "expects 64 bytes; 48 arrived",
        ),
        (
            f"mapa.shared::cluster.u32 %r1, tile, 1; {LOAD} [%r1], [%data], 16, [full];",
            "out-of-bounds",
            "data to rank 1 of its cluster, and counts it on an mbarrier of rank 0",
        ),
        (
            "@!%p8 exit; mapa.shared::cluster.u32 %r1, tile, 1;"
            + SYNC
            + "ld.shared::cluster.u32 %r1, [%r1];",
            "out-of-bounds",
            "at shared address 1,024, in block 1, which has exited",
        ),
        ("barrier.cluster.wait;", "deadlock", "the cluster's barrier, which expects 2 threads; 0 arrived"),
        ("barrier.cluster.arrive; barrier.cluster.arrive;", "divergent", "a second time"),
        (f"{TENSOR_LOAD} [tile], [%data, {{0}}], [full];", "out-of-bounds", "Was it ever encoded?"),
        (f"{TENSOR_LOAD} [tile], [%data+16, {{0}}], [full];", "misaligned", "not a multiple of 64"),
        (
            f".local .align 64 .b8 m[128]; cvta.local.u64 %d1, m;{TENSOR_LOAD} [tile], [%d1, {{0}}], [full];",
            "out-of-bounds",
            "it is in local memory",
        ),
        (
            "tensormap.replace.tile.box_dim.global.b1024.b32 [%data], 0, 272;"
            f"{TENSOR_LOAD} [tile], [%data, {{0}}], [full];",
            "out-of-bounds",
            "box_dim[0] must be from 1 to 256",
        ),
    ],
)
def test_a_misuse_is_a_finding(body, kind, words):
    finding = finding_of(START + body + SYNC, **PAIR)
    assert finding.kind == kind
    assert words in finding.message


@pytest.mark.parametrize(
    "instruction", ["barrier.cluster.arrive.aligned", "setmaxnreg.dec.sync.aligned.u32 40"]
)
def test_half_a_warp_may_not_execute_an_aligned_instruction(instruction):
    body = f"setp.lt.u32 %p1, %t, 16; @%p1 {instruction}; bar.sync 0;"
    assert finding_of(body).kind == "divergent"


def test_a_register_count_is_a_multiple_of_eight():
    with pytest.raises(MalformedPtx, match="not 100"):
        run_body("setmaxnreg.inc.sync.aligned.u32 100;")


@pytest.mark.parametrize("mode", ["im2col", "tile::scatter4"])
def test_a_mode_that_a_load_lacks_is_refused_by_name(mode):
    with pytest.raises(NotImplementedPtx, match=f"the mode .{mode}"):
        run_body(f"{SHARED} {TENSOR_LOAD}.{mode} [tile], [%data, {{0}}], [full];")


@pytest.mark.parametrize("multicast", [False, True])
def test_both_blocks_of_a_pair_can_count_on_the_first_ones_mbarrier(multicast):
    replace = "tensormap.replace.tile.{}.global.b1024.{} [%data], {};".format
    body = f"""{START} add.u64 %d1, %data, 128; {replace("global_address", "b64", "%d1")}
        {replace("global_dim", "b32", "0, 32")} {replace("box_dim", "b32", "0, 16")}
        mapa.shared::cluster.u32 %r1, full, 0; shl.b32 %r2, %r9, 4; shl.b16 %h1, 1, %r9;
        {TENSOR_LOAD}.cta_group::2{".multicast::cluster" if multicast else ""}
            [tile], [%data, {{%r2}}], [%r1]{", %h1" if multicast else ""};
        @!%p8 bra done; mbarrier.arrive.expect_tx.shared.b64 _, [full], 32; {WAIT}
        done: {SYNC} ld.shared.u32 %r3, [tile]; mad.wide.u32 %d1, %r9, 4, %data; st.u32 [%d1+192], %r3;"""
    data = np.zeros(64, np.uint32)
    data[32:40] = np.arange(1, 9)
    assert run_body(body, data, target="sm_100a", **PAIR)[48:50].tolist() == [1, 5]


def test_st_bulk_writes_zeros_and_a_mask_chooses_the_bytes_to_copy():
    body = f"""{SHARED} st.shared.v4.u32 [tile], {{7, 7, 7, 7}}; st.bulk.weak.shared::cta [tile+8], 8, 0;
        cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%data], [tile], 16, 0x0F0F;"""
    assert run_body(body, np.full(4, 9, np.uint32), target="sm_100a", block=1).tolist() == [7, 9, 0, 9]


@pytest.mark.parametrize(("rows", "jobs"), [(3, 1), (3000, 1), (3000, None)])
def test_clusters_take_over_the_work_of_those_that_they_cancel(rows, jobs):
    """Each block adds one to its tile's first word, and leaves its own index in the second."""
    body = f"""{START} .reg .b128 %response; mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ctaid.y; mov.u32 %r7, 0;
        mad.lo.u32 %r8, %r2, 6, %r1;
    work: mad.lo.u32 %r3, %r2, 6, %r1; mad.wide.u32 %d1, %r3, 8, %data;
        red.add.u32 [%d1], 1; st.u32 [%d1+4], %r8; {SYNC}
        mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;
        @%p8 clusterlaunchcontrol.try_cancel.async.shared::cta.{COUNTED}.multicast::cluster::all.b128
            [tile], [full];
        {WAIT.replace("], 0", "], %r7")} xor.b32 %r7, %r7, 1; ld.shared.b128 %response, [tile];
        clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p1, %response; @!%p1 exit;
        clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{%r1, _, _, _}}, %response;
        clusterlaunchcontrol.query_cancel.get_first_ctaid::y.b32.b128 %r2, %response;
        add.u32 %r1, %r1, %r9; bra work;"""
    data = np.zeros((rows, 6, 2), np.uint32)
    run_body(body, data, target="sm_100a", jobs=jobs, **PAIR | {"grid": (6, rows)})
    assert (data[..., 0] == 1).all()
    share = max(3, 3 * rows // 8)  # the 16 multiprocessors hold 8 clusters
    assert (data[..., 1].reshape(-1, 2) == 2 * (np.arange(3 * rows)[:, None] // share * share) + [0, 1]).all()


def test_a_cluster_that_none_cancels_runs_itself():
    """Only block 0 tries, once. It goes on to do the work of block 1."""
    body = f"""{START} .reg .b128 %response; mov.u32 %r1, %ctaid.x; add.u32 %r8, %r1, 1;
        mad.wide.u32 %d1, %r1, 4, %data; red.add.u32 [%d1], %r8; setp.ne.u32 %p2, %r1, 0; @%p2 exit;
        mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;
        clusterlaunchcontrol.try_cancel.async.shared::cta.{COUNTED}.b128 [tile], [full];
        {WAIT} ld.shared.b128 %response, [tile];
        clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %r1, %response;
        mad.wide.u32 %d1, %r1, 4, %data; red.add.u32 [%d1], %r8;"""
    assert run_body(body, np.zeros(5, np.uint32), target="sm_100a", grid=5, block=1).tolist() == [
        1,
        1,
        3,
        4,
        5,
    ]


@pytest.mark.parametrize(("kind", "dtype", "one"), [("u32", np.uint32, "1"), ("f32", np.float32, "1.0")])
def test_no_bulk_reduction_is_lost_among_many_blocks(kind, dtype, one):
    body = f"""{SHARED} mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; st.shared.{kind} [%r1], {one};
        fence.proxy.async; bar.sync 0; setp.eq.u32 %p1, %t, 0;
        @%p1 cp.reduce.async.bulk.global.shared::cta.bulk_group.add.{kind} [%data], [tile], 256;
        {FINISH_GROUP}"""
    assert (run_body(body, np.zeros(64, dtype), grid=20_000, block=64) == 20_000).all()


def kinds_found(body):
    data = np.zeros(64, np.uint32)
    judgement = InterpretedModule(module_text(body, target="sm_100a")).launch("k", [data], block=1)
    return [each.kind for each in judgement.findings + judgement.warnings]


def operations_of(body, code):
    loaded = InterpretedModule(module_text(body))
    encoded = loaded.device.program(loaded.device.kernel(loaded.module.kernels["k"]))
    return [each for each in encoded.program.operations if each.code == code]


@pytest.mark.parametrize(("wait", "kinds"), [(WAIT, []), (FINISH_GROUP, ["race"])])
def test_only_its_mbarrier_completes_a_load(wait, kinds):
    body = f"""{START} mbarrier.arrive.expect_tx.shared.b64 _, [full], 16; {LOAD} [tile], [%data], 16, [full];
        {wait} ld.shared.u32 %r1, [tile]; st.u32 [%data+128], %r1;"""
    assert kinds_found(body) == kinds


@pytest.mark.parametrize(("wait", "kinds"), [(" 0", []), (".read 0", []), (".read 1", ["race", "early-exit"])])
def test_only_its_group_completes_a_store(wait, kinds):
    body = f"""{SHARED} {FILL} fence.proxy.async; {STORE}
        cp.async.bulk.commit_group; cp.async.bulk.wait_group{wait}; st.shared.u32 [tile], 1;"""
    assert kinds_found(body) == kinds


def test_an_arrival_in_the_cluster_keeps_its_order():
    arrivals = operations_of(f"{SYNC} barrier.cluster.arrive.relaxed;", Code.CLUSTER_ARRIVE)
    assert [each.order for each in arrivals] == [Order.RELEASE, Order.RELAXED]


@pytest.mark.parametrize(
    ("fence", "fenced"),
    [
        ("fence.proxy.async", [(Proxy.ASYNC, Space.GENERIC)]),
        ("fence.proxy.async.shared::cta", [(Proxy.ASYNC, Space.SHARED)]),
        ("fence.proxy.async.global", [(Proxy.ASYNC, Space.GLOBAL)]),
        (
            "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster",
            [(Proxy.ASYNC, Space.SHARED)],
        ),
        ("fence.proxy.tensormap::generic.acquire.gpu [%data], 128", [(Proxy.TENSOR_MAP, Space.GENERIC)]),
        ("membar.proxy.alias", [(Proxy.ALIAS, Space.GENERIC)]),
        ("fence.acquire.sync_restrict::shared::cluster.cluster", []),
        ("fence.mbarrier_init.release.cluster", []),
    ],
)
def test_a_bulk_copy_needs_a_fence_of_the_async_proxy_for_shared_memory(fence, fenced):
    body = f"{SHARED} {FILL} {fence}; {STORE} {FINISH_GROUP}"
    assert [(each.proxy, each.space) for each in operations_of(body, Code.PROXY_FENCE)] == fenced
    is_enough = fenced in ([(Proxy.ASYNC, Space.GENERIC)], [(Proxy.ASYNC, Space.SHARED)])
    assert kinds_found(body) == ([] if is_enough else ["proxy-fence"])


@pytest.mark.parametrize(("value", "kinds"), [("7", []), ("%r5", ["uninitialized"])])
@pytest.mark.parametrize("send", ["st.async.shared::cluster.{}.b32", "red.async.shared::cluster.{}.add.u32"])
def test_an_undefined_register_stays_so_when_it_is_sent(send, value, kinds):
    body = f"""{START} {FILL} mbarrier.arrive.expect_tx.shared.b64 _, [full], 4;
        {send.format(COUNTED)} [tile], {value}, [full]; {WAIT}
        ld.shared.u32 %r1, [tile]; add.u32 %r1, %r1, 1; st.u32 [%data], %r1;"""
    assert kinds_found(body) == kinds


@pytest.mark.parametrize(("columns", "messages"), [(3, []), (4, ["leaves an undefined value"])])
def test_a_reduction_may_add_garbage_only_to_the_padding_of_a_row(columns, messages):
    replace = "tensormap.replace.tile.{}.global.b1024.{} [%data], {};".format
    body = f"""{SHARED} add.u64 %d1, %data, 128; {replace("global_address", "b64", "%d1")}
        {replace("elemtype", "b32", 2)} {replace("global_dim", "b32", f"0, {columns}")}
        {replace("box_dim", "b32", "0, 4")} st.shared.v2.u32 [tile], {{1, 2}}; st.shared.u32 [tile+8], 3;
        fence.proxy.async;
        cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%data, {{0}}], [tile];
        {FINISH_GROUP}"""
    data = np.zeros(64, np.uint32)
    findings = InterpretedModule(module_text(body, target="sm_90a")).launch("k", [data], block=1).findings
    assert data[32:35].tolist() == [1, 2, 3]
    assert len(findings) == len(messages)
    assert all(words in each.message for words, each in zip(messages, findings, strict=True))


def test_a_map_may_be_published_with_its_spare_bits_unwritten():
    body = f"""{SHARED} setp.eq.u32 %p1, %t, 0;
        @%p1 tensormap.replace.tile.rank.shared::cta.b1024.b32 [tile], 2;
        bar.sync 0; tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
            [%data], [tile], 128;"""
    data = np.zeros(32, np.uint32)
    assert InterpretedModule(module_text(body, target="sm_90a")).launch("k", [data]).findings == []
    assert data[2] == 2 << 4


def test_the_ignored_ends_of_a_copy_may_lie_outside_the_array_and_still_count():
    body = f"""{START} mbarrier.arrive.expect_tx.shared.b64 _, [full], 32;
        {TRIMMED_LOAD} [tile], [%data], 32, 4, RIGHT, [full]; {WAIT}
        ld.shared.u32 %r1, [tile+4]; ld.shared.u32 %r2, [tile+16]; st.v2.u32 [%data], {{%r1, %r2}};"""
    five = np.arange(10, 15, dtype=np.uint32)
    assert run_body(body.replace("RIGHT", "12"), five, block=1)[:2].tolist() == [11, 14]
    assert finding_of(body.replace("RIGHT", "11"), data=five, block=1).kind == "out-of-bounds"


def test_a_wait_for_bytes_that_never_come_names_who_announced_and_who_sent_them():
    body = f"mbarrier.arrive.expect_tx.shared.b64 _, [full], 64; {LOAD} [tile], [%data], 48, [full]; {WAIT}"
    finding = finding_of(START + body, **PAIR)
    assert [site.role for site in finding.sites] == ["wait", "expected bytes", "copy"]
