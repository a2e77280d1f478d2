// Attention with an online softmax. All matrices are row-major, with DIM columns.
#include "mma.cuh"
#include "reduce.cuh"

constexpr int DIM = 64, KEY_TILE = 32;

// The four lanes of a quad share a row of an accumulator.
__device__ inline float quad_max(float value) {
  value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, 1));
  value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, 2));
  return value;
}

__device__ inline float quad_sum(float value) {
  value += __shfl_xor_sync(ALL_LANES, value, 1);
  value += __shfl_xor_sync(ALL_LANES, value, 2);
  return value;
}

// A block is one warp, and takes 16 queries. The weights are rounded to T for the second product, after a
// multiplication by `boost`, which keeps small ones from vanishing in fp8. `lse` may be null.
template <bool CAUSAL, class T, class Out>
__global__ void flash_attention(const T *q, const T *k, const T *v, Out *o, float *lse, int keys, float boost) {
  __shared__ __align__(16) T key_tile[KEY_TILE][DIM];
  __shared__ __align__(16) T value_tile[DIM][KEY_TILE];
  __shared__ __align__(16) T weights[16][KEY_TILE];
  const int first_query = blockIdx.x * 16;
  const float scale = rsqrtf(DIM) * 1.44269504f;  // with log2(e), for exp2f
  float peak[2] = {-INFINITY, -INFINITY};
  float total[2] = {};
  float output[DIM / 8][4] = {};

  for (int start = 0; start < keys; start += KEY_TILE) {
    for (int i = threadIdx.x; i < KEY_TILE * DIM; i += 32) {
      const bool is_inside = start + i / DIM < keys;
      key_tile[i / DIM][i % DIM] = is_inside ? k[start * DIM + i] : T(0.0f);
      value_tile[i % DIM][i / DIM] = is_inside ? v[start * DIM + i] : T(0.0f);
    }
    __syncwarp();

    float scores[KEY_TILE / 8][4] = {};
    float highest[2] = {peak[0], peak[1]};
    for (int t = 0; t < KEY_TILE / 8; ++t) {
      for (int d = 0; d < DIM; d += STEP<T>)
        mma(scores[t], load_a(q + first_query * DIM + d, DIM), load_b(&key_tile[8 * t][d], DIM));
      for (int slot = 0; slot < 4; ++slot) {
        const int key = start + 8 * t + col_of(slot);
        scores[t][slot] *= scale;
        if (key >= keys)
          scores[t][slot] = -INFINITY;
        if (CAUSAL && key > first_query + row_of(slot))
          scores[t][slot] = -INFINITY;
        highest[slot / 2] = fmaxf(highest[slot / 2], scores[t][slot]);
      }
    }

    // When a row's maximum rises, all that was summed under the old one shrinks.
    float shrink[2];
    for (int j = 0; j < 2; ++j) {
      highest[j] = quad_max(highest[j]);
      shrink[j] = exp2f(peak[j] - highest[j]);
      peak[j] = highest[j];
      total[j] *= shrink[j];
    }
    for (int t = 0; t < KEY_TILE / 8; ++t)
      for (int slot = 0; slot < 4; ++slot) {
        const float weight = exp2f(scores[t][slot] - peak[slot / 2]);
        total[slot / 2] += weight;
        weights[row_of(slot)][8 * t + col_of(slot)] = T(weight * boost);
      }
    __syncwarp();

    for (int t = 0; t < DIM / 8; ++t) {
      for (int slot = 0; slot < 4; ++slot)
        output[t][slot] *= shrink[slot / 2];
      for (int key = 0; key < KEY_TILE; key += STEP<T>)
        mma(output[t], load_a(&weights[0][key], KEY_TILE), load_b(&value_tile[8 * t][key], KEY_TILE));
    }
    __syncwarp();
  }

  for (int j = 0; j < 2; ++j) {
    total[j] = quad_sum(total[j]);
    if (lse && threadIdx.x % 4 == 0)
      lse[first_query + row_of(2 * j)] = (peak[j] + __log2f(total[j])) * 0.69314718f;
  }
  for (int t = 0; t < DIM / 8; ++t)
    for (int slot = 0; slot < 4; ++slot) {
      const float result = __fdividef(output[t][slot], total[slot / 2] * boost);
      o[(first_query + row_of(slot)) * DIM + 8 * t + col_of(slot)] = Out(result);
    }
}

// Decoding, without tensor cores: a warp takes one query. The scores are capped softly at 30.
__global__ void capped_attention(const half2 *q, const half2 *k, const half2 *v, half2 *o, int keys) {
  const float2 query = __half22float2(q[blockIdx.x * 32 + threadIdx.x]);
  float peak = -INFINITY;
  float total = 0.0f;
  float2 output = {};
  for (int i = 0; i < keys; ++i) {
    const float2 key = __half22float2(k[i * 32 + threadIdx.x]);
    const float2 value = __half22float2(v[i * 32 + threadIdx.x]);
    const float product = warp_sum(query.x * key.x + query.y * key.y) * 0.125f;
    const float score = 30.0f * tanhf(product / 30.0f);
    const float highest = fmaxf(peak, score);
    const float shrink = __expf(peak - highest);
    const float weight = __expf(score - highest);
    total = total * shrink + weight;
    output.x = output.x * shrink + weight * value.x;
    output.y = output.y * shrink + weight * value.y;
    peak = highest;
  }
  o[blockIdx.x * 32 + threadIdx.x] = __floats2half2_rn(output.x / total, output.y / total);
}
