// Quantisers, and products of quantised matrices. The products are laid out as in gemm.cu.
#include "mma.cuh"
#include "reduce.cuh"

// Each row of A and of B has a scale.
__global__ void gemm_fp8(const e4m3 *a, const e4m3 *b, const float *a_scale, const float *b_scale, bf16 *c,
                         int n, int k) {
  float sum[4] = {};
  for (int i = 0; i < k; i += STEP<e4m3>)
    mma(sum, load_a(a + blockIdx.y * 16 * k + i, k), load_b(b + blockIdx.x * 8 * k + i, k));
  for (int slot = 0; slot < 4; ++slot) {
    const int row = blockIdx.y * 16 + row_of(slot);
    const int col = blockIdx.x * 8 + col_of(slot);
    const float result = sum[slot] * a_scale[row] * b_scale[col];
    c[row * n + col] = __float2bfloat16_rn(result);
  }
}

// Each 64 columns of k have a scale, so their products are summed apart.
__global__ void gemm_fp8_blockwise(const e4m3 *a, const e4m3 *b, const float *scale, float *c, int n, int k) {
  float total[4] = {};
  for (int start = 0; start < k; start += 64) {
    float sum[4] = {};
    for (int i = start; i < start + 64; i += STEP<e4m3>)
      mma(sum, load_a(a + blockIdx.y * 16 * k + i, k), load_b(b + blockIdx.x * 8 * k + i, k));
    for (int slot = 0; slot < 4; ++slot)
      total[slot] += sum[slot] * scale[start / 64];
  }
  for (int slot = 0; slot < 4; ++slot)
    c[(blockIdx.y * 16 + row_of(slot)) * n + blockIdx.x * 8 + col_of(slot)] = total[slot];
}

// The exact sum is scaled, moved by the zero point, and saturated.
__global__ void gemm_int8(const int8_t *a, const int8_t *b, int8_t *c, int n, int k, float scale, int zero) {
  int sum[4] = {};
  for (int i = 0; i < k; i += STEP<int8_t>)
    mma(sum, load_a(a + blockIdx.y * 16 * k + i, k), load_b(b + blockIdx.x * 8 * k + i, k));
  for (int slot = 0; slot < 4; ++slot) {
    const float scaled = sum[slot] * scale;
    int level = __float2int_rn(scaled) + zero;
    level = max(level, -128);
    level = min(level, 127);
    c[(blockIdx.y * 16 + row_of(slot)) * n + blockIdx.x * 8 + col_of(slot)] = level;
  }
}

// A byte holds two weights, the first in its low half, each with an offset of 8.
__device__ inline uint32_t dequantize_pair(uint8_t pair, half scale) {
  // The mantissa of 1024 in f16 counts in ones, so no conversion is needed.
  uint32_t bits = 0x64006400 | (pair & 0xf) | (pair & 0xf0) << 12;
  half2 weights;
  memcpy(&weights, &bits, sizeof bits);
  weights = __hsub2(weights, __float2half2_rn(1032.0f));
  weights = __hmul2(weights, __half2half2(scale));
  memcpy(&bits, &weights, sizeof bits);
  return bits;
}

__global__ void gemm_int4(const half *a, const uint8_t *b, const half *scale, float *c, int n, int k) {
  const int b_row = blockIdx.x * 8 + threadIdx.x / 4;
  float sum[4] = {};
  for (int i = 0; i < k; i += STEP<half>) {
    const uint8_t *pairs = b + (b_row * k + i) / 2 + threadIdx.x % 4;
    FragmentB<half> weights;
    weights.x[0] = dequantize_pair(pairs[0], scale[b_row]);
    weights.x[1] = dequantize_pair(pairs[4], scale[b_row]);
    mma(sum, load_a(a + blockIdx.y * 16 * k + i, k), weights);
  }
  for (int slot = 0; slot < 4; ++slot)
    c[(blockIdx.y * 16 + row_of(slot)) * n + blockIdx.x * 8 + col_of(slot)] = sum[slot];
}

// A warp takes a row.
__global__ void quantize_rows_int8(const half *x, int8_t *q, float *scale, int n) {
  float largest = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    largest = fmaxf(largest, fabsf(__half2float(x[blockIdx.x * n + i])));
  largest = warp_max(largest);
  const float inverse = largest > 0.0f ? 127.0f / largest : 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    q[blockIdx.x * n + i] = __float2int_rn(__half2float(x[blockIdx.x * n + i]) * inverse);
  if (threadIdx.x == 0)
    scale[blockIdx.x] = largest / 127.0f;
}

// A warp takes a row, whose largest magnitude becomes e4m3's largest number.
__global__ void quantize_rows_fp8(const bf16 *x, e4m3 *q, float *scale, int n) {
  float largest = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    largest = fmaxf(largest, fabsf(__bfloat162float(x[blockIdx.x * n + i])));
  largest = warp_max(largest);
  const float inverse = largest > 0.0f ? 448.0f / largest : 0.0f;
  for (int i = threadIdx.x; i < n; i += 32)
    q[blockIdx.x * n + i] = e4m3(__bfloat162float(x[blockIdx.x * n + i]) * inverse);
  if (threadIdx.x == 0)
    scale[blockIdx.x] = largest / 448.0f;
}

// The scale is known beforehand, so values may lie beyond the range.
__global__ void quantize_saturating_fp8(const float *x, e4m3 *q, float inverse) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  q[i].__x = __nv_cvt_float_to_fp8(x[i] * inverse, __NV_SATFINITE, __NV_E4M3);
}

__global__ void quantize_affine_u8(const float *x, uint8_t *q, float scale, float zero) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float level = rintf(x[i] / scale) + zero;
  level = fmaxf(level, 0.0f);
  level = fminf(level, 255.0f);
  q[i] = int(level);
}
