// Launch functions and kernels in their own context and in another. Each line has the statuses of one handle.
#include <cuda.h>

#include <cstdio>

const char PTX[] = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry nothing() { ret; }";

int launch(CUfunction function, CUcontext context, CUstream stream) {
  cuCtxSetCurrent(context);
  return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
}

int main() {
  CUcontext own, other, found;
  CUstream others_stream;
  CUmodule module, librarys_module;
  CUlibrary library;
  CUkernel kernel;
  CUfunction functions[4];
  cuInit(0);
  cuDevicePrimaryCtxRetain(&other, 0), cuCtxSetCurrent(other), cuStreamCreate(&others_stream, 0);
  cuCtxCreate(&own, nullptr, 0, 0);
  cuModuleLoadData(&module, PTX);
  cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0);
  cuLibraryGetKernel(&kernel, library, "nothing"), cuKernelGetFunction(functions + 1, kernel);
  cuLibraryGetModule(&librarys_module, library), cuModuleGetFunction(functions + 2, librarys_module, "nothing");
  functions[3] = (CUfunction)kernel;
  cuStreamGetCtx(others_stream, &found);
  cuCtxSetCurrent(other), cuModuleGetFunction(functions, module, "nothing");
  for (CUfunction function : functions)
    printf("%d %d %d\n", launch(function, own, 0), launch(function, other, 0), launch(function, own, others_stream));
  return found != other;
}
