// For a toolkit that lacks it: just the types that torch's headers mention.
#pragma once

#if __has_include_next(<cublasLt.h>)
#include_next <cublasLt.h>
#else
typedef struct cublasLtContext *cublasLtHandle_t;
#endif
