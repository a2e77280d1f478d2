// Faults in the use of cuBLAS, cuRAND and graphs, and right code that resembles them. The argument chooses one.
#include <cublas_v2.h>
#include <curand.h>

#include "answers.cuh"

constexpr int N = 16;
float *unwritten() {
  float *array;
  cudaMalloc(&array, N * N * sizeof(float));
  return array;
}

__global__ void branch(float *values) {
  if (values[threadIdx.x] > 0) values[threadIdx.x] = 0;  // branch
}

// For `trace`: a kernel changes the input of a repeated product.
__global__ void scale(float *out, const float *in, float factor) { out[threadIdx.x] = factor * in[threadIdx.x]; }
void twice(const float *a, const float *b, float *c) {
  float *scaled = unwritten(), one = 1, zero = 0;
  cublasHandle_t blas;
  cublasCreate(&blas);
  for (int factor : {1, 2}) {
    scale<<<1, N * N>>>(scaled, a, factor);
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, b, N, scaled, N, &zero, c, N);
  }
}

int main(int, char **argv) {
  std::string what = argv[1];
  cublasHandle_t blas;
  cudaStream_t stream, side;
  cublasCreate(&blas);
  for (cudaStream_t *each : {&stream, &side}) cudaStreamCreateWithFlags(each, cudaStreamNonBlocking);
  float *a = numbers<float>(N * N, 1), *b = numbers<float>(N * N, 2), *c = unwritten(), one = 1, beta = 0, host[N * N] = {};
  int rows = N, leading = N;
  if (what == "past") leading = N + 1;
  if (what == "host") a = host;
  if (what == "in-place") c = b;
  if (what == "misaligned") a = (float *)((char *)numbers<float>(2 * N * N, 1) + 2);
  if (what == "beta" || what == "kernel") beta = 1;
  if (what == "padding" || what == "column") cudaMemset(b = unwritten(), 0, (N - 1) * N * sizeof(float));
  cudaDeviceSynchronize();
  if (what == "stream") cublasSetStream(blas, stream);
  if (what == "ignored") rows = N + 1;
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, rows, N, N, &one, a, leading, b, N, &beta, c, N);  // multiply
  if (what == "ignored") return 0;
  if (what == "kernel") return branch<<<1, 32>>>(c), 0;
  if (what == "dot") return cublasSdot(blas, N, a, 1, unwritten(), 1, host);  // dot
  if (what == "random") {
    curandGenerator_t generator;
    curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
    curandGenerateUniform(generator, c, N * N + 1);  // random
  }
  if (what == "freed" || what == "relaunched") {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&a, 128, stream), cudaMemsetAsync(a, 0, 128, stream);
    if (what == "freed") cudaFreeAsync(a, stream);
    branch<<<1, 32, 0, stream>>>(a);
    cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&executable, graph, 0);
    for (int i = 0; i < 2; ++i) cudaGraphLaunch(executable, stream), cudaFree(a);
  }
  if (what == "branches" || what == "joined") {
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaEventCreate(&event), cudaDeviceSynchronize();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    if (what == "joined") cudaMemsetAsync(a, 1, 4, stream);
    cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);
    if (what == "branches") cudaMemsetAsync(a, 1, 4, stream);
    cudaLaunchHostFunc(stream, [](void *) {}, nullptr);
    branch<<<1, 32, 0, side>>>(a);
    cudaEventRecord(event, side), cudaStreamWaitEvent(stream, event);
    cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, side), cudaDeviceSynchronize();
  }
  cudaMemcpy(host, c, (N - (what == "padding")) * N * sizeof(float), cudaMemcpyDeviceToHost);  // copy
}
