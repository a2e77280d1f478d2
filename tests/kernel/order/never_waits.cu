// As in CUB, the launch is always programmatic. Only a chip that overlaps it needs the wait that is missing.
#include "common.cuh"

int main() {
  char *x = device();
  cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {dim3(1), dim3(32), 0, 0, &attribute, 1};
  put<<<1, 32>>>(x, 64);
  return cudaLaunchKernelEx(&config, get, x, 64, 1);
}
