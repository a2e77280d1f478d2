#include <cuda_runtime.h>

#include <cstdio>

void transpose(const float *in, float *out, int size);

int main() {
  constexpr int SIZE = 64;
  float *in, *out;
  cudaMallocManaged(&in, SIZE * SIZE * sizeof(float));
  cudaMallocManaged(&out, SIZE * SIZE * sizeof(float));
  for (int i = 0; i < SIZE * SIZE; ++i) in[i] = i;
  transpose(in, out, SIZE);
  cudaError_t error = cudaGetLastError();
  if (error || (error = cudaDeviceSynchronize())) return puts(cudaGetErrorString(error)), 1;
  int wrong = 0;
  for (int i = 0; i < SIZE * SIZE; ++i) wrong += out[i] != in[i % SIZE * SIZE + i / SIZE];
  puts(wrong ? "wrong" : "right");
  return wrong > 0;
}
