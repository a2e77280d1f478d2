// Kernels whose warps must be replayed in a certain order. Each takes 128 floats in A, and writes C.
#include <cooperative_groups.h>
#include <cuda/barrier>

#include <cstdint>

namespace cg = cooperative_groups;

extern "C" __global__ void uneven_loop(const float *a, float *c) {
  float sum = 0;
#pragma unroll 1
  for (int step = 0; step < 3; ++step) {
    sum += a[(threadIdx.x + step) % 128];  // every warp
    if (threadIdx.x / 32 == step) sum += ((const volatile float *)a)[step];
  }
  c[threadIdx.x] = sum;
}

// In these, the reader comes before the writer in the program.
extern "C" __global__ void named_barrier(const float *a, float *c) {
  __shared__ float tile[32];
#pragma unroll 1
  for (int step = 0; step < 4; ++step) {
    if (threadIdx.x < 32) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      c[32 * step + threadIdx.x] = tile[31 - threadIdx.x];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
      tile[threadIdx.x - 32] = a[32 * step + threadIdx.x - 32];
      asm volatile("bar.arrive 1, 64;" ::: "memory");
      asm volatile("bar.sync 2, 64;" ::: "memory");
    }
  }
}

extern "C" __global__ void bulk_copy(const float *a, float *c) {
  __shared__ alignas(16) float tile[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  if (threadIdx.x == 0) init(&full, 1);
  __syncthreads();
  if (threadIdx.x < 32) {
    full.wait_parity(false);
    for (int i = threadIdx.x; i < 128; i += 32) c[i] = tile[i ^ 31];
  } else if (threadIdx.x == 127) {
    cuda::memcpy_async(tile, a, cuda::aligned_size_t<16>(sizeof(tile)), full);
    (void)full.arrive();
  }
}

extern "C" __global__ void shared_flag(const float *a, float *c) {
  __shared__ float tile[128];
  __shared__ volatile int is_full;
  if (threadIdx.x == 0) is_full = 0;
  __syncthreads();
  if (threadIdx.x < 32) {
    while (!is_full) continue;
    __threadfence_block();
    for (int i = threadIdx.x; i < 128; i += 32) c[i] = tile[i ^ 31];
  } else if (threadIdx.x == 127) {
    for (int i = 0; i < 128; ++i) tile[i] = a[i];
    __threadfence_block();
    is_full = 1;
  }
}

extern "C" __global__ void __cluster_dims__(2) other_block(const float *a, float *c) {
  __shared__ float tile[128];
  const cg::cluster_group cluster = cg::this_cluster();
  if (cluster.block_rank() == 0) {
    cluster.sync();
    c[threadIdx.x] = *cluster.map_shared_rank(tile + (threadIdx.x ^ 31), 1);
  } else {
    tile[threadIdx.x] = a[threadIdx.x];
    cluster.sync();
  }
  cluster.sync();
}

__device__ float passed_on[128];
__device__ unsigned arrivals;

extern "C" __global__ void last_block(const float *a, float *c) {
  __shared__ bool is_last;
  if (threadIdx.x / 64 == blockIdx.x) passed_on[threadIdx.x] = a[threadIdx.x];
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(&arrivals, 1) == 1;
  __syncthreads();
  if (is_last) c[threadIdx.x] = passed_on[threadIdx.x ^ 31];
}

__device__ __noinline__ float after_recursion(const float *a, int index, int depth) {
  const float own = a[index ^ depth];
  return depth == 31 ? own : (index & 128 ? own : 0) + after_recursion(a, index, 2 * depth + 1);
}

extern "C" __global__ void through_calls(const float *a, float *c) {
  float kept[4];
  for (int i = 0; i < 4; ++i) kept[(i + threadIdx.x) % 4] = after_recursion(a, threadIdx.x ^ i, 0);
  c[threadIdx.x] = kept[(gridDim.y - 1 + threadIdx.x) % 4];
}

extern "C" __global__ void no_barrier(const float *a, float *c) {
  __shared__ float tile[128];
  tile[threadIdx.x] = a[threadIdx.x];
  c[threadIdx.x] = tile[127 - threadIdx.x];
}

// Its log is handed over in several parts.
extern "C" __global__ void long_loop(const float *a, float *c) {
  __shared__ float sums[128];
  float own = a[threadIdx.x];  // first load
  sums[threadIdx.x] = 1;
  __syncwarp();
#pragma unroll 1
  for (int step = 0; step < 4000; ++step) {
    own = __shfl_xor_sync(~0u, own, 1) + (own > 9 ? -own : sums[threadIdx.x ^ step % 32]);
    __syncwarp();
    sums[threadIdx.x] = own + step % 3;
    __syncwarp();
  }
  c[threadIdx.x] = own;
}

// Each warp's second store goes where the next warp's first one does.
extern "C" __global__ void two_writers(const float *a, float *c) {
  c[threadIdx.x] = a[threadIdx.x];
  asm volatile("" ::: "memory");
  c[(threadIdx.x + 32) % 128] = a[threadIdx.x];
}
