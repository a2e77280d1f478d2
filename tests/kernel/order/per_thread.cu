// For --default-stream per-thread. See streams.cu for the marks.
#include "common.cuh"

int main() {
  char *x = device(), *y = device(), *z = device(), seen;
  cudaStream_t other = blocking();
  put<<<1, 32>>>(x, 64);
  get<<<1, 32, 0, other>>>(x, 64);  // race: kernel put on the default stream of host thread 1
  put<<<1, 32, 0, other>>>(y, 64);
  cudaStreamSynchronize(0);
  cudaMemcpy(&seen, y, 1, cudaMemcpyDeviceToHost);  // race: cudaMemcpy on the default stream of host thread 1
  cudaLaunchConfig_t config = {dim3(1), dim3(32)};
  cudaLaunchKernelEx(&config, put, z, 64, 1, 1);
  cudaMemsetAsync(z, 0, 1, other);  // race: cudaMemsetAsync on stream 1
  put<<<1, 32, 0, cudaStreamLegacy>>>(z, 64);
  cudaMemset(z, 0, 64);
}
