// The second launch does not wait for the first. With an argument, it does.
__global__ void twice(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

int main(int count, char **) {
  float *x, *y, *z;
  for (float **each : {&x, &y, &z}) cudaMalloc(each, 256 * sizeof(float));
  cudaMemset(x, 0, 256 * sizeof(float));
  cudaStream_t first, second;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  twice<<<1, 256, 0, first>>>(x, y);
  if (count > 1) cudaStreamSynchronize(first);
  twice<<<1, 256, 0, second>>>(y, z);
  return cudaDeviceSynchronize();
}
