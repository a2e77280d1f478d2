// O = softmax(Q K^T / sqrt(DIM)) V, with the scores and the probabilities kept in registers.
//
// WMMA does not say which element a slot holds, so a softmax usually goes through shared memory.
// Here, all that depends on the layout is in layouts.cuh, which fragprobe generated.
#include "layouts.cuh"

using namespace nvcuda::wmma;

constexpr int DIM = 64, TILES = DIM / 16;

using Accumulator = fragment<accumulator, 16, 16, 16, float>;
using A = fragment<matrix_a, 16, 16, 16, __half, row_major>;
template <class Major> using B = fragment<matrix_b, 16, 16, 16, __half, Major>;

// Each block is one warp, and takes 16 queries. All matrices are row-major, with DIM columns.
// `keys` is a multiple of 16.
extern "C" __global__ void attention(const __half *q, const __half *k, const __half *v, float *o, int keys) {
  A queries[TILES];
  Accumulator output[TILES];
  #pragma unroll
  for (int t = 0; t < TILES; ++t) {
    load_matrix_sync(queries[t], q + blockIdx.x * 16 * DIM + 16 * t, DIM);
    fill_fragment(output[t], 0.0f);
  }

  // A lane has elements of two rows. These are each row's maximum and sum so far.
  float peak[2] = {-INFINITY, -INFINITY}, total[2] = {};

  for (int key = 0; key < keys; key += 16) {
    Accumulator scores;
    fill_fragment(scores, 0.0f);
    #pragma unroll
    for (int t = 0; t < TILES; ++t) {
      B<col_major> transposed;
      load_matrix_sync(transposed, k + key * DIM + 16 * t, DIM);
      mma_sync(scores, queries[t], transposed, scores);
    }

    // Online softmax: when a row's maximum rises, all that was summed under the old one shrinks.
    const float scale = rsqrtf(DIM);
    float highest[2], shrink[2], sum[2];
    row_max(scores, highest);
    #pragma unroll
    for (int j = 0; j < 2; ++j) {
      highest[j] = fmaxf(highest[j], peak[j]);
      shrink[j] = __expf(scale * (peak[j] - highest[j]));
      peak[j] = highest[j];
    }
    #pragma unroll
    for (int slot = 0; slot < scores.num_elements; ++slot)
      scores.x[slot] = __expf(scale * (scores.x[slot] - peak[row_max_index(slot)]));
    row_sum(scores, sum);
    #pragma unroll
    for (int j = 0; j < 2; ++j) total[j] = total[j] * shrink[j] + sum[j];

    A weights;
    to_operand(scores, weights);
    #pragma unroll
    for (int t = 0; t < TILES; ++t) {
      #pragma unroll
      for (int slot = 0; slot < output[t].num_elements; ++slot) output[t].x[slot] *= shrink[row_max_index(slot)];
      B<row_major> values;
      load_matrix_sync(values, v + key * DIM + 16 * t, DIM);
      mma_sync(output[t], weights, values, output[t]);
    }
  }

  #pragma unroll
  for (int t = 0; t < TILES; ++t) {
    #pragma unroll
    for (int slot = 0; slot < output[t].num_elements; ++slot)
      output[t].x[slot] = __fdividef(output[t].x[slot], total[row_sum_index(slot)]);
    store_matrix_sync(o + blockIdx.x * 16 * DIM + 16 * t, output[t], DIM, mem_row_major);
  }
}
