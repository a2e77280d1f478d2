"""Values that were never written are findings where they matter, and nowhere else."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.machine.rows import Rows

KERNELS = Path(__file__).with_name("unwritten.cu")
PROGRAM = Path(__file__).with_name("unwritten_program.cu")
SHARED = ".shared .align 1024 .b8 s[8192]; .shared .align 8 .b64 barrier;"
OWN_WORD = "mad.wide.u32 %d1, %t, 4, %data;"


@pytest.fixture(scope="module")
def kernels(toolchain):
    return toolchain.compile_with_ptx(f'#include "{KERNELS}"', "sm_80")[1]


@pytest.fixture(scope="module")
def findings_of(kernels):
    module = InterpretedModule(kernels)

    def launch(kernel, n):
        return module.launch(kernel, [np.zeros(512, np.float32), np.int32(n)]).findings

    return launch


def marked_line(path, comment):
    (number,) = [
        n for n, line in enumerate(path.read_text().splitlines(), 1) if comment in line.partition("//")[2]
    ]
    return number


@pytest.mark.parametrize(
    ("kernel", "too_few", "enough", "role", "thread"),
    [
        ("halo", 32, 33, "store", 31),
        ("tail", 20, 32, "store", 20),
        ("reduction", 31, 32, "atomic", 0),
        ("maximum", 30, 32, "store", 30),
        ("address", 9, 32, "address", 9),
        ("branch", 7, 32, "branch", 7),
        ("loop", 5, 32, "store", 5),
        ("times_zero", 0, -1, "store", 0),
        ("stack", 12, 32, "store", 12),
        ("heap", 6, 32, "store", 6),
        ("printed", 31, 32, "call", 31),
        ("all_rows", 255, 256, "store", 16),
    ],
)
def test_a_finding_names_the_use_and_the_load(findings_of, kernel, too_few, enough, role, thread):
    (finding,) = findings_of(kernel, too_few)
    use, load = finding.sites
    assert (finding.kind, use.role, load.role) == ("uninitialized", role, "load")
    assert finding.message.startswith(f"Thread {thread} of block 0")
    for word, site in (("use", use), ("load", load)):
        assert (str(KERNELS), marked_line(KERNELS, f"{word} {kernel}")) in site.stack
    assert findings_of(kernel, enough) == []


@pytest.mark.parametrize(
    ("kernel", "n"),
    [
        ("five_rows", 80),
        ("not_selected", 9),
        ("masked_bytes", 6),
        ("other_half", 5),
        ("other_lanes", 3),
        ("partial_tile", 50),
        ("inner_padding", 0),
        ("trailing_padding", 0),
        ("wide_padding", 0),
    ],
)
def test_garbage_that_cannot_matter_is_no_finding(findings_of, kernel, n):
    assert findings_of(kernel, n) == []


def test_one_unwritten_element_spoils_its_row_of_the_product(findings_of):
    (finding,) = findings_of("five_rows", 79)
    assert finding.count == 16


def messages(body, block=32, target="sm_90a"):
    report = fragprobe.launch(module_text(body, SHARED, target), [np.ones(256, np.uint32)], block=block)
    return [finding["message"] for finding in report.findings]


def test_a_register_that_only_some_threads_write_is_garbage_in_the_others():
    body = "setp.lt.u32 %p1, %t, 20; @%p1 mov.u32 %r1, 5; add.u32 %r1, %r1, %r1;" + OWN_WORD
    assert messages(body + "@%p1 st.u32 [%d1], %r1;") == []
    (message,) = messages(body + "st.u32 [%d1], %r1;")
    assert message.startswith("Thread 20") and "a register" in message


def test_an_unwritten_pointer_comes_before_the_stray_access_that_it_causes():
    first, second = messages("ld.shared.u64 %d1, [s]; st.u32 [%d1], %t;")
    assert "undefined address. It comes from shared memory" in first and "null pointer" in second


def test_no_name_changes_a_verdict_on_the_user_or_on_cub(kernels):
    moved = re.sub(r'(\.file\s+(\d+)) "[^"]*"', r'\1 "/src/cub/\2.cu"', kernels)
    hidden = re.sub(r", function_name \S+,", ", ", kernels.replace("3cub", "3own"))
    out = np.zeros(512, np.float32)
    assert not fragprobe.launch(moved, [out, 7], kernel="branch", block=32).ok
    assert fragprobe.launch(hidden, [out, 50], kernel="partial_tile", block=32).ok


LOOK_UP = "ld.shared.u32 %r1, [s]; {} mov.u32 %r2, s; add.u32 %r1, %r1, %r2; ld.shared.u32 %r3, [%r1+4];"


@pytest.mark.parametrize(
    ("index", "stays_inside"),
    [
        ("and.b32 %r1, %r1, 0xFFC;", True),
        ("setp.lt.u32 %p1, %r1, 9; selp.u32 %r1, 64, 4000, %p1;", True),
        ("and.b32 %r1, %r1, 0x3FFC;", False),
        ("and.b32 %r1, %r1, 0xFFE;", False),
        ("", False),
    ],
    ids=["masked", "chosen", "too wide", "misaligned", "anything"],
)
def test_a_look_up_that_cannot_stray_only_gives_garbage(index, stays_inside):
    body = "st.shared.u32 [s+4], 1; st.shared.u32 [s+68], 1; bar.sync 0;" + LOOK_UP.format(index)
    assert ["undefined address" in each for each in messages(body, block=1)] == [True] * (not stays_inside)
    (used,) = messages(body + "st.u32 [%data], %r3;", block=1)
    assert ("stores an undefined value" in used) == stays_inside


@pytest.mark.parametrize(
    ("product", "is_explained"),
    [
        ("mul.f32 %r3, %r1, %r2;", True),
        ("fma.rn.f32 %r3, %r2, %r1, 0f3F800000; add.f32 %r3, %r3, %r3;", True),
        ("fma.rn.f16x2 %r3, %r1, %r2, %r2;", True),
        ("cvt.f64.f32 %d2, %r1; mul.f64 %d2, %d2, 0d8000000000000000; cvt.rn.f32.f64 %r3, %d2;", True),
        ("fma.rn.f32 %r3, %r1, %r2, %r1;", False),
        ("mul.f32 %r3, %r1, 0f3F800000;", False),
    ],
)
def test_a_finding_says_why_a_zero_does_not_remove_garbage(product, is_explained):
    (message,) = messages(f"ld.shared.u32 %r1, [s]; mov.b32 %r2, 0; {product} {OWN_WORD} st.u32 [%d1], %r3;")
    assert ("0 * NaN" in message) == is_explained


@pytest.mark.parametrize(
    "shuffle",
    [
        "@%p1 shfl.sync.down.b32 %r1, %t, 4, 31, 0xFFFFF;",
        "@!%p1 exit; shfl.sync.down.b32 %r1, %t, 4, 31, -1;",
        "selp.b32 %r2, 0xFFFFF, 0xFFF00000, %p1; shfl.sync.down.b32 %r1, %t, 4, 31, %r2;",
    ],
    ids=["inactive", "exited", "in another mask"],
)
def test_a_shuffle_from_an_absent_lane_is_a_finding_only_if_it_is_used(shuffle):
    body = f"setp.lt.u32 %p1, %t, 20; {shuffle} {OWN_WORD} setp.lt.u32 %p2, %t, LAST; @%p2 st.u32 [%d1], %r1;"
    assert messages(body.replace("LAST", "16")) == []
    (message,) = messages(body.replace("LAST", "17"))
    assert message.startswith("Thread 16") and "takes no part" in message


def test_a_trap_that_garbage_decides_is_a_finding():
    (message,) = messages("ld.shared.u32 %r1, [s]; setp.eq.u32 %p1, %r1, 7; @%p1 trap;")
    assert "branches on an undefined value" in message


@pytest.mark.parametrize(("lanes", "count"), [(8, 0), (7, 1)])
def test_ldmatrix_needs_only_the_addresses_of_the_rows_that_it_reads(lanes, count):
    body = f"""ld.shared.u32 %r1, [s]; setp.lt.u32 %p1, %t, {lanes};
        @%p1 mov.u32 %r1, 0; mov.u32 %r2, s; add.u32 %r1, %r1, %r2;
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r3}}, [%r1];"""
    assert len(messages(body)) == count


@pytest.mark.parametrize(("written", "count"), [(32, 0), (16, 1)])
def test_garbage_passes_through_a_bulk_copy_byte_for_byte(written, count):
    body = f"""mov.u32 %r1, s; mad.lo.u32 %r2, %t, 4, %r1; setp.lt.u32 %p1, %t, {written};
        @%p1 st.shared.u32 [%r2], %t; setp.eq.u32 %p2, %t, 0; @%p2 mbarrier.init.shared.b64 [barrier], 1;
        fence.proxy.async; bar.sync 0; @%p2 mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 256;
        @%p2 cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes
            [s+256], [s], 256, [barrier];
        wait: mbarrier.try_wait.parity.shared.b64 %p3, [barrier], 0; @!%p3 bra wait;
        @%p2 cp.async.bulk.global.shared::cta.bulk_group [%data], [s+256], 128;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    assert len(messages(body)) == count


@pytest.mark.parametrize(("scale_d", "count"), [(0, 0), (1, 1)])
def test_wgmma_ignores_an_unwritten_accumulator_only_if_scale_d_is_zero(scale_d, count):
    body = f"""mov.u32 %r5, s; mad.lo.u32 %r6, %t, 16, %r5; st.shared.v4.u32 [%r6], {{0, 0, 0, 0}};
        fence.proxy.async; bar.sync 0; shr.u32 %r5, %r5, 4; cvt.u64.u32 %d2, %r5; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r1, %r2, %r3, %r4}},
            %d2, %d2, {scale_d}, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; {OWN_WORD} st.u32 [%d1], %r1;"""
    assert len(messages(body, block=128)) == count


@pytest.mark.parametrize(("stored", "count"), [("%r3", 0), ("%r4", 1)])
def test_a_column_of_tensor_memory_is_garbage_until_it_is_written(stored, count):
    body = f"""tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [s], 32; bar.sync 0;
        ld.shared.u32 %r1, [s]; tcgen05.st.sync.aligned.32x32b.x1.b32 [%r1], {{%t}};
        tcgen05.wait::st.sync.aligned; tcgen05.ld.sync.aligned.32x32b.x2.b32 {{%r3, %r4}}, [%r1];
        tcgen05.wait::ld.sync.aligned; {OWN_WORD} st.u32 [%d1], {stored};
        tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r1, 32;"""
    found = messages(body, target="sm_100a")
    assert len(found) == count and all("tensor memory" in message for message in found)


def test_an_update_with_garbage_is_made_once():
    data = np.ones(32, np.uint32)
    body = f"ld.shared.u32 %r1, [s]; add.u32 %r1, %r1, 2; {OWN_WORD} red.add.u32 [%d1], %r1;"
    assert not fragprobe.launch(module_text(body, SHARED), [data], block=32).ok
    assert (data == 3).all()


def test_the_bytes_of_an_output_that_no_one_wrote_are_known():
    module = InterpretedModule(module_text(OWN_WORD + "st.u16 [%d1], %t;"))
    shadows, address = module.device.memory.shadows, module.device.memory.allocate(16, "C")
    shadows.forget_contents(address)
    shadows.host_wrote(Rows(address + 15, 1))
    assert not module.launch("k", [address], block=2).findings
    unwritten = shadows.never_written(address, 16)
    assert np.flatnonzero(~unwritten).tolist() == [0, 1, 4, 5, 15]


def run_program(run, tmp_path, *arguments):
    result = run("run", PROGRAM, "--arch", "sm_80", "--report", tmp_path / "report.json", "--", *arguments)
    report = json.loads((tmp_path / "report.json").read_text())
    return result.exit_code, report["findings"], report["warnings"]


def test_a_right_program_with_managed_memory_and_beta_zero_has_no_finding(run, toolchain, tmp_path):
    assert run_program(run, tmp_path) == (0, [], [])


@pytest.mark.parametrize(
    ("mistake", "reading"),
    [("input", "out"), ("input", "moved"), ("input", "pinned"), ("input", "managed"), ("total", "total")],
)
def test_garbage_in_device_memory_is_a_finding_once_the_host_gets_it(
    run, toolchain, tmp_path, mistake, reading
):
    code, (finding,), warnings = run_program(run, tmp_path, mistake, reading)
    assert (code, finding["kind"], warnings) == (1, "uninitialized", [])
    assert finding["kernel"] == {"input": "scale", "total": "sum"}[mistake]
    lines = [site["stack"][-1]["line"] for site in finding["sites"]]
    assert lines == [marked_line(PROGRAM, f"{word} {mistake}") for word in ("use", "load")]


@pytest.mark.parametrize("reading", ["nothing", "head", "overwritten"])
def test_garbage_that_the_host_never_gets_is_a_warning(run, toolchain, tmp_path, reading):
    code, findings, warnings = run_program(run, tmp_path, "input", reading)
    assert (code, findings, {each["kind"] for each in warnings}) == (0, [], {"uninitialized"})


@pytest.mark.parametrize("reading", ["nothing", "fresh mended"])
def test_garbage_that_stays_in_managed_memory_is_a_warning(run, toolchain, tmp_path, reading):
    code, findings, (warning,) = run_program(run, tmp_path, "managed", reading)
    assert (code, findings, warning["kind"]) == (0, [], "uninitialized")
    assert "if host code reads it there" in warning["message"]


@pytest.mark.parametrize("reading", ["fresh copied", "fresh in pinned", "fresh used"])
def test_it_is_a_finding_if_it_leaves_managed_memory_for_the_host(run, toolchain, tmp_path, reading):
    code, (finding,), warnings = run_program(run, tmp_path, "managed", reading)
    assert (code, finding["kind"], warnings) == (1, "uninitialized", [])


@pytest.mark.parametrize(("arguments", "code"), [("W, Y", 0), ("Y, W", 1)])
def test_trace_fails_garbage_in_an_output_and_not_in_a_workspace(run, toolchain, arguments, code):
    call = f"stage<<<1, 32>>>({arguments}, 20)"
    tensors = ("--tensor", "W:f32[32]", "--tensor", "Y:f32[32]", "--expect", "Y = np.zeros(32)")
    result = run("trace", PROGRAM, "--arch", "sm_80", *tensors, "--call", call)
    assert result.exit_code == code and "stores an undefined value" in result.output


def test_an_unwritten_register_is_known_by_the_first_line_that_computes_with_it():
    body = "mov.u32 %r2, %r1;\nadd.u32 %r3, %r2, %t;\nmul.lo.u32 %r3, %r3, 3;\nst.u32 [%data], %r3;"
    ptx = module_text(body)
    (finding,) = fragprobe.launch(ptx, [np.ones(1, np.uint32)], block=1).findings
    lines = [ptx.splitlines()[site["stack"][0]["line"] - 1] for site in finding["sites"]]
    assert lines == ["st.u32 [%data], %r3;", "add.u32 %r3, %r2, %t;"]


@pytest.mark.parametrize("choice", ["selp.u32 %r1, 1, 0, %p1;", "mov.u32 %r1, 0; @%p1 add.u32 %r1, %r1, 1;"])
def test_what_an_unwritten_predicate_chooses_is_garbage(choice):
    body = f"{choice} {OWN_WORD} st.u32 [%d1], %r1;"
    assert len(messages(body)) == 1
    assert messages("setp.eq.u32 %p1, %t, 3;" + body) == []
