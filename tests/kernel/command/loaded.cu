// What driver_calls.cu loads. With CALLER or CALLEE, it is one of two halves to link.
#ifndef CALLER
__device__ int offset = 1;
__device__ int scaled(int value, int factor) { return value * factor + offset; }
#endif
#ifndef CALLEE
extern __device__ int scaled(int value, int factor);
extern "C" __global__ void scale(int *values, int factor) { values[threadIdx.x] = scaled(values[threadIdx.x], factor); }
#endif
