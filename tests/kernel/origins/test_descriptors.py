"""Faults of the example GEMMs that use TMA, with wgmma or with tcgen05."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from kernel.origins.traced import Source, small_integers, unwritten

from fragprobe.kernel.tiled_array import TiledArray

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples" / "gemm"
A, B = small_integers(128, 128), small_integers(128, 256)
SHARED = 2 * (128 + 256) * 64 * 2 + 64

# The kernels do not use the depth of the grid, so that chooses the fault, and one compile serves all.
FAULTS = {
    "describe(&stage.a[": "describe(fault(1) * 8 + &stage.a[",
    "sizeof(stage.b[0]), EIGHT_ROWS": "sizeof(stage.b[0]), EIGHT_ROWS >> fault(2)",
    "blockIdx.y * TILE_M, step * TILE_K": "blockIdx.y * TILE_M + 128 * fault(7), (step >> fault(3)) * TILE_K",
    "step > 0 || k > 0": "step > 0 || k > 0 || fault(4)",
    "(own_lanes + col)": "(own_lanes + (col >> 3 * fault(5) << 3 * fault(5)))",
    "copy_box(stage.b[box]": "copy_box(stage.b[box ^ fault(6)]",
    "struct Stage {": "__device__ bool fault(int number) { return gridDim.z == number + 1; } struct Stage {",
}


@pytest.fixture(scope="module")
def sources(toolchain, tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("origins") / "gemm")
    found = {}
    for name, arch in (("hopper", "sm_90a"), ("blackwell", "sm_100a")):
        path = folder / f"{name}.cu"
        text = path.read_text()
        for right, wrong in FAULTS.items():
            text = text.replace(right, wrong)
        path.write_text(text)
        found[name] = Source(toolchain, path, arch)
    return found


def cause_of(source, fault=0, swizzle_of_b=128):
    traced = source.traced({"A": A, "B": B, "C": unwritten(128, 256)})
    maps = [
        TiledArray(array, box, swizzle, False).encode(traced.tensors[name].address, name)
        for name, array, box, swizzle in (("A", A, (128, 64), 128), ("B", B, (64, 64), swizzle_of_b))
    ]
    threads = 288 if "hopper" in source.path else 192
    traced.launch("gemm", [*maps, "C", 256, 128], (1, 1, fault + 1), threads, dynamic_shared=SHARED)
    return traced.cause(A.astype(np.float32) @ B)


def texts(source, cause):
    """For each role, the innermost line of the file at its first site."""
    found = {}
    for site in cause.finding.sites:
        found.setdefault(
            site.role, next(source.lines[each.line - 1] for each in site.stack if each.file == source.path)
        )
    return found


@pytest.fixture(params=["hopper", "blackwell"])
def source(sources, request):
    return sources[request.param]


def test_the_examples_are_right(source):
    assert cause_of(source) is None


@pytest.mark.parametrize(
    ("fault", "factor", "advice"), [(1, "A", "start address"), (2, "B", "leading and stride byte offsets")]
)
def test_a_wrong_descriptor_field_is_named(source, fault, factor, advice):
    cause = cause_of(source, fault)
    assert cause.finding.sites[0].role == "descriptor"
    assert f"copy_box(stage.{factor.lower()}" in texts(source, cause)["copy"]
    assert f"gets the wrong elements of {factor}" in cause.finding.message
    assert advice in cause.finding.message


def test_a_tensor_map_and_a_descriptor_must_agree_on_the_swizzle(source):
    cause = cause_of(source, swizzle_of_b=0)
    assert "copy_box(stage.b" in texts(source, cause)["copy"]
    assert "disagree on the swizzle" in cause.finding.message
    assert "shared_address" not in cause.finding.message  # which only converts a pointer


def test_boxes_that_change_places_may_be_the_writers_fault(source):
    cause = cause_of(source, 6)
    assert "copy_box(stage.b" in texts(source, cause)["copy"]
    assert "loads B[0, 64:72], but the multiply needs B[0, 0:8]" in cause.finding.message
    assert "and this reader disagree on the layout" in cause.finding.message


def test_a_wrong_coordinate_blames_the_copy_and_not_the_descriptor(source):
    cause = cause_of(source, 3)
    assert [site.role for site in cause.finding.sites] == ["copy", "multiply"]
    assert "never reads A[0, 64:72], so the coordinates or the tensor map are wrong" in cause.finding.message


def test_fresh_tensor_memory_must_not_be_added_to(sources):
    assert "an accumulator that was not cleared" in cause_of(sources["blackwell"], 4).finding.message


def test_a_wrong_column_of_tensor_memory_blames_its_load(sources):
    cause = cause_of(sources["blackwell"], 5)
    assert cause.finding.sites[0].role == "load"
    assert "Those elements are at lane 0, column 4 of tensor memory" in cause.finding.message


def test_a_box_wholly_outside_its_tensor_blames_the_copy_and_not_the_store(source):
    cause = cause_of(source, 7)
    assert [site.role for site in cause.finding.sites] == ["copy", "multiply"]
    assert "copy_box(stage.a" in texts(source, cause)["copy"]
