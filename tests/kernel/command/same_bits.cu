// Whether a kernel on the tensor cores gets cuBLAS's very bits, from numbers whose sums round.
#include <cublas_v2.h>
#include <mma.h>

#include <random>

#include "answers.cuh"

constexpr int M = 48, N = 80, K = 528;

__global__ void multiply(const __half *a, const __half *b, float *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0);
  for (int k = 0; k < K; k += 16) {
    load_matrix_sync(left, a + 16 * blockIdx.x * K + k, K);
    load_matrix_sync(right, b + 16 * blockIdx.y * K + k, K);
    mma_sync(sums, left, right, sums);
  }
  store_matrix_sync(c + 16 * (blockIdx.y * M + blockIdx.x), sums, M, mem_col_major);
}

int main() {
  std::mt19937 random;
  std::vector<__half> values((M + N) * K);
  for (__half &value : values) value = std::normal_distribution<float>()(random);
  __half *a = upload(values), *b = a + M * K;
  float *ours = upload(std::vector<float>(2 * M * N)), *theirs = ours + M * N, one = 1, zero = 0;
  cublasHandle_t blas;
  cublasCreate(&blas);
  multiply<<<dim3(M / 16, N / 16), 32>>>(a, b, ours);
  cublasSgemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &one, a, CUDA_R_16F, K, b, CUDA_R_16F, K, &zero, theirs, CUDA_R_32F, M);
  return download(ours, M * N) != download(theirs, M * N);
}
