// Runs every variant on every set of inputs, and writes all tensors as it leaves them.
//
//   program VARIANTS INPUTS OUTPUTS SIZE_OF_A_SET OFFSET_OF_EACH_TENSOR...
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "variants.cu"

static void require(cudaError_t status) {
  if (status != cudaSuccess) {
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(1);
  }
}

int main(int count, char **words) {
  FILE *inputs = fopen(words[2], "rb");
  FILE *outputs = fopen(words[3], "wb");
  const size_t size = atol(words[4]);
  std::vector<char> before(size), after(size);
  char *device;
  require(cudaMalloc(&device, size));
  std::vector<void *> tensors;
  for (int i = 5; i < count; ++i)
    tensors.push_back(device + atol(words[i]));

  while (fread(before.data(), size, 1, inputs) == 1)
    for (int number = 0; number < atoi(words[1]); ++number) {
      require(cudaMemcpy(device, before.data(), size, cudaMemcpyHostToDevice));
      call_variant(number, tensors.data());
      require(cudaGetLastError());
      require(cudaMemcpy(after.data(), device, size, cudaMemcpyDeviceToHost));
      fwrite(after.data(), size, 1, outputs);
    }
  return fclose(outputs) != 0;
}
