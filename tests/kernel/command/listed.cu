// Finds the kernels of a library and of a module without knowing their names.
#include <cuda.h>
#include <cstdio>

const char PTX[] = R"(.version 8.0
.target sm_80
.address_size 64
.visible .func helper() { ret; }
.visible .entry first() { call helper; }
.visible .entry second() { ret; })";

int main() {
  CUcontext context;
  CUlibrary library;
  CUmodule module;
  CUkernel kernels[2] = {};
  CUfunction functions[3] = {};
  unsigned in_library, in_module;
  const char *names[2];
  cuInit(0), cuCtxCreate(&context, nullptr, 0, 0);
  cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0), cuModuleLoadData(&module, PTX);
  cuLibraryGetKernelCount(&in_library, library), cuModuleGetFunctionCount(&in_module, module);
  cuLibraryEnumerateKernels(kernels, 1, library), cuModuleEnumerateFunctions(functions, 3, module);
  cuFuncGetName(names, functions[0]), cuFuncGetName(names + 1, functions[1]);
  printf("%u %u %d %d %s %s\n", in_library, in_module, !kernels[1], !functions[2], names[0], names[1]);
  for (CUfunction function : {(CUfunction)kernels[0], functions[1]})
    if (cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr)) return 1;
}
