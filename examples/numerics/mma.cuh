// One warp's product of a 16-row tile of A and an 8-row tile of B, both with k along their rows.
// A step is 32 bytes of k in every type, so all types share their loads.
#pragma once
#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

using bf16 = __nv_bfloat16;
using e4m3 = __nv_fp8_e4m3;

template <class T> constexpr int STEP = 32 / sizeof(T);

template <class T> struct FragmentA { uint32_t x[4]; };
template <class T> struct FragmentB { uint32_t x[2]; };

// Where a slot of this lane's accumulator lies in the 16 x 8 tile.
__device__ inline int row_of(int slot) { return threadIdx.x % 32 / 4 + 8 * (slot / 2); }
__device__ inline int col_of(int slot) { return 2 * (threadIdx.x % 4) + slot % 2; }

template <class T> __device__ FragmentA<T> load_a(const T *tile, int pitch) {
  const uint32_t *upper = (const uint32_t *)(tile + row_of(0) * pitch) + threadIdx.x % 4;
  const uint32_t *lower = (const uint32_t *)(tile + row_of(2) * pitch) + threadIdx.x % 4;
  return {upper[0], lower[0], upper[4], lower[4]};
}

template <class T> __device__ FragmentB<T> load_b(const T *tile, int pitch) {
  const uint32_t *words = (const uint32_t *)(tile + row_of(0) * pitch) + threadIdx.x % 4;
  return {words[0], words[4]};
}

#define DEFINE_MMA(Sum, Operand, constraint, instruction)                                       \
  __device__ inline void mma(Sum (&d)[4], FragmentA<Operand> a, FragmentB<Operand> b) {         \
    asm(instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"          \
        : constraint(d[0]), constraint(d[1]), constraint(d[2]), constraint(d[3])                \
        : "r"(a.x[0]), "r"(a.x[1]), "r"(a.x[2]), "r"(a.x[3]), "r"(b.x[0]), "r"(b.x[1]));        \
  }

DEFINE_MMA(float, half, "+f", "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")
DEFINE_MMA(float, bf16, "+f", "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")
DEFINE_MMA(float, float, "+f", "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")
DEFINE_MMA(float, e4m3, "+f", "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32")
DEFINE_MMA(int, int8_t, "+r", "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32")
#undef DEFINE_MMA

__device__ inline void mma(half (&d)[4], FragmentA<half> a, FragmentB<half> b) {
  uint32_t pairs[2];
  memcpy(pairs, d, sizeof pairs);
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
      : "+r"(pairs[0]), "+r"(pairs[1])
      : "r"(a.x[0]), "r"(a.x[1]), "r"(a.x[2]), "r"(a.x[3]), "r"(b.x[0]), "r"(b.x[1]));
  memcpy(d, pairs, sizeof pairs);
}
