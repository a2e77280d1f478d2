// The driver, graphs and pools. The argument chooses a group, and each needs loaded.cu built beside it.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>

#include <fstream>
#include <iterator>

#include "answers.cuh"

__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }
__global__ void sum(int *out, const int *a, const int *b) { out[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }

std::string file(const char *name) {
  std::ifstream stream(name, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

CUcontext start() {
  CUcontext context;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  return context;
}

void contexts() {
  CUcontext primary, own, found;
  CUdeviceptr memory;
  CUdevice device;
  int number, other;
  unsigned flags;
  size_t size;
  SHOW(cuDriverGetVersion(&number));
  SHOW(cuDeviceGetCount(&number));
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuInit(1));
  SHOW(cuInit(0));
  SHOW(cuDeviceGet(&device, 99));
  SHOW(cuDeviceGet(&device, 0));
  SHOW(cuDeviceComputeCapability(&number, &other, 0) + 100 * number + other);
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuCtxSynchronize());
  SHOW(cuCtxGetDevice(&device));
  SHOW(cuCtxPopCurrent(&found));
  SHOW(cuCtxGetCurrent(&found));
  SHOW(found == nullptr);
  SHOW(cuDevicePrimaryCtxRelease(0));
  SHOW(cuDevicePrimaryCtxGetState(0, &flags, &number));
  SHOW(number);
  SHOW(cuDevicePrimaryCtxRetain(&primary, 0));
  SHOW(cuDevicePrimaryCtxGetState(0, &flags, &number));
  SHOW(number);
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuCtxPushCurrent(nullptr));
  SHOW(cuCtxPushCurrent(primary));
  SHOW(cuCtxCreate(&own, nullptr, 1 << 20, 0));
  SHOW(cuCtxCreate(&own, nullptr, CU_CTX_SCHED_YIELD, 0));
  SHOW(cuCtxGetFlags(&flags));
  SHOW(flags);
  SHOW(cuCtxGetApiVersion(own, &flags));
  SHOW(flags);
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 16 << 20));
  SHOW(cuCtxGetLimit(&size, CU_LIMIT_MALLOC_HEAP_SIZE));
  SHOW(size);
  SHOW(cuCtxDestroy(nullptr));
  SHOW(cuCtxDestroy(own));
  SHOW(cuCtxGetCurrent(&found));
  SHOW(found == primary);
  SHOW(cuMemFree(memory));
  SHOW(cuCtxPopCurrent(&found));
  SHOW(cudaFree(nullptr));
  SHOW(cuCtxGetCurrent(&found));
  SHOW(found == primary);

  void *function;
  CUdriverProcAddressQueryResult result;
  SHOW(cuGetProcAddress("cuNoSuchFunction", &function, 12000, 0, &result));
  SHOW(result);
  SHOW(cuGetProcAddress("cuTensorMapEncodeTiled", &function, 11000, 0, &result));
  SHOW(result);
  SHOW(cuGetProcAddress("cuMemAlloc", &function, 99000, 0, &result));
  SHOW(cuGetProcAddress("cuMemAlloc", &function, 12000, 0, &result));
  SHOW(((PFN_cuMemAlloc_v3020)function)(&memory, 4));
  SHOW(cuGetProcAddress("cuCtxCreate", &function, 11000, 0, &result));
  SHOW(((PFN_cuCtxCreate_v3020)function)(&own, 0, 0));
  const char *text;
  for (int error : {1, 2, 200, 201, 209, 218, 500, 900}) cuGetErrorName((CUresult)error, &text), puts(text);
  SHOW(cuGetErrorName((CUresult)12345, &text));
}

void use(CUfunction function) {
  int *values = upload(std::vector<int>(32, 1)), factor = 3;
  void *arguments[] = {&values, &factor};
  SHOW(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
  DIGEST(values, 32);
}

void use(CUmodule module) {
  CUfunction function;
  SHOW(cuModuleGetFunction(&function, module, "scale"));
  use(function);
}

size_t shared_for(int threads) { return 200 * threads; }

void modules() {
  start();
  CUmodule module, twin;
  CUfunction function;
  for (const char *name : {"loaded.ptx", "loaded.cubin", "loaded.fatbin", "older.ptx"}) {
    SHOW(cuModuleLoad(&module, name));
    use(module);
    SHOW(cuModuleLoadData(&module, file(name).c_str()));
    use(module);
  }
  SHOW(cuModuleLoad(&module, "missing.ptx"));
  SHOW(cuModuleLoad(&module, "older.cubin"));
  SHOW(cuModuleLoad(&module, "newer.ptx"));
  SHOW(cuModuleLoadData(&module, nullptr));
  SHOW(cuModuleLoadData(&module, "This is no module at all, and it is long enough to be one."));
  char log[256] = "unchanged";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)sizeof log};
  SHOW(cuModuleLoadDataEx(&module, ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { wrong; }", 2, options, values));
  SHOW(strstr(log, "error") != nullptr);

  cuModuleLoad(&module, "loaded.ptx"), cuModuleLoad(&twin, "loaded.ptx");
  CUdeviceptr offset;
  size_t size, at;
  int number = 10, grid;
  SHOW(cuModuleGetFunction(&function, module, "missing"));
  SHOW(cuModuleGetGlobal(&offset, &size, module, "missing"));
  SHOW(cuModuleGetGlobal(&offset, &size, module, "offset"));
  SHOW(size);
  SHOW(cuMemcpyHtoD(offset, &number, 4));
  use(module), use(twin);
  SHOW(cuModuleGetFunction(&function, module, "scale"));
  for (int attribute = 0; attribute <= 15; ++attribute) {
    CUresult status = cuFuncGetAttribute(&number, (CUfunction_attribute)attribute, function);
    if (attribute != CU_FUNC_ATTRIBUTE_NUM_REGS) printf("attribute %d: %d, %d\n", attribute, status, number);
  }
  SHOW(cuFuncGetAttribute(&number, (CUfunction_attribute)99, function));
  SHOW(cuFuncGetParamInfo(function, 1, &at, &size) + 100 * at + size);
  SHOW(cuFuncGetParamInfo(function, 2, &at, &size));
  SHOW(cuOccupancyMaxPotentialBlockSize(&grid, &number, function, nullptr, 0, 0) + number);
  SHOW(cuOccupancyMaxPotentialBlockSize(&grid, &number, function, nullptr, 0, 200) + number);
  SHOW(cuOccupancyMaxPotentialBlockSize(&grid, &number, function, shared_for, 0, 0) + number);

  struct { int *values, factor; } packed = {upload(std::vector<int>(32, 1)), 5};
  void *arguments[] = {&packed.values, &packed.factor};
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &(size = 12), CU_LAUNCH_PARAM_END};
  SHOW(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
  SHOW(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, extra));
  SHOW(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
  SHOW(cuLaunchKernel(function, 0, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
  SHOW(cuLaunchKernel(function, 1, 1, 1, 2048, 1, 1, 0, nullptr, arguments, nullptr));
  SHOW(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 100000, nullptr, arguments, nullptr));
  SHOW(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000));
  SHOW(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 100000, nullptr, arguments, nullptr));
  SHOW(cuLaunchKernel(nullptr, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
  SHOW(cuLaunchCooperativeKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments));
  CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {1, 1, 1};
  CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, nullptr, &cluster, 1};
  SHOW(cuLaunchKernelEx(&config, function, arguments, nullptr));
  cluster.value.clusterDim.x = 2;
  SHOW(cuLaunchKernelEx(&config, function, arguments, nullptr));
  SHOW(cuOccupancyMaxActiveClusters(&number, function, &(config.gridDimX = 2, config)));
  SHOW(number > 0);
  DIGEST(packed.values, 32);
  SHOW(cuModuleUnload(module));

  CUlibrary library;
  CUkernel kernel;
  std::string image = file("loaded.fatbin"), caller = file("caller.ptx"), callee = file("callee.ptx");
  SHOW(cuLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  SHOW(cuLibraryGetKernel(&kernel, library, "missing"));
  SHOW(cuLibraryGetKernel(&kernel, library, "scale"));
  use((CUfunction)kernel);
  SHOW(cuKernelGetFunction(&function, kernel));
  use(function);
  SHOW(cuLibraryUnload(library));

  CUlinkState link;
  void *linked;
  SHOW(cuLinkCreate(0, nullptr, nullptr, &link));
  SHOW(cuLinkAddData(link, CU_JIT_INPUT_PTX, caller.data(), caller.size() + 1, "caller", 0, nullptr, nullptr));
  SHOW(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "callee.ptx", 0, nullptr, nullptr));
  SHOW(cuLinkComplete(link, &linked, &size));
  SHOW(cuModuleLoadData(&module, linked));
  SHOW(cuLinkDestroy(link));
  use(module);

  nvrtcProgram program;
  const char *target = "-arch=sm_90";
  nvrtcCreateProgram(&program, file("loaded.cu").c_str(), "loaded.cu", 0, nullptr, nullptr);
  SHOW(nvrtcCompileProgram(program, 1, &target));
  nvrtcGetCUBINSize(program, &size), image.resize(size), nvrtcGetCUBIN(program, image.data());
  SHOW(cuModuleLoadData(&module, image.data()));
  use(module);
}

void memory() {
  CUcontext context = start(), owner;
  CUdeviceptr a, b, managed, base;
  size_t size, pitch;
  int *pinned, host[64], kind;
  for (int i = 0; i < 64; ++i) host[i] = i;
  SHOW(cuMemAlloc(&a, 0));
  SHOW(cuMemAlloc(&a, 1ull << 50));
  SHOW(cuMemAlloc(&a, 256));
  SHOW(cuMemAllocPitch(&b, &pitch, 40, 4, 4) + pitch);
  SHOW(cuMemAllocManaged(&managed, 256, 0));
  SHOW(cuMemAllocManaged(&managed, 256, CU_MEM_ATTACH_GLOBAL));
  SHOW(cuMemAllocHost((void **)&pinned, 256));
  SHOW(cuMemGetAddressRange(&base, &size, a + 100) + (base - a) + size);
  SHOW(cuMemGetAddressRange(&base, &size, (CUdeviceptr)host));
  for (CUdeviceptr pointer : {a + 4, managed, (CUdeviceptr)pinned, (CUdeviceptr)host}) {
    kind = 0, base = 0, owner = nullptr;
    SHOW(cuPointerGetAttribute(&kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer));
    SHOW(kind);
    SHOW(cuPointerGetAttribute(&base, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, pointer));
    SHOW(base == pointer);
    SHOW(cuPointerGetAttribute(&base, CU_POINTER_ATTRIBUTE_HOST_POINTER, pointer));
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_CONTEXT};
    void *outs[] = {&kind, &owner};
    SHOW(cuPointerGetAttributes(2, attributes, outs, pointer));
    SHOW(10 * kind + (owner == context));
  }
  SHOW(cuMemcpyHtoD(a, host, 256));
  SHOW(cuMemcpyHtoD(a, host, 260 << 20));
  SHOW(cuMemsetD16(a + 8, 0x1234, 2));
  SHOW(cuMemsetD32(a + 2, 1, 1));
  SHOW(cuMemsetD8(a + 16, 1, 2));
  SHOW(cuMemsetD2D32(b, pitch, 7, 10, 4));
  SHOW(cuMemcpyDtoD(managed, a, 256));
  SHOW(cuMemcpy((CUdeviceptr)pinned, managed, 256));
  SHOW(pinned[2] + pinned[4] + pinned[63]);
  CUDA_MEMCPY2D flat = {};
  flat.srcMemoryType = CU_MEMORYTYPE_HOST, flat.srcHost = host, flat.srcPitch = 32, flat.srcXInBytes = 4, flat.srcY = 1;
  flat.dstMemoryType = CU_MEMORYTYPE_DEVICE, flat.dstDevice = b, flat.dstPitch = pitch, flat.dstY = 2;
  flat.WidthInBytes = 16, flat.Height = 2;
  SHOW(cuMemcpy2D(&flat));
  flat.WidthInBytes = 36;
  SHOW(cuMemcpy2D(&flat));
  CUDA_MEMCPY3D box = {};
  box.srcMemoryType = CU_MEMORYTYPE_DEVICE, box.srcDevice = b, box.srcPitch = pitch, box.srcHeight = 2;
  box.dstMemoryType = CU_MEMORYTYPE_HOST, box.dstHost = host, box.dstPitch = 8, box.dstHeight = 2;
  box.WidthInBytes = 8, box.Height = 2, box.Depth = 2;
  SHOW(cuMemcpy3D(&box));
  for (int i = 0; i < 8; ++i) SHOW(host[i]);
  CUstream stream;
  CUevent event;
  SHOW(cuStreamCreate(&stream, 7));
  SHOW(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  SHOW(cuEventCreate(&event, 0));
  SHOW(cuMemcpyDtoHAsync(pinned, a, 256, stream));
  SHOW(cuLaunchHostFunc(stream, [](void *data) { ((int *)data)[0] = ((int *)data)[9]; }, pinned));
  SHOW(cuEventRecord(event, stream));
  SHOW(cuEventSynchronize(event));
  SHOW(pinned[0]);
  SHOW(cuEventDestroy(event) + cuStreamDestroy(stream));
  SHOW(cuMemFree(a + 4));
  SHOW(cuMemFree(a));
  SHOW(cuMemFree(a));
  SHOW(cuMemFreeHost(pinned));
}

void pools() {
  cudaMemPool_t pool, found;
  cudaMemPoolProps properties = {};
  cudaStream_t stream;
  int *a, *b, setting;
  unsigned long long value = 1 << 20;
  cudaStreamCreate(&stream);
  SHOW(cudaMemPoolCreate(&pool, &properties));
  properties.allocType = cudaMemAllocationTypePinned, properties.location = {cudaMemLocationTypeDevice, 0};
  SHOW(cudaMemPoolCreate(&pool, &properties));
  SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &value));
  SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &value));
  SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &value));
  SHOW(cudaMemPoolGetAttribute(pool, cudaMemPoolReuseAllowOpportunistic, &setting) + setting);
  SHOW(cudaMallocFromPoolAsync(&a, 1024, pool, stream));
  SHOW(cudaDeviceSetMemPool(0, pool));
  SHOW(cudaMallocAsync(&b, 2048, stream));
  SHOW(cudaFreeAsync(a, stream));
  cudaStreamSynchronize(stream);
  for (auto attribute : {cudaMemPoolAttrReleaseThreshold, cudaMemPoolAttrUsedMemCurrent, cudaMemPoolAttrUsedMemHigh})
    cudaMemPoolGetAttribute(pool, attribute, &value), SHOW(value);
  SHOW(cudaFree(b));
  SHOW(cudaMemPoolTrimTo(pool, 0));
  SHOW(cudaMemPoolDestroy(pool));
  cudaDeviceGetDefaultMemPool(&pool, 0), cudaDeviceGetMemPool(&found, 0);
  SHOW(found == pool);
  SHOW(cudaMemPoolDestroy(pool));
  SHOW(cudaDeviceGetDefaultMemPool(&pool, 99));
}

void graphs() {
  cudaStream_t stream, side;
  cudaEvent_t fork, join;
  cudaGraph_t graph, other;
  cudaGraphExec_t executable;
  cudaStreamCaptureStatus status;
  int *a = upload(std::vector<int>(32, 1)), *b = upload(std::vector<int>(32, 2)), *pinned, *scratch;
  size_t count;
  cudaMallocHost(&pinned, 256), pinned[32] = 0;
  cudaStreamCreate(&stream), cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaEventCreate(&fork), cudaEventCreate(&join);
  auto capture = [&](int amount, cudaGraph_t *out) {
    SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork);
    SHOW(cudaStreamIsCapturing(side, &status) + status);
    add<<<1, 32, 0, stream>>>(a, amount);
    add<<<1, 32, 0, side>>>(b, 2 * amount);
    cudaEventRecord(join, side), cudaStreamWaitEvent(stream, join);
    sum<<<1, 32, 0, stream>>>(a, a, b);
    cudaMemsetAsync(b, 0, 8, stream);
    cudaMemcpyAsync(pinned, a, 128, cudaMemcpyDeviceToHost, stream);
    cudaLaunchHostFunc(stream, [](void *data) { ((int *)data)[32] += ((int *)data)[5]; }, pinned);
    SHOW(cudaStreamEndCapture(stream, out));
  };
  capture(1, &graph);
  DIGEST(a, 32);
  SHOW(cudaGraphGetNodes(graph, nullptr, &count) + count);
  SHOW(cudaGraphInstantiate(&executable, graph, 0));
  SHOW(cudaGraphDestroy(graph));
  for (cudaStream_t each : {stream, side, (cudaStream_t) nullptr}) SHOW(cudaGraphLaunch(executable, each));
  cudaDeviceSynchronize();
  SHOW(pinned[0] + 1000 * pinned[32]);
  cudaGraphExecUpdateResultInfo result;
  capture(10, &other);
  SHOW(cudaGraphExecUpdate(executable, other, &result) + result.result);
  cudaGraphLaunch(executable, stream), cudaStreamSynchronize(stream);
  SHOW(pinned[0] + 1000 * pinned[32]);

  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  SHOW(cudaMallocAsync(&scratch, 128, stream));
  sum<<<1, 32, 0, stream>>>(scratch, a, a);
  sum<<<1, 32, 0, stream>>>(a, scratch, b);
  SHOW(cudaFreeAsync(scratch, stream));
  SHOW(cudaStreamEndCapture(stream, &other));
  SHOW(cudaGraphExecUpdate(executable, other, &result));
  SHOW(result.result);
  SHOW(cudaGraphExecDestroy(executable));
  SHOW(cudaGraphInstantiate(&executable, other, 0));
  cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, stream);
  DIGEST(a, 32);

  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&scratch, 128, stream), cudaStreamEndCapture(stream, &graph);
  cudaGraphExec_t allocating;
  for (int flags : {0, 1}) {
    SHOW(cudaGraphInstantiate(&allocating, graph, flags));
    SHOW(cudaGraphLaunch(allocating, stream));
    SHOW(cudaGraphLaunch(allocating, stream));
    cudaStreamSynchronize(stream);
    SHOW(cudaFree(scratch));
    SHOW(cudaGraphLaunch(allocating, stream));
    cudaStreamSynchronize(stream), cudaFree(scratch), cudaGraphExecDestroy(allocating);
  }

  SHOW(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamEndCapture(stream, &graph));
#define DURING(mode, ...)                                         \
  cudaStreamBeginCapture(stream, cudaStreamCaptureMode##mode); \
  SHOW(__VA_ARGS__);                                              \
  SHOW(cudaStreamIsCapturing(stream, &status) + status);          \
  SHOW(cudaStreamEndCapture(stream, &graph))
  DURING(Global, cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  DURING(Global, cudaStreamSynchronize(stream));
  DURING(Global, cudaStreamQuery(stream));
  DURING(Global, cudaStreamSynchronize(side));
  DURING(Relaxed, cudaStreamSynchronize(side));
  DURING(Relaxed, cudaDeviceSynchronize());
  DURING(Global, cudaMalloc(&scratch, 4));
  DURING(ThreadLocal, cudaMallocHost(&scratch, 4));
  DURING(Relaxed, cudaMalloc(&scratch, 4));
  DURING(Global, cudaFree(scratch));
  DURING(Global, cudaMemcpy(pinned, a, 4, cudaMemcpyDeviceToHost));
  DURING(Global, cudaMemsetAsync(a, 0, 4));
  DURING(Global, cudaMemsetAsync(a, 0, 4, side));
  DURING(Global, cudaMemsetAsync(a, 0, 1 << 30, stream));
  DURING(Global, cudaStreamIsCapturing(nullptr, &status));
  DURING(Global, cudaGraphLaunch(executable, stream));
  DURING(Global, cudaFreeAsync(b, stream));
  DURING(Global, (cudaStreamSynchronize(stream), cudaMemsetAsync(a, 0, 4, stream)));
  DURING(Global, (cudaEventRecord(fork, stream), cudaEventSynchronize(fork)));
  DURING(Global, (cudaEventRecord(fork, side), cudaStreamWaitEvent(stream, fork)));
  DURING(Global, cudaEventSynchronize(fork));
  DURING(Global, (cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork)));
  DURING(Global, (cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork), cudaMemsetAsync(a, 0, 4, side)));
  DURING(Global, (cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork), cudaStreamEndCapture(side, &graph)));
  SHOW(cudaEventSynchronize(fork));
  SHOW(cudaStreamWaitEvent(stream, fork));
  cudaStreamBeginCapture(side, cudaStreamCaptureModeGlobal);
  SHOW(cudaStreamDestroy(side));
  SHOW(cudaMalloc(&scratch, 4));
  for (int error : {200, 201, 218, 301, 401, 500, 900, 901, 902, 903, 904, 905, 906, 907, 908, 910})
    puts(cudaGetErrorString((cudaError_t)error));
}

int main(int, char **argv) {
  setlinebuf(stdout);
  std::string group = argv[1];
  if (group == "contexts") contexts();
  if (group == "modules") modules();
  if (group == "memory") memory();
  if (group == "pools") pools();
  if (group == "graphs") graphs();
}
