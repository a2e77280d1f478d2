// Activations with fast arithmetic, rotary embeddings and an optimiser. A thread takes an element or a pair.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ inline int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void sigmoid(const float *x, float *y) {
  const int i = thread_number();
  y[i] = __fdividef(1.0f, 1.0f + __expf(-x[i]));
}

// The hardware's tanh has about 11 good bits.
__device__ inline float fast_tanh(float value) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(value));
  return value;
}

template <class T> __global__ void gelu_tanh(const T *x, T *y) {
  const int i = thread_number();
  const float value = float(x[i]);
  const float inner = 0.79788456f * (value + 0.044715f * value * value * value);
  y[i] = T(0.5f * value * (1.0f + fast_tanh(inner)));
}

__global__ void gelu_erf(const float *x, float *y) {
  const int i = thread_number();
  y[i] = 0.5f * x[i] * (1.0f + erff(x[i] * 0.70710678f));
}

// As in an unfused model, SiLU's result is rounded before the product.
__global__ void swiglu(const __nv_bfloat16 *gate, const __nv_bfloat16 *up, __nv_bfloat16 *y) {
  const int i = thread_number();
  const float value = __bfloat162float(gate[i]);
  const float silu = value / (1.0f + __expf(-value));
  y[i] = __hmul(__float2bfloat16_rn(silu), up[i]);
}

// Every step rounds to f16. Below -11 the exponential overflows, and the result is 0.
__global__ void silu_half2(const half2 *x, half2 *y) {
  const int i = thread_number();
  const half2 denominator = __hadd2(__float2half2_rn(1.0f), h2exp(__hneg2(x[i])));
  y[i] = __h2div(x[i], denominator);
}

__global__ void hard_swish_half2(const half2 *x, half2 *y) {
  const int i = thread_number();
  half2 gate = __hfma2(x[i], __float2half2_rn(0.16666667f), __float2half2_rn(0.5f));
  gate = __hmax2(gate, __float2half2_rn(0.0f));
  gate = __hmin2(gate, __float2half2_rn(1.0f));
  y[i] = __hmul2(x[i], gate);
}

__global__ void softplus(const float *x, float *y) {
  const int i = thread_number();
  float result = log1pf(__expf(x[i]));
  if (x[i] > 20.0f)  // the same in f32, and the exponential would soon overflow
    result = x[i];
  y[i] = result;
}

// A block takes a position. Each element of a row's first half turns with its partner in the second.
template <class T> __global__ void rope(const T *x, T *y) {
  const int first = 2 * blockIdx.x * blockDim.x + threadIdx.x;
  const int second = first + blockDim.x;
  const float frequency = __powf(10000.0f, -float(threadIdx.x) / blockDim.x);
  const float angle = blockIdx.x * frequency;
  const float sine = __sinf(angle);
  const float cosine = __cosf(angle);
  y[first] = T(float(x[first]) * cosine - float(x[second]) * sine);
  y[second] = T(float(x[second]) * cosine + float(x[first]) * sine);
}

// AdamW, in place.
__global__ void adam_step(float *weight, float *mean, float *square, const float *gradient, int step) {
  const int i = thread_number();
  const float rate = 0.01f;
  const float decay = 0.1f;
  const float beta1 = 0.9f;
  const float beta2 = 0.999f;
  mean[i] = beta1 * mean[i] + (1.0f - beta1) * gradient[i];
  square[i] = beta2 * square[i] + (1.0f - beta2) * gradient[i] * gradient[i];
  const float unbiased_mean = mean[i] / (1.0f - powf(beta1, step));
  const float unbiased_square = square[i] / (1.0f - powf(beta2, step));
  weight[i] -= rate * decay * weight[i];
  weight[i] -= rate * unbiased_mean / (sqrtf(unbiased_square) + 1e-8f);
}
