// Products of a 16 x 64 matrix and the transpose of an 8 x 64 one, whose factors are split in several ways.
#include "../../examples/numerics/mma.cuh"

constexpr int K = 64;
enum Terms { LOW_A = 1, LOW_B = 2 };

struct Rounded {
  using Type = float;
  __device__ static void split(const float *x, uint32_t &high, uint32_t &low) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(high) : "f"(*x));
    low = __float_as_uint(*x - __uint_as_float(high));  // the residual
  }
};

struct Masked {
  using Type = float;
  __device__ static void split(const float *x, uint32_t &high, uint32_t &low) {
    high = __float_as_uint(*x) & 0xffffe000;
    low = __float_as_uint(*x - __uint_as_float(high));
  }
};

struct Copied {
  using Type = float;
  __device__ static void split(const float *x, uint32_t &high, uint32_t &low) {
    asm("mov.b32 %0, %1;" : "=r"(high) : "f"(*x));
    low = __float_as_uint(*x - __uint_as_float(high));
  }
};

template <class T> struct Paired {
  using Type = T;
  __device__ static void split(const float *x, uint32_t &high, uint32_t &low) {
    const T highs[2] = {T(x[0]), T(x[1])};
    const T lows[2] = {T(x[0] - float(highs[0])), T(x[1] - float(highs[1]))};
    memcpy(&high, highs, 4);
    memcpy(&low, lows, 4);
  }
};

template <class Way, int TERMS> __device__ void multiply(const float *a, const float *b, float *c) {
  using T = typename Way::Type;
  float sum[4] = {};
  for (int k = threadIdx.x % 4 * STEP<T> / 8; k < K; k += STEP<T>) {
    FragmentA<T> a_high, a_low;
    FragmentB<T> b_high, b_low;
    for (int i = 0; i < 4; ++i)
      Way::split(a + row_of(i % 2 * 2) * K + k + i / 2 * STEP<T> / 2, a_high.x[i], a_low.x[i]);
    for (int i = 0; i < 2; ++i)
      Way::split(b + row_of(0) * K + k + i * STEP<T> / 2, b_high.x[i], b_low.x[i]);
    if (TERMS & LOW_A)
      mma(sum, a_low, b_high);
    if (TERMS & LOW_B)
      mma(sum, a_high, b_low);
    mma(sum, a_high, b_high);
  }
  for (int slot = 0; slot < 4; ++slot)
    c[row_of(slot) * 8 + col_of(slot)] += sum[slot];
}

template <class Way, int TERMS> __global__ void product(const float *a, const float *b, float *c) {
  multiply<Way, TERMS>(a, b, c);
}

// Only the first of the two products needs to be exact.
__global__ void two_products(const float *a, const float *b, const float *d, const float *e, float *c) {
  multiply<Rounded, LOW_A | LOW_B>(a, b, c);
  multiply<Rounded, 0>(d, e, c);
}
