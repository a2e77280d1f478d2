// For a toolkit that lacks it: just the types that torch's headers mention.
#pragma once

#if __has_include_next(<cublas_v2.h>)
#include_next <cublas_v2.h>
#else
#include <cuda_bf16.h>  // which extensions get through the real one
#include <cuda_fp16.h>
typedef struct cublasContext *cublasHandle_t;
typedef enum { CUBLAS_STATUS_SUCCESS } cublasStatus_t;
#endif
