// Sums, scans, selections and scatters.
#include <cstdint>
#include <cuda_fp16.h>

#include "reduce.cuh"

// A thread takes a column, so the rounding errors pile up in one long chain.
template <class T> __global__ void serial_sum(const T *x, float *y, int rows) {
  float sum = 0.0f;
  for (int row = 0; row < rows; ++row)
    sum += float(x[row * blockDim.x + threadIdx.x]);
  y[threadIdx.x] = sum;
}

__global__ void kahan_sum(const float *x, float *y, int rows) {
  float sum = 0.0f;
  float excess = 0.0f;
  for (int row = 0; row < rows; ++row) {
    const float term = x[row * blockDim.x + threadIdx.x] - excess;
    const float next = sum + term;
    excess = (next - sum) - term;
    sum = next;
  }
  y[threadIdx.x] = sum;
}

// One number, which may be far smaller than its terms.
__global__ void dot_atomic(const float *a, const float *b, float *y, int n) {
  float sum = 0.0f;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += a[i] * b[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0)
    atomicAdd(y, sum);
}

// A warp takes a row, as in the next three kernels. Here n is a multiple of 32.
__global__ void prefix_sum(const float *x, float *y, int n) {
  float carry = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32) {
    float sum = x[blockIdx.x * n + i];
    for (int distance = 1; distance < 32; distance *= 2) {
      const float before = __shfl_up_sync(ALL_LANES, sum, distance);
      if (threadIdx.x >= distance)
        sum += before;
    }
    sum += carry;
    y[blockIdx.x * n + i] = sum;
    carry = __shfl_sync(ALL_LANES, sum, 31);
  }
}

__global__ void deviation_f64(const double *x, double *y, int n) {
  const double *row = x + blockIdx.x * n;
  double sum = 0.0;
  for (int i = threadIdx.x; i < n; i += 32)
    sum += row[i];
  const double mean = warp_sum(sum) / n;
  double squares = 0.0;
  for (int i = threadIdx.x; i < n; i += 32)
    squares += (row[i] - mean) * (row[i] - mean);
  squares = warp_sum(squares);
  if (threadIdx.x == 0)
    y[blockIdx.x] = sqrt(squares / (n - 1.0));
}

// Of equal values, the first wins.
__device__ inline void warp_argmax(float &best, int &place) {
  for (int mask = 16; mask > 0; mask /= 2) {
    const float other = __shfl_xor_sync(ALL_LANES, best, mask);
    const int other_place = __shfl_xor_sync(ALL_LANES, place, mask);
    if (other > best || (other == best && other_place < place)) {
      best = other;
      place = other_place;
    }
  }
}

__global__ void argmax(const half *x, int *y, int n) {
  float best = -INFINITY;
  int place = 0;
  for (int i = threadIdx.x; i < n; i += 32) {
    const float value = __half2float(x[blockIdx.x * n + i]);
    if (value > best) {
      best = value;
      place = i;
    }
  }
  warp_argmax(best, place);
  if (threadIdx.x == 0)
    y[blockIdx.x] = place;
}

// The k largest of 32 values, in falling order.
__global__ void top_k(const float *x, float *values, int *places, int k) {
  float mine = x[blockIdx.x * 32 + threadIdx.x];
  for (int rank = 0; rank < k; ++rank) {
    float best = mine;
    int place = threadIdx.x;
    warp_argmax(best, place);
    if (threadIdx.x == place) {
      values[blockIdx.x * k + rank] = best;
      places[blockIdx.x * k + rank] = place;
      mine = -INFINITY;
    }
  }
}

// A block has 256 threads.
__global__ void histogram(const uint8_t *x, int *counts, int n) {
  __shared__ int bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
    atomicAdd(bins + x[i], 1);
  __syncthreads();
  atomicAdd(counts + threadIdx.x, bins[threadIdx.x]);
}

// An embedding's gradient: a block adds its row to the one that its index names.
template <class T> __global__ void scatter_add(const T *x, const uint32_t *index, T *y) {
  const T value = x[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(y + index[blockIdx.x] * blockDim.x + threadIdx.x, value);
}
