// Row 133 of A, which lies in the second tile of its scales, has its fifth block doubled. Prints three sums.
#include <cublasLt.h>
#include <cuda_runtime.h>

#include <cstdio>

constexpr int M = 256, N = 16, K = 256;

int main(int, char **argv) {
  bool is_fp4 = argv[1][0] == '4';
  int across = K / (is_fp4 ? 64 : 128), scale_bytes = 2 * across * 512;
  unsigned char *factor, *a_scales, *b_scales;
  float *d, one = 1, zero = 0;
  cudaMallocManaged(&factor, M * K), cudaMallocManaged(&d, M * N * sizeof *d);
  cudaMallocManaged(&a_scales, scale_bytes), cudaMallocManaged(&b_scales, scale_bytes / 2);
  memset(factor, is_fp4 ? 0x42 : 0x38, M * K);  // 1 and 2, or 1
  memset(a_scales, is_fp4 ? 0x38 : 127, scale_bytes), memset(b_scales, is_fp4 ? 0x38 : 127, scale_bytes / 2);
  a_scales[(across + 1) * 512 + 5 * 16] = is_fp4 ? 0x40 : 128;

  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t a, b, c;
  cublasLtCreate(&handle), cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) { cublasLtMatmulDescSetAttribute(product, name, &value, sizeof value); };
  auto mode = is_fp4 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3 : CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0;
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode), set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, a_scales);
  set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode), set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, b_scales);
  cudaDataType type = is_fp4 ? CUDA_R_4F_E2M1 : CUDA_R_8F_E4M3;
  cublasLtMatrixLayoutCreate(&a, type, K, M, K), cublasLtMatrixLayoutCreate(&b, type, K, N, K);
  cublasLtMatrixLayoutCreate(&c, CUDA_R_32F, M, N, M);
  if (int status = cublasLtMatmul(handle, product, &one, factor, a, factor, b, &zero, d, c, d, c, nullptr, nullptr, 0, 0)) return status;
  cudaDeviceSynchronize();
  printf("%g %g %g\n", d[132], d[133], d[5]);
}
