// Softmax and its relatives, along rows of n elements. A block is one warp, and takes a row.
#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "reduce.cuh"

template <class T> __device__ float row_max(const T *row, int n) {
  float peak = -INFINITY;
  for (int i = threadIdx.x; i < n; i += 32)
    peak = fmaxf(peak, float(row[i]));
  return warp_max(peak);
}

__global__ void softmax(const float *x, float *y, int n) {
  const float *row = x + blockIdx.x * n;
  const float peak = row_max(row, n);
  float total = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    total += expf(row[i] - peak);
  total = warp_sum(total);
  for (int i = threadIdx.x; i < n; i += 32)
    y[blockIdx.x * n + i] = expf(row[i] - peak) / total;
}

// One pass finds both the maximum and the sum.
__global__ void softmax_online(const half *x, half *y, int n, float scale) {
  const half *row = x + blockIdx.x * n;
  float peak = -INFINITY;
  float total = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32) {
    const float value = __half2float(row[i]) * scale;
    const float highest = fmaxf(peak, value);
    total *= __expf(peak - highest);
    total += __expf(value - highest);
    peak = highest;
  }
  const float highest = warp_max(peak);
  total *= __expf(peak - highest);
  const float inverse = __frcp_rn(warp_sum(total));
  for (int i = threadIdx.x; i < n; i += 32)
    y[blockIdx.x * n + i] = __float2half_rn(__expf(__half2float(row[i]) * scale - highest) * inverse);
}

// Rows have 32 elements, and each sees the columns up to its own number.
__global__ void softmax_causal(const __nv_bfloat16 *x, __nv_bfloat16 *y) {
  float value = __bfloat162float(x[blockIdx.x * 32 + threadIdx.x]);
  if (threadIdx.x > blockIdx.x)
    value = -INFINITY;
  const float peak = warp_max(value);
  const float weight = exp2f((value - peak) * 1.44269504f);
  y[blockIdx.x * 32 + threadIdx.x] = __float2bfloat16_rn(weight / warp_sum(weight));
}

__global__ void log_softmax(const float *x, float *y, int n) {
  const float *row = x + blockIdx.x * n;
  const float peak = row_max(row, n);
  float total = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    total += __expf(row[i] - peak);
  const float logarithm = __logf(warp_sum(total));
  for (int i = threadIdx.x; i < n; i += 32)
    y[blockIdx.x * n + i] = row[i] - peak - logarithm;
}

__global__ void cross_entropy(const __nv_bfloat16 *logits, const uint32_t *labels, float *loss, int n) {
  const __nv_bfloat16 *row = logits + blockIdx.x * n;
  const float peak = row_max(row, n);
  float total = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    total += __expf(__bfloat162float(row[i]) - peak);
  total = warp_sum(total);
  if (threadIdx.x == 0)
    loss[blockIdx.x] = peak + logf(total) - __bfloat162float(row[labels[blockIdx.x]]);
}

__global__ void softmax_backward(const half *y, const half *dy, float *dx, int n) {
  const int start = blockIdx.x * n;
  float dot = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    dot += __half2float(y[start + i]) * __half2float(dy[start + i]);
  dot = warp_sum(dot);
  for (int i = threadIdx.x; i < n; i += 32)
    dx[start + i] = __half2float(y[start + i]) * (__half2float(dy[start + i]) - dot);
}
