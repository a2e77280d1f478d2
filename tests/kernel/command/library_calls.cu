// cuBLAS, cuBLASLt and cuRAND. The argument chooses a group.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <curand.h>

#include <cmath>

#include "answers.cuh"

constexpr int M = 32, N = 16, K = 48, LD = 64, SIZE = 4 * LD * LD;
constexpr cublasOperation_t NO = CUBLAS_OP_N, T = CUBLAS_OP_T;
cublasHandle_t blas;
cublasLtHandle_t lt;
float two = 2, three = 3, zero = 0;

void matrices() {
  float *a = numbers<float>(SIZE, 1), *b = numbers<float>(SIZE, 2), *c = numbers<float>(SIZE, 3);
#define STEP(...) SHOW(__VA_ARGS__), DIGEST(c, SIZE), cudaMemcpy(c, b, sizeof *c * SIZE, cudaMemcpyDeviceToDevice)
  for (auto left : {NO, T})
    for (auto right : {NO, T}) STEP(cublasSgemm(blas, left, right, M - 1, N - 3, K - 5, &two, a, LD - 1, b, LD, &three, c, LD - 7));
  STEP(cublasSgemm(blas, NO, NO, M, N, 0, &two, a, LD, b, LD, &three, c, LD));
  STEP(cublasSgemm(blas, NO, NO, 0, N, K, &two, nullptr, LD, nullptr, LD, &three, nullptr, LD));
  STEP(cublasSgemm(blas, NO, NO, M, N, K, &zero, a, LD, b, LD, &zero, c, LD));
  STEP(cublasSgemm_64(blas, NO, T, M, N, K, &two, a, LD, b, LD, &zero, c, LD));
  STEP(cublasSgemmStridedBatched(blas, T, NO, M, N, K, &two, a, LD, LD * LD, b, LD, 0, &three, c, 3 * M, M, 3));
  float **as = upload<float *>({a + 64, a}), **bs = upload<float *>({b, b + 128}), **cs = upload<float *>({c + LD * LD, c});
  STEP(cublasSgemmBatched(blas, NO, T, M, N, K, &two, as, LD, bs, LD, &three, cs, LD, 2));
  STEP(cublasGemmBatchedEx(blas, NO, T, M, N, K, &two, (void **)as, CUDA_R_32F, LD, (void **)bs, CUDA_R_32F, LD, &three, (void **)cs, CUDA_R_32F, LD, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  STEP(cublasSgemv(blas, NO, M, N, &two, a, LD, b, 2, &three, c, -3));
  STEP(cublasSgemv(blas, T, M, N, &two, a, LD, b, -1, &zero, c, 1));
  STEP(cublasSgemv(blas, NO, M, 0, &two, a, LD, b, 1, &three, c, 1));
  STEP(cublasSgemvStridedBatched(blas, T, M, N, &two, a, LD, 100, b, 1, 50, &three, c, 2, 64, 3));
  STEP(cublasSgeam(blas, T, NO, M, N, &two, a, LD, &three, b, LD - 1, c, M));
  STEP(cublasSgeam(blas, NO, T, M, N, &two, c, LD, &three, a, LD, c, LD));
  STEP(cublasSgeam(blas, T, NO, M, N, &two, a, LD, &zero, nullptr, LD, c, M));
  SHOW(cublasSgeam(blas, T, NO, M, N, &two, c, LD, &three, a, LD, c, LD));
  SHOW(cublasSgemm(nullptr, NO, NO, M, N, K, &two, a, LD, b, LD, &three, c, LD));
  SHOW(cublasSgemm(blas, NO, NO, -1, N, K, &two, a, LD, b, LD, &three, c, LD));
  SHOW(cublasSgemm(blas, NO, NO, M, N, K, &two, a, M - 1, b, LD, &three, c, LD));
  SHOW(cublasSgemm(blas, T, NO, M, N, K, &two, a, M, b, LD, &three, c, LD));
  SHOW(cublasSgemm(blas, NO, NO, M, N, K, &two, a, LD, b, N, &three, c, LD));
  SHOW(cublasSgemm(blas, NO, NO, M, N, K, &two, a, LD, b, LD, &three, c, N));
  SHOW(cublasSgemm(blas, (cublasOperation_t)9, NO, M, N, K, &two, a, LD, b, LD, &three, c, LD));
  SHOW(cublasSgemm(blas, NO, NO, M, N, K, nullptr, a, LD, b, LD, &three, c, LD));
  SHOW(cublasSgemmStridedBatched(blas, NO, NO, M, N, K, &two, a, LD, 0, b, LD, 0, &three, c, LD, 0, -1));
  SHOW(cublasSgemv(blas, NO, M, N, &two, a, LD, b, 0, &three, c, 1));
  SHOW(cublasSgemv(blas, T, M, N, &two, a, N, b, 1, &three, c, 1));

  cuComplex alpha = {1, 2}, beta = {0, -1};
  STEP(cublasCgemm(blas, CUBLAS_OP_C, T, M, N, K, &alpha, (cuComplex *)a, LD, (cuComplex *)b, LD, &beta, (cuComplex *)c, LD));
  float *factors = upload<float>({2, 0});
  SHOW(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
  STEP(cublasSgemm(blas, NO, NO, M, N, K, factors, a, LD, b, LD, factors + 1, c, LD));
  STEP(cublasSdot(blas, 100, a, 1, b, 2, c + 5));
  cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
  STEP(cublasSaxpy(blas, 100, &two, a, -2, c, 3));
  STEP(cublasSaxpy(blas, -1, &two, a, 1, c, 1));
  STEP(cublasSscal(blas, 100, &three, c, 2));
  STEP(cublasSscal(blas, 100, &three, c, -1));
  STEP(cublasScopy(blas, 100, a, 3, c, -1));
  STEP(cublasCaxpy(blas, 100, &alpha, (cuComplex *)a, 1, (cuComplex *)c, 1));
  float result, host[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  SHOW(cublasSdot(blas, 1000, a, 1, b, -3, &result) + 10 * result);
  SHOW(cublasSdot(blas, 0, a, 1, b, 1, &result) + 10 * result);
  SHOW(cublasSasum(blas, 1000, a, 2, &result) + 10 * result);
  SHOW(cublasSnrm2(blas, 1000, a, 1, &result) + 10 * result);
  SHOW(cublasCdotc(blas, 100, (cuComplex *)a, 1, (cuComplex *)b, 1, &alpha) + 1000 * alpha.x + alpha.y);
  STEP(cublasSetMatrix(2, 3, 4, host, 4, c, 5));
  STEP(cublasSetVector(4, 4, host, 3, c, 2));
  SHOW(cublasGetVector(3, 4, a, 1, host, 1) + 10 * host[2]);
  SHOW(cublasSetVector(4, 0, host, 1, c, 1));
  SHOW(cublasSetVector(4, 4, host, 0, c, 1));

  cublasMath_t mode;
  cudaStream_t stream, found;
  cudaStreamCreate(&stream);
  SHOW(cublasSetStream(blas, stream) + cublasGetStream(blas, &found) + (found == stream));
  SHOW(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH) + cublasGetMathMode(blas, &mode) + mode);
  SHOW(cublasSetMathMode(blas, (cublasMath_t)77));
  SHOW(cublasSetPointerMode(blas, (cublasPointerMode_t)7));
  SHOW(cublasSetWorkspace(blas, a + 1, 1024));
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cublasSgemm(blas, NO, NO, M, N, K, &two, a, LD, b, LD, &zero, c, LD);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  SHOW(cublasSgemm(blas, NO, NO, M, N, K, &two, a, LD, b, LD, &three, c, LD));
  SHOW(cudaStreamEndCapture(stream, &graph) + cudaGraphInstantiate(&executable, graph, 0));
  two = 100;
  STEP(cudaGraphLaunch(executable, stream) + cudaGraphLaunch(executable, stream));
  for (int status : {0, 1, 3, 7, 8, 11, 13, 14, 15, 99})
    printf("%s: %s\n", cublasGetStatusName((cublasStatus_t)status), cublasGetStatusString((cublasStatus_t)status));
}

struct Array {
  const char *name;
  cudaDataType type;
  void *(*make)(size_t, unsigned);
  double (*sum)(void *);
};
template <class Element>
Array array(const char *name, cudaDataType type) {
  return {name, type, [](size_t count, unsigned seed) { return (void *)numbers<Element>(count, seed); },
          [](void *values) { return digest((Element *)values, SIZE); }};
}
const Array F16 = array<__half>("f16", CUDA_R_16F), BF16 = array<__nv_bfloat16>("bf16", CUDA_R_16BF),
            F32 = array<float>("f32", CUDA_R_32F), F64 = array<double>("f64", CUDA_R_64F),
            I8 = array<signed char>("i8", CUDA_R_8I), I32 = array<int>("i32", CUDA_R_32I),
            E4M3 = array<__nv_fp8_e4m3>("e4m3", CUDA_R_8F_E4M3), E5M2 = array<__nv_fp8_e5m2>("e5m2", CUDA_R_8F_E5M2);

struct Compute {
  int number;
  cudaDataType scale;
  const void *one;
};
const __half half_one = 1;
const float one = 1;
const double double_one = 1;
const int int_one = 1;
const Compute COMPUTES[] = {{64, CUDA_R_16F, &half_one}, {68, CUDA_R_32F, &one}, {69, CUDA_R_32F, &one}, {74, CUDA_R_32F, &one},
                            {75, CUDA_R_32F, &one}, {77, CUDA_R_32F, &one}, {70, CUDA_R_64F, &double_one}, {72, CUDA_R_32I, &int_one}};

struct Matmul {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t layouts[4];

  Matmul(Array a, Array b, Array c, Array d, Compute compute = COMPUTES[1], cublasOperation_t left = T, int leading = LD) {
    cublasLtMatmulDescCreate(&operation, (cublasComputeType_t)compute.number, compute.scale);
    set(CUBLASLT_MATMUL_DESC_TRANSA, left);
    cublasLtMatrixLayoutCreate(layouts, a.type, left ? K : M, left ? M : K, leading);
    cublasLtMatrixLayoutCreate(layouts + 1, b.type, K, N, LD);
    cublasLtMatrixLayoutCreate(layouts + 2, c.type, M, N, LD);
    cublasLtMatrixLayoutCreate(layouts + 3, d.type, M, N, LD);
  }
  template <class Value>
  int set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    return cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value);
  }
  template <class Value>
  int set(int matrix, cublasLtMatrixLayoutAttribute_t attribute, Value value) {
    return cublasLtMatrixLayoutSetAttribute(layouts[matrix], attribute, &value, sizeof value);
  }
  int run(const void *alpha, void *a, void *b, const void *beta, void *c, void *d) {
    static void *workspace = upload(std::vector<char>(4 << 20));
    return cublasLtMatmul(lt, operation, alpha, a, layouts[0], b, layouts[1], beta, c, layouts[2], d, layouts[3], nullptr, workspace, 4 << 20, 0);
  }
  int suggestions() {
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t result;
    int count = 0;
    cublasLtMatmulPreferenceCreate(&preference);
    int status = cublasLtMatmulAlgoGetHeuristic(lt, operation, layouts[0], layouts[1], layouts[2], layouts[3], preference, 1, &result, &count);
    return 10 * status + count;
  }
};

void types() {
  for (Array in : {F16, BF16, F32, F64, I8})
    for (Array out : {F16, BF16, F32, F64, I32})
      for (Compute compute : COMPUTES) {
        void *a = in.make(SIZE, 1), *b = in.make(SIZE, 2), *c = out.make(SIZE, 3), *d = out.make(SIZE, 4);
        int light = in.type == CUDA_R_32F && out.type != CUDA_R_32F ? -1  // which the card may accept, and misread
                    : Matmul(in, in, out, out, compute).run(compute.one, a, b, compute.one, c, d);
        int plain = cublasGemmEx(blas, T, NO, M, N, K, compute.one, a, in.type, LD, b, in.type, LD, compute.one, c, out.type, LD,
                                 (cublasComputeType_t)compute.number, CUBLAS_GEMM_DEFAULT);
        if (plain != CUBLAS_STATUS_NOT_SUPPORTED) printf("GemmEx %s %s %d: %d, %.0f\n", in.name, out.name, compute.number, plain, out.sum(c));
        if (light == CUBLAS_STATUS_SUCCESS) printf("Lt %s %s %d: %.0f\n", in.name, out.name, compute.number, out.sum(d));
        for (void *each : {a, b, c, d}) cudaFree(each);
      }
  __half *a = numbers<__half>(SIZE, 1), *c = numbers<__half>(SIZE, 3), result;
  SHOW(cublasHgemm(blas, NO, T, M, N, K, &half_one, a, LD, a, LD, &half_one, c, LD));
  SHOW(cublasSgemmEx(blas, NO, T, M, N, K, &one, a, CUDA_R_16F, LD, a, CUDA_R_16F, LD, &one, c, CUDA_R_16F, LD));
  SHOW(cublasGemmEx(blas, NO, T, M, N, K, &one, a, CUDA_R_16F, LD, a, CUDA_R_16F, LD, &one, c, CUDA_R_16F, LD, CUDA_R_32F, CUBLAS_GEMM_DEFAULT));
  SHOW(cublasGemmEx(blas, NO, T, M, N, K, &one, a, CUDA_R_16F, LD, a, CUDA_R_16BF, LD, &one, c, CUDA_R_16F, LD, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  SHOW(cublasGemmStridedBatchedEx(blas, NO, T, M, N, K, &one, a, CUDA_R_16F, LD, 8, a, CUDA_R_16F, LD, 16, &one, c, CUDA_R_16F, LD, LD * LD, 3, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  SHOW(cublasAxpyEx(blas, 100, &two, CUDA_R_32F, a, CUDA_R_16F, 1, c, CUDA_R_16F, 1, CUDA_R_32F));
  SHOW(cublasScalEx(blas, 100, &two, CUDA_R_32F, c, CUDA_R_16F, 1, CUDA_R_32F));
  SHOW(cublasScalEx(blas, 100, &two, CUDA_R_32F, c, CUDA_R_16F, 1, CUDA_R_64F));
  SHOW(cublasDotEx(blas, 100, a, CUDA_R_16F, 1, a, CUDA_R_16F, 1, &result, CUDA_R_16F, CUDA_R_32F) + 100 * float(result));
  DIGEST(c, SIZE);
  void *bytes = I8.make(SIZE, 1), *sums = I32.make(SIZE, 2);
  SHOW(cublasGemmEx(blas, T, NO, M, N, K, &int_one, bytes, CUDA_R_8I, LD - 1, bytes, CUDA_R_8I, LD, &int_one, sums, CUDA_R_32I, LD, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
}

void epilogues() {
  float *a = numbers<float>(SIZE, 1), *b = numbers<float>(SIZE, 2), *c = numbers<float>(SIZE, 3), small = 0.125;
  for (int epilogue : {1, 2, 4, 6, 32, 36, 160, 164, 192, 208, 256, 512}) {
    float *d = numbers<float>(SIZE, 4), *bias = numbers<float>(SIZE, 5), *aux = numbers<float>(SIZE, 6);
    Matmul matmul(F32, F32, F32, F32, COMPUTES[1], NO);
    if (epilogue == 512) {  // which NVIDIA has only for a transposed B
      matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, T);
      cublasLtMatrixLayoutCreate(matmul.layouts + 1, CUDA_R_32F, N, K, LD);
    }
    int status = matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if (epilogue & (4 | 16 | 256 | 512)) matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    if (epilogue & 128) matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux);
    if (epilogue & 128) matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, (int64_t)LD);
    status = status ? status : matmul.run(&small, a, b, epilogue < 192 ? &one : &zero, c, d);
    printf("epilogue %d: %d, about %.0f %.0f %.0f\n", epilogue, status, digest(d, SIZE) / 10, digest(bias, SIZE) / 10, digest(aux, SIZE) / 10);
  }
  float *d = numbers<float>(SIZE, 4);
  Matmul unused_bias(F32, F32, F32, F32), unused_aux(F32, F32, F32, F32), null_bias(F32, F32, F32, F32);
  unused_bias.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, a);
  SHOW(unused_bias.run(&two, a, b, &three, c, d));
  unused_aux.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, c);
  SHOW(unused_aux.run(&two, a, b, &three, c, d));
  null_bias.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  SHOW(null_bias.run(&two, a, b, &three, c, d));
  Matmul rows(F32, F32, F32, F32), batch = {F32, F32, F32, F32}, wrong = {F32, F32, F32, F32};
  for (int matrix : {0, 2, 3}) rows.set(matrix, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
  SHOW(rows.run(&two, a, b, &three, c, d)), DIGEST(d, SIZE);
  rows.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS), rows.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, a);
  SHOW(rows.suggestions());
  for (int matrix : {0, 1, 2, 3}) {
    batch.set(matrix, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 3);
    batch.set(matrix, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, (int64_t)LD * LD);
  }
  SHOW(batch.suggestions());
  SHOW(batch.run(&two, a, b, &zero, nullptr, d)), DIGEST(d, SIZE);
  SHOW(wrong.set(CUBLASLT_MATMUL_DESC_TRANSA, (char)1));
  SHOW(wrong.set((cublasLtMatmulDescAttributes_t)99, 1));
  wrong.set(1, CUBLASLT_MATRIX_LAYOUT_ROWS, (uint64_t)K - 1);
  SHOW(wrong.run(&two, a, b, &three, c, d));
  SHOW(wrong.suggestions());
  SHOW(Matmul(F32, F32, F32, F32, COMPUTES[1], T, K - 1).run(&two, a, b, &three, c, d));
  int value = 0;
  size_t size = 0;
  SHOW(cublasLtMatmulDescGetAttribute(wrong.operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &value, 4, &size) + 100 * value + 10 * size);
  SHOW(cublasLtMatmulDescGetAttribute(wrong.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, nullptr, 0, &size) + 100 * size);
  SHOW(cublasLtMatmulDescDestroy(wrong.operation) + cublasLtMatrixLayoutDestroy(wrong.layouts[0]));
}

void fp8() {
  float *scales = upload<float>({0.5, 0, 0, 0, 4, 0, 0, 0, 0.25, 0, 0, 0, 0}), *lines = numbers<float>(64, 9);
  for (Array left : {E4M3, E5M2})
    for (Array right : {E4M3, E5M2})
      for (Array out : {F16, BF16, F32, E4M3, E5M2}) {
        bool is_narrow = out.type >= CUDA_R_8F_E4M3;
        Array added = is_narrow ? BF16 : out;
        void *d = out.make(SIZE, 4);
        Matmul matmul(left, right, added, out);
        matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales), matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales + 4);
        if (is_narrow) matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, scales + 8), matmul.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, scales + 12);
        cudaMemset(scales + 12, 0, 4);
        int status = matmul.run(&one, left.make(SIZE, 1), right.make(SIZE, 2), &one, added.make(SIZE, 3), d);
        printf("%s %s %s: %d, %.2f, amax %.0f\n", left.name, right.name, out.name, status, out.sum(d), download(scales, 13)[12]);
      }
  void *a = E4M3.make(SIZE, 1), *b = E4M3.make(SIZE, 2), *d = BF16.make(SIZE, 3);
  SHOW(Matmul(E4M3, E4M3, BF16, BF16, COMPUTES[1], NO).suggestions());
  SHOW(Matmul(E4M3, E4M3, BF16, BF16, COMPUTES[1], T, K + 1).suggestions());
  Matmul misaligned(E4M3, E4M3, BF16, BF16);
  misaligned.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales + 1);
  SHOW(misaligned.run(&one, a, b, &zero, d, d));
  Matmul matmul(E4M3, E4M3, BF16, BF16);
  matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS), matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, BF16.make(M, 5));
  SHOW(matmul.run(&one, a, b, &zero, d, d) + 100 * BF16.sum(d));
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F), matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, lines);
  matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F), matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, lines + M);
  SHOW(matmul.run(&one, a, b, &zero, d, d));
  SHOW(BF16.sum(d));
}

template <class Number>
void moments(const char *name, const std::vector<Number> &values) {
  double mean = 0, squares = 0;
  for (double value : values) mean += value / values.size(), squares += value * value / values.size();
  printf("%s: mean %.2g, deviation %.2g\n", name, mean, sqrt(squares - mean * mean));
}

void random_numbers() {
  constexpr int COUNT = 400000;
  curandGenerator_t generator;
  float *floats = upload(std::vector<float>(COUNT));
  double *doubles = upload(std::vector<double>(COUNT));
  SHOW(curandCreateGenerator(&generator, (curandRngType)7));
  SHOW(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
  SHOW(curandSetPseudoRandomGeneratorSeed(generator, 1234));
  SHOW(curandGenerateUniform(generator, floats, COUNT)), moments("uniform", download(floats, COUNT));
  double first = digest(floats, 1000);
  SHOW(curandGenerateUniform(generator, floats, 1000) + (digest(floats, 1000) == first));
  SHOW(curandSetGeneratorOffset(generator, 0));
  SHOW(curandGenerateUniform(generator, floats, 1000) + (digest(floats, 1000) == first));
  SHOW(curandGenerateUniformDouble(generator, doubles, COUNT)), moments("uniform", download(doubles, COUNT));
  SHOW(curandGenerateNormal(generator, floats, COUNT, 3, 2)), moments("normal", download(floats, COUNT));
  SHOW(curandGenerateNormalDouble(generator, doubles, COUNT, -5, 0.5)), moments("normal", download(doubles, COUNT));
  SHOW(curandGenerateLogNormal(generator, floats, COUNT, 1, 0.1)), moments("lognormal", download(floats, COUNT));
  SHOW(curandGeneratePoisson(generator, (unsigned *)floats, COUNT, 9)), moments("Poisson", download((unsigned *)floats, COUNT));
  SHOW(curandGenerate(generator, (unsigned *)floats, COUNT)), moments("bits", download((unsigned char *)floats, COUNT));
  SHOW(curandGenerateNormal(generator, floats, 3, 0, 1));
  SHOW(curandGenerateLongLong(generator, (unsigned long long *)doubles, 4));
  SHOW(curandGeneratePoisson(generator, (unsigned *)floats, 4, -1));
  SHOW(curandSetGeneratorOrdering(generator, CURAND_ORDERING_QUASI_DEFAULT));
  SHOW(curandGenerateUniform(nullptr, floats, 4));
  SHOW(curandDestroyGenerator(generator));
  std::vector<float> host(COUNT);
  SHOW(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_MTGP32));
  SHOW(curandSetGeneratorOffset(generator, 5));
  SHOW(curandGenerateUniform(generator, host.data(), COUNT)), moments("on the host", host);
}

int main(int, char **argv) {
  setlinebuf(stdout);
  std::string group = argv[1];
  cublasCreate(&blas), cublasLtCreate(&lt);
  if (group == "matrices") matrices();
  if (group == "types") types();
  if (group == "epilogues") epilogues();
  if (group == "fp8") fp8();
  if (group == "random") random_numbers();
  cublasDestroy(blas), cublasLtDestroy(lt);
}
