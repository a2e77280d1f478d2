// Kernels whose lines and loops a small run does or does not reach. Comments name the lines for the tests.
#include <cassert>
#include <cstdlib>
#include <cstring>

__device__ int nextTile;

__device__ __forceinline__ void put(float* out, float value) {
    *out = value;  // helper
}

__device__ __noinline__ void clear(float* out) {
    out[1] = 0;  // callee
}

__global__ void branches(float* out, const float* in, int n) {
    assert(n > 0);
    put(out + threadIdx.x, sinf(in[threadIdx.x]));
    if (n > 100) {
        put(out + 32 + threadIdx.x, 2);  // large
    }
    if (n == 50 && threadIdx.x == 0) {
        clear(out + 64);  // call
    }
}

__global__ void unrolled(float* out, const float* in, int n) {
    float sum = 0;
    for (int i = 0; i < n; ++i) {  // sum
        int index = i * 32 + threadIdx.x;
        sum += in[index];
    }
    out[threadIdx.x] = sum;
}

__global__ void hoisted(float* out, const float* in, int n) {
    for (int i = 0; i < n + 8; ++i) {
        if (in[i] > 1) {
            out[threadIdx.x * n + 5] = i;  // rare
        }
    }
}

__global__ void persistent(float* out, const float* in, int n) {
    __shared__ float tile[32];
    for (int t = blockIdx.x; t < n; t += gridDim.x) {  // tiles
        float sum = 0;
        for (int k = 0; k < n + 5; ++k) {
            tile[threadIdx.x] = in[32 * k + threadIdx.x];
            __syncthreads();
            sum += tile[31 - threadIdx.x];
            __syncthreads();
        }
        out[32 * t + threadIdx.x] = sum;
    }
}

__global__ void strided(float* out, const float* in, int n, int blocks) {
    for (int t = blockIdx.x; t < n; t += blocks) {  // stride
        out[32 * t + threadIdx.x] = in[threadIdx.x];
    }
}

__global__ void causal(float* out, const float* in, int n) {
    int row = blockIdx.y * gridDim.x + blockIdx.x;
    if (row >= n) return;
    for (int k = 0; k <= row; ++k) {  // up to the row
        out[32 * k + threadIdx.x] = in[threadIdx.x];
    }
}

__global__ void queued(float* out, const float* in, int n) {
    __shared__ int tile;
    while (true) {
        if (threadIdx.x == 0) tile = atomicAdd(&nextTile, 1);
        __syncthreads();
        if (tile >= n) break;
        int t = tile;
        out[32 * t + threadIdx.x] = in[32 * t + threadIdx.x] + in[threadIdx.x];
        out[32 * t + threadIdx.x + 512] = in[t];
        __syncthreads();
    }
}

__global__ void locked(float* out, const float* in, int n) {
    if (threadIdx.x == 0) {
        while (atomicCAS(&nextTile, 0, 1) != 0) {
        }
        out[0] = in[0];
    }
}

int main(int count, char** words) {
    float *out, *in;
    cudaMalloc(&out, 1 << 16);
    cudaMalloc(&in, 1 << 16);
    cudaMemset(in, 0, 1 << 16);
    int multiprocessors;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    for (int i = 2; i < count; ++i) {
        int n = atoi(words[i]), blocks = min(n, multiprocessors);
        if (!strcmp(words[1], "branches")) branches<<<1, 32>>>(out, in, n);
        if (!strcmp(words[1], "unrolled")) unrolled<<<1, 32>>>(out, in, n);
        if (!strcmp(words[1], "hoisted")) hoisted<<<1, 32>>>(out, in, n);
        if (!strcmp(words[1], "persistent")) persistent<<<blocks, 32>>>(out, in, n);
        if (!strcmp(words[1], "strided")) strided<<<blocks, 32>>>(out, in, n, blocks);
        if (!strcmp(words[1], "causal")) causal<<<1, 32>>>(out, in, n);
        if (!strcmp(words[1], "queued")) queued<<<1, 32>>>(out, in, n);
        if (!strcmp(words[1], "locked")) locked<<<1, 32>>>(out, in, n);
    }
    return cudaDeviceSynchronize();
}
