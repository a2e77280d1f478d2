// For a toolkit that lacks it: just the types that torch's headers mention.
#pragma once

#if __has_include_next(<cusolver_common.h>)
#include_next <cusolver_common.h>
#else
typedef enum { CUSOLVER_STATUS_SUCCESS } cusolverStatus_t;
#endif
