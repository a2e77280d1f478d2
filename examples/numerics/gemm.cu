// C = A B^T, where A is m x k and B is n x k. A block is one warp, and takes a 16 x 8 tile of C.
#include "mma.cuh"

__device__ inline int place_in_c(int slot, int n) {
  return (blockIdx.y * 16 + row_of(slot)) * n + blockIdx.x * 8 + col_of(slot);
}

// With floats for T, the tensor cores ignore all but the top 19 bits, which truncates them to tf32.
template <class Sum, class T, class Out> __global__ void gemm(const T *a, const T *b, Out *c, int n, int k) {
  Sum sum[4] = {};
  for (int i = 0; i < k; i += STEP<T>)
    mma(sum, load_a(a + blockIdx.y * 16 * k + i, k), load_b(b + blockIdx.x * 8 * k + i, k));
  for (int slot = 0; slot < 4; ++slot)
    c[place_in_c(slot, n)] = Out(sum[slot]);
}

// C = relu(alpha A B^T + beta C + bias).
__global__ void gemm_epilogue(const bf16 *a, const bf16 *b, const float *bias, bf16 *c, int n, int k,
                              float alpha, float beta) {
  float sum[4] = {};
  for (int i = 0; i < k; i += STEP<bf16>)
    mma(sum, load_a(a + blockIdx.y * 16 * k + i, k), load_b(b + blockIdx.x * 8 * k + i, k));
  for (int slot = 0; slot < 4; ++slot) {
    float result = alpha * sum[slot];
    result += beta * __bfloat162float(c[place_in_c(slot, n)]);
    result += bias[blockIdx.x * 8 + col_of(slot)];
    result = fmaxf(result, 0.0f);
    c[place_in_c(slot, n)] = __float2bfloat16_rn(result);
  }
}

template <class Fragment> __device__ Fragment to_tf32(Fragment fragment) {
  for (uint32_t &bits : fragment.x)
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return fragment;
}

__global__ void gemm_tf32(const float *a, const float *b, float *c, int n, int k) {
  float sum[4] = {};
  for (int i = 0; i < k; i += STEP<float>) {
    const auto left = to_tf32(load_a(a + blockIdx.y * 16 * k + i, k));
    const auto right = to_tf32(load_b(b + blockIdx.x * 8 * k + i, k));
    mma(sum, left, right);
  }
  for (int slot = 0; slot < 4; ++slot)
    c[place_in_c(slot, n)] = sum[slot];
}

template <class Fragment> __device__ Fragment remainder_of(Fragment whole, Fragment high) {
  for (int i = 0; i < sizeof whole.x / 4; ++i)
    whole.x[i] = __float_as_uint(__uint_as_float(whole.x[i]) - __uint_as_float(high.x[i]));
  return to_tf32(whole);
}

// Each factor is split into two tf32 numbers, and three products give almost the precision of f32.
__global__ void gemm_3xtf32(const float *a, const float *b, float *c, int n, int k) {
  float sum[4] = {};
  for (int i = 0; i < k; i += STEP<float>) {
    const auto left = load_a(a + blockIdx.y * 16 * k + i, k);
    const auto right = load_b(b + blockIdx.x * 8 * k + i, k);
    const auto left_high = to_tf32(left);
    const auto right_high = to_tf32(right);
    mma(sum, remainder_of(left, left_high), right_high);
    mma(sum, left_high, remainder_of(right, right_high));
    mma(sum, left_high, right_high);
  }
  for (int slot = 0; slot < 4; ++slot)
    c[place_in_c(slot, n)] = sum[slot];
}

// f32 in memory, and bf16 on the tensor cores.
__global__ void gemm_through_bf16(const float *a, const float *b, float *c, int n, int k) {
  __shared__ __align__(16) bf16 left[16][16];
  __shared__ __align__(16) bf16 right[8][16];
  float sum[4] = {};
  for (int i = 0; i < k; i += 16) {
    for (int row = threadIdx.x / 16; row < 16; row += 2)
      left[row][threadIdx.x % 16] = __float2bfloat16_rn(a[(blockIdx.y * 16 + row) * k + i + threadIdx.x % 16]);
    for (int row = threadIdx.x / 16; row < 8; row += 2)
      right[row][threadIdx.x % 16] = __float2bfloat16_rn(b[(blockIdx.x * 8 + row) * k + i + threadIdx.x % 16]);
    __syncwarp();
    mma(sum, load_a(left[0], 16), load_b(right[0], 16));
    __syncwarp();
  }
  for (int slot = 0; slot < 4; ++slot)
    c[place_in_c(slot, n)] = sum[slot];
}

// blockIdx.z takes a slice of k, and adds its share to C in C's own type.
template <class T, class Out> __global__ void gemm_split_k(const T *a, const T *b, Out *c, int n, int k) {
  const int slice = k / gridDim.z;
  float sum[4] = {};
  for (int i = blockIdx.z * slice; i < (blockIdx.z + 1) * slice; i += STEP<T>)
    mma(sum, load_a(a + blockIdx.y * 16 * k + i, k), load_b(b + blockIdx.x * 8 * k + i, k));
  for (int slot = 0; slot < 4; ++slot)
    atomicAdd(c + place_in_c(slot, n), Out(sum[slot]));
}

// Without tensor cores: a thread takes one element.
template <class T> __global__ void gemm_simt(const T *a, const T *b, T *c, int n, int k) {
  T sum = 0;
  for (int i = 0; i < k; ++i)
    sum += a[blockIdx.x * k + i] * b[threadIdx.x * k + i];
  c[blockIdx.x * n + threadIdx.x] = sum;
}

constexpr int WIDTH = 32, HIDDEN = 64;

// Y = relu(X W1^T + bias) W2^T. A block takes 16 rows, and keeps their hidden layer in f16.
__global__ void fused_mlp(const half *x, const half *w1, const half *bias, const half *w2, float *y) {
  __shared__ __align__(16) half hidden[16][HIDDEN];
  for (int col = 0; col < HIDDEN; col += 8) {
    float sum[4] = {};
    for (int i = 0; i < WIDTH; i += 16)
      mma(sum, load_a(x + blockIdx.x * 16 * WIDTH + i, WIDTH), load_b(w1 + col * WIDTH + i, WIDTH));
    for (int slot = 0; slot < 4; ++slot) {
      const float biased = sum[slot] + __half2float(bias[col + col_of(slot)]);
      hidden[row_of(slot)][col + col_of(slot)] = __float2half_rn(fmaxf(biased, 0.0f));
    }
  }
  __syncwarp();
  for (int col = 0; col < WIDTH; col += 8) {
    float sum[4] = {};
    for (int i = 0; i < HIDDEN; i += 16)
      mma(sum, load_a(&hidden[0][i], HIDDEN), load_b(w2 + col * HIDDEN + i, HIDDEN));
    for (int slot = 0; slot < 4; ++slot)
      y[(blockIdx.x * 16 + row_of(slot)) * WIDTH + col + col_of(slot)] = sum[slot];
  }
}
