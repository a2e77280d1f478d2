// For a toolkit that lacks it: just the types that torch's headers mention.
#pragma once

#if __has_include_next(<cusolverDn.h>)
#include_next <cusolverDn.h>
#else
typedef struct cusolverDnContext *cusolverDnHandle_t;
#endif
