"""Loads and stores in each state space, and what happens to a stray address."""

import numpy as np
import pytest
from ptx.handwritten import finding_of, run_body

from fragprobe.ptx.errors import MalformedPtx, NotImplementedPtx


def test_a_narrow_load_extends_by_its_type():
    body = "ld.global.s8 %r1, [%data]; ld.global.u8 %r2, [%data]; st.global.v2.u32 [%data], {%r1, %r2};"
    assert run_body(body, np.array([0x80, 0], np.uint32)).tolist() == [0xFFFFFF80, 0x80]


def test_mov_packs_and_unpacks_from_the_low_bits():
    body = "mov.b32 {%h1, %h2}, 0x11112222; mov.b32 %r1, {%h2, %h1}; st.u32 [%data], %r1;"
    assert run_body(body)[0] == 0x22221111


def test_a_vector_register_is_used_whole_or_by_its_elements():
    body = """.reg .v4 .u32 v; .reg .v2 .u64 %w<2>; mov.u64 %w1.y, %data; ld.global.v4.u32 v, [%w1.y];
        add.u32 v.x, v.y, v.a; { .reg .u32 v; mov.u32 v, 9; } st.global.v4.u32 [%data], v;"""
    assert run_body(body, np.array([1, 2, 3, 4], np.uint32), block=1).tolist() == [6, 2, 3, 4]


@pytest.mark.parametrize("space", ["shared", "local"])
def test_a_generic_address_reaches_the_same_bytes(space):
    body = f""".{space} .align 4 .b8 v[8]; cvta.{space}.u64 %d1, v; st.u32 [%d1+4], 7;
        ld.{space}.u32 %r1, [v+4]; st.u32 [%data], %r1;"""
    assert run_body(body)[0] == 7


def test_variables_start_with_their_values_and_with_each_others_addresses():
    before = ".const .u32 table[4] = {5, 6}; .global .u64 pointer = generic(table)+4;"
    body = "ld.global.u64 %d1, [pointer]; ld.u32 %r1, [%d1]; ld.const.u32 %r2, [table+8];"
    assert run_body(body + "st.v2.u32 [%data], {%r1, %r2};", before=before)[:2].tolist() == [6, 0]


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("st.global.u32 [%data+256], 1;", "out-of-bounds", "just past the end of argument 0 (256 bytes)"),
        ("ld.global.u32 %r1, [%data+-8];", "out-of-bounds", "8 bytes before argument 0"),
        ("ld.u32 %r1, [0];", "out-of-bounds", "a null pointer"),
        ("ld.u32 %r1, [4096];", "out-of-bounds", "close to a null pointer"),
        ("st.u32 [0x16499350], 1;", "out-of-bounds", "Is it a host pointer?"),
        ("st.u32 [0x7ffc00000000], 1;", "out-of-bounds", "Is it a host pointer?"),
        (".shared .b32 v[4]; ld.shared.u32 %r1, [v+16];", "out-of-bounds", "shared memory: 16 bytes"),
        (".local .b32 v[4]; st.local.u32 [v+16], 1;", "out-of-bounds", "local variables: 16 bytes"),
        ("ld.param.u32 %r1, [data+8];", "out-of-bounds", "parameters: 8 bytes"),
        ("ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%data+8];", "misaligned", "not a multiple of 16"),
    ],
)
def test_a_stray_access_is_a_finding(body, kind, words):
    finding = finding_of(body)
    assert (finding.kind, finding.count, finding.sites[0].stack[0].line) == (kind, 32, 9)
    assert words in finding.message


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("tld4.r.2d.v4.s32.f32 {%r1, %r2, %r3, %r4}, [%d1, {%r1, %r1}];", "tld4.r.2d.v4.s32.f32"),
        ("ld.global.novel.u32 %r1, [%data];", "the modifier .novel"),
        ("ld.global.novel.u32 %r1, [%data], %r2;", "the modifier .novel"),
        ("mov.u32 %r1, %pm0;", "%pm0"),
    ],
)
def test_what_the_interpreter_lacks_is_refused_by_name_once_it_is_reached(body, named):
    with pytest.raises(NotImplementedPtx, match=named):
        run_body(body)
    assert run_body(f"st.u32 [%data], 1; exit; {body}")[0] == 1


@pytest.mark.parametrize("body", ["mov.u32 %r1;", "mov.u64 %r1, 1;", "mov.u32 %r1, %r99;", "bra nowhere;"])
def test_wrong_operands_are_malformed(body):
    with pytest.raises(MalformedPtx, match="Line 9 "):
        run_body(body)
