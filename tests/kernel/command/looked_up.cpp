// Opens the real NVRTC and cuBLAS by their paths, which are its arguments. It is linked to nothing of CUDA's.
#include <dlfcn.h>
#include <stdio.h>

template <class... Arguments>
int call(void *library, const char *name, Arguments... arguments) {
  return ((int (*)(Arguments...))dlsym(library, name))(arguments...);
}

int main(int, char **paths) {
  void *nvrtc = dlopen(paths[1], RTLD_NOW), *cublas = dlopen(paths[2], RTLD_NOW), *cuda = dlopen("libcuda.so.1", RTLD_NOW);
  void *program, *module, *kernel, *handle, *values, *arguments[] = {&values};
  const char *source = "extern \"C\" __global__ void count(float *out) {\n out[threadIdx.x] = threadIdx.x;\n}";
  const char *target = "-arch=sm_90";
  static char cubin[1 << 20];
  float sum = 0;
  call(nvrtc, "nvrtcCreateProgram", &program, source, "count.cu", 0, nullptr, nullptr);
  call(nvrtc, "nvrtcCompileProgram", program, 1, &target);
  call(nvrtc, "nvrtcGetCUBIN", program, cubin);
  call(cuda, "cudaMalloc", &values, 128ul);
  call(cuda, "cuModuleLoadData", &module, cubin);
  call(cuda, "cuModuleGetFunction", &kernel, module, "count");
  call(cuda, "cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr);
  call(cublas, "cublasCreate_v2", &handle);
  call(cublas, "cublasSasum_v2", handle, 32, values, 1, &sum);
  printf("%g\n", sum);
  call(cuda, "cuLaunchKernel", kernel, 1, 1, 1, 33, 1, 1, 0, nullptr, arguments, nullptr);
}
