// Each kernel gets n inputs, and computes with garbage beyond them. Only with `spill` does it store any.
#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>
#include <cuda_fp16.h>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#define KERNEL(name) extern "C" __global__ void name(int *out, int n, int spill)
#define SHARED(T) __shared__ __align__(16) T s[128]; int t = threadIdx.x; \
  if (t < n) s[t] = t + 1; \
  __syncthreads()

KERNEL(warp_scan) {
  SHARED(short);
  __shared__ cub::WarpScan<short>::TempStorage storage;
  short sum;
  cub::WarpScan<short>(storage).ExclusiveSum(s[t], sum);
  if (t <= n + spill) out[t] = sum;
}

KERNEL(block_scan) {
  SHARED(unsigned char);
  __shared__ cub::BlockScan<unsigned char, 32>::TempStorage storage;
  unsigned char sums[2] = {s[2 * t], s[2 * t + 1]};
  cub::BlockScan<unsigned char, 32>(storage).ExclusiveSum(sums, sums);
  for (int i = 0; i < 2; ++i)
    if (2 * t + i <= n + spill) out[2 * t + i] = sums[i];
}

KERNEL(group_scan) {
  SHARED(int);
  namespace cg = cooperative_groups;
  int sum = cg::exclusive_scan(cg::tiled_partition<32>(cg::this_thread_block()), s[t]);
  if (t <= n + spill) out[t] = sum;
}

KERNEL(divided_halves) {
  SHARED(half);
  half2 pair = *reinterpret_cast<half2 *>(s + n - 1), quotient = __h2div(pair, pair);
  out[t] = spill ? __high2float(quotient) : __low2float(quotient);
}

__device__ __noinline__ bool is_large(int x) { return x > 3; }
__device__ __noinline__ void raise(int &x) { ++x; }

KERNEL(either) {
  SHARED(int);
  bool any = is_large(s[t]) || is_large(t);
  if (t < n + spill) out[t] = any;
}

KERNEL(advanced) {
  SHARED(int);
  int place = t, key = s[t];
  if (key > 3) key = s[++place];
  out[t] = place < n + spill;
}

KERNEL(tested_too_early) {
  SHARED(int);
  if (s[t] > 0 && s[t] < 50 && t < n) out[t] = 1;
  out[32 + t] = s[t] > 0 || t >= n + spill;
}

// As in thrust::set_intersection, garbage advances both indices once one of them is past its end.
KERNEL(intersected) {
  SHARED(int);
  int a = t & 3, b = n + 1, matches = 0;
  for (int i = 0; i < 4; ++i) {
    int first = s[a], second = s[b];
    if (a < 4 && b < n + 2 * spill && first == second) matches |= 1 << i;
    if (first <= second) ++a;
    if (second <= first) ++b;
  }
  out[t] = matches + 1;
}

KERNEL(indexed) {
  SHARED(int);
  int counts[8] = {};
  for (int i = 0; i < n - 5; ++i)
    if (s[t] > 3) counts[i & 7] = i;
  out[t] = counts[t < n ? t & 7 : n - 5 - spill];
}

KERNEL(raised) {
  SHARED(int);
  int count = 0;
  if (s[t] > 3) raise(count);
  if (t < n + spill) out[t] = count;
}
