// Normalisation of rows of n elements. A block takes a row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "reduce.cuh"

__global__ void layer_norm_two_pass(const float *x, const float *gain, const float *bias, float *y, int n) {
  const float *row = x + blockIdx.x * n;
  float sum = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    sum += row[i];
  const float mean = block_sum(sum) / n;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    squares += (row[i] - mean) * (row[i] - mean);
  const float inverse = rsqrtf(block_sum(squares) / n + 1e-5f);
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    y[blockIdx.x * n + i] = (row[i] - mean) * inverse * gain[i] + bias[i];
}

// The block is one warp, and n is at least 32.
__global__ void layer_norm_welford(const half *x, const half *gain, const half *bias, half *y, int n) {
  const half *row = x + blockIdx.x * n;
  float count = 0.0f;
  float mean = 0.0f;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32) {
    const float value = __half2float(row[i]);
    const float delta = value - mean;
    count += 1.0f;
    mean += delta / count;
    squares += delta * (value - mean);
  }
  for (int mask = 16; mask > 0; mask /= 2) {
    const float other_count = __shfl_xor_sync(ALL_LANES, count, mask);
    const float delta = __shfl_xor_sync(ALL_LANES, mean, mask) - mean;
    const float share = other_count / (count + other_count);
    squares += __shfl_xor_sync(ALL_LANES, squares, mask);
    squares += delta * delta * count * share;
    mean += delta * share;
    count += other_count;
  }
  const float inverse = rsqrtf(squares / n + 1e-5f);
  for (int i = threadIdx.x; i < n; i += 32) {
    const float normal = (__half2float(row[i]) - mean) * inverse;
    y[blockIdx.x * n + i] = __float2half_rn(normal * __half2float(gain[i]) + __half2float(bias[i]));
  }
}

// The variance is E[x^2] - E[x]^2, which rounding can make negative.
__global__ void layer_norm_one_pass(const float *x, float *y, int n) {
  const float *row = x + blockIdx.x * n;
  float sum = 0.0f;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    sum += row[i];
    squares += row[i] * row[i];
  }
  const float mean = block_sum(sum) / n;
  const float variance = fmaxf(block_sum(squares) / n - mean * mean, 0.0f);
  const float inverse = rsqrtf(variance + 1e-5f);
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    y[blockIdx.x * n + i] = (row[i] - mean) * inverse;
}

// As in Llama's reference code, the normalised value is rounded to bf16 before the gain.
__global__ void rms_norm(const __nv_bfloat16 *x, const __nv_bfloat16 *gain, __nv_bfloat16 *y, int n) {
  const __nv_bfloat16 *row = x + blockIdx.x * n;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const float value = __bfloat162float(row[i]);
    squares += value * value;
  }
  const float inverse = rsqrtf(block_sum(squares) / n + 1e-6f);
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const __nv_bfloat16 normal = __float2bfloat16_rn(__bfloat162float(row[i]) * inverse);
    y[blockIdx.x * n + i] = __hmul(normal, gain[i]);
  }
}

// The residual is updated in place, and its rounded value is what gets normalised.
__global__ void add_rms_norm(const half *x, half *residual, const half *gain, half *y, int n) {
  const int start = blockIdx.x * n;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    residual[start + i] = __hadd(residual[start + i], x[start + i]);
    const float value = __half2float(residual[start + i]);
    squares += value * value;
  }
  const float inverse = rsqrtf(block_sum(squares) / n + 1e-6f);
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    y[start + i] = __float2half_rn(__half2float(residual[start + i]) * inverse * __half2float(gain[i]));
}
