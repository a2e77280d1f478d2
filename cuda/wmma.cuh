// Probes for nvcuda::wmma fragments. They move raw bits between a tile and a fragment's storage, and
// know nothing of layouts. Each block is one warp and one pass, with its own tile and its own registers.
#pragma once
#include <mma.h>

using namespace nvcuda::wmma;

namespace fragprobe {

// Room for the largest tile and the largest fragment. The decoder has the same numbers.
constexpr unsigned TILE_WORDS = 256, LANE_WORDS = 8;

template <class F> __device__ unsigned lane_offset() {
  static_assert(sizeof(F::x) % 4 == 0 && sizeof(F::x) <= 4 * LANE_WORDS);
  return (blockIdx.x * 32 + threadIdx.x) * LANE_WORDS;
}

// Loads a tile, then writes out the fragment's storage and what the compiler says of its size.
// `order` is given for accumulators only.
template <class F, class T, class... Order>
__device__ void load(const unsigned *tiles, unsigned *lanes, int *facts, unsigned stride, Order... order) {
  F fragment;
  load_matrix_sync(fragment, reinterpret_cast<const T *>(tiles + blockIdx.x * TILE_WORDS), stride, order...);
  const unsigned *words = reinterpret_cast<const unsigned *>(fragment.x);
  for (unsigned i = 0; i < sizeof(F::x) / 4; ++i) lanes[lane_offset<F>() + i] = words[i];
  facts[0] = F::num_elements;
  facts[1] = sizeof(F::x);
}

// Fills an accumulator's storage, then stores it to a tile.
template <class F, class T>
__device__ void store(unsigned *tiles, const unsigned *lanes, unsigned stride, layout_t order) {
  F fragment;
  unsigned *words = reinterpret_cast<unsigned *>(fragment.x);
  for (unsigned i = 0; i < sizeof(F::x) / 4; ++i) words[i] = lanes[lane_offset<F>() + i];
  store_matrix_sync(reinterpret_cast<T *>(tiles + blockIdx.x * TILE_WORDS), fragment, stride, order);
}

// Block b puts a 1 in slot b % 16 of lane b / 16 of one f16 input, and multiplies by all ones.
// The product is zero if mma_sync ignores that slot. This needs a GPU.
template <class A, class B, class C, bool ProbeA> __device__ void multiply(float *lanes) {
  A a;
  B b;
  C c;
  for (int i = 0; i < A::num_elements; ++i) {
    const float hot = blockIdx.x == threadIdx.x * A::num_elements + i;
    a.x[i] = ProbeA ? hot : 1.0f;
    b.x[i] = ProbeA ? 1.0f : hot;
  }
  fill_fragment(c, 0.0f);
  mma_sync(c, a, b, c);
  for (int i = 0; i < C::num_elements; ++i) lanes[lane_offset<C>() + i] = c.x[i];
}

}  // namespace fragprobe
