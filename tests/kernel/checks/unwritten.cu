// Each kernel gets `out`, and a number n of elements to write before it uses more than that.
// A line that a finding must name ends in a comment: "use" or "load", and the kernel's name.
#include <cuda_fp16.h>
#include <mma.h>
#include <cstdint>
#include <cstdio>
#include <cub/block/block_merge_sort.cuh>

#define KERNEL(name) extern "C" __global__ void name(float *out, int n)
#define SHARED(T, size) __shared__ __align__(16) T s[size]; int t = threadIdx.x; \
  for (int i = t; i < n; i += blockDim.x) s[i] = i % 3; \
  __syncthreads()

KERNEL(halo) {
  SHARED(float, 33);
  float x = s[t + 1];  // load halo
  out[t] = x;  // use halo
}

KERNEL(tail) {
  SHARED(float, 32);
  float x = s[t];  // load tail
  out[t] = x;  // use tail
}

KERNEL(reduction) {
  SHARED(float, 32);
  __shared__ volatile float staged[32];
  staged[t] = s[t];  // load reduction
  __syncthreads();
  float x = staged[31 - t];
  for (int step = 16; step; step /= 2) x += __shfl_down_sync(~0u, x, step);
  if (t == 0) atomicAdd(out, x);  // use reduction
}

KERNEL(maximum) {
  SHARED(float, 32);
  float x = s[t];  // load maximum
  out[t] = 2 * fmaxf(x, 1e6f);  // use maximum
}

KERNEL(address) {
  SHARED(int, 32);
  int i = s[t];  // load address
  out[i & 31] = 1;  // use address
}

KERNEL(branch) {
  SHARED(int, 32);
  int i = s[t];  // load branch
  if (i == 42)  // use branch
    for (int k = 0; k < n; ++k) atomicAdd(out + k, 1);
}

KERNEL(loop) {
  SHARED(int, 32);
  int count = s[t];  // load loop
  float x = 1;
  for (int i = 0; i < count; ++i) x = x * x + 1;
  out[t] = x;  // use loop
}

__device__ __noinline__ float pick(const float *table, int i) {
  return table[i] + 1;  // load stack
}

KERNEL(stack) {
  float table[32];
  for (int i = 0; i < n; ++i) table[i] = i;
  out[threadIdx.x] = pick(table, threadIdx.x);  // use stack
}

KERNEL(heap) {
  volatile float *block = static_cast<float *>(malloc(4));
  if (threadIdx.x < n) *block = 1;
  float x = *block;  // load heap
  out[threadIdx.x] = x + 1;  // use heap
}

KERNEL(printed) {
  SHARED(float, 32);
  float x = s[t];  // load printed
  if (t > 29) printf("%f\n", x);  // use printed
}

// The first n elements of A are written, and `rows` rows of the product are stored.
template <int rows> __device__ void product(float *out, int n) {
  using namespace nvcuda::wmma;
  SHARED(half, 256);
  __shared__ float result[256];
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(a, s, 16);  // load all_rows
  fill_fragment(b, 1.0f);
  fill_fragment(c, 0.0f);
  mma_sync(c, a, b, c);
  for (float &x : c.x) x = logf(x + 1) + sinf(x);
  store_matrix_sync(result, c, 16, mem_row_major);
  __syncthreads();
  for (int i = t; i < 16 * rows; i += 32) out[i] = result[i];  // use all_rows
}

KERNEL(all_rows) { product<16>(out, n); }
KERNEL(five_rows) { product<5>(out, n); }

KERNEL(not_selected) {
  SHARED(volatile float, 32);
  float x = s[t];
  out[t] = t < n ? x * x : 7;
}

KERNEL(times_zero) {
  SHARED(float, 32);
  float beta = out[t], x = n < 0 ? 0 : s[t];  // load times_zero
  out[t] = (1 - x) * beta;  // use times_zero
}

KERNEL(masked_bytes) {
  SHARED(uint8_t, 128);
  uint32_t word = reinterpret_cast<volatile uint32_t *>(s)[n / 4], kept = 8 * (n % 4);
  out[t] = (word << (32 - kept)) + (word & (1 << kept) - 1) + __byte_perm(word, 0, 0x4440 + t / 32);
}

KERNEL(other_half) {
  SHARED(half, 64);
  half2 pair = *reinterpret_cast<half2 *>(s + n - 1);
  out[t] = __low2float(__hfma2(pair, pair, pair));
}

KERNEL(other_lanes) {
  SHARED(float, 32);
  out[t] = __shfl_sync(~0u, s[t], t % n);
  if (t % 2) out[32 + t] = __shfl_sync(0xaaaaaaaa, s[t], 1);
}

// CUB is handed the whole tile, of which only n keys were loaded.
KERNEL(partial_tile) {
  SHARED(int, 128);
  using Sort = cub::BlockMergeSort<int, 32, 4>;
  __shared__ Sort::TempStorage storage;
  int keys[4];
  for (int i = 0; i < 4; ++i) keys[i] = s[4 * t + i];
  Sort(storage).Sort(keys, [](int a, int b) { return a < b; }, n, 1000);
  for (int i = 0; i < 4; ++i)
    if (4 * t + i < n) out[4 * t + i] = keys[i];
}

template <class Struct> __device__ void copy_structs(float *out, int n) {
  __shared__ Struct s[32];
  int t = threadIdx.x;
  s[t].a = t, s[t].b = n;
  __syncthreads();
  constexpr int words = sizeof s / 4;
  for (int i = t; i < words; i += 32) out[i] = reinterpret_cast<float *>(s)[i];
  reinterpret_cast<Struct *>(out + words)[t] = s[31 - t];
}

struct Inner { char a; int b; };
struct Trailing { double a; int b; };
KERNEL(inner_padding) { copy_structs<Inner>(out, n); }
KERNEL(trailing_padding) { copy_structs<Trailing>(out, n); }

struct alignas(32) Wide { int a; };
KERNEL(wide_padding) {
  __shared__ Wide s[32];
  s[threadIdx.x].a = n;
  __syncthreads();
  reinterpret_cast<Wide *>(out)[threadIdx.x] = s[31 - threadIdx.x];
}
