"""An address must stay within the shared or local variable that it was computed from."""

import random
from pathlib import Path

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe

KERNELS = Path(__file__).with_name("bounds.cu")
THREE = "a[64], b[32], c[64];"


@pytest.fixture(scope="module", params=[[], ["-G"]], ids=["optimised", "-G"])
def kernels(toolchain, request):
    return toolchain.compile_with_ptx(f'#include "{KERNELS}"', "sm_80", request.param)[1]


@pytest.mark.parametrize(
    ("kernel", "right", "wrong"),
    [
        ("shared_arrays", [0, 7], [-1, 8]),
        ("folded_offset", [20, 27], [19, 28]),
        ("local_arrays", [0, 7], [-1, 8]),
        ("local_struct", [0, 7], [-1, 8]),
        ("shared_union", [0, 7], [-1, 8]),
        ("dynamic_memory", [0, 7], [-1, 8]),
        ("walking_pointer", [0, 7], [8]),
        ("passed_shared", [0, 7], [-1, 8]),
        ("passed_local", [0, 7], [-1, 8]),
        ("same_place_in_another", [0, 7], []),
    ],
)
def test_an_index_may_not_leave_its_array(kernels, kernel, right, wrong):
    for index in right + wrong:
        report = fragprobe.launch(kernels, [np.ones(32, np.int32), index], kernel=kernel, block=1, shared=32)
        assert [each["kind"] for each in report.findings] == ["out-of-bounds"] * (index in wrong)


def messages(body, space="shared", block=1):
    ptx = module_text(f".{space} .align 16 .b8 {THREE} {body}")
    findings = fragprobe.launch(ptx, [np.zeros(64, np.uint32)], block=block).findings
    assert {each["kind"] for each in findings} <= {"out-of-bounds"}
    return [each["message"] for each in findings]


def test_the_message_names_both_arrays_and_the_first_thread():
    (message,) = messages("mov.u32 %r1, b; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1], 1;", block=16)
    assert message.startswith("Thread 8 of block 0 writes 4 bytes at byte 32 of b, which has 32 bytes.")
    assert "byte 0 of c" in message


def test_a_loop_is_checked_when_only_its_start_moves():
    loop = """mov.u32 %r1, a; mad.lo.u32 %r1, %t, 4, %r1; mov.u32 %r2, 0;
        again: st.shared.u32 [%r1], 1; add.u32 %r1, %r1, 16; add.u32 %r2, %r2, 1;
        setp.lt.u32 %p1, %r2, {}; @%p1 bra again;"""
    assert [len(messages(loop.format(count), block=4)) for count in (4, 5)] == [0, 1]


@pytest.mark.parametrize(
    "body",
    [
        "mov.u32 %r1, a; mov.u32 %r2, c; sub.u32 %r3, %r2, %r1; add.u32 %r1, %r1, %r3;",
        "mov.u32 %r1, a; mov.u32 %r2, c; xor.b32 %r3, %r2, %r1; xor.b32 %r1, %r1, %r3;",
        """mov.u32 %r1, a; mov.u32 %r2, c; sub.u32 %r3, %r2, %r1; st.u32 [%data], %r3; ld.u32 %r4, [%data];
        add.u32 %r1, %r1, %r4;""",
        "mov.u32 %r1, c; st.u32 [%data], %r1; mov.u32 %r1, a; ld.u32 %r1, [%data];",
        """mov.u32 %r1, a; mov.u32 %r2, c; st.v2.u32 [%data], {%r1, %r2}; ld.v2.u32 {%r3, %r4}, [%data];
        sub.u32 %r5, %r4, %r3; add.u32 %r1, %r1, %r5;""",
        "mov.u32 %r1, b; add.u32 %r1, %r1, 999; sub.u32 %r1, %r1, 999;",
    ],
    ids=[
        "a distance",
        "a toggle",
        "a stored distance",
        "a stored pointer",
        "two stored pointers",
        "out and back",
    ],
)
def test_a_pointer_may_be_made_from_two_variables(body):
    assert not messages(body + "st.shared.u32 [%r1], 1;")


@pytest.mark.parametrize(("last", "count"), [("%r4", 0), ("%r5", 1)])
def test_a_wide_load_may_pass_the_end_only_with_what_nothing_reads(last, count):
    body = f""".shared .align 16 .b32 three[3], next[1]; st.shared.u32 [three+8], 1; st.shared.u32 [next], 1;
        ld.shared.v4.u32 {{%r2, %r3, %r4, %r5}}, [three]; st.u32 [%data], {last};"""
    assert len(messages(body)) == count


@pytest.mark.parametrize(("size", "count"), [(32, 0), (48, 1)])
def test_a_bulk_copy_must_stay_within_its_array(size, count):
    body = f""".shared .align 8 .b64 barrier; mbarrier.init.shared.b64 [barrier], 1; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [barrier], {size};
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [b], [%data], {size}, [barrier];
        wait: mbarrier.try_wait.parity.shared.b64 %p3, [barrier], 0; @!%p3 bra wait;"""
    assert len(messages(body)) == count


@pytest.mark.parametrize(("stage", "count"), [(3, 0), (4, 1)])
def test_so_must_an_mbarrier(stage, count):
    assert len(messages(f"mov.u32 %r1, b; mbarrier.init.shared.b64 [%r1+{8 * stage}], 1;")) == count


@pytest.mark.parametrize("space", ["shared", "local"])
@pytest.mark.parametrize("seed", range(40))
def test_pointers_that_are_moved_chosen_and_swapped_keep_their_variables(space, seed):
    chance, sizes = random.Random(seed), {"a": 64, "b": 32, "c": 64}
    is_generic = chance.random() < 0.5
    take = f"cvta.{space}.u64" if is_generic else "mov.u64"
    pointers = {f"%d{number}": (name, 0) for number, name in enumerate(sizes, 1)}
    lines = [f"{take} {register}, {name};" for register, (name, _) in pointers.items()]
    lines.append("setp.eq.u32 %p1, %t, 0; setp.ne.u32 %p0, %t, 0;")
    for _ in range(6):
        target, one, other = chance.choices(list(pointers), k=3)
        is_true, step, name = chance.randrange(2), 4 * chance.randint(-4, 8), chance.choice("abc")
        moved, old = (pointers[one][0], pointers[one][1] + step), pointers[target]
        line, pointers[target] = chance.choice(
            [
                (f"add.s64 {target}, {one}, {step};", moved),
                (f"@%p{is_true} add.s64 {target}, {one}, {step};", moved if is_true else old),
                (f"selp.b64 {target}, {one}, {other}, %p{is_true};", pointers[one if is_true else other]),
                (f"@!%p{is_true} {take} {target}, {name};", old if is_true else (name, 0)),
            ]
        )
        lines.append(line)
    name, offset = pointers[target]
    for byte in (-4, 0, sizes[name] - 4, sizes[name]):
        store = f"st{'' if is_generic else '.' + space}.u32 [{target}+{byte - offset}], 1;"
        assert len(messages("".join(lines) + store, space)) == (not 0 <= byte < sizes[name])


@pytest.mark.parametrize("start", [4, 63, 64])
def test_a_load_just_before_a_view_is_out_of_bounds(start):
    view = np.arange(200, dtype=np.int32)[start:]
    report = fragprobe.launch(module_text("ld.u32 %r1, [%data+-4]; st.u32 [%data], %r1;"), [view], block=1)
    assert [each["kind"] for each in report.findings] == ["out-of-bounds"]


@pytest.mark.parametrize("kernels", [[]], indirect=True)
@pytest.mark.parametrize("kernel", ["short_atomic_by_mask", "short_atomic_by_difference"])
def test_an_atomic_on_two_bytes_may_use_the_whole_last_word(kernels, kernel):
    data = np.zeros(3, np.int16)
    report = fragprobe.launch(kernels, [data, 2], kernel=kernel, block=4)
    assert (report.findings, data.tolist()) == ([], [0, 0, 4])
    assert fragprobe.launch(kernels, [data, 4], kernel=kernel, block=1).findings[0]["kind"] == "out-of-bounds"


def test_an_atomic_on_a_whole_word_may_not_pass_the_end(kernels):
    report = fragprobe.launch(kernels, [np.zeros(3, np.int16), 2], kernel="pair_of_shorts", block=1)
    assert [each["kind"] for each in report.findings] == ["out-of-bounds"]
