// The argument names a mistake to make with global memory. Without one, the program is right.
#include <cstring>

__global__ void scale(float *out, const float *in, float beta) {
  float x = in[threadIdx.x];  // load input
  out[threadIdx.x] = 2 * x + (beta == 0 ? 0 : beta * out[threadIdx.x]);  // use input
}

__global__ void sum(float *total, const float *in) {
  atomicAdd(total, in[threadIdx.x]);  // use total, load total
}

int main(int argc, char **argv) {
  const char *mistake = argc > 1 ? argv[1] : "";
  float host[32] = {1}, *staged, *in, *out, *total, *managed;
  for (float **each : {&staged, &in, &out, &total}) cudaMalloc(each, sizeof host);
  cudaMallocManaged(&managed, sizeof host);
  cudaMemcpy(staged, host, sizeof host - (strcmp(mistake, "input") ? 0 : 8), cudaMemcpyHostToDevice);
  cudaMemcpy(in, staged, sizeof host, cudaMemcpyDeviceToDevice);
  if (strcmp(mistake, "total")) cudaMemset(total, 0, sizeof(float));
  scale<<<1, 32>>>(out, in, 0);
  sum<<<1, 32>>>(total, out);
  memcpy(managed, host, sizeof host);
  sum<<<1, 31>>>(managed + 31, managed);
}
