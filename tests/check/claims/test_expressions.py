"""Index code as people write it: for a block, for a tile of several fragments, and from element to lane."""

import json

import pytest

A, B, C = "mma.m16n8k16.a.f16", "mma.m16n8k16.b.f16", "mma.m16n8k16.c.f32"
WGMMA = "wgmma.m64n8k16.c.f32"
ROW, COL = "lane/4 + 8*(i/2)", "2*(lane%4) + i%2"
ATLAS = ("--source", "atlas")


@pytest.fixture
def claim(check):
    """The exit code and the first result."""

    def claim(fragment, row, col, *options):
        code, document = check(fragment, *ATLAS, "--row", row, "--col", col, *options)
        return code, (document["results"] or document["errors"])[0]

    return claim


@pytest.mark.parametrize("selection", [("mma.m16n8k16.*.f16",), ("mma.m16n8k16.f16", "--operand", "all")])
def test_every_match_is_checked_and_the_first_line_speaks_for_all(run, check, selection):
    options = (*selection, *ATLAS, "--row", ROW, "--col", COL)
    code, document = check(*options)
    assert (code, [each["ok"] for each in document["results"]]) == (1, [False, False, True])
    assert run("check", *options).stdout.startswith("FAIL: the claim is wrong for 2 of 3 layouts.")
    assert run("diff", C, *selection, *ATLAS).exit_code == 2


def test_a_whole_name_with_every_operand_sweeps_its_product(check):
    _, document = check(C, "--operand", "all", *ATLAS)
    assert [each["fragment"] for each in document["results"]] == [A, B, C]


def test_code_for_one_warp_is_warned_of_and_fails_in_a_larger_block(run, claim):
    row = "threadIdx.x/4 + 8*(i/2)"
    code, result = claim(C, row, COL)
    assert code == 0 and "wrong from the second warp on" in result["warnings"][0]
    assert run("check", C, *ATLAS, "--row", row, "--col", COL).stdout.splitlines()[1].startswith("Warning")
    code, result = claim(C, row, COL, "--block", "64")
    assert (code, result["wrong"], result["total"], result["block"]["wrong_groups"]) == (1, 128, 256, [1])
    assert result["correction"][0] == f"row = {ROW}"
    for block in ("32", "32x8"):
        code, result = claim(C, row, COL, "--block", block)
        assert (code, result["warnings"]) == (0, [])
    assert claim(C, "threadIdx.x%32/4 + 8*(i/2)", COL)[1]["warnings"] == []


@pytest.mark.parametrize("claim_options", [(), ("--row", "0", "--col", "0")])
@pytest.mark.parametrize("name", ["mma.sp.m16n8k32.meta.f16.sel1", "ldmatrix.m8n8.x4.b16"])
def test_every_operand_includes_the_fragment_that_was_named(check, name, claim_options):
    _, document = check(name, "--operand", "all", *claim_options, *ATLAS)
    assert name in [result["fragment"] for result in document["results"]]


def test_laneid_ends_at_31_in_a_warpgroup(claim):
    col = "2*(laneid%4) + i%2"
    code, result = claim(WGMMA, "16*(threadIdx.x/32) + laneid/4 + 8*(i/2)", col)
    assert (code, result["warnings"], result["binding"]["laneid"]) == (0, [], "laneid")
    past_31 = "16*(laneid/32) + laneid%32/4 + 8*(i/2)"
    code, result = claim(WGMMA, past_31, col)
    assert (code, result["wrong"], result["binding"]["laneid"]) == (1, 3 * 32 * 4, "laneid")
    assert "laneid ends at 31" in result["warnings"][0]
    assert claim(WGMMA, past_31, col, "--bind", "laneid=lane")[0] == 0
    assert claim(WGMMA, past_31, col, "--block", "128")[0] == 1


def test_a_warpgroup_may_be_a_block_of_any_shape(claim):
    row = "16*threadIdx.y + threadIdx.x/4 + 8*(i/2)"
    assert claim(WGMMA, row, COL, "--block", "32x4")[0] == 0
    code, result = claim(WGMMA, row, COL)
    assert code == 1 and "--block 32x4" in result["warnings"][0]
    assert claim(WGMMA, row, COL, "--block", "32x8")[1]["block"]["wrong_groups"] == [1]
    assert claim(WGMMA, "16*w + lane_id/4 + 8*(i/2)", COL, "--block", "384", "--bind", "w=tid/32%4")[0] == 0
    code, error = claim(WGMMA, row, COL, "--block", "64")
    assert code == 2 and "takes 128 threads" in error["reason"]


def test_the_slots_of_a_second_fragment_are_checked_with_repeat(claim):
    row = "lane/4 + 8*(i/2%2)"
    assert claim(C, row, COL)[0] == claim(C, row, f"{COL} + 8*(i/4)", "--repeat", "1x2")[0] == 0
    code, result = claim(C, row, COL, "--repeat", "1x2")
    assert (code, result["wrong"], result["total"]) == (1, 128, 256)
    assert result["correction"][1] == f"col = {COL} + 8*(i/4)"
    assert claim(C, row, COL, "--repeat", "999x999")[0] == 2


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("down_first", [False, True])
def test_fragments_may_be_numbered_across_or_down(claim, down_first, transposed):
    """Two down and three across, in the rows and cols of the code."""
    down, across = ("i/4%2", "i/8") if down_first else ("i/12", "i/4%3")
    row, col, rows, cols = "lane/4 + 8*(i/2%2)", COL, 16, 8
    if transposed:
        row, col, rows, cols = col, row, cols, rows
    options = ("--repeat", "2x3", *["--transposed"] * transposed)
    code, result = claim(C, f"{row} + {rows}*({down})", f"{col} + {cols}*({across})", *options)
    assert (code, result["total"], result["repeat"]["down_first"]) == (0, 768, down_first)


def test_an_inverse_claim_names_each_elements_lane_and_slot(run, check):
    def inverse(lane, slot, *options):
        code, document = check(A, *ATLAS, "--lane", lane, "--slot", slot, *options)
        return code, document["results"][0]

    lane, slot = "4*(row%8) + col%8/2", "col%2 + 2*(row/8) + 4*(col/8)"
    assert inverse(lane, slot)[0] == inverse(lane, slot, "--repeat", "1x1")[0] == 0
    assert (
        inverse("4*(j%8) + i%8/2", "i%2 + 2*(j/8) + 4*(i/8)", "--bind", "i=row,j=col", "--transposed")[0] == 0
    )
    code, result = inverse(lane, "col%2 + 4*(row/8) + 2*(col/8)")
    assert (code, result["wrong"], result["diagnosis"]) == (1, 128, "registers 1 and 2 are swapped")
    code, result = inverse(f"{lane} + 99*(row == 9 && col == 5)", slot)
    assert (code, result["diagnosis"]) == (1, "only the lane is wrong")
    assert result["examples"] == [{"row": 9, "col": 5, "claimed": [105, 3], "actual": [6, 3]}]
    shown = run("check", A, *ATLAS, "--lane", lane, "--slot", "0").stdout
    assert "224 of 256 elements wrong" in shown and "(0, 1) is in lane 0, slot 1, not lane 0, slot 0" in shown
    assert "*0:1" in shown and "*0:0" not in shown


@pytest.mark.parametrize("fragment", [B, WGMMA, "wmma.m16n16k16.a.f16.row@sm_70", "mma.m8n8k4.c.f32"])
def test_an_inverse_claim_gets_a_correction_that_passes_even_with_copies_and_parts(check, fragment):
    (result,) = check(fragment, *ATLAS, "--lane", "row", "--slot", "col")[1]["results"]
    lane, slot = (line.partition(" = ")[2] for line in result["correction"])
    assert check(fragment, *ATLAS, "--lane", lane, "--slot", slot)[0] == 0


def test_an_option_that_has_no_effect_is_warned_of(run, check):
    result = run("check", C, *ATLAS, "--row", "0", "--row", ROW, "--col", COL)
    assert result.exit_code == 0 and "--row was given 2 times" in result.stderr
    result = run("smem", "banks", A, *ATLAS, "--tile", "16x16", "--tile=64x64")
    assert "--tile was given 2 times" in result.stderr
    code, document = check(B, *ATLAS, "--cute", "((4,8),(2,2)):((16,1),(8,64))", "--transposed")
    assert code == 0 and "--transposed was ignored" in document["results"][0]["warnings"][0]


@pytest.mark.parametrize("arguments", [("",), ("--family", ""), ("--baseline", " "), ("--arch", "")])
def test_an_empty_value_selects_nothing(run, arguments):
    assert run("check", *arguments, *ATLAS).exit_code == 2


def test_json_says_that_complex_planes_are_a_definition(run, claim):
    assert "is a definition" in claim(f"{C}.planar", "lane/4 + 8*(i/2%2)", COL)[1]["notes"][0]
    document = json.loads(run("diff", f"{C}.planar", C, *ATLAS, "--format", "json").stdout)
    assert "is a definition" in document["notes"][0]


def test_a_mistake_is_worded_without_the_part_that_the_claim_never_gave(claim):
    result = claim(f"{C}.planar", "lane/4 + 8*(i/2%2) + 3*(i/4)", COL)[1]
    assert result["diagnosis"] == (
        "bit 2 of the slot should change neither row nor col, but the claim has it add 3 to row"
    )
