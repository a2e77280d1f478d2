// Small kernels of other kinds. Each takes its fault as a number, and 0 is none.
#include <mma.h>

#include "instructions.cuh"

// C = A @ B + bias for a 16 x 32 A and a 32 x 16 B. Each of two blocks sums half of k.
extern "C" __global__ void split_k(const float *a, const float *b, const float *bias, float *c, int fault) {
  const int row = threadIdx.x / 16, col = threadIdx.x % 16, first = blockIdx.x * (fault == 1 ? 8 : 16);
  float sum = 0;
  for (int k = first; k < first + 16; ++k) {
    const float x = a[row * 32 + k];  // load A
    const float y = b[fault == 2 ? k % 4 * 16 + col : k * 16 + col];  // load B
    sum += x * y;  // fma
  }
  if (blockIdx.x == 0) sum += bias[fault == 3 ? col / 2 : col];  // bias
  if (fault == 4) c[threadIdx.x] = sum;  // plain store
  else atomicAdd(c + threadIdx.x, sum);  // atomic
}

extern "C" __global__ void transpose(const float *from, float *to, int rows, int cols, int fault) {
  const int row = blockIdx.x, col = threadIdx.x;
  to[col * rows + row] = from[(fault ? row / 2 : row) * cols + col];  // transpose
}

// C = A @ (W * scale).T for a 16 x 32 A. A word of W has eight k of one column: the even ones in its low half.
extern "C" __global__ void dequantise(const half *a, const uint32_t *w, const half *scale, float *c, int fault) {
  const int row = threadIdx.x / 4, pair = threadIdx.x % 4;
  float sums[4] = {};
  for (int k = 0; k < 32; k += 16) {
    const half *corner = a + row * 32 + k + 2 * pair;
    const uint32_t left[4] = {word(corner), word(corner + 256), word(corner + 8), word(corner + 264)};
    uint32_t right[2];
    for (int i = 0; i < 2; ++i) {
      const uint32_t packed = w[row * 4 + (fault == 1 ? 0 : k / 8) + i];  // load W
      uint32_t bits;
      asm("lop3.b32 %0, %1, 0x000f000f, 0x64006400, 0xea;" : "=r"(bits) : "r"(packed >> 4 * pair));
      const half factor = scale[fault == 2 ? pair : row];  // load scale
      const half2 weights = (reinterpret_cast<half2 &>(bits) - __float2half2_rn(1032)) * half2{factor, factor};  // scale
      right[i] = word(&weights);
    }
    mma(sums, left, right[0], right[1]);  // multiply W
  }
  for (int slot = 0; slot < 4; ++slot) c[(row + slot / 2 * 8) * 8 + 2 * pair + slot % 2] = sums[slot];
}

// C = A @ B for 16 x 16 matrices. It stores the accumulator by hand, as it lies from Turing on.
extern "C" __global__ void by_hand(const half *a, const half *b, float *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  load_matrix_sync(left, a, 16), load_matrix_sync(right, b, 16), fill_fragment(sums, 0);
  mma_sync(sums, left, right, sums);  // wmma
  for (int i = 0; i < 8; ++i) c[(threadIdx.x / 4 + i / 2 % 2 * 8) * 16 + i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2] = sums.x[i];  // by hand
}

enum Fault { none, b_swapped, b_reused, b_neighbour, a_neighbour, a_address, matrix_order, rows_overlap, a_written };

template <Fault F> __device__ int offset(int row, int col) {
  return row * IF(rows_overlap, 8, 16) + col;  // offset
}

// C = A @ B for a 32 x 16 A and a 16 x 16 B, as two fragments of each.
template <Fault F> __device__ void kernel(const half *a, const half *b, float *c) {
  __shared__ alignas(16) half tile_a[32 * 16], tile_b[16 * 16];
  const int lane = threadIdx.x;
  for (int t = lane; t < 64; t += 32) copy16(tile_a + offset<F>(IF(a_written, t / 2 ^ 16, t / 2), t % 2 * 8), a + t * 8);  // copy A
  copy16(tile_b + offset<F>(lane / 2, lane % 2 * 8), b + lane * 8);  // copy B
  finish_copies();
  uint32_t x[2][4], y[4];
  for (int m = 0; m < 2; ++m) {
    const int top = IF(a_address, m ^ 1, m) * 16 + IF(matrix_order, lane % 8 + lane / 16 * 8, lane % 16);  // top
    load(x[m], tile_a + offset<F>(top, IF(matrix_order, lane / 8 % 2, lane / 16) * 8));  // ldmatrix A
  }
  load_transposed(y, tile_b + offset<F>(lane % 16, lane / 16 * 8));  // ldmatrix B
#pragma unroll
  for (int tile = 0; tile < 4; ++tile) {
    const int m = tile / 2, n = tile % 2, first = 2 * IF(b_neighbour, n ^ 1, IF(b_reused, 0, n)) + (F == b_swapped);
    float sums[4] = {};
    mma(sums, x[IF(a_neighbour, m ^ 1, m)], y[first], y[first ^ 1]);  // mma
    for (int i = 0; i < 4; ++i) c[(m * 16 + lane / 4 + i / 2 * 8) * 16 + n * 8 + lane % 4 * 2 + i % 2] = sums[i];  // store C
  }
}

#define PARAMETERS const half *a, const half *b, float *c
#define ARGUMENTS a, b, c
KERNEL(none) KERNEL(b_swapped) KERNEL(b_reused) KERNEL(b_neighbour) KERNEL(a_neighbour) KERNEL(a_address)
KERNEL(matrix_order) KERNEL(rows_overlap) KERNEL(a_written)

// C = A @ (W * scale).T for a 16 x 16 A and an 8 x 16 W of int8.
extern "C" __global__ void int8_weights(const half *a, const int8_t *w, const float *scale, float *c, int fault) {
  const int row = threadIdx.x / 4, pair = threadIdx.x % 4;
  const half *corner = a + row * 16 + 2 * pair;
  const uint32_t left[4] = {word(corner), word(corner + 128), word(corner + 8), word(corner + 136)};
  const float factor = scale[fault == 2 ? pair : row];  // int8 scale
  uint32_t right[2];
  for (int i = 0; i < 2; ++i) {
    const char2 two = reinterpret_cast<const char2 *>(w)[row * 8 + (fault == 1 ? 0 : 4 * i) + pair];  // int8 load
    right[i] = pack(two.x * factor, two.y * factor);  // int8 scaling
  }
  float sums[4] = {};
  mma(sums, left, right[0], right[1]);  // int8 multiply
  for (int slot = 0; slot < 4; ++slot) c[(row + slot / 2 * 8) * 8 + 2 * pair + slot % 2] = sums[slot];
}

// C = A @ B.T for an 8 x 16 B. A is 16 x 8, and holds the first two of every four k.
extern "C" __global__ void sparse(const half *a, const half *b, float *c, int fault) {
  const int row = threadIdx.x / 4, pair = threadIdx.x % 4;
  const uint32_t top = word(a + row * 8 + 2 * pair), bottom = word(a + (row + (fault == 1 ? 0 : 8)) * 8 + 2 * pair);  // sparse A
  const uint32_t low = word(b + row * 16 + 2 * pair), high = word(b + row * 16 + 8 + 2 * pair);
  float d[4] = {};
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6, %7}, {%0, %1, %2, %3}, %8, 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(top), "r"(bottom), "r"(low), "r"(high), "r"(fault == 2 ? 0xeeeeeeee : 0x44444444));  // sparse multiply
  for (int slot = 0; slot < 4; ++slot) c[(row + slot / 2 * 8) * 8 + 2 * pair + slot % 2] = d[slot];  // sparse store
}

// C = A @ B for 16 x 16 matrices. It fills A's fragment by hand, as it lies from Turing on.
extern "C" __global__ void filled(const half *a, const half *b, float *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  for (int i = 0; i < 16; ++i) left.x[i] = a[(threadIdx.x / 4 + i / 2 % 2 * 8) * 16 + i / 4 % 2 * 8 + threadIdx.x % 4 * 2 + i % 2];  // fill
  load_matrix_sync(right, b, 16), fill_fragment(sums, 0);
  mma_sync(sums, left, right, sums);  // filled wmma
  store_matrix_sync(c, sums, 16, mem_row_major);
}

// A warp takes the softmax of a row of 32. The sum is whole if `widest` is 16.
extern "C" __global__ void softmax(const float *x, float *y, int widest) {
  const float power = __expf(x[blockIdx.x * 32 + threadIdx.x]);
  float sum = power;
  for (int mask = widest; mask; mask /= 2) sum += __shfl_xor_sync(~0u, sum, mask);  // shuffle
  y[blockIdx.x * 32 + threadIdx.x] = power / sum;
}

// C = max(X * scale + X with its halves exchanged + bias, 0), for 32 x 32. A row has one scale, and a column one bias.
extern "C" __global__ void epilogue(const float *x, const float *scale, const float *bias, float *c, int fault) {
  const int row = blockIdx.x, col = threadIdx.x;
  const float own = x[row * 32 + col];  // own
  const float partner = x[row * 32 + (col ^ (fault == 1 ? 1 : 16))];  // partner
  const float factor = scale[row];  // factor
  const float shift = bias[fault == 2 ? row : col];  // column bias
  const float result = own * factor + partner + (fault == 3 ? -shift : shift);  // combine
  c[(fault == 4 ? row ^ 1 : row) * 32 + col] = fmaxf(result, 0);  // store result
}

// Each row of C is that of X, backwards. With the fault, it is read before the other warp has staged it.
extern "C" __global__ void reverse_rows(const float *x, float *c, int rows, int fault) {
  __shared__ float staged[64];
  for (int row = 0; row < rows; ++row) {
    const float stale = staged[63 - threadIdx.x];
    __syncthreads();
    staged[threadIdx.x] = x[row * 64 + threadIdx.x];
    __syncthreads();
    c[row * 64 + threadIdx.x] = fault && row ? stale : staged[63 - threadIdx.x];
  }
}

// C = A @ B for 8 x 8 matrices, with a thread for each output. The fault takes B's column from the row.
extern "C" __global__ void thread_tiles(const float *a, const float *b, float *c, int fault) {
  __shared__ float tile_b[64];
  const int row = threadIdx.x / 8, col = threadIdx.x % 8;
  tile_b[threadIdx.x] = b[threadIdx.x];  // stage B
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 8; ++k) {
    const float right = tile_b[k * 8 + (fault ? row : col)];  // read B
    sum += a[row * 8 + k] * right;  // tile fma
  }
  c[threadIdx.x] = sum;  // tile store
}

// C = max(X, 0). The test expects a further term.
extern "C" __global__ void relu(const float *x, float *c) {
  const float value = x[threadIdx.x];  // relu load
  c[threadIdx.x] = fmaxf(value, 0);  // relu store
}

// C = C with the bits of `flip` flipped in its index + X. One thread works through 8 elements in place.
extern "C" __global__ void in_place(const float *x, float *c, int flip) {
  for (int i = 0; i < 8; ++i) {
    const float old = c[i ^ flip];  // read in place
    c[i] = old + x[i];  // write in place
  }
}

// C = X + B for 2 x 32. Warp 0 stages both rows of B in one place, and never waits for warp 1 to use the first.
extern "C" __global__ void runs_ahead(const float *x, const float *b, float *c) {
  __shared__ volatile float staged[32];
  const int col = threadIdx.x % 32;
  for (int row = 0; row < 2 && threadIdx.x < 32; ++row) staged[col] = b[row * 32 + col];
  __syncthreads();
  for (int row = 0; row < 2 && threadIdx.x >= 32; ++row) c[row * 32 + col] = x[row * 32 + col] + staged[col];
}

// Each output is one of a pair of X, by the sign of their product. The test expects the other.
extern "C" __global__ void choose(const float *x, float *c) {
  const float first = x[2 * threadIdx.x];  // first of pair
  const float second = x[2 * threadIdx.x + 1];  // second of pair
  c[threadIdx.x] = first * second < 0 ? second : first;  // choice
}

// C = X + Y, where X is read at the index with the bits of `flip` flipped.
extern "C" __global__ void add(const float *x, const float *y, float *c, int flip) {
  const float term = x[threadIdx.x ^ flip];  // flipped load
  c[threadIdx.x] = term + y[threadIdx.x];  // sum store
}

// C = X + Y for 32 x 32. It wrongly takes X from the next column.
extern "C" __global__ void residual(const float *x, const float *y, float *c) {
  const int index = blockIdx.x * 32 + threadIdx.x;
  const float term = x[index ^ 1];  // first term
  c[index] = term + y[index];  // residual sum
}

// C = A @ B for 16 x 16 matrices, with 2 x 2 outputs for each thread. Fault 1 stores the left column twice.
// Fault 2 stores eight rows and one column away.
extern "C" __global__ void register_tiles(const float *a, const float *b, float *c, int fault) {
  const int top = (blockIdx.x * blockDim.x + threadIdx.x) / 8 * 2, left = threadIdx.x % 8 * 2;
  float sums[2][2] = {};
  for (int k = 0; k < 16; ++k)
    for (int i = 0; i < 2; ++i)
      for (int j = 0; j < 2; ++j) sums[i][j] = fmaf(a[(top + i) * 16 + k], b[k * 16 + left + j], sums[i][j]);
  for (int i = 0; i < 2; ++i)
    for (int j = 0; j < 2; ++j) c[((top + i) * 16 + left + j) ^ (fault == 2 ? 129 : 0)] = fault == 1 ? sums[i][0] : sums[i][j];  // store tile
}

// C = A @ Bt.T for 16 x 32 matrices of int8.
extern "C" __global__ void packed_dots(const int *a, const int *bt, int *c, int fault) {
  const int row = threadIdx.x / 16, col = threadIdx.x % 16;
  int sum = 0;
  for (int k = 0; k < 8; ++k) {
    const int y = bt[col * 8 + (fault == 1 ? k / 2 : k)];  // dp4a load
    sum = __dp4a(a[row * 8 + k], y, sum);  // dp4a
  }
  c[threadIdx.x] = sum + (fault == 2);  // dp4a store
}
