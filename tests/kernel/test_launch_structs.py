"""Structs as arguments of fragprobe.launch. nvcc says where their fields lie."""

import subprocess
from collections import namedtuple

import ml_dtypes
import numpy as np
import pytest

import fragprobe
from fragprobe import BadInput

SOURCE = """
#include <cuda.h>
#include <cuda/ptx>
#include <cuda_bf16.h>

struct View { char tag; const float *data; short stride; };
struct Job { bool adds; View views[2]; __nv_bfloat16 scale; double *out; struct {} nothing; int bias; };

__global__ void combine(char first, Job job) {
  double sum = first + job.bias;
  for (View view : job.views) sum += view.tag * view.data[threadIdx.x * view.stride];
  job.out[threadIdx.x] = job.adds ? sum * (float)job.scale : 0;
}

struct Tiled { int row; CUtensorMap map; float *out; };

__global__ void fetch(const __grid_constant__ Tiled tiled) {
  namespace ptx = cuda::ptx;
  __shared__ alignas(128) float tile[8];
  __shared__ uint64_t barrier;
  ptx::mbarrier_init(&barrier, 1);
  ptx::fence_proxy_async();
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, sizeof tile);
  int corner[] = {0, tiled.row};
  ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &tiled.map, corner, &barrier);
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {}
  for (int i = 0; i < 8; ++i) tiled.out[i] = tile[i];
}
"""
View = namedtuple("View", "tag data stride")
DATA = np.arange(16, dtype=np.float32)


@pytest.fixture(scope="module")
def ptx(toolchain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("structs")
    (folder / "structs.cu").write_text(SOURCE)
    subprocess.run([toolchain.nvcc, "-arch=sm_90", "-ptx", "structs.cu"], cwd=folder, check=True)
    return (folder / "structs.ptx").read_text()


def job(out, second=DATA[1:], bias=np.int32(-7)):  # noqa: B008
    views = (np.int8(2), DATA, np.int16(1)), View(np.int8(3), second, np.int16(2))
    return True, views, ml_dtypes.bfloat16(0.5), out, (), bias


def combine(ptx, fields):
    return fragprobe.launch(ptx, [1, fields], kernel="combine", block=8)


def test_fields_lie_where_the_compiler_puts_them(ptx):
    out = np.zeros(8)
    assert combine(ptx, job(out)).ok
    assert out.tolist() == ((1 - 7 + 2 * DATA[:8] + 3 * DATA[1::2]) / 2).tolist()


def test_a_finding_names_the_field_of_its_array(ptx):
    report = combine(ptx, job(np.zeros(8), second=np.zeros(14, np.float32)))
    assert "past the end of argument 1[1][1].data (56 bytes)" in str(report)


def test_a_struct_can_hold_a_tensor_map(ptx):
    matrix, out = DATA.reshape(2, 8), np.zeros(8, np.float32)
    fields = np.int32(1), fragprobe.tensor_map(matrix, (1, 8)), out
    assert fragprobe.launch(ptx, [fields], kernel="fetch", block=1).ok
    assert out.tolist() == matrix[1].tolist()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (
            job(DATA)[:4],
            r"80 bytes\) was given a struct of 72 bytes, .* \[0, 8, 16, 24, 32, 40, 48, 56, 64\]",
        ),
        (job(DATA, bias=-7), r"has in argument 1\[5\] a int, whose size in C is not known"),
        (job(None), r"A null pointer is np.uint64\(0\)"),
        (job(np.zeros(8, object)), r"has in argument 1\[3\] an array of object"),
    ],
)
def test_a_struct_that_cannot_be_right_is_refused(ptx, fields, words):
    with pytest.raises(BadInput, match=words):
        combine(ptx, fields)
