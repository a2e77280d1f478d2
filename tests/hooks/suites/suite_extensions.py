"""C++ extensions of torch. Its headers are kept out of nvcc's files, which then compile in a second."""

from pathlib import Path

import pytest
import torch
from torch.utils.cpp_extension import load, load_inline

KERNELS = """
#define INDEX \\
  blockIdx.x * blockDim.x + threadIdx.x

__global__ void scale_kernel(const float *in, float *out, float factor, int count) {
  int i = INDEX;
  if (i < count) out[i] = factor * in[i % 32];  // SCALE
}

__global__ void reverse_kernel(float *data, bool waits) {
  __shared__ float tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  if (waits) __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];  // REVERSE
}

void scale(const float *in, float *out, float factor, int count, int threads, cudaStream_t stream) {
  scale_kernel<<<(count + threads - 1) / threads, threads, 0, stream>>>(in, out, factor, count);  // LAUNCH
}

void reverse(float *data, bool waits, cudaStream_t stream) {
  reverse_kernel<<<1, 64, 0, stream>>>(data, waits);
}
"""
OPERATIONS = """
#define USE_CUDA
#include <ATen/cuda/CUDAConfig.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/csrc/stable/macros.h>
#include <torch/library.h>

using at::Tensor, at::cuda::getCurrentCUDAStream;
namespace allocator = c10::cuda::CUDACachingAllocator;

void scale(const float *in, float *out, float factor, int count, int threads, cudaStream_t stream);
void reverse(float *data, bool waits, cudaStream_t stream);

Tensor doubled(const Tensor &in, int64_t count, int64_t threads, bool checks) {
  c10::cuda::OptionalCUDAGuard guard(in.device());
  Tensor out = at::detail::empty_cuda(in.sizes(), in.options());
  scale(in.data_ptr<float>(), out.data_ptr<float>(), 2, count, threads, getCurrentCUDAStream());
  if (checks) C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

// Multiplies by 2 on the present stream, and then by 3 on another.
void in_two_steps(const Tensor &data, int64_t scratch_count, bool waits) {
  c10::cuda::CUDAGuard guard(data.device());
  auto *scratch = (float *)allocator::raw_alloc(scratch_count * sizeof(float));
  at::cuda::CUDAStream other = at::cuda::getStreamFromPool();
  at::cuda::CUDAEvent done;
  scale(data.data_ptr<float>(), scratch, 2, 32, 32, getCurrentCUDAStream());
  done.record();
  if (waits) done.block(other);
  scale(scratch, data.data_ptr<float>(), 3, 32, 32, other);
  AT_CUDA_CHECK(cudaStreamSynchronize(other));
  allocator::raw_delete(scratch);
}

// Through the stable interface.
void reversed(const Tensor &data, bool waits) {
  void *stream;
  TORCH_CHECK(aoti_torch_get_current_cuda_stream(0, &stream) == 0);
  reverse(data.data_ptr<float>(), waits, (cudaStream_t)stream);
  STD_CUDA_KERNEL_LAUNCH_CHECK();
}

void add_with_cublas(const Tensor &x, const Tensor &y) {
  float one = 1, *from = x.data_ptr<float>(), *to = y.data_ptr<float>();
  TORCH_CHECK(at::cuda::getCurrentCUDABlasLtHandle());
  TORCH_CUDABLAS_CHECK(cublasSaxpy(at::cuda::getCurrentCUDABlasHandle(), x.numel(), &one, from, 1, to, 1));
}

std::vector<int64_t> philox(std::optional<at::Generator> given, int64_t count) {
  const at::Generator &fallback = at::cuda::detail::getDefaultCUDAGenerator();
  auto *generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(given, fallback);
  std::lock_guard lock(generator->mutex_);
  at::PhiloxCudaState state = generator->philox_cuda_state(count);
  return {(int64_t)state.seed_.val, (int64_t)state.offset_.val};
}

int64_t multiprocessors() { return at::cuda::getCurrentDeviceProperties()->multiProcessorCount; }
void share(const Tensor &data) { allocator::shareIpcHandle(data.data_ptr()); }

TORCH_LIBRARY(suite, library) {
  library.def("doubled(Tensor x, int count, int threads=32, bool checks=True) -> Tensor");
  library.impl("doubled", c10::kCUDA, doubled);
  library.def("in_two_steps", in_two_steps).def("reversed", reversed).def("add_with_cublas", add_with_cublas);
  library.def("philox", philox).def("multiprocessors", multiprocessors).def("share", share);
}
"""


@pytest.fixture(scope="module")
def ops():
    options = {"extra_ldflags": ["-lcublas"], "is_python_module": False, "no_implicit_headers": True}
    load_inline("suite", OPERATIONS, KERNELS, **options)
    return torch.ops.suite


def numbers(count=32):
    return torch.arange(count, dtype=torch.float32, device="cuda")


def test_a_kernel_fills_a_tensor_that_the_extension_makes(ops):
    assert torch.equal(ops.doubled(numbers(), 32), 2 * numbers())


def test_the_present_stream_is_the_one_that_python_chose(ops):
    with torch.cuda.stream(torch.cuda.Stream()):
        total = ops.doubled(numbers(), 32)
        ops.add_with_cublas(numbers(), total)
        assert torch.equal(total, 3 * numbers())


def test_an_event_orders_two_streams(ops):
    ops.in_two_steps(data := numbers(), 32, True)
    assert torch.equal(data, 6 * numbers())


def test_a_barrier_orders_two_warps(ops):
    with torch.cuda.stream(torch.cuda.Stream()):
        ops.reversed(data := numbers(64), True)
        assert torch.equal(data, numbers(64).flip(0))


def test_philox_follows_the_seed_and_moves_the_offset(ops):
    torch.manual_seed(5)
    assert [ops.philox(None, 6), ops.philox(None, 4)] == [[5, 0], [5, 8]]
    assert torch.cuda.default_generators[0].get_offset() == 12
    assert ops.philox(torch.Generator("cuda").manual_seed(9), 4) == [9, 0]


def test_the_properties_are_those_that_python_sees(ops):
    assert ops.multiprocessors() == torch.cuda.get_device_properties().multi_processor_count


def test_a_refused_launch_that_is_checked_raises(ops):
    with pytest.raises(RuntimeError, match="CUDA error: invalid"):
        ops.doubled(numbers(), 32, 2048)


def test_faulty_launch_that_is_never_checked(ops):
    """refused-launch at LAUNCH"""
    ops.doubled(numbers(), 32, 2048, False)


def test_faulty_overrun_of_a_tensor(ops):
    """out-of-bounds at SCALE"""
    ops.doubled(numbers(), 33)


def test_faulty_overrun_of_raw_memory(ops):
    """out-of-bounds at SCALE"""
    ops.in_two_steps(numbers(), 31, True)


def test_faulty_without_the_event(ops):
    """race at SCALE"""
    ops.in_two_steps(numbers(), 32, False)


def test_faulty_without_the_barrier(ops):
    """race at REVERSE"""
    ops.reversed(numbers(64), False)


def test_faulty_call_of_the_allocator_that_we_lack(ops):
    """error at SHARE

    does not implement torch's CUDACachingAllocator::shareIpcHandle
    """
    ops.share(numbers())  # SHARE


def build(folder: Path, text):
    (source := folder / "lacking.cpp").write_text(text)
    return load(folder.name, [str(source)], with_cuda=True, is_python_module=False)  # LOAD


def test_faulty_symbol_that_the_cpu_build_lacks(tmp_path):
    """error at LOAD

    needs at::cuda::getCurrentCUDASparseHandle(), which neither torch's CPU build nor fragprobe has
    """
    declared = "namespace at::cuda { void *getCurrentCUDASparseHandle(); }"
    build(tmp_path, f"{declared} void *handle() {{ return at::cuda::getCurrentCUDASparseHandle(); }}")


def test_faulty_library_that_we_lack(tmp_path):
    """error at LOAD

    lacking.cpp calls cusparseCreate, which fragprobe does not implement
    """
    build(tmp_path, "#include <cusparse.h>\nvoid make(cusparseHandle_t *handle) { cusparseCreate(handle); }")
