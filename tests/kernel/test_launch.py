"""fragprobe.launch, as a user calls it."""

import ctypes
import platform
import subprocess
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe
from fragprobe import BadInput, CannotMeasure

HEADER = ".version 8.7\n.target sm_90\n.address_size 64\n"

# Thread t copies a byte from `source + t * stride` to `target + t * stride`, and then adds one to the source.
COPY = f"""{HEADER}
.visible .entry copy(.param .u64 source, .param .u64 target, .param .u32 stride, .param .u8 adds) {{
    .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %d<3>;
    ld.param.u64 %d1, [source]; ld.param.u64 %d2, [target]; ld.param.u32 %r1, [stride];
    mov.u32 %r2, %tid.x; mad.wide.s32 %d1, %r1, %r2, %d1; mad.wide.s32 %d2, %r1, %r2, %d2;
    ld.u8 %r3, [%d1]; st.u8 [%d2], %r3;
    ld.param.u8 %r1, [adds]; setp.ne.u32 %p, %r1, 0;
    @%p ld.u8 %r3, [%d1]; add.u32 %r3, %r3, 1; @%p st.u8 [%d1], %r3;
}}"""


def copy(source, target, adds=False):
    return fragprobe.launch(COPY, [source, target, source.strides[0], adds], block=len(source))


def received(declaration, size, value):
    """The bytes that a parameter holds."""
    moves = "".join(f"ld.param.u8 %r, [x+{byte}]; st.u8 [%d+{byte}], %r;" for byte in range(size))
    ptx = f"""{HEADER} .entry k(.param .u64 out, .param {declaration}) {{
        .reg .b32 %r; .reg .b64 %d; ld.param.u64 %d, [out]; {moves} }}"""
    out = np.zeros(size, np.uint8)
    assert fragprobe.launch(ptx, [out, value], block=1).ok
    return out.tobytes()


def test_a_right_kernel_updates_its_array_and_says_where_it_ran():
    source, target = np.arange(8, dtype=np.uint8), np.zeros(8, np.uint8)
    report = copy(source, target)
    assert report and report.ok and report.findings == []
    assert target.tolist() == source.tolist()
    assert "on the CPU, not on a GPU, as sm_90" in str(report)


def test_a_fault_is_a_finding_with_its_line():
    report = copy(np.zeros(8, np.uint8), np.zeros(6, np.uint8))
    (finding,) = report.findings
    assert not report and not report.ok
    assert (finding["kind"], finding["count"]) == ("out-of-bounds", 2)
    assert finding["sites"] == [{"role": "store", "stack": [{"file": "<ptx>", "line": 9}]}]
    assert repr(report).startswith("FAIL <ptx>:9: Thread 6 of block 0 writes 1 byte")
    assert "past the end of argument 1 (6 bytes)" in str(report)


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16])
def test_any_plain_dtype_is_memory(dtype):
    source, target = np.ones(4, dtype), np.zeros(4, dtype)
    size = source.nbytes
    assert fragprobe.launch(COPY, [source, target, 1, False], block=size).ok
    assert (target == source).all()


@pytest.mark.parametrize("view", [np.s_[::3], np.s_[::-1], np.s_[5:9]])
def test_a_view_keeps_its_strides(view):
    source, target = np.arange(12, dtype=np.uint8), np.zeros(12, np.uint8)
    expected = target.copy()
    expected[view] = source[view]
    assert copy(source[view], target[view]).ok
    assert target.tolist() == expected.tolist()


def test_arrays_that_overlap_see_each_others_writes():
    data = np.arange(0, 50, 10, dtype=np.uint8)
    assert copy(data[:4], data[1:], adds=True).ok
    assert data.tolist() == [1, 1, 11, 21, 30]


def test_a_view_is_as_misaligned_as_it_would_be_on_a_gpu():
    ptx = module_text("ld.v2.u32 {%r1, %r2}, [%data];")
    assert fragprobe.launch(ptx, [np.zeros(8, np.uint32)[2:]], block=1).ok
    assert fragprobe.launch(ptx, [np.zeros(8, np.uint32)[1:]], block=1).findings[0]["kind"] == "misaligned"


@pytest.mark.parametrize("start", [1, 4, 63, 64, 65])
@pytest.mark.parametrize("access", ["ld.u32 %r1, [%data+{}];", "st.u32 [%data+{}], %t;"])
def test_the_elements_on_either_side_of_a_view_are_out_of_bounds(start, access):
    view = np.arange(200, dtype=np.int32)[start : start + 10]
    before, first, last, after = (
        fragprobe.launch(module_text(access.format(offset)), [view], block=1) for offset in (-4, 0, 36, 40)
    )
    assert first.ok and last.ok
    assert "4 bytes before argument 0 (40 bytes)" in before.findings[0]["message"]
    assert "just past the end of argument 0 (40 bytes)" in after.findings[0]["message"]


def test_a_read_only_array_may_be_read_but_not_written():
    source, target = np.broadcast_to(np.uint8(7), 4), np.zeros(4, np.uint8)
    assert copy(source, target).ok
    assert target[0] == 7
    assert "writes to argument 0, which numpy has marked read-only" in str(copy(source, target, adds=True))


def test_a_write_between_the_elements_of_a_view_is_a_finding():
    whole = np.zeros(8, np.uint8)
    report = copy(np.ones(4, np.uint8), whole[::2])
    assert "outside the writable elements of argument 1, whose strides are (2,)" in str(report)
    assert not whole.any()


@pytest.mark.parametrize(
    ("declaration", "value", "expected"),
    [
        (".u32 x", -1, np.int32(-1)),
        (".u32 x", np.int64(2**32 - 1), np.uint32(2**32 - 1)),
        (".u64 x", 0, np.uint64(0)),
        (".u8 x", np.True_, np.uint8(1)),
        (".f32 x", 3, np.float32(3)),
        (".f32 x", np.float64("inf"), np.float32("inf")),
        (".f64 x", ml_dtypes.bfloat16(0.5), np.float64(0.5)),
        (".b32 x", 0.5, np.float32(0.5)),
        (".b16 x", ml_dtypes.bfloat16(0.5), ml_dtypes.bfloat16(0.5)),
        (".align 2 .b8 x[2]", np.float16(2), np.float16(2)),
        (".align 4 .b8 x[8]", b"\1\0\0\0\2\0\0\0", np.array([1, 2], np.int32)),
        (".align 4 .b8 x[8]", np.array((1, 2), "i4,i4")[()], np.array([1, 2], np.int32)),
    ],
)
def test_a_value_takes_the_type_of_its_parameter(declaration, value, expected):
    assert received(declaration, expected.nbytes, value) == expected.tobytes()


@pytest.mark.parametrize(
    ("declaration", "value", "words"),
    [
        (".u32 x", 2**32, "has 32 bits, which cannot hold 4,294,967,296"),
        (".u8 x", -129, "cannot hold -129"),
        (".u32 x", 1.5, "takes a whole number"),
        (".f32 x", 1e39, "is a float32, which cannot hold"),
        pytest.param(".f64 x", 10**5000, "cannot hold so large a number", id="endless"),
        (".u32 x", np.zeros(1), "is no pointer, and was given an array"),
        (".u64 x", None, "A null pointer is 0"),
        (".u64 x", [1, 2], "was given a list"),
        (".u64 x", np.array([None]), "an array of object"),
        (".u64 x", np.zeros(1, ">f4"), "a GPU cannot read"),
        (".b8 x[8]", 5, "is a struct"),
        (".b8 x[8]", b"abc", "takes 8 bytes, and was given 3"),
        (".u32 x", fragprobe.tensor_map(np.zeros(16, np.uint8), [16]), "was given a tensor map"),
    ],
)
def test_a_wrong_argument_names_its_parameter(declaration, value, words):
    with pytest.raises(BadInput, match=rf"^Argument 1 \(.*x.*\) .*{words}"):
        received(declaration, 1, value)


@pytest.mark.parametrize(
    ("directive", "options", "words"),
    [
        ("", {"args": []}, r"k takes 1 argument, and was given 0. There is none for .u64 data"),
        ("", {"args": np.zeros(1)}, "args must be a list"),
        ("", {"block": None}, "block is needed"),
        ("", {"block": (32, 33)}, "block has 1,056 threads"),
        ("", {"block": (1, 1, 65)}, r"block is \(1, 1, 65\)"),
        ("", {"grid": 0}, r"grid is \(0, 1, 1\)"),
        ("", {"grid": (1, 65536)}, "grid is"),
        ("", {"grid": 2.0}, "grid must be a whole number"),
        ("", {"shared": 232449}, "On sm_90 a block has 0 to 232,448 bytes"),
        ("", {"shared": 102400, "arch": "RTX 5090"}, "On sm_120 a block has 0 to 101,376 bytes"),
        ("", {"cluster": 2, "grid": 3}, "no multiple of the cluster"),
        ("", {"cluster": 32, "grid": 32}, "1 to 16 blocks"),
        ("", {"arch": "A100"}, "arch is sm_80, which cannot run PTX for the .target sm_90"),
        ("", {"kernel": "q"}, "which the PTX lacks. It has k"),
        ("", {"timeout": 0}, "timeout must be a positive number"),
        (".reqntid 128", {}, r"requires \(128, 1, 1\)"),
        (".maxntid 16, 1, 1", {}, ".maxntid of k allows 16"),
        (".explicitcluster", {}, "cluster is needed"),
        (".reqnctapercluster 2", {"cluster": 4, "grid": 4}, r"requires \(2, 1, 1\)"),
    ],
)
def test_a_launch_that_a_gpu_would_refuse_is_bad_input(directive, options, words):
    ptx = module_text("").replace("data) {", f"data) {directive} {{")
    with pytest.raises(BadInput, match=words):
        fragprobe.launch(ptx, **{"args": [0], "block": 32} | options)


def test_a_launch_that_forgets_its_dynamic_shared_memory_is_told_so():
    ptx = module_text("st.shared.u32 [tile+16], 1;", before=".extern .shared .align 16 .b8 tile[];")
    forgotten, too_little, enough = (fragprobe.launch(ptx, [0], block=1, shared=size) for size in (0, 16, 20))
    assert "uses dynamic shared memory, and its launch asks for none" in str(forgotten)
    assert "shared memory: 16 bytes from address 1,024.\n" in str(too_little)
    assert enough.ok


def test_the_kernel_can_fix_its_block_and_cluster():
    body = "mov.u32 %r1, %ntid.x; mov.u32 %r2, %cluster_nctarank; st.v2.u32 [%data], {%r1, %r2};"
    ptx = module_text(body).replace("data) {", "data) .reqntid 96 .reqnctapercluster 2 {")
    out = np.zeros(2, np.uint32)
    assert fragprobe.launch(ptx.encode() + b"\0", [out], grid=np.int64(4)).ok
    assert out.tolist() == [96, 2]


def test_the_limits_may_be_numpy_numbers():
    body = "mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 8, %r1; st.shared.u32 [%r1], 1;"
    ptx = module_text(body, before=".shared .align 4 .b8 tile[256];")
    report = fragprobe.launch(ptx, [0], block=32, timeout=np.int64(60), max_ways=np.int32(1))
    assert "2-way bank conflict, and the limit is 1." in report.findings[0]["message"]


def test_ptx_may_be_the_bytes_of_a_file_from_windows():
    text = "\ufeff" + module_text("trap;").replace("\n", "\r\n")
    assert str(fragprobe.launch(bytearray(text.encode()), [0], block=1)).startswith("FAIL <ptx>:9:")


@pytest.mark.parametrize("name", ["my kernels/gemm.ptx", Path("gemm.ptx")])
def test_the_name_of_a_file_is_told_from_its_text(name):
    with pytest.raises(BadInput, match="ptx is the name of a file"):
        fragprobe.launch(name, [0], block=1)


def test_one_of_several_kernels_is_chosen_by_its_plain_name():
    ptx = HEADER + ".entry _Z4goodv() { ret; } .entry _Z3badv() { trap; }"
    assert fragprobe.launch(ptx, block=1, kernel="good").ok
    assert fragprobe.launch(ptx, block=1, kernel="_Z3badv").findings[0]["kind"] == "trap"
    with pytest.raises(BadInput, match="Choose one with kernel="):
        fragprobe.launch(ptx, block=1)


@pytest.mark.parametrize(
    "unused",
    [
        ".func f() { mov.u32 %r1, 1; }",
        ".func f() { ad.u32; }",
        ".func f() { ret }",
        ".global .u32 v = {1, 2};",
    ],
)
def test_malformed_ptx_is_bad_input_even_where_the_kernel_never_goes(unused):
    with pytest.raises(BadInput, match="Line 4 of the PTX"):
        fragprobe.launch(module_text("", before=unused), [0], block=1)


def test_what_the_interpreter_cannot_do_is_raised_with_its_line():
    with pytest.raises(CannotMeasure, match=r"<ptx>:9: fragprobe does not implement pmevent"):
        fragprobe.launch(module_text("pmevent 1;"), [0], block=1)
    with pytest.raises(CannotMeasure, match="a loop in which nothing changes"):
        fragprobe.launch(module_text("L: bra L;"), [0], block=1)
    with pytest.raises(CannotMeasure, match="still running at the time limit"):
        fragprobe.launch(
            module_text("mov.u64 %d1, 0; L: add.u64 %d1, %d1, 1; bra L;"), [0], block=1, timeout=0.05
        )


@pytest.mark.parametrize(
    ("declaration", "address"),
    [(".align 64 .b8 map[128]", "cvta.param.u64 %map, map"), (".u64 map", "ld.param.u64 %map, [map]")],
)
def test_a_tensor_map_goes_by_value_or_by_pointer(declaration, address):
    ptx = f"""{HEADER} .entry k(.param .u64 out, .param {declaration}) {{
        .shared .align 128 .b8 tile[64]; .shared .b64 full; .reg .b64 %map, %out; .reg .pred %p;
        {address}; ld.param.u64 %out, [out]; mbarrier.init.shared.b64 [full], 1; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [full], 64;
        cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
            [tile], [%map, {{4, 2}}], [full];
        again: mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra again;
        cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], 64;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; }}"""
    matrix, out = np.arange(48, dtype=np.float32).reshape(3, 16)[:, :10], np.zeros((2, 8), np.float32)
    assert fragprobe.launch(ptx, [out, fragprobe.tensor_map(matrix, (2, 8), nan_fill=True)], block=1).ok
    assert out[0, :6].tolist() == matrix[2, 4:].tolist()
    assert np.isnan(out[0, 6:]).all() and np.isnan(out[1]).all()


@pytest.mark.parametrize(
    ("array", "box", "swizzle", "words"),
    [
        (np.zeros((8, 64), np.float16), (8, 64), 64, "the swizzle 64B allows at most 64"),
        (np.zeros((8, 9), np.float16), (8, 8), 0, r"globalStrides\[0\] is 18"),
        (np.zeros((8, 8), np.float16).T, (8, 8), 0, "contiguous last axis"),
        (np.zeros((8, 8), np.float16), (8,), 0, "a size for each axis"),
        (np.zeros((8, 8), np.float16), (8, 8), 3, "swizzle must be 0, 32, 64 or 128"),
    ],
)
def test_an_illegal_tensor_map_names_its_field(array, box, swizzle, words):
    with pytest.raises(BadInput, match=words):
        fragprobe.tensor_map(array, box, swizzle=swizzle)


def test_bit_exact_drops_what_the_tensor_core_drops():
    """Each element is 1 + 8 * 2**-26. Ampere cuts the small products off before it adds them."""
    body = """mov.b32 %r1, 0x08000800; mov.b32 %r2, 0f3F800000;
        mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
            {%r3, %r4, %r5, %r6}, {%r1, %r1}, {%r1}, {%r2, %r2, %r2, %r2};
        st.b32 [%data], %r3;"""
    for bit_exact, expected in ((False, 1 + 2**-23), (True, 1)):
        out = np.zeros(1, np.float32)
        assert fragprobe.launch(module_text(body, target="sm_80"), [out], block=32, bit_exact=bit_exact).ok
        assert out[0] == expected


FLUSH_TO_ZERO, DENORMALS_ARE_ZERO = 0x8000, 0x40  # bits of MXCSR, for results and for inputs


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets a control register of x86")
@pytest.mark.parametrize("flag", [FLUSH_TO_ZERO, DENORMALS_ARE_ZERO], ids=["results", "inputs"])
def test_a_cpu_that_flushes_subnormals_is_refused(flag, tmp_path):
    source, library = tmp_path / "toggle.cpp", tmp_path / "toggle.so"
    source.write_text('extern "C" void toggle(int flag) { _mm_setcsr(_mm_getcsr() ^ flag); }')
    subprocess.run(["g++", "-includexmmintrin.h", "-shared", "-fPIC", source, "-o", library], check=True)
    toggle, arrays = ctypes.CDLL(str(library)).toggle, np.zeros((2, 8), np.uint8)
    toggle(flag)
    try:
        with pytest.raises(CannotMeasure, match="flush subnormal numbers"):
            copy(*arrays)
    finally:
        toggle(flag)
    assert copy(*arrays).ok


def test_memory_grows_in_step_with_the_length_of_a_kernel():
    def peak(length):
        """Each value has a register of its own, as it does in a compiler's PTX."""
        adds = "".join(f"add.u32 %v{n + 1}, %v{n}, 1;" for n in range(length))
        body = f".reg .b32 %v<{length + 1}>; mov.u32 %v0, 0; {adds} st.u32 [%data], %v{length};"
        out = np.zeros(1, np.int32)
        tracemalloc.start()
        try:
            assert fragprobe.launch(module_text(body), [out], block=1).ok and out[0] == length
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # which loads the modules
    # Now and then, one of Python's own tables grows during a launch.
    assert min(peak(6000), peak(6001)) < 5 * min(peak(1500), peak(1501))
