// Evaluates a user's index code in every thread. Each block takes one slot, and the blocks lie along z.
#pragma once

namespace fragprobe {

// A slot as a compile-time constant, for code such as row<slot>().
template <int Value> struct Slot {
  __host__ __device__ constexpr operator int() const { return Value; }
};

// Calls claim(Slot<slot>{}), for a slot from Begin up to End. Halving keeps the templates shallow.
template <int Begin, int End, class Claim> __device__ void with_constant(int slot, Claim claim) {
  constexpr int middle = (Begin + End) / 2;
  if constexpr (End - Begin == 1) claim(Slot<Begin>{});
  else if (slot < middle) with_constant<Begin, middle>(slot, claim);
  else with_constant<middle, End>(slot, claim);
}

// This thread's row of a table that has one for each thread of the block.
template <class T> __device__ T *own_row(T *table, int width) {
  return table + width * (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
}

// Volatile, so that the PTX shows whether the user's code reads blockIdx.z too.
__device__ __forceinline__ int block_number() {
  int number;
  asm volatile("mov.u32 %0, %%ctaid.z;" : "=r"(number));
  return number;
}

}  // namespace fragprobe
