// Kernels in which some threads go round a barrier or a shuffle. Each runs as one block of 64 threads.
// The program runs the kernel that its argument names, and prints the output.
#include <cstdio>
#include <cstring>
#define KERNEL(name) extern "C" __global__ void name(int *out)
#define T threadIdx.x

__device__ __noinline__ void synchronise() { __syncthreads(); }
// Gives the other warp time to overtake this one on a card.
__device__ int slowly(int value) {
  for (long long start = clock64(); clock64() - start < 100000;) {}
  return value;
}

// nvcc gives the next two kernels the same instructions.
KERNEL(returns_early) {
  __shared__ int s[64];
  if (T >= 41) {
    out[T] = 0;
    return;
  }
  s[T] = T < 32 ? T : slowly(T);
  __syncthreads();
  out[T] = s[40 - T];
}
KERNEL(conditional) {
  __shared__ int s[64];
  int value = 0;
  if (T < 41) {
    s[T] = T < 32 ? T : slowly(T);
    __syncthreads();
    value = s[40 - T];
  }
  out[T] = value;
}
KERNEL(half_a_warp_skips) {
  if (T < 16) __syncthreads();
  out[T] = 1;
}
KERNEL(a_warp_skips_a_call) {
  if (T < 32) synchronise();
  out[T] = 1;
}
KERNEL(uneven_loop) {
  for (int i = T; i < 100 + out[99]; i += 64) __syncthreads();
  out[T] = 1;
}
KERNEL(passes_its_own_value_on) {
  __shared__ int s[64];
  s[T] = T;
  __syncthreads();
  if (T >= 41) {
    out[T] = s[T];
    return;
  }
  s[40 - T] += 100;
  __syncthreads();
  out[T] = s[T];
}
KERNEL(shuffles_among_those_that_stay) {
  int x = T;
  if (T % 32 < 16) x = __shfl_xor_sync(~0u, x, 1);
  out[T] = x;
}
KERNEL(drops_what_an_absent_lane_gives) {
  if (T >= 41) {
    out[T] = 0;
    return;
  }
  int next = __shfl_down_sync(~0u, T, 1);
  out[T] = T < 40 ? next : -1;
}

// Each of these should give 100 + (T ^ 32), or 100 + (T ^ 16) with a shuffle.
KERNEL(reads_without_the_barrier) {
  __shared__ int s[64];
  s[T] = 0;
  __syncthreads();
  s[T] = T < 32 ? slowly(100 + T) : 100 + T;
  if (T < 32) __syncthreads();
  out[T] = s[T ^ 32];
}
KERNEL(meets_at_the_wrong_barrier) {
  if (T < 32) __syncthreads();  // meets_at_the_wrong_barrier
  out[64 + T] = T < 32 ? slowly(100 + T) : 100 + T;
  __syncthreads();
  out[T] = out[64 + (T ^ 32)];
}
KERNEL(meets_after_an_uneven_loop) {
  for (int i = T; i < 96 + out[191]; i += 64) __syncthreads();  // meets_after_an_uneven_loop
  out[64 + T] = T < 32 ? slowly(100 + T) : 100 + T;
  __syncthreads();
  out[T] = out[64 + (T ^ 32)];
}
KERNEL(shuffles_from_a_lane_that_went_round) {
  int x = 100 + T;
  if (T % 32 < 16) x = __shfl_xor_sync(~0u, x, 16);  // shuffles_from_a_lane_that_went_round
  else x = 100 + (T ^ 16);
  out[T] = x;
}

int main(int, char **arguments) {
  int *out, host[64];
  cudaMalloc(&out, 192 * sizeof(int));
  cudaMemset(out, 0, 192 * sizeof(int));
#define RUN(name) if (!strcmp(arguments[1], #name)) name<<<1, 64>>>(out)
  RUN(returns_early);
  RUN(conditional);
  RUN(half_a_warp_skips);
  RUN(a_warp_skips_a_call);
  RUN(uneven_loop);
  RUN(passes_its_own_value_on);
  RUN(shuffles_among_those_that_stay);
  RUN(drops_what_an_absent_lane_gives);
  RUN(reads_without_the_barrier);
  RUN(meets_at_the_wrong_barrier);
  RUN(meets_after_an_uneven_loop);
  RUN(shuffles_from_a_lane_that_went_round);
  if (cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost)) return 1;
  printf("%s:", arguments[1]);
  for (int value : host) printf(" %d", value);
  printf("\n");
}
