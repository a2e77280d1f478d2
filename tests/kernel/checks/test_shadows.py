"""What the shadows remember of one place or one allocation says nothing about another."""

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe
from fragprobe.machine.memory import GlobalMemory


@pytest.mark.parametrize(("offset", "races"), [(1008, False), (896, True), (1024, True)])
def test_storing_a_box_with_gaps_reads_nothing_before_it(offset, races):
    body = f"""
        .shared .align 1024 .b8 tile[2048];
        cp.async.bulk.global.shared::cta.bulk_group [%data], [tile+896], 16;
        ld.param.u64 %d1, [map];
        cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d1, {{0, 0}}], [tile+1024];
        st.shared.v4.u32 [tile+{offset}], {{1, 2, 3, 4}};
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    ptx = module_text(body).replace(".u64 data", ".u64 data, .param .u64 map")
    narrow = fragprobe.tensor_map(np.zeros((8, 8), np.uint32), (8, 8), swizzle=128)
    report = fragprobe.launch(ptx, [np.zeros(4, np.uint32), narrow], block=1)
    assert ("race" in [each["kind"] for each in report.findings]) == races


def test_an_allocation_keeps_its_number_while_thousands_come_and_go():
    memory = GlobalMemory(1 << 20)
    memory.allocate(16, "the first")
    for _ in range(5000):
        assert memory.free(memory.allocate(16, "another"))
    numbered = memory.shadows.allocation_numbered
    assert numbered(1).name == "the first"
    assert numbered(0) is None  # which is the number in an origin outside global memory
    assert numbered(2) is None and numbered(5001).name == "another"
