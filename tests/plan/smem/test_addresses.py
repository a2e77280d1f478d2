"""The verdict on a user's own addresses, beyond the causes that `test_load` covers."""

import shlex

import pytest

A = "mma.m16n8k16.a.f16"
SWIZZLED = f"{A} --tile 64x64 --swizzle 128B"
USUAL = "lane%16*128 + (lane/16 ^ lane%8)*16"


@pytest.mark.parametrize(("unused", "fault"), [(100001, "misaligned"), (256, "outside"), (-16, "outside")])
def test_turing_needs_a_valid_address_in_the_lanes_that_x2_ignores(ask, unused, fault):
    line = f"load mma.m16n8k8.a.f16 --tile 16x8 --address 'lane<16 ? lane*16 : {unused}'"
    assert fault in ask(f"{line} --arch sm_75", exit_code=1)["diagnosis"]
    assert ask(f"{line} --arch sm_80")["ok"]


def test_any_valid_address_will_do_in_those_lanes(ask):
    assert ask("load mma.m16n8k8.a.f16@sm_75 --address 'lane<16 ? lane*16 : 0'")["ok"]


@pytest.mark.parametrize("command", ["load", "banks"])
def test_the_usual_xor_misreads_a_tile_that_tma_wrote_off_the_boundary(ask, command):
    line = f"{command} {SWIZZLED} --written-by tma --start-bytes"
    assert ask(f"{line} 2048 --address '{USUAL}'")["ok"]
    assert "128 bytes past" in ask(f"{line} 1152 --address '{USUAL}'", exit_code=1)["diagnosis"]
    assert ask(f"{line} 1152 --address 'lane%16*128 + (lane/16 ^ (lane + 1)%8)*16'")["ok"]


def test_a_start_off_the_boundary_with_no_writer_named_gets_a_warning(ask):
    assert "--written-by tma" in ask(f"load {SWIZZLED} --start-bytes 128 --address '{USUAL}'")["warnings"][0]


@pytest.mark.parametrize(
    "line",
    [
        A,
        f"{SWIZZLED} --at 16,32",
        f"{SWIZZLED} --written-by tma --start-bytes 384",
        f"{SWIZZLED} --repeat 2x1",
        f"{SWIZZLED} --repeat 2x2",
        f"{A} --tile 32x48 --swizzle '(col + 8*row) % 48'",
        "mma.m16n8k8.b.f16@sm_75 --order col",
        "wgmma.m64n32k16.c.f32 --store-as f16 --tile 128x128 --swizzle 64B",
    ],
)
@pytest.mark.parametrize("wrong", ["16*i", "16*i + 0*at_row"])
def test_a_wrong_address_gets_an_expression_that_is_right(ask, line, wrong):
    right = ask(f"load {line} --address '{wrong}'", exit_code=1)["right_address"]
    again = ask(f"load {line} --address {shlex.quote(right)}")
    assert again["ok"]
    assert again["places_checked"] == (again["places"] if "at_row" in wrong else 1)


def test_it_says_when_only_the_first_place_was_checked(smem):
    lines = smem(f"load {SWIZZLED} --address '{USUAL}'").stdout.splitlines()
    assert "Only the first of the fragment's 16 places" in lines[3]
    assert "Only" not in smem(f"load {A} --address 'lane%16*32 + lane/16*16'").stdout


def test_adding_a_column_after_the_xor_is_right_only_at_the_first_place(ask):
    answer = ask(f"load {SWIZZLED} --address '{USUAL} + 128*at_row + 2*at_col'", exit_code=1)
    assert answer["at"] == [0, 16]


def test_an_address_that_fails_at_one_place_names_that_place(smem):
    right = "128*(at_row + lane%16) + 2*at_col + 16*(lane/16)"
    result = smem(f"load {A} --tile 64x64 --address '{right} + 0/(at_row != 16 || at_col != 32)'")
    assert "divides by zero at lane 0, i 0, at_row 16, at_col 32." in result.stderr


def test_a_name_may_be_bound_to_an_expression(ask):
    bind = "--bind 'r=at_row + lane%16' --bind 'chunk=at_col/8 + lane/16'"
    assert ask(f"load {SWIZZLED} {bind} --address 'r*128 + (chunk ^ r%8)*16'")["places_checked"] == 16
    assert ask("banks --bind t=lane,pitch=64 --address t*pitch --bytes 4")["ways"] == 16


def test_an_address_of_the_thread_is_said_to_be_checked_in_the_first_warp_only(ask):
    assert "first warp" in ask(f"load {A} --address 'threadIdx.x%16*32 + threadIdx.x/16*16'")["warnings"][0]


def test_laneid_ends_at_31_in_a_warpgroup(ask):
    line = "load wgmma.m64n8k16.a.f16 --address"
    assert ask(f"{line} 'warp*512 + laneid%16*32 + laneid/16*16'")["ok"]
    to_127 = ask(f"{line} 'laneid/32*512 + laneid%16*32 + laneid/16%2*16'", exit_code=1)
    assert "laneid ends at 31" in to_127["warnings"][0]


@pytest.fixture
def header(tmp_path, toolchain):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/sizes.h").write_text("constexpr int PITCH = 128;\n")
    (tmp_path / "tile.cuh").write_text(
        '#include "sizes.h"\n'
        "template <class T> concept Index = sizeof(T) == 4;\n"
        "__device__ int offset(Index auto row, int col) { return row*PITCH + (2*col ^ row%ROWS*16); }\n"
    )
    return tmp_path / "tile.cuh"


def test_a_real_address_function_is_checked_at_every_place(ask, header):
    line = (
        f"load {SWIZZLED} --repeat 2x1 --header {header} -I {header.parent}/include --std c++20 "
        "--bind 'r=at_row + 16*i + lane%16' --address 'offset(r, at_col + lane/16*8)'"
    )
    assert ask(f"{line} -DROWS=8")["places_checked"] == 8
    assert "swizzle" in ask(f"{line} --nvcc-option=-DROWS=4", exit_code=1)["diagnosis"]


def test_a_config_entry_counts_the_conflicts_of_a_header_beside_it(run, header):
    config = header.parent / "fragprobe.toml"
    config.write_text(
        '[[banks]]\nheader = "tile.cuh"\ninclude = "include"\ndefine = "ROWS=4"\nstd = "c++20"\n'
        'address = "offset(lane, 0)"\nbytes = 16\nmax_ways = 1\n'
    )
    result = run("check", "--config", config)
    assert (result.exit_code, "2 ways of conflict" in result.stdout) == (1, True)
    assert run("check", "--config", config, "--junit", header).exit_code == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"load {A} --header tile.cuh", "--header needs --address"),
        (f"banks {A} --bind t=lane", "--bind needs --address"),
        (f"load {A} --address lane -DN=1", "--define needs --header"),
        (f"load {A} --address lane --header absent.cuh", "no header"),
        (f"load {A} --address lane --header {__file__} --std c++7", "c++17"),
    ],
)
def test_an_option_of_the_address_that_cannot_take_effect_is_refused(refusal, line, cause):
    assert cause in refusal(line)
