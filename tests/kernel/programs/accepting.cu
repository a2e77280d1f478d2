// Faults to accept, and others that accepting must not hide. Comments name the lines for the tests.
__device__ __forceinline__ float peek(const float* tile, int index) {
    return tile[index];  // helper
}

__global__ void racy(float* out, const float* in) {
    __shared__ float tile[64];
    tile[threadIdx.x] = in[threadIdx.x];  // store
    __syncwarp();
    float other = peek(tile, 63 - threadIdx.x);  // call
    out[64 + threadIdx.x] = other;
}

__device__ int fractions;

__global__ void twice(float* out, const float* in, float factor) {
    out[threadIdx.x] = factor * in[threadIdx.x];
    if (in[threadIdx.x] != rintf(in[threadIdx.x])) {
        atomicAdd(&fractions, 1);  // fractions
    }
}

__global__ void spoil(float* in) {
    in[threadIdx.x] = 0;  // spoil
}

void both(float* out, float* scratch, const float* in, float factor) {
    racy<<<1, 64>>>(scratch, in);
    twice<<<1, 64>>>(out, in, factor);
}

#ifdef EARLY
int main() {
    float* data;
    cudaMallocManaged(&data, 1024);
    spoil<<<1, 64>>>(data);
    volatile float first = data[0];  // first look
    volatile float second = data[1];  // second look
    return cudaDeviceSynchronize();
}
#endif

#ifdef MAIN
int main(int count, char**) {
    float* data;
    cudaMalloc(&data, 1024);
    cudaMemset(data, 0, 1024);
    if (count > 1) cudaFree(data + 1);  // failed
    racy<<<1, 64>>>(data + 128, data);
    return cudaDeviceSynchronize();
}
#endif
