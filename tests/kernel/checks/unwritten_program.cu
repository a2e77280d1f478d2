// The arguments name a mistake to make with global memory, and what the host then reads.
// Without a mistake, the program is right.
#include <cstring>

__global__ void scale(float *out, const float *in, float beta) {
  float x = in[threadIdx.x];  // load input
  out[threadIdx.x] = 2 * x + (beta == 0 ? 0 : beta * out[threadIdx.x]);  // use input
}

__global__ void sum(float *total, const float *in) {
  atomicAdd(total, in[threadIdx.x]);  // use total, load total
}

__global__ void stage(float *partly, float *zeros, int n) {
  __shared__ float tile[32];
  if (threadIdx.x < n) tile[threadIdx.x] = 0;
  __syncthreads();
  partly[threadIdx.x] = tile[31 - threadIdx.x];
  zeros[threadIdx.x] = 0;
}

int main(int argc, char **argv) {
  const char *mistake = argc > 1 ? argv[1] : "";
  auto reads = [=](const char *what) { return argc < 3 || !strcmp(argv[2], what); };
  float host[32] = {1}, *staged, *in, *out, *total, *managed, *pinned;
  for (float **each : {&staged, &in, &out, &total}) cudaMalloc(each, sizeof host);
  cudaMallocManaged(&managed, sizeof host);
  memcpy(managed, host, sizeof host);
  cudaMallocHost(&pinned, sizeof host);
  cudaMemcpy(staged, host, sizeof host - (strcmp(mistake, "input") ? 0 : 8), cudaMemcpyHostToDevice);
  cudaMemcpy(in, staged, sizeof host, cudaMemcpyDeviceToDevice);
  if (strcmp(mistake, "total")) cudaMemset(total, 0, sizeof(float));
  scale<<<1, 32>>>(out, in, 0);
  sum<<<1, 32>>>(total, out);
  sum<<<1, 31>>>(managed + 31, managed);
  if (!strcmp(mistake, "managed")) {
    float *fresh;
    cudaMallocManaged(&fresh, sizeof host);
    scale<<<1, 32>>>(reads("fresh in pinned") ? pinned : managed, fresh, 0);
    cudaDeviceSynchronize();
    if (reads("fresh mended")) memcpy(managed, host, sizeof host);
    if (reads("fresh copied") || reads("fresh mended")) cudaMemcpy(host, managed, sizeof host, cudaMemcpyDefault);
    if (reads("fresh used")) scale<<<1, 32>>>(pinned, managed, 0);
  }
  if (reads("managed")) scale<<<1, 32>>>(managed, in, 0);
  if (reads("overwritten")) cudaMemset(out + 30, 0, 8);
  if (reads("out") || reads("overwritten")) cudaMemcpy(host, out, sizeof host, cudaMemcpyDefault);
  if (reads("head")) cudaMemcpy(host, out, sizeof host - 8, cudaMemcpyDefault);
  if (reads("pinned")) cudaMemcpy(pinned, out, sizeof host, cudaMemcpyDefault);
  if (reads("total")) cudaMemcpy(host, total, sizeof(float), cudaMemcpyDefault);
  if (reads("moved")) {
    cudaMemcpy(staged, out + 8, 24 * sizeof(float), cudaMemcpyDefault);
    cudaMemcpy(host, staged, 24 * sizeof(float), cudaMemcpyDefault);
  }
  cudaDeviceSynchronize();
}
