// Probes for CUTLASS's SIMT fragments. They move raw bits through CUTLASS's own iterators, and know nothing
// of layouts. Each block is one warp and one pass.
#pragma once
#include <cutlass/gemm/warp/mma_simt.h>

namespace fragprobe {

template <class Shape, class T, class LayoutC, class Policy>
using Simt = cutlass::gemm::warp::MmaSimt<Shape, T, cutlass::layout::ColumnMajor, T, cutlass::layout::RowMajor,
                                          T, LayoutC, Policy>;

// Loads a Rows x Cols tile of A or B in `Steps` steps of k, and writes out each lane's slots.
// These iterators read with ld.shared, so the tile is copied there first.
template <class Iterator, int Rows, int Cols, int Steps> __device__ void load(void *tiles, void *lanes) {
  using T = typename Iterator::Element;
  using Fragment = typename Iterator::Fragment;
  __shared__ __align__(128) unsigned char bytes[Rows * Cols * sizeof(T)];
  T *tile = reinterpret_cast<T *>(bytes);
  for (int i = threadIdx.x; i < Rows * Cols; i += 32) tile[i] = static_cast<T *>(tiles)[blockIdx.x * Rows * Cols + i];
  __syncwarp();
  Iterator iterator({tile, Iterator::Layout::packed({Rows, Cols})}, threadIdx.x);
  T *slots = static_cast<T *>(lanes) + (blockIdx.x * 32 + threadIdx.x) * Steps * Fragment::kElements;
#pragma unroll 1
  for (int step = 0; step < Steps; ++step, ++iterator) {
    Fragment fragment;
    iterator.load(fragment);
#pragma unroll
    for (int i = 0; i < int(Fragment::kElements); ++i) *slots++ = fragment[i];
  }
}

// Fills an accumulator, and stores it to a Rows x Cols tile. (CUTLASS's column-major load does not compile.)
template <class Iterator, int Rows, int Cols> __device__ void store(void *tiles, void *lanes) {
  using T = typename Iterator::Element;
  using Fragment = typename Iterator::Fragment;
  const T *slots = static_cast<T *>(lanes) + (blockIdx.x * 32 + threadIdx.x) * Fragment::kElements;
  Fragment fragment;
#pragma unroll
  for (int i = 0; i < int(Fragment::kElements); ++i) fragment[i] = slots[i];
  T *tile = static_cast<T *>(tiles) + blockIdx.x * Rows * Cols;
  Iterator({tile, Iterator::Layout::packed({Rows, Cols})}, threadIdx.x).store(fragment);
}

// Gives each lane the element of a row-major tile at its own place in the policy's grid of lanes.
template <class Policy, class T> __device__ void place(void *tiles, void *lanes) {
  const cutlass::MatrixCoord at = Policy::get_lane_layout().inverse(threadIdx.x);
  const T *tile = static_cast<T *>(tiles) + blockIdx.x * 32;
  static_cast<T *>(lanes)[blockIdx.x * 32 + threadIdx.x] = tile[at.row() * Policy::WarpShape::kColumn + at.column()];
}

}  // namespace fragprobe
