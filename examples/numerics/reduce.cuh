// Reductions over a warp and over a block. Every thread gets the result.
#pragma once

constexpr unsigned ALL_LANES = 0xffffffff;

template <class T> __device__ T warp_sum(T value) {
  for (int mask = 16; mask > 0; mask /= 2)
    value += __shfl_xor_sync(ALL_LANES, value, mask);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int mask = 16; mask > 0; mask /= 2)
    value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, mask));
  return value;
}

__device__ inline float block_sum(float value) {
  __shared__ float partial[32];
  const int lane = threadIdx.x % 32;
  value = warp_sum(value);
  __syncthreads();  // an earlier call may still be reading
  if (lane == 0)
    partial[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? partial[lane] : 0.0f);
}
