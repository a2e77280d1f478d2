// Small kernels with a fault in their numbers. One build serves all: the first word of `mode` chooses.
#include <cuda_fp16.h>

#include <cstdio>

constexpr int COLS = 64;

enum Mode { SUM, HALF_SUM, HALF_STEP, SUM_IN_PLACE, SOFTMAX, SOFTMAX_WITHOUT_MAX, BUCKET };

template <class Total> __global__ void sum(const float *x, float *y) {
  Total total = 0.f;
  for (int j = 0; j < COLS; j++) total += Total(x[threadIdx.x * COLS + j]);  // the sum
  y[threadIdx.x] = total;
}

__global__ void half_step(const float *x, float *y) {
  float total = 0;
  for (int j = 0; j < COLS; j++) total += x[threadIdx.x * COLS + j];
  y[threadIdx.x] = 3 * float(__float2half(total));  // the step
}

__global__ void sum_in_place(float *x, float *y) {
  float *row = x + threadIdx.x * COLS;
  for (int j = 1; j < COLS; j++) row[j] += row[j - 1];  // the change
  y[threadIdx.x] = row[COLS - 1];
}

__global__ void first_weight(const float *x, float *y, bool subtracts) {
  const float *row = x + threadIdx.x * COLS;
  float most = subtracts ? -INFINITY : 0, total = 0;
  for (int j = 0; subtracts && j < COLS; j++) most = fmaxf(most, row[j]);
  for (int j = 0; j < COLS; j++) total += expf(row[j] - most);
  y[threadIdx.x] = expf(row[0] - most) / total;
}

__global__ void bucket(const float *x, float *y) {
  float value = x[threadIdx.x * COLS];
  if (threadIdx.x == 0) printf("large: %d\n", fabsf(value) > 3);
  y[threadIdx.x] = value + 0 * x[int(fabsf(value)) * 64];
}

__global__ void sum_of_halves(const half *x, half *y) {
  half total = 0.f;
  for (int j = 0; j < COLS; j++) total = total + x[threadIdx.x * COLS + j];
  y[threadIdx.x] = total;
}

void dispatch(const int *mode, float *x, float *y) {
  int which;
  cudaMemcpy(&which, mode, sizeof which, cudaMemcpyDeviceToHost);
  if (which == SUM) sum<float><<<1, 32>>>(x, y);
  if (which == HALF_SUM) sum<half><<<1, 32>>>(x, y);
  if (which == HALF_STEP) half_step<<<1, 32>>>(x, y);
  if (which == SUM_IN_PLACE) sum_in_place<<<1, 32>>>(x, y);
  if (which == SOFTMAX || which == SOFTMAX_WITHOUT_MAX) first_weight<<<1, 32>>>(x, y, which == SOFTMAX);
  if (which == BUCKET) bucket<<<1, 32>>>(x, y);
}
